// Streaming stored arrays from files to a device.
#ifndef TYCHO_IO_UPLOAD_H
#define TYCHO_IO_UPLOAD_H

#include "files/source.h"
#include "io/stored.h"

typedef struct Upload Upload;

typedef struct Destination {
  tycho_stream *stream;
  tycho_device *device;
  // Borrows the bytes of a quantised tensor, on the device, once their copy is queued. So only one tensor at
  // a time takes memory twice.
  tycho_status (*take_blocks)(void *context, const Stored *stored, const tycho_array *bytes);
  void *context;
} Destination;

// Sizes the staging for `total` bytes, which may come from several files. A `sequential` upload reads in
// order, on the calling thread.
tycho_status upload_open(Upload **upload, const Destination *destination, int64_t total, bool sequential);

// Queues the copy of each plain stored array into its `array`, cast to that one's dtype. It is done with the
// file when it returns.
tycho_status upload_file(Upload *upload, const Source *source, const Stored *stored, size_t count);

// Does not wait for the device.
void upload_close(Upload *upload);

#endif
