local model = require("spec.support.model")
local tycho = require("tycho")

local function draw_index(d, shape, length)
  local dtype = d:pick({ "int8", "int32", "int64", "int64", "uint8", "uint32" })
  return d:array(d:broadcastable(shape), dtype, { low = dtype:find("^u") and 0 or -length, high = length - 1 })
end

local function draw_slice(d, length)
  local function bound()
    return d:flag() and "" or d:integer(-length - 1, length + 1)
  end
  return ("%s:%s%s"):format(bound(), bound(), d:pick({ "", "", ":", ":2", ":-1", ":-3" }))
end

-- A mask with that many true elements, so that it broadcasts against the indices.
local function draw_mask(d, shape, trues)
  local flags = {}
  for i = 1, model.count(shape) do
    flags[i] = i <= trues and 1 or 0
  end
  flags = d:shuffle(flags)
  return d:array(shape, "bool", {
    values = function(i)
      return flags[i]
    end,
  })
end

local function draw_shape(d, least_rank)
  local shape = {}
  for axis = 1, d:integer(least_rank, 4) do
    shape[axis] = d:chance(0.1) and 16 or d:integer(1, 5)
  end
  return shape
end

--- An array, and a list of entries of every kind.
local function draw_entries(d)
  local shape, entries = draw_shape(d, 1), {}
  local index_shape = d:flag() and { d:integer(0, 4) } or { d:integer(1, 3), d:integer(1, 4) }
  local trues, has_arrays, axis, has_ellipsis = index_shape[#index_shape], d:chance(0.8), 1, false
  while axis <= #shape and (has_ellipsis or #entries == 0 or d:chance(0.9)) do
    local kind, width = d:integer(1, has_arrays and 10 or 5), 1
    local covered = { unpack(shape, axis, d:integer(axis - (d:chance(0.1) and 1 or 0), #shape)) }
    local entry = draw_slice(d, shape[axis])
    if kind == 1 then
      entry = d:integer(-shape[axis], shape[axis] - 1)
    elseif kind == 2 and #entries < 2 then
      entry, width = "None", 0
    elseif kind == 3 and not has_ellipsis then
      entry, width, has_ellipsis = "...", #covered, true
    elseif kind >= 9 and model.count(covered) >= trues then
      entry, width = draw_mask(d, covered, trues), #covered
    elseif kind == 8 then
      entry = { d:integer(-shape[axis], shape[axis] - 1) }
    elseif kind >= 6 then
      entry = draw_index(d, index_shape, shape[axis])
    end
    entries[#entries + 1], axis = entry, axis + width
  end
  return d:array(shape, d:pick(d.ALL), { wide = true }), entries
end

local function spread(fn)
  return function(x, entries, last, options)
    local arguments = { unpack(entries) }
    arguments[#arguments + 1] = last
    arguments[#arguments + 1] = options
    return fn(x, unpack(arguments))
  end
end

--- An array, indices for some of its axes, the first of those axes, and the shape of what they select.
local function draw_indices(d)
  local shape, index_shape, indices = draw_shape(d, 1), { d:integer(0, 3), d:pick({ 2, 5, 300 }) }, {}
  local first = d:integer(1, #shape)
  for i = 1, d:integer(1, #shape - first + 1) do
    local dtype = d:pick({ "int8", "int64", "uint16" })
    indices[i] = i > 1 and draw_index(d, index_shape, shape[first + i - 1])
      or d:array(index_shape, dtype, { low = dtype:find("^u") and 0 or -shape[first], high = shape[first] - 1 })
  end
  local selected = { unpack(shape, 1, first - 1) }
  selected[first], selected[first + 1] = unpack(index_shape)
  for axis = first + #indices, #shape do
    selected[#selected + 1] = shape[axis]
  end
  return d:array(shape, d:pick(d.ALL), { wide = true }), indices, first - 1, selected
end

local INDICES = "(slice(None),) * axis + tuple(indices)"

local function pairs_of(t)
  return { t:indices({ t.n }, t.rows), t:indices({ t.n }, t.columns) }
end

return {
  {
    "at",
    operands = "x entries",
    out = true,
    call = spread(tycho.at),
    draw = draw_entries,
    numpy = "x[subscript(entries)]",
    torch = "x[entries[0]]",
    time = function(t)
      return {
        view = { t:matrix(), { 1, "2:5" }, torch = "x[1, 2:5]" },
        rows = { t:matrix(), { t:indices({ t.rows }, t.rows) } },
        columns = { t:matrix(), { ":", t:indices({ t.columns }, t.columns) }, torch = "x[:, entries[1]]" },
        elements = { t:vector(), { t:indices({ t.n }, t.n) } },
        mask = { t:matrix(), { t:mask() } },
      }
    end,
  },
  {
    "set",
    operands = "x entries value",
    writes = true,
    call = spread(tycho.set),
    draw = function(d)
      local x, entries = draw_entries(d)
      if d:chance(0.3) then
        return x, entries, d:integer(0, 1)
      end
      local arrays = require("spec.ops.harness.arguments").map(entries, function(each)
        return each.placed.array
      end)
      -- NumPy refuses the value if `at` is wrong about the shape.
      local shape = d:broadcastable(x.placed.array:at(unpack(arrays)).shape)
      return x, entries, d:array(shape, d:flag() and x.dtype or "uint8", { low = 0, high = 1 })
    end,
    numpy = "assigned(x, subscript(entries), value)",
    torch = "x[entries[0]] = value",
    time = function(t)
      return {
        slice = { t:matrix(), { ":", "4:" }, t:array({ t.rows, t.columns - 4 }), torch = "x[:, 4:] = value" },
        rows = { t:matrix(), { t:indices({ t.rows }, t.rows) }, t:matrix() },
        ["number by index"] = { t:vector(), { t:indices({ t.n }, t.n) }, 1 },
        ["number by mask"] = { t:matrix(), { t:mask() }, 1 },
      }
    end,
  },
  {
    "take_nd",
    draw = function(d)
      local x, indices, axis = draw_indices(d)
      return x, indices, { axis = axis }
    end,
    numpy = ("x[%s]"):format(INDICES),
    torch = "x[indices[0], indices[1]]",
    time = function(t)
      return { [""] = { t:matrix(), pairs_of(t) } }
    end,
  },
  {
    "put_nd",
    draw = function(d)
      local x, indices, axis, selected = draw_indices(d)
      return x, indices, d:chance(0.2) and 1 or d:array(d:broadcastable(selected), x.dtype), { axis = axis }
    end,
    numpy = ("assigned(x, %s, values)"):format(INDICES),
    torch = "x[indices[0], indices[1]] = values",
    time = function(t)
      return { [""] = { t:matrix(), pairs_of(t), t:vector() } }
    end,
  },
}
