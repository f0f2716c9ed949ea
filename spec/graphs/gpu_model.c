// The Lua module tycho_gpu_model, which says how the passes would fuse a function for a GPU, though it was
// recorded on the CPU. It has a copy of src/graph, and a backend that only answers questions.
#include <lauxlib.h>
#include <stdlib.h>

#include "base/status.h"
#include "core/program.h"
#include "graph/passes.h"
#include "graph/summary.h"

enum { FEW_ROWS = 8 };

// A GPU's run takes its terms and rounds its result, for which the CPU has a second step.
typedef struct Run {
  FusedProduct product;
  bool has_few_rows;
} Run;

static bool describe_product(FusedProduct *product, const GemmTask *task) {
  const Run *run = (const Run *)task;
  *product = run->product;
  return run->has_few_rows;
}

static bool rounds_activations(int device, const FusedProduct *product) {
  return product->quantized.activations != ROUND_NEVER && product->m > FEW_ROWS;
}

// The next product takes a lone norm for nothing.
static bool accepts_product(int device, const FusedProduct *product) {
  if (rounds_activations(device, product)) return false;
  return !product->final_norm.range.out.data || product->result_norm.range.out.data;
}

static bool accepts_link(int device, TaskKind kind, const void *task, Constants *constants) {
  if (kind == TASK_PRODUCT) constants->addresses[0] = ((const FusedProduct *)task)->b.data;
  return kind == TASK_PRODUCT || kind == TASK_ATTENTION || kind == TASK_EXPRESSION;
}

static const Backend GPU = {.product_describe = describe_product,
                            .product_accepts = accepts_product,
                            .product_rounds = rounds_activations,
                            .link_accepts = accepts_link};

static Run run_of(const GemmTask *task, const EpilogueTask *epilogue) {
  const GemmProblem *p = task->problem;
  Run run = {{.out = {task->out, p->out.pitch},
              .a = {(char *)task->a, p->a.pitch},
              .b = {(char *)task->b, p->b.pitch},
              .m = (int)p->m,
              .n = (int)p->n,
              .k = (int)p->k,
              .dtype = p->dtype},
             p->m <= FEW_ROWS && p->batch == 1 && p->b.transposed && !p->a.transposed};
  if (epilogue) {
    run.product.out = (Strip){epilogue->out.data, epilogue->out.strides[1]};
    run.product.c = (Strip){epilogue->c.data, epilogue->c.strides[1]};
    run.product.bias = epilogue->bias.data;
  }
  run.product.wide = (epilogue ? epilogue->out.dtype : p->out_dtype) != p->dtype;
  return run;
}

// The sums are the first access of the product, and the epilogue reads them second.
static tycho_status add_product(StepList *list, const Step *product, const Step *epilogue) {
  enum { MOST_ACCESSES = 16 };
  static const TaskType TYPE = {.size = sizeof(Run)};
  Run run = run_of(product->task, epilogue ? epilogue->task : NULL);
  BufferAccess accesses[MOST_ACCESSES];
  Step model = {.kind = TASK_GEMM, .type = &TYPE, .task = &run, .name = "matmul", .accesses = accesses};
  for (size_t i = epilogue != NULL; i < product->access_count; i++)
    accesses[model.access_count++] = product->accesses[i];
  for (size_t i = 0; epilogue && i < epilogue->access_count; i++) {
    if (i != 1) accesses[model.access_count++] = epilogue->accesses[i];
  }
  return step_list_add(list, &model);
}

static tycho_status copy_steps(StepList *list, const StepList *recorded) {
  for (size_t i = 0; i < recorded->buffers.count; i++) ((Buffer *)recorded->buffers.items[i])->last_read = 0;
  Steps steps = steps_from(recorded, 0);
  for (size_t at = 0; at < steps.count; at++) {
    const Step *step = steps.items[at];
    bool has_epilogue =
        step->kind == TASK_GEMM && at + 1 < steps.count && steps.items[at + 1]->kind == TASK_EPILOGUE;
    TRY(step->kind == TASK_GEMM ? add_product(list, step, has_epilogue ? steps.items[++at] : NULL)
                                : step_list_add(list, step));
  }
  return TYCHO_OK;
}

// A letter for each kernel: `a` if it starts and reads its weights ahead of the one before, `o` if it only
// starts early, and else `-`.
static void push_links(lua_State *L, Steps steps) {
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  for (size_t at = 0; at < steps.count; at++) {
    const Step *kernel = kernel_at(steps.items[at]);
    if (kernel)
      luaL_addstring(&text, kernel->chaining.link == LINK_AHEAD      ? "a"
                            : kernel->chaining.link == LINK_OVERLAPS ? "o"
                                                                     : "-");
  }
  luaL_pushresult(&text);
}

// Records `fn`, which takes and returns nothing. Returns the listing of its kernels, and their links.
static int kernels_of(lua_State *L) {
  lua_settop(L, 1);
  tycho_program *program = NULL;
  if (tycho_program_begin(NULL, NULL, 0)) return luaL_error(L, "%s", tycho_error_message());
  int failed = lua_pcall(L, 0, 0, 0);
  tycho_status status = tycho_program_end(failed ? NULL : &program, NULL, 0);
  if (failed) return lua_error(L);
  StepList list = {0};
  tycho_fusion_info info = {0};
  if (!status) status = copy_steps(&list, &program->recording.list);
  if (!status) status = choose_kernels(&list, steps_from(&list, 0), (Target){&GPU, 0});
  if (!status) status = summarise(&info, &list);
  lua_pushstring(L, info.listing);
  push_links(L, steps_from(&list, 0));
  free((char *)info.listing);
  step_list_free(&list);
  tycho_program_release(program);
  return status ? luaL_error(L, "%s", tycho_error_message()) : 2;
}

__attribute__((visibility("default"))) int luaopen_tycho_gpu_model(lua_State *L);
int luaopen_tycho_gpu_model(lua_State *L) {
  lua_pushcfunction(L, kernels_of);
  return 1;
}
