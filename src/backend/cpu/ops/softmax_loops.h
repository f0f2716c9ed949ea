// The loops of softmax_simd.c, which includes this once for each type that it computes in.
//
// A row takes three passes: for its largest element, for the sum of the exponentials, and for the results.
// The second keeps its exponentials for the third where there is room. A row with NaN, +inf or nothing but
// -inf has a sum of NaN.

#define LANES ((int64_t)(sizeof(Vector) / sizeof(Scalar)))

// Past the end of a line there is -inf, which has no weight.
PORTABLE Vector TYPED(load_before)(const Scalar *line, int64_t start, int64_t end) {
  if (__builtin_expect(start + LANES <= end, 1)) return TYPED(load)(line + start);
  return TYPED(load_some)(line + start, end - start, -INFINITY);
}

PORTABLE void TYPED(store_before)(Scalar *line, int64_t start, int64_t end, Vector x) {
  if (__builtin_expect(start + LANES <= end, 1)) {
    TYPED(store)(line + start, x);
  } else {
    TYPED(store_some)(line + start, x, end - start);
  }
}

// Passes over NaN in `x`.
PORTABLE Vector TYPED(raised)(Vector largest, Vector x) {
  return TYPED(select)(x > largest, x, largest);
}

// `factor` is the reciprocal of the sum, or for log_softmax its logarithm. `x` is an exponential if it was
// kept.
PORTABLE Vector TYPED(softmax_of)(Vector x, Vector shift, Vector factor, bool logarithm, bool kept) {
  return TYPED(without_payload)(logarithm ? x - shift - factor : (kept ? x : TYPED(exp)(x - shift)) * factor);
}

PORTABLE void TYPED(factors_of)(Scalar *factors, const double *sums, int64_t count, bool logarithm) {
  for (int64_t i = 0; i < count; i += DOUBLES_LANES) {
    int64_t lanes = least_of(DOUBLES_LANES, count - i);
    Doubles x = lanes < DOUBLES_LANES ? doubles_load_some(sums + i, lanes, 1) : doubles_load(sums + i);
    x = logarithm ? doubles_log(x) : 1 / x;
    for (int64_t lane = 0; lane < lanes; lane++) factors[i + lane] = (Scalar)x[lane];
  }
}

// Lane i of the result is lane i ^ distance of `x`.
PORTABLE Vector TYPED(exchanged)(Vector x, size_t distance) {
  Vector result = {0};
#pragma GCC unroll 16
  for (size_t i = 0; i < LANES; i++) result[i] = x[i ^ distance];
  return result;
}

PORTABLE Scalar TYPED(largest_in)(Run row, Scalar *buffer) {
  Vector even = TYPED(splat)(-INFINITY), odd = even;
  for (int64_t start = 0; start < row.length; start += LINE_CAPACITY) {
    Run part = row_part(row, start, LINE_CAPACITY);
    const Scalar *line = line_read(part, DTYPE, buffer);
    int64_t i = 0;
    for (; i + 2 * LANES <= part.length; i += 2 * LANES) {
      even = TYPED(raised)(even, TYPED(load)(line + i));
      odd = TYPED(raised)(odd, TYPED(load)(line + i + LANES));
    }
    for (; i < part.length; i += LANES) even = TYPED(raised)(even, TYPED(load_before)(line, i, part.length));
  }
  even = TYPED(raised)(even, odd);
#pragma GCC unroll 4
  for (size_t distance = LANES / 2; distance; distance /= 2)
    even = TYPED(raised)(even, TYPED(exchanged)(even, distance));
  return even[0];
}

// `kept` may be NULL. Only a few additions come before a sum goes into float64.
PORTABLE double TYPED(sum_exponentials)(Scalar *kept, Run row, Vector shift, Scalar *buffer) {
  enum { STRETCH = 512 };
  double total = 0;
  for (int64_t start = 0; start < row.length; start += STRETCH) {
    Run part = row_part(row, start, STRETCH);
    const Scalar *line = line_read(part, DTYPE, buffer);
    Vector sum = {0};
    for (int64_t i = 0; i < part.length; i += LANES) {
      Vector exponentials = TYPED(exp)(TYPED(load_before)(line, i, part.length) - shift);
      sum += exponentials;
      if (kept) TYPED(store_before)(kept + start, i, part.length, exponentials);
    }
#pragma GCC unroll 4
    for (size_t distance = LANES / 2; distance; distance /= 2) sum += TYPED(exchanged)(sum, distance);
    total += sum[0];
  }
  return total;
}

PORTABLE void TYPED(write_row)(Run out, Run row, const Scalar *kept, Scalar shift, Scalar factor,
                               bool logarithm, Scalar *buffer) {
  for (int64_t start = 0; start < row.length; start += LINE_CAPACITY) {
    Run target = row_part(out, start, LINE_CAPACITY);
    const Scalar *line = kept ? kept + start : line_read(row_part(row, start, LINE_CAPACITY), DTYPE, buffer);
    Scalar *results = line_place(target, DTYPE, buffer);
    for (int64_t i = 0; i < target.length; i += LANES) {
      Vector x = TYPED(load_before)(line, i, target.length);
      Vector y = TYPED(softmax_of)(x, TYPED(splat)(shift), TYPED(splat)(factor), logarithm, kept);
      TYPED(store_before)(results, i, target.length, y);
    }
    line_write(target, DTYPE, results);
  }
}

// Each pass takes all the rows before the next begins, so that the processor can overlap short ones.
static void TYPED(softmax_rows)(const Tile *out, const Tile *x, bool logarithm) {
  Scalar buffer[LINE_CAPACITY], shifts[GROUP_CAPACITY], factors[GROUP_CAPACITY];
  double sums[GROUP_CAPACITY];
  bool keeps = !logarithm && line_place(out->line, DTYPE, NULL);
  for (int64_t row = 0; row < x->lines; row++) shifts[row] = TYPED(largest_in)(tile_line(x, row), buffer);
  for (int64_t row = 0; row < x->lines; row++) {
    Scalar *kept = keeps ? (Scalar *)tile_line(out, row).data : NULL;
    sums[row] = TYPED(sum_exponentials)(kept, tile_line(x, row), TYPED(splat)(shifts[row]), buffer);
  }
  TYPED(factors_of)(factors, sums, x->lines, logarithm);
  for (int64_t row = 0; row < x->lines; row++) {
    Run target = tile_line(out, row);
    TYPED(write_row)
    (target, tile_line(x, row), keeps ? (Scalar *)target.data : NULL, shifts[row], factors[row], logarithm,
     buffer);
  }
}

// Rows that need converting are converted once, if they fit.
static void TYPED(softmax_along)(const Tile *out, const Tile *x, bool logarithm) {
  Scalar room[TILE_GRAIN / 2];
  int64_t length = x->line.length;
  if (line_place(out->line, DTYPE, NULL) || x->lines * length > TILE_GRAIN / 2) {
    TYPED(softmax_rows)(out, x, logarithm);
    return;
  }
  Tile packed = {run_of(room, DTYPE, length), x->lines, length * (int64_t)sizeof *room, false};
  plane_convert(tile_plane(&packed), tile_plane(x));
  TYPED(softmax_rows)(&packed, &packed, logarithm);
  plane_convert(tile_plane(out), tile_plane(&packed));
}

// Sets the factor of each row of a tile across rows. `kept` may be NULL.
static void TYPED(find_factors)(Vector *factors, const Tile *kept, const Tile *x, const Vector *shifts,
                                bool logarithm) {
  enum { STRETCH = 32 };
  int64_t width = x->line.length;
  Scalar buffer[GROUP_CAPACITY];
  double totals[GROUP_CAPACITY];
  for (int64_t i = 0; i < width; i++) totals[i] = 0;
  for (int64_t first = 0; first < x->lines; first += STRETCH) {
    Vector sums[GROUP_CAPACITY / LANES] = {{0}};
    for (int64_t number = first; number < least_of(first + STRETCH, x->lines); number++) {
      const Scalar *line = line_read(tile_line(x, number), DTYPE, buffer);
      for (int64_t i = 0, v = 0; i < width; i += LANES, v++) {
        Vector exponentials = TYPED(exp)(TYPED(load_before)(line, i, width) - shifts[v]);
        sums[v] += exponentials;
        if (kept) TYPED(store_before)((Scalar *)tile_line(kept, number).data, i, width, exponentials);
      }
    }
    memcpy(buffer, sums, (size_t)width * sizeof(Scalar));
    for (int64_t i = 0; i < width; i++) totals[i] += buffer[i];
  }
  TYPED(factors_of)(buffer, totals, width, logarithm);
  for (int64_t i = 0; i < width; i += LANES) factors[i / LANES] = TYPED(load_before)(buffer, i, width);
}

static void TYPED(softmax_across)(const Tile *out, const Tile *x, bool logarithm) {
  int64_t width = x->line.length;
  Scalar buffer[GROUP_CAPACITY];
  Vector shifts[GROUP_CAPACITY / LANES], factors[GROUP_CAPACITY / LANES];
  for (int64_t v = 0; v < GROUP_CAPACITY / LANES; v++) shifts[v] = TYPED(splat)(-INFINITY);
  for (int64_t number = 0; number < x->lines; number++) {
    const Scalar *line = line_read(tile_line(x, number), DTYPE, buffer);
    for (int64_t i = 0, v = 0; i < width; i += LANES, v++)
      shifts[v] = TYPED(raised)(shifts[v], TYPED(load_before)(line, i, width));
  }
  bool kept = !logarithm && line_place(out->line, DTYPE, NULL);
  TYPED(find_factors)(factors, kept ? out : NULL, x, shifts, logarithm);
  for (int64_t number = 0; number < x->lines; number++) {
    Run target = tile_line(out, number);
    const Scalar *line = line_read(kept ? target : tile_line(x, number), DTYPE, buffer);
    Scalar *results = line_place(target, DTYPE, buffer);
    for (int64_t i = 0, v = 0; i < width; i += LANES, v++) {
      Vector y =
          TYPED(softmax_of)(TYPED(load_before)(line, i, width), shifts[v], factors[v], logarithm, kept);
      TYPED(store_before)(results, i, width, y);
    }
    line_write(target, DTYPE, results);
  }
}

#undef LANES
#undef Scalar
#undef Vector
#undef DTYPE
#undef TYPED
