// The bytes of a DLPack 1.x tensor, and the numbers in them that Tycho has a use for.
#ifndef TYCHO_IO_DLPACK_FORMAT_H
#define TYCHO_IO_DLPACK_FORMAT_H

#include <stdint.h>

enum { DLPACK_MAJOR = 1, DLPACK_MINOR = 1 };  // 1.1 brought the float8 types
enum { DLPACK_READ_ONLY = 1 };                // among the flags
enum { DLPACK_CPU = 1, DLPACK_CUDA = 2, DLPACK_PINNED = 3, DLPACK_MANAGED = 13 };
enum {
  DLPACK_SIGNED = 0,
  DLPACK_UNSIGNED = 1,
  DLPACK_FLOAT = 2,
  DLPACK_BFLOAT = 4,
  DLPACK_BOOL = 6,
  DLPACK_E4M3 = 10,  // the kind without infinities, as CUDA's is
  DLPACK_E5M2 = 12,
};

typedef struct DLManagedTensorVersioned Tensor;

struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(Tensor *tensor);  // optional

  // Another major version may lay out the rest differently.
  uint64_t flags;
  void *data;
  int32_t device_type, device_index;
  int32_t rank;
  uint8_t type_code, type_bits;
  uint16_t type_lanes;
  int64_t *dims;
  int64_t *strides;  // in elements; NULL for row-major
  uint64_t byte_offset;
};

#endif
