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

static const char *text_at(const Json *object, const char *key) {
  return json_text(json_member(object, key));
}

static bool agree(const Json *first, const Json *second, const char *key) {
  return json_object_equal(json_member(first, key), json_member(second, key));
}

// These return whether there was memory.
static bool set_text(Json *object, const char *key, const char *text) {
  return json_set(object, key, json_object_new_string(text));
}

static bool set_text_or_null(Json *object, const char *key, const char *text) {
  return text ? set_text(object, key, text) : json_object_object_add(object, key, NULL) == 0;
}

static bool describe_problem(Json *entry, const tycho_gemm_config *config) {
  const tycho_gemm_options *options = &config->options;
  Json *problem = json_object_new_object();
  return json_set(entry, "problem", problem) && json_set(problem, "m", json_object_new_int64(config->m)) &&
         json_set(problem, "n", json_object_new_int64(config->n)) &&
         json_set(problem, "k", json_object_new_int64(config->k)) &&
         json_set(problem, "batch", json_object_new_int64(config->batch)) &&
         set_text(problem, "dtype", tycho_dtype_name(config->dtype)) &&
         set_text(problem, "b_dtype", tycho_dtype_name(config->b_dtype)) &&
         set_text(problem, "out_dtype", tycho_dtype_name(options->out_dtype)) &&
         set_text(problem, "compute", tycho_compute_name(options->compute)) &&
         json_set(problem, "trans_a", json_object_new_boolean(options->trans_a)) &&
         json_set(problem, "trans_b", json_object_new_boolean(options->trans_b)) &&
         json_set(problem, "bias", json_object_new_boolean(config->bias)) &&
         set_text_or_null(problem, "activation", tycho_activation_name(options->activation));
}

// The plan's entry, with its current algorithm.
static tycho_status make_entry(Json **entry, tycho_gemm_plan *plan) {
  const tycho_device *device = plan->device;
  char version[64];
  TRY(device->backend->gemm_version(version, sizeof version));
  TRY(gemm_plan_list_candidates(plan));
  int id = gemm_plan_choice(plan);
  *entry = json_object_new_object();
  if (describe_problem(*entry, &plan->config) && set_text(*entry, "device", device->name) &&
      set_text(*entry, "library", device->backend->gemm_library) &&
      set_text(*entry, "library_version", version) &&
      set_text(*entry, "algorithm", id < 0 ? NO_ALGORITHM : plan->candidates[id].name)) {
    return TYCHO_OK;
  }
  json_release(*entry);
  return OUT_OF_HOST_MEMORY();
}

static tycho_status check_entry(const Json *entry, size_t position) {
  static const char *const SIZES[] = {"m", "n", "k", "batch", NULL};
  static const char *const TEXTS[] = {"device", "library", "library_version", "algorithm", NULL};
  for (const char *const *key = SIZES; *key; key++) {
    if (!json_is_integer(json_member(json_member(entry, "problem"), *key)))
      return FAIL(IO, "entry %zu is damaged: its \"problem\" must have an integer \"%s\"", position, *key);
  }
  for (const char *const *key = TEXTS; *key; key++) {
    if (!text_at(entry, *key))
      return FAIL(IO, "entry %zu is damaged: its \"%s\" must be a string", position, *key);
  }
  return TYCHO_OK;
}

static tycho_status check_document(const Json *document) {
  const char *format = text_at(document, "format");
  if (!format || strcmp(format, FORMAT) != 0) {
    return FAIL(IO, "it is not a tuning file: its \"format\" is not \"" FORMAT "\"");
  }
  int64_t version = json_natural(json_member(document, "version"));
  if (version < 1) return FAIL(IO, "its \"version\" must be a positive integer");
  if (version > VERSION) {
    return FAIL(IO, "it has format version %" PRId64 ", and this Tycho reads up to %d", version, VERSION);
  }
  const Json *entries = json_member(document, "entries");
  if (!json_is_array(entries)) return FAIL(IO, "its \"entries\" must be a list");
  for (size_t i = 0; i < json_length(entries); i++) TRY(check_entry(json_item(entries, i), i));
  return TYCHO_OK;
}

static tycho_status parse(Json **document, const Source *source) {
  TRY(source_read_json_file(document, source, "the tuning file", REFUSE_DUPLICATES));
  return check_document(*document);
}

// Leaves `document` NULL if the file is missing, or empty as `mktemp` makes it. The caller releases it, also
// after a failure.
static tycho_status read_document(Json **document, const char *path) {
  if (access(path, F_OK) != 0 && errno == ENOENT) return TYCHO_OK;
  Source source;
  TRY(source_open(&source, path));
  tycho_status status = source.size ? parse(document, &source) : TYCHO_OK;
  source_close(&source);
  return status;
}

// How near an entry comes to the wanted one. The nearer, the larger.
typedef enum Likeness { OTHER_PROBLEM, SAME_PROBLEM, SAME_DEVICE, SAME_LIBRARY } Likeness;

static Likeness likeness(const Json *entry, const Json *wanted) {
  if (!agree(entry, wanted, "problem")) return OTHER_PROBLEM;
  if (!agree(entry, wanted, "device")) return SAME_PROBLEM;
  return agree(entry, wanted, "library") && agree(entry, wanted, "library_version") ? SAME_LIBRARY
                                                                                    : SAME_DEVICE;
}

// The position of the first of the nearest entries. 0 if there is none.
static size_t find_nearest(const Json *entries, const Json *wanted) {
  size_t nearest = 0;
  for (size_t i = 1; i < json_length(entries); i++) {
    if (likeness(json_item(entries, i), wanted) > likeness(json_item(entries, nearest), wanted)) nearest = i;
  }
  return nearest;
}

static bool start_document(Json **document) {
  *document = json_object_new_object();
  return set_text(*document, "format", FORMAT) &&
         json_set(*document, "version", json_object_new_int(VERSION)) &&
         json_set(*document, "entries", json_object_new_array());
}

static tycho_status put_entry(Json **document, Json *entry) {
  if (!*document && !start_document(document)) return OUT_OF_HOST_MEMORY();
  Json *entries = json_member(*document, "entries");
  size_t at = find_nearest(entries, entry);
  if (likeness(json_item(entries, at), entry) != SAME_LIBRARY) at = json_length(entries);
  if (json_object_array_put_idx(entries, at, entry) != 0) return OUT_OF_HOST_MEMORY();
  json_object_get(entry);  // the list's reference
  return TYCHO_OK;
}

static tycho_status write_document(const char *path, Json *document) {
  const char *text = json_print(document, true);
  if (!text) return OUT_OF_HOST_MEMORY();
  Sink sink;
  tycho_status status = sink_open(&sink, path);
  if (!status) status = sink_write(&sink, text, strlen(text));
  if (!status) status = sink_write(&sink, "\n", 1);
  return sink_close(&sink, status);
}

tycho_status tycho_gemm_plan_save_tuning(const char *path, tycho_gemm_plan *plan) {
  REQUIRE(path);
  REQUIRE(plan);
  Json *entry = NULL, *document = NULL;
  TRY(make_entry(&entry, plan));
  tycho_status status = read_document(&document, path);
  if (!status) status = put_entry(&document, entry);
  if (!status) status = write_document(path, document);
  json_release(document);
  json_release(entry);
  return blame_file(status, path);
}

// Leaves the reason as the thread's message.
#define IGNORE(outcome, ...) (set_error_message(__VA_ARGS__), TYCHO_TUNING_##outcome)

// Files of 0.1.0 name an algorithm for int8 on the CPU that another has replaced, with the same exact sums.
static const char *current_name(const char *name, const tycho_gemm_config *config) {
  return config->dtype == TYCHO_INT8 && strcmp(name, "dgemm in tiles") == 0 ? "packed" : name;
}

static tycho_tuning_outcome adopt(tycho_gemm_plan *plan, const Json *document, const Json *wanted) {
  if (!document) return IGNORE(NO_FILE, "no tuning has been saved there");
  const Json *entries = json_member(document, "entries");
  const Json *entry = json_item(entries, find_nearest(entries, wanted));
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
  const char *name = current_name(text_at(entry, "algorithm"), &plan->config);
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
  Json *wanted = NULL, *document = NULL;
  TRY(make_entry(&wanted, plan));
  tycho_status status = read_document(&document, path);
  if (!status) *report = (tycho_tuning_report){.outcome = adopt(plan, document, wanted)};
  if (!status && report->outcome != TYCHO_TUNING_LOADED) {
    (void)snprintf(report->notice, sizeof report->notice, "%s: %s", excerpt(path).text,
                   tycho_error_message());
  }
  json_release(document);
  json_release(wanted);
  return blame_file(status, path);
}
