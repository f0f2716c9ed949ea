// Attention's task, and what every kernel of it shares: which keys a query sees, and where they lie.
//
// A *row* is one head of one query. The rows of a sequence that share a KV head form a *group*, and are
// numbered by query first. A *tile* is some neighbouring rows of a group.
//
// The device reads `length`, `pages` and `offsets`. An entry that is out of range is reported to `fault`,
// unless that is NULL, and is replaced by one that is safe to use.
#ifndef TYCHO_BACKEND_ATTENTION_H
#define TYCHO_BACKEND_ATTENTION_H

#include <math.h>

#include "backend/fault.h"
#include "base/layout.h"
#include "base/minifloat.h"

#define MAX_HEAD_SIZE 256

// The axes of q, k, v and the result.
enum { SEQUENCE_AXIS, TOKEN_AXIS, HEAD_AXIS, SIZE_AXIS };

// An optional array without data is absent. A row that sees no key gives zeros.
typedef struct AttentionTask {
  Layout out, q;  // {sequences, queries, heads, size}; with `offsets` the first axis has length 1
  Layout k, v;    // {pages, page_size, kv_heads, size}; without `pages`, each sequence has its own one
  Layout length;  // integers that stand for {sequences} in row-major order; if absent, all keys count
  Layout pages;   // {sequences, pages}
  Layout
      offsets;  // {sequences}: where each starts in `q`. It may have one more entry, which starts the padding
  Layout mask;  // {..., heads, queries, keys}, whose leading axes stand for q's first
  Layout sinks;  // {heads}
  int64_t sequences;
  int64_t capacity;      // the most keys of a sequence
  int64_t window;        // 0 for none; with one, `causal` is set
  float scale, softcap;  // a cap of 0 is none
  int device;            // its index
  bool causal, batch_invariant;
  bool packed_keys;  // k and v are one page, which `offsets` divides as it does `q`
} AttentionTask;

// A number of sequences, rows or keys. A GPU is far faster with 32 bits, which are enough for all its kernels
// but one.
#if defined(__CUDACC__) && !defined(ATTENTION_COUNTS_ARE_WIDE)
typedef int32_t Count;
typedef uint32_t UnsignedCount;
#else
typedef int64_t Count;
typedef uint64_t UnsignedCount;
#endif

PORTABLE Count quotient(Count a, Count b) {
  return (Count)((UnsignedCount)a / (UnsignedCount)b);
}

PORTABLE Count count_along(const Layout *layout, int axis) {
  return (Count)layout->shape.dims[axis];
}

PORTABLE int64_t integer_at(const char *data, tycho_dtype dtype, int64_t position) {
  if (dtype == TYCHO_INT32) return ((const int32_t *)data)[position];
  if (dtype == TYCHO_INT64 || dtype == TYCHO_UINT64) return ((const int64_t *)data)[position];
  if (dtype == TYCHO_UINT32) return ((const uint32_t *)data)[position];
  if (dtype == TYCHO_INT16) return ((const int16_t *)data)[position];
  if (dtype == TYCHO_UINT16) return ((const uint16_t *)data)[position];
  return dtype == TYCHO_INT8 ? ((const int8_t *)data)[position] : ((const uint8_t *)data)[position];
}

// An element of float32, float16 or bfloat16.
PORTABLE float narrow_float_at(const char *data, tycho_dtype dtype, int64_t position) {
  if (dtype == TYCHO_FLOAT32) return ((const float *)data)[position];
  uint16_t bits = ((const uint16_t *)data)[position];
#ifdef __CUDA_ARCH__
  float half;
  asm("cvt.f32.f16 %0, %1;" : "=f"(half) : "h"(bits));
  return dtype == TYCHO_FLOAT16 ? half : __uint_as_float((uint32_t)bits << 16);
#else
  return (float)(dtype == TYCHO_FLOAT16 ? minifloat_decode(bits, 5, 10) : minifloat_decode(bits, 8, 7));
#endif
}

// The offset of a row-major position within the first `rank` axes.
PORTABLE int64_t leading_offset(const Layout *layout, int rank, Count position) {
  int64_t offset = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int axis = rank - 1; axis > 0; axis--) {
    Count rest = quotient(position, count_along(layout, axis));
    offset += (position - rest * count_along(layout, axis)) * layout->strides[axis];
    position = rest;
  }
  return rank ? offset + position * layout->strides[0] : 0;
}

PORTABLE char *head_address(const Layout *layout, Count sequence, Count token, Count head) {
  const int64_t *strides = layout->strides;
  int64_t offset =
      sequence * strides[SEQUENCE_AXIS] + token * strides[TOKEN_AXIS] + head * strides[HEAD_AXIS];
  return layout->data + offset * (layout->dtype == TYCHO_FLOAT32 ? 4 : 2);
}

PORTABLE Count attention_heads_per_group(const AttentionTask *task) {
  return quotient(count_along(&task->q, HEAD_AXIS), count_along(&task->k, HEAD_AXIS));
}

// Sequences and tiles

typedef struct Group {
  Count sequence, kv_head;
  Count batch, first_query, queries;  // where its queries lie in the first two axes of `q`, and how many
  Count first_key, length;            // the same in the second axis of `k`, if that has no pages
} Group;

// The entry of `offsets`, within `least` and the number of queries, which is also the entry past the last.
PORTABLE Count query_offset(const AttentionTask *task, Count sequence, Count least, IndexFault *fault) {
  const Layout *offsets = &task->offsets;
  Count queries = count_along(&task->q, TOKEN_AXIS);
  if (sequence == count_along(offsets, 0)) return queries;
  int64_t offset = integer_at(offsets->data, offsets->dtype, sequence * offsets->strides[0]);
  if (offset >= least && offset <= (sequence ? queries : 0)) return (Count)offset;
  if (fault) fault_report(fault, FAULT_OF_OFFSET, offsets->dtype, (uint64_t)offset, queries);
  return least;
}

// It leaves bad offsets for `check_offset` to report.
PORTABLE Group attention_group(const AttentionTask *task, Count sequence, Count kv_head, IndexFault *fault) {
  const Layout *lengths = &task->length;
  Group group = {sequence, kv_head, sequence, 0, count_along(&task->q, TOKEN_AXIS), 0, (Count)task->capacity};
  if (task->offsets.data) {
    group.batch = 0;
    group.first_query = query_offset(task, sequence, 0, NULL);
    group.queries = query_offset(task, sequence + 1, group.first_query, NULL) - group.first_query;
    if (task->packed_keys) group.first_key = group.first_query, group.length = group.queries;
    if (sequence == (Count)task->sequences) group.length = 0;
  }
  if (!lengths->data || sequence == (Count)task->sequences) return group;
  int64_t length =
      integer_at(lengths->data, lengths->dtype, leading_offset(lengths, lengths->shape.rank, sequence));
  bool valid = length >= 0 && length <= group.length;
  if (!valid && fault) fault_report(fault, FAULT_OF_LENGTH, lengths->dtype, (uint64_t)length, group.length);
  group.length = valid ? (Count)length : 0;
  return group;
}

// Without `offsets`, for each KV head.
PORTABLE Count tiles_per_sequence(const AttentionTask *task, Count tile_rows) {
  return quotient(count_along(&task->q, TOKEN_AXIS) * attention_heads_per_group(task) + tile_rows - 1,
                  tile_rows);
}

// How many tiles of that many rows each KV head has. With `offsets`, up to one for each sequence is empty.
PORTABLE Count attention_tiles(const AttentionTask *task, Count tile_rows) {
  Count rows = count_along(&task->q, TOKEN_AXIS) * attention_heads_per_group(task);
  if (task->offsets.data) return rows / tile_rows + count_along(&task->offsets, 0);
  return (Count)task->sequences * tiles_per_sequence(task, tile_rows);
}

typedef struct RowTile {
  Group group;
  Count first_row, rows;  // it is empty if `rows` is not positive
} RowTile;

// The number of a packed sequence's first tile. It leaves room for all earlier rows with no prefix sum.
PORTABLE Count first_tile_of(const AttentionTask *task, Count tile_rows, Count sequence) {
  return quotient(query_offset(task, sequence, 0, NULL) * attention_heads_per_group(task), tile_rows) +
         sequence;
}

// Reports an entry of `offsets` that is out of range or out of order.
PORTABLE void check_offset(const AttentionTask *task, Count entry, IndexFault *fault) {
  query_offset(task, entry, entry ? query_offset(task, entry - 1, 0, NULL) : 0, fault);
}

// The sequence that has the tile of that number.
PORTABLE Count sequence_of_tile(const AttentionTask *task, Count tile_rows, Count number, IndexFault *fault) {
  if (!task->offsets.data) return quotient(number, tiles_per_sequence(task, tile_rows));
  // The search may miss a sequence whose offsets are out of order, so the tile of its number checks it.
  Count sequence = 0, end = count_along(&task->offsets, 0);
  if (fault && number < end) check_offset(task, number, fault);
  while (end - sequence > 1) {
    Count middle = (sequence + end) / 2;
    if (first_tile_of(task, tile_rows, middle) <= number) {
      sequence = middle;
    } else {
      end = middle;
    }
  }
  return sequence;
}

PORTABLE RowTile tile_in_sequence(const AttentionTask *task, Count tile_rows, Count number, Count sequence,
                                  Count kv_head, IndexFault *fault) {
  Count first_tile = task->offsets.data ? first_tile_of(task, tile_rows, sequence)
                                        : sequence * tiles_per_sequence(task, tile_rows);
  RowTile tile = {attention_group(task, sequence, kv_head, fault), (number - first_tile) * tile_rows, 0};
  Count left =
      number < first_tile ? 0 : tile.group.queries * attention_heads_per_group(task) - tile.first_row;
  tile.rows = left < tile_rows ? left : tile_rows;
  return tile;
}

PORTABLE RowTile attention_tile(const AttentionTask *task, Count tile_rows, Count number, Count kv_head,
                                IndexFault *fault) {
  return tile_in_sequence(task, tile_rows, number, sequence_of_tile(task, tile_rows, number, fault), kv_head,
                          fault);
}

// Rows

// A row's place in the first three axes of `q`.
typedef struct RowPlace {
  Count batch, token, head;
} RowPlace;

PORTABLE RowPlace row_place(const AttentionTask *task, Group group, Count row) {
  Count heads = attention_heads_per_group(task), query = quotient(row, heads);
  RowPlace place = {group.batch, group.first_query + query, (group.kv_head - query) * heads + row};
  return place;
}

// In `q` or `out`.
PORTABLE char *row_address(const Layout *layout, RowPlace place) {
  return head_address(layout, place.batch, place.token, place.head);
}

// The logit without a value, with which a row's softmax starts.
PORTABLE float row_sink(const AttentionTask *task, Count head) {
  const Layout *sinks = &task->sinks;
  return sinks->data ? narrow_float_at(sinks->data, sinks->dtype, head * sinks->strides[0]) : -INFINITY;
}

// Keys

// A half-open range of a sequence's keys.
typedef struct KeyRange {
  Count begin, end;
} KeyRange;

// The keys that a sequence's query sees, apart from the mask. Neither end falls from one query to the next.
PORTABLE KeyRange query_keys(const AttentionTask *task, Group group, Count query) {
  KeyRange keys = {0, group.length - (task->causal ? group.queries - 1 - query : 0)};
  if (keys.end < 0) keys.end = 0;
  Count window = (Count)task->window;
  if (window && keys.end > window) keys.begin = keys.end - window;
  return keys;
}

// The keys that any row of a tile sees. No other key, and no other entry of `pages`, need be valid.
PORTABLE KeyRange tile_keys(const AttentionTask *task, RowTile tile) {
  Count heads = attention_heads_per_group(task);
  KeyRange keys = {query_keys(task, tile.group, quotient(tile.first_row, heads)).begin,
                   query_keys(task, tile.group, quotient(tile.first_row + tile.rows - 1, heads)).end};
  return keys;
}

// The page at a position in a sequence's list.
PORTABLE Count page_at(const AttentionTask *task, Count sequence, Count position, IndexFault *fault) {
  const Layout *pages = &task->pages;
  Count count = count_along(&task->k, 0);
  int64_t page =
      integer_at(pages->data, pages->dtype, sequence * pages->strides[0] + position * pages->strides[1]);
  if (page >= 0 && page < count) return (Count)page;
  if (fault) fault_report(fault, FAULT_OF_PAGE, pages->dtype, (uint64_t)page, count);
  return 0;
}

// A key's place in the first two axes of `k` and `v`. The keys after it follow until its page ends.
typedef struct KeyPlace {
  Count page, slot;
} KeyPlace;

PORTABLE KeyPlace key_place(const AttentionTask *task, Group group, Count key, IndexFault *fault) {
  KeyPlace place = {task->packed_keys ? 0 : group.sequence, group.first_key + key};
  if (!task->pages.data) return place;
  Count page_size = count_along(&task->k, TOKEN_AXIS), position = quotient(key, page_size);
  place.page = page_at(task, group.sequence, position, fault);
  place.slot = key - position * page_size;
  return place;
}

// In `k` or `v`.
PORTABLE char *key_address(const Layout *layout, Group group, KeyPlace place) {
  return head_address(layout, place.page, place.slot, group.kv_head);
}

// Scores

// Where a row's entry for its sequence's first key lies in the mask, in elements.
PORTABLE int64_t mask_row(const AttentionTask *task, Group group, RowPlace place) {
  int leading = task->mask.data ? task->mask.shape.rank - 3 : 0;
  const int64_t *strides = task->mask.strides + leading;
  return leading_offset(&task->mask, leading, place.batch) + place.head * strides[0] +
         place.token * strides[1] + group.first_key * strides[2];
}

// What the mask adds to a score. A key with -inf does not count at all, even if it is not finite.
PORTABLE float mask_bias(const AttentionTask *task, int64_t row, Count key) {
  const Layout *mask = &task->mask;
  if (!mask->data) return 0;
  int64_t position = row + key * mask->strides[mask->shape.rank - 1];
  if (mask->dtype == TYCHO_BOOL) return mask->data[position] ? 0 : -INFINITY;
  return narrow_float_at(mask->data, mask->dtype, position);
}

// The score of a query's dot product with a key.
PORTABLE float attention_score(const AttentionTask *task, float product, float bias) {
  float score = product * task->scale;
  if (task->softcap != 0) score = task->softcap * tanhf(score / task->softcap);
  return bias == -INFINITY ? bias : score + bias;
}

// What is subtracted from scores before `exp`, so that scores which are all -inf sum to 0.
PORTABLE float score_shift(float largest) {
  return largest == -INFINITY ? 0 : largest;
}

PORTABLE float weighted_mean(float sum, float total_weight) {
  return total_weight == 0 ? 0 : sum / total_weight;
}

#endif
