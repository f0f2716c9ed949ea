// A hash table from two numbers to a third. All zero is an empty one, and `free(slots)` ends it.
#ifndef TYCHO_TOKENIZER_TEXT_PAIR_MAP_H
#define TYCHO_TOKENIZER_TEXT_PAIR_MAP_H

#include "tycho/status.h"

typedef struct PairSlot {
  uint32_t left, right;
  uint32_t value;  // 0 in an empty slot
} PairSlot;

typedef struct PairMap {
  PairSlot *slots;
  unsigned bits;  // of a slot's index
} PairMap;

// It never grows by itself: `capacity` is the most pairs that it will hold.
tycho_status pair_map_create(PairMap *map, size_t capacity);

// Moves the pairs to a map of twice the size.
tycho_status pair_map_double(PairMap *map);

static inline size_t pair_map_capacity(const PairMap *map) {
  return (size_t)1 << (map->bits - 1);
}

// The pair's slot, or the empty one where it belongs.
static inline PairSlot *pair_map_slot(const PairMap *map, uint32_t left, uint32_t right) {
  size_t index = ((uint64_t)left << 32 | right) * 0x9E3779B97F4A7C15 >> (64 - map->bits);
  for (;; index = (index + 1) & (((size_t)1 << map->bits) - 1)) {
    PairSlot *slot = &map->slots[index];
    if (!slot->value || (slot->left == left && slot->right == right)) return slot;
  }
}

// 0 for a pair that is missing.
static inline uint32_t pair_map_get(const PairMap *map, uint32_t left, uint32_t right) {
  return pair_map_slot(map, left, right)->value;
}

static inline void pair_map_set(PairMap *map, uint32_t left, uint32_t right, uint32_t value) {
  *pair_map_slot(map, left, right) = (PairSlot){left, right, value};
}

#endif
