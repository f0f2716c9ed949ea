// The keys of backend/order.h, on the host.
#ifndef TYCHO_BACKEND_CPU_KEYS_H
#define TYCHO_BACKEND_CPU_KEYS_H

#include "backend/cpu/ops/sizes.h"
#include "backend/order.h"

// The sign is applied by arithmetic, since a branch on it would be mispredicted half of the time.
PORTABLE uint64_t ordering_key(const Ordering *ordering, uint64_t bits) {
  bits ^= ordering->flip;
  uint64_t magnitude = bits & ~ordering->sign, negative = 0 - ((bits & ordering->sign) >> 63);
  uint64_t key = ordering->zero + ((magnitude ^ negative) - negative);
  return magnitude > ordering->largest ? ordering->special_key : key;
}

PORTABLE bool ordering_is_special(const Ordering *ordering, uint64_t bits) {
  return (bits & ~ordering->sign) > ordering->largest;
}

// The element as it is stored in a result.
PORTABLE uint64_t ordering_canonical(const Ordering *ordering, uint64_t bits) {
  return ordering_is_special(ordering, bits) ? ordering->special_canonical : bits;
}

#endif
