---@meta _

---@alias tycho.Dtype
---| "float64"
---| "float32"
---| "float16"
---| "bfloat16"
---| "float8_e4m3"
---| "float8_e5m2"
---| "int8"
---| "int16"
---| "int32"
---| "int64"
---| "uint8"
---| "uint16"
---| "uint32"
---| "uint64"
---| "bool"

--- Up to 8 dimensions. A bare integer is one dimension.
---@alias tycho.Shape integer[]|integer

--- One element. The cdata is a 64-bit integer, such as `1LL`.
---@alias tycho.Scalar number|boolean|ffi.cdata*

--- What device and host arrays share. `tostring` shows nested rows, and blocks.
---@class tycho.Array
---@field ptr integer the address of the first element
---@field shape integer[]
---@field ndim integer the number of axes
---@field size integer the number of elements
---@field T tycho.Array a view with the axes in reverse order
---@field strides integer[] in elements
---@field dtype tycho.Dtype
---@field nbytes integer
---@field allocated_nbytes integer the capacity; 0 unless the array owns its storage
---@field device tycho.Device
local Array = {}

--- An array in a device's memory.
---@class tycho.DeviceArray: tycho.Array
---@operator add(tycho.Operand): tycho.DeviceArray
---@operator sub(tycho.Operand): tycho.DeviceArray
---@operator mul(tycho.Operand): tycho.DeviceArray
---@operator div(tycho.Operand): tycho.DeviceArray
---@operator pow(tycho.Operand): tycho.DeviceArray
---@operator unm: tycho.DeviceArray

--- An array in pinned host memory.
---@class tycho.HostArray: tycho.Array
---@operator add(tycho.Operand): tycho.HostArray
---@operator sub(tycho.Operand): tycho.HostArray
---@operator mul(tycho.Operand): tycho.HostArray
---@operator div(tycho.Operand): tycho.HostArray
---@operator pow(tycho.Operand): tycho.HostArray
---@operator unm: tycho.HostArray
local HostArray = {}

--- The length of an axis.
---@param axis integer from 0; negative from the end
---@return integer
function Array:dim(axis) end

--- Keeps pointer and contents within capacity, and loses them past it. Revives a freed array.
---@generic T: tycho.Array
---@param self T
---@param shape tycho.Shape
---@param options? tycho.StreamOption
---@return T self
function Array.resize(self, shape, options) end

--- Takes the array out of every scope.
---@generic T: tycho.Array
---@param self T
---@return T self
function Array.keep(self) end

--- Closes the handle. The memory lives on while a slice or queued work uses it.
function Array:free() end

--- NumPy's `start:stop:step` along one axis, so bounds are clamped. Shares storage.
---@generic T: tycho.Array
---@param self T
---@param axis integer
---@param start? integer
---@param stop? integer
---@param step? integer
---@return T
function Array.slice(self, axis, start, stop, step) end

--- One position of an axis, without that axis. Shares storage.
---@generic T: tycho.Array
---@param self T
---@param axis integer
---@param position integer
---@return T
function Array.select(self, axis, position) end

--- A read-only view of the first bytes.
---@generic T: tycho.Array
---@param self T
---@param shape? tycho.Shape default: the array's
---@param dtype? tycho.Dtype default: the array's
---@return T
function Array.view(self, shape, dtype) end

--- Fills the first elements from an array, an FFI array, bytes or nested tables. Blocks without a stream.
---@generic T: tycho.Array
---@param self T
---@param source tycho.Array|ffi.cdata*|string|table
---@param stream? tycho.Stream|tycho.StreamOption
---@return T self
function Array.copy_from(self, source, stream) end

--- Copies all elements to the start of `buffer`. Blocks without a stream, and always for an FFI array.
---@generic T: tycho.Array|ffi.cdata*
---@param buffer T
---@param stream? tycho.Stream|tycho.StreamOption
---@return T buffer
function Array:copy_to(buffer, stream) end

--- A copy in pinned host memory. Blocks without a stream.
---@param stream? tycho.Stream|tycho.StreamOption
---@return tycho.HostArray
function Array:host(stream) end

--- The values as nested tables, or the bare value of an array without axes. Blocks.
---@param stream? tycho.Stream|tycho.StreamOption
---@return any
function Array:table(stream) end

--- The only element: a number, or a boolean for the dtype bool. Blocks.
---@param stream? tycho.Stream|tycho.StreamOption
---@return any
function Array:item(stream) end

--- The elements' bytes in row-major order. Blocks.
---@param stream? tycho.Stream|tycho.StreamOption
---@return string
function Array:bytes(stream) end

--- A typed FFI pointer to the first element, unchecked. Blocks until no queued work uses the array.
---@return ffi.cdata*
function HostArray:data() end
