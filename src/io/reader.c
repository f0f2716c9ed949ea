// A reader's thread and its job.
#include "io/reader.h"

#include "base/dtype.h"
#include "base/thread.h"

static void swap_bytes(char *elements, int64_t count, int64_t size) {
  for (char *element = elements; element < elements + count * size; element += size) {
    for (char *low = element, *high = element + size - 1; low < high; low++, high--) {
      char byte = *low;
      *low = *high;
      *high = byte;
    }
  }
}

static int read_pieces(const Reader *reader) {
  for (const Piece *piece = reader->pieces; piece < reader->pieces + reader->piece_count; piece++) {
    const Stored *stored = piece->stored;
    int64_t size = dtype_size(stored->dtype);
    char *elements = reader->buffer + piece->buffer_offset;
    int failure = source_try_read(reader->source, elements, stored->offset + piece->position * size,
                                  (size_t)(piece->length * size));
    if (failure) return failure;
    if (stored->big_endian) swap_bytes(elements, piece->length, size);
  }
  return 0;
}

// Being started without a job ends the thread.
static void *work(void *argument) {
  Reader *reader = argument;
  for (semaphore_take(&reader->started); reader->busy; semaphore_take(&reader->started)) {
    reader->failure = read_pieces(reader);
    sem_post(&reader->finished);
  }
  return NULL;
}

static void destroy_semaphores(Reader *reader) {
  sem_destroy(&reader->started);
  sem_destroy(&reader->finished);
}

void reader_spawn(Reader *reader) {
  sem_init(&reader->started, 0, 0);
  sem_init(&reader->finished, 0, 0);
  reader->threaded = thread_start(&reader->thread, work, reader) == 0;
  if (!reader->threaded) destroy_semaphores(reader);
}

void reader_start(Reader *reader) {
  reader->busy = true;
  if (reader->threaded) {
    sem_post(&reader->started);
  } else {
    reader->failure = read_pieces(reader);
  }
}

int reader_finish(Reader *reader) {
  if (!reader->busy) return 0;
  if (reader->threaded) semaphore_take(&reader->finished);
  reader->busy = false;
  return reader->failure;
}

void reader_close(Reader *reader) {
  if (!reader->threaded) return;
  sem_post(&reader->started);
  pthread_join(reader->thread, NULL);
  destroy_semaphores(reader);
}
