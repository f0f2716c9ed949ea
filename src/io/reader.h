// Filling a buffer from a file in the background. The thread makes no call into Tycho or CUDA.
#ifndef TYCHO_IO_READER_H
#define TYCHO_IO_READER_H

#include <pthread.h>
#include <semaphore.h>

#include "files/source.h"
#include "io/stored.h"

// A run of a stored array's elements, and its place in the buffer.
typedef struct Piece {
  const Stored *stored;
  int64_t position, length, buffer_offset;
} Piece;

enum { MAX_PIECES = 256 };

// The fields down to `piece_count` are the job. They belong to the thread between `start` and `finish`.
typedef struct Reader {
  const Source *source;
  char *buffer;
  Piece pieces[MAX_PIECES];
  int piece_count;
  int failure;  // a code for source_failure
  bool threaded, busy;
  pthread_t thread;
  sem_t started, finished;
} Reader;

// Gives a zeroed reader its thread, if the system has one to spare. Without it, `start` does the reading.
void reader_spawn(Reader *reader);

void reader_start(Reader *reader);

// Waits for the job, if there is one, and returns its failure or 0. The elements are then little-endian.
int reader_finish(Reader *reader);

// Ends the thread of a reader that is not busy.
void reader_close(Reader *reader);

#endif
