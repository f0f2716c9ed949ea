-- The `t` of a case's `time`: descriptions of row-major arrays of about `t.n` elements.
local arguments = require("spec.ops.harness.arguments")

local Sizes = {}
Sizes.__index = Sizes

--- Normal values for a float, which is float32 by default. Options: `low` and `high`, for uniform values, of which
--- integers need both and never reach `high`; `sorted`.
function Sizes.array(_, shape, dtype, options)
  options = options or {}
  return arguments.array({
    shape = shape, dtype = dtype or "float32", low = options.low, high = options.high, sorted = options.sorted,
  })
end

--- `{ t.rows, t.columns }`.
function Sizes:matrix(dtype, options)
  return self:array({ self.rows, self.columns }, dtype, options)
end

function Sizes:vector(dtype, options)
  return self:array({ self.n }, dtype, options)
end

function Sizes:mask()
  return self:matrix("bool", { low = 0, high = 2 })
end

function Sizes:indices(shape, length)
  return self:array(shape, "int64", { low = 0, high = length })
end

--- The matrix is roughly square, with a multiple of 8 columns. The seed moves both lengths by up to a quarter.
return function(about, random)
  local side = math.sqrt(about)
  local rows = math.floor(side * (1 + random:signed() / 4))
  local columns = 8 * math.floor(side * (1 + random:signed() / 4) / 8)
  return setmetatable({ n = rows * columns, rows = rows, columns = columns }, Sizes)
end
