-- Getting a tensor from a checkpoint's source: checked, and quantised or in floats as its use and the caller ask.
local floats = require("tycho.models.quantized.floats")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local replacement = require("tycho.models.replacement")
local tycho = require("tycho")

local is_quantized = replacement.is_quantized

local taking = {}

local DTYPES = { float32 = true, float16 = true, bfloat16 = true }

taking.EXTRAS = { "order", "lora_A", "lora_B" }

---@class tycho.TensorRequest
---@field name string
---@field shape integer[] as a file of floats has it
---@field transposed? boolean whether a linear layer's weight is {inputs, outputs}
---@field role? tycho.MatrixRole without one, only floats will do

---@param checkpoint tycho.Checkpoint
---@param request tycho.TensorRequest
---@param tensor tycho.Weight
local function check(checkpoint, request, tensor)
  local shape = tensor.shape
  if is_quantized(tensor) and request.transposed then
    shape[1], shape[2] = shape[2], shape[1]
  end
  local actual, expected = table.concat(shape, ", "), table.concat(request.shape, ", ")
  if actual ~= expected then
    checkpoint:fail("io", "the tensor %s is {%s}, but config.json asks for {%s}", request.name, actual, expected)
  elseif not DTYPES[tensor.dtype] then
    checkpoint:fail("unsupported", "the tensor %s is %s, not float32, float16 or bfloat16", request.name, tensor.dtype)
  end
end

--- Frees the weight and its extras, and returns what takes their place.
---@generic T
---@param result T
---@param weight tycho.Weight
---@param extras? tycho.WeightExtras
---@return T
local function in_place_of(result, weight, extras)
  weight:free()
  for _, extra in pairs(extras or {}) do
    extra:free()
  end
  return result
end

---@param checkpoint tycho.Checkpoint
---@param request tycho.TensorRequest
---@param tensor any
---@param extras? tycho.WeightExtras
---@return tycho.QuantizedArray?
local function quantized_anew(checkpoint, request, tensor, extras)
  local stored = is_quantized(tensor) and tensor or nil --[[@as tycho.QuantizedArray?]]
  local format = checkpoint.conversion:format_for(request.role, stored)
  return format and tycho.scope(function()
    ---@type any
    local matrix = not stored and request.transposed and tensor:transpose() or tensor
    matrix = stored and next(extras or {}) and floats(stored, extras) or matrix
    return checkpoint.conversion:quantize(format, matrix.shape, function(start, stop)
      local rows = matrix:slice(0, start, stop)
      return is_quantized(rows) and rows:dequantize() or rows:contiguous()
    end)
  end)
end

---@param checkpoint tycho.Checkpoint
---@param source tycho.TensorSource
---@param request tycho.TensorRequest
---@return tycho.Weight
---@return tycho.WeightExtras?
local function fetch(checkpoint, source, request)
  local conversion, name, shape = checkpoint.conversion, request.name, request.shape
  local is_allowed = conversion:allows(name, request.role)
  local format = is_allowed and not request.transposed and conversion:format_for(request.role)
  local read_rows = format and source.row_reader and source:row_reader(name, shape)
  if format and read_rows then
    return conversion:quantize(format, shape, read_rows)
  end
  ---@type any, string?, tycho.WeightExtras?
  local tensor, problem, extras = source:get(name, shape, request.transposed)
  if not tensor and not problem and source.names[(name:gsub("weight$", "qweight"))] then
    checkpoint:fail("io", "the tensor %s is quantised, but config.json has no quantization_config to say how; older "
      .. "tools wrote that to quantize_config.json or quant_config.json", name)
  elseif not tensor then
    return checkpoint:fail("io", "the tensor %s %s", name, problem and "cannot be read: " .. problem or "is missing")
  end
  check(checkpoint, request, tensor)
  -- Only a linear layer can apply extras.
  if is_quantized(tensor) and (not is_allowed or request.role ~= "linear" and next(extras or {})) then
    tensor, extras = in_place_of(floats(tensor, extras, nil, request.transposed), tensor, extras), nil
  end
  local anew = is_allowed and quantized_anew(checkpoint, request, tensor, extras)
  if anew then
    return in_place_of(anew, tensor, extras)
  end
  return tensor, extras
end

--- The tensor of that name, which is entered in `checkpoint.given`. A QuantizedArray is always {..., outputs, inputs}.
---@param checkpoint tycho.Checkpoint
---@param request tycho.TensorRequest
---@return tycho.Weight
---@return tycho.WeightExtras
function taking.take(checkpoint, request)
  local given, name = checkpoint.given, request.name
  if not given[name] then
    ---@type any, tycho.WeightExtras?
    local tensor, extras = fetch(checkpoint, checkpoint:tensors(), request)
    if is_quantized(tensor) then
      tensor = checkpoint.conversion:with_activations(tensor, request.role)
      checkpoint.transposed[name] = request.transposed or nil
    end
    given[name] = { tensor }
    for key, extra in pairs(extras or {}) do
      given[name .. "_" .. key] = { extra }
    end
    return tensor, extras or {}
  end
  ---@type any, tycho.WeightExtras
  local tensor, extras = given[name][1], {}
  check(checkpoint, request, tensor)
  for _, key in ipairs(is_quantized(tensor) and taking.EXTRAS or {}) do
    extras[key] = (given[name .. "_" .. key] or {})[1]
  end
  if is_quantized(tensor) and (not request.role or request.role ~= "linear" and next(extras)) then
    checkpoint.origins.read[name] = true
    return floats(tensor, extras, nil, request.transposed), {}
  end
  return tensor, extras
end

--- The token embeddings and the head. `model:save` has to store a tied pair that is quantised twice, which this undoes.
---@param checkpoint tycho.Checkpoint
---@param name string
---@param head string
---@param shape integer[]
---@return tycho.Weight embeddings
---@return tycho.Weight head
function taking.take_embeddings(checkpoint, name, head, shape)
  local is_new = not checkpoint.given[head]
  local tokens = taking.take(checkpoint, { name = name, shape = shape, role = name == head and "head" or "embeddings" })
  local matrix = taking.take(checkpoint, { name = head, shape = shape, role = "head" })
  if not (checkpoint.packing and is_new and name ~= head and replacement.are_same_codes(tokens, matrix)) then
    return tokens, matrix
  end
  matrix:free()
  checkpoint.given[head], checkpoint:tensors().names[head] = nil, nil
  checkpoint.tied = { name = name, other = head, is_stored = true }
  return tokens, tokens
end

--- Makes floats of a tensor that was taken as a QuantizedArray.
---@param checkpoint tycho.Checkpoint
---@param name string
---@param weight tycho.QuantizedArray
---@param extras tycho.WeightExtras
---@param is_held boolean whether the architecture has it, so that the floats are only a copy
---@return tycho.DeviceArray
function taking.dequantize(checkpoint, name, weight, extras, is_held)
  if is_held then
    checkpoint.origins.read[name] = true
    return floats(weight, extras)
  end
  local plain = in_place_of(floats(weight, extras), weight, extras)
  checkpoint.given[name] = { plain }
  for key in pairs(extras) do
    checkpoint.given[name .. "_" .. key] = nil
  end
  return plain
end

return taking
