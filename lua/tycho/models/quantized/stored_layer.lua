-- The tensors that a file has for one quantised layer, each checked as it is read.
local checks = require("tycho.checks")
local tycho = require("tycho")

---@class tycho.StoredLayer
---@field name string without ".weight"
---@field private path string the checkpoint's
---@field private files tycho.TensorFiles
local StoredLayer = {}
StoredLayer.__index = StoredLayer

StoredLayer.INT32 = { int32 = true }
StoredLayer.FLOATS = { bfloat16 = true, float16 = true, float32 = true }

---@param path string
---@param files tycho.TensorFiles
---@param name string
---@return tycho.StoredLayer
function StoredLayer.new(path, files, name)
  return setmetatable({ path = path, files = files, name = name }, StoredLayer)
end

---@param kind "unsupported"|"io"
---@param format string follows the layer's name
---@param ... any
---@return any never
function StoredLayer:fail(kind, format, ...)
  checks.fail(kind, "load", "%s: %s" .. format, self.path, self.name, ...)
end

---@param part string
---@return boolean
function StoredLayer:has(part)
  return self.files.names[self.name .. "." .. part] ~= nil
end

--- That tensor as it is stored, on the current device.
---@param part string
---@param dtypes table<string, true>
---@param shape? integer[] where -1 stands for any length above 0
---@return tycho.DeviceArray
function StoredLayer:get(part, dtypes, shape)
  local tensor, problem = self.files:stored(self.name .. "." .. part)
  if not tensor then
    return self:fail("io", ".%s %s", part, problem and "cannot be read: " .. problem or "is missing")
  elseif not dtypes[tensor.dtype] then
    self:fail("unsupported", ".%s is %s; the dtypes that load are %s", part, tensor.dtype, checks.names(dtypes))
  end
  if shape then
    self:check_shape(part, tensor, shape)
  end
  return tensor
end

---@param part string
---@param tensor tycho.DeviceArray
---@param shape integer[] where -1 stands for any length above 0
function StoredLayer:check_shape(part, tensor, shape)
  local fits = tensor.ndim == #shape
  for axis, length in ipairs(tensor.shape) do
    fits = fits and (length == shape[axis] or shape[axis] == -1 and length > 0)
  end
  if not fits then
    local wanted = table.concat(shape, ", "):gsub("%-1", "any")
    self:fail("io", ".%s is {%s}, but should be {%s}", part, table.concat(tensor.shape, ", "), wanted)
  end
end

--- The width of the codes, if that many fill that many int32 words. Settings can give each layer its own.
---@param codes integer
---@param words integer
---@return integer bits
function StoredLayer:bits(codes, words)
  for _, bits in ipairs({ 4, 8 }) do
    if math.ceil(codes * bits / 32) == words then
      return bits
    end
  end
  return self:fail("unsupported", " has codes of %.3g bits; those of 4 and 8 load", words * 32 / codes)
end

--- The columns that share a scale, or 0 for all.
---@param columns integer
---@param groups integer how many scales a row has
---@param usual integer the size in the settings, which allows a short last group
---@return integer
function StoredLayer:group(columns, groups, usual)
  if groups == 1 then
    return 0
  end
  local size = usual > 0 and math.ceil(columns / usual) == groups and usual or columns / groups
  if size % 1 ~= 0 then
    self:fail("io", " has %d scales for %d inputs, which fits no group size", groups, columns)
  elseif size ~= 16 and size % 32 ~= 0 then
    self:fail("unsupported", " has groups of %d inputs; those of 16 and of multiples of 32 load", size)
  end
  return size
end

--- Repeats scales that cover several rows, to give {rows, groups}.
---@param part string
---@param shape integer[] of the weight
---@param block? integer[] the rows and columns that share a scale; without it the tensor's shape says
---@return tycho.DeviceArray scales
---@return integer group
function StoredLayer:scales(part, shape, block)
  local scales, rows, columns = self:get(part, StoredLayer.FLOATS), shape[1], shape[2]
  if scales.size == 1 then
    return scales:reshape({ 1, 1 }):broadcast_to({ rows, 1 }), 0
  elseif block and block[1] > 1 then
    self:check_shape(part, scales, { math.ceil(rows / block[1]), math.ceil(columns / block[2]) })
    scales = scales:take(tycho.arange(rows):floor_divide(block[1]))
  elseif scales.ndim == 1 then
    scales = scales:reshape({ -1, 1 })
  end
  self:check_shape(part, scales, { rows, -1 })
  return scales, self:group(columns, scales:dim(1), block and block[2] or 0)
end

--- The setting `activation_scale` of a layer whose activations have a static one.
---@param part string
---@return number
function StoredLayer:activation_scale(part)
  local stored = self:get(part, StoredLayer.FLOATS)
  local scale = stored.size > 0 and stored:max():item() or 0
  if not (scale > 0 and scale < math.huge) then
    self:fail("io", ".%s must be finite and above 0, got %s", part, scale)
  end
  return scale --[[@as number]]
end

--- With GPTQ's activation order, the columns of a group lie anywhere, and the description's `column_groups` names the
--- tensor that says where. This takes that field out, and makes the columns of each group neighbours.
---@param description table
---@return tycho.DeviceArray? order the input for each column, unless nothing has moved
function StoredLayer:sort_columns(description)
  local part, columns = description.column_groups, description.shape[2]
  description.column_groups = nil
  if not (part and self:has(part)) or description.group == 0 then
    return nil
  end
  local groups = self:get(part, { int32 = true, int64 = true }, { columns })
  local sorted = tycho.arange(columns):floor_divide(description.group)
  if groups:eq(sorted):all():item() then
    return nil
  end
  local order = groups:argsort():cast("int32")
  if not groups:take(order):eq(sorted):all():item() then
    self:fail("io", ".%s does not put %d inputs into each group", part, description.group)
  end
  local unsorted = tycho.QuantizedArray(description):unpack()
  description.codes, description.bits = unsorted.codes:take(order, { axis = 1 }), unsorted.bits
  description.zero, description.zeros = unsorted.zero, unsorted.zeros
  return order
end

return StoredLayer
