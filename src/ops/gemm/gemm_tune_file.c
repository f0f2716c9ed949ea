// Tuning files, whose format docs/guide/tuning.md describes.
//
// A file only names an algorithm, and the name is looked up among those that the library offers for the plan.
// So no byte of a file ever reaches the library.
#include "tycho/tuning.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files/json.h"
#include "files/sink.h"
#include "files/text.h"
#include "ops/gemm/gemm.h"

#define FORMAT "tycho-gemm-tuning"
#define NO_ALGORITHM "none"  // that of an empty product

enum { VERSION = 1 };

static const char *text_at(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static bool agree(const json_t *first, const json_t *second, const char *key) {
  return json_equal(json_object_get(first, key), json_object_get(second, key));
}

// The plan's entry, with its current algorithm.
static tycho_status make_entry(json_t **entry, tycho_gemm_plan *plan) {
  const tycho_device *device = plan->device;
  const tycho_gemm_config *config = &plan->config;
  const tycho_gemm_options *options = &config->options;
  char version[64];
  TRY(device->backend->gemm_version(version, sizeof version));
  TRY(gemm_plan_list_candidates(plan));
  int id = gemm_plan_choice(plan);
  // clang-format off
  *entry = json_pack("{s{sI sI sI sI ss ss ss ss sb sb sb ss?} ss ss ss ss}",
                     "problem",
                       "m", (json_int_t)config->m,
                       "n", (json_int_t)config->n,
                       "k", (json_int_t)config->k,
                       "batch", (json_int_t)config->batch,
                       "dtype", tycho_dtype_name(config->dtype),
                       "b_dtype", tycho_dtype_name(config->b_dtype),
                       "out_dtype", tycho_dtype_name(options->out_dtype),
                       "compute", tycho_compute_name(options->compute),
                       "trans_a", options->trans_a,
                       "trans_b", options->trans_b,
                       "bias", config->bias,
                       "activation", tycho_activation_name(options->activation),
                     "device", device->name,
                     "library", device->backend->gemm_library,
                     "library_version", version,
                     "algorithm", id < 0 ? NO_ALGORITHM : plan->candidates[id].name);
  // clang-format on
  return *entry ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

static tycho_status check_entry(json_t *entry, size_t position) {
  json_error_t error;
  int failed = json_unpack_ex(entry, &error, JSON_VALIDATE_ONLY, "{s{sI sI sI sI} ss ss ss ss}", "problem",
                              "m", "n", "k", "batch", "device", "library", "library_version", "algorithm");
  return failed ? FAIL(IO, "entry %zu is damaged: %s", position, excerpt(error.text).text) : TYCHO_OK;
}

static tycho_status check_document(const json_t *document) {
  const char *format = text_at(document, "format");
  if (!format || strcmp(format, FORMAT) != 0) {
    return FAIL(IO, "it is not a tuning file: its \"format\" is not \"" FORMAT "\"");
  }
  int64_t version = json_integer_value(json_object_get(document, "version"));
  if (version < 1) return FAIL(IO, "its \"version\" must be a positive integer");
  if (version > VERSION) {
    return FAIL(IO, "it has format version %" PRId64 ", and this Tycho reads up to %d", version, VERSION);
  }
  const json_t *entries = json_object_get(document, "entries");
  if (!json_is_array(entries)) return FAIL(IO, "its \"entries\" must be a list");
  for (size_t i = 0; i < json_array_size(entries); i++) TRY(check_entry(json_array_get(entries, i), i));
  return TYCHO_OK;
}

static tycho_status parse(json_t **document, const Source *source) {
  TRY(source_read_json_file(document, source, "the tuning file", JSON_REJECT_DUPLICATES));
  return check_document(*document);
}

// Leaves `document` NULL if the file is missing, or empty as `mktemp` makes it. The caller releases it, also
// after a failure.
static tycho_status read_document(json_t **document, const char *path) {
  if (access(path, F_OK) != 0 && errno == ENOENT) return TYCHO_OK;
  Source source;
  TRY(source_open(&source, path));
  tycho_status status = source.size ? parse(document, &source) : TYCHO_OK;
  source_close(&source);
  return status;
}

// How near an entry comes to the wanted one. The nearer, the larger.
typedef enum Likeness { OTHER_PROBLEM, SAME_PROBLEM, SAME_DEVICE, SAME_LIBRARY } Likeness;

static Likeness likeness(const json_t *entry, const json_t *wanted) {
  if (!agree(entry, wanted, "problem")) return OTHER_PROBLEM;
  if (!agree(entry, wanted, "device")) return SAME_PROBLEM;
  return agree(entry, wanted, "library") && agree(entry, wanted, "library_version") ? SAME_LIBRARY
                                                                                    : SAME_DEVICE;
}

// The position of the first of the nearest entries. 0 if there is none.
static size_t find_nearest(const json_t *entries, const json_t *wanted) {
  size_t nearest = 0;
  for (size_t i = 1; i < json_array_size(entries); i++) {
    if (likeness(json_array_get(entries, i), wanted) > likeness(json_array_get(entries, nearest), wanted))
      nearest = i;
  }
  return nearest;
}

static tycho_status put_entry(json_t **document, json_t *entry) {
  if (!*document) *document = json_pack("{ss si s[]}", "format", FORMAT, "version", VERSION, "entries");
  json_t *entries = json_object_get(*document, "entries");
  size_t at = find_nearest(entries, entry);
  bool replaces = likeness(json_array_get(entries, at), entry) == SAME_LIBRARY;
  int failed = replaces ? json_array_set(entries, at, entry) : json_array_append(entries, entry);
  return failed ? OUT_OF_HOST_MEMORY() : TYCHO_OK;
}

static tycho_status write_document(const char *path, const json_t *document) {
  char *text = json_dumps(document, JSON_INDENT(2));
  if (!text) return OUT_OF_HOST_MEMORY();
  Sink sink;
  tycho_status status = sink_open(&sink, path);
  if (!status) status = sink_write(&sink, text, strlen(text));
  if (!status) status = sink_write(&sink, "\n", 1);
  free(text);
  return sink_close(&sink, status);
}

tycho_status tycho_gemm_plan_save_tuning(const char *path, tycho_gemm_plan *plan) {
  REQUIRE(path);
  REQUIRE(plan);
  json_t *entry = NULL, *document = NULL;
  TRY(make_entry(&entry, plan));
  tycho_status status = read_document(&document, path);
  if (!status) status = put_entry(&document, entry);
  if (!status) status = write_document(path, document);
  json_decref(document);
  json_decref(entry);
  return blame_file(status, path);
}

// Leaves the reason as the thread's message.
#define IGNORE(outcome, ...) (set_error_message(__VA_ARGS__), TYCHO_TUNING_##outcome)

static tycho_tuning_outcome adopt(tycho_gemm_plan *plan, const json_t *document, const json_t *wanted) {
  if (!document) return IGNORE(NO_FILE, "no tuning has been saved there");
  const json_t *entries = json_object_get(document, "entries");
  const json_t *entry = json_array_get(entries, find_nearest(entries, wanted));
  switch (likeness(entry, wanted)) {
    case OTHER_PROBLEM: return IGNORE(NO_ENTRY, "it has no entry for this product");
    case SAME_PROBLEM:
      return IGNORE(OTHER_DEVICE, "ignoring the tuning for %s, since this device is %s",
                    excerpt(text_at(entry, "device")).text, text_at(wanted, "device"));
    case SAME_DEVICE:
      return IGNORE(OTHER_LIBRARY, "ignoring the tuning for %s %s, since this is %s %s",
                    excerpt(text_at(entry, "library")).text, excerpt(text_at(entry, "library_version")).text,
                    text_at(wanted, "library"), text_at(wanted, "library_version"));
    case SAME_LIBRARY: break;
  }
  const char *name = text_at(entry, "algorithm");
  int id = gemm_find_algorithm(plan->candidates, plan->candidate_count, name);
  if (id < 0 && plan->candidate_count) {
    return IGNORE(OTHER_ALGORITHM, "ignoring the algorithm '%s', which %s does not offer for this product",
                  excerpt(name).text, text_at(wanted, "library"));
  }
  gemm_plan_tune(plan, id, NULL);
  return TYCHO_TUNING_LOADED;
}

tycho_status tycho_gemm_plan_load_tuning(tycho_tuning_report *report, tycho_gemm_plan *plan,
                                         const char *path) {
  REQUIRE(report);
  REQUIRE(plan);
  REQUIRE(path);
  json_t *wanted = NULL, *document = NULL;
  TRY(make_entry(&wanted, plan));
  tycho_status status = read_document(&document, path);
  if (!status) *report = (tycho_tuning_report){.outcome = adopt(plan, document, wanted)};
  if (!status && report->outcome != TYCHO_TUNING_LOADED) {
    (void)snprintf(report->notice, sizeof report->notice, "%s: %s", excerpt(path).text,
                   tycho_error_message());
  }
  json_decref(document);
  json_decref(wanted);
  return blame_file(status, path);
}
