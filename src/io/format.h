// Telling what a file is from its first bytes.
#ifndef TYCHO_IO_FORMAT_H
#define TYCHO_IO_FORMAT_H

#include "files/source.h"

typedef enum Format { FORMAT_NPY, FORMAT_NPZ, FORMAT_SAFETENSORS, FORMAT_INDEX, FORMAT_GGUF } Format;

#define CONVERT_PICKLE                                                                         \
  "which is never loaded because it can run code; if you trust it, convert it in Python with " \
  "safetensors.torch.save_file or numpy.save"

// Refuses any other file, saying what it is instead. The path counts only where the content is not decisive.
tycho_status format_detect(Format *format, const Source *source, const char *path);

#endif
