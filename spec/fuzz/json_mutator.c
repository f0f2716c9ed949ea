// Mutations that keep JSON valid, so that the search gets past jansson to the checks behind it.
#include "harness.h"

enum { MAX_TEXT = 1024 };

static size_t below(unsigned *seed, size_t bound) {
  return (size_t)rand_r(seed) % bound;
}

static size_t count_children(const json_t *value) {
  return json_object_size(value) + json_array_size(value);
}

// A member of an object, which has a key, or an element of an array.
typedef struct Place {
  json_t *parent, *value;
  const char *key;
  size_t index;
} Place;

// Walks down at random, so a few settings get as much attention as a long vocabulary.
static Place choose_place(unsigned *seed, json_t *parent) {
  Place place = {.parent = parent, .index = below(seed, count_children(parent))};
  void *member = json_object_iter(parent);
  for (size_t i = 0; member && i < place.index; i++) member = json_object_iter_next(parent, member);
  place.key = json_object_iter_key(member);
  place.value = member ? json_object_iter_value(member) : json_array_get(parent, place.index);
  return count_children(place.value) && below(seed, 8) ? choose_place(seed, place.value) : place;
}

// NULL if the result is not UTF-8.
static json_t *mutate_string(const char *string) {
  uint8_t text[MAX_TEXT];
  size_t length = strnlen(string, MAX_TEXT / 2);
  memcpy(text, string, length);
  return json_stringn((const char *)text, LLVMFuzzerMutate(text, length, length + 32));
}

// Keeps the length of a range.
static json_t *shift_integers(const json_t *list, uint64_t step) {
  json_t *shifted = json_deep_copy(list);
  for (size_t i = 0; i < json_array_size(shifted); i++) {
    json_t *item = json_array_get(shifted, i);
    uint64_t sum = (uint64_t)json_integer_value(item) + step;
    json_integer_set(item, (json_int_t)sum);
  }
  return shifted;
}

static json_t *mutate_value(unsigned *seed, const json_t *value) {
  if (json_is_integer(json_array_get(value, 0))) return shift_integers(value, below(seed, 9) - 4);
  if (json_is_string(value)) return mutate_string(json_string_value(value));
  if (json_is_boolean(value)) return json_boolean(json_is_false(value));
  if (!json_is_integer(value)) return below(seed, 2) ? json_null() : json_real(0.5);
  uint64_t near = below(seed, 2) ? (uint64_t)json_integer_value(value) : (uint64_t)1 << below(seed, 64);
  near += below(seed, 5) - 2;
  return json_integer(below(seed, 8) ? (json_int_t)near : 0);
}

static void replace(Place place, json_t *value) {
  if (place.key) {
    json_object_set_new(place.parent, place.key, value);
  } else {
    json_array_set_new(place.parent, place.index, value);
  }
}

static void add_sibling(Place place) {
  json_t *key = place.key ? mutate_string(place.key) : NULL;
  if (key) json_object_set_new(place.parent, json_string_value(key), json_deep_copy(place.value));
  if (!place.key) json_array_insert_new(place.parent, place.index, json_deep_copy(place.value));
  json_decref(key);
}

static void mutate_tree(unsigned *seed, json_t *root) {
  Place place = choose_place(seed, root);
  switch (below(seed, 8)) {
    case 0:
      (void)(place.key ? json_object_del(place.parent, place.key)
                       : json_array_remove(place.parent, place.index));
      break;
    case 1: add_sibling(place); break;
    case 2: replace(place, json_deep_copy(choose_place(seed, root).value)); break;
    case 3: replace(place, json_deep_copy(choose_place(seed, place.parent).value)); break;
    default: replace(place, mutate_value(seed, place.value));
  }
}

size_t mutate_json(uint8_t *text, size_t size, size_t capacity, unsigned seed) {
  json_t *root = below(&seed, 8) ? json_loadb((const char *)text, size, 0, NULL) : NULL;
  for (size_t turns = 1 + below(&seed, 2); turns && count_children(root); turns--) mutate_tree(&seed, root);
  char *result = malloc(capacity);
  size_t length = json_dumpb(root, result, capacity, JSON_COMPACT);
  bool fits = length > 0 && length <= capacity;
  if (fits) memcpy(text, result, length);
  free(result);
  json_decref(root);
  return fits ? length : LLVMFuzzerMutate(text, size, capacity);
}
