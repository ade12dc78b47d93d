/* A profiler as NVTX loads one, from NVTX_INJECTION64_PATH. It writes each range's start and end on standard
 * error. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static nvtxRangeId_t started(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event) {
  static nvtxRangeId_t count = 0;
  (void)domain;
  ++count;
  fprintf(stderr, "start %d %s\n", (int)count, event->message.ascii);
  return count;
}

static void ended(nvtxDomainHandle_t domain, nvtxRangeId_t range) {
  (void)domain;
  fprintf(stderr, "end %d\n", (int)range);
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t tables) {
  const NvtxExportTableCallbacks* callbacks = tables(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table = NULL;
  unsigned size = 0;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size)) return 0;
  *table[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)started;
  *table[NVTX_CBID_CORE2_DomainRangeEnd] = (NvtxFunctionPointer)ended;
  return 1;
}
