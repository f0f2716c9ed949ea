// Searching, with PCRE2.
#include "tokenizer/text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "files/text.h"
#include "tokenizer/text/dialect.h"

// What one search may use. It grows with the text, so that only a pattern that runs away meets it.
enum { BASE_STEPS = 10000000, STEPS_PER_BYTE = 64, BASE_STACK = 1 << 20, STACK_PER_BYTE = 256 };
#define MAX_STACK ((size_t)1 << 30)

// Translating can make a pattern hundreds of times as long.
enum { MAX_SOURCE_BYTES = 16384 };

struct Regex {
  pcre2_code *code;
  pcre2_match_data *match;
  pcre2_match_context *limits;
  bool is_machine_code;
};

static size_t at_most(size_t value, size_t limit) {
  return value < limit ? value : limit;
}

static Excerpt describe(int error) {
  Excerpt message = {""};
  pcre2_get_error_message(error, (PCRE2_UCHAR *)message.text, sizeof message.text);
  return message;
}

static tycho_status compile(Regex *regex, Text source) {
  uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE;
  pcre2_compile_context *context = pcre2_compile_context_create(NULL);
  if (!context) return OUT_OF_HOST_MEMORY();
  pcre2_set_newline(context, PCRE2_NEWLINE_LF);
  int error;
  size_t offset;
  regex->code = pcre2_compile((PCRE2_SPTR)source.bytes, source.length, options, &error, &offset, context);
  pcre2_compile_context_free(context);
  if (!regex->code && error == PCRE2_ERROR_HEAP_FAILED) return OUT_OF_HOST_MEMORY();
  if (!regex->code) return FAIL(UNSUPPORTED, "the pattern does not compile: %s", describe(error).text);
  // Where machine code cannot be made, PCRE2 interprets.
  regex->is_machine_code = pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE) == 0;
  regex->match = pcre2_match_data_create(1, NULL);
  regex->limits = pcre2_match_context_create(NULL);
  return regex->match && regex->limits ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

tycho_status regex_create(Regex **regex, const char *source) {
  if (strlen(source) > MAX_SOURCE_BYTES)
    return FAIL(UNSUPPORTED, "the pattern has %zu bytes, and the limit is %d", strlen(source),
                MAX_SOURCE_BYTES);
  Regex *created = calloc(1, sizeof *created);
  if (!created) return OUT_OF_HOST_MEMORY();
  Buffer translated = {0};
  tycho_status status = translate_pattern(&translated, source);
  if (!status) status = compile(created, buffer_text(&translated));
  buffer_free(&translated);
  if (status) regex_free(created);
  *regex = status ? NULL : created;
  return status;
}

void regex_free(Regex *regex) {
  if (!regex) return;
  pcre2_code_free(regex->code);
  pcre2_match_data_free(regex->match);
  pcre2_match_context_free(regex->limits);
  free(regex);
}

// PCRE2's own check of UTF-8 would read the rest of the text again for each match.
static int match(Regex *regex, Text text, size_t from) {
  return (regex->is_machine_code ? pcre2_jit_match : pcre2_match)(regex->code, (PCRE2_SPTR)text.bytes,
                                                                  text.length, from, PCRE2_NO_UTF_CHECK,
                                                                  regex->match, regex->limits);
}

// A repeated group takes stack for each turn, and the default is 32 KiB.
static int match_on_large_stack(Regex *regex, Text text, size_t from) {
  size_t size = at_most(BASE_STACK + STACK_PER_BYTE * text.length, MAX_STACK);
  pcre2_jit_stack *stack = pcre2_jit_stack_create(BASE_STACK, size, NULL);
  if (!stack) return PCRE2_ERROR_NOMEMORY;
  pcre2_jit_stack_assign(regex->limits, NULL, stack);
  int result = match(regex, text, from);
  pcre2_jit_stack_assign(regex->limits, NULL, NULL);
  pcre2_jit_stack_free(stack);
  return result;
}

tycho_status regex_find(Regex *regex, Search *search, size_t from) {
  Text text = search->text;
  pcre2_set_match_limit(regex->limits,
                        (uint32_t)at_most(BASE_STEPS + STEPS_PER_BYTE * text.length, UINT32_MAX));
  int result = match(regex, text, from);
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match_on_large_stack(regex, text, from);
  search->found = result >= 0;
  if (search->found) {
    const size_t *bounds = pcre2_get_ovector_pointer(regex->match);
    search->start = bounds[0];
    search->stop = bounds[1];
  }
  if (search->found || result == PCRE2_ERROR_NOMATCH) return TYCHO_OK;
  if (result == PCRE2_ERROR_NOMEMORY) return OUT_OF_HOST_MEMORY();
  return FAIL(UNSUPPORTED, "the tokenizer's pattern backtracks too much on this text: %s",
              describe(result).text);
}
