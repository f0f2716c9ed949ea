// Each type of normalizer, in terms of the steps.
#include "tokenizer/steps/normalizer.h"

#include "tokenizer/steps/normal_form.h"
#include "tokenizer/steps/precompiled.h"
#include "tokenizer/steps/rewrite.h"

static tycho_status add_replacement(Steps *steps, const CharacterSet *set, const char *text) {
  return steps_add(steps, (Step){.run = replace_matches, .pattern.set = set, .text = text_of(text)});
}

static tycho_status load_normal_form(void *steps, const Json *settings) {
  const char *name = json_text(json_member(settings, "type"));
  return steps_add(steps, (Step){.run = to_normal_form,
                                 .compatibility = strchr(name, 'K') != NULL,
                                 .composes = strchr(name, 'C') != NULL});
}

static tycho_status load_lowercase(void *steps, const Json *settings) {
  return steps_add(steps, (Step){.run = lower_case});
}

static tycho_status load_bert(void *steps, const Json *settings) {
  bool cleans = true, isolates = true, lowers = true;
  TRY(setting_flag(&cleans, settings, "clean_text"));
  TRY(setting_flag(&isolates, settings, "handle_chinese_chars"));
  TRY(setting_flag(&lowers, settings, "lowercase"));
  bool strips = lowers;
  TRY(setting_flag(&strips, settings, "strip_accents"));
  if (cleans) TRY(add_replacement(steps, &BERT_CONTROLS, ""));
  if (cleans) TRY(add_replacement(steps, &BERT_SPACES, " "));
  if (isolates) TRY(steps_add(steps, (Step){.run = isolate_matches, .pattern.set = &IDEOGRAPHS}));
  if (strips) TRY(steps_add(steps, (Step){.run = to_normal_form}));
  if (strips) TRY(add_replacement(steps, &NONSPACING_MARKS, ""));
  return lowers ? load_lowercase(steps, settings) : TYCHO_OK;
}

static tycho_status load_byte_level(void *steps, const Json *settings) {
  return steps_add(steps, (Step){.run = spell_bytes});
}

static tycho_status load_nmt(void *steps, const Json *settings) {
  TRY(add_replacement(steps, &NMT_CONTROLS, ""));
  return add_replacement(steps, &NMT_SPACES, " ");
}

static tycho_status load_precompiled(void *steps, const Json *settings) {
  Text base64 = {0};
  TRY(setting_text(&base64, settings, "precompiled_charsmap"));
  return add_precompiled(steps, base64);
}

static tycho_status load_prepend(void *steps, const Json *settings) {
  const char *text;
  TRY(setting_string(&text, settings, "prepend"));
  return steps_add(steps, (Step){.run = prepend_text, .text = text_of(text)});
}

static tycho_status load_replace(void *steps, const Json *settings) {
  const char *content;
  TRY(setting_string(&content, settings, "content"));
  TRY(add_replacement(steps, NULL, content));
  return setting_pattern(&steps_last(steps)->pattern, settings);
}

static tycho_status load_strip(void *steps, const Json *settings) {
  Step step = {.run = strip_space, .left = true, .right = true};
  TRY(setting_flag(&step.left, settings, "strip_left"));
  TRY(setting_flag(&step.right, settings, "strip_right"));
  return steps_add(steps, step);
}

static tycho_status load_strip_accents(void *steps, const Json *settings) {
  return add_replacement(steps, &COMBINING_MARKS, "");
}

static const StepKind KINDS[] = {
    {"BertNormalizer", load_bert},
    {"ByteLevel", load_byte_level},
    {"Lowercase", load_lowercase},
    {"NFC", load_normal_form},
    {"NFD", load_normal_form},
    {"NFKC", load_normal_form},
    {"NFKD", load_normal_form},
    {"Nmt", load_nmt},
    {"Precompiled", load_precompiled},
    {"Prepend", load_prepend},
    {"Replace", load_replace},
    {"Strip", load_strip},
    {"StripAccents", load_strip_accents},
    {0},
};

tycho_status normalizer_load(Steps *steps, const Json *settings) {
  return load_kinds(steps, settings, KINDS, "normalizers");
}

static tycho_status append_piece(void *result, const Piece *piece) {
  return buffer_append_text(result, piece->text);
}

tycho_status normalize(Steps *steps, Buffer *result, Text text) {
  return steps_run(steps, &(Job){append_piece, result, MAX_GROWTH * (text.length + 1)},
                   &(Piece){.text = text});
}
