-- Sorting and searching.

local function draw_sort(d)
  local shape = d:shape({ least_rank = 1 })
  return d:array(shape, d:pick(d.ALL), { wide = d:flag() }), { axis = d:axis(shape), descending = d:flag() }
end

local function rows_of(t, length)
  return t:array({ math.ceil(t.n / length), math.min(length, t.n) })
end

local function time_sort(t)
  return {
    vector = { t:vector() },
    rows = { t:matrix() },
    columns = { t:matrix(), { axis = 0 } },
    ["rows of 20"] = { rows_of(t, 20) },
    ["rows of 100"] = { rows_of(t, 100) },
    ["rows of 400"] = { rows_of(t, 400) },
    ["rows of 3000"] = { rows_of(t, 3000) },
    ["rows of 128000"] = { rows_of(t, 128000), { descending = true } },
    bfloat16 = { t:matrix("bfloat16") },
    int64 = { t:vector("int64", { low = 0, high = 2 ^ 31 }) },
  }
end

local function draw_any(d)
  return d:array(d:shape(), d:pick(d.ALL), { wide = d:flag() })
end

local function time_unique(t)
  return {
    float32 = { t:vector() },
    ["1000 integers"] = { t:vector("int32", { low = 0, high = 1000 }) },
  }
end

-- A stable descending order is the reverse of a stable ascending order of the reversed row.
local ARGSORT = "(x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind='stable'), axis)"
  .. " if %s else np.argsort(x, axis, kind='stable'))"

return {
  {
    "sort",
    draw = draw_sort,
    numpy = "np.flip(np.sort(x, axis), axis) if descending else np.sort(x, axis)",
    time = time_sort,
    torch = "torch.sort(x, dim=axis, descending=descending, stable=True)",
  },
  {
    "argsort",
    draw = draw_sort,
    numpy = ARGSORT:format("descending"),
    time = function(t)
      return { vector = { t:vector() }, rows = { t:matrix() } }
    end,
    torch = "torch.argsort(x, dim=axis, descending=descending, stable=True)",
  },
  {
    "topk",
    draw = function(d)
      local shape = d:shape({ least_rank = 1 })
      local axis, at = d:axis(shape)
      local k = math.floor(d:integer(0, shape[at]) / d:pick({ 1, 1, 5, 40 }))
      return d:array(shape, d:pick(d.ALL), { wide = d:flag() }), k, { axis = axis, largest = d:flag() }
    end,
    numpy = ("(lambda i: (np.take_along_axis(x, i, axis), i))(np.take(%s, np.arange(k), axis))"):format(
      ARGSORT:format("largest")),
    time = function(t)
      return {
        ["8 of each row"] = { t:matrix(), 8 },
        ["8 of each column"] = { t:matrix(), 8, { axis = 0 } },
        ["a fifth of each row"] = { t:matrix(), math.floor(t.columns / 5) },
        ["50 of 128000 in bfloat16"] = { t:array(rows_of(t, 128000).shape, "bfloat16"), 50 },
        ["1000 of a vector"] = { t:vector(), 1000 },
        all = { t:vector(), t.n, torch = "torch.sort(x, descending=True)" },
      }
    end,
    torch = "torch.topk(x, k, axis, largest)",
  },
  {
    "searchsorted",
    draw = function(d)
      local dtype, shape, rows = d:pick(d.NUMBERS), d:shape({ least_rank = 1 }), {}
      if d:flag() then
        rows = d:broadcastable({ unpack(shape, 1, #shape - 1) })
      end
      local length, value = d:pick({ 0, 1, 2, 7, 16, 300 }), 0
      rows[#rows + 1] = length
      local sorted = d:array(rows, dtype, {
        values = function(i)
          value = (i - 1) % length == 0 and (dtype:find("^u") and 0 or -6) or value
          value = value + (d:chance(12 / length) and 1 or 0)
          return value
        end,
      })
      return sorted, d:array(shape, d:flag() and dtype or d:pick(d.NUMBERS)), { side = d:pick({ "left", "right" }) }
    end,
    numpy = "np.vectorize(lambda row, value: np.searchsorted(row, value, side), [np.int64], signature='(n),()->()')"
      .. "(sorted[..., None, :], values) if values.size else np.zeros(values.shape)",
    time = function(t)
      local function sorted(shape)
        return t:array(shape, "float32", { sorted = true })
      end
      return {
        ["in 1000"] = { sorted({ 1000 }), t:vector() },
        ["in as many"] = { sorted({ t.n }), t:vector() },
        rows = { sorted({ t.rows, t.columns }), t:matrix() },
      }
    end,
    torch = "torch.searchsorted(sorted, values)",
  },
  {
    "nonzero",
    draw = draw_any,
    numpy = "np.argwhere(x)",
    time = function(t)
      return {
        mask = { t:mask() },
        vector = { t:vector("bool", { low = 0, high = 2 }) },
        float32 = { t:matrix() },
      }
    end,
    torch = "torch.nonzero(x)",
  },
  {
    "unique",
    draw = draw_any,
    numpy = "np.unique(x, equal_nan=False)",
    time = time_unique,
    torch = "torch.unique(x)",
  },
  {
    "unique_all",
    draw = draw_any,
    numpy = "(lambda values, indices, inverse, counts: (values, indices, inverse.reshape(x.shape), counts))"
      .. "(*np.unique(x.ravel(), True, True, True, equal_nan=False))",
    time = time_unique,
    torch = "torch.unique(x, return_inverse=True, return_counts=True)",
  },
}
