// An NVTX tool, as NVTX_INJECTION64_PATH loads one. It prints the ranges that it is told of.
#define NVTX_NO_IMPL
#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static nvtxRangeId_t start(const char *name) {
  static nvtxRangeId_t id = UINT64_C(1) << 63;  // more than a Lua number holds
  printf("start %" PRIx64 " %s\n", ++id, name);
  return id;
}

static void end(nvtxRangeId_t id) {
  printf("end %" PRIx64 "\n", id);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table = NULL;
  unsigned size = 0;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
  *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
  *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
  return 1;
}
