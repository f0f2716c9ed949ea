// The table of operations. Each includer defines the macros, so this file has no guard. operation.h explains
// the types and fields, and elementwise.h beside it lists the elementwise functions.
//
//   OPERATION(name, who may call it, summary, parameters)
//     OPERAND(type, name, what messages call it, fields...)   an argument by position
//     NAMED(type, name, summary, fields...)                   an option
//     OUTPUT(name, dtype rule, fields...)                     a result
//   KERNEL(CONSTANT, name, Task)                              what each backend must implement
//
// An operation's body is `run_<name>`, in its family's folder. Run scripts/generate after a change.

// clang-format off

// Copies

OPERATION(fill, ANY_SCRIPT, "Sets every element. An integer dtype refuses a value that it cannot hold.",
  OPERAND(TARGET, x, "the array")
  OPERAND(SCALAR, value, "the value"))
KERNEL(FILL, fill, FillTask)

OPERATION(cast, ANY_SCRIPT, "A row-major copy in another dtype.",
  OPERAND(ARRAY, x, "the array")
  OPERAND(DTYPE, dtype, "dtype")
  OUTPUT(out, OWN_DTYPE, .overlap = ANY_OVERLAP))

OPERATION(clone, ANY_SCRIPT, "A row-major copy.",
  OPERAND(ARRAY, x, "the array")
  OUTPUT(out, SAME_DTYPE, .overlap = ANY_OVERLAP))

OPERATION(contiguous, ANY_SCRIPT, "The elements in row-major order, in the same storage if they already are.",
  OPERAND(ARRAY, x, "the array")
  OUTPUT(out, SAME_DTYPE, .overlap = ANY_OVERLAP))
KERNEL(COPY, copy, CopyTask)

// Shapes

OPERATION(pad, ANY_SCRIPT,
  "Extends axes at both ends. `widths` is one number, one pair `{ before, after }`, or a pair for each axis.",
  OPERAND(ARRAY, x, "the array")
  OPERAND(WIDTHS, widths, "the widths")
  NAMED(AXES, axis, "the axes to pad; by default all")
  NAMED(CHOICE, mode, "what lies past an end, as in NumPy: `value`, or the array's edge, mirror image or other end",
        .choices = {"constant", "edge", "reflect", "symmetric", "wrap"})
  NAMED(SCALAR, value, "the constant; by default 0")
  OUTPUT(out, SAME_DTYPE))

OPERATION(roll, ANY_SCRIPT, "Moves elements `shift` places along axes. Those that pass one end return at the other.",
  OPERAND(ARRAY, x, "the array")
  OPERAND(INTEGER_LIST, shift, "the shift")
  NAMED(AXES, axis, "an axis for each shift; by default the array rolls as if it were flat")
  OUTPUT(out, SAME_DTYPE))

OPERATION(tile, ANY_SCRIPT,
  "Repeats the whole array along each axis. The shorter of its shape and `repeats` gets leading ones.",
  OPERAND(ARRAY, x, "the array")
  OPERAND(INTEGER_LIST, repeats, "the repeats")
  OUTPUT(out, SAME_DTYPE))
KERNEL(PAD, pad, PadTask)

#define TRIANGLE_PARAMETERS                                                                              \
  OPERAND(ARRAY, x, "the array", .axes = {"rows", "columns"})                                            \
  NAMED(INTEGER, k, "how far the diagonal lies above the main one; may be given bare", .is_bare = true) \
  OUTPUT(out, SAME_DTYPE, .overlap = IN_PLACE)

OPERATION(tril, ANY_SCRIPT, "Each matrix with zeros above a diagonal.", TRIANGLE_PARAMETERS)
OPERATION(triu, ANY_SCRIPT, "Each matrix with zeros below a diagonal.", TRIANGLE_PARAMETERS)
KERNEL(BAND, band, BandTask)

// Reductions

#define REDUCTION_PARAMETERS                                                             \
  OPERAND(ARRAY, x, "the array")                                                         \
  NAMED(AXES, axis, "the axes to reduce; by default all, as if the array were flat")    \
  NAMED(FLAG, keepdims, "keeps the reduced axes, with length 1")

OPERATION(sum, ANY_SCRIPT, "The sum. Integers wrap.",
  REDUCTION_PARAMETERS
  OUTPUT(out, SUM_DTYPE))

OPERATION(mean, ANY_SCRIPT, "The mean.",
  REDUCTION_PARAMETERS
  OUTPUT(out, MEAN_DTYPE))

OPERATION(prod, ANY_SCRIPT, "The product. Integers wrap.",
  REDUCTION_PARAMETERS
  OUTPUT(out, SUM_DTYPE))

OPERATION(var, ANY_SCRIPT, "The variance.",
  REDUCTION_PARAMETERS
  NAMED(NUMBER, correction, "the divisor is the count minus this; 1 gives the unbiased estimate")
  OUTPUT(out, MEAN_DTYPE))

OPERATION(std, ANY_SCRIPT, "The standard deviation.",
  REDUCTION_PARAMETERS
  NAMED(NUMBER, correction, "the divisor is the count minus this; 1 gives the unbiased estimate")
  OUTPUT(out, MEAN_DTYPE))

OPERATION(logsumexp, ANY_SCRIPT, "`log(sum(exp(x)))`, without overflow.",
  REDUCTION_PARAMETERS
  OUTPUT(out, MEAN_DTYPE))

OPERATION(vector_norm, ANY_SCRIPT, "`sum(abs(x)^ord)^(1 / ord)`, without overflow.",
  REDUCTION_PARAMETERS
  NAMED(NUMBER, ord, "0 counts the nonzero elements; an infinity gives the largest or smallest magnitude",
    .fallback = 2)
  OUTPUT(out, MEAN_DTYPE))

OPERATION(count_nonzero, ANY_SCRIPT, "How many elements are not zero.",
  REDUCTION_PARAMETERS
  OUTPUT(out, INT64_DTYPE))

OPERATION(any, ANY_SCRIPT, "Whether any element is not zero.",
  REDUCTION_PARAMETERS
  OUTPUT(out, BOOL_DTYPE))

OPERATION(all, ANY_SCRIPT, "Whether no element is zero.",
  REDUCTION_PARAMETERS
  OUTPUT(out, BOOL_DTYPE))

OPERATION(max, ANY_SCRIPT, "The largest element, or NaN if there is one.",
  REDUCTION_PARAMETERS
  OUTPUT(out, SAME_DTYPE))

OPERATION(min, ANY_SCRIPT, "The smallest element, or NaN if there is one.",
  REDUCTION_PARAMETERS
  OUTPUT(out, SAME_DTYPE))

OPERATION(argmax, ANY_SCRIPT, "The position of the first NaN, or else of the first largest element.",
  REDUCTION_PARAMETERS
  OUTPUT(out, INT64_DTYPE))

OPERATION(argmin, ANY_SCRIPT, "The position of the first NaN, or else of the first smallest element.",
  REDUCTION_PARAMETERS
  OUTPUT(out, INT64_DTYPE))
KERNEL(REDUCE, reduce, ReduceTask)

#define SCAN_PARAMETERS                                                                  \
  OPERAND(ARRAY, x, "the array")                                                         \
  NAMED(AXES, axis, "one axis; by default the array is flattened")                       \
  NAMED(FLAG, include_initial, "starts with the result of no elements, and so is one longer")

OPERATION(cumsum, ANY_SCRIPT, "The running sum along an axis. Integers wrap.",
  SCAN_PARAMETERS
  OUTPUT(out, SUM_DTYPE, .overlap = IN_PLACE))

OPERATION(cumprod, ANY_SCRIPT, "The running product along an axis. Integers wrap.",
  SCAN_PARAMETERS
  OUTPUT(out, SUM_DTYPE, .overlap = IN_PLACE))
KERNEL(SCAN, scan, ScanTask)

OPERATION(softmax, ANY_SCRIPT, "`exp(x) / sum(exp(x))` along an axis.",
  OPERAND(ARRAY, x, "the array", .dtypes = WIDE_FLOATS)
  NAMED(INTEGER, axis, "the axis", .fallback = -1)
  OUTPUT(out, SAME_DTYPE, .overlap = IN_PLACE))

OPERATION(log_softmax, ANY_SCRIPT, "The logarithm of `softmax`, which stays finite where that rounds to 0.",
  OPERAND(ARRAY, x, "the array", .dtypes = WIDE_FLOATS)
  NAMED(INTEGER, axis, "the axis", .fallback = -1)
  OUTPUT(out, SAME_DTYPE, .overlap = IN_PLACE))
KERNEL(SOFTMAX, softmax, SoftmaxTask)

// Order

#define SORT_PARAMETERS                           \
  OPERAND(ARRAY, x, "the array")                  \
  NAMED(INTEGER, axis, "the axis", .fallback = -1) \
  NAMED(FLAG, descending, "from the largest down")

OPERATION(sort, ANY_SCRIPT,
  "The elements in order along an axis. Equal elements keep their order, and NaN is the largest.",
  SORT_PARAMETERS
  OUTPUT(out, SAME_DTYPE))

OPERATION(argsort, ANY_SCRIPT, "The positions that the elements of `sort` come from.",
  SORT_PARAMETERS
  OUTPUT(out, INT64_DTYPE))
KERNEL(SORT, sort, SortTask)

OPERATION(topk, ANY_SCRIPT,
  "The `k` largest elements along an axis, from the largest down, and their positions. Equal elements keep "
  "their order, and NaN is the largest.",
  OPERAND(ARRAY, x, "the array")
  OPERAND(INTEGER, k, "k")
  NAMED(INTEGER, axis, "the axis", .fallback = -1)
  NAMED(FLAG, largest, "`false` gives the smallest, from the smallest up", .fallback = true)
  OUTPUT(values, SAME_DTYPE)
  OUTPUT(indices, INT64_DTYPE))
KERNEL(TOPK, topk, SortTask)

OPERATION(searchsorted, ANY_SCRIPT,
  "The position at which each value would go into the ascending last axis of `sorted`.",
  OPERAND(ARRAY, sorted, "the sorted array", .axes = {"length"})
  OPERAND(ARRAY_OR_SCALAR, values, "the values")
  NAMED(CHOICE, side, "on which side of its equals a value goes", .choices = {"left", "right"})
  OUTPUT(out, INT64_DTYPE))
KERNEL(SEARCH, searchsorted, SearchTask)

OPERATION(nonzero, ANY_SCRIPT,
  "The coordinates of the nonzero elements in row-major order, as a matrix `{count, rank}`. **Blocks**.",
  OPERAND(ARRAY, x, "the array")
  OUTPUT(out, INT64_DTYPE))

OPERATION(unique, ANY_SCRIPT, "The distinct elements, in ascending order. Each NaN is distinct. **Blocks**.",
  OPERAND(ARRAY, x, "the array")
  OUTPUT(out, SAME_DTYPE))

OPERATION(unique_all, ANY_SCRIPT,
  "The values of `unique`, the row-major position at which each first occurs, the position of each element "
  "among them, and how often each occurs. **Blocks**.",
  OPERAND(ARRAY, x, "the array")
  OUTPUT(values, SAME_DTYPE)
  OUTPUT(indices, INT64_DTYPE)
  OUTPUT(inverse, INT64_DTYPE)
  OUTPUT(counts, INT64_DTYPE))
KERNEL(COUNT, count_selected, CountTask)
KERNEL(NONZERO, nonzero, NonzeroTask)
KERNEL(UNIQUE, unique, UniqueTask)

// Indexing

OPERATION(take, ANY_SCRIPT, "`x[:, index, :]`, with the axes of `index` in place of `axis`.",
  OPERAND(ARRAY, x, "the array")
  OPERAND(INDICES, index, "the index")
  NAMED(INTEGER, axis, "the indexed axis")
  OUTPUT(out, SAME_DTYPE, .overlap = ANY_OVERLAP))

OPERATION(copy_indexed, ANY_SCRIPT,
  "`dst[:, dst_index, :] = src[:, src_index, :]`. Of several rows with one target, the last wins.",
  OPERAND(TARGET, dst, "the destination")
  OPERAND(ARRAY, src, "the source")
  NAMED(INTEGER, axis, "the indexed axis")
  NAMED(INDICES, dst_index, "the rows to write; by default all, in order")
  NAMED(INDICES, src_index, "the rows to read; by default all, in order")
  NAMED(FLAG, unique, "a promise that `dst_index` has no duplicates"))
KERNEL(INDEXED, copy_indexed, IndexedTask)

OPERATION(take_along_axis, ANY_SCRIPT,
  "The element of `x` that each entry of `index` picks along an axis. On the other axes the two broadcast.",
  OPERAND(ARRAY, x, "the array")
  OPERAND(ARRAY, index, "the index", .dtypes = INTEGERS)
  NAMED(INTEGER, axis, "the indexed axis", .fallback = -1)
  OUTPUT(out, SAME_DTYPE))

#define SCATTER_PARAMETERS                                 \
  OPERAND(TARGET, x, "the array")                          \
  OPERAND(ARRAY, index, "the index", .dtypes = INTEGERS)   \
  OPERAND(ARRAY_OR_SCALAR, values, "the values")           \
  NAMED(INTEGER, axis, "the indexed axis", .fallback = -1)

OPERATION(put_along_axis, ANY_SCRIPT,
  "Sets the elements that `take_along_axis` would pick. Of several values with one target, the last wins.",
  SCATTER_PARAMETERS
  NAMED(FLAG, unique, "a promise that no row of `index` has duplicates"))

OPERATION(scatter_add, ANY_SCRIPT, "Adds each value to the element that `take_along_axis` would pick.",
  SCATTER_PARAMETERS)
KERNEL(ALONG, along, AlongTask)

OPERATION(take_nd, ANY_SCRIPT,
  "`x[:, i, j, ...]`: index arrays for neighbouring axes, whose broadcast shape takes the place of those axes. "
  "A negative entry counts from the end.",
  OPERAND(ARRAY, x, "the array")
  OPERAND(ARRAYS, indices, "the indices")
  NAMED(INTEGER, axis, "the first indexed axis")
  OUTPUT(out, SAME_DTYPE, .overlap = ANY_OVERLAP))

OPERATION(put_nd, ANY_SCRIPT,
  "`x[:, i, j, ...] = values`, which broadcast and are cast. Of several values with one target, the last wins.",
  OPERAND(TARGET, x, "the array")
  OPERAND(ARRAYS, indices, "the indices")
  OPERAND(ARRAY_OR_SCALAR, values, "the value")
  NAMED(INTEGER, axis, "the first indexed axis")
  NAMED(FLAG, unique, "a promise that no target repeats"))
KERNEL(RAVEL, ravel, RavelTask)

OPERATION(concat, ANY_SCRIPT,
  "Joins a list of arrays that differ only in the length of `axis`. Their dtypes are promoted.",
  OPERAND(ARRAYS, arrays, "the arrays")
  NAMED(INTEGER, axis, "the axis to join along")
  OUTPUT(out, OWN_DTYPE, .overlap = ANY_OVERLAP))
OPERATION(stack, ANY_SCRIPT,
  "Joins a list of arrays of one shape along a new axis. Their dtypes are promoted.",
  OPERAND(ARRAYS, arrays, "the arrays")
  NAMED(INTEGER, axis, "the place of the new axis")
  OUTPUT(out, OWN_DTYPE, .overlap = ANY_OVERLAP))
KERNEL(CONCAT, concat, ConcatTask)

// Products

OPERATION(linear_indexed, ANY_SCRIPT,
  "`x * weights[index]^T`: each row times the `top` matrices that it chooses, as in a mixture of experts. `x` is "
  "`{..., k}`, or `{..., top, k}` with a row for each choice. The result is `{..., top, n}`.",
  OPERAND(ARRAY, x, "the array", .dtypes = SINGLE_OR_HALF, .axes = {"k"})
  OPERAND(ARRAY, weights, "the weights", .dtypes = LIKE_FIRST, .axes = {"experts", "n", "k"})
  OPERAND(ARRAY, index, "the index", .dtypes = INTEGERS, .axes = {"top"})
  NAMED(ARRAY, scales, "one for each choice; the result is then the weighted sum of a row's products, `{..., n}`",
    .dtypes = SINGLE_OR_HALF)
  OUTPUT(out, SAME_DTYPE))
KERNEL(LINEAR_INDEXED, linear_indexed, LinearIndexedTask)

// Transformers

OPERATION(layer_norm, ANY_SCRIPT, "`(x - mean) / sqrt(variance + eps) * weight + bias` along the last axis.",
  OPERAND(ARRAY, x, "the array", .dtypes = SINGLE_OR_HALF, .axes = {"width"})
  OPERAND(ARRAY, weight, "the weight", .dtypes = LIKE_FIRST, .optional = true)
  OPERAND(ARRAY, bias, "the bias", .dtypes = LIKE_FIRST, .optional = true)
  NAMED(NUMBER, eps, "added to the variance", .fallback = 1e-5)
  OUTPUT(out, SAME_DTYPE, .overlap = IN_PLACE))

OPERATION(rms_norm, ANY_SCRIPT, "`x / sqrt(mean(x^2) + eps) * weight` along the last axis.",
  OPERAND(ARRAY, x, "the array", .dtypes = SINGLE_OR_HALF, .axes = {"width"})
  OPERAND(ARRAY, weight, "the weight", .dtypes = LIKE_FIRST, .optional = true)
  NAMED(NUMBER, eps, "added to the mean square", .fallback = 1e-5)
  NAMED(FLAG, plus_one, "multiplies by `1 + weight`, without rounding that to a half type")
  OUTPUT(out, SAME_DTYPE, .overlap = IN_PLACE))
KERNEL(NORM, norm, NormTask)

OPERATION(rope, ANY_SCRIPT,
  "Rotary position embedding. `positions` broadcasts to `{..., tokens}`, and by default counts from 0.",
  OPERAND(ARRAY, x, "the array", .dtypes = SINGLE_OR_HALF, .axes = {"tokens", "heads", "size"})
  OPERAND(ARRAY, positions, "positions", .dtypes = INTEGERS, .optional = true)
  NAMED(OPTIONAL_NUMBER, theta, "pair `i` has the frequency `theta^(-2i / size)`; by default 10000")
  NAMED(ARRAY, frequencies, "in place of `theta`: a float32 for each pair that turns")
  NAMED(FLAG, interleaved, "pair `i` is the elements `2i` and `2i + 1`, not `i` and `i + pairs`")
  OUTPUT(out, SAME_DTYPE, .overlap = IN_PLACE))
KERNEL(ROPE, rope, RopeTask)

OPERATION(attention, ANY_SCRIPT, "`softmax(scale * q k) v` for each head. Neighbouring heads share a KV head.",
  OPERAND(ARRAY, q, "q", .dtypes = SINGLE_OR_HALF, .axes = {"queries", "heads", "size"})
  OPERAND(ARRAY, k, "k", .dtypes = LIKE_FIRST, .axes = {"keys", "heads", "size"})
  OPERAND(ARRAY, v, "v", .dtypes = LIKE_FIRST, .axes = {"keys", "heads", "size"})
  NAMED(FLAG, causal, "the queries are the last tokens of their sequence, and none sees a later key")
  NAMED(ARRAY, length, "how many of each sequence's keys count; the device reads it", .dtypes = INTEGERS)
  NAMED(OPTIONAL_NUMBER, scale, "multiplies the scores; by default `1 / sqrt(size)`")
  NAMED(OPTIONAL_NUMBER, window, "a query sees only that many of the latest keys, itself included")
  NAMED(OPTIONAL_NUMBER, softcap, "scores become `softcap * tanh(score / softcap)`")
  NAMED(ARRAY, mask, "broadcasts to `{..., heads, queries, keys}`: `bool` keeps, a float is added")
  NAMED(ARRAY, sinks, "one more logit for each head, which has no value", .dtypes = SINGLE_OR_HALF)
  NAMED(ARRAY, pages, "each sequence's pages in `k` and `v`, which are `{pages, page_size, heads, size}`",
        .dtypes = INTEGERS, .axes = {"pages"})
  NAMED(ARRAY, offsets, "the sequences lie end to end with no padding, and start at these rows",
        .dtypes = INTEGERS)
  OUTPUT(out, SAME_DTYPE))
KERNEL(ATTENTION, attention, AttentionTask)

OPERATION(penalize, ANY_SCRIPT,
  "Lowers the logits of the tokens that each row's sequence has. A setting may be an array, with an entry a row.",
  OPERAND(ARRAY, logits, "the logits", .dtypes = SINGLE_OR_HALF, .axes = {"choices"})
  OPERAND(ARRAY, tokens, "the tokens", .dtypes = INTEGERS, .axes = {"tokens"})
  NAMED(ARRAY, length, "how many of each row's tokens count; the device reads it", .dtypes = INTEGERS)
  NAMED(NUMBER_OR_ARRAY, start, "where the prompt ends, which `presence` and `frequency` spare", .dtypes = INTEGERS)
  NAMED(NUMBER_OR_ARRAY, repetition, "divides a positive logit, and multiplies a negative one", .fallback = 1,
        .dtypes = WIDE_FLOATS)
  NAMED(NUMBER_OR_ARRAY, presence, "is subtracted once", .dtypes = WIDE_FLOATS)
  NAMED(NUMBER_OR_ARRAY, frequency, "is subtracted for each time that the token occurs", .dtypes = WIDE_FLOATS)
  NAMED(NUMBER_OR_ARRAY, ngram, "a token that would repeat a run of this length gets -infinity", .dtypes = INTEGERS)
  OUTPUT(out, SAME_DTYPE, .overlap = IN_PLACE))
KERNEL(PENALIZE, penalize, PenalizeTask)

OPERATION(sample, ANY_SCRIPT,
  "Draws a position along the last axis from `softmax(logits / temperature)`. A setting may be an array, with an "
  "entry a row.",
  OPERAND(ARRAY, logits, "the logits", .dtypes = SINGLE_OR_HALF, .axes = {"choices"})
  NAMED(NUMBER_OR_ARRAY, temperature, "0 takes the largest", .fallback = 1, .dtypes = WIDE_FLOATS)
  NAMED(NUMBER_OR_ARRAY, top_k, "draws among that many of the largest; 0 keeps all", .dtypes = INTEGERS)
  NAMED(NUMBER_OR_ARRAY, top_p, "then among the fewest that hold this much of the probability", .fallback = 1,
        .dtypes = WIDE_FLOATS)
  NAMED(NUMBER_OR_ARRAY, min_p, "then among those with this share of the highest probability", .dtypes = WIDE_FLOATS)
  NAMED(SEED, seed, "the seed; by default one from the system")
  NAMED(ARRAY, seeds, "in place of `seed`: one for each row, which then draws as it would alone", .dtypes = INTEGERS)
  NAMED(ARRAY, counter, "each value gives another draw; the device reads it", .dtypes = INTEGERS)
  OUTPUT(out, INT64_DTYPE))
KERNEL(SAMPLE, sample, SampleTask)

// The kernels of the calls that are bound by hand

KERNEL(ELEMENTWISE, elementwise, ElementwiseTask)
KERNEL(EXPRESSION, expression, ExpressionTask)
KERNEL(EPILOGUE, epilogue, EpilogueTask)
KERNEL(COMPARE, compare, CompareTask)
KERNEL(QUANTIZE, quantize, QuantizeTask)
KERNEL(DEQUANTIZE, dequantize, QuantizeTask)
KERNEL(PACK, pack_fields, PackTask)
KERNEL(UNPACK, unpack_fields, UnpackTask)
KERNEL(WIDEN, widen, WidenTask)

// clang-format on
