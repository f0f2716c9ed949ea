-- Writes GGUF files, for the benchmarks and the specs. It needs only LuaJIT.
local ffi = require("ffi")

local writer = {}

--- The types of tensors: their number in a file, and the values and bytes of a block.
writer.TYPES = {}
for name, id, values, bytes in ([[F32 0 1 4   F16 1 1 2   BF16 30 1 2   I32 26 1 4   Q4_0 2 32 18   Q4_1 3 32 20
  Q5_0 6 32 22   Q5_1 7 32 24   Q8_0 8 32 34   Q4_K 12 256 144   Q5_K 13 256 176   Q6_K 14 256 210
  Q3_K 11 256 110]]):gmatch("(%S+) (%d+) (%d+) (%d+)") do
  writer.TYPES[name] = { id = tonumber(id), values = tonumber(values), bytes = tonumber(bytes) }
end

local VALUE_TYPES = { uint8_t = 0, int8_t = 1, uint16_t = 2, int16_t = 3, uint32_t = 4, int32_t = 5, float = 6,
  bool = 7, string = 8, list = 9, uint64_t = 10, int64_t = 11, double = 12 }

local cells = {}

--- The bytes of a number, as that C type.
---@param kind string
---@param number any
---@return string
function writer.bytes(kind, number)
  cells[kind] = cells[kind] or ffi.new(kind .. "[1]")
  cells[kind][0] = number
  return ffi.string(cells[kind], ffi.sizeof(cells[kind]))
end

local bytes = writer.bytes

---@param text string
---@return string
local function counted(text)
  return bytes("uint64_t", #text) .. text
end

--- The C type of a value of the metadata, or of a list's items. `{ kind = "float", value = 1 }` and `{ kind = "float",
--- 1, 2 }` choose it. Otherwise a whole number is a uint32_t, and an int32_t in a list.
---@param value any
---@return string
local function kind_of(value)
  if type(value) == "table" then
    return value.value and value.kind or "list"
  end
  return type(value) == "string" and "string" or type(value) == "boolean" and "bool"
    or value % 1 == 0 and "uint32_t" or "float"
end

---@param parts string[]
---@param kind string
---@param value any
local function append(parts, kind, value)
  if kind ~= "list" then
    value = type(value) == "table" and value.value or value
    parts[#parts + 1] = kind == "string" and counted(value) or bytes(kind, value)
    return
  end
  local item_kind = value.kind or type(value[1]) == "number" and "int32_t" or kind_of(value[1] or "")
  parts[#parts + 1] = bytes("uint32_t", VALUE_TYPES[item_kind]) .. bytes("uint64_t", #value)
  for _, item in ipairs(value) do
    append(parts, item_kind, item)
  end
end

---@class bench.GgufTensor
---@field name string
---@field shape integer[] row-major
---@field type string|integer a key of TYPES, or any number
---@field data string is repeated or cut to the tensor's size
---@field offset? integer in place of the right one

---@param tensor bench.GgufTensor
---@return integer
local function size_of(tensor)
  local count, form = 1, writer.TYPES[tensor.type]
  for _, size in ipairs(tensor.shape) do
    count = count * size
  end
  return form and math.ceil(count / form.values) * form.bytes or #tensor.data
end

--- All that comes before the data, with its padding.
---@param metadata table<string, any>
---@param tensors bench.GgufTensor[]
---@return string
function writer.header(metadata, tensors)
  local keys, alignment, offset = {}, tonumber(metadata["general.alignment"]) or 32, 0
  for key in pairs(metadata) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  local parts = { "GGUF", bytes("uint32_t", 3), bytes("uint64_t", #tensors), bytes("uint64_t", #keys) }
  for _, key in ipairs(keys) do
    parts[#parts + 1] = counted(key) .. bytes("uint32_t", VALUE_TYPES[kind_of(metadata[key])])
    append(parts, kind_of(metadata[key]), metadata[key])
  end
  for _, tensor in ipairs(tensors) do
    parts[#parts + 1] = counted(tensor.name) .. bytes("uint32_t", #tensor.shape)
    for axis = #tensor.shape, 1, -1 do
      parts[#parts + 1] = bytes("uint64_t", tensor.shape[axis])
    end
    local form = writer.TYPES[tensor.type]
    parts[#parts + 1] = bytes("uint32_t", form and form.id or tensor.type) .. bytes("uint64_t", tensor.offset or offset)
    offset = offset + math.ceil(size_of(tensor) / alignment) * alignment
  end
  local header = table.concat(parts)
  return header .. ("\0"):rep(-#header % alignment)
end

---@param path string
---@param metadata table<string, any>
---@param tensors bench.GgufTensor[]
---@return string path
function writer.write(path, metadata, tensors)
  local file, alignment = assert(io.open(path, "wb")), tonumber(metadata["general.alignment"]) or 32
  assert(file:write(writer.header(metadata, tensors)))
  for _, tensor in ipairs(tensors) do
    local size, data = size_of(tensor), tensor.data
    for _ = 1, size > 0 and math.floor(size / #data) or 0 do
      assert(file:write(data))
    end
    assert(file:write(data:sub(1, size > 0 and size % #data or 0), ("\0"):rep(-size % alignment)))
  end
  assert(file:close())
  return path
end

return writer
