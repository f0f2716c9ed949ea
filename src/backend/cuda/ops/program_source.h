// Printing the source of a program.
#ifndef TYCHO_BACKEND_CUDA_PROGRAM_SOURCE_H
#define TYCHO_BACKEND_CUDA_PROGRAM_SOURCE_H

#include "backend/cuda/ops/program.h"

// A program's argument is a list of 64-bit words. It starts with a Divisor for each of `rank` axes, the last
// axis first. An array has its address, and unless it is flat, a stride in bytes for each of those axes.
enum {
  DIVISOR_WORDS = 2,
  MAX_PROGRAM_WORDS =
      DIVISOR_WORDS * TYCHO_MAX_RANK + EXPRESSION_MAX_ARRAYS * (1 + TYCHO_MAX_RANK) + EXPRESSION_MAX_NODES,
};

typedef struct ArrayVariant {
  uint8_t dtype, access;
  uint8_t word;  // its first
  uint8_t node;  // that an output stores
} ArrayVariant;

typedef struct NodeVariant {
  uint8_t kind, dtype, operation, promoted;
  uint8_t operands[ELEMENTWISE_MAX_ARITY];  // a number has its word in the first
  uint8_t literal;                          // unless it is 0, the number's value, which the source spells
} NodeVariant;

// All that the source depends on. Its bytes up to the last node are the key of a kernel, so it has no
// padding.
typedef struct Variant {
  ProgramKernel kernel;
  uint8_t device, rank, word_count, input_count, output_count, node_count;
  uint8_t returned;  // the consumed node, or else any that is stored
  uint8_t is_long;   // positions need 64 bits
  uint8_t is_chained;
  ArrayVariant arrays[EXPRESSION_MAX_ARRAYS];
  NodeVariant nodes[EXPRESSION_MAX_NODES];
} Variant;

// Both texts are the caller's to free.
tycho_status program_print(char **source, char **name, const Variant *variant);

#endif
