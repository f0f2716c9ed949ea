-- A LoRA adapter from a PEFT folder, merged into a checkpoint's tensors as they are asked for. Over a
-- quantised weight, its matrices become that weight's extras instead.
local adapter_config = require("tycho.models.adapter_config")
local checks = require("tycho.checks")
local core = require("tycho.core")
local floats = require("tycho.models.quantized.floats")
local layout = require("tycho.hub.layout")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local replacement = require("tycho.models.replacement")
local tycho = require("tycho")

local WEIGHTS = layout.ADAPTER_WEIGHTS

--- What an adapter has for one of the model's tensors: the names of its own, by their roles.
---@class tycho.TensorChange
---@field module string as transformers names it
---@field whole? string takes the tensor's place
---@field down? string LoRA's A, {rank, inputs}
---@field up? string LoRA's B, {outputs, rank}
---@field magnitudes? string DoRA's length of each output's weights
---@field bias? string is added to a bias
---@field is_embedding? boolean
---@field is_merged? boolean

---@class tycho.Adapter: tycho.TensorSource
---@field private folder string
---@field private config tycho.AdapterConfig
---@field private changes table<string, tycho.TensorChange> by `plain_name`
---@field private base tycho.TensorSource
---@field private copies table<string, tycho.Weight> of tensors that were tied
local Adapter = {}
Adapter.__index = Adapter

-- The endings of the names in an adapter's file, each with its role and the model's tensor that it is for.
local ROLES = {
  { ".lora_A.weight", "down", "weight" },
  { ".lora_B.weight", "up", "weight" },
  { ".lora_B.bias", "bias", "bias" },
  { ".lora_embedding_A", "down", "weight" },
  { ".lora_embedding_B", "up", "weight" },
  { ".lora_magnitude_vector", "magnitudes", "weight" },
  { ".lora_magnitude_vector.weight", "magnitudes", "weight" },
  { ".base_layer.weight", "whole", "weight" },
  { ".base_layer.bias", "whole", "bias" },
}

local WRAPPERS = { gpt_neox = true, language_model = true, model = true, transformer = true }

--- An adapter names tensors as transformers holds them, and a checkpoint may have other prefixes and older names.
---@param name string
---@return string
local function plain_name(name)
  while WRAPPERS[name:match("^([^.]*)%.")] do
    name = name:match("%.(.*)")
  end
  return (name:gsub("^embed_out%.", "lm_head."):gsub("%.block_sparse_moe%.", ".mlp."):gsub("%.vision_model%.", "."))
end

---@param key string a tensor of the adapter
---@return string module
---@return string role
---@return string name of the model's tensor
local function parse(key)
  key = key:gsub("^base_model%.model%.", "")
  for _, role in ipairs(ROLES) do
    if key:sub(-#role[1]) == role[1] then
      local module = key:sub(1, -#role[1] - 1)
      return module, role[2], module .. "." .. role[3]
    end
  end
  return key:match("^(.*)%.") or "", "whole", key
end

---@private
---@param format string
---@param ... any
---@return any never
function Adapter:fail(format, ...)
  checks.fail("io", "load", "%s: " .. format, self.folder, ...)
end

--- Reads the settings and the names of the tensors.
---@param folder string
---@return tycho.Adapter
function Adapter.open(folder)
  local self = setmetatable({ folder = folder, config = adapter_config.read(folder), changes = {} }, Adapter)
  local path = folder .. "/" .. WEIGHTS
  if not core.file_exists(path) then
    self:fail("it has no %s; only safetensors weights load", WEIGHTS)
  end
  for _, entry in ipairs(tycho.list_arrays(path)) do
    local module, role, name = parse(entry.name or self:fail("%s holds one array, which has no name", WEIGHTS))
    local change = self.changes[plain_name(name)] or { module = module }
    if change[role] then
      self:fail("the tensors %s and %s are both for %s", change[role], entry.name, name)
    end
    change[role] = entry.name
    change.is_embedding = change.is_embedding or entry.name:find("%.lora_embedding_A$") ~= nil
    self.changes[plain_name(name)] = change
  end
  if not next(self.changes) then
    self:fail("%s has no tensors", WEIGHTS)
  end
  for _, change in pairs(self.changes) do
    if not change.down ~= not change.up or change.magnitudes and not change.down then
      self:fail("%s lacks one of its two LoRA matrices", change.module)
    elseif change.down and not change.magnitudes ~= not self.config.use_dora then
      self:fail("the tensors of %s do not agree with use_dora", change.module)
    end
  end
  return self
end

--- Makes this the source of the adapted tensors.
---@param base tycho.TensorSource
---@return tycho.Adapter self
function Adapter:over(base)
  self.base, self.names, self.dtype, self.copies = base, base.names, base.dtype, {}
  return self
end

--- One of the adapter's tensors, in float32 and beside `like`.
---@private
---@param key string
---@param like tycho.Weight
---@param shape integer[] where -1 stands for any length above 0
---@return tycho.DeviceArray
function Adapter:fetch(key, like, shape)
  local tensor = tycho.load(self.folder .. "/" .. WEIGHTS, { name = key, dtype = "float32", device = like.device })
  local fits = #tensor.shape == #shape and tensor.dtype == "float32"
  for axis, length in ipairs(tensor.shape) do
    fits = fits and (length == shape[axis] or shape[axis] == -1 and length > 0)
  end
  if not fits then
    self:fail("the tensor %s is %s {%s}, but this model needs floats {%s}", key, tensor.dtype,
      table.concat(tensor.shape, ", "), (table.concat(shape, ", "):gsub("%-1", "rank")))
  end
  return tensor --[[@as tycho.DeviceArray]]
end

--- A module's two matrices, the second times its scale.
---@private
---@param change tycho.TensorChange
---@param by_output tycho.Weight the module's weight, as {outputs, inputs}
---@return tycho.DeviceArray down
---@return tycho.DeviceArray up
function Adapter:matrices(change, by_output)
  local down = self:fetch(change.down, by_output, { -1, by_output:dim(1) })
  local up = self:fetch(change.up, by_output, { by_output:dim(0), down:dim(0) })
  return down, up * self.config.scale(change.module, down:dim(0))
end

--- Computes in float32, and rounds once. Call it in a scope.
---@private
---@param tensor tycho.DeviceArray is overwritten
---@param name string
---@param transposed? boolean whether the tensor is {inputs, outputs}, if the architecture has said so
function Adapter:merge(tensor, name, transposed)
  local plain = plain_name(name)
  local change = self.changes[plain]
  local values = change.whole and self:fetch(change.whole, tensor, tensor.shape) or tensor:cast("float32")
  if change.bias then
    local weight = self.changes[plain:gsub("bias$", "weight")] or {}
    local down = weight.down or self:fail("%s has a LoRA bias, but no matrices", change.module)
    local scale = self.config.scale(change.module, self:fetch(down, tensor, { -1, -1 }):dim(0))
    values = values + self:fetch(change.bias, tensor, tensor.shape) * scale
  elseif change.down then
    if #tensor.shape ~= 2 then
      self:fail("%s has LoRA matrices, but %s is no matrix", change.module, name)
    elseif transposed == nil then
      transposed = change.is_embedding or self.config.fan_in_fan_out and plain ~= "lm_head.weight"
    end
    local by_output = transposed and values:transpose() or values
    local down, up = self:matrices(change, by_output)
    by_output:add(up:matmul(down), { out = by_output })
    if change.magnitudes then
      local factors = self:fetch(change.magnitudes, tensor, { by_output:dim(0) }) / by_output:vector_norm(1)
      by_output:mul(factors:reshape({ -1, 1 }), { out = by_output })
    end
  end
  values:cast(tensor.dtype, { out = tensor })
end

--- A head that is tied to the embeddings gets a tensor of its own if the adapter changes either.
---@param name string of the embeddings
---@param head string
---@param shape integer[]
function Adapter:untie(name, head, shape)
  local stored, absent = self.names[name] and name or head, self.names[name] and head or name
  local is_changed = self.changes[plain_name(name)] or self.changes[plain_name(head)]
  if not is_changed or self.names[absent] then
    return
  end
  local tensor, _, extras = self.base:get(stored, shape)
  if tensor then
    tensor = next(extras or {}) and floats(tensor --[[@as tycho.QuantizedArray]], extras) or tensor
    self.copies[stored], self.copies[absent], self.names[absent] = tensor, tensor:clone(), true
    self.has_untied = true
  end
end

--- Call it in a scope.
---@private
---@param weight tycho.QuantizedArray
---@param extras tycho.WeightExtras gets the matrices
---@param change tycho.TensorChange
---@return tycho.WeightExtras
function Adapter:add_extras(weight, extras, change)
  local down, up = self:matrices(change, weight)
  extras.lora_A, extras.lora_B = down:cast(self.dtype), up:cast(self.dtype)
  return extras
end

---@param name string
---@param shape integer[]
---@param transposed? boolean
---@return tycho.Weight?
---@return string? problem
---@return tycho.WeightExtras?
function Adapter:get(name, shape, transposed)
  local change = self.changes[plain_name(name)]
  ---@type any, string?, tycho.WeightExtras?
  local tensor, problem, extras = self.copies[name], nil, nil
  if not tensor then
    tensor, problem, extras = self.base:get(name, shape, transposed)
  end
  if not (tensor and change) or change.is_merged or tensor.dtype ~= self.dtype then
    return tensor, problem, extras
  end
  if replacement.is_quantized(tensor) then
    if change.down and not (change.whole or change.magnitudes or change.is_embedding) then
      return tensor, nil, tycho.scope(self.add_extras, self, tensor, extras or {}, change)
    end
    tensor = tycho.with(tensor, function(weight)
      return floats(weight, extras, nil, transposed)
    end)
  end
  tycho.scope(self.merge, self, tensor, name, transposed)
  change.is_merged = true
  return tensor
end

---@param name string
---@param shape integer[]
---@return tycho.RowReader?
function Adapter:row_reader(name, shape)
  local is_plain = not (self.changes[plain_name(name)] or self.copies[name])
  return is_plain and self.base.row_reader and self.base:row_reader(name, shape) or nil
end

---@param name string
---@return tycho.DeviceArray
function Adapter:read(name)
  local tensor = self.base:read(name)
  if self.changes[plain_name(name)] then
    tycho.scope(self.merge, self, tensor, name)
  end
  return tensor
end

---@param path string
function Adapter:move_to(path)
  self.changes = {}
  assert(self.base.move_to)(self.base, path)
end

--- Raises if the adapter has a tensor that belongs to none of the checkpoint's.
---@param kept table<string, any>
function Adapter:close(kept)
  local known, first = {}, nil
  for name in pairs(self.names) do
    known[plain_name(name)] = true
  end
  for name, change in pairs(self.changes) do
    local key = not known[name] and (change.down or change.whole or change.bias)
    first = key and (not first or key < first) and key or first
  end
  if first then
    self:fail("the tensor %s belongs to none of this model's", first)
  end
  self.copies = {}
  self.base:close(kept)
end

return Adapter
