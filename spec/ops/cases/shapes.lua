local model = require("spec.support.model")

local function any_array(d, options)
  local shape = d:shape(options)
  return d:array(shape, d:pick(d.ALL), { wide = true }), shape
end

-- Short axes, so that a result that is several times as large along each stays small.
local function small_array(d, least_rank, filled)
  local shape = {}
  for axis = 1, d:integer(least_rank, 4) do
    shape[axis] = not filled and d:chance(0.03) and 0 or d:integer(1, 4)
  end
  if #shape > 0 and d:flag() then
    shape[#shape] = d:pick({ 8, 16, 33, 48 })
  end
  return d:array(shape, d:pick(d.ALL), { wide = true }), shape
end

local function list_of(count, make)
  local list = {}
  for i = 1, count do
    list[i] = make(i)
  end
  return list
end

local function view(name, operands, draw, numpy, torch, arguments)
  return {
    name,
    operands = operands,
    draw = draw,
    numpy = numpy,
    torch = torch,
    time = function(t)
      return { [""] = arguments(t) }
    end,
  }
end

local function triangle(name)
  return {
    name,
    draw = function(d)
      local x, shape = any_array(d, { least_rank = 2 })
      return x, { k = d:flag() and d:integer(-2, 2) or d:integer(-shape[#shape - 1] - 1, shape[#shape] + 1) }
    end,
    numpy = ("np.%s(x, k)"):format(name),
    torch = ("x.%s()"):format(name),
    time = function(t)
      return { [""] = { t:matrix() }, ["many small"] = { t:array({ math.ceil(t.n / 256), 16, 16 }, "bfloat16") } }
    end,
  }
end

return {
  view("transpose", "x a b", function(d)
    local x, shape = any_array(d, { least_rank = 1 })
    return x, d:axis(shape), (d:axis(shape))
  end, "x.swapaxes(a, b)", "x.transpose(a, b)", function(t)
    return { t:matrix(), 0, 1 }
  end),
  view("flip", "x axis", function(d)
    local x, shape = any_array(d)
    return x, d:axes(shape)
  end, "np.flip(x, axis)", "x.flip(axis)", function(t)
    return { t:matrix(), 1 }
  end),
  view("squeeze", "x axis", function(d)
    local shape = d:shape({ least_rank = 1 })
    local axis, place = d:axis(shape)
    shape[place] = 1
    return d:array(shape, d:pick(d.ALL)), d:flag() and axis or nil
  end, "np.squeeze(x, axis)", "x.squeeze(axis)", function(t)
    return { t:array({ 1, t.n }), 0 }
  end),
  view("expand_dims", "x axis", function(d)
    local x, shape = any_array(d)
    return x, d:flag() and d:integer(-#shape - 1, #shape) or { -1, d:integer(0, #shape) }
  end, "np.expand_dims(x, axis)", "x.unsqueeze(axis)", function(t)
    return { t:matrix(), 1 }
  end),
  view("broadcast_to", "x shape", function(d)
    local shape = d:shape({ least_rank = 1 })
    return d:array(d:broadcastable(shape), d:pick(d.ALL)), shape
  end, "np.broadcast_to(x, shape)", "x.expand(shape)", function(t)
    return { t:array({ t.columns }), { t.rows, t.columns } }
  end),
  view("diagonal", "x offset a b", function(d)
    local x, shape = any_array(d, { least_rank = 2 })
    local a = d:integer(0, #shape - 1)
    return x, d:integer(-3, 3), a, (a + d:integer(1, #shape - 1)) % #shape
  end, "np.diagonal(x, offset, a, b)", "x.diagonal(offset, a, b)", function(t)
    return { t:matrix(), 0, 0, 1 }
  end),
  view("moveaxis", "x source destination", function(d)
    local x, shape = any_array(d, { least_rank = 2 })
    local source, destination = list_of(#shape, function(i)
      return i - 1
    end), list_of(#shape, function(i)
      return -i
    end)
    local count = d:integer(1, #shape)
    return x, { unpack(d:shuffle(source), 1, count) }, { unpack(d:shuffle(destination), 1, count) }
  end, "np.moveaxis(x, source, destination)", "x.moveaxis(source, destination)", function(t)
    return { t:matrix(), 0, 1 }
  end),
  view("broadcast_arrays", "arrays", function(d)
    local shape, dtype = d:shape(), d:pick(d.ALL)
    return list_of(d:integer(1, 3), function()
      return d:array(d:broadcastable(shape), dtype)
    end)
  end, "np.broadcast_arrays(*arrays)", "torch.broadcast_tensors(*arrays)", function(t)
    return { { t:array({ t.columns }), t:array({ t.rows, 1 }) } }
  end),
  {
    "meshgrid",
    operands = "vectors",
    options = "indexing",
    draw = function(d)
      local dtype = d:pick(d.ALL)
      return list_of(d:integer(1, 4), function()
        return d:array({ d:integer(0, 5) }, dtype)
      end), { indexing = d:pick({ "xy", "ij" }) }
    end,
    numpy = "np.meshgrid(*vectors, indexing=indexing)",
    torch = "torch.meshgrid(*vectors, indexing=indexing)",
    time = function(t)
      return { [""] = { { t:array({ t.rows }), t:array({ t.columns }) }, { indexing = "ij" } } }
    end,
  },
  {
    "diff",
    operands = "x",
    options = "axis n",
    out = true,
    draw = function(d)
      local shape = d:shape({ least_rank = 1 })
      local x = d:array(shape, d:pick({ "float64", "int32", "uint8", "bool" }))
      return x, { axis = d:axis(shape), n = d:integer(0, 3) }
    end,
    numpy = "np.diff(x, n, axis)",
    torch = "x.diff(n, axis)",
    time = function(t)
      return { [""] = { t:matrix(), { axis = 1, n = 1 } } }
    end,
  },
  {
    "unstack",
    operands = "x",
    options = "axis",
    draw = function(d)
      local x, shape = small_array(d, 1, true)
      return x, { axis = (d:axis(shape)) }
    end,
    numpy = "tuple(np.moveaxis(x, axis, 0))",
    torch = "x.unbind(axis)",
    time = function(t)
      return { [""] = { t:array({ 3, math.ceil(t.n / 3) }), { axis = 0 } } }
    end,
  },
  {
    "split",
    operands = "x sections",
    options = "axis",
    draw = function(d)
      local x, shape = small_array(d, 1)
      local axis, place = d:axis(shape)
      local cuts = list_of(d:integer(1, 3), function()
        return d:integer(-shape[place] - 1, shape[place] + 1)
      end)
      return x, d:flag() and cuts or shape[place] % 2 == 0 and 2 or 1, { axis = axis }
    end,
    numpy = "np.split(x, sections, axis)",
    torch = "x.chunk(sections, axis)",
    time = function(t)
      return { [""] = { t:matrix(), 4, { axis = 1 } } }
    end,
  },
  {
    "flatten",
    operands = "x first last",
    out = true,
    draw = function(d)
      local x, shape = any_array(d, { least_rank = 1 })
      local first = d:integer(0, #shape - 1)
      return x, first, d:integer(first, #shape - 1)
    end,
    numpy = "x.reshape(*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :])",
    torch = "x.flatten(first, last)",
    time = function(t)
      return { [""] = { t:matrix(), 0, 1 } }
    end,
  },
  {
    "stack",
    operands = "arrays",
    options = "axis",
    out = true,
    draw = function(d)
      local shape, dtype = d:shape(), d:pick(d.ALL)
      return list_of(d:integer(1, 4), function()
        return d:array(shape, dtype)
      end), { axis = d:integer(-#shape - 1, #shape) }
    end,
    numpy = "np.stack(arrays, axis)",
    torch = "torch.stack(arrays, axis)",
    time = function(t)
      local arrays = list_of(4, function()
        return t:array({ math.ceil(t.rows / 4), t.columns })
      end)
      return { first = { arrays, { axis = 0 } }, last = { arrays, { axis = -1 } } }
    end,
  },
  {
    "repeat_interleave",
    operands = "x repeats",
    options = "axis",
    out = true,
    draw = function(d)
      local x, shape = any_array(d)
      if #shape == 0 or d:chance(0.2) then
        return x, d:chance(0.7) and d:integer(0, 3) or d:indices({ model.count(shape) }, 3)
      end
      local axis, place = d:axis(shape)
      return x, d:flag() and d:integer(0, 3) or d:indices({ d:chance(0.8) and shape[place] or 1 }, 4), { axis = axis }
    end,
    numpy = "np.repeat(x, np.asarray(repeats).astype(int), axis)",
    torch = "x.repeat_interleave(repeats, axis)",
    time = function(t)
      local rows = math.ceil(t.rows / 4)
      local x = t:array({ rows, t.columns })
      return {
        rows = { x, 4, { axis = 0 } },
        columns = { x, 4, { axis = 1 } },
        counts = { x, t:indices({ rows }, 9), { axis = 0 } },
      }
    end,
  },
  {
    "pad",
    draw = function(d)
      local mode = d:pick({ "constant", "constant", "edge", "reflect", "symmetric", "wrap" })
      local x, shape = small_array(d, 1, mode ~= "constant")
      local widths = list_of(#shape, function(axis)
        local unit = axis == #shape and d:pick({ 1, 4, 16 }) or 1
        return d:chance(0.3) and { 0, 0 } or { unit * d:integer(0, 5), unit * d:integer(0, 2) }
      end)
      widths = d:chance(0.8) and widths or d:pick({ 1, { 2, 0 } })
      return x, widths, { mode = mode, value = mode == "constant" and 1 or nil }
    end,
    numpy = "np.pad(x, widths, mode, **({'constant_values': value} if value else {}))",
    torch = "F.pad(x, (1, 1, 1, 1))",
    time = function(t)
      local images, sides = t:array({ 4, math.ceil(t.rows / 4), t.columns }), { -2, -1 }
      return {
        constant = { t:matrix(), 1 },
        ["rows of bfloat16"] = { t:matrix("bfloat16"), { 0, 3 }, { axis = 0 }, torch = "F.pad(x, (0, 0, 0, 3))" },
        reflect = { images, 3, { axis = sides, mode = "reflect" }, torch = "F.pad(x, (3, 3, 3, 3), 'reflect')" },
      }
    end,
  },
  {
    "roll",
    draw = function(d)
      local x, shape = any_array(d)
      local axis = d:axes(shape)
      local function shift()
        return d:pick({ 1, 8 }) * d:integer(-9, 9)
      end
      return x, type(axis) == "table" and d:flag() and list_of(#axis, shift) or shift(), { axis = axis }
    end,
    numpy = "np.roll(x, shift, axis) if x.size > 1 else x",
    torch = "x.roll(shift, axis)",
    time = function(t)
      return {
        rows = { t:matrix(), 3, { axis = 0 } },
        columns = { t:matrix(), 3, { axis = 1 } },
        ["columns of bfloat16"] = { t:matrix("bfloat16"), 3, { axis = 1 } },
      }
    end,
  },
  {
    "tile",
    draw = function(d)
      return small_array(d, 0), list_of(d:integer(1, 4), function()
        return d:chance(0.05) and 0 or d:integer(1, 3)
      end)
    end,
    numpy = "np.tile(x, repeats)",
    torch = "x.tile(repeats)",
    time = function(t)
      return {
        [""] = { t:array({ math.ceil(t.rows / 2), t.columns / 2 }), { 2, 2 } },
        ["short rows"] = { t:array({ math.ceil(t.n / 12), 3 }), { 1, 4 } },
      }
    end,
  },
  triangle("tril"),
  triangle("triu"),
}
