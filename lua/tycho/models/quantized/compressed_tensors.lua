-- Checkpoints of compressed-tensors: `weight_packed` {outputs, words of inputs} or a `weight` in 8 bits, with
-- `weight_scale`, and perhaps `weight_zero_point` and `weight_g_idx`.
--
-- A layer's own tensors say how it is stored, and one that is ignored has no scales. Its scheme in the settings is
-- needed for little but the size of a block and the activations.
local ACTIVATION_GROUP = require("tycho.models.quantized.conversion").ACTIVATION_GROUP
local StoredLayer = require("tycho.models.quantized.stored_layer")
local checks = require("tycho.checks")
local json = require("tycho.json")
local name_patterns = require("tycho.models.name_patterns")
local next = require("tycho.next")

local FORMATS = {
  ["float-quantized"] = true,
  ["int-quantized"] = true,
  ["mixed-precision"] = true,
  ["naive-quantized"] = true,
  ["pack-quantized"] = true,
}
local WEIGHT_TYPES = { float8 = true, int4 = true, int8 = true }
local STRATEGIES = { block = true, channel = true, group = true, tensor = true }

local PARTS = { "weight_packed", "weight_shape", "weight_zero_point", "weight_g_idx" }
for _, base in ipairs({ "input", "output" }) do
  PARTS[#PARTS + 1] = base .. "_scale"
  PARTS[#PARTS + 1] = base .. "_zero_point"
end

---@class tycho.CompressedScheme
---@field targets string[]
---@field block? integer[]
---@field is_int4? boolean
---@field is_symmetric boolean
---@field inputs table the settings of its activations, or empty

---@param checkpoint tycho.Checkpoint
---@param within table
---@param default string
local function check_format(checkpoint, within, default)
  local format = checkpoint:setting("format", checks.string, default, within)
  checkpoint:refuse(("the compressed-tensors format '%s'"):format(format), not FORMATS[format])
end

---@param checkpoint tycho.Checkpoint
---@param group table an entry of `config_groups`
---@return tycho.CompressedScheme
local function read_scheme(checkpoint, group)
  local function setting(key, rule, default)
    return checkpoint:setting(key, rule, default, group.weights)
  end
  checkpoint:setting("weights", checks.table, nil, group)
  check_format(checkpoint, group, "mixed-precision")
  local kind = setting("type", checks.string, "int") .. setting("num_bits", checks.integer(1), 8)
  local size = setting("group_size", checks.integer(-1), 0)
  local strategy = setting("strategy", checks.string, "tensor")
  checkpoint:refuse(("the weight type %s of compressed-tensors"):format(kind), not WEIGHT_TYPES[kind])
  checkpoint:refuse(("the weight strategy '%s' of compressed-tensors"):format(strategy), not STRATEGIES[strategy])
  local block = size > 0 and { 1, size } or nil
  if strategy == "block" then
    local given = group.weights.block_structure -- older files have text such as "128x128"
    local sizes = type(given) == "table" and given or { tostring(given):match("^(%d+)x(%d+)$") }
    block = {}
    for axis = 1, 2 do
      block[axis] = checkpoint:setting("block_structure", checks.integer(1), tonumber(sizes[axis]), {})
    end
  end
  return {
    targets = checkpoint:setting("targets", checks.table, {}, group),
    block = block,
    is_int4 = kind == "int4",
    is_symmetric = setting("symmetric", checks.flag, true),
    inputs = checkpoint:setting("input_activations", checks.table, {}, group),
  }
end

--- As in compressed-tensors, a layer's own name comes before an expression, and that before a class.
---@param schemes tycho.CompressedScheme[]
---@return fun(name: string): tycho.CompressedScheme
local function scheme_finder(schemes)
  local by_name, expressions = {}, {}
  for _, scheme in ipairs(schemes) do
    for _, target in ipairs(scheme.targets) do
      local expression = type(target) == "string" and target:match("^re:(.*)")
      local pattern = expression and name_patterns.of_prefix(expression)
      by_name[target], expressions[#expressions + 1] = scheme, pattern and { pattern, scheme } or nil
    end
  end
  return function(name)
    for _, each in ipairs(by_name[name] and {} or expressions) do
      if name:find(each[1]) then
        return each[2]
      end
    end
    local class = (name:find("embed_tokens$") or name:find("embed_in$")) and by_name.Embedding or by_name.Linear
    return by_name[name] or class or #schemes == 1 and schemes[1] or { is_symmetric = true, inputs = {} }
  end
end

--- Signed codes and zeros are stored plus half their range, and the zeros are packed along the outputs.
---@param layer tycho.StoredLayer
---@return table description without its scales
local function packed_codes(layer)
  local shape = layer:get("weight_shape", { int32 = true, int64 = true }, { 2 }):table()
  if math.min(unpack(shape)) < 1 then
    layer:fail("io", ".weight_shape must have sizes above 0, got {%d, %d}", unpack(shape))
  end
  local words = layer:get("weight_packed", StoredLayer.INT32, { shape[1], -1 })
  local bits = layer:bits(shape[2], words:dim(1))
  return { shape = shape, codes = { array = words, bits = bits, rows = 32 * words:dim(1) }, zero = 2 ^ (bits - 1) }
end

---@param layer tycho.StoredLayer
---@param description any
local function add_zeros(layer, description)
  local rows, groups = unpack(description.scales.shape)
  local bits = description.zero and description.codes.bits or 8
  local zeros = layer:get("weight_zero_point", { int32 = true, int8 = true })
  if zeros.dtype == "int32" then
    layer:check_shape("weight_zero_point", zeros, { math.ceil(rows * bits / 32), groups })
    local strides = { { 32 / bits, bits }, 32 * groups }
    description.zeros = { array = zeros, bits = bits, rows = strides, columns = 32 } --[[@as any]]
  else
    layer:check_shape("weight_zero_point", zeros, zeros.size == 1 and zeros.shape or { rows, groups })
    description.zeros = (zeros:cast("int16") + 2 ^ (bits - 1)):cast("uint8")
  end
  if not description.zero then
    description.codes = (description.codes:cast("int16") + 128):cast("uint8")
  end
  description.zero = nil
end

---@param layer tycho.StoredLayer
---@param scheme tycho.CompressedScheme
---@return table
local function describe(layer, scheme)
  local description, is_float
  if layer:has("weight_packed") then
    description = packed_codes(layer)
  else
    local codes = layer:get("weight", { float8_e4m3 = true, int8 = true }, { -1, -1 })
    description, is_float = { shape = codes.shape, codes = codes }, codes.dtype ~= "int8"
  end
  description.scales, description.group = layer:scales("weight_scale", description.shape, scheme.block)
  description.column_groups = "weight_g_idx"
  if is_float and not scheme.is_symmetric then
    layer:fail("unsupported", " has float8 weights that are not symmetric")
  elseif not is_float and (layer:has("weight_zero_point") or not scheme.is_symmetric) then
    add_zeros(layer, description)
  elseif scheme.is_int4 and not description.zero and not is_float then -- each code has a byte
    description.bits = description.codes:min():item() >= -8 and description.codes:max():item() <= 7 and 4 or nil
  end
  local inputs = scheme.inputs
  if is_float and inputs.type == "float" and (inputs.num_bits or 8) == 8 then
    description.activations = "float8"
    if not inputs.dynamic then
      description.activation_scale = layer:activation_scale("input_scale")
    elseif inputs.strategy == "group" then
      description.activation_group = ACTIVATION_GROUP
    end
  end
  return description
end

---@param checkpoint tycho.Checkpoint
---@param settings table
---@return tycho.Packing
local function compressed_tensors(checkpoint, settings)
  local sparsity = checkpoint:setting("sparsity_config", checks.table, {}, settings).format or "dense"
  local transforms = checkpoint:setting("transform_config", checks.table, {}, settings)
  checkpoint:refuse(("the sparsity format '%s'"):format(sparsity), sparsity ~= "dense")
  checkpoint:refuse("the transform_config of compressed-tensors", next(transforms) ~= nil)
  local groups, schemes = checkpoint:setting("config_groups", checks.table, {}, settings), {}
  for _, key in ipairs(json.keys(groups)) do
    local group = checkpoint:setting(key, checks.table, nil, groups)
    checkpoint:refuse(("the preset scheme '%s' of compressed-tensors"):format(key), group[1])
    if group.weights then -- one for attention has only activations
      check_format(checkpoint, settings, "dense")
      schemes[#schemes + 1] = read_scheme(checkpoint, group)
    end
  end
  local scheme_of = scheme_finder(schemes)
  return {
    markers = { "weight_scale", "weight_packed" },
    parts = PARTS,
    describe = function(layer)
      return describe(layer, scheme_of(layer.name))
    end,
  }
end

return compressed_tensors
