-- Storing a QuantizedArray as a layer of compressed-tensors, with exactly its values.
local ACTIVATION_GROUP = require("tycho.models.quantized.conversion").ACTIVATION_GROUP
local tycho = require("tycho")

local packer = {}

--- How a layer is stored.
---@class tycho.PackedForm
---@field type "int"|"float"
---@field bits 4|8
---@field group integer or 0 for whole rows
---@field is_symmetric boolean
---@field is_packed boolean in int32 words, and not a byte for each code
---@field activations? "token"|"group"|"tensor" what shares a scale when they are rounded to float8

---@param a integer
---@param b integer
---@return integer
local function gcd(a, b)
  return b == 0 and a or gcd(b, a % b)
end

--- Nil if the format cannot hold it. A row must have whole groups, so a short last one makes all of them smaller.
---@param weight tycho.QuantizedArray
---@param kind "linear"|"expert"|"embeddings" transformers loads the last two only symmetric, and the last only unpacked
---@return tycho.PackedForm?
function packer.form_of(weight, kind)
  local layout, columns, is_float = weight.layout, weight:dim(-1), weight.format == "float8"
  local group = layout.group < columns and gcd(columns, layout.group) % columns or 0
  local is_centered = is_float or layout.zero == 2 ^ (layout.bits - 1)
  local widens = layout.bits == 5 or layout.bits == 6 or kind ~= "linear" and not is_centered
  if weight.ndim ~= 2 or layout.has_offsets or group ~= 16 and group % 32 ~= 0 or widens and layout.bits == 8 then
    return nil
  end
  local form = { type = is_float and "float" or "int", bits = widens and 8 or layout.bits, group = group }
  form.is_symmetric, form.is_packed = is_centered or widens, not is_float and kind ~= "embeddings"
  if layout.activations == "float8" then
    local is_by_group = layout.activation_group and columns % ACTIVATION_GROUP == 0
    form.activations = layout.activation_scale and "tensor" or is_by_group and "group" or "token"
  end
  return form
end

--- The entry of `config_groups` for that form, without its targets.
---@param form tycho.PackedForm
---@return table
function packer.scheme(form)
  local activations = form.activations
  return {
    format = form.is_packed and "pack-quantized" or activations and "float-quantized" or "naive-quantized",
    weights = {
      type = form.type,
      num_bits = form.bits,
      symmetric = form.is_symmetric,
      strategy = form.group > 0 and "group" or "channel",
      group_size = form.group > 0 and form.group or nil,
    },
    input_activations = activations and {
      type = "float",
      num_bits = 8,
      symmetric = true,
      strategy = activations,
      group_size = activations == "group" and ACTIVATION_GROUP or nil,
      dynamic = activations ~= "tensor",
    },
  }
end

--- Each row of unsigned codes as int32 words, with the first code in the lowest bits.
---@param codes tycho.DeviceArray
---@param bits 4|8
---@return tycho.DeviceArray
local function to_words(codes, bits)
  local rows, columns = codes:dim(0), codes:dim(1)
  local words = math.ceil(columns * bits / 32)
  local bytes = tycho.zeros({ rows, words * 32 / bits }, "uint8")
  codes:cast("uint8", { out = bytes:slice(1, 0, columns) })
  if bits == 4 then
    bytes = bytes:slice(1, 0, nil, 2) + bytes:slice(1, 1, nil, 2) * 16
  end
  return bytes:view({ rows, words }, "int32")
end

--- One entry for each `wanted` columns, from one for each `group`.
---@param entries tycho.DeviceArray {rows, groups}
---@param group integer
---@param wanted integer
---@param columns integer
---@return tycho.DeviceArray
local function regrouped(entries, group, wanted, columns)
  if wanted == group or wanted == 0 then
    return entries
  end
  return entries:take(tycho.arange(0, columns, wanted):floor_divide(group > 0 and group or columns), { axis = 1 })
end

--- Call it in a scope.
---@param weight tycho.QuantizedArray
---@param form tycho.PackedForm
---@return table<string, tycho.DeviceArray> tensors by the ends of their names
function packer.pack(weight, form)
  local parts, columns = weight:unpack(), weight:dim(1)
  local tensors = { weight_scale = regrouped(parts.scales, weight.layout.group, form.group, columns) }
  if form.activations == "tensor" then
    tensors.input_scale = tycho.array({ weight.layout.activation_scale }, "float32")
  end
  if form.type == "float" then
    tensors.weight = parts.codes
    return tensors
  end
  local codes, zeros = parts.codes, parts.zeros or tycho.full(parts.scales.shape, parts.zero, "uint8")
  if not form.is_packed then
    tensors.weight = (codes:cast("int16") - regrouped(zeros, weight.layout.group, 1, columns)):cast("int8")
    return tensors
  elseif not form.is_symmetric then
    zeros = regrouped(zeros, weight.layout.group, form.group, columns)
    tensors.weight_zero_point = to_words(zeros:transpose(), form.bits):transpose()
  elseif form.bits > weight.layout.bits then
    codes = codes + 128 - regrouped(zeros, weight.layout.group, 1, columns)
  end
  tensors.weight_packed, tensors.weight_shape = to_words(codes, form.bits), tycho.array(weight.shape, "int64")
  return tensors
end

return packer
