---@meta _
-- The views, and the operations that lua/tycho/array defines.

---@class tycho.Api
local tycho = {}

---@class tycho.Array
local Array = {}

--- One axis, a list of them, or options that hold either.
---@alias tycho.AxisArgument integer|integer[]|{ axis: integer|integer[]|nil }

---@class tycho.AxisOperationOptions: tycho.OperationOptions
---@field axis? integer

---@class tycho.LinearOptions: tycho.OperationOptions
---@field activation? string as for a plan
---@field compute? string as for a plan
---@field out_dtype? tycho.Dtype

--- The same elements in another shape, of which one dimension may be -1. Shares storage, or fails.
---@generic T: tycho.Array
---@param x T
---@param shape tycho.Shape
---@return T
function tycho.reshape(x, shape) end
Array.reshape = tycho.reshape

--- Reorders the axes. Shares storage.
---@generic T: tycho.Array
---@param x T
---@param axes integer[]
---@return T
function tycho.permute(x, axes) end
Array.permute = tycho.permute

--- Swaps two axes, by default the last two. Shares storage.
---@generic T: tycho.Array
---@param x T
---@param a? integer
---@param b? integer
---@return T
function tycho.transpose(x, a, b) end
Array.transpose = tycho.transpose

--- Reverses axes, by default all. Shares storage.
---@generic T: tycho.Array
---@param x T
---@param axis? tycho.AxisArgument
---@return T
function tycho.flip(x, axis) end
Array.flip = tycho.flip

--- Drops axes of length 1, by default all. Shares storage.
---@generic T: tycho.Array
---@param x T
---@param axis? tycho.AxisArgument
---@return T
function tycho.squeeze(x, axis) end
Array.squeeze = tycho.squeeze

--- Adds axes of length 1 at those places in the result, by default at 0. Shares storage.
---@generic T: tycho.Array
---@param x T
---@param axis? tycho.AxisArgument
---@return T
function tycho.expand_dims(x, axis) end
Array.expand_dims = tycho.expand_dims

--- A read-only view that repeats elements to reach the shape.
---@generic T: tycho.Array
---@param x T
---@param shape tycho.Shape
---@return T
function tycho.broadcast_to(x, shape) end
Array.broadcast_to = tycho.broadcast_to

--- The diagonal of two axes, by default the last two, as a new last axis. Shares storage.
---@generic T: tycho.Array
---@param x T
---@param offset? integer how far it lies above the main diagonal
---@param a? integer
---@param b? integer
---@return T
function tycho.diagonal(x, offset, a, b) end
Array.diagonal = tycho.diagonal

--- A view for each position of an axis, by default the first.
---@generic T: tycho.Array
---@param x T
---@param options? integer|{ axis: integer? }
---@return T[]
function tycho.unstack(x, options) end
Array.unstack = tycho.unstack

--- Views of that many equal parts of an axis, or of the parts between a list of positions.
---@generic T: tycho.Array
---@param x T
---@param sections integer|integer[]
---@param options? integer|{ axis: integer? }
---@return T[]
function tycho.split(x, sections, options) end
Array.split = tycho.split

--- Merges the axes from `first` to `last`, by default all. Shares storage where the strides allow it.
---@generic T: tycho.Array
---@param x T
---@param first? integer|tycho.OperationOptions
---@param last? integer|tycho.OperationOptions
---@param options? tycho.OperationOptions
---@return T
function tycho.flatten(x, first, last, options) end
Array.flatten = tycho.flatten

--- Repeats each position of an axis, or without one each element. Blocks unless `repeats` is a number.
---@generic T: tycho.Array
---@param x T
---@param repeats integer|integer[]|tycho.Array
---@param options? integer|tycho.AxisOperationOptions
---@return T
function tycho.repeat_interleave(x, repeats, options) end
Array.repeat_interleave = tycho.repeat_interleave

--- NumPy's `x[...]`: a view, or with index arrays or masks a copy.
---@generic T: tycho.Array
---@param x T
---@param ... integer|string|table|tycho.Array the entries, and last any options
---@return T
function tycho.at(x, ...) end
Array.at = tycho.at

--- NumPy's `x[...] = value`.
---@generic T: tycho.Array
---@param x T
---@param ... tycho.Scalar|string|table|tycho.Array the entries, the value, and last any options
---@return T x
function tycho.set(x, ...) end
Array.set = tycho.set

--- `x` times the transpose of `weight`, plus `bias`.
---@param x tycho.Array
---@param weight tycho.DeviceArray|tycho.QuantizedArray
---@param bias? tycho.DeviceArray|tycho.LinearOptions
---@param options? tycho.LinearOptions
---@return tycho.DeviceArray
function tycho.linear(x, weight, bias, options) end
Array.linear = tycho.linear

--- Sums products over the axes that an equation such as `"ij,jk->ik"` leaves out.
---@param equation string
---@param ... tycho.Array|tycho.OperationOptions the operands, and last any options
---@return tycho.DeviceArray
function tycho.einsum(equation, ...) end

--- Moves axes, and keeps the order of the others. Shares storage.
---@generic T: tycho.Array
---@param x T
---@param source integer|integer[]
---@param destination integer|integer[]
---@return T
function tycho.moveaxis(x, source, destination) end
Array.moveaxis = tycho.moveaxis

--- Read-only views, all of the shape that the arrays broadcast to.
---@generic T: tycho.Array
---@param arrays T[]
---@return T[]
function tycho.broadcast_arrays(arrays) end

--- Read-only views, each of which runs along one axis of a grid.
---@generic T: tycho.Array
---@param vectors T[]
---@param options? { indexing: "xy"|"ij"|nil } `"xy"`, the default, swaps the first two axes
---@return T[]
function tycho.meshgrid(vectors, options) end

---@class tycho.DiffOptions: tycho.AxisOperationOptions
---@field n? integer how often to take differences; default: 1

--- Each position of an axis, by default the last, minus the one before it.
---@generic T: tycho.Array
---@param x T
---@param options? integer|tycho.DiffOptions
---@return T
function tycho.diff(x, options) end
Array.diff = tycho.diff
