// A ring of pinned chunks, each with a reader, because one thread reads far slower than a GPU uploads.
//
// The calling thread walks the ring. It queues the upload of one chunk, then waits for that of the chunk
// before and has it refilled, so the device always has a copy to do and the other readers are all at work.
// It alone calls the backend: a borrowed stream can mean something else on another thread.
#include "io/upload.h"

#include <stdlib.h>

#include "base/dtype.h"
#include "base/shape.h"
#include "base/status.h"
#include "io/chunks.h"
#include "io/reader.h"
#include "tycho/copy.h"
#include "tycho/ops.h"

enum {
  MAX_SLOTS = 12,
  USES_PER_SLOT = 4,  // pinning a chunk takes about as long as filling it, so it has to be reused
};

typedef struct Slot {
  tycho_array *chunk;  // NULL until it is first needed, so that pinning overlaps reading
  Reader reader;
} Slot;

struct Upload {
  Destination to;
  tycho_array *blocks;  // the bytes of the quantised tensor that is under way
  int64_t total;
  const Source *source;
  const Stored *next, *end;  // what no reader has been given yet starts at `position` of `next`
  int64_t position;
  int slot_count;
  Slot slots[];
};

tycho_status upload_open(Upload **upload, const Destination *destination, int64_t total, bool sequential) {
  int64_t count = sequential || total <= CHUNK_BYTES ? 1 : 2 + total / CHUNK_BYTES / USES_PER_SLOT;
  if (count > MAX_SLOTS) count = MAX_SLOTS;
  Upload *result = calloc(1, sizeof *result + (size_t)count * sizeof(Slot));
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (Upload){.to = *destination, .total = total, .slot_count = (int)count};
  *upload = result;
  return TYCHO_OK;
}

void upload_close(Upload *upload) {
  for (int i = 0; i < upload->slot_count; i++) {
    reader_close(&upload->slots[i].reader);
    tycho_array_release(upload->slots[i].chunk);
  }
  tycho_array_release(upload->blocks);
  free(upload);
}

// Fortran order is the row-major order of the reversed axes.
static bool is_reversed(const Stored *stored) {
  return stored->fortran_order && stored->shape.rank > 1;
}

static int64_t count_in_file(const Stored *stored) {
  return stored->blocks ? stored->nbytes : shape_count(&stored->shape);
}

// The shape, and the view of the destination, whose row-major order is the order of the file.
static tycho_shape shape_in_file(const Stored *stored) {
  if (!is_reversed(stored)) return shape_flat(count_in_file(stored));
  tycho_shape shape = stored->shape;
  for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = stored->shape.dims[shape.rank - 1 - axis];
  return shape;
}

static tycho_status view_in_file(tycho_array **view, const Stored *stored, const tycho_array *array) {
  if (!is_reversed(stored)) return flatten_if_possible(view, array);
  int64_t axes[TYCHO_MAX_RANK];
  int rank = stored->shape.rank;
  for (int axis = 0; axis < rank; axis++) axes[axis] = rank - 1 - axis;
  return tycho_array_permute(view, array, axes, rank);
}

static bool has_more(Upload *upload) {
  while (upload->next < upload->end && upload->position == count_in_file(upload->next)) {
    upload->next++;
    upload->position = 0;
  }
  return upload->next < upload->end;
}

static void assign_pieces(Upload *upload, Reader *reader, int64_t capacity) {
  reader->piece_count = 0;
  for (int64_t used = 0; reader->piece_count < MAX_PIECES && has_more(upload);) {
    int64_t size = (int64_t)tycho_dtype_size(upload->next->dtype), room = (capacity - used) / size;
    if (room == 0) break;
    tycho_shape shape = shape_in_file(upload->next);
    int64_t length = piece_length(&shape, upload->position, room);
    reader->pieces[reader->piece_count++] = (Piece){upload->next, upload->position, length, used};
    upload->position += length;
    used += length * size;
  }
}

// Only the first chunk is necessary. The ring ends where pinned memory does.
static tycho_status equip(Upload *upload, Slot *slot) {
  tycho_status status = slot == upload->slots
                            ? chunk_create_fitting(&slot->chunk, upload->to.device, upload->total)
                            : chunk_create(&slot->chunk, upload->to.device, CHUNK_BYTES);
  if (status == TYCHO_ERROR_MEMORY && slot != upload->slots) {
    upload->slot_count = (int)(slot - upload->slots);
    return TYCHO_OK;
  }
  if (!status && upload->slot_count > 1) reader_spawn(&slot->reader);
  return status;
}

static tycho_status refill(Upload *upload, Slot *slot) {
  if (slot->reader.busy || !has_more(upload)) return TYCHO_OK;
  TRY(slot->chunk ? tycho_array_synchronize(slot->chunk) : equip(upload, slot));
  if (!slot->chunk) return TYCHO_OK;
  slot->reader.source = upload->source;
  slot->reader.buffer = tycho_array_data(slot->chunk);
  assign_pieces(upload, &slot->reader, tycho_array_count(slot->chunk));
  reader_start(&slot->reader);
  return TYCHO_OK;
}

// A cast goes through device memory of the size of the piece, which the pool reuses for the next one.
static tycho_status deliver(const Upload *upload, tycho_array *dst, const tycho_array *bytes,
                            tycho_dtype stored_dtype) {
  if (tycho_array_dtype(dst) == stored_dtype) return tycho_array_copy(upload->to.stream, dst, bytes);
  tycho_array *uncast = NULL;
  tycho_array_options options = {.device = upload->to.device};
  TRY(tycho_array_create(upload->to.stream, &uncast, tycho_array_shape(dst), stored_dtype, &options));
  tycho_status status = tycho_array_copy(upload->to.stream, uncast, bytes);
  if (!status) status = tycho_array_cast(upload->to.stream, &dst, uncast, tycho_array_dtype(dst));
  tycho_array_release(uncast);
  return status;
}

static tycho_status send_piece(const Upload *upload, const tycho_array *chunk, const Piece *piece) {
  tycho_array *whole = NULL, *dst = NULL, *bytes = NULL;
  int64_t end = piece->buffer_offset + piece->length * dtype_size(piece->stored->dtype);
  tycho_status status =
      view_in_file(&whole, piece->stored, piece->stored->blocks ? upload->blocks : piece->stored->array);
  if (!status) status = piece_view(&dst, whole, piece->position, piece->length);
  if (!status) status = tycho_array_slice(&bytes, chunk, 0, piece->buffer_offset, end, 1);
  if (!status) status = deliver(upload, dst, bytes, piece->stored->dtype);
  tycho_array_release(bytes);
  tycho_array_release(dst);
  tycho_array_release(whole);
  return status;
}

static tycho_status send_blocks(Upload *upload, const tycho_array *chunk, const Piece *piece) {
  tycho_shape shape = shape_in_file(piece->stored);
  tycho_array_options options = {.device = upload->to.device};
  if (!upload->blocks)
    TRY(tycho_array_create(upload->to.stream, &upload->blocks, &shape, TYCHO_UINT8, &options));
  TRY(send_piece(upload, chunk, piece));
  if (piece->position + piece->length < piece->stored->nbytes) return TYCHO_OK;
  TRY(upload->to.take_blocks(upload->to.context, piece->stored, upload->blocks));
  tycho_array_release(upload->blocks);
  upload->blocks = NULL;
  return TYCHO_OK;
}

static tycho_status send(Upload *upload, Slot *slot) {
  Reader *reader = &slot->reader;
  if (!reader->busy) return TYCHO_OK;
  int code = reader_finish(reader);
  if (code) return source_failure(code);
  for (const Piece *piece = reader->pieces; piece < reader->pieces + reader->piece_count; piece++)
    TRY(piece->stored->blocks ? send_blocks(upload, slot->chunk, piece)
                              : send_piece(upload, slot->chunk, piece));
  return TYCHO_OK;
}

static tycho_status circulate(Upload *upload) {
  Slot *slots = upload->slots;
  for (int i = 0; i < upload->slot_count; i++) TRY(refill(upload, &slots[i]));
  int count = upload->slot_count;
  for (int i = 0; slots[i].reader.busy || has_more(upload); i = (i + 1) % count) {
    TRY(send(upload, &slots[i]));
    TRY(refill(upload, &slots[(i + count - 1) % count]));
  }
  return TYCHO_OK;
}

tycho_status upload_file(Upload *upload, const Source *source, const Stored *stored, size_t count) {
  upload->source = source;
  upload->next = stored;
  upload->end = stored + count;
  upload->position = 0;
  tycho_status status = circulate(upload);
  // After a failure, readers are still using the file and their chunks.
  for (int i = 0; i < upload->slot_count; i++) (void)reader_finish(&upload->slots[i].reader);
  return status;
}
