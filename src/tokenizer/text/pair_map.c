// Sizing a map of pairs, which stays at most half full.
#include "tokenizer/text/pair_map.h"

#include <stdlib.h>

#include "base/status.h"

tycho_status pair_map_create(PairMap *map, size_t capacity) {
  map->bits = 1;
  while ((size_t)1 << map->bits < 2 * capacity) map->bits++;
  map->slots = calloc((size_t)1 << map->bits, sizeof *map->slots);
  return map->slots ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

tycho_status pair_map_double(PairMap *map) {
  PairMap larger;
  size_t slot_count = (size_t)1 << map->bits;
  TRY(pair_map_create(&larger, slot_count));
  for (const PairSlot *slot = map->slots; slot < map->slots + slot_count; slot++) {
    if (slot->value) pair_map_set(&larger, slot->left, slot->right, slot->value);
  }
  free(map->slots);
  *map = larger;
  return TYCHO_OK;
}
