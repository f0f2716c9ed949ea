---@meta _
-- Operations along an axis.

---@class tycho.Api
local tycho = {}

---@class tycho.Array
local Array = {}

---@class tycho.ReduceOptions: tycho.OperationOptions
---@field axis? integer default: all elements, as if the array were flat
---@field keepdims? boolean keep the reduced axes, with length 1

---@class tycho.SoftmaxOptions: tycho.OperationOptions
---@field axis? integer default: -1

---@class tycho.TopkOptions: tycho.StreamOption
---@field axis? integer default: -1
---@field largest? boolean default: true
---@field out? tycho.Array[] `{ values, indices }`

--- The sum. float8 gives float32, unsigned integers uint64, and signed ones and bool int64.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ReduceOptions
---@return T
function tycho.sum(x, options) end
Array.sum = tycho.sum

--- The mean. float8 gives float32, and integers and bool float64.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ReduceOptions
---@return T
function tycho.mean(x, options) end
Array.mean = tycho.mean

--- The largest element, or NaN if there is one.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ReduceOptions
---@return T
function tycho.max(x, options) end
Array.max = tycho.max

--- The smallest element, or NaN if there is one.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ReduceOptions
---@return T
function tycho.min(x, options) end
Array.min = tycho.min

--- The int64 position of the first NaN, or else of the first largest element.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ReduceOptions
---@return T
function tycho.argmax(x, options) end
Array.argmax = tycho.argmax

--- The int64 position of the first NaN, or else of the first smallest element.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ReduceOptions
---@return T
function tycho.argmin(x, options) end
Array.argmin = tycho.argmin

--- `exp(x) / sum(exp(x))` along an axis, for float64, float32, float16 and bfloat16.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.SoftmaxOptions
---@return T
function tycho.softmax(x, options) end
Array.softmax = tycho.softmax

--- The logarithm of `softmax`, which stays finite where that rounds to 0.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.SoftmaxOptions
---@return T
function tycho.log_softmax(x, options) end
Array.log_softmax = tycho.log_softmax

--- The `k` largest or smallest elements along an axis, the best first, and their int64 positions.
--- Equal elements keep their order, and NaN is the largest.
---@generic T: tycho.Array
---@param x T
---@param k integer
---@param options? tycho.TopkOptions
---@return T values
---@return T indices
function tycho.topk(x, k, options) end
Array.topk = tycho.topk
