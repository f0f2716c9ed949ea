// Reading the post-processors. What they do to offsets, type ids and pairs never reaches the ids of one text.
#include "tokenizer/template.h"

#include "files/text.h"
#include "tokenizer/vocabulary.h"

// A template can name a token of many ids many times, so the file's size does not bound them.
enum { MAX_IDS_A_SIDE = 1024 };

static tycho_status append_id(Buffer *ids, const Json *id) {
  if (BUFFER_COUNT(ids, uint32_t) == MAX_IDS_A_SIDE)
    return FAIL(UNSUPPORTED, "a template puts at most %d ids on each side of a text", MAX_IDS_A_SIDE);
  int64_t value = json_natural(id);
  if (value < 0 || value > MAX_ID) return FAIL(IO, "an id must be an integer from 0 to %d", MAX_ID);
  return BUFFER_PUSH(ids, uint32_t, (uint32_t)value);
}

static tycho_status append_special(Buffer *ids, const Json *settings, const Json *item) {
  const char *name;
  Json *token, *list;
  TRY(setting_require(&token, item, "SpecialToken", json_type_object));
  TRY(setting_string(&name, token, "id"));
  token = json_member(json_member(settings, "special_tokens"), name);
  TRY(blame_entry(setting_require(&list, token, "ids", json_type_array), "special token", name));
  for (size_t i = 0; i < json_length(list); i++) TRY(append_id(ids, json_item(list, i)));
  return TYCHO_OK;
}

static tycho_status load_template(Template *template, const Json *settings) {
  Json *items;
  TRY(setting_require(&items, settings, "single", json_type_array));
  size_t sequences = 0;
  const char *name = "";
  for (size_t i = 0; i < json_length(items); i++) {
    const Json *item = json_item(items, i), *sequence = json_member(item, "Sequence");
    if (sequence) {
      sequences++;
      TRY(setting_string(&name, sequence, "id"));
    } else {
      TRY(append_special(sequences ? &template->after : &template->before, settings, item));
    }
  }
  if (sequences == 1 && strcmp(name, "A") == 0) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "'single' must hold the sequence A once, and no other");
}

// Each of the two is a token, then its id.
static tycho_status load_roberta(Template *template, const Json *settings) {
  TRY(blame_setting(append_id(&template->before, json_item(json_member(settings, "cls"), 1)), "cls"));
  return blame_setting(append_id(&template->after, json_item(json_member(settings, "sep"), 1)), "sep");
}

tycho_status template_load(Template *template, const Json *settings) {
  if (!settings) return TYCHO_OK;
  const char *type;
  TRY(setting_string(&type, settings, "type"));
  if (strcmp(type, "ByteLevel") == 0) return TYCHO_OK;
  if (strcmp(type, "Sequence") == 0) {
    Json *steps;
    TRY(setting_require(&steps, settings, "processors", json_type_array));
    for (size_t i = 0; i < json_length(steps); i++) TRY(template_load(template, json_item(steps, i)));
    return TYCHO_OK;
  }
  tycho_status (*load)(Template *, const Json *) = NULL;
  if (strcmp(type, "TemplateProcessing") == 0) load = load_template;
  if (strcmp(type, "RobertaProcessing") == 0) load = load_roberta;
  if (!load) return refuse_type(type, "ByteLevel, TemplateProcessing, RobertaProcessing and Sequence");
  if (template->is_set) return FAIL(UNSUPPORTED, "'%s' after another template is not supported", type);
  template->is_set = true;
  return blame_setting(load(template, settings), type);
}

void template_free(Template *template) {
  buffer_free(&template->before);
  buffer_free(&template->after);
}
