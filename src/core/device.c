// Finding devices. The GPUs are counted on first need, so a program that stays on the CPU never loads a
// driver.
#include "core/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/prefix.h"
#include "base/status.h"
#include "core/lock.h"

static tycho_device cpu;
static tycho_device *gpus;
static int gpu_count;
static char why_no_gpu[TYCHO_MESSAGE_SIZE] = "this build has no CUDA backend";

static tycho_status describe(tycho_device *device, const Backend *backend, int index) {
  device->backend = backend;
  device->index = index;
  for (tycho_space space = TYCHO_SPACE_DEVICE; space <= TYCHO_SPACE_HOST; space++) {
    device->pools[space] =
        (Pool){.backend = backend, .device = index, .space = space, .limit = TYCHO_NO_LIMIT};
  }
  (void)snprintf(device->id, sizeof device->id, backend == &cpu_backend ? "%s" : "%s:%d", backend->kind,
                 index);
  return backend->device_name(index, device->name, sizeof device->name);
}

static void describe_cpu(void) {
  (void)describe(&cpu, &cpu_backend, 0);
}

static void describe_gpus(void) {
#ifdef TYCHO_WITH_CUDA
  int count = 0;
  tycho_status status = cuda_backend.device_count(&count);
  if (!status) gpus = calloc((size_t)count, sizeof *gpus);
  if (!status && !gpus) status = OUT_OF_HOST_MEMORY();
  for (int index = 0; !status && index < count; index++)
    status = describe(&gpus[index], &cuda_backend, index);
  if (status) (void)snprintf(why_no_gpu, sizeof why_no_gpu, "%s", tycho_error_message());
  gpu_count = status ? 0 : count;
#endif
}

const Backend *gpu_backend(void) {
#ifdef TYCHO_WITH_CUDA
  return &cuda_backend;
#else
  return NULL;
#endif
}

static tycho_device *the_cpu(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, describe_cpu);
  return &cpu;
}

static int count_gpus(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, describe_gpus);
  return gpu_count;
}

tycho_device *tycho_device_at(int position) {
  if (position < 0 || position > count_gpus()) return NULL;
  return position < gpu_count ? &gpus[position] : the_cpu();
}

// The N of "cuda:N", 0 for "cuda", and -1 for anything else.
static long gpu_index(const char *id) {
  if (strcmp(id, "cuda") == 0) return 0;
  const char *digits = starts_with(id, "cuda:") ? id + strlen("cuda:") : "";
  return *digits && digits[strspn(digits, "0123456789")] == '\0' ? strtol(digits, NULL, 10) : -1;
}

static tycho_status find(tycho_device **device, const char *id) {
  if (strcmp(id, "cpu") == 0) {
    *device = the_cpu();
    return TYCHO_OK;
  }
  long index = gpu_index(id);
  if (index < 0) return FAIL(ARGUMENT, "unknown device '%.40s'; expected cpu, cuda or cuda:N", id);
  if (count_gpus() == 0) return FAIL(DEVICE, "%.40s is not available: %s", id, why_no_gpu);
  if (index >= gpu_count)
    return FAIL(DEVICE, "%.40s is not available: the last GPU is cuda:%d", id, gpu_count - 1);
  *device = &gpus[index];
  return TYCHO_OK;
}

tycho_status tycho_device_find(tycho_device **device, const char *id) {
  REQUIRE(device);
  if (id) return find(device, id);
  const char *chosen = getenv("TYCHO_DEVICE");
  if (!chosen || !*chosen) {
    *device = tycho_device_at(0);
    return TYCHO_OK;
  }
  tycho_status status = find(device, chosen);
  if (status) set_error_message("TYCHO_DEVICE: %s", tycho_error_message());
  return status;
}

const char *tycho_device_id(const tycho_device *device) {
  return device->id;
}

const char *tycho_device_kind(const tycho_device *device) {
  return device->backend->kind;
}

const char *tycho_device_name(const tycho_device *device) {
  return device->name;
}

int tycho_device_index(const tycho_device *device) {
  return device->index;
}

void device_count_object(tycho_device *device, int change) {
  core_lock();
  device->live_objects += (uint64_t)(int64_t)change;
  core_unlock();
}

void device_end_object(tycho_device *device, tycho_status destroyed) {
  core_lock();
  device_defer_error(device, destroyed);
  device->live_objects--;
  core_unlock();
}

void device_defer_error(tycho_device *device, tycho_status status) {
  if (!status || device->deferred) return;
  device->deferred = status;
  (void)snprintf(device->deferred_message, sizeof device->deferred_message, "%s", tycho_error_message());
}

tycho_status device_check(const tycho_device *device) {
  const char *loss = device->backend->device_loss(device->index);
  return loss ? FAIL(DEVICE, "%s", loss) : TYCHO_OK;
}

tycho_status device_report(tycho_device *device) {
  TRY(device_check(device));
  tycho_status status = device->deferred;
  if (status) set_error_message("an earlier release failed: %s", device->deferred_message);
  device->deferred = TYCHO_OK;
  return status;
}
