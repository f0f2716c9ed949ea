---@meta _

---@class tycho.Api
local tycho = {}

---@class tycho.LoadOptions
---@field dtype? tycho.Dtype casts on the device; for named arrays it must be a float, and casts only floats
---@field name? string load only this one of the file's named arrays, as an array
---@field rows? integer[] with a name in a safetensors file, the start and the stop of the rows to load
---@field names? string[] load only these, as a table
---@field metadata? boolean also return the metadata of a table of arrays
---@field device? tycho.Device|string default: the stream's device, else the current one
---@field stream? tycho.Stream default: the device's current stream

--- Loads a .npy file as an array, and a .npz file, a .safetensors file, its shard index or a GGUF file as a table of
--- arrays by name. A quantised tensor is a QuantizedArray. Blocks until the file has been read.
---@param path string
---@param options? tycho.LoadOptions
---@return tycho.DeviceArray|table<string, tycho.DeviceArray> value
---@return table<string, any>? metadata with a table of arrays, on request; strings, unless the file is GGUF
function tycho.load(path, options) end

---@class tycho.FileEntry
---@field name? string nil in a .npy file
---@field dtype? tycho.Dtype
---@field shape? integer[]
---@field quantization? string the GGUF type of a quantised tensor, such as "Q4_K"
---@field problem? string in place of those, why this array cannot be loaded

--- What `load` would give, in the order of the file. It reads only the headers.
---@param path string
---@return tycho.FileEntry[]
function tycho.list_arrays(path) end

---@class tycho.SaveOptions
---@field compress? boolean deflate a .npz file
---@field metadata? table<string, string> for .safetensors
---@field stream? tycho.Stream default: the current stream

--- Saves an array as .npy, or a table of arrays as .safetensors or .npz, atomically. Blocks until the file is on disk.
---@param path string
---@param value tycho.Array|table<string, tycho.Array>
---@param options? tycho.SaveOptions
function tycho.save(path, value, options) end
