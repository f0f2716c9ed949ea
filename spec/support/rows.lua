-- For the specs of operations along an axis: which elements make up each row, and cases to try.
-- Rows and their elements are numbered from 1.
local model = require("spec.support.model")
local placed = require("spec.support.placed")
local random = require("spec.support.random")

local rows = {}

local Rows = {}
Rows.__index = Rows

--- Without an axis, the whole array is one row.
function rows.new(shape, axis)
  local self = { axis = axis or nil, length = model.count(shape), inner = 1, others = {} }
  if axis then
    axis = axis % #shape + 1
    self.length, self.inner, self.others = shape[axis], model.count({ unpack(shape, axis + 1) }), { unpack(shape) }
    table.remove(self.others, axis)
  end
  self.count = model.count(self.others)
  return setmetatable(self, Rows)
end

--- The values of one row of a placed array.
function Rows:read(x, row)
  local first, values = 1 + math.floor((row - 1) / self.inner) * self.inner * self.length + (row - 1) % self.inner, {}
  for j = 1, self.length do
    values[j] = x:get(first + (j - 1) * self.inner)
  end
  return values
end

--- The row of element `i`, and its place there.
function Rows:locate(i)
  local outer = math.floor((i - 1) / self.inner)
  return math.floor(outer / self.length) * self.inner + (i - 1) % self.inner + 1, outer % self.length + 1
end

--- Runs the reduction `name` into a placed array, and compares it with a value and a tolerance for each row.
function Rows:check_reduction(x, name, dtype, case, values, tolerances)
  local out = placed.new(dtype, self.others, { layout = case.out_layout, host = case.host })
  x.array[name](x.array, { axis = self.axis, out = out.array })
  out:check(function(row)
    return values[row], tolerances and tolerances[row]
  end)
end

--- Seeded cases of `{ dtype, shape, axis, layout, out_layout }`, whose axes have `shortest` elements or more.
--- A quarter have no axis.
function rows.random_cases(count, dtypes, shortest)
  local generator, cases = random(count), {}
  for i = 1, count do
    local shape = {}
    for axis = 1, generator:integer(1, 4) do
      shape[axis] = generator:integer(shortest, axis == 1 and 70 or 6)
    end
    cases[i] = {
      dtype = generator:pick(dtypes),
      shape = generator:shuffle(shape),
      axis = generator:unit() > 0.25 and generator:integer(-#shape, #shape - 1) or nil,
      layout = generator:pick(placed.layouts),
      out_layout = generator:pick(placed.layouts),
    }
  end
  return cases
end

--- Spreads `cut = { shape, axis, layout }` over its case.
function rows.with_cut(case)
  case.shape, case.axis, case.layout = unpack(case.cut)
  return case
end

-- One for each way in which a GPU reduces.
rows.reduction_cuts = {
  -- rows of neighbours: shorter than two vectors, for part of a warp, several warps, a block, several blocks
  { { 601, 3 }, 1 },
  { { 9, 33 }, 1, "offset_1" },
  { { 70, 64 }, 1, "padded_16" },
  { { 3, 1025 }, 1 },
  { { 3, 4097 }, 1, "offset_1" },
  { { 1, 99001 }, 1, "offset_1" },
  { { 2, 25001 }, 1 },
  -- strided rows
  { { 3, 257 }, 1, "stepped" },
  { { 2, 12301 }, 1, "reversed" },
  -- columns, singly and in fours: short, long, and fewer than a warp
  { { 3, 1031 }, 0 },
  { { 3, 1032 }, 0 },
  { { 401, 35 }, 0 },
  { { 401, 68 }, 0, "padded_16" },
  { { 21, 132 }, 0, "offset_1" },
  { { 3101, 3 }, 0 },
  { { 2, 3101, 4 }, 1 },
}

return rows
