---@meta _
-- Written by scripts/generate from src/ops/table.

---@class tycho.Api
local tycho = {}

---@class tycho.Array
local Array = {}

--- Sets every element. An integer dtype refuses a value that it cannot hold.
---@generic T: tycho.Array
---@param x T
---@param value tycho.Scalar
---@param options? tycho.StreamOption
---@return T x
function tycho.fill(x, value, options) end
Array.fill = tycho.fill

--- A row-major copy in another dtype.
---@generic T: tycho.Array
---@param x T
---@param dtype tycho.Dtype
---@param options? tycho.OperationOptions
---@return T out
function tycho.cast(x, dtype, options) end
Array.cast = tycho.cast

--- A row-major copy.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.clone(x, options) end
Array.clone = tycho.clone

--- The elements in row-major order, in the same storage if they already are.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.contiguous(x, options) end
Array.contiguous = tycho.contiguous

---@class tycho.PadOptions: tycho.OperationOptions
--- the axes to pad; by default all
---@field axis? integer[]|integer
--- what lies past an end, as in NumPy: `value`, or the array's edge, mirror image or other end (default `"constant"`)
---@field mode? "constant"|"edge"|"reflect"|"symmetric"
--- the constant; by default 0
---@field value? tycho.Scalar

--- Extends axes at both ends. `widths` is one number, one pair `{ before, after }`, or a pair for each axis.
---@generic T: tycho.Array
---@param x T
---@param widths integer[][]|integer[]|integer
---@param options? tycho.PadOptions|integer[]|integer
---@return T out
function tycho.pad(x, widths, options) end
Array.pad = tycho.pad

---@class tycho.RollOptions: tycho.OperationOptions
--- an axis for each shift; by default the array rolls as if it were flat
---@field axis? integer[]|integer

--- Moves elements `shift` places along axes. Those that pass one end return at the other.
---@generic T: tycho.Array
---@param x T
---@param shift integer[]|integer
---@param options? tycho.RollOptions|integer[]|integer
---@return T out
function tycho.roll(x, shift, options) end
Array.roll = tycho.roll

--- Repeats the whole array along each axis. The shorter of its shape and `repeats` gets leading ones.
---@generic T: tycho.Array
---@param x T
---@param repeats integer[]|integer
---@param options? tycho.OperationOptions
---@return T out
function tycho.tile(x, repeats, options) end
Array.tile = tycho.tile

---@class tycho.TrilOptions: tycho.OperationOptions
--- how far the diagonal lies above the main one; may be given bare (default `0`)
---@field k? integer

--- Each matrix with zeros above a diagonal.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.TrilOptions
---@return T out
function tycho.tril(x, options) end
Array.tril = tycho.tril

---@class tycho.TriuOptions: tycho.OperationOptions
--- how far the diagonal lies above the main one; may be given bare (default `0`)
---@field k? integer

--- Each matrix with zeros below a diagonal.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.TriuOptions
---@return T out
function tycho.triu(x, options) end
Array.triu = tycho.triu

---@class tycho.SumOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- The sum. Integers wrap.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.SumOptions|integer[]|integer
---@return T out
function tycho.sum(x, options) end
Array.sum = tycho.sum

---@class tycho.MeanOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- The mean.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.MeanOptions|integer[]|integer
---@return T out
function tycho.mean(x, options) end
Array.mean = tycho.mean

---@class tycho.ProdOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- The product. Integers wrap.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ProdOptions|integer[]|integer
---@return T out
function tycho.prod(x, options) end
Array.prod = tycho.prod

---@class tycho.VarOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean
--- the divisor is the count minus this; 1 gives the unbiased estimate (default `0`)
---@field correction? number

--- The variance.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.VarOptions|integer[]|integer
---@return T out
function tycho.var(x, options) end
Array.var = tycho.var

---@class tycho.StdOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean
--- the divisor is the count minus this; 1 gives the unbiased estimate (default `0`)
---@field correction? number

--- The standard deviation.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.StdOptions|integer[]|integer
---@return T out
function tycho.std(x, options) end
Array.std = tycho.std

---@class tycho.LogsumexpOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- `log(sum(exp(x)))`, without overflow.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.LogsumexpOptions|integer[]|integer
---@return T out
function tycho.logsumexp(x, options) end
Array.logsumexp = tycho.logsumexp

---@class tycho.VectorNormOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean
--- 0 counts the nonzero elements; an infinity gives the largest or smallest magnitude (default `2`)
---@field ord? number

--- `sum(abs(x)^ord)^(1 / ord)`, without overflow.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.VectorNormOptions|integer[]|integer
---@return T out
function tycho.vector_norm(x, options) end
Array.vector_norm = tycho.vector_norm

---@class tycho.CountNonzeroOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- How many elements are not zero.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.CountNonzeroOptions|integer[]|integer
---@return T out
function tycho.count_nonzero(x, options) end
Array.count_nonzero = tycho.count_nonzero

---@class tycho.AnyOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- Whether any element is not zero.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.AnyOptions|integer[]|integer
---@return T out
function tycho.any(x, options) end
Array.any = tycho.any

---@class tycho.AllOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- Whether no element is zero.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.AllOptions|integer[]|integer
---@return T out
function tycho.all(x, options) end
Array.all = tycho.all

---@class tycho.MaxOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- The largest element, or NaN if there is one.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.MaxOptions|integer[]|integer
---@return T out
function tycho.max(x, options) end
Array.max = tycho.max

---@class tycho.MinOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- The smallest element, or NaN if there is one.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.MinOptions|integer[]|integer
---@return T out
function tycho.min(x, options) end
Array.min = tycho.min

---@class tycho.ArgmaxOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- The position of the first NaN, or else of the first largest element.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ArgmaxOptions|integer[]|integer
---@return T out
function tycho.argmax(x, options) end
Array.argmax = tycho.argmax

---@class tycho.ArgminOptions: tycho.OperationOptions
--- the axes to reduce; by default all, as if the array were flat
---@field axis? integer[]|integer
--- keeps the reduced axes, with length 1
---@field keepdims? boolean

--- The position of the first NaN, or else of the first smallest element.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ArgminOptions|integer[]|integer
---@return T out
function tycho.argmin(x, options) end
Array.argmin = tycho.argmin

---@class tycho.CumsumOptions: tycho.OperationOptions
--- one axis; by default the array is flattened
---@field axis? integer[]|integer
--- starts with the result of no elements, and so is one longer
---@field include_initial? boolean

--- The running sum along an axis. Integers wrap.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.CumsumOptions|integer[]|integer
---@return T out
function tycho.cumsum(x, options) end
Array.cumsum = tycho.cumsum

---@class tycho.CumprodOptions: tycho.OperationOptions
--- one axis; by default the array is flattened
---@field axis? integer[]|integer
--- starts with the result of no elements, and so is one longer
---@field include_initial? boolean

--- The running product along an axis. Integers wrap.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.CumprodOptions|integer[]|integer
---@return T out
function tycho.cumprod(x, options) end
Array.cumprod = tycho.cumprod

---@class tycho.SoftmaxOptions: tycho.OperationOptions
--- the axis (default `-1`)
---@field axis? integer

--- `exp(x) / sum(exp(x))` along an axis.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.SoftmaxOptions|integer
---@return T out
function tycho.softmax(x, options) end
Array.softmax = tycho.softmax

---@class tycho.LogSoftmaxOptions: tycho.OperationOptions
--- the axis (default `-1`)
---@field axis? integer

--- The logarithm of `softmax`, which stays finite where that rounds to 0.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.LogSoftmaxOptions|integer
---@return T out
function tycho.log_softmax(x, options) end
Array.log_softmax = tycho.log_softmax

---@class tycho.SortOptions: tycho.OperationOptions
--- the axis (default `-1`)
---@field axis? integer
--- from the largest down
---@field descending? boolean

--- The elements in order along an axis. Equal elements keep their order, and NaN is the largest.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.SortOptions|integer
---@return T out
function tycho.sort(x, options) end
Array.sort = tycho.sort

---@class tycho.ArgsortOptions: tycho.OperationOptions
--- the axis (default `-1`)
---@field axis? integer
--- from the largest down
---@field descending? boolean

--- The positions that the elements of `sort` come from.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.ArgsortOptions|integer
---@return T out
function tycho.argsort(x, options) end
Array.argsort = tycho.argsort

---@class tycho.TopkOptions: tycho.StreamOption
--- the axis (default `-1`)
---@field axis? integer
--- `false` gives the smallest, from the smallest up (default `true`)
---@field largest? boolean
---@field out? tycho.Array[] `{ values, indices }`

--- The `k` largest elements along an axis, from the largest down, and their positions. Equal elements keep their order,
--- and NaN is the largest.
---@generic T: tycho.Array
---@param x T
---@param k integer
---@param options? tycho.TopkOptions|integer
---@return T values
---@return T indices
function tycho.topk(x, k, options) end
Array.topk = tycho.topk

---@class tycho.SearchsortedOptions: tycho.OperationOptions
--- on which side of its equals a value goes (default `"left"`)
---@field side? "left"|"right"

--- The position at which each value would go into the ascending last axis of `sorted`.
---@generic T: tycho.Array
---@param sorted T
---@param values tycho.Operand
---@param options? tycho.SearchsortedOptions
---@return T out
function tycho.searchsorted(sorted, values, options) end
Array.searchsorted = tycho.searchsorted

--- The coordinates of the nonzero elements in row-major order, as a matrix `{count, rank}`. **Blocks**.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.nonzero(x, options) end
Array.nonzero = tycho.nonzero

--- The distinct elements, in ascending order. Each NaN is distinct. **Blocks**.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.unique(x, options) end
Array.unique = tycho.unique

---@class tycho.UniqueAllOptions: tycho.StreamOption
---@field out? tycho.Array[] `{ values, indices, inverse, counts }`

--- The values of `unique`, the row-major position at which each first occurs, the position of each element among them,
--- and how often each occurs. **Blocks**.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.UniqueAllOptions
---@return T values
---@return T indices
---@return T inverse
---@return T counts
function tycho.unique_all(x, options) end
Array.unique_all = tycho.unique_all

---@class tycho.TakeOptions: tycho.OperationOptions
--- the indexed axis (default `0`)
---@field axis? integer

--- `x[:, index, :]`, with the axes of `index` in place of `axis`.
---@generic T: tycho.Array
---@param x T
---@param index tycho.Indices
---@param options? tycho.TakeOptions|integer
---@return T out
function tycho.take(x, index, options) end
Array.take = tycho.take

---@class tycho.CopyIndexedOptions: tycho.StreamOption
--- the indexed axis (default `0`)
---@field axis? integer
--- the rows to write; by default all, in order
---@field dst_index? tycho.Indices
--- the rows to read; by default all, in order
---@field src_index? tycho.Indices
--- a promise that `dst_index` has no duplicates
---@field unique? boolean

--- `dst[:, dst_index, :] = src[:, src_index, :]`. Of several rows with one target, the last wins.
---@generic T: tycho.Array
---@param dst T
---@param src tycho.Array
---@param options? tycho.CopyIndexedOptions|integer
---@return T dst
function tycho.copy_indexed(dst, src, options) end
Array.copy_indexed = tycho.copy_indexed

---@class tycho.TakeAlongAxisOptions: tycho.OperationOptions
--- the indexed axis (default `-1`)
---@field axis? integer

--- The element of `x` that each entry of `index` picks along an axis. On the other axes the two broadcast.
---@generic T: tycho.Array
---@param x T
---@param index tycho.Array
---@param options? tycho.TakeAlongAxisOptions|integer
---@return T out
function tycho.take_along_axis(x, index, options) end
Array.take_along_axis = tycho.take_along_axis

---@class tycho.PutAlongAxisOptions: tycho.StreamOption
--- the indexed axis (default `-1`)
---@field axis? integer
--- a promise that no row of `index` has duplicates
---@field unique? boolean

--- Sets the elements that `take_along_axis` would pick. Of several values with one target, the last wins.
---@generic T: tycho.Array
---@param x T
---@param index tycho.Array
---@param values tycho.Operand
---@param options? tycho.PutAlongAxisOptions|integer
---@return T x
function tycho.put_along_axis(x, index, values, options) end
Array.put_along_axis = tycho.put_along_axis

---@class tycho.ScatterAddOptions: tycho.StreamOption
--- the indexed axis (default `-1`)
---@field axis? integer

--- Adds each value to the element that `take_along_axis` would pick.
---@generic T: tycho.Array
---@param x T
---@param index tycho.Array
---@param values tycho.Operand
---@param options? tycho.ScatterAddOptions|integer
---@return T x
function tycho.scatter_add(x, index, values, options) end
Array.scatter_add = tycho.scatter_add

---@class tycho.TakeNdOptions: tycho.OperationOptions
--- the first indexed axis (default `0`)
---@field axis? integer

--- `x[:, i, j, ...]`: index arrays for neighbouring axes, whose broadcast shape takes the place of those axes. A
--- negative entry counts from the end.
---@generic T: tycho.Array
---@param x T
---@param indices tycho.Array[]
---@param options? tycho.TakeNdOptions|integer
---@return T out
function tycho.take_nd(x, indices, options) end
Array.take_nd = tycho.take_nd

---@class tycho.PutNdOptions: tycho.StreamOption
--- the first indexed axis (default `0`)
---@field axis? integer
--- a promise that no target repeats
---@field unique? boolean

--- `x[:, i, j, ...] = values`, which broadcast and are cast. Of several values with one target, the last wins.
---@generic T: tycho.Array
---@param x T
---@param indices tycho.Array[]
---@param values tycho.Operand
---@param options? tycho.PutNdOptions|integer
---@return T x
function tycho.put_nd(x, indices, values, options) end
Array.put_nd = tycho.put_nd

---@class tycho.ConcatOptions: tycho.OperationOptions
--- the axis to join along (default `0`)
---@field axis? integer

--- Joins a list of arrays that differ only in the length of `axis`. Their dtypes are promoted.
---@generic T: tycho.Array
---@param arrays T[]
---@param options? tycho.ConcatOptions|integer
---@return T out
function tycho.concat(arrays, options) end

---@class tycho.StackOptions: tycho.OperationOptions
--- the place of the new axis (default `0`)
---@field axis? integer

--- Joins a list of arrays of one shape along a new axis. Their dtypes are promoted.
---@generic T: tycho.Array
---@param arrays T[]
---@param options? tycho.StackOptions|integer
---@return T out
function tycho.stack(arrays, options) end

---@class tycho.LinearIndexedOptions: tycho.OperationOptions
--- one for each choice; the result is then the weighted sum of a row's products, `{..., n}`
---@field scales? tycho.Array

--- `x * weights[index]^T`: each row times the `top` matrices that it chooses, as in a mixture of experts. `x` is `{...,
--- k}`, or `{..., top, k}` with a row for each choice. The result is `{..., top, n}`.
---@generic T: tycho.Array
---@param x T
---@param weights tycho.Array
---@param index tycho.Array
---@param options? tycho.LinearIndexedOptions
---@return T out
function tycho.linear_indexed(x, weights, index, options) end
Array.linear_indexed = tycho.linear_indexed

---@class tycho.LayerNormOptions: tycho.OperationOptions
--- added to the variance (default `1e-05`)
---@field eps? number

--- `(x - mean) / sqrt(variance + eps) * weight + bias` along the last axis.
---@generic T: tycho.Array
---@param x T
---@param weight? tycho.Array|tycho.LayerNormOptions
---@param bias? tycho.Array|tycho.LayerNormOptions
---@param options? tycho.LayerNormOptions
---@return T out
function tycho.layer_norm(x, weight, bias, options) end
Array.layer_norm = tycho.layer_norm

---@class tycho.RmsNormOptions: tycho.OperationOptions
--- added to the mean square (default `1e-05`)
---@field eps? number
--- multiplies by `1 + weight`, without rounding that to a half type
---@field plus_one? boolean

--- `x / sqrt(mean(x^2) + eps) * weight` along the last axis.
---@generic T: tycho.Array
---@param x T
---@param weight? tycho.Array|tycho.RmsNormOptions
---@param options? tycho.RmsNormOptions
---@return T out
function tycho.rms_norm(x, weight, options) end
Array.rms_norm = tycho.rms_norm

---@class tycho.RopeOptions: tycho.OperationOptions
--- pair `i` has the frequency `theta^(-2i / size)`; by default 10000
---@field theta? number
--- in place of `theta`: a float32 for each pair that turns
---@field frequencies? tycho.Array
--- pair `i` is the elements `2i` and `2i + 1`, not `i` and `i + pairs`
---@field interleaved? boolean

--- Rotary position embedding. `positions` broadcasts to `{..., tokens}`, and by default counts from 0.
---@generic T: tycho.Array
---@param x T
---@param positions? tycho.Array|tycho.RopeOptions
---@param options? tycho.RopeOptions
---@return T out
function tycho.rope(x, positions, options) end
Array.rope = tycho.rope

---@class tycho.AttentionOptions: tycho.OperationOptions
--- the queries are the last tokens of their sequence, and none sees a later key
---@field causal? boolean
--- how many of each sequence's keys count; the device reads it
---@field length? tycho.Array
--- multiplies the scores; by default `1 / sqrt(size)`
---@field scale? number
--- a query sees only that many of the latest keys, itself included
---@field window? number
--- scores become `softcap * tanh(score / softcap)`
---@field softcap? number
--- broadcasts to `{..., heads, queries, keys}`: `bool` keeps, a float is added
---@field mask? tycho.Array
--- one more logit for each head, which has no value
---@field sinks? tycho.Array
--- each sequence's pages in `k` and `v`, which are `{pages, page_size, heads, size}`
---@field pages? tycho.Array
--- the sequences lie end to end with no padding, and start at these rows
---@field offsets? tycho.Array

--- `softmax(scale * q k) v` for each head. Neighbouring heads share a KV head.
---@generic T: tycho.Array
---@param q T
---@param k tycho.Array
---@param v tycho.Array
---@param options? tycho.AttentionOptions
---@return T out
function tycho.attention(q, k, v, options) end
Array.attention = tycho.attention

---@class tycho.PenalizeOptions: tycho.OperationOptions
--- how many of each row's tokens count; the device reads it
---@field length? tycho.Array
--- where the prompt ends, which `presence` and `frequency` spare (default `0`)
---@field start? number|tycho.Array
--- divides a positive logit, and multiplies a negative one (default `1`)
---@field repetition? number|tycho.Array
--- is subtracted once (default `0`)
---@field presence? number|tycho.Array
--- is subtracted for each time that the token occurs (default `0`)
---@field frequency? number|tycho.Array
--- a token that would repeat a run of this length gets -infinity (default `0`)
---@field ngram? number|tycho.Array

--- Lowers the logits of the tokens that each row's sequence has. A setting may be an array, with an entry a row.
---@generic T: tycho.Array
---@param logits T
---@param tokens tycho.Array
---@param options? tycho.PenalizeOptions
---@return T out
function tycho.penalize(logits, tokens, options) end
Array.penalize = tycho.penalize

---@class tycho.SampleOptions: tycho.OperationOptions
--- 0 takes the largest (default `1`)
---@field temperature? number|tycho.Array
--- draws among that many of the largest; 0 keeps all (default `0`)
---@field top_k? number|tycho.Array
--- then among the fewest that hold this much of the probability (default `1`)
---@field top_p? number|tycho.Array
--- then among those with this share of the highest probability (default `0`)
---@field min_p? number|tycho.Array
--- the seed; by default one from the system
---@field seed? integer
--- in place of `seed`: one for each row, which then draws as it would alone
---@field seeds? tycho.Array
--- each value gives another draw; the device reads it
---@field counter? tycho.Array

--- Draws a position along the last axis from `softmax(logits / temperature)`. A setting may be an array, with an entry
--- a row.
---@generic T: tycho.Array
---@param logits T
---@param options? tycho.SampleOptions
---@return T out
function tycho.sample(logits, options) end
Array.sample = tycho.sample

--- The sum `a + b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.add(a, b, options) end
Array.add = tycho.add

--- The difference `a - b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.sub(a, b, options) end
Array.sub = tycho.sub

--- The product `a * b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.mul(a, b, options) end
Array.mul = tycho.mul

--- The quotient `a / b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.div(a, b, options) end
Array.div = tycho.div

--- The power `a ^ b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.pow(a, b, options) end
Array.pow = tycho.pow

--- The negative `-x`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.neg(x, options) end
Array.neg = tycho.neg

--- The absolute value.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.abs(x, options) end
Array.abs = tycho.abs

--- `maximum(x, 0)`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.relu(x, options) end
Array.relu = tycho.relu

--- The exponential.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.exp(x, options) end
Array.exp = tycho.exp

--- The natural logarithm.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.log(x, options) end
Array.log = tycho.log

--- The square root.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.sqrt(x, options) end
Array.sqrt = tycho.sqrt

--- The hyperbolic tangent.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.tanh(x, options) end
Array.tanh = tycho.tanh

--- `1 / (1 + exp(-x))`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.sigmoid(x, options) end
Array.sigmoid = tycho.sigmoid

--- `x / 2 * (1 + erf(x / sqrt(2)))`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.gelu(x, options) end
Array.gelu = tycho.gelu

--- The approximation of GELU by `tanh`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.gelu_tanh(x, options) end
Array.gelu_tanh = tycho.gelu_tanh

--- `x * sigmoid(x)`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.silu(x, options) end
Array.silu = tycho.silu

--- The smaller of `a` and `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.minimum(a, b, options) end
Array.minimum = tycho.minimum

--- The larger of `a` and `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.maximum(a, b, options) end
Array.maximum = tycho.maximum

--- `minimum(maximum(x, low), high)`.
---@param x tycho.Operand
---@param low? tycho.Operand|tycho.OperationOptions
---@param high? tycho.Operand|tycho.OperationOptions
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.clamp(x, low, high, options) end
Array.clamp = tycho.clamp

--- `a` where the condition is true, and `b` elsewhere.
---@param condition tycho.Operand
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.where(condition, a, b, options) end
Array.where = tycho.where

--- Whether `a` equals `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.eq(a, b, options) end
Array.eq = tycho.eq

--- Whether `a` differs from `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.ne(a, b, options) end
Array.ne = tycho.ne

--- Whether `a` is less than `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.lt(a, b, options) end
Array.lt = tycho.lt

--- Whether `a` is at most `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.le(a, b, options) end
Array.le = tycho.le

--- Whether `a` is greater than `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.gt(a, b, options) end
Array.gt = tycho.gt

--- Whether `a` is at least `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.ge(a, b, options) end
Array.ge = tycho.ge

--- The sine.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.sin(x, options) end
Array.sin = tycho.sin

--- The cosine.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.cos(x, options) end
Array.cos = tycho.cos

--- The tangent.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.tan(x, options) end
Array.tan = tycho.tan

--- The inverse sine.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.asin(x, options) end
Array.asin = tycho.asin

--- The inverse cosine.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.acos(x, options) end
Array.acos = tycho.acos

--- The inverse tangent.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.atan(x, options) end
Array.atan = tycho.atan

--- The angle of the point with `y = a` and `x = b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.atan2(a, b, options) end
Array.atan2 = tycho.atan2

--- The hyperbolic sine.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.sinh(x, options) end
Array.sinh = tycho.sinh

--- The hyperbolic cosine.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.cosh(x, options) end
Array.cosh = tycho.cosh

--- The inverse hyperbolic sine.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.asinh(x, options) end
Array.asinh = tycho.asinh

--- The inverse hyperbolic cosine.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.acosh(x, options) end
Array.acosh = tycho.acosh

--- The inverse hyperbolic tangent.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.atanh(x, options) end
Array.atanh = tycho.atanh

--- The error function.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.erf(x, options) end
Array.erf = tycho.erf

--- `exp(x) - 1`, accurate near 0.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.expm1(x, options) end
Array.expm1 = tycho.expm1

--- `log(1 + x)`, accurate near 0.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.log1p(x, options) end
Array.log1p = tycho.log1p

--- The logarithm to base 2.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.log2(x, options) end
Array.log2 = tycho.log2

--- The logarithm to base 10.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.log10(x, options) end
Array.log10 = tycho.log10

--- `log(exp(a) + exp(b))`, without overflow.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.logaddexp(a, b, options) end
Array.logaddexp = tycho.logaddexp

--- `1 / sqrt(x)`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.rsqrt(x, options) end
Array.rsqrt = tycho.rsqrt

--- `1 / x`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.reciprocal(x, options) end
Array.reciprocal = tycho.reciprocal

--- `x * x`.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.square(x, options) end
Array.square = tycho.square

--- `sqrt(a ^ 2 + b ^ 2)`, without overflow.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.hypot(a, b, options) end
Array.hypot = tycho.hypot

--- The magnitude of `a` with the sign of `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.copysign(a, b, options) end
Array.copysign = tycho.copysign

--- `log(1 + exp(x))`, without overflow.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.softplus(x, options) end
Array.softplus = tycho.softplus

--- The nearest whole number that is not greater.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.floor(x, options) end
Array.floor = tycho.floor

--- The nearest whole number that is not less.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.ceil(x, options) end
Array.ceil = tycho.ceil

--- The nearest whole number, and the even one of two.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.round(x, options) end
Array.round = tycho.round

--- The whole part, rounded towards 0.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.trunc(x, options) end
Array.trunc = tycho.trunc

--- -1, 0 or 1, and NaN for NaN.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.sign(x, options) end
Array.sign = tycho.sign

--- The quotient `a / b`, rounded down.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.floor_divide(a, b, options) end
Array.floor_divide = tycho.floor_divide

--- The remainder `a % b`, which has the sign of `b`.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.remainder(a, b, options) end
Array.remainder = tycho.remainder

--- Whether `x` is NaN.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.isnan(x, options) end
Array.isnan = tycho.isnan

--- Whether `x` is infinite.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.isinf(x, options) end
Array.isinf = tycho.isinf

--- Whether `x` is neither infinite nor NaN.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.isfinite(x, options) end
Array.isfinite = tycho.isfinite

--- Whether both are nonzero.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.logical_and(a, b, options) end
Array.logical_and = tycho.logical_and

--- Whether either is nonzero.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.logical_or(a, b, options) end
Array.logical_or = tycho.logical_or

--- Whether exactly one is nonzero.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.logical_xor(a, b, options) end
Array.logical_xor = tycho.logical_xor

--- Whether `x` is zero.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.logical_not(x, options) end
Array.logical_not = tycho.logical_not

--- The bits that are set in both.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.bitwise_and(a, b, options) end
Array.bitwise_and = tycho.bitwise_and

--- The bits that are set in either.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.bitwise_or(a, b, options) end
Array.bitwise_or = tycho.bitwise_or

--- The bits that are set in exactly one.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.bitwise_xor(a, b, options) end
Array.bitwise_xor = tycho.bitwise_xor

--- Every bit inverted.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T out
function tycho.bitwise_invert(x, options) end
Array.bitwise_invert = tycho.bitwise_invert

--- `a` shifted left by `b` bits.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.bitwise_left_shift(a, b, options) end
Array.bitwise_left_shift = tycho.bitwise_left_shift

--- `a` shifted right by `b` bits, keeping its sign.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.OperationOptions
---@return tycho.Array out
function tycho.bitwise_right_shift(a, b, options) end
Array.bitwise_right_shift = tycho.bitwise_right_shift
