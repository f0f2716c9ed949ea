// Reading a JSON object from a file. No string in it holds a zero byte, and it has at most 2,048 levels.
#ifndef TYCHO_FILES_JSON_H
#define TYCHO_FILES_JSON_H

#include <jansson.h>

#include "files/source.h"

// The limit of the safetensors format for its header, which serves for every other JSON too.
enum { MAX_JSON_BYTES = 100000000 };

// Parses a range of the file. `what` names it in messages, and `flags` are jansson's.
tycho_status source_read_json(json_t **object, const Source *source, int64_t offset, int64_t size,
                              const char *what, size_t flags);

// The same for a whole file within the limit, which an editor may have started with a byte order mark.
tycho_status source_read_json_file(json_t **object, const Source *source, const char *what, size_t flags);

// The same by its path. Messages call it "it", to follow that path.
tycho_status read_json_file(json_t **object, const char *path, size_t flags);

#endif
