// Arrays in files: .npy holds one. .npz, .safetensors, an index of its shards or .gguf holds an archive of
// them.
//
// A file that is bad, or cannot be read or written, gives TYCHO_ERROR_IO. The message starts with its path.
#ifndef TYCHO_IO_H
#define TYCHO_IO_H

#include "tycho/quantized.h"

// Arrays by name, and strings by key, each in the order in which they were added. All text is UTF-8.
// Nothing may be added to an archive while another thread uses it.
typedef struct tycho_archive tycho_archive;

TYCHO_API tycho_status tycho_archive_create(tycho_archive **archive);
TYCHO_API tycho_archive *tycho_archive_retain(tycho_archive *archive);
TYCHO_API void tycho_archive_release(tycho_archive *archive);

// Retains the array and copies the text. Refuses a name or key that is taken, and the name "__metadata__".
TYCHO_API tycho_status tycho_archive_add(tycho_archive *archive, const char *name, tycho_array *array);
TYCHO_API tycho_status tycho_archive_add_metadata(tycho_archive *archive, const char *key, const char *value);

// What these return is borrowed from the archive, or NULL if there is no such entry.
TYCHO_API tycho_array *tycho_archive_find(const tycho_archive *archive, const char *name);
TYCHO_API const char *tycho_archive_name_at(const tycho_archive *archive, size_t position);
TYCHO_API const char *tycho_archive_find_metadata(const tycho_archive *archive, const char *key);
TYCHO_API const char *tycho_archive_key_at(const tycho_archive *archive, size_t position);

// The same for the quantised tensors of a GGUF file, which are apart from its plain arrays.
TYCHO_API tycho_quantized *tycho_archive_find_quantized(const tycho_archive *archive, const char *name);
TYCHO_API const char *tycho_archive_quantized_name_at(const tycho_archive *archive, size_t position);

TYCHO_API size_t tycho_archive_count(const tycho_archive *archive);  // of plain arrays

typedef struct tycho_load_options {
  tycho_device *device;  // NULL: the stream's device, else the default one
  tycho_dtype dtype;     // casts on the device; for named arrays it must be a float, and casts only floats
  const char *name;      // loads only this one of the file's named arrays, as an array
  // Loads only these, as an archive without metadata. With a count of 0 it has nothing but the metadata.
  const char *const *names;
  size_t name_count;
  const int64_t *rows;  // NULL, or with a name the start and the stop of the part of its first axis to load
} tycho_load_options;

// Each array is row-major and owns its storage. These block until the file has been read, and may return
// while the last uploads are still queued. `options` may be NULL.
TYCHO_API tycho_status tycho_array_load(tycho_stream *stream, tycho_array **array, const char *path,
                                        const tycho_load_options *options);
TYCHO_API tycho_status tycho_archive_load(tycho_stream *stream, tycho_archive **archive, const char *path,
                                          const tycho_load_options *options);

// Loads whichever the file holds, and sets the other to NULL. A quantised tensor comes in an archive, also
// by `name`.
TYCHO_API tycho_status tycho_file_load(tycho_stream *stream, tycho_array **array, tycho_archive **archive,
                                       const char *path, const tycho_load_options *options);

typedef struct tycho_file_entry {
  const char *name;  // NULL in a .npy file
  tycho_dtype dtype;
  tycho_shape shape;
  const char *problem;       // NULL, or why this array cannot be loaded. It then has no dtype and no shape
  const char *quantization;  // NULL, or the GGUF type of a quantised tensor, such as "Q4_K"
} tycho_file_entry;

// Reads only the headers. The entries are in the order of their data, in one block that the caller `free`s.
TYCHO_API tycho_status tycho_file_list_arrays(tycho_file_entry **entries, size_t *count, const char *path);

typedef struct tycho_save_options {
  bool compress;  // deflates a .npz file
} tycho_save_options;

// The path ends in .npy for an array, and in .safetensors or .npz for an archive. These block until the file
// is on disk, and replace an old one atomically. An array on another device than `stream` uses its default
// stream. `options` may be NULL.
TYCHO_API tycho_status tycho_array_save(tycho_stream *stream, const char *path, const tycho_array *array);
TYCHO_API tycho_status tycho_archive_save(tycho_stream *stream, const char *path,
                                          const tycho_archive *archive, const tycho_save_options *options);

// Writes bytes of the host's own in the same way, to a file of any name.
TYCHO_API tycho_status tycho_file_save(const char *path, const void *bytes, size_t size);

#endif
