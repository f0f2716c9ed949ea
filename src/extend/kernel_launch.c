// Launching a kernel of the user's own.
#include <inttypes.h>

#include "base/status.h"
#include "extend/arguments.h"
#include "extend/kernel.h"

// What every GPU allows along x, y and z.
typedef struct Bounds {
  const char *name;
  int64_t least, most[3];
} Bounds;

static const Bounds GRID = {"grid", 0, {INT32_MAX, 65535, 65535}}, BLOCK = {"block", 1, {1024, 1024, 64}};

static tycho_status read_sizes(uint32_t sizes[3], const tycho_shape *shape, const Bounds *bounds) {
  if (shape->rank < 1 || shape->rank > 3)
    return FAIL(ARGUMENT, "the %s must have 1 to 3 sizes, got %d", bounds->name, shape->rank);
  sizes[1] = sizes[2] = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t size = shape->dims[axis];
    if (size < bounds->least || size > bounds->most[axis]) {
      return FAIL(ARGUMENT, "the %s's size along %c must be from %" PRId64 " to %" PRId64 ", got %" PRId64,
                  bounds->name, 'x' + axis, bounds->least, bounds->most[axis], size);
    }
    sizes[axis] = (uint32_t)size;
  }
  return TYCHO_OK;
}

static tycho_status configure(KernelTask *task, const tycho_launch_config *config,
                              const KernelLimits *limits) {
  TRY(read_sizes(task->grid, &config->grid, &GRID));
  TRY(read_sizes(task->block, &config->block, &BLOCK));
  int64_t threads = (int64_t)task->block[0] * task->block[1] * task->block[2];
  if (threads > limits->threads) {
    return FAIL(ARGUMENT, "a block of this kernel has at most %" PRId64 " threads, got %" PRId64,
                limits->threads, threads);
  }
  if (config->shared > limits->shared) {
    return FAIL(ARGUMENT, "this kernel can have at most %zu bytes of dynamic shared memory, got %zu",
                limits->shared, config->shared);
  }
  task->shared = (uint32_t)config->shared;
  return TYCHO_OK;
}

static tycho_status launch_kernel(const Launch *launch, const void *task) {
  return launch->backend->kernel_launch(launch->queue, task);
}

__attribute__((flatten, hot)) tycho_status tycho_kernel_launch(tycho_stream *stream,
                                                               const tycho_kernel *kernel,
                                                               const tycho_launch_config *config,
                                                               const tycho_value *arguments, size_t count) {
  REQUIRE(kernel);
  REQUIRE(config);
  tycho_device *device = kernel->device;
  TRY(stream_check_device(stream, device, "the kernel is on"));
  Arguments converted;
  KernelTask task = {.module = kernel->module, .arguments = converted.addresses};
  TRY(configure(&task, config, &kernel->limits));
  TRY(arguments_convert(&converted, &kernel->signature, CALLEE_KERNEL, arguments, count));
  TRY(arguments_check_device(&converted, device));
  if (!kernel->module)
    return FAIL(UNSUPPORTED, "a kernel runs only on a GPU, and this one is on %s", device->id);
  if (!task.grid[0] || !task.grid[1] || !task.grid[2]) return TYCHO_OK;
  TRY(stream_or_default(&stream, device));
  converted.accesses[converted.operand_count] = kernel->code;
  return submit(stream, &(Work){converted.accesses, converted.operand_count + 1, .launch = launch_kernel,
                                .task = &task, .name = kernel->name});
}
