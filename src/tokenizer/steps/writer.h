// How a step writes a changed copy of a piece. To keep the origins, it says how many characters of the source
// each thing that it writes takes the place of. The rules are those of `tokenizers`, so that offsets agree.
#ifndef TYCHO_TOKENIZER_STEPS_WRITER_H
#define TYCHO_TOKENIZER_STEPS_WRITER_H

#include "tokenizer/steps/step.h"

typedef struct Writer {
  Step *step;
  Job *job;
  const Piece *source;
  size_t read;  // the bytes of the source that are accounted for, if it has origins
} Writer;

static inline Writer writer_begin(Step *step, Job *job, const Piece *source) {
  step->written.size = step->origins.size = 0;
  return (Writer){step, job, source, 0};
}

// Writes text whose characters each take the place of one.
tycho_status writer_keep(Writer *writer, Text text);

// Writes text in the place of `taken` characters, with the origin of the first. If it takes none, it shares
// the origin of the character before it.
tycho_status writer_put(Writer *writer, Text text, size_t taken);

// Leaves out as many characters as the text has.
void writer_drop(Writer *writer, Text text);

// Passes the copy on to the next step.
tycho_status writer_end(Writer *writer);

#endif
