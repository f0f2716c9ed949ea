-- `linear` and `einsum`.
local checks = require("tycho.checks")
local core = require("tycho.core")
local equation = require("tycho.array.equation")
local frame = require("tycho.array.frame")
local plan_for = require("tycho.array.plan")

local type = type
local api, fail = core.api, frame.fail

local function linear(options, x, weight, bias)
  return api.matmul(x, weight, {
    trans_b = true,
    bias = bias,
    activation = options.activation,
    compute = options.compute,
    out_dtype = options.out_dtype,
    out = options.out,
    stream = options.stream,
  })
end

local function einsum(options, arguments, count)
  local parsed = equation.read(arguments[1])
  if count - 1 ~= #parsed.inputs then
    fail("the equation has %d operands, got %d", #parsed.inputs, count - 1)
  end
  checks.stream("?", options.stream, nil, "")
  local arrays, shapes, has_out = {}, {}, type(options.out) ~= "nil"
  for i = 1, count - 1 do
    arrays[i], shapes[i] = arguments[i + 1], frame.shape(arguments[i + 1], "each operand")
  end
  local call = { arrays = arrays, shapes = shapes, on_stream = has_out and { stream = options.stream } or options }
  local plan = plan_for(parsed, call)
  for i = 1, #plan.steps do
    local step = plan.steps[i]
    arrays[step.slot] = step.run(arrays[step.slot], call)
  end

  local last = arrays[1]
  if has_out or not (plan.is_view or plan.is_ordered) then
    return plan.arrange(last, call):clone(options)
  elseif plan.is_view then
    return plan.arrange(last, call):reshape(plan.shape_of(call))
  end
  return plan.is_complete and last or last:resize(plan.shape_of(call), options)
end

---@type tycho.Definition[]
return {
  { name = "linear", body = linear, inputs = 3, required = 2, options = "activation compute out_dtype out stream" },
  { name = "einsum", body = einsum, options = "out stream", function_only = true },
}
