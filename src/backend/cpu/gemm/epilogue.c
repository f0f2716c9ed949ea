// What follows a matrix product: c, the bias and the activation.
#include "backend/cpu/gemm/epilogue.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

static void int32_epilogue(const void *context, int64_t begin, int64_t end) {
  const EpilogueTask *task = context;
  const Layout *terms[] = {&task->product, &task->c, &task->bias};
  tycho_scalar values[3][RUN_CAPACITY] = {0}, results[RUN_CAPACITY];
  for (int64_t position = begin; position < end;) {
    Run out = run_before(&task->out, position, end);
    for (int term = 0; term < 3; term++) {
      if (terms[term]->data) run_load(values[term], run_before(terms[term], position, end));
    }
    for (int64_t i = 0; i < out.length; i++) {
      results[i] = scalar_signed(integer_epilogue(task->activation, (int32_t)task->alpha, values[0][i].as.i,
                                                  (int32_t)task->beta, values[1][i].as.i, values[2][i].as.i));
    }
    run_store(out, results);
    position += out.length;
  }
}

static void epilogue(const void *arguments) {
  const EpilogueTask *task = arguments;
  int64_t grain = task->activation == TYCHO_ACTIVATION_GELU_TANH ? RUN_CAPACITY : 4 * RUN_GRAIN;
  cpu_parallel(layout_count(&task->out), grain,
               task->out.dtype == TYCHO_INT32 ? int32_epilogue : SIMD_CHOOSE(float_epilogue), task);
}

tycho_status cpu_epilogue(Queue queue, const EpilogueTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, epilogue, task, sizeof *task);
}
