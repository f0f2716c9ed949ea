// Each quantised type is a description of where the bit fields of a block lie, for tycho_quantized_pack.
#include "io/gguf/blocks.h"

#include <inttypes.h>

#include "base/status.h"

// A field's entries within one block. Positions count bits, and the digits are those of tycho_bit_strides.
typedef struct Part {
  int bits, start;
  struct {
    int size, stride;
  } digits[TYCHO_MAX_DIGITS];
} Part;

typedef struct Field {
  tycho_dtype dtype;
  Part parts[2];
  bool negated;
} Field;

struct Blocks {
  const char *name;
  uint32_t type;
  int values, bytes, group, zero;
  Field codes, scales, offsets, span_scales, span_offsets;
};

// clang-format off
#define HALF(byte) {TYCHO_FLOAT16, {{.bits = 16, .start = 8 * (byte)}}, false}
#define MINUS_HALF(byte) {TYCHO_FLOAT16, {{.bits = 16, .start = 8 * (byte)}}, true}
#define UNSIGNED(...) {TYCHO_UINT8, {__VA_ARGS__}, false}
#define SIGNED_BYTES(byte, count) {TYCHO_INT8, {{8, 8 * (byte), {{count, 8}}}}, false}

// Each `run` of bytes holds that many codes in its low halves, and then as many in its high halves.
#define NIBBLES(byte, run, runs) {4, 8 * (byte), {{run, 8}, {2, 4}, {runs, 8 * (run)}}}
#define FIFTH_BITS(byte) {1, 8 * (byte), {{32, 1}}}

// 12 bytes hold eight scales and eight minimums of 6 bits. The first four of each are the low bits of four
// bytes. The other four have their low bits in a half of the last bytes, and their high bits above the first.
#define SIX_BITS(byte, to_last) \
  UNSIGNED({4, 8 * (byte), {{4, 8}, {2, to_last}}}, {2, 8 * (byte) + 4, {{4, 8}, {2, 2}}})
#define NESTED .scales = SIX_BITS(4, 64), .offsets = SIX_BITS(8, 36), .span_scales = HALF(0), \
               .span_offsets = MINUS_HALF(2)

static const Blocks QUANTIZED[] = {
    {"Q4_0", 2, 32, 18, 32, 8, UNSIGNED(NIBBLES(2, 16, 1)), .scales = HALF(0)},
    {"Q4_1", 3, 32, 20, 32, 0, UNSIGNED(NIBBLES(4, 16, 1)), .scales = HALF(0), .offsets = HALF(2)},
    {"Q5_0", 6, 32, 22, 32, 16, UNSIGNED(NIBBLES(6, 16, 1), FIFTH_BITS(2)), .scales = HALF(0)},
    {"Q5_1", 7, 32, 24, 32, 0, UNSIGNED(NIBBLES(8, 16, 1), FIFTH_BITS(4)), .scales = HALF(0), .offsets = HALF(2)},
    {"Q8_0", 8, 32, 34, 32, 0, SIGNED_BYTES(2, 32), .scales = HALF(0)},
    {"Q4_K", 12, 256, 144, 32, 0, UNSIGNED(NIBBLES(16, 32, 4)), NESTED},
    {"Q5_K", 13, 256, 176, 32, 0, UNSIGNED(NIBBLES(48, 32, 4), {1, 8 * 16, {{32, 8}, {8, 1}}}), NESTED},
    {"Q6_K", 14, 256, 210, 16, 32, UNSIGNED(NIBBLES(0, 64, 2), {2, 8 * 128, {{32, 8}, {4, 2}, {2, 256}}}),
     .scales = SIGNED_BYTES(192, 16), .span_scales = HALF(208)},
};

static const tycho_dtype PLAIN[] = {
    [0] = TYCHO_FLOAT32, [1] = TYCHO_FLOAT16, [24] = TYCHO_INT8, [25] = TYCHO_INT16, [26] = TYCHO_INT32,
    [27] = TYCHO_INT64, [28] = TYCHO_FLOAT64, [30] = TYCHO_BFLOAT16,
};

static const char *const OTHERS[] = {
    [9] = "Q8_1", "Q2_K", "Q3_K", [15] = "Q8_K", "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S",
    "IQ2_S", "IQ4_XS", [29] = "IQ1_M", [31] = "Q4_0_4_4", "Q4_0_4_8", "Q4_0_8_8", "TQ1_0", "TQ2_0",
    [39] = "MXFP4", "NVFP4", "Q1_0",
};
// clang-format on

#define INSTEAD "is not implemented; get the model as Q4_K_M, Q5_K_M, Q6_K or Q8_0"

static tycho_status measure_blocks(Stored *tensor, const Blocks *blocks) {
  tycho_shape *shape = &tensor->shape;
  int64_t width = shape->rank ? shape->dims[shape->rank - 1] : 1;
  if (width % blocks->values) {
    return FAIL(IO, "its rows have %" PRId64 " values, but %s has blocks of %d", width, blocks->name,
                blocks->values);
  }
  tensor->dtype = TYCHO_UINT8;
  TRY(stored_measure(tensor));
  if (!tensor->nbytes) return FAIL(IO, "it is %s, but has no values", blocks->name);
  tensor->nbytes = tensor->nbytes / blocks->values * blocks->bytes;
  tensor->blocks = blocks;
  return TYCHO_OK;
}

tycho_status blocks_set_type(Stored *tensor, uint32_t type) {
  for (size_t i = 0; i < sizeof QUANTIZED / sizeof *QUANTIZED; i++) {
    if (QUANTIZED[i].type == type) return measure_blocks(tensor, &QUANTIZED[i]);
  }
  tensor->dtype = type < sizeof PLAIN / sizeof *PLAIN ? PLAIN[type] : TYCHO_DTYPE_NONE;
  if (tensor->dtype) return stored_measure(tensor);
  if (type < sizeof OTHERS / sizeof *OTHERS && OTHERS[type]) {
    set_error_message("the type %s " INSTEAD, OTHERS[type]);
  } else {
    set_error_message("the type number %" PRIu32 " " INSTEAD, type);
  }
  return stored_set_problem(tensor);
}

const char *blocks_name(const Blocks *blocks) {
  return blocks->name;
}

static tycho_quantized_field locate(const Field *field, const Stored *tensor, const tycho_array *bytes) {
  int64_t block_bits = 8 * (int64_t)tensor->blocks->bytes;
  int64_t row_bits = tensor->shape.dims[tensor->shape.rank - 1] / tensor->blocks->values * block_bits;
  tycho_quantized_field result = {.dtype = field->dtype, .negated = field->negated};
  for (int i = 0; i < 2 && field->parts[i].bits; i++) {
    const Part *part = &field->parts[i];
    tycho_bit_strides columns = {.rest = block_bits};
    for (; columns.count < TYCHO_MAX_DIGITS && part->digits[columns.count].size > 1; columns.count++) {
      columns.digits[columns.count].size = part->digits[columns.count].size;
      columns.digits[columns.count].stride = part->digits[columns.count].stride;
    }
    result.parts[i] = (tycho_bit_field){
        .array = bytes, .bits = part->bits, .start = part->start, .rows.rest = row_bits, .columns = columns};
  }
  return result;
}

tycho_status blocks_pack(tycho_stream *stream, tycho_quantized **result, const Stored *tensor,
                         const tycho_array *bytes, tycho_dtype dtype) {
  const Blocks *blocks = tensor->blocks;
  tycho_quantized_description description = {
      .shape = tensor->shape,
      .group = blocks->group,
      .zero = blocks->zero,
      .codes = locate(&blocks->codes, tensor, bytes),
      .scales = locate(&blocks->scales, tensor, bytes),
      .offsets = locate(&blocks->offsets, tensor, bytes),
      .span_scales = locate(&blocks->span_scales, tensor, bytes),
      .span_offsets = locate(&blocks->span_offsets, tensor, bytes),
      .settings.dtype = dtype,
  };
  return tycho_quantized_pack(stream, result, &description);
}
