---@meta _

---@class tycho.Api
---@field DeviceArray tycho.NewDeviceArray|tycho.DeviceArrayTable
local tycho = {}

--- An uninitialised array, by default of one float32.
---@alias tycho.NewDeviceArray
---| fun(shape?: tycho.Shape|tycho.Place, dtype?: tycho.Dtype|tycho.Place, place?: tycho.Place): tycho.DeviceArray

--- The callable table `tycho.DeviceArray`. The language server checks arguments only if it is a function too.
---@class tycho.DeviceArrayTable
local DeviceArray = {}

--- Uninitialised bytes: a uint8 array that copies from and to any dtype.
---@param shape? tycho.Shape
---@param place? tycho.Place
---@return tycho.DeviceArray
---@overload fun(place: tycho.Place): tycho.DeviceArray
function DeviceArray.raw(shape, place) end

--- An uninitialised array in pinned host memory.
---@param shape? tycho.Shape default: one element
---@param dtype? tycho.Dtype default: float32
---@param place? tycho.Place
---@return tycho.HostArray
---@overload fun(shape: tycho.Shape, place: tycho.Place): tycho.HostArray
function tycho.HostArray(shape, dtype, place) end

---@class tycho.DeviceViewOptions: tycho.Place
---@field owner? any kept alive while an array or queued work uses the memory
---@field writable? boolean

--- An array over device memory that is owned elsewhere, read-only by default. Unchecked.
---@param ptr tycho.Pointer
---@param shape tycho.Shape
---@param dtype? tycho.Dtype default: float32
---@param options? tycho.DeviceViewOptions
---@return tycho.DeviceArray
---@overload fun(ptr: tycho.Pointer, shape: tycho.Shape, options: tycho.DeviceViewOptions): tycho.DeviceArray
function tycho.DeviceView(ptr, shape, dtype, options) end

--- An array of the values in nested tables.
---@param values table|tycho.Scalar
---@param dtype? tycho.Dtype default: float32
---@param place? tycho.Place
---@return tycho.DeviceArray
---@overload fun(values: table|tycho.Scalar, place: tycho.Place): tycho.DeviceArray
function tycho.array(values, dtype, place) end

--- An array of zeros.
---@param shape tycho.Shape
---@param dtype? tycho.Dtype default: float32
---@param place? tycho.Place
---@return tycho.DeviceArray
---@overload fun(shape: tycho.Shape, place: tycho.Place): tycho.DeviceArray
function tycho.zeros(shape, dtype, place) end

--- An array of one value.
---@param shape tycho.Shape
---@param value tycho.Scalar
---@param dtype? tycho.Dtype default: float32
---@param place? tycho.Place
---@return tycho.DeviceArray
---@overload fun(shape: tycho.Shape, value: tycho.Scalar, place: tycho.Place): tycho.DeviceArray
function tycho.full(shape, value, dtype, place) end

--- An array of ones.
---@param shape tycho.Shape
---@param dtype? tycho.Dtype default: float32
---@param place? tycho.Place
---@return tycho.DeviceArray
---@overload fun(shape: tycho.Shape, place: tycho.Place): tycho.DeviceArray
function tycho.ones(shape, dtype, place) end

--- Zeros in the shape of `x`, by default on its device and of its kind.
---@param x tycho.Array
---@param dtype? tycho.Dtype default: that of `x`
---@param place? tycho.Place
---@return tycho.Array
---@overload fun(x: tycho.Array, place: tycho.Place): tycho.Array
function tycho.zeros_like(x, dtype, place) end

--- Ones in the shape of `x`, by default on its device and of its kind.
---@param x tycho.Array
---@param dtype? tycho.Dtype default: that of `x`
---@param place? tycho.Place
---@return tycho.Array
---@overload fun(x: tycho.Array, place: tycho.Place): tycho.Array
function tycho.ones_like(x, dtype, place) end

--- One value in the shape of `x`, by default on its device and of its kind.
---@param x tycho.Array
---@param value tycho.Scalar
---@param dtype? tycho.Dtype default: that of `x`
---@param place? tycho.Place
---@return tycho.Array
---@overload fun(x: tycho.Array, value: tycho.Scalar, place: tycho.Place): tycho.Array
function tycho.full_like(x, value, dtype, place) end

---@class tycho.EyeOptions: tycho.Place
---@field k? integer how far the ones lie above the main diagonal

--- A matrix with ones on a diagonal.
---@param rows integer
---@param columns? integer default: as many as rows
---@param dtype? tycho.Dtype default: float32
---@param options? tycho.EyeOptions
---@return tycho.DeviceArray
---@overload fun(rows: integer, columns: integer, options: tycho.EyeOptions): tycho.DeviceArray
---@overload fun(rows: integer, dtype: tycho.Dtype|tycho.EyeOptions, options?: tycho.EyeOptions): tycho.DeviceArray
function tycho.eye(rows, columns, dtype, options) end

--- start, start + step, ... up to but without `stop`. With one number `n`, it is 0, 1, ..., n - 1.
---@param start tycho.Scalar
---@param stop? tycho.Scalar
---@param step? tycho.Scalar default: 1
---@param dtype? tycho.Dtype default: int64 if all three are integers, else float32
---@param place? tycho.Place
---@return tycho.DeviceArray
---@overload fun(start: number, stop: number, step: number, place: tycho.Place): tycho.DeviceArray
---@overload fun(n: integer, dtype: tycho.Dtype|tycho.Place, place?: tycho.Place): tycho.DeviceArray
---@overload fun(start: number, stop: number, dtype: tycho.Dtype|tycho.Place, place?: tycho.Place): tycho.DeviceArray
function tycho.arange(start, stop, step, dtype, place) end

---@class tycho.LinspaceOptions: tycho.Place
---@field endpoint? boolean `false` leaves `stop` out

--- `n` evenly spaced values from `start` to `stop`.
---@param start number
---@param stop number
---@param n integer
---@param dtype? tycho.Dtype default: float32
---@param options? tycho.LinspaceOptions
---@return tycho.DeviceArray
---@overload fun(start: number, stop: number, n: integer, options: tycho.LinspaceOptions): tycho.DeviceArray
function tycho.linspace(start, stop, n, dtype, options) end

---@class tycho.RandomOptions: tycho.Place
---@field seed? integer default: one from the system

--- Standard normal values.
---@param shape tycho.Shape
---@param dtype? tycho.Dtype default: float32
---@param options? tycho.RandomOptions
---@return tycho.DeviceArray
---@overload fun(shape: tycho.Shape, options: tycho.RandomOptions): tycho.DeviceArray
function tycho.randn(shape, dtype, options) end

--- Uniform values in [0, 1).
---@param shape tycho.Shape
---@param dtype? tycho.Dtype default: float32
---@param options? tycho.RandomOptions
---@return tycho.DeviceArray
---@overload fun(shape: tycho.Shape, options: tycho.RandomOptions): tycho.DeviceArray
function tycho.rand(shape, dtype, options) end

--- Integers in [low, high), all equally likely.
---@param low tycho.Scalar
---@param high tycho.Scalar
---@param shape tycho.Shape
---@param dtype? tycho.Dtype default: int64
---@param options? tycho.RandomOptions
---@return tycho.DeviceArray
---@overload fun(low: number, high: number, shape: tycho.Shape, options: tycho.RandomOptions): tycho.DeviceArray
function tycho.randint(low, high, shape, dtype, options) end

--- The dtype that those dtypes or arrays promote to.
---@param ... tycho.Dtype|tycho.Array
---@return tycho.Dtype
function tycho.result_type(...) end

---@class tycho.DtypeInfo
---@field kind "float"|"signed"|"unsigned"|"bool"
---@field bits integer
---@field min number|ffi.cdata* the lowest finite value
---@field max number|ffi.cdata*
---@field eps? number the distance from 1 to the next float
---@field smallest_normal? number

--- The kind and the limits of a dtype.
---@param dtype tycho.Dtype|tycho.Array
---@return tycho.DtypeInfo
function tycho.dtype_info(dtype) end
