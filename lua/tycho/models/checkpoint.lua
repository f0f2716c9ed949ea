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
local Checkpoint = { __name = "Checkpoint" }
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

---@type tycho.Rule
function Checkpoint.rule(value)
  return checks.class_of(value) == Checkpoint, "a Checkpoint"
end

---@type tycho.Rule
function Checkpoint.above_zero(value)
  return type(value) == "number" and value > 0, "a number above 0"
end

---@param folder string
---@param dtype string?
---@return tycho.Checkpoint
function Checkpoint.open(folder, dtype)
  local self = checks.instance({ folder = folder, dtype = dtype, weights = {} }, Checkpoint)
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

--- What the public readers of a setting share. A default of the right type that breaks the rule is the file's fault,
--- since it comes from other settings.
---@param call string
---@param type_rule tycho.Rule
---@param rule tycho.Rule
---@return fun(self: tycho.Checkpoint, key: string, default: any, ...: any): any
local function reader(call, type_rule, rule)
  return function(self, key, default, ...)
    checks.method(call, self, Checkpoint, 2, ...)
    checks.value(call, "the key", key, checks.string)
    return self:setting(key, rule, checks.optional(call, "the default", default, type_rule))
  end
end

---@type fun(self: tycho.Checkpoint, key: string, default?: number): integer
Checkpoint.size = reader("size", checks.number, checks.integer(1, 2 ^ 31 - 1))

---@type fun(self: tycho.Checkpoint, key: string, default?: number): number
Checkpoint.number = reader("number", checks.number, Checkpoint.above_zero)

---@type fun(self: tycho.Checkpoint, key: string, default?: boolean): boolean
Checkpoint.flag = reader("flag", checks.flag, checks.flag)

local activation_name = reader("activation", checks.string, checks.string)

---@param key string
---@param default? string
---@return fun(x: tycho.DeviceArray): tycho.DeviceArray
function Checkpoint:activation(key, default, ...)
  local name = activation_name(self, key, default, ...)
  self:refuse(("%s '%s'"):format(key, name), not ACTIVATIONS[name])
  return ACTIVATIONS[name]
end

--- The `frequencies` for `tycho.rope` that config.json asks for.
---@param head_size integer
---@return tycho.DeviceArray
function Checkpoint:rope_frequencies(head_size, ...)
  checks.method("rope_frequencies", self, Checkpoint, 1, ...)
  return rope.frequencies(self, checks.value("rope_frequencies", "the head size", head_size, checks.integer(1)))
end

--- For a setting that would change the result.
---@param what string
---@param is_set any
function Checkpoint:refuse(what, is_set, ...)
  checks.method("refuse", self, Checkpoint, 2, ...)
  checks.value("refuse", "the setting", what, checks.string)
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
function Checkpoint:has(name, ...)
  checks.method("has", self, Checkpoint, 1, ...)
  checks.value("has", "the name", name, checks.string)
  return (self.weights[name] or self:tensors()[name]) ~= nil
end

--- The first tensor decides the dtype of all, unless the caller did.
---@param name string
---@param shape integer[]
---@return tycho.DeviceArray
function Checkpoint:tensor(name, shape, ...)
  checks.method("tensor", self, Checkpoint, 2, ...)
  checks.value("tensor", "the name", name, checks.string)
  local expected = table.concat(checks.list("tensor", "the shape", shape, checks.integer(0)), ", ")
  local tensor = self.weights[name] or self:tensors()[name] or self:fail("io", "the tensor %s is missing", name)
  local actual = table.concat(tensor.shape, ", ")
  if actual ~= expected then
    self:fail("io", "the tensor %s is {%s}, but config.json asks for {%s}", name, actual, expected)
  elseif not DTYPES[tensor.dtype] then
    self:fail("unsupported", "the tensor %s is %s, not float32, float16 or bfloat16", name, tensor.dtype)
  end
  self.dtype = self.dtype or tensor.dtype
  local weight = tensor.dtype == self.dtype and tensor or tensor:cast(self.dtype)
  self.weights[name] = weight -- first, since a new field can fail for lack of memory
  self.unused[name] = nil
  if weight ~= tensor then
    tensor:free()
  end
  return weight
end

--- The token embeddings, and the matrix of the output head. A tied pair needs only one of its tensors.
---@param name string
---@param shape integer[]
---@param tied? boolean
---@return tycho.DeviceArray embeddings
---@return tycho.DeviceArray head
function Checkpoint:embeddings(name, shape, tied, ...)
  checks.method("embeddings", self, Checkpoint, 3, ...)
  checks.value("embeddings", "the name", name, checks.string)
  checks.list("embeddings", "the shape", shape, checks.integer(0))
  checks.optional("embeddings", "tied", tied, checks.flag)
  local head = "lm_head.weight"
  if tied and not self:has(head) then
    head = name
  elseif tied and not self:has(name) then
    name = head
  end
  return self:tensor(name, shape), self:tensor(head, shape)
end

--- One array of the parts' rows. Their names then stand for slices of it. A tensor that somebody has asked for
--- before stays theirs.
---@private
---@param parts tycho.LinearPart[]
---@param suffix string
---@param inputs? integer
---@param transposed? boolean
---@return tycho.DeviceArray
function Checkpoint:join(parts, suffix, inputs, transposed)
  local rows, spent = {}, {}
  for i, part in ipairs(parts) do
    local name = part[1] .. suffix
    local is_held = self.weights[name]
    local tensor = self:tensor(name, transposed and { inputs, part[2] } or { part[2], inputs })
    rows[i] = transposed and tensor:transpose() or tensor
    spent[#spent + 1] = not is_held and tensor or nil
    spent[#spent + 1] = transposed and rows[i] or nil
  end
  if #parts == 1 and not transposed then
    return rows[1]
  end
  local joined, start = tycho.concat(rows), 0
  for _, part in ipairs(parts) do
    local slice = joined:slice(0, start, start + part[2])
    self.weights[part[1] .. suffix] = transposed and slice:transpose() or slice
    start = start + part[2]
  end
  for _, array in ipairs(spent) do
    array:free()
  end
  return joined
end

---@alias tycho.LinearPart { [1]: string, [2]: integer } a layer's name without ".weight", and its outputs

---@param given any
---@return tycho.LinearPart[] copy
local function checked_parts(given)
  local parts = {}
  for i, part in ipairs(checks.list("linear", "the parts", given, checks.table)) do
    if #checks.list("linear", "a part", part, checks.any) ~= 2 then
      checks.fail("argument", "linear", "a part must be { name, outputs }, got %d entries", #part)
    end
    parts[i] = {
      checks.value("linear", "a part's name", part[1], checks.string),
      checks.value("linear", "a part's outputs", part[2], checks.integer(0)),
    }
  end
  if #parts == 0 then
    checks.fail("argument", "linear", "there must be at least one part")
  end
  return parts
end

--- Linear layers with one input, as one product that gives their outputs side by side. `transposed` says that the file
--- has each weight as {inputs, outputs}.
---@param inputs integer
---@param parts tycho.LinearPart[]
---@param options? { bias?: boolean, transposed?: boolean }
---@return fun(x: tycho.DeviceArray): tycho.DeviceArray
function Checkpoint:linear(inputs, parts, options, ...)
  checks.method("linear", self, Checkpoint, 3, ...)
  checks.value("linear", "the inputs", inputs, checks.integer(0))
  parts = checked_parts(parts)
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
  local given = self.generation_config.eos_token_id or self.config.eos_token_id
  local ids, count = type(given) == "table" and given or { given }, 0
  for _ in pairs(ids) do
    count = count + 1
    if type(ids[count]) ~= "number" then
      local file = self.generation_config.eos_token_id and "generation_config.json" or "config.json"
      self:fail("io", "eos_token_id in %s must be a number or a list of them", file)
    end
  end
  return ids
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
