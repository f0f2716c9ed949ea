-- A case for each operation. spec/ops/harness_spec.lua checks it against NumPy, and bench/operations.lua times it
-- beside PyTorch. A file in cases/ returns a list of cases, each with these fields:
--
--   [1]       the operation's name
--   draw      function(d): the arguments of one random call; harness/draw.lua says what `d` offers
--   numpy     a Python expression for the result, or a tuple of them. It sees the operands and options by name, with
--             floats widened to float64, and what harness/reference.py defines. `dtype_of.x` is the real dtype of `x`
--   time      function(t): `{ [variant] = arguments }`, for arrays of about `t.n` elements; see harness/sizes.lua.
--             A list of arguments may have a `torch` of its own
--   torch     the expression to time, over the same names
--
-- and these if they need them:
--
--   dtype     an expression for the result's dtype, in place of the table's rule; "same" for the first operand's
--   ulps      the error allowed in a float result, in units of its last place; by default none
--   scale     an expression for the magnitude that those units refer to, where terms can cancel
--   call      the Lua function, if it is not `tycho[name]`
--
-- An operation outside the table also gives `operands` and `options`, as words, and `out = true` if it takes that
-- option, or `writes = true` if its result is its first operand.
local tycho = require("tycho")

local FAMILIES = {
  "elementwise", "copies", "reductions", "order", "indexing", "shapes", "subscripts", "constructors", "products",
  "layers", "attention",
}

local rows = {}
for _, row in ipairs(require("scripts.lib.operations")) do
  rows[row.name] = row
end

local function words(text)
  local list = {}
  for word in (text or ""):gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

local function take_from_row(case, row)
  for i, operand in ipairs(row.operands) do
    case.operands[i] = operand.name
  end
  for i, option in ipairs(row.options) do
    case.options[i] = option.name
    if option.type == "FLAG" then
      case.defaults[option.name] = option.fallback ~= 0
    elseif option.type == "INTEGER" or option.type == "NUMBER" or option.type == "CHOICE" then
      case.defaults[option.name] = option.choices[1] or option.fallback
    end
  end
  case.rules = {}
  for i, output in ipairs(row.outputs) do
    case.rules[i] = row.rule or output.dtype or "same"
  end
  case.writes = #row.outputs == 0
  case.out = case.out == nil and not case.writes or case.out
end

local cases = {}
for _, family in ipairs(FAMILIES) do
  for _, case in ipairs(require("spec.ops.cases." .. family)) do
    local row = not case.operands and assert(rows[case[1]], case[1] .. " is not in the table, and names no operands")
    case.name, case.family, case.call = case[1], family, case.call or tycho[case[1]]
    case.operands, case.options, case.defaults = words(case.operands), words(case.options), {}
    if row then
      take_from_row(case, row)
    end
    cases[#cases + 1] = case
  end
end

return cases
