// Loading cuBLASLt, and its handles and failures.
#include "backend/cuda/gemm/cublaslt.h"

#include <pthread.h>
#include <stdio.h>

LtFunctions lt;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool loaded;
static cublasLtHandle_t handles[MAX_GPUS];

static tycho_status load(void) {
  void *library = NULL;
  TRY(cuda_open_library(&library, "libcublasLt.so." TEXT_OF(CUBLAS_VER_MAJOR), "cuBLASLt"));
#define FIND(name) TRY(cuda_find_function(&lt.name, library, "cublasLt" #name));
  FOR_EACH_LT_FUNCTION(FIND)
  loaded = true;
  return TYCHO_OK;
}

tycho_status lt_handle(cublasLtHandle_t *handle, int device) {
  pthread_mutex_lock(&mutex);
  tycho_status status = loaded ? TYCHO_OK : load();
  if (!status && !handles[device])
    status = LT_ON_DEVICE(device, "starting cuBLASLt", lt.Create(&handles[device]));
  *handle = handles[device];
  pthread_mutex_unlock(&mutex);
  return status;
}

tycho_status cuda_cublaslt_version(char *version, size_t size) {
  pthread_mutex_lock(&mutex);
  tycho_status status = loaded ? TYCHO_OK : load();
  pthread_mutex_unlock(&mutex);
  TRY(status);
  size_t number = lt.GetVersion();
  (void)snprintf(version, size, "%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100);
  return TYCHO_OK;
}

tycho_status lt_check(cublasStatus_t result, const char *action) {
  if (result == CUBLAS_STATUS_SUCCESS) return TYCHO_OK;
  // The arguments have been checked, so an invalid value is a combination that the library lacks.
  bool lacking = result == CUBLAS_STATUS_NOT_SUPPORTED || result == CUBLAS_STATUS_INVALID_VALUE;
  // The library does not say when the cause is a kernel that faulted earlier, but any query does.
  if (!lacking) TRY(cuda_check(cuda_readiness(cudaStreamQuery(cudaStreamPerThread), &(bool){false}), action));
  set_error_message("%s failed: %s", action, lt.GetStatusName(result));
  if (result == CUBLAS_STATUS_ALLOC_FAILED) return TYCHO_ERROR_MEMORY;
  return lacking ? TYCHO_ERROR_UNSUPPORTED : TYCHO_ERROR_DEVICE;
}
