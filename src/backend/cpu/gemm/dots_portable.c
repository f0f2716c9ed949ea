// Dot products in the compiler's own vectors, for a processor that has none of the other kernels.
#include "backend/cpu/gemm/dots.h"
#include "backend/cpu/halves.h"

#define TARGET
typedef float Vector __attribute__((vector_size(16)));
typedef int32_t Integers __attribute__((vector_size(16)));
typedef uint32_t Bits __attribute__((vector_size(16)));
typedef uint16_t Codes __attribute__((vector_size(8)));
enum { TILE_ROWS = 3 };

PORTABLE Bits load_codes(const void *data) {
  Codes codes;
  memcpy(&codes, data, sizeof codes);
  return __builtin_convertvector(codes, Bits);
}

// As float16_widen, but a NaN keeps its payload.
PORTABLE Vector load_float16(const void *data) {
  Bits codes = load_codes(data);
  Integers magnitude = (Integers)codes & HALF_MAGNITUDE, is_small = magnitude < FLOAT16_SMALLEST_NORMAL;
  Integers small = (Integers)(__builtin_convertvector(magnitude, Vector) * 0x1p-24F);
  Integers large = (magnitude << FLOAT16_DROPPED_BITS) + FLOAT16_REBIAS;
  large |= (magnitude >= FLOAT16_INFINITY) & FLOAT_INFINITY_BITS;
  return (Vector)((small & is_small) | (large & ~is_small) | (Integers)(codes >> 15 << 31));
}

PORTABLE Vector load_bfloat16(const void *data) {
  return (Vector)(load_codes(data) << 16);
}

PORTABLE Vector multiply_add(Vector x, Vector y, Vector sum) {
  return x * y + sum;
}

PORTABLE float total(Vector x) {
  return (x[0] + x[2]) + (x[1] + x[3]);
}

#include "backend/cpu/gemm/dots_loops.h"

const DotsKernel dots_portable = {.name = "dots, portable", .few_rows = 8, .run_panels = run_panels};
