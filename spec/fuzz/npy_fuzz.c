// The header of a .npy file. One that is accepted says what its text says, fits its file exactly, and is the
// same after being written and read again.
#include "base/shape.h"
#include "harness.h"
#include "io/npy/npy.h"

#define ENDLESS ((int64_t)1 << 60)

static bool read_header(Stored *stored, Image image) {
  Source source = source_of(&image);
  return accepted(npy_read_header(stored, &source), TYCHO_ERROR_IO);
}

static size_t start_of_text(const uint8_t *file) {
  return file[6] == 1 ? 10 : 12;
}

// A header that has only the three keys has one tuple, and digits elsewhere only for the element's size.
static void check_against_text(const Stored *stored, const char *text) {
  const char *opening = strchr(text, '('), *closing = strchr(text, ')');
  int rank = 0, element_size = 0;
  int64_t count = 1;
  for (const char *at = text; *(at += strcspn(at, "0123456789")); at += strspn(at, "0123456789")) {
    int64_t number = strtoll(at, NULL, 10);
    if (at > opening && at < closing) {
      HOLDS(rank < stored->shape.rank && stored->shape.dims[rank++] == number);
      HOLDS(!__builtin_mul_overflow(count, number, &count));
    } else {
      HOLDS(!element_size && (at[-1] == 'f') == tycho_dtype_is_float(stored->dtype));
      element_size = (int)number;
    }
  }
  HOLDS(rank == stored->shape.rank && (size_t)element_size == tycho_dtype_size(stored->dtype));
  HOLDS(stored->nbytes % element_size == 0 && stored->nbytes / element_size == count);
  HOLDS(stored->fortran_order == (strstr(text, "True") != NULL));
  HOLDS(stored->big_endian == (strchr(text, '>') != NULL));
}

static void check_rewritten(const Stored *stored) {
  NpyHeader header;
  OK(npy_format_header(&header, &stored->shape, stored->dtype));
  HOLDS(header.size <= sizeof header.bytes && header.size % 64 == 0);
  Stored again;
  HOLDS(read_header(&again, (Image){(const uint8_t *)header.bytes, header.size, ENDLESS}));
  HOLDS(again.dtype == stored->dtype && shape_equal(&again.shape, &stored->shape));
  HOLDS(again.offset == (int64_t)header.size && again.nbytes == stored->nbytes);
}

static void check_file(Image image) {
  Stored stored, other;
  if (!read_header(&stored, image)) return;
  size_t start = start_of_text(image.bytes);
  char *text = strndup((const char *)image.bytes + start, (size_t)stored.offset - start);
  HOLDS(strlen(text) == (size_t)stored.offset - start);
  check_against_text(&stored, text);
  free(text);
  check_rewritten(&stored);
  int64_t end = stored.offset + stored.nbytes;
  HOLDS(end <= image.file_size && read_header(&other, (Image){image.bytes, image.count, end}));
  HOLDS(!read_header(&other, (Image){image.bytes, image.count, end - 1}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  check_file((Image){data, size, (int64_t)size});
  if (size < 12) return 0;
  // Again with the first line as the header, and with room for any shape.
  size_t start = start_of_text(data);
  const uint8_t *newline = memchr(data + start, '\n', size - start);
  uint32_t length = (uint32_t)(newline ? (size_t)(newline + 1 - data) - start : size - start);
  uint8_t *mended = malloc(size);
  memcpy(mended, data, size);
  memcpy(mended + 8, &length, start - 8);
  check_file((Image){mended, size, ENDLESS});
  free(mended);
  return 0;
}
