// Chunked copies through the pinned pool, which hands a chunk out again as soon as its copy has ended.
#include "ops/copy/staging.h"

#include <string.h>

#include "core/current_capture.h"
#include "core/lock.h"
#include "ops/cast.h"

enum { SMALLEST_CHUNK = 512, CHUNK_BYTES = 8 << 20, CHUNKS_UNDER_CAP = 8, MAX_BYTES_IN_FLIGHT = 256 << 20 };

// Walks over `total` bytes with a pinned buffer for each chunk.
typedef struct Chunks {
  int64_t total, offset;
  View buffer;
} Chunks;

static bool has_more(const Chunks *chunks) {
  return chunks->offset + layout_count(&chunks->buffer.layout) < chunks->total;
}

static Chunks chunks_of(const View *view, tycho_device *device) {
  View none = {
      .layout = {.dtype = TYCHO_UINT8, .shape = shape_flat(0)}, .device = device, .space = TYCHO_SPACE_HOST};
  return (Chunks){.total = layout_count(&view->layout), .buffer = none};
}

static tycho_status allocate_chunk(View *buffer, int64_t size) {
  tycho_shape shape = shape_flat(size);
  return view_allocate(NULL, buffer, &shape, false);
}

// The first chunk sets the size of the others. Under a cap it leaves most of the pool to the program. A graph
// keeps all of the bytes anyway.
static tycho_status begin(Chunks *chunks) {
  if (current_capture()) return allocate_chunk(&chunks->buffer, chunks->total);
  size_t share = tycho_memory_get_stats(chunks->buffer.device, TYCHO_SPACE_HOST).limit / CHUNKS_UNDER_CAP;
  int64_t size = share > CHUNK_BYTES ? CHUNK_BYTES : share < SMALLEST_CHUNK ? SMALLEST_CHUNK : (int64_t)share;
  return allocate_chunk(&chunks->buffer, size < chunks->total ? size : chunks->total);
}

// For a copy that returns before its chunks have arrived.
static tycho_status throttle(const Chunks *chunks) {
  core_lock();
  tycho_status status =
      storage_throttle(&chunks->buffer.device->pools[TYCHO_SPACE_HOST], MAX_BYTES_IN_FLIGHT);
  core_unlock();
  return status;
}

// Once the first chunk has its buffer no later one can lack memory, because it can wait for that buffer.
// So a copy that is refused has written nothing.
static tycho_status advance(Chunks *chunks) {
  View *buffer = &chunks->buffer, fresh = *buffer;
  if (!buffer->storage) return begin(chunks);
  int64_t size = layout_count(&buffer->layout);
  chunks->offset += size;
  if (size > chunks->total - chunks->offset) size = chunks->total - chunks->offset;
  tycho_status status = allocate_chunk(&fresh, size);
  if (status == TYCHO_ERROR_MEMORY) {
    layout_narrow(&buffer->layout, 0, 0, size);
    return view_wait_to_overwrite(buffer);
  }
  if (status) return status;
  storage_release(buffer->storage);
  *buffer = fresh;
  return TYCHO_OK;
}

static View part_of(const View *whole, const Chunks *chunks) {
  View part = *whole;
  layout_narrow(&part.layout, 0, chunks->offset, layout_count(&chunks->buffer.layout));
  return part;
}

static tycho_status send(Op *op, const View *dst, const Chunks *chunks) {
  View part = part_of(dst, chunks);
  return copy_elements(op, &part, &chunks->buffer);
}

static tycho_status fetch(Op *op, Chunks *chunks, const View *src) {
  TRY(advance(chunks));
  View part = part_of(src, chunks);
  return copy_elements(op, &chunks->buffer, &part);
}

tycho_status stage_in(Op *op, const View *dst, const char *src) {
  Chunks chunks = chunks_of(dst, op->stream->device);
  tycho_status status = TYCHO_OK;
  while (!status && has_more(&chunks)) {
    status = throttle(&chunks);
    if (!status) status = advance(&chunks);
    if (status) break;
    memcpy(chunks.buffer.layout.data, src + chunks.offset, layout_nbytes(&chunks.buffer.layout));
    status = send(op, dst, &chunks);
  }
  storage_release(chunks.buffer.storage);
  return status;
}

tycho_status stage_out(Op *op, char *dst, const View *src) {
  Chunks chunks = chunks_of(src, op->stream->device);
  tycho_status status = TYCHO_OK;
  while (!status && has_more(&chunks)) {
    status = fetch(op, &chunks, src);
    if (!status) status = view_wait(&chunks.buffer, false);
    if (!status) memcpy(dst + chunks.offset, chunks.buffer.layout.data, layout_nbytes(&chunks.buffer.layout));
  }
  storage_release(chunks.buffer.storage);
  return status;
}

tycho_status stage_across(Op *dst_op, const View *dst, Op *src_op, const View *src) {
  // Both sides can reach memory that a GPU has pinned.
  tycho_device *device = src_op->stream->device;
  Chunks chunks = chunks_of(src, device->backend->memory_is_hosts ? dst_op->stream->device : device);
  tycho_status status = TYCHO_OK;
  while (!status && has_more(&chunks)) {
    status = throttle(&chunks);
    if (!status) status = fetch(src_op, &chunks, src);
    if (!status) status = send(dst_op, dst, &chunks);
  }
  storage_release(chunks.buffer.storage);
  return status;
}
