---@meta _
-- Each operation is a function of the module and a method of its first array. Shapes broadcast as in NumPy.

---@class tycho.Api
local tycho = {}

--- An array, or a number that takes the dtype of the arrays beside it.
---@alias tycho.Operand tycho.Array|tycho.Scalar

---@class tycho.Array
---@operator add(tycho.Operand): tycho.Array
---@operator sub(tycho.Operand): tycho.Array
---@operator mul(tycho.Operand): tycho.Array
---@operator div(tycho.Operand): tycho.Array
---@operator pow(tycho.Operand): tycho.Array
---@operator unm: tycho.Array
local Array = {}

--- `a + b`. Integers wrap.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.add(a, b, options) end
Array.add = tycho.add

--- `a - b`. Integers wrap.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.sub(a, b, options) end
Array.sub = tycho.sub

--- `a * b`. Integers wrap.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.mul(a, b, options) end
Array.mul = tycho.mul

--- `a / b`. Integers give float64.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.div(a, b, options) end
Array.div = tycho.div

--- `a ^ b`. Integers wrap, and refuse a negative number as `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.pow(a, b, options) end
Array.pow = tycho.pow

--- `-x`.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.neg(x, options) end
Array.neg = tycho.neg

--- The magnitude.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.abs(x, options) end
Array.abs = tycho.abs

--- `maximum(x, 0)`.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.relu(x, options) end
Array.relu = tycho.relu

--- e to the power of `x`, for floats.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.exp(x, options) end
Array.exp = tycho.exp

--- The natural logarithm, for floats.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.log(x, options) end
Array.log = tycho.log

--- The square root, for floats.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.sqrt(x, options) end
Array.sqrt = tycho.sqrt

--- The hyperbolic tangent, for floats.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.tanh(x, options) end
Array.tanh = tycho.tanh

--- `1 / (1 + exp(-x))`, for floats.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.sigmoid(x, options) end
Array.sigmoid = tycho.sigmoid

--- GELU in its exact form, with erf, for floats.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.gelu(x, options) end
Array.gelu = tycho.gelu

--- GELU's approximation by tanh, for floats.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.gelu_tanh(x, options) end
Array.gelu_tanh = tycho.gelu_tanh

--- `x * sigmoid(x)`, for floats.
---@param x tycho.Array
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.silu(x, options) end
Array.silu = tycho.silu

--- The smaller. NaN if either is.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.minimum(a, b, options) end
Array.minimum = tycho.minimum

--- The larger. NaN if either is.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.maximum(a, b, options) end
Array.maximum = tycho.maximum

--- `minimum(maximum(x, low), high)`. A nil bound does not limit.
---@param x tycho.Operand
---@param low? tycho.Operand
---@param high? tycho.Operand|tycho.OperationOptions
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.clamp(x, low, high, options) end
Array.clamp = tycho.clamp

--- `a` where the bool condition is true, else `b`. Two numbers give float32, or the dtype of `out`.
---@param condition tycho.Operand
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.where(condition, a, b, options) end
Array.where = tycho.where

--- `a == b`, as bool.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.eq(a, b, options) end
Array.eq = tycho.eq

--- `a ~= b`, as bool.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.ne(a, b, options) end
Array.ne = tycho.ne

--- `a < b`, as bool.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.lt(a, b, options) end
Array.lt = tycho.lt

--- `a <= b`, as bool.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.le(a, b, options) end
Array.le = tycho.le

--- `a > b`, as bool.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.gt(a, b, options) end
Array.gt = tycho.gt

--- `a >= b`, as bool.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array
function tycho.ge(a, b, options) end
Array.ge = tycho.ge
