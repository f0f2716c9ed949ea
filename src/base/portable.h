// For the functions that C and CUDA kernels share, so that both backends compute the same bits.
#ifndef TYCHO_BASE_PORTABLE_H
#define TYCHO_BASE_PORTABLE_H

// Inlining is forced so that a constant dtype argument removes the switch on it.
#ifdef __CUDACC__
#define PORTABLE static __host__ __device__ __forceinline__
#define PORTABLE_CONSTEXPR PORTABLE constexpr
#else
#define PORTABLE static inline __attribute__((always_inline, unused))
#define PORTABLE_CONSTEXPR PORTABLE
#endif

#endif
