// Finishing a product with the steps on attention heads: copies, norms, RoPE, and the writes to a cache.
//
// A thread holds one pack, and the packs of a head lie in neighbouring lanes of one warp. The sums of a norm
// run in the order of norm.cu.
#ifndef TYCHO_BACKEND_CUDA_FINISH_HEADS_CUH
#define TYCHO_BACKEND_CUDA_FINISH_HEADS_CUH

#include "backend/cuda/gemm/finish_packs.cuh"
#include "backend/cuda/gemm/steps.cuh"
#include "backend/cuda/ops/rope.cuh"

template <class T, int N>
class HeadPiece {
 public:
  using Access = Packs<T, N>;
  using Pack = Vector<T, N>;

  // Reads only constants, and writes only a fault.
  __device__ __forceinline__ explicit HeadPiece(const FusedProduct &task) : task(task) {
    unsigned size = task.head_size ? task.head_size : N, heads = (task.n - 1) / size + 1;
    lanes = 1 << (32 - __clz(size / N - 1));
    unsigned thread = blockIdx.x * FINISH_HEADS_THREADS + threadIdx.x, head = thread / lanes;
    element = thread % lanes * N;
    row = head / heads;
    column = head % heads * size + element;
    active = row < task.m && element < size && column < task.n;
    if (active) locate();
  }

  __device__ __forceinline__ void run(const PartialSums &sums) {
    if (active) Access::template products<6>(&pack, task, sums, row, {column});
    if (active && sums.data) Access::store(task.out, row, column, pack);
    store(copied);
    if (task.head_norms[0].range.out.data) normalize();
    if (task.ropes[0].out.data) rotate();
    store(scattered);
  }

 private:
  __device__ __forceinline__ void store(char *address) const {
    if (address) store_vector(reinterpret_cast<Pack *>(address), pack);
  }

  __device__ __forceinline__ void locate() {
    Access::prefetch(task.bias, column);
    copied = find_in_ranges<T>(task.copies, row, column);
#pragma unroll
    for (const FusedNorm &norm : task.head_norms) {
      if (!range_has(&norm.range, column)) continue;
      normed = find_in_range<T>(norm.range, row, column);
      weight = Access::load_shared(norm.weight, element, true, 1.0F);
      bias = Access::load_shared(norm.bias, element, true, -0.0F);
      eps = norm.eps;
      centered = norm.centered;
      plus_one = norm.plus_one;
    }
    rotated = find_in_ranges<T>(task.ropes, row, column);
    int pairs = static_cast<int>(task.angles.pairs);
    turns_pack = rotated && element < 2 * pairs;
    scattered = find_scatter_target<T>(task, row, column, nullptr);
    if (!turns_pack) return;
    find_turns(turns, task.angles, row, [&](int i) {
      return task.angles.interleaved ? (element + i) / 2 : element + i - (element < pairs ? 0 : pairs);
    });
  }

  __device__ float sum_head(float sum) const {
    for (int distance = 1; distance < lanes; distance *= 2) sum += shuffle_xor(sum, distance);
    return sum;
  }

  // All lanes take part in the shuffles, also those of heads that have no norm.
  __device__ __forceinline__ void normalize() {
    auto count = static_cast<float>(task.head_size);
    float mean = 0;
    if (task.head_norms[0].centered || task.head_norms[1].centered) {
      float sum = sum_head(add_values(0, pack));
      if (centered) mean = sum / count;
    }
    float squares = sum_head(active ? add_squares(0, pack, mean) : 0);
    if (!normed) return;
    pack = normalized(pack, mean, norm_scale(squares, count, eps), weight, bias, plus_one);
    store(normed);
  }

  __device__ __forceinline__ void rotate() {
    int pairs = static_cast<int>(task.angles.pairs), distance = element < pairs ? pairs / N : -pairs / N;
    Pack own = pack, partners = shuffle_from(pack, threadIdx.x + distance);
    if (!rotated) return;
#pragma unroll
    for (int i = 0; i < N; i++) {
      bool is_second = task.angles.interleaved ? i % 2 : element >= pairs;
      auto value = static_cast<float>(own.lanes[i]);
      auto partner = static_cast<float>(task.angles.interleaved ? own.lanes[i ^ 1] : partners.lanes[i]);
      float pair[] = {is_second ? partner : value, is_second ? value : partner};
      turns[i].apply(pair);
      pack.lanes[i] = from_float<T>(!turns_pack ? value : is_second ? pair[1] : pair[0]);
    }
    store(rotated);
  }

  const FusedProduct &task;
  int lanes, row, column, element;  // the lanes of a head; `element` is the place in it
  bool active, turns_pack = false, centered = false, plus_one = false;
  float eps = 0;
  char *copied = nullptr, *normed = nullptr, *rotated = nullptr,
       *scattered = nullptr;  // where its steps store
  Pack pack = {}, weight = {}, bias = {};
  Turn turns[N] = {};
};

template <class T, int N>
__global__ void __launch_bounds__(FINISH_HEADS_THREADS, 4)
    finish_heads(const __grid_constant__ FusedProduct task, PartialSums sums, Chaining chaining) {
  enter_chain(chaining);
  HeadPiece<T, N> piece(task);
  await_chain();
  piece.run(sums);
}

#endif
