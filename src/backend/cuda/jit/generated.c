#include "backend/cuda/jit/generated.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "backend/cuda/jit/module.h"

typedef struct Generated {
  XXH128_hash_t key;
  DeviceFunction function;
  struct Generated *next;
} Generated;

// Entries are only added, so reading needs no lock. Two threads may add the same kernel, which does no harm.
enum { BUCKETS = 1024 };
static _Atomic(Generated *) buckets[BUCKETS];

static tycho_status load(DeviceFunction *function, int device, const char *text, const char *name) {
  static const char *const NONE[] = {NULL};
  char arch[16];
  cuda_kernel_arch(device, arch, sizeof arch);
  KernelSource source = {.config = {.source = text, .name = name, .include = NONE, .flags = NONE},
                         .is_generated = true};
  source.config.arch = strcmp(arch, "sm_90") == 0 ? "sm_90a" : arch;
  KernelImage *image = NULL;
  bool was_cached = false;
  TRY(cuda_kernel_compile(&image, &was_cached, &source));
  Module module = {.device = device};
  KernelLimits limits;
  tycho_status status = cuda_module_load(&module, &limits, image);
  free(image);
  *function = (DeviceFunction){.device = device, .handle = module.function};
  return status;
}

__attribute__((cold, noinline)) static tycho_status add(DeviceFunction **function, XXH128_hash_t key,
                                                        int device, const char *source, const char *name) {
  DeviceFunction loaded;
  TRY(load(&loaded, device, source, name));
  Generated *entry = malloc(sizeof *entry);
  if (!entry) return OUT_OF_HOST_MEMORY();
  _Atomic(Generated *) *bucket = &buckets[key.low64 % BUCKETS];
  *entry = (Generated){key, loaded, atomic_load(bucket)};
  while (!atomic_compare_exchange_weak(bucket, &entry->next, entry)) continue;
  *function = &entry->function;
  return TYCHO_OK;
}

tycho_status cuda_generate(DeviceFunction **function, int device, const char *source, const char *name) {
  XXH64_hash_t seed = XXH3_64bits_withSeed(name, strlen(name), (XXH64_hash_t)device);
  XXH128_hash_t key = XXH3_128bits_withSeed(source, strlen(source), seed);
  for (Generated *entry = atomic_load(&buckets[key.low64 % BUCKETS]); entry; entry = entry->next) {
    if (!XXH128_isEqual(entry->key, key)) continue;
    *function = &entry->function;
    return TYCHO_OK;
  }
  return add(function, key, device, source, name);
}
