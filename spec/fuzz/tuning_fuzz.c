// A tuning file. One that loads takes a plan's entry and then gives it back, and any other is left as it is.
#include "harness.h"
#include "tycho/tycho.h"

#define PATH SCRATCH_FOLDER "/tuning.json"

static bool file_holds(const uint8_t *data, size_t size) {
  Source source;
  OK(source_open(&source, PATH));
  char *bytes = malloc(size + 1);
  bool same =
      source.size == (int64_t)size && !source_read(&source, bytes, 0, size) && !memcmp(bytes, data, size);
  free(bytes);
  source_close(&source);
  return same;
}

// The product of the fixture.
static tycho_gemm_plan *make_plan(void) {
  tycho_gemm_config config = {.m = 24, .n = 40, .k = 32, .dtype = TYCHO_FLOAT16, .bias = true};
  config.options = (tycho_gemm_options){.activation = TYCHO_ACTIVATION_RELU, .trans_b = true};
  tycho_device *device = NULL;
  tycho_gemm_plan *plan = NULL;
  OK(tycho_device_find(&device, NULL));
  OK(tycho_gemm_plan_create(&plan, device, &config));
  return plan;
}

// Returns whether the file is a tuning file.
static bool load(tycho_tuning_report *report, tycho_gemm_plan *plan) {
  bool valid = accepted(tycho_gemm_plan_load_tuning(report, plan, PATH), TYCHO_ERROR_IO);
  tycho_gemm_info info;
  OK(tycho_gemm_plan_info(&info, plan));
  HOLDS(info.tuned == (valid && report->outcome == TYCHO_TUNING_LOADED));
  HOLDS(!valid || (info.tuned == !report->notice[0] && holds_utf8(report->notice, strlen(report->notice))));
  return valid;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  write_file(PATH, data, size);
  tycho_gemm_plan *plan = make_plan();
  tycho_tuning_report report;
  bool valid = load(&report, plan);
  HOLDS(accepted(tycho_gemm_plan_save_tuning(PATH, plan), TYCHO_ERROR_IO) == valid);
  HOLDS(valid ? load(&report, plan) && report.outcome == TYCHO_TUNING_LOADED : file_holds(data, size));
  tycho_gemm_plan_release(plan);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  return mutate_json(data, size, capacity, seed);
}
