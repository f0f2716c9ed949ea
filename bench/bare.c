// `require("tycho_bare")`: the benchmark's work as hand-written C would do it, with nothing of Tycho's.
// Each function takes the addresses of Tycho's own buffers, and returns microseconds for one call.
#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MUST(call)                                                      \
  do {                                                                  \
    int code = (int)(call);                                             \
    if (code) luaL_error(L, "%s failed with the code %d", #call, code); \
  } while (0)

static cudaStream_t stream;

static double now_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec * 1e-3;
}

static void *address(lua_State *L, int index) {
  return (void *)luaL_checkinteger(L, index);  // NOLINT(performance-no-int-to-ptr)
}

enum { WORKSPACE_BYTES = 32 << 20 };

static cublasLtHandle_t handle;
static void *workspace;

// y[m, n] = x[m, k] w[n, k]^T with float32 sums, and everything that can be kept.
typedef struct {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t w, x, y;
  cublasLtMatmulHeuristicResult_t choice;
} Product;

static Product prepare_product(lua_State *L, cudaDataType_t type, uint32_t m, uint32_t n, uint32_t k) {
  Product product = {0};
  cublasOperation_t transposed = CUBLAS_OP_T;
  cublasLtMatmulPreference_t preference = NULL;
  size_t limit = WORKSPACE_BYTES;
  int found = 0;
  if (!handle) MUST(cublasLtCreate(&handle));
  if (!workspace) MUST(cudaMalloc(&workspace, WORKSPACE_BYTES));
  MUST(cublasLtMatmulDescCreate(&product.operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  MUST(cublasLtMatmulDescSetAttribute(product.operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                      sizeof transposed));
  MUST(cublasLtMatrixLayoutCreate(&product.w, type, k, n, k));
  MUST(cublasLtMatrixLayoutCreate(&product.x, type, k, m, k));
  MUST(cublasLtMatrixLayoutCreate(&product.y, type, n, m, n));
  MUST(cublasLtMatmulPreferenceCreate(&preference));
  MUST(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &limit,
                                            sizeof limit));
  MUST(cublasLtMatmulAlgoGetHeuristic(handle, product.operation, product.w, product.x, product.y, product.y,
                                      preference, 1, &product.choice, &found));
  MUST(cublasLtMatmulPreferenceDestroy(preference));
  if (!found) luaL_error(L, "cuBLASLt has no algorithm for the product");
  return product;
}

static void destroy_product(lua_State *L, const Product *product) {
  MUST(cublasLtMatrixLayoutDestroy(product->w));
  MUST(cublasLtMatrixLayoutDestroy(product->x));
  MUST(cublasLtMatrixLayoutDestroy(product->y));
  MUST(cublasLtMatmulDescDestroy(product->operation));
}

static cublasStatus_t multiply(const Product *product, void *y, const void *x, const void *w) {
  float one = 1, zero = 0;
  return cublasLtMatmul(handle, product->operation, &one, w, product->w, x, product->x, &zero, y, product->y,
                        y, product->y, &product->choice.algo, workspace, product->choice.workspaceSize,
                        stream);
}

// small_product(calls, y, x, w): host time for 16x256x256 in float16.
static int small_product(lua_State *L) {
  static Product product;
  int calls = luaL_checkint(L, 1);
  void *y = address(L, 2), *x = address(L, 3), *w = address(L, 4);
  if (!product.operation) product = prepare_product(L, CUDA_R_16F, 16, 256, 256);
  double start = now_us();
  for (int i = 0; i < calls; i++) MUST(multiply(&product, y, x, w));
  lua_pushnumber(L, (now_us() - start) / calls);
  MUST(cudaStreamSynchronize(stream));
  return 1;
}

// row_products(calls, y, x, w, count, n, k): the time until a graph has ended that multiplies one row of
// bfloat16 by each matrix of w[count, n, k] in turn.
static int row_products(lua_State *L) {
  int calls = luaL_checkint(L, 1), count = luaL_checkint(L, 5), n = luaL_checkint(L, 6),
      k = luaL_checkint(L, 7);
  void *y = address(L, 2), *x = address(L, 3);
  const uint16_t *w = address(L, 4);
  Product product = prepare_product(L, CUDA_R_16BF, 1, (uint32_t)n, (uint32_t)k);
  cudaGraph_t graph = NULL;
  cudaGraphExec_t replay = NULL;
  MUST(multiply(&product, y, x, w));  // loads the kernel outside the capture
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  for (int i = 0; i < count; i++) MUST(multiply(&product, y, x, w + (int64_t)i * n * k));
  MUST(cudaStreamEndCapture(stream, &graph));
  MUST(cudaGraphInstantiate(&replay, graph, 0));
  MUST(cudaGraphLaunch(replay, stream));  // the first launch uploads the graph
  MUST(cudaStreamSynchronize(stream));
  double start = now_us();
  for (int i = 0; i < calls; i++) MUST(cudaGraphLaunch(replay, stream));
  MUST(cudaStreamSynchronize(stream));
  lua_pushnumber(L, (now_us() - start) / calls);
  MUST(cudaGraphExecDestroy(replay));
  MUST(cudaGraphDestroy(graph));
  destroy_product(L, &product);
  return 1;
}

void launch_empty_kernel(cudaStream_t on);
void launch_scale_kernel(cudaStream_t on, float *out, const float *x);
void launch_read_kernel(cudaStream_t on, const void *src, size_t nbytes);

// kernel(calls, [out, x]): host time to launch the kernel that scales x, or else an empty one.
static int kernel(lua_State *L) {
  int calls = luaL_checkint(L, 1);
  bool is_empty = lua_isnone(L, 2);
  void *out = is_empty ? NULL : address(L, 2), *x = is_empty ? NULL : address(L, 3);
  double start = now_us();
  for (int i = 0; i < calls; i++)
    is_empty ? launch_empty_kernel(stream) : launch_scale_kernel(stream, out, x);
  lua_pushnumber(L, (now_us() - start) / calls);
  MUST(cudaGetLastError());
  MUST(cudaStreamSynchronize(stream));
  return 1;
}

// What the foreign calls call.
__attribute__((visibility("default"))) void bare_do_nothing(void);

void bare_do_nothing(void) {}

// temporaries(calls, nbytes...): host time to take all of them from CUDA's own pool and give them back.
static int temporaries(lua_State *L) {
  enum { COUNT = 3 };
  int calls = luaL_checkint(L, 1), device = 0;
  size_t sizes[COUNT];
  for (int i = 0; i < COUNT; i++) sizes[i] = (size_t)luaL_checkinteger(L, 2 + i);
  cudaMemPool_t pool = NULL;
  uint64_t keep_everything = UINT64_MAX;
  MUST(cudaGetDevice(&device));
  MUST(cudaDeviceGetDefaultMemPool(&pool, device));
  MUST(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything));
  double start = now_us();
  for (int call = 0; call < calls; call++) {
    void *blocks[COUNT];
    for (int i = 0; i < COUNT; i++) MUST(cudaMallocAsync(&blocks[i], sizes[i], stream));
    for (int i = 0; i < COUNT; i++) MUST(cudaFreeAsync(blocks[i], stream));
  }
  lua_pushnumber(L, (now_us() - start) / calls);
  MUST(cudaStreamSynchronize(stream));
  return 1;
}

// copy(calls, dst, src, nbytes): the time until the last copy has ended.
static int copy(lua_State *L) {
  int calls = luaL_checkint(L, 1);
  void *dst = address(L, 2), *src = address(L, 3);
  size_t nbytes = (size_t)luaL_checkinteger(L, 4);
  double start = now_us();
  for (int i = 0; i < calls; i++) MUST(cudaMemcpyAsync(dst, src, nbytes, cudaMemcpyDefault, stream));
  MUST(cudaStreamSynchronize(stream));
  lua_pushnumber(L, (now_us() - start) / calls);
  return 1;
}

// read(calls, src, nbytes): the time until a kernel that only reads them has ended.
static int read_only(lua_State *L) {
  int calls = luaL_checkint(L, 1);
  void *src = address(L, 2);
  size_t nbytes = (size_t)luaL_checkinteger(L, 3);
  double start = now_us();
  for (int i = 0; i < calls; i++) launch_read_kernel(stream, src, nbytes);
  MUST(cudaGetLastError());
  MUST(cudaStreamSynchronize(stream));
  lua_pushnumber(L, (now_us() - start) / calls);
  return 1;
}

// use_device(index), before anything else.
static int use_device(lua_State *L) {
  MUST(cudaSetDevice(luaL_checkint(L, 1)));
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return 0;
}

__attribute__((visibility("default"))) int luaopen_tycho_bare(lua_State *L);

int luaopen_tycho_bare(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {
      {"use_device", use_device},
      {"small_product", small_product},
      {"row_products", row_products},
      {"kernel", kernel},
      {"temporaries", temporaries},
      {"copy", copy},
      {"read", read_only},
      {0},
  };
  lua_newtable(L);
  luaL_register(L, NULL, FUNCTIONS);
  return 1;
}
