// Aho and Corasick's automaton, on reversed strings. Running forwards it would tell the longest match that
// ends at a position, and what is needed is the longest that starts there.
#include "tokenizer/text/matcher.h"

#include <stdlib.h>

// Stands for the end of some string.
typedef struct Node {
  uint32_t fallback;        // the node of its longest proper prefix that has one
  uint32_t string, length;  // the longest string that it starts with; the length is 0 if there is none
} Node;

// A string on its way into the tree.
typedef struct Cursor {
  uint32_t string, node;
} Cursor;

static uint32_t step(const Matcher *matcher, uint32_t node, uint8_t byte) {
  for (; node; node = matcher->nodes[node].fallback) {
    uint32_t next = pair_map_get(&matcher->edges, node, byte);
    if (next) return next;
  }
  return matcher->ends_a_string[byte] ? pair_map_get(&matcher->edges, 0, byte) : 0;
}

static uint32_t descend(Matcher *matcher, uint32_t *node_count, uint32_t parent, uint8_t byte) {
  uint32_t child = pair_map_get(&matcher->edges, parent, byte);
  if (child) return child;
  child = (*node_count)++;
  uint32_t fallback = parent ? step(matcher, matcher->nodes[parent].fallback, byte) : 0;
  matcher->nodes[child] = matcher->nodes[fallback];
  matcher->nodes[child].fallback = fallback;
  pair_map_set(&matcher->edges, parent, byte, child);
  if (!parent) matcher->ends_a_string[byte] = true;
  return child;
}

// A level at a time, since a node's fallback is on an earlier level.
static void insert(Matcher *matcher, Cursor *cursors, const Text *strings, size_t count) {
  for (uint32_t i = 0; i < count; i++) cursors[i] = (Cursor){.string = i};
  for (uint32_t depth = 1, node_count = 1; count; depth++) {
    size_t unfinished = 0;
    for (size_t i = 0; i < count; i++) {
      Cursor cursor = cursors[i];
      Text string = strings[cursor.string];
      cursor.node = descend(matcher, &node_count, cursor.node, (uint8_t)string.bytes[string.length - depth]);
      Node *node = &matcher->nodes[cursor.node];
      if (depth < string.length) {
        cursors[unfinished++] = cursor;
      } else if (node->length < depth) {
        *node = (Node){node->fallback, cursor.string, depth};
      }
    }
    count = unfinished;
  }
}

tycho_status matcher_create(Matcher *matcher, const Text *strings, size_t count) {
  if (!count) return TYCHO_OK;
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++) bytes += strings[i].length;
  TRY(pair_map_create(&matcher->edges, bytes));
  matcher->nodes = calloc(bytes + 1, sizeof *matcher->nodes);
  Cursor *cursors = matcher->nodes ? malloc(count * sizeof *cursors) : NULL;
  if (!cursors) return OUT_OF_HOST_MEMORY();
  insert(matcher, cursors, strings, count);
  free(cursors);
  return TYCHO_OK;
}

void matcher_free(Matcher *matcher) {
  free(matcher->edges.slots);
  free(matcher->nodes);
}

tycho_status matcher_scan(const Matcher *matcher, Buffer *matches, Text text) {
  if (!matcher->nodes) return TYCHO_OK;
  for (uint32_t position = (uint32_t)text.length, node = 0; position--;) {
    node = step(matcher, node, (uint8_t)text.bytes[position]);
    const Node *found = &matcher->nodes[node];
    if (found->length) TRY(BUFFER_PUSH(matches, Match, {position, found->length, found->string}));
  }
  return TYCHO_OK;
}
