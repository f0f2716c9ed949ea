-- The tensors of a safetensors checkpoint with a `quantization_config`. Each layer that the files store in parts, such
-- as codes and scales, appears as one QuantizedArray under the name of its weight.
local StoredLayer = require("tycho.models.quantized.stored_layer")
local checks = require("tycho.checks")
local floats = require("tycho.models.quantized.floats")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

--- How one method of quantisation stores a layer.
---@class tycho.Packing
---@field markers string[] a layer that has one of these parts is quantised
---@field parts string[] its other possible parts
---@field describe fun(layer: tycho.StoredLayer): table for `tycho.QuantizedArray`

---@class tycho.PackedFiles: tycho.TensorSource
---@field private files tycho.TensorFiles
---@field private packing tycho.Packing
---@field private layers table<string, tycho.StoredLayer> by the names of their weights
---@field private scope? tycho.Scope
local PackedFiles = {}
PackedFiles.__index = PackedFiles

-- By `quant_method`.
local METHODS = {
  awq = require("tycho.models.quantized.awq"),
  ["compressed-tensors"] = require("tycho.models.quantized.compressed_tensors"),
  fbgemm_fp8 = require("tycho.models.quantized.float8"),
  fp8 = require("tycho.models.quantized.float8"),
  gptq = require("tycho.models.quantized.gptq"),
}

-- The scales for a quantised KV cache. Tycho's keeps its precision.
local CACHE_SCALES = { k_scale = true, kv_scale = true, q_scale = true, v_scale = true }

--- Checks the `quantization_config`, if there is one.
---@param checkpoint tycho.Checkpoint
---@return tycho.Packing?
function PackedFiles.packing_of(checkpoint)
  local text = type(checkpoint.config.text_config) == "table" and checkpoint.config.text_config or {}
  local within = checkpoint.config.quantization_config and checkpoint.config or text
  if not within.quantization_config then
    return nil
  end
  local settings = checkpoint:setting("quantization_config", checks.table, nil, within)
  if not next(settings) then
    return nil
  end
  local is_bitsandbytes = settings.load_in_4bit or settings.load_in_8bit -- its older files name no method
  local method = checkpoint:setting("quant_method", checks.string, is_bitsandbytes and "bitsandbytes" or nil, settings)
  if not METHODS[method] then
    local message = "the quant_method '%s' in the quantization_config is not implemented; there are %s"
    checkpoint:fail("unsupported", message, method, checks.names(METHODS))
  end
  return METHODS[method](checkpoint, settings)
end

---@param checkpoint tycho.Checkpoint
---@param files tycho.TensorFiles
---@param packing tycho.Packing
---@return tycho.PackedFiles
function PackedFiles.open(checkpoint, files, packing)
  local self = { files = files, packing = packing, dtype = files.dtype, names = {}, layers = {} }
  local is_marker = {}
  for _, marker in ipairs(packing.markers) do
    is_marker[marker] = true
  end
  for name in pairs(files.names) do
    local layer, part = name:match("^(.*)%.([^.]*)$")
    if name:find("%.act%.scales$") then -- AWQ's, in GPT-NeoX
      checkpoint:fail("unsupported", "the tensor %s scales an activation, which is not implemented", name)
    elseif is_marker[part] then
      self.layers[layer .. ".weight"] = StoredLayer.new(checkpoint.folder, files, layer)
    elseif not CACHE_SCALES[part] then
      self.names[name] = true
    end
  end
  for name, layer in pairs(self.layers) do
    for _, part in ipairs(packing.parts) do
      self.names[layer.name .. "." .. part] = nil
    end
    self.names[name] = true
  end
  self.scope = checkpoint.scope
  return setmetatable(self, PackedFiles)
end

--- Call it in a scope.
---@private
---@param name string
---@return tycho.QuantizedArray
---@return tycho.WeightExtras
function PackedFiles:decode(name)
  local layer = self.layers[name]
  local description = self.packing.describe(layer)
  description.dtype = self.dtype
  local order = layer:sort_columns(description)
  return tycho.QuantizedArray(description), { order = order }
end

---@param name string
---@return tycho.Weight?
---@return string? problem
---@return tycho.WeightExtras?
function PackedFiles:get(name)
  if not self.layers[name] then
    return self.files:get(name)
  end
  local weight, extras = scopes.run_in(self.scope or scopes.current(), tycho.scope, self.decode, self, name)
  return weight, nil, extras
end

---@param name string
---@param shape integer[]
---@return tycho.RowReader?
function PackedFiles:row_reader(name, shape)
  return not self.layers[name] and self.files:row_reader(name, shape) or nil
end

--- A quantised layer comes in float32, which holds its values exactly.
---@param name string
---@return tycho.DeviceArray
function PackedFiles:read(name)
  if not self.layers[name] then
    return self.files:read(name)
  end
  return tycho.device("cpu"):use(tycho.scope, function()
    local weight, extras = self:decode(name)
    return floats(weight, extras, "float32")
  end)
end

--- `model:save` has stored the layers that `read` is asked for as floats.
---@param path string
function PackedFiles:move_to(path)
  self.layers = {}
  self.files:move_to(path)
end

---@param kept table<string, any>
function PackedFiles:close(kept)
  self.scope = nil
  self.files:close(kept)
end

return PackedFiles
