-- The table of operations, with the elementwise functions in the same form as the others.
local operations, elementwise = require("tycho.core").operations()

local function operand(name, is_array, optional)
  return {
    name = name,
    type = is_array and "ARRAY" or "ARRAY_OR_SCALAR",
    annotation = is_array and "tycho.Array" or "tycho.Operand",
    optional = optional,
    axes = {},
  }
end

local function operands_of(row)
  if row.arity < 3 then
    return row.arity == 1 and { operand("x", true) } or { operand("a"), operand("b") }
  elseif row.rule == "CHOICE" then
    return { operand("condition"), operand("a"), operand("b") }
  end
  return { operand("x"), operand("low", false, true), operand("high", false, true) }
end

for _, row in ipairs(elementwise) do
  row.constant, row.summary = "TYCHO_ELEMENTWISE_" .. row.constant, row.summary .. "."
  row.operands, row.options, row.outputs, row.any_script = operands_of(row), {}, { { name = "out" } }, true
  operations[#operations + 1] = row
end

for _, operation in ipairs(operations) do
  operation.is_method = operation.operands[1].type ~= "ARRAYS"
end

return operations
