// The loops of words_simd.c, which includes this once for each width, and which the compiler vectorises. It
// defines `Word`, its signed twin `Key`, the types `Count` and `Sum` that hold a tile's totals, and SIZED.

PORTABLE const Word *SIZED(words_of)(const Tile *tile, int64_t number, Word *buffer) {
  Run line = tile_line(tile, number);
  if (line.stride == sizeof(Word)) return (const Word *)line.data;
  run_copy(run_of(buffer, line.dtype, line.length), line);
  return buffer;
}

// The element that is sought has the highest key. Both zeros have one key, and NaN always wins.
PORTABLE Key SIZED(key_of)(Word word, DtypeKind kind, Reading reading) {
  Key reversal = (Key)reading.reversal, highest = (Key)((Word)-1 >> 1);
  if (kind == DTYPE_KIND_BOOL) return (Key)((word != 0) ^ reversal);
  if (kind != DTYPE_KIND_FLOAT) return (Key)(word ^ (Word)(reading.bias ^ reading.top ^ reading.reversal));
  Key magnitude = (Key)((Key)word & highest), negative = (Key)((Key)((Key)word ^ reversal) < 0 ? -1 : 0);
  return magnitude > (Key)reading.infinity ? highest : (Key)((magnitude ^ negative) - negative);
}

// Finds the highest key block by block, and then searches only the first block that has it.
PORTABLE Extreme SIZED(extreme_of)(const Word *words, int64_t length, DtypeKind kind, Reading reading) {
  enum { BLOCK = 256 };  // its positions fit a byte
  Key best = 0;
  int64_t best_start = 0;
  for (int64_t start = 0; start < length; start += BLOCK) {
    Key top = (Key)reading.top;
    for (int64_t i = start, end = least_of(start + BLOCK, length); i < end; i++) {
      Key key = SIZED(key_of)(words[i], kind, reading);
      top = key > top ? key : top;
    }
    if (start > 0 && top <= best) continue;
    best = top;
    best_start = start;
  }
  Word first = (Word)-1, place = 0;
  for (int64_t i = best_start, end = least_of(best_start + BLOCK, length); i < end; i++, place++) {
    Word candidate = place | (Word)(SIZED(key_of)(words[i], kind, reading) == best ? 0 : -1);
    first = candidate < first ? candidate : first;
  }
  return (Extreme){best, best_start + (int64_t)first};
}

PORTABLE void SIZED(find_extremes)(ReduceState *states, const Tile *tile, DtypeKind kind, Reading reading) {
  Word buffer[LINE_CAPACITY], places[GROUP_CAPACITY];
  Key best[GROUP_CAPACITY];
  int64_t length = tile->line.length;
  for (int64_t i = 0; tile->across && i < length; i++) {
    best[i] = (Key)reading.top;
    places[i] = 0;
  }
  for (int64_t number = 0; number < tile->lines; number++) {
    const Word *words = SIZED(words_of)(tile, number, buffer);
    if (!tile->across) {
      states[number].extreme = SIZED(extreme_of)(words, length, kind, reading);
      continue;
    }
    for (int64_t i = 0; i < length; i++) {
      Key key = SIZED(key_of)(words[i], kind, reading);
      Word place = (Word)number & (Word)(key > best[i] ? -1 : 0);
      places[i] = place > places[i] ? place : places[i];
      best[i] = key > best[i] ? key : best[i];
    }
  }
  for (int64_t i = 0; tile->across && i < length; i++)
    states[i].extreme = (Extreme){best[i], (int64_t)places[i]};
}

// Defines `name`, which joins a `term` for each `words[i]` of a row into a total, and then sets the state of
// each row `i` to `result`. NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and an operator
#define DEFINE_TOTALS(name, Total, nothing, join, term, result)                                \
  static void SIZED(name)(ReduceState * states, const Tile *tile, Reading reading) {           \
    Word buffer[LINE_CAPACITY];                                                                \
    Total totals[GROUP_CAPACITY];                                                              \
    int64_t length = tile->line.length, rows = tile_rows(tile);                                \
    for (int64_t i = 0; i < rows; i++) totals[i] = nothing;                                    \
    for (int64_t number = 0; number < tile->lines; number++) {                                 \
      const Word *words = SIZED(words_of)(tile, number, buffer);                               \
      if (tile->across) {                                                                      \
        for (int64_t i = 0; i < length; i++) totals[i] = (Total)(totals[i] join(Total)(term)); \
      } else {                                                                                 \
        Total total = nothing;                                                                 \
        for (int64_t i = 0; i < length; i++) total = (Total)(total join(Total)(term));         \
        totals[number] = total;                                                                \
      }                                                                                        \
    }                                                                                          \
    for (int64_t i = 0; i < rows; i++) states[i].integer = result;                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

// The sign of a float is dropped, since -0 is zero.
DEFINE_TOTALS(count_nonzero, Count, 0, +,
              (Word)(words[i] & (Word)(reading.kind == DTYPE_KIND_FLOAT ? ~reading.top : UINT64_MAX)) != 0,
              totals[i])

// A sum of 64-bit words takes two passes, one for each half.
DEFINE_TOTALS(add_low_bits, Sum, 0, +, (uint32_t)(Word)(words[i] ^ (Word)reading.bias),
              totals[i] - (IntegerTotal)reading.bias * (tile->across ? tile->lines : length))
DEFINE_TOTALS(add_high_bits, Sum, 0, +, (words[i] ^ reading.bias) >> 32,
              states[i].integer + ((IntegerTotal)totals[i] << 32))

// The product wraps, so it is the same for signed and unsigned words once the sign is extended.
DEFINE_TOTALS(multiply, uint64_t, 1, *, (words[i] ^ reading.bias) - reading.bias, totals[i])
#undef DEFINE_TOTALS

static void SIZED(reduce)(ReduceState *states, const Tile *tile, Reduction reduction, Reading reading) {
  bool is_bool = sizeof(Word) == 1 && reading.kind == DTYPE_KIND_BOOL;
  if (reduction_chooses(reduction)) {
    if (is_bool) {
      SIZED(find_extremes)(states, tile, DTYPE_KIND_BOOL, reading);
    } else if (reading.kind == DTYPE_KIND_FLOAT) {
      SIZED(find_extremes)(states, tile, DTYPE_KIND_FLOAT, reading);
    } else {
      SIZED(find_extremes)(states, tile, DTYPE_KIND_SIGNED, reading);
    }
  } else if (is_bool || reduction_counts(reduction)) {
    SIZED(count_nonzero)(states, tile, reading);
    for (int64_t i = 0; reduction == REDUCE_PROD && i < tile_rows(tile); i++)
      states[i].integer = states[i].integer == (tile->across ? tile->lines : tile->line.length);
  } else if (reduction == REDUCE_PROD) {
    SIZED(multiply)(states, tile, reading);
  } else {
    SIZED(add_low_bits)(states, tile, reading);
    if (sizeof(Word) == 8) SIZED(add_high_bits)(states, tile, reading);
  }
}

#undef Word
#undef Key
#undef Count
#undef Sum
#undef SIZED
