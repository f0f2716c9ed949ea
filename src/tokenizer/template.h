// What the file's "post_processor" does to one sequence: it puts ids before and after.
#ifndef TYCHO_TOKENIZER_TEMPLATE_H
#define TYCHO_TOKENIZER_TEMPLATE_H

#include "tokenizer/buffer.h"
#include "tokenizer/settings.h"

typedef struct Template {
  Buffer before, after;
  bool is_set;
} Template;

tycho_status template_load(Template *template, const Json *settings);
void template_free(Template *template);

#endif
