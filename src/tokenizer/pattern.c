// Searching, with PCRE2.
#include "tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "files/text.h"
#include "tokenizer/dialect.h"

// What one search may use. It grows with the text, so that only a pattern that runs away meets it.
enum { BASE_STEPS = 10000000, STEPS_PER_BYTE = 64, BASE_STACK = 1 << 20, STACK_PER_BYTE = 256 };
#define MAX_STACK ((size_t)1 << 30)

// Translating can make a pattern hundreds of times as long.
enum { MAX_SOURCE_BYTES = 16384 };

struct Pattern {
  pcre2_code *code;
  pcre2_match_data *match;
  pcre2_match_context *limits;
};

static size_t at_most(size_t value, size_t limit) {
  return value < limit ? value : limit;
}

static Excerpt describe(int error) {
  Excerpt message = {""};
  pcre2_get_error_message(error, (PCRE2_UCHAR *)message.text, sizeof message.text);
  return message;
}

static tycho_status compile(Pattern *pattern, Text source, uint32_t options) {
  pcre2_compile_context *context = pcre2_compile_context_create(NULL);
  if (!context) return OUT_OF_HOST_MEMORY();
  pcre2_set_newline(context, PCRE2_NEWLINE_LF);
  int error;
  size_t offset;
  pattern->code = pcre2_compile((PCRE2_SPTR)source.bytes, source.length, options, &error, &offset, context);
  pcre2_compile_context_free(context);
  if (!pattern->code && error == PCRE2_ERROR_HEAP_FAILED) return OUT_OF_HOST_MEMORY();
  if (!pattern->code) return FAIL(UNSUPPORTED, "the pattern does not compile: %s", describe(error).text);
  // Where machine code cannot be made, PCRE2 interprets.
  (void)pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
  pattern->match = pcre2_match_data_create(1, NULL);
  pattern->limits = pcre2_match_context_create(NULL);
  return pattern->match && pattern->limits ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

static tycho_status compile_regex(Pattern *pattern, const char *source) {
  Buffer translated = {0};
  tycho_status status = translate_pattern(&translated, source);
  if (!status) status = compile(pattern, buffer_text(&translated), PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE);
  buffer_free(&translated);
  return status;
}

tycho_status pattern_create(Pattern **pattern, const char *source, bool is_regex) {
  if (strlen(source) > MAX_SOURCE_BYTES)
    return FAIL(UNSUPPORTED, "the pattern has %zu bytes, and the limit is %d", strlen(source),
                MAX_SOURCE_BYTES);
  Pattern *created = calloc(1, sizeof *created);
  if (!created) return OUT_OF_HOST_MEMORY();
  tycho_status status = is_regex ? compile_regex(created, source)
                                 : compile(created, text_of(source), PCRE2_UTF | PCRE2_LITERAL);
  if (status) pattern_free(created);
  *pattern = status ? NULL : created;
  return status;
}

void pattern_free(Pattern *pattern) {
  if (!pattern) return;
  pcre2_code_free(pattern->code);
  pcre2_match_data_free(pattern->match);
  pcre2_match_context_free(pattern->limits);
  free(pattern);
}

// PCRE2's own check of UTF-8 would read the rest of the text again for each match.
static int search(Pattern *pattern, Text text, size_t from) {
  return pcre2_match(pattern->code, (PCRE2_SPTR)text.bytes, text.length, from, PCRE2_NO_UTF_CHECK,
                     pattern->match, pattern->limits);
}

// A repeated group takes stack for each turn, and the default is 32 KiB.
static int search_on_large_stack(Pattern *pattern, Text text, size_t from) {
  size_t size = at_most(BASE_STACK + STACK_PER_BYTE * text.length, MAX_STACK);
  pcre2_jit_stack *stack = pcre2_jit_stack_create(BASE_STACK, size, NULL);
  if (!stack) return PCRE2_ERROR_NOMEMORY;
  pcre2_jit_stack_assign(pattern->limits, NULL, stack);
  int result = search(pattern, text, from);
  pcre2_jit_stack_assign(pattern->limits, NULL, NULL);
  pcre2_jit_stack_free(stack);
  return result;
}

tycho_status pattern_find(Pattern *pattern, bool *found, Range *match, Text text, size_t from) {
  pcre2_set_match_limit(pattern->limits,
                        (uint32_t)at_most(BASE_STEPS + STEPS_PER_BYTE * text.length, UINT32_MAX));
  int result = search(pattern, text, from);
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = search_on_large_stack(pattern, text, from);
  *found = result >= 0;
  if (*found) {
    const size_t *bounds = pcre2_get_ovector_pointer(pattern->match);
    *match = (Range){bounds[0], bounds[1]};
  }
  if (*found || result == PCRE2_ERROR_NOMATCH) return TYCHO_OK;
  if (result == PCRE2_ERROR_NOMEMORY) return OUT_OF_HOST_MEMORY();
  return FAIL(UNSUPPORTED, "the pre-tokenizer's pattern backtracks too much on this text: %s",
              describe(result).text);
}
