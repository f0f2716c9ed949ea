// Writing text, and the origin of each byte.
#include "tokenizer/steps/writer.h"

static void skip_characters(Writer *writer, size_t count) {
  Text source = writer->source->text;
  for (; count && writer->read < source.length; count--) next_character(source, &writer->read);
}

static Origin next_origin(const Writer *writer, size_t taken) {
  const Origin *origins = writer->source->origins;
  if (taken && writer->read < writer->source->text.length) return origins[writer->read];
  return writer->read ? origins[writer->read - 1] : (Origin){origins->start, origins->start};
}

static tycho_status add_origins(Writer *writer, size_t length, size_t taken) {
  Origin origin = next_origin(writer, taken);
  for (size_t i = 0; i < length; i++) TRY(BUFFER_PUSH(&writer->step->origins, Origin, origin));
  skip_characters(writer, taken);
  return TYCHO_OK;
}

static tycho_status add_text(Writer *writer, Text text) {
  if (text.length > writer->job->budget) return GROWN_TOO_MUCH();
  writer->job->budget -= text.length;
  return buffer_append_text(&writer->step->written, text);
}

tycho_status writer_keep(Writer *writer, Text text) {
  TRY(add_text(writer, text));
  for (size_t start = 0, stop = 0; writer->source->origins && start < text.length; start = stop) {
    next_character(text, &stop);
    TRY(add_origins(writer, stop - start, 1));
  }
  return TYCHO_OK;
}

tycho_status writer_put(Writer *writer, Text text, size_t taken) {
  TRY(add_text(writer, text));
  return writer->source->origins ? add_origins(writer, text.length, taken) : TYCHO_OK;
}

void writer_drop(Writer *writer, Text text) {
  if (writer->source->origins) skip_characters(writer, count_characters(text));
}

tycho_status writer_end(Writer *writer) {
  Step *step = writer->step;
  const Piece *source = writer->source;
  Piece copy = {buffer_text(&step->written), source->origins ? step->origins.data : NULL, source->is_first};
  return step_pass(step, writer->job, &copy);
}
