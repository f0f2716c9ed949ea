-- The plain weight that a quantised layer stands for.
local tycho = require("tycho")

---@alias tycho.Weight tycho.DeviceArray|tycho.QuantizedArray

--- What a quantised layer may have beside its weight. In `model.weights` each has the weight's name, "_" and its key.
---@class tycho.WeightExtras
---@field order? tycho.DeviceArray the input that each column multiplies
---@field lora_A? tycho.DeviceArray {rank, inputs}, of an adapter that is not merged
---@field lora_B? tycho.DeviceArray {outputs, rank}, times the adapter's scale

---@param weight tycho.QuantizedArray
---@param extras tycho.WeightExtras
---@param dtype string
---@param transposed? boolean
---@return tycho.DeviceArray
local function compute(weight, extras, dtype, transposed)
  local order, down, up = extras.order, extras.lora_A, extras.lora_B
  local values = weight:dequantize(down and "float32" or dtype)
  if order then
    values = values:take(order:argsort(), { axis = 1 })
  end
  if down and up then
    values:add(up:cast("float32"):matmul(down:cast("float32")), { out = values })
    values = dtype == "float32" and values or values:cast(dtype)
  end
  return transposed and values:transpose():contiguous() or values
end

---@param weight tycho.QuantizedArray
---@param extras? tycho.WeightExtras
---@param dtype? string default: the weight's
---@param transposed? boolean gives {inputs, outputs}
---@return tycho.DeviceArray
local function floats(weight, extras, dtype, transposed)
  return tycho.scope(compute, weight, extras or {}, dtype or weight.dtype, transposed)
end

return floats
