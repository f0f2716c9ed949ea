-- A checkpoint's folder, as a model's file reads it: checked settings, and tensors of known shapes.
local checks = require("tycho.checks")
local core = require("tycho.core")
local rope = require("tycho.models.rope")
local tycho = require("tycho")

---@class tycho.Checkpoint
---@field folder string
---@field config table config.json
---@field generation_config table generation_config.json, or empty
---@field dtype? string once there is a tensor
---@field weights table<string, tycho.DeviceArray> the tensors that have been asked for
---@field private unused? table<string, tycho.DeviceArray>
local Checkpoint = {}
Checkpoint.__index = Checkpoint

local DTYPES = { float32 = true, float16 = true, bfloat16 = true }

local ACTIVATIONS = {
  gelu = tycho.gelu,
  gelu_new = tycho.gelu_tanh,
  gelu_pytorch_tanh = tycho.gelu_tanh,
  relu = tycho.relu,
  silu = tycho.silu,
  swish = tycho.silu,
}

---@type tycho.Rule
function Checkpoint.dtype_rule(value)
  return DTYPES[value], "float32, float16 or bfloat16"
end

---@param folder string
---@param dtype string?
---@return tycho.Checkpoint
function Checkpoint.open(folder, dtype)
  local self = setmetatable({ folder = folder, dtype = dtype, weights = {} }, Checkpoint)
  self.config = core.read_json(folder .. "/config.json")
  local file = "generation_config.json"
  self.generation_config = self:has_file(file) and core.read_json(folder .. "/" .. file) or {}
  self:refuse("quantization_config", self.config.quantization_config)
  self:refuse("is_causal", self.config.is_causal == false)
  return self
end

---@param kind "unsupported"|"io"
---@param format string
---@param ... any
---@return any never
function Checkpoint:fail(kind, format, ...)
  checks.fail(kind, "load", "%s: " .. format, self.folder, ...)
end

---@param name string
---@return boolean
function Checkpoint:has_file(name)
  local file = io.open(self.folder .. "/" .. name)
  return file ~= nil and file:close() == true
end

--- A value of config.json, or of a table within it. Without a default it must be there.
---@param key string
---@param rule tycho.Rule
---@param default? any
---@param within? table
---@return any
function Checkpoint:setting(key, rule, default, within)
  local value = (within or self.config)[key]
  if value == nil then
    value = default
  end
  local right, expectation = rule(value)
  if not right then
    self:fail("io", "%s in config.json must be %s, got %s", key, expectation, value == nil and "none" or value)
  end
  return value
end

---@param key string
---@param default? number
---@return integer
function Checkpoint:size(key, default)
  return self:setting(key, checks.integer(1, 2 ^ 31 - 1), default)
end

---@param key string
---@param default? number
---@param within? table
---@return number
function Checkpoint:number(key, default, within)
  return self:setting(key, function(value)
    return type(value) == "number" and value > 0, "a number above 0"
  end, default, within)
end

---@param key string
---@param default boolean
---@return boolean
function Checkpoint:flag(key, default)
  return self:setting(key, checks.flag, default)
end

---@param key string
---@param default string
---@return fun(x: tycho.DeviceArray): tycho.DeviceArray
function Checkpoint:activation(key, default)
  local name = self:setting(key, checks.string, default)
  self:refuse(("%s '%s'"):format(key, name), not ACTIVATIONS[name])
  return ACTIVATIONS[name]
end

--- The `frequencies` for `tycho.rope` that config.json asks for.
---@param head_size integer
---@return tycho.DeviceArray
function Checkpoint:rope_frequencies(head_size)
  return rope.frequencies(self, head_size)
end

--- For a setting that would change the result.
---@param what string
---@param is_set any
function Checkpoint:refuse(what, is_set)
  if is_set then
    self:fail("unsupported", "%s in config.json is not implemented", what)
  end
end

--- Reads the weights on first need, so that a refused setting is refused at once.
---@private
---@return table<string, tycho.DeviceArray>
function Checkpoint:tensors()
  if not self.unused then
    local whole, index = "model.safetensors", "model.safetensors.index.json"
    local file = self:has_file(whole) and whole or self:has_file(index) and index
      or self:fail("io", "it has neither %s nor %s; only safetensors weights load", whole, index)
    self.unused = tycho.load(self.folder .. "/" .. file, { dtype = self.dtype }) --[[@as table]]
  end
  return self.unused
end

---@param name string
---@return boolean
function Checkpoint:has(name)
  return (self.weights[name] or self:tensors()[name]) ~= nil
end

--- The first tensor decides the dtype of all, unless the caller did.
---@param name string
---@param shape integer[]
---@return tycho.DeviceArray
function Checkpoint:tensor(name, shape)
  local tensor = self.weights[name] or self:tensors()[name] or self:fail("io", "the tensor %s is missing", name)
  local actual, expected = table.concat(tensor.shape, ", "), table.concat(shape, ", ")
  if actual ~= expected then
    self:fail("io", "the tensor %s is {%s}, but config.json asks for {%s}", name, actual, expected)
  elseif not DTYPES[tensor.dtype] then
    self:fail("unsupported", "the tensor %s is %s, not float32, float16 or bfloat16", name, tensor.dtype)
  end
  self.dtype = self.dtype or tensor.dtype
  self.weights[name] = tensor.dtype == self.dtype and tensor or tycho.with(tensor, function()
    return tensor:cast(self.dtype)
  end)
  self.unused[name] = nil
  return self.weights[name]
end

--- The token embeddings, and the matrix of the output head. A tied pair needs only one of its tensors.
---@param name string
---@param shape integer[]
---@param tied boolean
---@return tycho.DeviceArray embeddings
---@return tycho.DeviceArray head
function Checkpoint:embeddings(name, shape, tied)
  local head = "lm_head.weight"
  if tied and not self:has(head) then
    head = name
  elseif tied and not self:has(name) then
    name = head
  end
  return self:tensor(name, shape), self:tensor(head, shape)
end

--- One array of the parts' rows. Their names then stand for slices of it.
---@private
---@param parts tycho.LinearPart[]
---@param suffix string
---@param inputs? integer
---@param transposed? boolean
---@return tycho.DeviceArray
function Checkpoint:join(parts, suffix, inputs, transposed)
  local tensors, rows = {}, {}
  for i, part in ipairs(parts) do
    tensors[i] = self:tensor(part[1] .. suffix, transposed and { inputs, part[2] } or { part[2], inputs })
    rows[i] = transposed and tensors[i]:transpose() or tensors[i]
  end
  if #parts == 1 and not transposed then
    return tensors[1]
  end
  local joined, start = tycho.concat(rows), 0
  for i, part in ipairs(parts) do
    tensors[i]:free()
    rows[i]:free()
    local slice = joined:slice(0, start, start + part[2])
    self.weights[part[1] .. suffix] = transposed and slice:transpose() or slice
    start = start + part[2]
  end
  return joined
end

---@alias tycho.LinearPart { [1]: string, [2]: integer } a layer's name without ".weight", and its outputs

--- Linear layers with one input, as one product that gives their outputs side by side. `transposed` says that the file
--- has each weight as {inputs, outputs}.
---@param inputs integer
---@param parts tycho.LinearPart[]
---@param options? { bias?: boolean, transposed?: boolean }
---@return fun(x: tycho.DeviceArray): tycho.DeviceArray
function Checkpoint:linear(inputs, parts, options)
  options = checks.options("linear", options, { bias = checks.flag, transposed = checks.flag })
  local weight = self:join(parts, ".weight", inputs, options.transposed)
  local terms = { trans_b = true, bias = options.bias and self:join(parts, ".bias") or nil }
  return function(x)
    return x:matmul(weight, terms)
  end
end

--- The tokens that end a text.
---@return integer[]
function Checkpoint:eos()
  local ids = self.generation_config.eos_token_id or self.config.eos_token_id
  return checks.list("load", "eos_token_id", type(ids) == "table" and ids or { ids }, checks.number)
end

--- Frees the tensors that nobody asked for.
---@return string[] names
function Checkpoint:finish()
  local names = {}
  for name, tensor in pairs(self:tensors()) do
    names[#names + 1] = name
    tensor:free()
  end
  return names
end

return Checkpoint
