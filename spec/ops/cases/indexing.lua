-- Gathers, scatters and concatenation.

local function with_length(shape, at, length)
  local result = { unpack(shape) }
  result[at] = length
  return result
end

-- The shapes of an array and of the entries of its index, then the axis and its place in them.
local function draw_shapes(d)
  local shape = d:shape({ least_rank = 1 })
  local axis, at = d:axis(shape)
  local others = 1
  for i, length in ipairs(shape) do
    others = others * (i == at and 1 or length)
  end
  local other = with_length(shape, at, d:integer(1, d:flag() and 5 or math.ceil(3000 / math.max(others, 10))))
  if shape[at] > 0 and d:flag() then
    return shape, other, axis, at
  end
  return other, shape, axis, at
end

local function with_ones(d, shape, at)
  local result = { unpack(shape) }
  for i = 1, #shape do
    result[i] = i ~= at and d:chance(0.2) and 1 or shape[i]
  end
  return result
end

-- The values are small whole numbers, so that a sum is exact in any order.
local function draw_scatter(d)
  local shape, entries, axis, at = draw_shapes(d)
  local dtype = d:pick(d.ALL)
  local function whole()
    return d:integer((dtype == "bool" or dtype:find("^u")) and 0 or -3, dtype == "bool" and 1 or 3)
  end
  local values = d:chance(0.2) and whole()
    or d:array(d:broadcastable(entries), d:chance(0.2) and "int8" or dtype, { values = whole })
  return d:array(shape, dtype, { values = whole }), d:indices(with_ones(d, entries, at), shape[at]), values,
    { axis = axis }
end

local function time_scatter(t, options)
  local shape = { t.rows, t.columns }
  return {
    rows = { t:matrix(), t:indices(shape, t.columns), t:matrix(), options },
    columns = { t:matrix(), t:indices(shape, t.rows), t:matrix(), { axis = 0, unique = options and options.unique } },
    vector = { t:vector(), t:indices({ t.n }, t.n), t:vector(), options },
    ["8 of each row"] = { t:matrix(), t:indices({ t.rows, 8 }, t.columns), t:array({ t.rows, 8 }), options },
  }
end

-- The coordinates of the element of `x` that each entry picks.
local TARGETS = "tuple(index.astype(np.int64) if i == axis % x.ndim else own"
  .. " for i, own in enumerate(np.indices(x.shape, sparse=True)))"

return {
  {
    "take",
    draw = function(d)
      local shape, entries, axis, at = draw_shapes(d)
      local index = d:pick({ { entries[at] }, { entries[at] }, { 2, entries[at] }, {} })
      return d:array(shape, d:pick(d.ALL)), d:indices(index, shape[at]), { axis = axis }
    end,
    numpy = "np.take(x, index.astype(np.int64), axis)",
    time = function(t)
      return {
        rows = { t:matrix(), t:indices({ t.rows }, t.rows) },
        columns = { t:matrix(), t:indices({ t.columns }, t.columns), { axis = 1 } },
        vector = { t:vector(), t:indices({ t.n }, t.n) },
        ["from 1000"] = { t:array({ 1000 }), t:indices({ t.n }, 1000) },
        ["rows of 8"] = { t:array({ t.n / 8, 8 }, "bfloat16"), t:indices({ t.n / 8 }, t.n / 8) },
      }
    end,
    torch = "torch.index_select(x, axis, index)",
  },
  {
    "copy_indexed",
    draw = function(d)
      local shape, entries, axis, at = draw_shapes(d)
      local dtype = d:pick(d.ALL)
      return d:array(shape, dtype), d:array(entries, dtype),
        { axis = axis, dst_index = d:indices({ entries[at] }, shape[at]) }
    end,
    numpy = "assigned(dst, along(axis, dst, dst_index.astype(np.int64)), src)",
    time = function(t)
      return {
        rows = { t:matrix(), t:matrix(), { dst_index = t:indices({ t.rows }, t.rows) } },
        ["rows, unique"] = { t:matrix(), t:matrix(), { dst_index = t:indices({ t.rows }, t.rows), unique = true } },
      }
    end,
    torch = "dst.index_copy_(axis, dst_index, src)",
  },
  {
    "take_along_axis",
    draw = function(d)
      local shape, entries, axis, at = draw_shapes(d)
      return d:array(with_ones(d, shape, at), d:pick(d.ALL)), d:indices(with_ones(d, entries, at), shape[at]),
        { axis = axis }
    end,
    numpy = "np.take_along_axis(x, index.astype(np.int64), axis)",
    time = function(t)
      local variants = time_scatter(t)
      for name, list in pairs(variants) do
        variants[name] = { list[1], list[2], list[4] and { axis = list[4].axis } }
      end
      return variants
    end,
    torch = "torch.gather(x, axis, index)",
  },
  {
    "put_along_axis",
    draw = draw_scatter,
    numpy = "changed(np.put_along_axis, x, index.astype(np.int64), values, axis)",
    -- PyTorch leaves duplicates to chance, as `unique` does.
    time = function(t)
      local variants = time_scatter(t)
      for name, list in pairs(time_scatter(t, { unique = true })) do
        variants[name .. ", unique"] = list
      end
      return variants
    end,
    torch = "x.scatter_(axis, index, values)",
  },
  {
    "scatter_add",
    draw = draw_scatter,
    numpy = ("changed(np.add.at, x, %s, np.asarray(values).astype(x.dtype))"):format(TARGETS),
    time = function(t)
      local variants = time_scatter(t)
      local shape = { t.rows, t.columns }
      variants.bfloat16 = { t:matrix("bfloat16"), t:indices(shape, t.columns), t:matrix("bfloat16") }
      variants["1000 bins"] = { t:array({ 1000 }), t:indices({ t.n }, 1000), t:vector() }
      variants["whole rows"] = {
        t:matrix(), t:indices({ t.rows, 1 }, t.rows), t:matrix(), { axis = 0 },
        torch = "x.index_add_(0, index.view(-1), values)",
      }
      return variants
    end,
    torch = "x.scatter_add_(axis, index, values)",
  },
  {
    "concat",
    draw = function(d)
      local shape, arrays, dtype = d:shape({ least_rank = 1 }), {}, d:chance(0.7) and d:pick(d.ALL)
      local axis, at = d:axis(shape)
      for i = 1, d:integer(1, 4) do
        arrays[i] = d:array(with_length(shape, at, d:flag() and shape[at] or d:integer(0, 5)),
          dtype or d:pick(d.ARITHMETIC))
      end
      return arrays, { axis = axis }
    end,
    numpy = "np.concatenate(arrays, axis)",
    time = function(t)
      local function parts(count, shape)
        local arrays = {}
        for i = 1, count do
          arrays[i] = t:array(shape)
        end
        return arrays
      end
      return {
        ["2 by rows"] = { parts(2, { math.ceil(t.rows / 2), t.columns }) },
        ["2 by columns"] = { parts(2, { t.rows, t.columns / 2 }), { axis = 1 } },
        ["64 by rows"] = { parts(64, { math.ceil(t.rows / 64), t.columns }) },
        ["64 by columns"] = { parts(64, { t.rows, math.ceil(t.columns / 64) }), { axis = 1 } },
        ["4 single columns"] = { parts(4, { t.n / 4, 1 }), { axis = 1 } },
      }
    end,
    torch = "torch.cat(arrays, axis)",
  },
}
