// Launching a kernel of the user's own.
#include <inttypes.h>
#include <string.h>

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

// A launch with its arguments, as one block that a capture can copy.
typedef struct KernelLaunch {
  KernelTask task;
  tycho_kernel *kernel;
  Word words[TYCHO_MAX_PARAMETERS];
} KernelLaunch;

static tycho_status launch_kernel(const Launch *launch, const void *task) {
  const KernelLaunch *whole = task;
  void *arguments[TYCHO_MAX_PARAMETERS];
  for (size_t i = 0; i < whole->kernel->signature.count; i++) arguments[i] = (void *)&whole->words[i];
  KernelTask complete = whole->task;
  complete.arguments = arguments;
  return launch->backend->kernel_launch(launch->queue, &complete);
}

static void list_addresses(AddressFields *list, const void *task) {
  const KernelLaunch *whole = task;
  const Signature *signature = &whole->kernel->signature;
  for (size_t i = 0; i < signature->count; i++) {
    if (signature->parameters[i].passing == PASS_POINTER) ADD_ADDRESS_FIELDS(list, &whole->words[i]);
  }
}

static void retain_kernel(const void *task) {
  tycho_kernel_retain(((const KernelLaunch *)task)->kernel);
}

static void release_kernel(const void *task) {
  tycho_kernel_release(((const KernelLaunch *)task)->kernel);
}

static const TaskType LAUNCH_TYPE = {sizeof(KernelLaunch), list_addresses, retain_kernel, release_kernel};

__attribute__((flatten, hot)) tycho_status tycho_kernel_launch(tycho_stream *stream,
                                                               const tycho_kernel *kernel,
                                                               const tycho_launch_config *config,
                                                               const tycho_value *arguments, size_t count) {
  REQUIRE(kernel);
  REQUIRE(config);
  tycho_device *device = kernel->device;
  TRY(stream_check_device(stream, device, "the kernel is on"));
  Arguments converted;
  KernelLaunch whole;
  whole.task = (KernelTask){.module = kernel->module};
  TRY(configure(&whole.task, config, &kernel->limits));
  TRY(arguments_convert(&converted, &kernel->signature, CALLEE_KERNEL, arguments, count));
  TRY(arguments_check_device(&converted, device));
  if (!kernel->module)
    return FAIL(UNSUPPORTED, "a kernel runs only on a GPU, and this one is on %s", device->id);
  if (!whole.task.grid[0] || !whole.task.grid[1] || !whole.task.grid[2]) return TYCHO_OK;
  TRY(stream_or_default(&stream, device));
  converted.accesses[converted.operand_count] = kernel->code;
  whole.kernel = (tycho_kernel *)kernel;
  memcpy(whole.words, converted.words, kernel->signature.count * sizeof(Word));
  return submit(stream, &(Work){converted.accesses, converted.operand_count + 1, .launch = launch_kernel,
                                .task = &whole, .name = kernel->name, .type = &LAUNCH_TYPE});
}
