-- A checkpoint, as a model's file reads it: checked settings, and tensors of known shapes.
local ACTIVATIONS = require("tycho.models.activations")
local Conversion = require("tycho.models.quantized.conversion")
local Origins = require("tycho.models.origins")
local PackedFiles = require("tycho.models.quantized.packed_files")
local checks = require("tycho.checks")
local interrupts = require("tycho.interrupts")
local joining = require("tycho.models.joining")
local json = require("tycho.json")
local layout = require("tycho.hub.layout")
local linear = require("tycho.models.linear")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local rope = require("tycho.models.rope")
local settings = require("tycho.models.settings")
local taking = require("tycho.models.taking")
local tycho = require("tycho")

--- What a checkpoint answered to an architecture, so that another Lua state can repeat the load: see snapshot.lua.
---@class tycho.LoadLog
---@field family string the architecture's file
---@field config string config.json
---@field [integer] any[]

---@class tycho.TiedPair
---@field name string that of the tensor
---@field other string
---@field is_stored? boolean the files have it under both names

---@class tycho.Checkpoint
---@field files tycho.CheckpointFiles
---@field folder string or the file, for messages
---@field config table config.json, or the part of it that the architecture has selected
---@field whole_config table config.json
---@field generation_config table generation_config.json, or empty
---@field dtype? string if neither the caller nor a file names one, nil until the tensors are read
---@field given table<string, tycho.Weight[]> the arrays that the network has under each name, the latest first
---@field transposed table<string, true> the quantised weights that a file of floats has as {inputs, outputs}
---@field tied? tycho.TiedPair
---@field packing? tycho.Packing how its safetensors files store quantised layers
---@field conversion tycho.Conversion
---@field origins tycho.Origins
---@field private defaults table<string, any>
---@field scope? tycho.Scope the model's
---@field source? tycho.TensorSource nil until a tensor is asked for
---@field tokenizer? tycho.Tokenizer its own, if that was loaded
---@field adapter? tycho.Adapter
---@field log? tycho.LoadLog kept for one of Tycho's own architectures
---@field replayed? integer how many of the log's answers it has given, if it only repeats those
---@field private part? string what the names of the selected part's tensors contain
local Checkpoint = { __name = "Checkpoint" }
Checkpoint.__index = Checkpoint

local DTYPES = { float32 = true, float16 = true, bfloat16 = true }

---@type tycho.Rule
function Checkpoint.dtype_rule(value)
  return DTYPES[value], "float32, float16 or bfloat16"
end

---@type tycho.Rule
function Checkpoint.folder_rule(value)
  return type(value) == "string" and value:find("^%Z+$") ~= nil, "the path of a folder"
end

---@type tycho.Rule
function Checkpoint.rule(value)
  return checks.class_of(value) == Checkpoint, "a Checkpoint"
end

---@type tycho.Rule
function Checkpoint.above_zero(value)
  return type(value) == "number" and value > 0, "a number above 0"
end

---@param files tycho.CheckpointFiles
---@param dtype string?
---@return tycho.Checkpoint
function Checkpoint.open(files, dtype)
  local self = { files = files, folder = files.path, given = {}, transposed = {}, defaults = {} }
  checks.instance(self, Checkpoint)
  self.origins = Origins.new(self.given)
  self.config, self.whole_config, self.generation_config = files.config, files.config, files.generation_config or {}
  settings.refuse_unimplemented(self)
  self.packing, self.conversion = PackedFiles.packing_of(self), Conversion.new()
  self.dtype = dtype or settings.dtype(self, self.config, layout.CONFIG)
  return self
end

---@param kind "unsupported"|"io"
---@param format string
---@param ... any
---@return any never
function Checkpoint:fail(kind, format, ...)
  format = format:gsub(" config%.json", " " .. (self.files.config_name or layout.CONFIG))
  checks.fail(kind, "load", "%s: " .. format, self.folder, ...)
end

---@param name string
---@return boolean
function Checkpoint:has_file(name)
  local file = self.files.folder and io.open(self.files.folder .. "/" .. name)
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
  if value == nil and not within then
    value = self.defaults[key]
  end
  if value == nil then
    value = default
  end
  local right, expectation = rule(value)
  if not right then
    self:fail("io", "%s in config.json must be %s, got %s", key, expectation, value == nil and "none" or value)
  end
  return value
end

--- Gives values for the keys that config.json leaves out, but not for those that it sets to null. The first value for a
--- key stays, so an architecture can set its own and then call another.
---@param defaults table<string, any>
function Checkpoint:set_defaults(defaults, ...)
  checks.method("set_defaults", self, Checkpoint, 1, ...)
  for key, value in pairs(checks.value("set_defaults", "the defaults", defaults, checks.table)) do
    checks.value("set_defaults", "each key", key, checks.string)
    checks.value("set_defaults", "each default", value, checks.any)
  end
  local nulls = {}
  for _, key in ipairs(json.keys(self.config)) do
    nulls[key] = self.config[key] == nil
  end
  for key, value in pairs(defaults) do
    if self.defaults[key] == nil and not nulls[key] then
      self.defaults[key] = value
    end
  end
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

---@type fun(self: tycho.Checkpoint, key: string, default?: number): integer
Checkpoint.count = reader("count", checks.number, checks.integer(0, 2 ^ 31 - 1))

---@type fun(self: tycho.Checkpoint, key: string, default?: number): number
Checkpoint.number = reader("number", checks.number, Checkpoint.above_zero)

---@type fun(self: tycho.Checkpoint, key: string, default?: number): number
Checkpoint.epsilon = reader("epsilon", checks.number, checks.amount)

---@type fun(self: tycho.Checkpoint, key: string, default?: boolean): boolean
Checkpoint.flag = reader("flag", checks.flag, checks.flag)

---@param call string
---@param key_type type that of the table's keys
---@param expectation string
---@return fun(self: tycho.Checkpoint, key: string, ...: any): table
local function table_reader(call, key_type, expectation)
  local function rule(value)
    return type(value) == "table" and type(next(value) or key_type == "number" and 1 or "") == key_type, expectation
  end
  return function(self, key, ...)
    checks.method(call, self, Checkpoint, 1, ...)
    return self:setting(checks.value(call, "the key", key, checks.string), rule, {})
  end
end

--- Empty if config.json has none.
Checkpoint.list = table_reader("list", "number", "a list")
Checkpoint.object = table_reader("object", "string", "an object")

--- Whether config.json or the defaults give that key a value other than null.
---@param key string
---@return boolean
function Checkpoint:is_set(key, ...)
  checks.method("is_set", self, Checkpoint, 1, ...)
  return self:setting(checks.value("is_set", "the key", key, checks.string), checks.any) ~= nil
end

---@param hidden? integer
---@param heads? integer
---@return integer
function Checkpoint:head_size(hidden, heads)
  hidden, heads = hidden or self:size("hidden_size"), heads or self:size("num_attention_heads")
  return self:size("head_dim", math.floor(hidden / heads))
end

--- Narrows a checkpoint of several models to one: the settings under `key`, and the tensors with `marker` in their
--- names. The others go unused without a notice.
---@param key string
---@param marker string
function Checkpoint:select_part(key, marker, ...)
  checks.method("select_part", self, Checkpoint, 2, ...)
  checks.value("select_part", "the key", key, checks.string)
  checks.value("select_part", "the marker", marker, checks.string)
  self.config, self.part = self:object(key), marker
  settings.refuse_unimplemented(self)
end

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
  checks.value("rope_frequencies", "the head size", head_size, checks.integer(1))
  local form = rope.read(self, head_size, {})
  if form.factor ~= 1 or form.long_frequencies then
    self:fail("unsupported", "the RoPE type '%s' needs more than frequencies; use nn.rope", form.kind)
  end
  return tycho.array(form.frequencies)
end

--- How many positions the model has: `max_position_embeddings`, or more if RoPE scaling stretches them.
---@return integer
function Checkpoint:rope_context(...)
  checks.method("rope_context", self, Checkpoint, 0, ...)
  return rope.context(self, {})
end

--- Refuses a sliding window or chunked attention that would hide a key within that many positions.
---@param context integer
---@param layer_type? string the layers' type if config.json has no `layer_types`; by default it follows from the window
function Checkpoint:refuse_windows(context, layer_type, ...)
  checks.method("refuse_windows", self, Checkpoint, 2, ...)
  checks.value("refuse_windows", "the context", context, checks.integer(1))
  settings.refuse_windows(self, context, checks.optional("refuse_windows", "the layer type", layer_type, checks.string))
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

--- Opens the weights on first need, so that a refused setting is refused at once.
---@return tycho.TensorSource
function Checkpoint:tensors()
  if not self.source then
    local files = self.files.tensors(self)
    self.dtype = files.dtype
    files = self.packing and PackedFiles.open(self, files --[[@as tycho.TensorFiles]], self.packing) or files
    self.source = self.adapter and self.adapter:over(files) or files
  end
  return self.source
end

--- Every answer about tensors passes through here.
---@param find fun(checkpoint: tycho.Checkpoint, ...: any): any, any
---@param ... any
---@return any, any
function Checkpoint:logged(find, ...)
  local log = self.log
  if log and self.replayed then
    self.replayed = self.replayed + 1
    return log[self.replayed][1], log[self.replayed][2]
  end
  local first, second = find(self, ...)
  if log then
    log[#log + 1] = { first, second }
  end
  return first, second
end

---@param checkpoint tycho.Checkpoint
---@param name string
---@return boolean
local function has(checkpoint, name)
  return (checkpoint.given[name] or checkpoint:tensors().names[name]) ~= nil
end

---@param name string
---@return boolean
function Checkpoint:has(name, ...)
  checks.method("has", self, Checkpoint, 1, ...)
  checks.value("has", "the name", name, checks.string)
  return (self:logged(has, name))
end

---@param call string
---@param name any
---@param shape any
local function check_request(call, name, shape)
  checks.value(call, "the name", name, checks.string)
  checks.list(call, "the shape", shape, checks.integer(0))
end

--- A tensor that the architecture sees.
---@param name string
---@param shape integer[]
---@param role? tycho.MatrixRole with one, it may be a QuantizedArray
---@return tycho.Weight
function Checkpoint:take(name, shape, role)
  local tensor = self:logged(taking.take, { name = name, shape = shape, role = role })
  self.origins:see(name)
  return tensor
end

--- In floats, however it is stored.
---@param name string
---@param shape integer[]
---@return tycho.DeviceArray
function Checkpoint:tensor(name, shape, ...)
  checks.method("tensor", self, Checkpoint, 2, ...)
  check_request("tensor", name, shape)
  return self:take(name, shape) --[[@as tycho.DeviceArray]]
end

--- The token embeddings, and the matrix of the output head. A tied pair needs only one of its tensors.
---@param name string
---@param shape integer[]
---@param tied? boolean
---@param head? string its name; default: "lm_head.weight"
---@return tycho.Weight embeddings
---@return tycho.Weight head
function Checkpoint:embeddings(name, shape, tied, head, ...)
  checks.method("embeddings", self, Checkpoint, 4, ...)
  check_request("embeddings", name, shape)
  checks.optional("embeddings", "tied", tied, checks.flag)
  head = checks.optional("embeddings", "the head's name", head, checks.string) or "lm_head.weight"
  local source = self:tensors()
  if tied and source.untie then
    source:untie(name, head, shape)
  end
  if tied and not self:has(head) then
    self.tied, head = { name = name, other = head }, name
  elseif tied and not self:has(name) then
    self.tied, name = { name = head, other = name }, head
  end
  local tokens, matrix = self:logged(taking.take_embeddings, name, head, shape)
  self.origins:see(name)
  self.origins:see(head)
  return tokens, matrix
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
  parts = joining.checked_parts(parts)
  options = checks.options("linear", options, { bias = checks.flag, transposed = checks.flag })
  return linear(self, inputs, parts, options)
end

--- The tokens that end a text.
---@return integer[]
function Checkpoint:eos()
  local given = self.generation_config.eos_token_id or self.whole_config.eos_token_id or self.config.eos_token_id
  local ids = type(given) == "table" and given or { given }
  local is_list, problem = pcall(checks.list, "load", "eos_token_id", ids, checks.number)
  if interrupts.is_one(problem) then
    error(problem, 0)
  elseif not is_list then
    local file = self.generation_config.eos_token_id and "generation_config.json" or layout.CONFIG
    self:fail("io", "eos_token_id in %s must be a number or a list of them", file)
  end
  return ids
end

--- Frees the tensors that nobody asked for.
---@return string[] names
function Checkpoint:finish()
  self.origins:finish()
  self.conversion:finish()
  local source, names = self:tensors(), {}
  for name in pairs(source.names) do
    local is_in_part = not self.part or name:find(self.part, 1, true)
    names[#names + 1] = is_in_part and not self.given[name] and name or nil
  end
  source:close(self.given)
  for _, name in ipairs(names) do
    if self.given[name:match("^(.*)_scale$") or name:match("^(.*)_scale_inv$")] then
      self:fail("unsupported", "the tensor %s scales a weight, but no quantization_config covers it", name)
    end
  end
  return names
end

return Checkpoint
