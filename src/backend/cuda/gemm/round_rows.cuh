// Rounding the activations of a product to E4M3, after an optional norm. A team keeps its row in shared
// memory, so it is read once, and a fused norm or expression never stores the row.
#ifndef TYCHO_BACKEND_CUDA_ROUND_ROWS_CUH
#define TYCHO_BACKEND_CUDA_ROUND_ROWS_CUH

#include "backend/cuda/gemm/dequantize.cuh"
#include "backend/cuda/gemm/round_rows.h"
#include "backend/cuda/ops/norm_kernel.cuh"

namespace rounding {

static_assert(ROUNDING_THREADS == THREADS);

// Neighbouring threads take neighbouring rows of weights, and each a sector's worth of their scales.
inline __device__ void gather_weight_scales(const RoundingTask &task, int block) {
  int item = block * THREADS + threadIdx.x, row = item % task.weight_rows,
      first = item / task.weight_rows * GATHERED_TOGETHER;
  QuantizedRow weights = task.weights;
  weights.data += row * task.weight_pitch;
#pragma unroll 1
  for (int group = first; group < min(first + GATHERED_TOGETHER, task.groups); group++) {
    const char *entry = quantized_group_at(&weights, weights.layout.group ? group : 0);
    task.weight_scales[int64_t{group} * task.weight_rows + row] =
        quantized_number(weights.layout.scale_dtype, entry);
  }
}

using Pairs = Vector<uint32_t, ROUNDING_LANES / 2>;

// The bits of the largest magnitude. Those of floats without a sign are ordered as integers, with NaN last.
inline __device__ uint32_t largest_bits(Pairs pairs) {
  uint32_t both = 0;
  for (uint32_t pair : pairs.lanes) both = __vmaxu2(both, pair & 0x7fff7fff);
  return max(both & 0xffff, both >> 16);
}

// A row of zeros still needs a scale with a finite inverse.
template <class T>
__device__ float scale_for(uint32_t largest) {
  constexpr float LARGEST_CODE = 448, SMALLEST_SCALE = 0x1p-120F;
  float scale = floats_of<T>(largest).x / LARGEST_CODE;
  return scale < SMALLEST_SCALE ? SMALLEST_SCALE : scale;
}

// Two neighbouring lanes have 16 columns, whose pairs alternate in memory: see quantized_code_bit. Returns
// this lane's half of those bytes. The whole warp calls it.
template <class T>
__device__ uint2 codes_of(Pairs pairs, float inverse) {
  auto two_codes = [&](int i) -> uint32_t {
    float2 values = floats_of<T>(pairs.lanes[i]);
    uint16_t codes;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;"
        : "=h"(codes)
        : "f"(values.y * inverse), "f"(values.x * inverse));
    return codes;
  };
  uint32_t low = two_codes(0) | two_codes(1) << 16, high = two_codes(2) | two_codes(3) << 16;
  bool is_odd = threadIdx.x % 2;
  uint32_t theirs = shuffle_xor(is_odd ? low : high, 1);
  uint32_t first = is_odd ? theirs : low, second = is_odd ? high : theirs;
  return {__byte_perm(first, second, 0x5410), __byte_perm(first, second, 0x7632)};
}

// A thread has every `lanes`th pack of its row, and reads TOGETHER of them at a time. Rolled loops keep the
// code of a costly expression small, and leave registers for many warps.
template <class Pack, int TOGETHER, class Source = InMemory>
__global__ void __launch_bounds__(THREADS, Source::PACK_BYTES > 2 * VECTOR_BYTES ? 2 : 5)
    round_rows(const __grid_constant__ Source source, const __grid_constant__ RoundingTask task) {
  using T = ElementOf<Pack>;
  extern __shared__ Pairs all_packs[];
  Pairs *held = all_packs + threadIdx.x;  // THREADS apart
  const Layout &x = task.input.x;
  int k = x.shape.dims[1], lanes = task.lanes;
  Division division(x.shape.dims[0], lanes, false);
  source.enter();
  if (blockIdx.x >= division.groups) return gather_weight_scales(task, blockIdx.x - division.groups);
  Team team(division);
  int left = team.idle ? 0 : k / ROUNDING_LANES - team.lane;
  auto *first = reinterpret_cast<const Pack *>(x.data + team.row * x.strides[0] * sizeof(T)) + team.lane;
  uint32_t largest = 0;
  auto hold = [&](int i, Pack pack) {
    held[i * THREADS] = same_bits<Pairs>(pack);
    largest = max(largest, largest_bits(same_bits<Pairs>(pack)));
  };
#pragma unroll 1
  for (int i = 0; i < task.packs; i += TOGETHER) {
    Pack packs[TOGETHER];
    source.read(
        packs, first + i * lanes, lanes, [&](int j) { return (i + j) * lanes < left; }, T{});
#pragma unroll
    for (int j = 0; j < TOGETHER; j++) {
      if (i + j < task.packs) hold(i + j, packs[j]);
    }
  }
  if (task.normalizes) {
    auto each_pack = [&](auto visit) {
#pragma unroll 2
      for (int i = 0; i * lanes < left; i++) visit(i, same_bits<Pack>(held[i * THREADS]));
    };
    RowNorm<Pack> norm = measure_row<Pack>(team, task.input, each_pack);
    largest = 0;
    each_pack([&](int i, Pack pack) { hold(i, norm(team.lane + i * lanes, pack)); });
  }

  ActivationRounding rounding = task.weights.layout.activations;
  float scale = task.weights.layout.activation_scale;
  if (rounding == ROUND_BY_TOKEN)
    scale = scale_for<T>(team.merge(largest, [](uint32_t a, uint32_t b) { return max(a, b); }));
  float inverse = 1 / scale;
  constexpr int GROUP_LANES = SCALE_GROUP / ROUNDING_LANES;
#pragma unroll 1
  for (int i = 0; i < task.packs; i++) {
    Pairs pairs = held[i * THREADS];
    if (rounding == ROUND_BY_GROUP) {
      largest = largest_bits(pairs);
      for (int distance = 1; distance < GROUP_LANES; distance *= 2)
        largest = max(largest, shuffle_xor(largest, distance));
      scale = scale_for<T>(largest);
      inverse = 1 / scale;
    }
    uint2 codes = codes_of<T>(pairs, inverse);
    int pack = team.lane + i * lanes, group = pack / GROUP_LANES;
    if (i * lanes >= left) continue;
    reinterpret_cast<uint2 *>(task.codes + team.row * k)[pack] = codes;
    if (pack % GROUP_LANES == 0 && group < task.groups)
      task.scales[group * task.scale_pitch + team.row] = scale;
  }
}

}  // namespace rounding

#endif
