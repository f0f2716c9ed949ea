local model = require("spec.support.model")

local function variant(x, axis)
  return { x, { axis = axis } }
end

local function along_axes(t, dtype, range)
  local matrix = { t.rows, t.columns }
  return {
    all = variant(t:array(matrix, dtype, range)),
    rows = variant(t:array(matrix, dtype, range), -1),
    columns = variant(t:array(matrix, dtype, range), 0),
    ["short rows"] = variant(t:array({ math.ceil(t.n / 32), 32 }, dtype, range), -1),
  }
end

local function draw_array(d, shape, values)
  local dtype = d:pick(d.ALL)
  return d:array(shape, dtype, values and values(d, dtype, model.count(shape)))
end

-- Beside the fields of a case: `filled` if it needs an element, an `option` with its `choices`, the `values` to draw,
-- `range` and `timed` for the values and the dtype that are timed, and `more` for further variants.
local function reduction(name, fields)
  fields[1] = name
  fields.numpy = fields.numpy or ("np.%s(x, axes(axis), keepdims=keepdims)"):format(name)
  fields.torch = fields.torch or ("torch.%s(x, axis)"):format(name)
  function fields.time(t)
    local variants = along_axes(t, fields.timed, fields.range)
    variants.all.torch = fields.torch:gsub("%(x, axis", "(x")
    if fields.more then
      local side = math.ceil(math.sqrt(t.n / 512))
      variants.channels = variant(t:array({ 16, 32, side, side }), { 0, 2, 3 })
      variants.bfloat16 = variant(t:matrix("bfloat16"), -1)
    end
    return variants
  end
  function fields.draw(d)
    local shape = d:shape({ filled = fields.filled })
    local options = { axis = d:axes(shape), keepdims = d:flag() }
    if fields.option then
      options[fields.option] = d:pick(fields.choices)
    end
    return draw_array(d, shape, fields.values), options
  end
  return fields
end

local NEAR_ONE = { low = 0.999, high = 1.001 }

-- All but about a dozen are 1 or -1.
local function factors(d, dtype, count)
  local others = dtype:find("float") and { 0.3, 0.75, -1.7, 2.5 } or { 2, 3, -7, 101 }
  return {
    values = function()
      return d:chance(0.1 / count) and 0 or d:pick(d:chance(12 / count) and others or { 1, -1 })
    end,
  }
end

local function mostly_alike(d)
  local usual, rate = d:integer(0, 1), d:pick({ 0, 0.01, 0.3 })
  return {
    values = function()
      return d:chance(rate) and 1 - usual or usual
    end,
  }
end

local function scan(name, fields)
  fields[1] = name
  fields.numpy = ("running(np.%s, x, axis, include_initial)"):format(name)
  fields.torch = ("torch.%s(x, axis)"):format(name)
  function fields.time(t)
    local variants = along_axes(t, nil, fields.range)
    variants.all.torch = ("torch.%s(x.view(-1), 0)"):format(name)
    return variants
  end
  function fields.draw(d)
    local shape = d:shape()
    local options = { axis = #shape > 0 and d:chance(0.8) and d:axis(shape) or nil, include_initial = d:chance(0.3) }
    return draw_array(d, shape, fields.values), options
  end
  return fields
end

local function variance(name)
  return reduction(name, {
    numpy = ("np.%s(variance(x, axes(axis), correction, keepdims))"):format(name == "std" and "sqrt" or "asarray"),
    torch = ("torch.%s(x, axis, correction=0)"):format(name),
    option = "correction",
    choices = { 0, 1, 2.5 },
    ulps = 64,
    more = name == "var",
  })
end

local function softmax(name, numpy, scale)
  return {
    name,
    draw = function(d)
      local shape = d:shape({ least_rank = 1 })
      return d:array(shape, d:pick(d.FLOATS)), { axis = (d:axis(shape)) }
    end,
    numpy = numpy,
    -- The difference from the largest is rounded before its exponential, and may reach 32.
    ulps = 48,
    scale = scale,
    torch = ("torch.%s(x, axis)"):format(name),
    time = function(t)
      return { rows = { t:matrix() }, columns = { t:matrix(), { axis = 0 } }, bfloat16 = { t:matrix("bfloat16") } }
    end,
  }
end

return {
  reduction("sum", { ulps = 8, scale = "np.sum(np.abs(x), axes(axis), keepdims=keepdims)", more = true }),
  reduction("mean", { ulps = 8, scale = "np.mean(np.abs(x), axes(axis), keepdims=keepdims)" }),
  reduction("prod", { ulps = 8, values = factors, range = NEAR_ONE }),
  variance("var"),
  variance("std"),
  reduction("logsumexp", {
    numpy = "logsumexp(x, axes(axis), keepdims)",
    torch = "torch.logsumexp(x, (0, 1) if axis is None else axis)",
    ulps = 8,
    scale = "4",
  }),
  reduction("vector_norm", {
    numpy = "vector_norm(x, axes(axis), ord, keepdims)",
    torch = "torch.linalg.vector_norm(x, 2, axis)",
    option = "ord",
    choices = { 2, 2, 1, 0, 3, 0.5, -1, math.huge, -math.huge },
    ulps = 32,
  }),
  reduction("count_nonzero", { values = mostly_alike }),
  reduction("any", { values = mostly_alike, timed = "bool", range = { low = 0, high = 1 } }),
  reduction("all", { values = mostly_alike, timed = "bool", range = { low = 1, high = 2 } }),
  reduction("max", { filled = true, torch = "torch.amax(x, axis)", more = true }),
  reduction("min", { filled = true, torch = "torch.amin(x, axis)" }),
  reduction("argmax", { filled = true, numpy = "position(np.argmax, x, axes(axis), keepdims)" }),
  reduction("argmin", { filled = true, numpy = "position(np.argmin, x, axes(axis), keepdims)" }),
  scan("cumsum", { ulps = 8, scale = "running(np.cumsum, np.abs(x), axis, include_initial)" }),
  scan("cumprod", { ulps = 8, values = factors, range = NEAR_ONE }),
  softmax("softmax", "np.exp(log_softmax(x, axis))"),
  softmax("log_softmax", "log_softmax(x, axis)", "1 / 8"),
}
