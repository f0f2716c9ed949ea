// DLPack's element types, and the options of both directions.
#include "io/dlpack/dlpack.h"

#include "base/status.h"
#include "core/stream.h"

static const uint8_t TYPE_CODES[] = {
    [TYCHO_FLOAT64] = DLPACK_FLOAT,   [TYCHO_FLOAT32] = DLPACK_FLOAT,    [TYCHO_FLOAT16] = DLPACK_FLOAT,
    [TYCHO_BFLOAT16] = DLPACK_BFLOAT, [TYCHO_FLOAT8_E4M3] = DLPACK_E4M3, [TYCHO_FLOAT8_E5M2] = DLPACK_E5M2,
    [TYCHO_INT8] = DLPACK_SIGNED,     [TYCHO_INT16] = DLPACK_SIGNED,     [TYCHO_INT32] = DLPACK_SIGNED,
    [TYCHO_INT64] = DLPACK_SIGNED,    [TYCHO_UINT8] = DLPACK_UNSIGNED,   [TYCHO_UINT16] = DLPACK_UNSIGNED,
    [TYCHO_UINT32] = DLPACK_UNSIGNED, [TYCHO_UINT64] = DLPACK_UNSIGNED,  [TYCHO_BOOL] = DLPACK_BOOL,
};

void dlpack_set_dtype(Tensor *tensor, tycho_dtype dtype) {
  tensor->type_code = TYPE_CODES[dtype];
  tensor->type_bits = (uint8_t)(8 * dtype_size(dtype));
  tensor->type_lanes = 1;
}

tycho_status dlpack_get_dtype(tycho_dtype *dtype, const Tensor *tensor) {
  if (tensor->type_lanes != 1) {
    return FAIL(UNSUPPORTED, "the tensor's elements must have 1 lane, got %d", tensor->type_lanes);
  }
  for (*dtype = TYCHO_FLOAT64; *dtype < sizeof TYPE_CODES; ++*dtype) {
    if (TYPE_CODES[*dtype] == tensor->type_code && 8 * dtype_size(*dtype) == tensor->type_bits)
      return TYCHO_OK;
  }
  return FAIL(UNSUPPORTED,
              "the tensor's elements must be of one of Tycho's dtypes, got type code %d with %d bits",
              tensor->type_code, tensor->type_bits);
}

tycho_status dlpack_complete(tycho_dlpack_options *complete, const tycho_dlpack_options *options,
                             const tycho_stream *stream, tycho_device *fallback) {
  *complete = options ? *options : (tycho_dlpack_options){0};
  if ((unsigned)complete->access > TYCHO_DLPACK_WRITABLE) {
    return FAIL(ARGUMENT, "access must be a tycho_dlpack_access, got %d", (int)complete->access);
  }
  if (!complete->device && !stream) complete->device = fallback;
  return device_or_default(&complete->device, stream);
}

void tycho_dlpack_release(Tensor *tensor) {
  if (tensor && tensor->deleter) tensor->deleter(tensor);
}
