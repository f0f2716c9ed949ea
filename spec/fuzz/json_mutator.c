// Mutations that keep JSON valid, so that the search gets past the parser to the checks behind it.
#include "harness.h"

enum { MAX_TEXT = 1024 };

static size_t below(unsigned *seed, size_t bound) {
  return bound ? (size_t)rand_r(seed) % bound : 0;
}

static size_t count_children(const Json *value) {
  return json_member_count(value) + json_length(value);
}

// A member of an object, which has a key, or an element of an array.
typedef struct Place {
  Json *parent, *value;
  const char *key;
  size_t index;
} Place;

// Walks down at random, so a few settings get as much attention as a long vocabulary.
static Place choose_place(unsigned *seed, Json *parent) {
  Place place = {.parent = parent, .index = below(seed, count_children(parent))};
  place.value = json_item(parent, place.index);
  size_t position = 0;
  FOR_EACH_MEMBER(parent, place.key, place.value) {
    if (position++ == place.index) break;
  }
  return count_children(place.value) && below(seed, 8) ? choose_place(seed, place.value) : place;
}

static Json *copy_of(Json *value) {
  Json *copy = NULL;
  if (value) json_object_deep_copy(value, &copy, NULL);
  return copy;
}

static Json *mutate_string(const char *string) {
  uint8_t text[MAX_TEXT];
  size_t length = strnlen(string, MAX_TEXT / 2);
  memcpy(text, string, length);
  return json_object_new_string_len((const char *)text, (int)LLVMFuzzerMutate(text, length, length + 32));
}

// Keeps the length of a range.
static Json *shift_integers(Json *list, uint64_t step) {
  Json *shifted = copy_of(list);
  for (size_t i = 0; i < json_length(shifted); i++) {
    Json *item = json_item(shifted, i);
    uint64_t sum = (uint64_t)json_object_get_int64(item) + step;
    json_object_set_int64(item, (int64_t)sum);
  }
  return shifted;
}

static Json *mutate_value(unsigned *seed, Json *value) {
  if (json_is_integer(json_item(value, 0))) return shift_integers(value, below(seed, 9) - 4);
  if (json_text(value)) return mutate_string(json_text(value));
  if (json_is_boolean(value)) return json_object_new_boolean(!json_is_true(value));
  if (!json_is_integer(value)) return below(seed, 2) ? NULL : json_object_new_double(0.5);
  uint64_t near = below(seed, 2) ? (uint64_t)json_object_get_int64(value) : (uint64_t)1 << below(seed, 64);
  near += below(seed, 5) - 2;
  return json_object_new_int64(below(seed, 8) ? (int64_t)near : 0);
}

static void replace(Place place, Json *value) {
  if (place.key) {
    json_object_object_add(place.parent, place.key, value);
  } else {
    json_object_array_put_idx(place.parent, place.index, value);
  }
}

static void add_sibling(Place place) {
  Json *key = place.key ? mutate_string(place.key) : NULL;
  if (key) json_object_object_add(place.parent, json_text(key), copy_of(place.value));
  if (!place.key) json_object_array_add(place.parent, copy_of(place.value));
  json_release(key);
}

static void mutate_tree(unsigned *seed, Json *root) {
  Place place = choose_place(seed, root);
  switch (below(seed, 8)) {
    case 0:
      if (place.key) json_object_object_del(place.parent, place.key);
      if (!place.key) json_object_array_del_idx(place.parent, place.index, 1);
      break;
    case 1: add_sibling(place); break;
    case 2: replace(place, copy_of(choose_place(seed, root).value)); break;
    case 3: replace(place, copy_of(choose_place(seed, place.parent).value)); break;
    default: replace(place, mutate_value(seed, place.value));
  }
}

size_t mutate_json(uint8_t *text, size_t size, size_t capacity, unsigned seed) {
  Json *root = below(&seed, 8) ? parse_json(text, size, LAST_DUPLICATE_HOLDS) : NULL;
  for (size_t turns = 1 + below(&seed, 2); turns && count_children(root); turns--) mutate_tree(&seed, root);
  const char *result = root ? json_print(root, false) : "";
  size_t length = strlen(result);
  bool fits = length > 0 && length < capacity;
  if (fits) memcpy(text, result, length + 1);
  json_release(root);
  return fits ? length : LLVMFuzzerMutate(text, size, capacity);
}
