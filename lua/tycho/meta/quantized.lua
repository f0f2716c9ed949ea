---@meta _

---@class tycho.Api
local tycho = {}

---@alias tycho.QuantizedDtype "float32"|"float16"|"bfloat16"

--- Weights of the shape {..., k} in 4 to 8 bits: `scale * (code - zero) + offset`.
---@class tycho.QuantizedArray
---@field shape integer[]
---@field ndim integer
---@field size integer
---@field nbytes integer
---@field device tycho.Device
---@field dtype tycho.QuantizedDtype what `dequantize` and `take` give
---@field format "int4"|"int5"|"int6"|"int8"|"float8"
---@field layout tycho.QuantizedLayout
local QuantizedArray = {}

--- Lets a product with float8 weights round its activations.
---@class tycho.ActivationOptions
---@field activations? "float8"|"none"
---@field activation_group? integer 128: a scale for each 128 columns, not for each row
---@field activation_scale? number one fixed scale

---@class tycho.QuantizedLayout: tycho.ActivationOptions
---@field bits integer
---@field group integer 0 for the whole row
---@field zero? integer nil if each group has its own
---@field has_zeros boolean
---@field has_offsets boolean
---@field scale_dtype tycho.QuantizedDtype|"int8" int8 for scales that multiply a float16 for each 256 columns

---@class tycho.QuantizeOptions: tycho.ActivationOptions
---@field group? integer a multiple of 32, or 0 for the whole row; default: 32, and 0 for float8
---@field stream? tycho.Stream

---@class tycho.QuantizedSettings: tycho.ActivationOptions
---@field dtype? tycho.QuantizedDtype

--- A stride in bits, or pairs `{ size, stride }` for the digits of an index, fastest first, and the stride of the rest.
---@alias tycho.BitStrides integer|(integer|integer[])[]

---@class tycho.BitField
---@field array? tycho.Array
---@field bits? integer
---@field start? integer
---@field rows? tycho.BitStrides
---@field columns? tycho.BitStrides

--- One part, or a list of two with the low bits first.
---@class tycho.QuantizedField: tycho.BitField
---@field dtype? tycho.QuantizedDtype|"uint8"|"int8"|"float8_e4m3" default: uint8
---@field negated? boolean
---@field [integer] tycho.BitField

---@class tycho.QuantizedDescription: tycho.QuantizedSettings
---@field shape integer[]
---@field group? integer 16, a multiple of 32, or 0 for the whole row
---@field bits? integer of the codes in a plain array
---@field zero? integer
---@field codes tycho.Array|tycho.QuantizedField
---@field scales tycho.Array|tycho.QuantizedField
---@field zeros? tycho.Array|tycho.QuantizedField
---@field offsets? tycho.Array|tycho.QuantizedField
---@field span_scales? tycho.Array|tycho.QuantizedField
---@field span_offsets? tycho.Array|tycho.QuantizedField

--- A description whose fields are plain arrays.
---@class tycho.QuantizedParts: tycho.QuantizedDescription
---@field group integer
---@field bits integer
---@field codes tycho.DeviceArray
---@field scales tycho.DeviceArray
---@field zeros? tycho.DeviceArray
---@field offsets? tycho.DeviceArray

--- Rounds a weight.
---@param weight tycho.Array
---@param format "int4"|"int8"|"float8"
---@param options? tycho.QuantizeOptions
---@return tycho.QuantizedArray
function tycho.quantize(weight, format, options) end

--- Builds one, without loss, from bits in any layout.
---@param description tycho.QuantizedDescription
---@param options? { stream: tycho.Stream? }
---@return tycho.QuantizedArray
function tycho.QuantizedArray(description, options) end

--- Its codes, scales, zeros and offsets as arrays.
---@param options? { stream: tycho.Stream? }
---@return tycho.QuantizedParts
function QuantizedArray:unpack(options) end

--- The weights as floats.
---@param dtype? tycho.QuantizedDtype|"float64"|tycho.OperationOptions
---@param options? tycho.OperationOptions
---@return tycho.DeviceArray
function QuantizedArray:dequantize(dtype, options) end

--- The chosen rows as floats.
---@param index tycho.Indices
---@param options? tycho.TakeOptions|integer
---@return tycho.DeviceArray
function QuantizedArray:take(index, options) end

--- A copy of the chosen rows, which stay quantised.
---@param index tycho.Indices
---@param options? { axis: integer?, stream: tycho.Stream? }|integer
---@return tycho.QuantizedArray
function QuantizedArray:gather(index, options) end

--- A range of any axis but the last, in the same storage.
---@param axis integer
---@param start? integer
---@param stop? integer
---@param step? integer
---@return tycho.QuantizedArray
function QuantizedArray:slice(axis, start, stop, step) end

--- One position of any axis but the last, in the same storage.
---@param axis integer
---@param position integer
---@return tycho.QuantizedArray
function QuantizedArray:select(axis, position) end

--- A view of another shape, with the same last axis.
---@param shape integer[]
---@return tycho.QuantizedArray
function QuantizedArray:reshape(shape) end

--- A view with other settings.
---@param settings tycho.QuantizedSettings
---@return tycho.QuantizedArray
function QuantizedArray:with(settings) end

--- Its memory, as uint8 {..., bytes of a row}.
---@return tycho.DeviceArray
function QuantizedArray:rows() end

--- The same layout over other such rows.
---@param rows tycho.DeviceArray
---@return tycho.QuantizedArray
function QuantizedArray:with_rows(rows) end

--- A copy on a device.
---@param device tycho.Device|string
---@param options? { stream: tycho.Stream? }
---@return tycho.QuantizedArray
function QuantizedArray:to(device, options) end

--- A copy.
---@param options? { stream: tycho.Stream? }
---@return tycho.QuantizedArray
function QuantizedArray:clone(options) end

--- The length of an axis.
---@param axis integer
---@return integer
function QuantizedArray:dim(axis) end

--- Lets it outlive its scope.
---@return tycho.QuantizedArray self
function QuantizedArray:keep() end

--- Closes the handle. Views, queued work and graphs are not affected.
function QuantizedArray:free() end
