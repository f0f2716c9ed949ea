// The loops of words_simd.c, which includes this once for each width, and which the compiler vectorises. It
// defines `Word`, its signed twin `Signed`, the types `Count` and `Sum` that hold a tile's totals, and SIZED.

PORTABLE const Word *SIZED(words_of)(const Tile *tile, int64_t number, Word *buffer) {
  Run line = tile_line(tile, number);
  if (line.stride == sizeof(Word)) return (const Word *)line.data;
  run_copy(run_of(buffer, line.dtype, line.length), line);
  return buffer;
}

// All ones if the highest bit is set.
PORTABLE Word SIZED(sign_mask)(Word word) {
  return (Word)((Signed)word >> (8 * sizeof(Word) - 1));
}

// The element that is sought has the highest key. Both zeros have one key, and NaN always wins. There is no
// selection here, because the compiler would turn one into a branch of the loop around it.
PORTABLE Word SIZED(key_of)(Word word, DtypeKind kind, Reading reading) {
  Word reversal = (Word)reading.reversal, top = (Word)reading.top;
  if (kind == DTYPE_KIND_BOOL) return (Word)((word != 0) ^ reversal);
  if (kind != DTYPE_KIND_FLOAT) return (Word)(word ^ (Word)(reading.bias ^ reading.reversal));
  Word magnitude = word & (Word)~top, negative = SIZED(sign_mask)(word ^ reversal);
  Word is_nan = SIZED(sign_mask)((Word)((Word)reading.infinity - magnitude));
  return (Word)((magnitude ^ top ^ negative) - negative) | is_nan;
}

// The element with a key. That of a float zero does not tell its sign.
PORTABLE Word SIZED(element_of)(Word key, DtypeKind kind, Reading reading) {
  Word reversal = (Word)reading.reversal, top = (Word)reading.top;
  if (kind == DTYPE_KIND_BOOL) return key ^ reversal;
  if (kind != DTYPE_KIND_FLOAT) return (Word)(key ^ reading.bias ^ reversal);
  if (key == (Word)-1) return (Word)reading.nan;
  return (Word)((key < top ? (top - key) | top : key - top) ^ (reversal & top));
}

PORTABLE bool SIZED(is_float_zero)(Word key, DtypeKind kind, Reading reading) {
  return kind == DTYPE_KIND_FLOAT && key == (Word)reading.top;
}

// Finds the highest key block by block, and then searches only the first block that has it.
PORTABLE Extreme SIZED(extreme_of)(const Word *words, int64_t length, DtypeKind kind, Reading reading) {
  enum { BLOCK = 512 / sizeof(Word) < 256 ? 512 / sizeof(Word) : 256 };  // its positions fit a byte
  Word best = 0;
  int64_t best_start = 0;
  for (int64_t start = 0; start < length; start += BLOCK) {
    Word top = 0;
    for (int64_t i = start, end = least_of(start + BLOCK, length); i < end; i++) {
      Word key = SIZED(key_of)(words[i], kind, reading);
      top = key > top ? key : top;
    }
    best_start = top > best ? start : best_start;
    best = top > best ? top : best;
  }
  if (!reading.gives_position && !SIZED(is_float_zero)(best, kind, reading))
    return (Extreme){best, 0, SIZED(element_of)(best, kind, reading)};
  Word first = (Word)-1, place = 0;
  for (int64_t i = best_start, end = least_of(best_start + BLOCK, length); i < end; i++, place++) {
    Word candidate = place | (Word)(0 - (Word)(SIZED(key_of)(words[i], kind, reading) != best));
    first = candidate < first ? candidate : first;
  }
  int64_t position = best_start + (int64_t)first;
  return (Extreme){best, position, words[position]};
}

PORTABLE void SIZED(find_extremes)(ReduceState *states, const Tile *tile, DtypeKind kind, Reading reading) {
  Word buffer[LINE_CAPACITY], best[GROUP_CAPACITY], places[GROUP_CAPACITY];
  int64_t length = tile->line.length;
  for (int64_t i = 0; tile->across && i < length; i++) best[i] = places[i] = 0;
  for (int64_t number = 0; number < tile->lines; number++) {
    const Word *words = SIZED(words_of)(tile, number, buffer);
    if (!tile->across) {
      states[number].extreme = SIZED(extreme_of)(words, length, kind, reading);
      continue;
    }
    for (int64_t i = 0; i < length; i++) {
      Word key = SIZED(key_of)(words[i], kind, reading);
      Word place = (Word)number & (Word)(0 - (Word)(key > best[i]));
      places[i] = place > places[i] ? place : places[i];
      best[i] = key > best[i] ? key : best[i];
    }
  }
  for (int64_t i = 0; tile->across && i < length; i++) {
    const Word *element = (const Word *)(tile_line(tile, (int64_t)places[i]).data + i * tile->line.stride);
    Word bits =
        SIZED(is_float_zero)(best[i], kind, reading) ? *element : SIZED(element_of)(best[i], kind, reading);
    states[i].extreme = (Extreme){best[i], (int64_t)places[i], bits};
  }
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
#undef Signed
#undef Count
#undef Sum
#undef SIZED
