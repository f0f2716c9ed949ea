// Merging. A word is a linked list of symbols, and a heap holds the merges that neighbours allow, so n bytes
// take n log n steps. A long word is merged a window at a time, which is linear and stays in the cache.
#include "tokenizer/models/bpe.h"

#define NOWHERE UINT32_MAX

// In atoms. The tokens in a window's margin are dropped, since what follows may well change them.
enum { WINDOW = 4096, MARGIN = 512 };

typedef struct Symbol {
  uint32_t id;
  uint32_t previous, next;
  uint32_t rank;  // of the merge with the next symbol, or 0
} Symbol;

// The rank above the left symbol's position, so the least is the best merge, and the leftmost of equals.
typedef uint64_t Candidate;

typedef struct Heap {
  Candidate *entries;
  size_t count;
} Heap;

static void heap_push(Heap *heap, Candidate candidate) {
  size_t hole = heap->count++;
  for (; hole && heap->entries[(hole - 1) / 2] > candidate; hole = (hole - 1) / 2) {
    heap->entries[hole] = heap->entries[(hole - 1) / 2];
  }
  heap->entries[hole] = candidate;
}

static Candidate heap_pop(Heap *heap) {
  Candidate *entries = heap->entries, least = entries[0], last = entries[--heap->count];
  size_t hole = 0;
  for (size_t child = 1; child < heap->count; child = 2 * hole + 1) {
    child += child + 1 < heap->count && entries[child + 1] < entries[child];
    if (last <= entries[child]) break;
    entries[hole] = entries[child];
    hole = child;
  }
  entries[hole] = last;
  return least;
}

// The symbol's earlier candidate stays in the heap, where its rank gives it away as stale.
static void propose(const Bpe *bpe, Heap *heap, Symbol *symbols, uint32_t position) {
  Symbol *left = &symbols[position];
  left->rank = left->next == NOWHERE ? 0 : pair_map_get(&bpe->ranks, left->id, symbols[left->next].id);
  if (left->rank) heap_push(heap, (Candidate)left->rank << 32 | position);
}

static void merge(const Bpe *bpe, Heap *heap, Symbol *symbols, uint32_t count) {
  for (uint32_t position = 0; position < count; position++) propose(bpe, heap, symbols, position);
  while (heap->count) {
    Candidate best = heap_pop(heap);
    uint32_t position = (uint32_t)best;
    Symbol *left = &symbols[position];
    if (left->rank != best >> 32) continue;
    Symbol *right = &symbols[left->next];
    right->rank = 0;
    left->id = bpe->results[left->rank];
    left->next = right->next;
    if (left->next != NOWHERE) symbols[left->next].previous = position;
    if (left->previous != NOWHERE) propose(bpe, heap, symbols, left->previous);
    propose(bpe, heap, symbols, position);
  }
}

// Leaves the result in the symbols, each at the position of its first atom.
static tycho_status merge_atoms(Model *model, const Cut *atoms, uint32_t count) {
  // A merge takes one candidate and adds at most two.
  TRY(buffer_reserve(&model->scratch[CANDIDATES], 2 * sizeof(Candidate) * count));
  TRY(buffer_reserve(&model->scratch[SYMBOLS], sizeof(Symbol) * count));
  Symbol *symbols = model->scratch[SYMBOLS].data;
  for (uint32_t i = 0; i < count; i++) {
    symbols[i] =
        (Symbol){.id = atoms[i].id, .previous = i ? i - 1 : NOWHERE, .next = i + 1 < count ? i + 1 : NOWHERE};
  }
  merge(&model->bpe, &(Heap){.entries = model->scratch[CANDIDATES].data}, symbols, count);
  return TYCHO_OK;
}

// A row of tokens is the word's encoding exactly if each two neighbours are the encoding of their own atoms.
// That holds within a window. It holds across windows if each starts with a token of the one before and
// arrives at that token again. If one does not, `*complete` is false and the appended cuts are void.
static tycho_status encode_windows(Model *model, Buffer *cuts, uint32_t window, bool *complete) {
  const Cut *atoms = model->scratch[ATOMS].data;
  uint32_t count = (uint32_t)BUFFER_COUNT(&model->scratch[ATOMS], Cut);
  *complete = false;
  for (uint32_t shared_length = 0;;) {
    bool is_last = count <= window;
    TRY(merge_atoms(model, atoms, is_last ? count : window));
    const Symbol *symbols = model->scratch[SYMBOLS].data;
    if (shared_length && symbols[0].next != shared_length) return TYCHO_OK;
    uint32_t position = 0;
    while (is_last ? position != NOWHERE : symbols[position].next <= window - MARGIN) {
      uint32_t next = symbols[position].next, last = (next == NOWHERE ? count : next) - 1;
      TRY(BUFFER_PUSH(cuts, Cut, {symbols[position].id, atoms[position].start, atoms[last].stop}));
      position = next;
    }
    *complete = is_last;
    if (is_last || position == 0 || symbols[position].next == NOWHERE) return TYCHO_OK;
    atoms += position;
    count -= position;
    shared_length = symbols[position].next - position;
  }
}

tycho_status bpe_encode(Model *model, Buffer *cuts, Text word) {
  uint32_t whole = model->bpe.ignore_merges ? vocabulary_find_own(model->vocabulary, word) : NO_ID;
  if (whole != NO_ID) return BUFFER_PUSH(cuts, Cut, {whole, 0, (uint32_t)word.length});
  model->scratch[ATOMS].size = 0;
  TRY(bpe_make_atoms(model, &model->scratch[ATOMS], word));
  if (!model->scratch[ATOMS].size) return TYCHO_OK;
  size_t size = cuts->size;
  bool complete;
  TRY(encode_windows(model, cuts, WINDOW, &complete));
  if (complete) return TYCHO_OK;
  cuts->size = size;
  return encode_windows(model, cuts, UINT32_MAX, &complete);
}
