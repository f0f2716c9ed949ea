// Choosing and launching the kernel that finishes a product.
#include "backend/cuda/gemm/finish.h"

#include "backend/cuda/gemm/kernel_name.h"

enum { WARP_LANES = 32, PACK_BYTES = 16, MOST_PACKS = 8, MOST_COLUMNS = 1 << 22 };

static tycho_dtype result_dtype(const FusedProduct *task) {
  return task->wide ? TYCHO_FLOAT32 : task->dtype;
}

// The bitwise OR of addresses and of sizes in bytes, which shows the alignment that they share.
typedef struct Alignment {
  uintptr_t bits;
  int64_t size;  // of an element
} Alignment;

static void add_strip(Alignment *all, Strip strip) {
  if (strip.data) all->bits |= (uintptr_t)strip.data | (uintptr_t)(strip.pitch * all->size);
}

static void add_range(Alignment *all, const ColumnRange *range) {
  add_strip(all, range->out);
  all->bits |= (uintptr_t)((range->begin | range->end) * all->size);
}

static void add_norm(Alignment *all, const FusedNorm *norm) {
  add_range(all, &norm->range);
  all->bits |= (uintptr_t)norm->weight | (uintptr_t)norm->bias;
}

static int64_t row_width(const FusedProduct *task) {
  return task->activation.gates ? task->n / 2 : task->n;
}

bool is_in_packs(const FusedProduct *t) {
  int64_t turned = t->angles.interleaved ? 2 * t->angles.pairs : t->angles.pairs;
  Alignment all = {(uintptr_t)t->bias, dtype_size(result_dtype(t))};
  all.bits |= (uintptr_t)((row_width(t) | t->head_size | turned) * all.size);
  Strip strips[] = {t->out, t->c, t->activation.out, t->binary.out, t->binary.other};
  for (size_t i = 0; i < sizeof strips / sizeof *strips; i++) add_strip(&all, strips[i]);
  add_norm(&all, &t->result_norm);
  add_norm(&all, &t->final_norm);
  for (int i = 0; i < PRODUCT_MAX_RANGES; i++) {
    add_range(&all, &t->copies[i]);
    add_norm(&all, &t->head_norms[i]);
    add_range(&all, &t->ropes[i]);
  }
  for (int i = 0; i < PRODUCT_MAX_SCATTERS; i++) {
    const Scatter *scatter = &t->scatters[i];
    add_range(&all, &(ColumnRange){{scatter->data, 0}, scatter->begin, scatter->end});
    all.bits |= (uintptr_t)t->lookups[i].row_step;
  }
  return all.bits % PACK_BYTES == 0;
}

static int power_of_two(int64_t least) {
  int power = 1;
  while (power < least) power *= 2;
  return power;
}

bool finish_takes(const FusedProduct *task) {
  int lanes = pack_lanes(task->dtype);
  if (!cuda_can_generate() || task->n > MOST_COLUMNS) return false;
  if (has_head_steps(task))
    return !is_indexed(task) && is_in_packs(task) && task->head_size <= WARP_LANES * lanes;
  return !has_row_norm(task) || (is_in_packs(task) && task->n <= MOST_PACKS * FINISH_ROWS_THREADS * lanes);
}

tycho_status finish_prepare(Finish *finish, int device, const FusedProduct *task) {
  const char *type = element_type_name(result_dtype(task));
  int lanes = is_in_packs(task) ? pack_lanes(result_dtype(task)) : 1;
  if (has_head_steps(task)) {
    int size = task->head_size ? task->head_size : lanes;
    int64_t threads = task->m * pieces_in(task->n, size) * power_of_two(size / lanes);
    finish->threads = FINISH_HEADS_THREADS;
    finish->blocks = (unsigned)pieces_in(threads, FINISH_HEADS_THREADS);
    return find_product_kernel(&finish->function, device, "finish_heads", "finish_heads<%s, %d>", type,
                               lanes);
  }
  int64_t blocks = pieces_in(row_width(task) / lanes, FINISH_ROWS_THREADS);  // of a row
  int packs = has_row_norm(task) ? power_of_two(blocks) : 1;
  finish->threads = FINISH_ROWS_THREADS;
  finish->blocks = (unsigned)(task->m * pieces_in(blocks, packs));
  return find_product_kernel(&finish->function, device, "finish_rows", "finish_rows<%s, %d, %d>", type, lanes,
                             packs);
}

tycho_status finish_launch(Queue queue, Finish finish, const FusedProduct *task, PartialSums sums,
                           bool followed) {
  Chaining chaining = {cuda_has_chains(queue.device) ? LINK_AHEAD : LINK_NONE, followed};
  LaunchShape shape = {.blocks = finish.blocks, .threads = finish.threads, .link = chaining.link};
  return cuda_launch_function(queue, finish.function, &shape, (void *[]){(void *)task, &sums, &chaining});
}
