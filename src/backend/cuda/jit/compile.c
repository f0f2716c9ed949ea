// Compiling a source with NVRTC, which needs no driver. Unless the arch asks for PTX, it goes all
// the way to machine code, since a driver refuses PTX that is newer than itself.
#include "backend/cuda/jit/compile.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/cuda/jit/generated.h"
#include "backend/cuda/jit/headers.h"
#include "backend/cuda/jit/prelude.h"
#include "base/list.h"
#include "base/prefix.h"
#include "base/printing.h"

#define NVRTC_FILE "libnvrtc.so." TEXT_OF(TYCHO_CUDA_MAJOR)

// clang-format off
#define FOR_EACH_NVRTC_FUNCTION(X)                                                                      \
  X(CreateProgram) X(DestroyProgram) X(AddNameExpression) X(CompileProgram) X(GetProgramLogSize)        \
  X(GetProgramLog) X(GetLoweredName) X(GetCUBINSize) X(GetCUBIN) X(GetPTXSize) X(GetPTX)                \
  X(GetErrorString) X(Version)
// clang-format on

#define MEMBER(name) __typeof__(nvrtc##name) *name;  // NOLINT(bugprone-macro-parentheses)
static struct { FOR_EACH_NVRTC_FUNCTION(MEMBER) } nvrtc;

// The toolkit's headers: those beside the NVRTC that was found, then those that Tycho was built with.
static char toolkits[2][PATH_MAX] = {"", TYCHO_CUDA_INCLUDE_DIR};

static tycho_status load(void) {
  void *library = NULL;
  TRY(cuda_open_library(&library, NVRTC_FILE, "NVRTC"));
#define FIND(name) TRY(cuda_find_function(&nvrtc.name, library, "nvrtc" #name));
  FOR_EACH_NVRTC_FUNCTION(FIND)
  Dl_info found;
  char path[PATH_MAX], builtins[PATH_MAX];
  if (!dladdr(*(void **)&nvrtc.CreateProgram, &found) || !realpath(found.dli_fname, path))
    return FAIL(DEVICE, "cannot tell which folder NVRTC is in");
  const char *folder = dirname(path);
  // NVRTC looks for its other half on the loader's path only, and finds it loaded. Without it, compiling
  // fails.
  int major = 0, minor = 0;
  (void)nvrtc.Version(&major, &minor);
  (void)snprintf(builtins, sizeof builtins, "%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
  (void)dlopen(builtins, RTLD_NOW);
  (void)snprintf(toolkits[0], PATH_MAX, "%s/../include", folder);
  return TYCHO_OK;
}

static tycho_status load_once(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  tycho_status status = *toolkits[0] ? TYCHO_OK : load();
  pthread_mutex_unlock(&mutex);
  return status;
}

static bool has_headers(const char *toolkit) {
  char path[PATH_MAX + 16];
  (void)snprintf(path, sizeof path, "%s/cuda_fp16.h", toolkit);
  return access(path, R_OK) == 0;
}

// Loading it costs more than a cache hit, so the toolkit of the build is taken on trust. An installation of
// only the runtime has NVRTC, but not the headers that the kernels include.
static bool has_compiler(void) {
  if (access(TYCHO_CUDA_LIBRARY_DIR "/" NVRTC_FILE, R_OK) == 0 && has_headers(toolkits[1])) return true;
  return !load_once() && (has_headers(toolkits[0]) || has_headers(toolkits[1]));
}

bool cuda_can_generate(void) {
  static _Atomic int known;
  if (!known) known = has_compiler() ? 1 : -1;
  return known > 0;
}

tycho_status cuda_nvrtc_version(char *version, size_t size) {
  TRY(load_once());
  int major = 0, minor = 0;
  (void)nvrtc.Version(&major, &minor);
  (void)snprintf(version, size, "%d.%d", major, minor);
  return TYCHO_OK;
}

// The version is that of the build. Asking NVRTC would load it, which costs more than the rest of a cache
// hit.
const char *cuda_compiler_identity(void) {
  return "NVRTC " TEXT_OF(CUDART_VERSION) "\n" PRELUDE;
}

static tycho_status check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return TYCHO_OK;
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) return OUT_OF_HOST_MEMORY();
  return FAIL(DEVICE, "NVRTC failed: %s", nvrtc.GetErrorString(result));
}

typedef struct Compilation {
  const tycho_kernel_config *config;
  nvrtcProgram program;
  List options;
  char *report, *log;
} Compilation;

__attribute__((format(printf, 2, 3))) static tycho_status add_option(List *options, const char *format, ...) {
  char *option = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&option, format, arguments);
  va_end(arguments);
  if (length < 0) return OUT_OF_HOST_MEMORY();
  tycho_status status = list_append(options, option);
  if (status) free(option);
  return status;
}

// The header of a narrow float, and what shows that a source uses it.
typedef struct FloatHeader {
  const char *name;
  uint32_t dtypes;
  const char *signs[6];
} FloatHeader;

// They are not always included, since they slow compiling down and take the name `half`.
static const FloatHeader FLOAT_HEADERS[] = {
    {"cuda_fp16.h", 1 << TYCHO_FLOAT16, {"__half", "2half", "half2", "half*", "half *"}},
    {"cuda_bf16.h", 1 << TYCHO_BFLOAT16, {"bfloat16"}},
    {"cuda_fp8.h", 1 << TYCHO_FLOAT8_E4M3 | 1 << TYCHO_FLOAT8_E5M2, {"__nv_fp8"}},
};

// A source that includes the header itself may want to define something first.
static bool lacks(const KernelSource *source, const FloatHeader *header) {
  bool is_used = source->dtypes & header->dtypes;
  for (const char *const *sign = header->signs; *sign && !is_used; sign++)
    is_used = strstr(source->config.source, *sign);
  return is_used && !strstr(source->config.source, header->name);
}

// The shared headers declare things for the host too. No kernel uses those, and their warnings are left out.
static const char *const GENERATED_OPTIONS[] = {"--std=c++17",
                                                "--device-int128",
                                                "--device-as-default-execution-space",
                                                "--diag-suppress=1097,20044",
                                                "--pre-include=float.h",
                                                "--pre-include=backend/cuda/jit/standard.cuh",
                                                NULL};

static tycho_status gather_options(List *options, const KernelSource *source) {
  TRY(add_option(options, "--gpu-architecture=%s", source->config.arch));
  TRY(add_option(options, "--pre-include=" PRELUDE_NAME));
  for (const char *const *option = GENERATED_OPTIONS; source->is_generated && *option; option++)
    TRY(add_option(options, "%s", *option));
  for (size_t i = 0; !source->is_generated && i < sizeof FLOAT_HEADERS / sizeof *FLOAT_HEADERS; i++) {
    if (lacks(source, &FLOAT_HEADERS[i])) TRY(add_option(options, "--pre-include=%s", FLOAT_HEADERS[i].name));
  }
  for (const char *const *folder = source->config.include; *folder; folder++)
    TRY(add_option(options, "--include-path=%s", *folder));
  for (int i = 0; i < 2; i++) {
    TRY(add_option(options, "--include-path=%s", toolkits[i]));
    TRY(add_option(options, "--include-path=%s/cccl", toolkits[i]));
  }
  for (const char *const *flag = source->config.flags; *flag; flag++) TRY(add_option(options, "%s", *flag));
  return TYCHO_OK;
}

#define NAME_OF(name, text) name,
#define CONTENTS_OF(name, text) text,

enum { MAX_HEADERS = 512 };

typedef struct Headers {
  int count;
  const char *names[MAX_HEADERS], *texts[MAX_HEADERS];
} Headers;

// The first header of a name counts.
static tycho_status add_header(Headers *headers, const char *name, const char *text) {
  for (int i = 0; i < headers->count; i++) {
    if (strcmp(headers->names[i], name) == 0) return TYCHO_OK;
  }
  if (headers->count == MAX_HEADERS) return FAIL(UNSUPPORTED, "the library holds too many headers for NVRTC");
  headers->names[headers->count] = name;
  headers->texts[headers->count++] = text;
  return TYCHO_OK;
}

static tycho_status gather_headers(Headers *headers, bool is_generated) {
  static const char *const NAMES[] = {PRELUDE_NAME, FOR_EACH_STAND_IN(NAME_OF)};
  static const char *const TEXTS[] = {PRELUDE, FOR_EACH_STAND_IN(CONTENTS_OF)};
  // standard.cuh has what generated kernels need of these.
  static const char *const EMPTY[] = {"algorithm",   "cfloat",    "cuda_runtime.h", "cuda_runtime_api.h",
                                      "limits.h",    "stdbool.h", "stdint.h",       "string.h",
                                      "type_traits", NULL};
  for (const char *const *name = EMPTY; is_generated && *name; name++) TRY(add_header(headers, *name, ""));
  for (int i = 0; is_generated && i < cuda_headers.count; i++)
    TRY(add_header(headers, cuda_headers.names[i], cuda_headers.texts[i]));
  for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) TRY(add_header(headers, NAMES[i], TEXTS[i]));
  return TYCHO_OK;
}

static tycho_status create_program(Compilation *job, bool is_generated) {
  Headers headers = {0};
  TRY(gather_headers(&headers, is_generated));
  TRY(check(nvrtc.CreateProgram(&job->program, job->config->source, "source", headers.count, headers.texts,
                                headers.names)));
  if (asprintf(&job->report, PRELUDE_REPORT, job->config->name) < 0) {
    job->report = NULL;
    return OUT_OF_HOST_MEMORY();
  }
  TRY(check(nvrtc.AddNameExpression(job->program, job->config->name)));
  return check(nvrtc.AddNameExpression(job->program, job->report));
}

static tycho_status fetch_log(Compilation *job) {
  size_t size = 0;
  TRY(check(nvrtc.GetProgramLogSize(job->program, &size)));
  job->log = calloc(size + 1, 1);
  if (!job->log) return OUT_OF_HOST_MEMORY();
  return check(nvrtc.GetProgramLog(job->program, job->log));
}

static char *line_with(char *log, const char *text) {
  char *at = strstr(log, text);
  while (at && at > log && at[-1] != '\n') at--;
  return at;
}

// A message has little room, so it starts at the first error. It ends before those of looking the name up,
// which only follow from the others.
static tycho_status explain(const Compilation *job) {
  char *errors = line_with(job->log, "error: ");
  if (!errors) errors = job->log;
  char *end = line_with(errors, "__nv_name_map(");
  if (end == errors) {
    return FAIL(ARGUMENT, "the source has no __global__ function named '%.200s', or more than one",
                job->config->name);
  }
  if (!end) end = errors + strlen(errors);
  while (end > errors && end[-1] == '\n') end--;
  *end = '\0';
  if (strstr(errors, BYTE_ORDER_MARK))
    return FAIL(ARGUMENT, "NVRTC cannot read a header with a byte order mark; save it without one:\n%s",
                errors);
  if (!strstr(errors, "open source file")) return FAIL(ARGUMENT, "the source does not compile:\n%s", errors);
  return FAIL(ARGUMENT, "a header is in neither the `include` folders nor %.200s nor %.200s:\n%s",
              toolkits[0], toolkits[1], errors);
}

static void read_parameters(KernelImage *image, const char *report) {
  for (const char *at = strstr(report, "Li"); at; at = strstr(at + 2, "Li"), image->parameter_count++) {
    uint32_t code = (uint32_t)strtoul(at + 2, NULL, 10);
    if (image->parameter_count >= TYCHO_MAX_PARAMETERS) continue;
    image->parameters[image->parameter_count] =
        (KernelParameter){code & 15, code >> 4 & 1, code >> 5 & 1, code >> 6};
  }
}

static tycho_status make_image(KernelImage **image, const Compilation *job) {
  const char *symbol = NULL, *report = NULL;
  size_t code_size = 0;
  TRY(check(nvrtc.GetLoweredName(job->program, job->config->name, &symbol)));
  TRY(check(nvrtc.GetLoweredName(job->program, job->report, &report)));
  bool is_ptx = strncmp(job->config->arch, "compute_", strlen("compute_")) == 0;
  TRY(check((is_ptx ? nvrtc.GetPTXSize : nvrtc.GetCUBINSize)(job->program, &code_size)));
  if (code_size <= 1) return FAIL(ARGUMENT, "with this arch and these flags NVRTC makes no machine code");
  // NVRTC takes that byte for the end, and then reports success without having looked the names up.
  if (!symbol || !report)
    return FAIL(ARGUMENT, "NVRTC stopped reading the source early, as at a byte 0xFF; save it as UTF-8");
  KernelImage head = {.symbol_at = sizeof head + code_size};
  head.log_at = head.symbol_at + strlen(symbol) + 1;
  head.size = head.log_at + strlen(job->log) + 1;
  read_parameters(&head, report);
  KernelImage *result = malloc(head.size);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = head;
  memcpy(kernel_image_at(result, head.symbol_at), symbol, head.log_at - head.symbol_at);
  memcpy(kernel_image_at(result, head.log_at), job->log, head.size - head.log_at);
  tycho_status status =
      check((is_ptx ? nvrtc.GetPTX : nvrtc.GetCUBIN)(job->program, kernel_image_at(result, sizeof head)));
  if (status) free(result);
  *image = status ? NULL : result;
  return status;
}

static tycho_status compile(KernelImage **image, Compilation *job, const KernelSource *source) {
  TRY(gather_options(&job->options, source));
  TRY(create_program(job, source->is_generated));
  locale_t previous = c_locale_enter();  // the compiler parses and prints numbers on this thread
  nvrtcResult result =
      nvrtc.CompileProgram(job->program, (int)job->options.count, (const char *const *)job->options.items);
  c_locale_leave(previous);
  TRY(fetch_log(job));
  if (result == NVRTC_ERROR_INVALID_OPTION) {
    return FAIL(ARGUMENT, "NVRTC refuses the arch or a flag: %.*s", (int)strcspn(job->log, "\n"), job->log);
  }
  if (result == NVRTC_ERROR_COMPILATION) return explain(job);
  if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
    return FAIL(DEVICE, "NVRTC is incomplete: %s", job->log);
  TRY(check(result));
  return make_image(image, job);
}

tycho_status cuda_compile(KernelImage **image, const KernelSource *source) {
  TRY(load_once());
  Compilation job = {.config = &source->config};
  tycho_status status = compile(image, &job, source);
  if (job.program) (void)nvrtc.DestroyProgram(&job.program);
  list_free(&job.options);
  free(job.report);
  free(job.log);
  return status;
}
