// Going through the matches of a pattern.
#include "tokenizer/text/pattern.h"

#include "tokenizer/text/regex.h"

tycho_status pattern_create(Pattern *pattern, const char *source, bool is_regex) {
  if (is_regex || !*source) return regex_create(&pattern->regex, source);
  pattern->string = text_of(source);
  return TYCHO_OK;
}

void pattern_free(Pattern *pattern) {
  regex_free(pattern->regex);
}

static void find_member(const CharacterSet *set, Search *search) {
  size_t start = search->stop, stop = start;
  while (start < search->text.length && !is_in(set, next_character(search->text, &stop))) start = stop;
  *search = (Search){search->text, stop > start, start, stop};
}

// memmem takes a while to start, and most searches are for a single character and end after a few bytes.
static void find_string(Text string, Search *search) {
  Text text = search->text;
  size_t start = search->stop;
  if (string.length > 4) {
    const char *match = memmem(text.bytes + start, text.length - start, string.bytes, string.length);
    start = match ? (size_t)(match - text.bytes) : text.length;
  }
  for (; start + string.length <= text.length; start++) {
    size_t same = 0;
    while (same < string.length && text.bytes[start + same] == string.bytes[same]) same++;
    if (same == string.length) break;
  }
  *search = (Search){text, start + string.length <= text.length, start, start + string.length};
}

static tycho_status find_regex(Regex *regex, Search *search) {
  size_t from = search->stop;
  bool follows_match = search->found;
  search->found = false;
  if (from == search->text.length && (follows_match || !from)) return TYCHO_OK;
  TRY(regex_find(regex, search, from));
  if (!search->found || !follows_match || search->stop > from) return TYCHO_OK;
  next_character(search->text, &from);
  return regex_find(regex, search, from);
}

tycho_status pattern_next(const Pattern *pattern, Search *search) {
  if (pattern->regex) return find_regex(pattern->regex, search);
  if (pattern->set) {
    find_member(pattern->set, search);
  } else {
    find_string(pattern->string, search);
  }
  return TYCHO_OK;
}

tycho_status pattern_replace(const Pattern *pattern, Buffer *result, Text text, Text replacement,
                             size_t limit) {
  for (Search search = {.text = text}; result->size <= limit;) {
    size_t done = search.stop;
    TRY(pattern_next(pattern, &search));
    TRY(buffer_append_text(result, text_slice(text, done, search.found ? search.start : text.length)));
    if (!search.found && result->size <= limit) return TYCHO_OK;
    TRY(buffer_append_text(result, replacement));
  }
  return GROWN_TOO_MUCH();
}
