// Dot products in the NEON of 64-bit ARM.
#include "backend/cpu/gemm/dots.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define TARGET
typedef float32x4_t Vector;
enum { TILE_ROWS = 5 };

PORTABLE Vector load_float16(const void *data) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(data)));
}

PORTABLE Vector load_bfloat16(const void *data) {
  return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(data), 16));
}

PORTABLE Vector multiply_add(Vector x, Vector y, Vector sum) {
  return vfmaq_f32(sum, x, y);
}

PORTABLE float total(Vector x) {
  return vaddvq_f32(x);
}

#include "backend/cpu/gemm/dots_loops.h"

const DotsKernel dots_neon = {.name = "dots, NEON", .few_rows = 16, .run_panels = run_panels};
#endif
