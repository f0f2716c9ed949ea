// Putting 32 codes into the order of bits of backend/quantized.h, faster than its accessors do.
#ifndef TYCHO_BACKEND_CPU_OPS_BLOCKS_H
#define TYCHO_BACKEND_CPU_OPS_BLOCKS_H

#include "backend/quantized.h"

// The codes are bytes in the order of their columns.
PORTABLE QuantizedBlock block_of_codes(int bits, const uint64_t codes[QUANTIZED_BLOCK / 8]) {
  typedef uint64_t Pair __attribute__((vector_size(16)));
  typedef uint8_t Bytes __attribute__((vector_size(16)));
  typedef uint16_t Shorts __attribute__((vector_size(16)));
  QuantizedBlock block = {{0}, {0}};
  if (bits == 8) {
    for (int64_t half = 0; half < 2; half++) {
      Shorts both = __builtin_shufflevector((Shorts)(Pair){codes[2 * half], 0},
                                            (Shorts)(Pair){codes[2 * half + 1], 0}, 0, 8, 1, 9, 2, 10, 3, 11);
      memcpy(block.codes + 4 * half, &both, sizeof both);
    }
    return block;
  }
  uint32_t high[4];
  for (int shift = 0; shift <= 4; shift += 4) {
    Pair even = (Pair){codes[0], codes[2]} >> shift & 0x0F0F0F0F0F0F0F0F,
         odd = (Pair){codes[1], codes[3]} >> shift & 0x0F0F0F0F0F0F0F0F;
    Pair halves = even | odd << 4;
    Bytes both = __builtin_shufflevector((Bytes)halves, (Bytes)(Pair){halves[1], 0}, 0, 16, 1, 17, 2, 18, 3,
                                         19, 4, 20, 5, 21, 6, 22, 7, 23);
    memcpy(shift ? high : block.codes, &both, sizeof both);
  }
  if (bits == 5) block.high[0] = high[0] | high[1] << 1 | high[2] << 2 | high[3] << 3;
  if (bits == 6) block.high[0] = high[0] | high[1] << 2, block.high[1] = high[2] | high[3] << 2;
  return block;
}

#endif
