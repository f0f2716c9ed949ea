-- `model:compare`: the first point at which a model's activations leave those of a reference.
local Hooks = require("tycho.models.hooks")
local checks = require("tycho.checks")
local next = require("tycho.next")
local text = require("tycho.text")
local tycho = require("tycho")

local divergence = {}

-- By the least precise dtype in play. docs/guide/debugging.md has the errors of real models that these allow for.
local TOLERANCES = { float64 = 1e-4, float32 = 1e-4, float16 = 0.02, bfloat16 = 0.15 }

local PIECE_BYTES = 2 ^ 20 -- the logits can take gigabytes, so their temporaries are made in pieces

--- The fields from `max_abs` on are those of `tycho.compare`, without a tolerance.
---@class tycho.PointComparison
---@field name string
---@field shape integer[]
---@field ok boolean
---@field error number the norm of the difference over that of the reference
---@field tolerance number
---@field max_abs number
---@field cosine number
---@field nans integer
---@field worst integer
---@field worst_a number
---@field worst_b number

local COMPARED_FIELDS = { "max_abs", "cosine", "nans", "worst", "worst_a", "worst_b" }

---@class tycho.Divergence
---@field ok boolean whether every point that was compared is close
---@field first? string the first point that is not
---@field layer? integer its layer, if it is in one
---@field points tycho.PointComparison[] in the model's order
---@field unused string[] the reference's names that no point was compared with
local Divergence = { __name = "Divergence" }

---@return string
function Divergence:__tostring()
  checks.open("tostring", self, Divergence)
  local width, verdict = #"point", "No point diverges."
  for _, point in ipairs(self.points) do
    width = math.max(width, #point.name)
  end
  local function row(name, rest, ...)
    return name .. (" "):rep(width - #name) .. rest:format(...)
  end
  local lines = { row("point", " %9s %9s %9s", "error", "max_abs", "cosine") }
  for _, point in ipairs(self.points) do
    local mark = point.ok and "" or "  diverges"
    lines[#lines + 1] = row(point.name, " %9.1e %9.1e %9.6f%s", point.error, point.max_abs, point.cosine, mark)
    if point.name == self.first then
      local form = "%s is the first over the tolerance of %g. At %s it has %.6g, and the reference %.6g."
      local index = text.index(point.worst, point.shape)
      verdict = form:format(point.name, point.tolerance, index, point.worst_a, point.worst_b)
    end
  end
  if self.unused[1] then
    local form = "Not compared: %d of the reference's names, such as '%s'."
    lines[#lines + 1] = form:format(#self.unused, self.unused[1])
  end
  lines[#lines + 1] = verdict
  return table.concat(lines, "\n")
end

--- The sums of the squared differences, and of the reference's squares.
---@param x tycho.Array
---@param expected tycho.Array
---@return number, number
local function sum_squares(x, expected)
  local function sum(values)
    return values:mul(values, { out = values }):sum():item() --[[@as number]]
  end
  x, expected = x:cast("float64"), expected:cast("float64")
  -- An infinity that both have, as in a mask, counts in neither.
  return sum(x:eq(expected):where(0, x - expected)), sum(expected:abs():eq(math.huge):where(0, expected))
end

--- In a half type, the largest difference is mostly luck, and grows with the prompt. This does not.
---@param x tycho.Array
---@param expected tycho.Array
---@return number
local function relative_error(x, expected)
  local rows, differences, squares = x:dim(0), 0, 0
  local step = math.ceil(rows * PIECE_BYTES / x.nbytes)
  for first = 0, rows - 1, step do
    local last = math.min(first + step, rows)
    local difference, square = tycho.scope(sum_squares, x:slice(0, first, last), expected:slice(0, first, last))
    differences, squares = differences + difference, squares + square
  end
  local ratio = math.sqrt(differences / squares)
  return ratio == ratio and ratio or math.huge
end

--- The two on the model's device, and without the batch axis, which the reference may lack already.
---@param x tycho.DeviceArray
---@param expected tycho.Array
---@param name string in the reference
---@return tycho.Array, tycho.Array
local function align(x, expected, name)
  local given, wanted = table.concat(expected.shape, ", "), table.concat(x.shape, ", ")
  if given ~= wanted and "1, " .. given ~= wanted then
    checks.fail("argument", "compare", "the reference's '%s' is {%s}, but the model's is {%s}", name, given, wanted)
  elseif not TOLERANCES[expected.dtype] then
    local message = "the reference's '%s' must be a float of 16 bits or more, got %s"
    checks.fail("argument", "compare", message, name, expected.dtype)
  end
  expected = expected.device == x.device and expected or expected:to(x.device)
  if #x.shape < 2 or x:dim(0) ~= 1 then -- a point of the user's own architecture
    return x:contiguous():reshape(-1), expected:contiguous():reshape(-1)
  end
  return x:select(0, 0), given == wanted and expected:select(0, 0) or expected
end

---@class tycho.DivergenceOptions: tycho.StreamOption
---@field tolerance? number for each point's relative error; default: by the least precise dtype
---@field points? string|string[] which to compare, where * stands for anything; default: all that the reference has
---@field rename? fun(point: string): string? the reference's name for a point

divergence.OPTIONS = {
  points = function(value)
    return type(value) == "string" or type(value) == "table" and rawget(value, 1) ~= nil, "a name or a list of names"
  end,
  rename = checks.callback,
  stream = checks.any,
  tolerance = checks.amount,
}

---@param activation tycho.DeviceArray
---@param reference tycho.Reference
---@param name string in the reference
---@param tolerance fun(dtype: tycho.Dtype): number
---@return tycho.PointComparison without its name
local function compare_point(activation, reference, name, tolerance)
  local x, expected = align(activation, reference.fetch(name), name)
  local result, comparison = { shape = activation.shape }, x:compare(expected, { atol = 0, rtol = 0 })
  for _, field in ipairs(COMPARED_FIELDS) do
    result[field] = comparison[field]
  end
  result.error, result.tolerance = comparison.ok and 0 or relative_error(x, expected), tolerance(expected.dtype)
  result.ok = result.error <= result.tolerance
  return result
end

---@param point string
---@param rename? fun(point: string): string?
---@return string
local function name_in_reference(point, rename)
  return checks.value("compare", "the result of rename", rename and rename(point) or point, checks.string)
end

--- Runs the model, and calls `compare` once for each chosen point that the reference has.
---@param prompts tycho.Prompts
---@param names string[] of the reference
---@param options tycho.DivergenceOptions
---@param compare fun(x: tycho.DeviceArray, point: string, name: string)
---@return table<string, string> owners the point that each name was compared with
local function visit_points(prompts, names, options, compare)
  local given = type(options.points) == "table" and options.points or { options.points or "*" }
  local patterns = checks.list("compare", "points", given, checks.string)
  local present, owners, hooks, served = {}, {}, {}, {}
  for _, name in ipairs(names) do
    present[name] = true
  end
  for _, pattern in ipairs(patterns) do
    served[pattern] = {}
    hooks[pattern] = function(x, point)
      local name = name_in_reference(point, options.rename)
      if served[pattern][name] or (owners[name] or point) ~= point then
        local message = "both %s and a later %s stand for the reference's '%s'"
        checks.fail("argument", "compare", message, owners[name], point, name)
      elseif present[name] and not owners[name] then -- two patterns can match one point
        owners[name] = point
        compare(x, point, name)
      end
      served[pattern][name] = present[name]
      x:free()
    end
  end
  tycho.scope(function()
    prompts:logits(nil, Hooks.new("compare", hooks))
  end)
  for _, pattern in ipairs(patterns) do
    if not next(served[pattern]) then
      local hint = names[1] and ("; its names are like '%s', and `rename` can give them"):format(names[1]) or ""
      checks.fail("argument", "compare", "the reference has none of the points '%s'%s", pattern, hint)
    end
  end
  return owners
end

---@param prompts tycho.Prompts
---@param reference tycho.Reference
---@param options tycho.DivergenceOptions
---@return tycho.Divergence
function divergence.find(prompts, reference, options)
  local function tolerance(dtype)
    return options.tolerance
      or math.max(TOLERANCES[prompts.model.dtype], TOLERANCES[reference.dtype or dtype], TOLERANCES[dtype])
  end
  local result = { points = {}, unused = {} }
  local owners = visit_points(prompts, reference.names, options, function(x, point, name)
    local comparison = tycho.scope(compare_point, x, reference, name, tolerance)
    comparison.name, result.points[#result.points + 1] = point, comparison
    result.first = result.first or not comparison.ok and point or nil
  end)
  for _, name in ipairs(reference.names) do
    result.unused[#result.unused + 1] = not owners[name] and name or nil
  end
  result.ok, result.layer = not result.first, tonumber((result.first or ""):match("^layers%.(%d+)"))
  return checks.instance(result, Divergence)
end

return divergence
