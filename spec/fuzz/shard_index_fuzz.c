// Loading a shard index beside the fixtures' two shards. One that loads gives each tensor of its weight_map.
#include <unistd.h>

#include "load_checks.h"

#define LINK(name) (void)!symlink(SPEC_FOLDER "/io/fixtures/" name, SCRATCH_FOLDER "/" name)

enum { BYTES_IN_SHARDS = 96 };

int LLVMFuzzerInitialize(int *argc, char ***argv) {  // NOLINT(readability-non-const-parameter)
  LINK("model-00001-of-00002.safetensors");
  LINK("model-00002-of-00002.safetensors");
  HOLDS(access(SCRATCH_FOLDER "/model-00001-of-00002.safetensors", R_OK) == 0);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  write_file(SCRATCH_FOLDER "/index.json", data, size);
  Json *index = parse_json(data, size, LAST_DUPLICATE_HOLDS);
  int64_t count = check_loading(SCRATCH_FOLDER "/index.json", index ? BYTES_IN_SHARDS : SIZE_MAX);
  HOLDS(count < 0 || !index || (size_t)count == json_member_count(json_member(index, "weight_map")));
  json_release(index);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  return mutate_json(data, size, capacity, seed);
}
