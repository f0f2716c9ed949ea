// The formats that load, and the files that people pass by mistake.
#include "io/format.h"

#include <string.h>

#include "base/prefix.h"
#include "files/gguf_header.h"
#include "files/text.h"
#include "io/npy/npy.h"

#define OLD_GGML "it is a GGML file, of a format that GGUF has replaced; get the model as GGUF"

static const struct {
  const char *magic, *cause;
} MISTAKES[] = {
    {"version https://git-lfs", "it is a Git LFS pointer, not the data; fetch that with `git lfs pull`"},
    {"lmgg", OLD_GGML},
    {"fmgg", OLD_GGML},
    {"tjgg", OLD_GGML},
    {"\x89HDF", "it is an HDF5 file; Tycho loads .npy, .npz, .safetensors and .gguf"},
    {"\x1F\x8B", "it is compressed with gzip; unpack it first"},
    {"\xFF\xFE", "it is UTF-16 text; a shard index must be UTF-8"},
    {"\xFE\xFF", "it is UTF-16 text; a shard index must be UTF-8"},
};

static char first_visible(const char *head) {
  head += byte_order_mark_size(head);
  return head[strspn(head, " \t\r\n")];
}

// The low bytes of the header's length can spell any short magic, so this is asked first.
static bool is_safetensors(const char *head) {
  return memcmp(head + 4, "\0\0\0\0", 4) == 0 && first_visible(head + 8) == '{';
}

static bool is_pickle(const char *head, const char *path) {
  if (head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return true;
  return has_extension(path, ".pkl") || has_extension(path, ".pickle");  // the old protocols have no magic
}

static tycho_status refuse_mistakes(const char *head, const char *path) {
  for (size_t i = 0; i < sizeof MISTAKES / sizeof *MISTAKES; i++) {
    if (starts_with(head, MISTAKES[i].magic)) return FAIL(IO, "%s", MISTAKES[i].cause);
  }
  if (is_pickle(head, path)) return FAIL(IO, "it is a pickle, " CONVERT_PICKLE);
  if (first_visible(head) == '<') {
    return FAIL(IO, "it is an HTML or XML page, as a failed download leaves; download the raw file again");
  }
  return TYCHO_OK;
}

tycho_status format_detect(Format *format, const Source *source, const char *path) {
  if (source->size == 0) return FAIL(IO, "the file is empty");
  char head[256] = {0};
  TRY(source_read(source, head, 0,
                  source->size < (int64_t)sizeof head ? (size_t)source->size : sizeof head - 1));
  *format = starts_with(head, NPY_MAGIC) ? FORMAT_NPY : FORMAT_SAFETENSORS;
  if (*format == FORMAT_NPY || is_safetensors(head)) return TYCHO_OK;
  if (starts_with(head, "PK\3\4") || starts_with(head, "PK\5\6")) {
    *format = FORMAT_NPZ;
    return TYCHO_OK;
  }
  if (starts_with(head, GGUF_MAGIC)) {
    *format = FORMAT_GGUF;
    return TYCHO_OK;
  }
  // Text has no zero bytes, and the length of a header has some. The reader says what else is wrong.
  bool named_safetensors = has_extension(path, ".safetensors");
  if (named_safetensors && memcmp(head + 3, "\0\0\0\0\0", 5) == 0) return TYCHO_OK;
  TRY(refuse_mistakes(head, path));
  if (first_visible(head) == '{' || has_extension(path, ".json")) {
    *format = FORMAT_INDEX;
    return TYCHO_OK;
  }
  if (named_safetensors) return TYCHO_OK;
  if (has_extension(path, ".npy")) return FAIL(IO, "it does not start with the magic of a .npy file");
  if (has_extension(path, ".gguf")) return FAIL(IO, "it does not start with the magic of a GGUF file");
  return FAIL(IO,
              "it is neither .npy, .npz, .safetensors, .gguf nor a shard index; convert it to one of them");
}
