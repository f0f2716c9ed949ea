// Each type of post-processor, as a template.
#include "tokenizer/post_processor.h"

#include "tokenizer/vocabulary.h"

// A template can name a token of many ids many times, so the file's size does not bound them.
enum { MAX_IDS_A_SIDE = 1024, MAX_TRIMS = 8 };

static tycho_status read_id(uint32_t *id, const Json *value) {
  if (json_natural(value) < 0 || json_natural(value) > MAX_ID)
    return FAIL(IO, "an id must be an integer from 0 to %d", MAX_ID);
  *id = (uint32_t)json_natural(value);
  return TYCHO_OK;
}

static tycho_status read_type_id(Slot *slot, const Json *item) {
  const Json *value = json_member(item, "type_id");
  return value ? blame_setting(read_id(&slot->type_id, value), "type_id") : TYCHO_OK;
}

// `*run` counts the ids since the last text.
static tycho_status add_special(Buffer *slots, size_t *run, const Json *settings, const Json *item) {
  const char *name;
  Json *token, *ids;
  Slot slot = {0};
  TRY(setting_require(&token, item, "SpecialToken", json_type_object));
  TRY(setting_string(&name, token, "id"));
  TRY(read_type_id(&slot, token));
  token = json_member(json_member(settings, "special_tokens"), name);
  TRY(blame_entry(setting_require(&ids, token, "ids", json_type_array), "special token", name));
  *run += json_length(ids);
  if (*run > MAX_IDS_A_SIDE)
    return FAIL(UNSUPPORTED, "a template puts at most %d ids on each side of a text", MAX_IDS_A_SIDE);
  for (size_t i = 0; i < json_length(ids); i++) {
    TRY(read_id(&slot.id, json_item(ids, i)));
    TRY(BUFFER_PUSH(slots, Slot, slot));
  }
  return TYCHO_OK;
}

static tycho_status add_sequence(Buffer *slots, size_t *uses, const Json *item) {
  static const char *const NAMES[] = {"A", "B", NULL};
  int choice = 0;
  TRY(setting_choice(&choice, item, "id", NAMES));
  Slot slot = {.sequence = choice ? SECOND_SEQUENCE : FIRST_SEQUENCE};
  uses[choice]++;
  TRY(read_type_id(&slot, item));
  return BUFFER_PUSH(slots, Slot, slot);
}

static tycho_status read_template(Buffer *slots, const Json *settings, const char *key,
                                  size_t most_of_second) {
  Json *items;
  TRY(setting_require(&items, settings, key, json_type_array));
  size_t uses[2] = {0}, run = 0;
  for (size_t i = 0; i < json_length(items); i++) {
    const Json *item = json_item(items, i), *sequence = json_member(item, "Sequence");
    if (sequence) run = 0;
    TRY(sequence ? add_sequence(slots, uses, sequence) : add_special(slots, &run, settings, item));
  }
  if (uses[0] == 1 && uses[1] <= most_of_second) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "'%s' must hold the sequence A once, and %s", key,
              most_of_second ? "B at most once" : "no other");
}

static tycho_status check_first_template(const PostProcessor *processor) {
  return processor->single.size ? FAIL(UNSUPPORTED, "it is not supported after another template") : TYCHO_OK;
}

static tycho_status load_template(void *target, const Json *settings) {
  PostProcessor *processor = target;
  TRY(check_first_template(processor));
  TRY(read_template(&processor->single, settings, "single", 0));
  return json_member(settings, "pair") ? read_template(&processor->pair, settings, "pair", 1) : TYCHO_OK;
}

// Each of "cls" and "sep" is a token, then its id.
static tycho_status add_classifier_template(PostProcessor *processor, const Json *settings,
                                            bool doubles_separator, uint32_t second_type) {
  Slot single[] = {{0}, {.sequence = FIRST_SEQUENCE}, {0}};
  TRY(check_first_template(processor));
  TRY(blame_setting(read_id(&single[0].id, json_item(json_member(settings, "cls"), 1)), "cls"));
  TRY(blame_setting(read_id(&single[2].id, json_item(json_member(settings, "sep"), 1)), "sep"));
  Slot second[] = {{SECOND_SEQUENCE, 0, second_type}, {NO_SEQUENCE, single[2].id, second_type}};
  TRY(buffer_append(&processor->single, single, sizeof single));
  TRY(buffer_append(&processor->pair, single, sizeof single));
  if (doubles_separator) TRY(BUFFER_PUSH(&processor->pair, Slot, single[2]));
  return buffer_append(&processor->pair, second, sizeof second);
}

static tycho_status load_byte_level(void *target, const Json *settings) {
  PostProcessor *processor = target;
  bool trims = true, prepends = true;
  TRY(setting_flag(&trims, settings, "trim_offsets"));
  TRY(setting_flag(&prepends, settings, "add_prefix_space"));
  if (trims && BUFFER_COUNT(&processor->trims, bool) == MAX_TRIMS)
    return FAIL(UNSUPPORTED, "at most %d steps may trim the offsets", MAX_TRIMS);
  return trims ? BUFFER_PUSH(&processor->trims, bool, prepends) : TYCHO_OK;
}

static tycho_status load_bert(void *processor, const Json *settings) {
  return add_classifier_template(processor, settings, false, 1);
}

static tycho_status load_roberta(void *processor, const Json *settings) {
  TRY(load_byte_level(processor, settings));
  return add_classifier_template(processor, settings, true, 0);
}

static const StepKind KINDS[] = {
    {"BertProcessing", load_bert},
    {"ByteLevel", load_byte_level},
    {"RobertaProcessing", load_roberta},
    {"TemplateProcessing", load_template},
    {0},
};

tycho_status post_processor_load(PostProcessor *processor, const Json *settings) {
  static const Slot BARE[] = {{FIRST_SEQUENCE, 0, 0}, {SECOND_SEQUENCE, 0, 1}};
  TRY(load_kinds(processor, settings, KINDS, "processors"));
  if (!processor->single.size) TRY(buffer_append(&processor->single, BARE, sizeof *BARE));
  return processor->pair.size ? TYCHO_OK : buffer_append(&processor->pair, BARE, sizeof BARE);
}

void post_processor_free(PostProcessor *processor) {
  buffer_free(&processor->single);
  buffer_free(&processor->pair);
  buffer_free(&processor->trims);
}
