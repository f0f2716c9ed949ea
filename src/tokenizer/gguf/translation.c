// The text has every member that `tokenizers` asks for, so that a saved model works in transformers too.
#include "tokenizer/gguf/translation.h"

#include <stdio.h>

#include "base/prefix.h"
#include "tokenizer/gguf/splitting.h"
#include "tokenizer/vocabulary.h"

#define TEMPLATE_KEY "tokenizer.chat_template"

// Each becomes a JSON object.
enum { MAX_ADDED_TOKENS = 1 << 18 };

enum { BOS, EOS, UNK, PAD, ROLE_COUNT };

static const struct {
  const char *name, *key;
  uint32_t sentencepiece_default;
} ROLES[ROLE_COUNT] = {
    {"bos_token", "tokenizer.ggml.bos_token_id", 1},
    {"eos_token", "tokenizer.ggml.eos_token_id", 2},
    {"unk_token", "tokenizer.ggml.unknown_token_id", 0},
    {"pad_token", "tokenizer.ggml.padding_token_id", NO_ID},
};

// After a failure it writes no more, so only the last status needs a look.
typedef struct Printer {
  Translation *translation;
  const GgufHeader *header;
  const Splitting *splitting;  // NULL for SentencePiece
  uint32_t role_ids[ROLE_COUNT];
  tycho_status status;
} Printer;

static void put_text(Printer *p, Text text) {
  if (!p->status) p->status = buffer_append_text(&p->translation->text, text);
}

// The pieces of JSON below have ' for ".
static void put(Printer *p, const char *json) {
  for (; *json; json++) put_text(p, (Text){*json == '\'' ? "\"" : json, 1});
}

static void put_number(Printer *p, size_t number) {
  char digits[24];
  (void)snprintf(digits, sizeof digits, "%zu", number);
  put(p, digits);
}

static void put_string(Printer *p, Text text) {
  put(p, "'");
  for (const char *at = text.bytes; at < text.bytes + text.length; at++) {
    char escape[8];
    bool is_plain = (uint8_t)*at >= ' ' && *at != '"' && *at != '\\';
    put_text(p,
             is_plain ? (Text){at, 1} : (Text){escape, (size_t)snprintf(escape, 8, "\\u%04x", (uint8_t)*at)});
  }
  put(p, "'");
}

static void put_flag(Printer *p, const char *before, bool value) {
  put(p, before);
  put(p, value ? "true" : "false");
}

// Before an item or a member.
static void put_comma(Printer *p) {
  Text text = buffer_text(&p->translation->text);
  if (text.length && !strchr("[{", text.bytes[text.length - 1])) put(p, ",");
}

static bool flag_at(const Printer *p, const char *key, bool otherwise) {
  GgufValue value = gguf_find(p->header, key);
  return value.kind == GGUF_BOOL || value.kind == GGUF_INTEGER ? value.number != 0 : otherwise;
}

static Text text_at(const Printer *p, Span span) {
  return buffer_span(&p->translation->tables.strings, span);
}

// Empty unless a JSON string can hold it.
static Text spelling_of(const Printer *p, uint32_t id) {
  const Buffer *tokens = &p->translation->tokens;
  if (id >= BUFFER_COUNT(tokens, GgufToken)) return text_of("");
  Text text = text_at(p, ((const GgufToken *)tokens->data)[id].spelling);
  return memchr(text.bytes, 0, text.length) ? text_of("") : text;
}

static tycho_status set_text(Json *object, const char *key, Text text) {
  bool is_set = json_set(object, key, json_object_new_string_len(text.bytes, (int)text.length));
  return is_set ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

// Converters write -1, or another id past the end, for a role that has no token.
static tycho_status read_roles(Printer *p) {
  for (int role = 0; role < ROLE_COUNT; role++) {
    GgufValue value = gguf_find(p->header, ROLES[role].key);
    uint32_t id = p->splitting ? NO_ID : ROLES[role].sentencepiece_default;
    if (value.kind != GGUF_ABSENT && value.kind != GGUF_INTEGER)
      return FAIL(IO, "'%s' must be an integer", ROLES[role].key);
    if (value.kind == GGUF_INTEGER)
      id = value.number >= 0 && value.number <= MAX_ID ? (uint32_t)value.number : NO_ID;
    Text spelling = spelling_of(p, id);
    p->role_ids[role] = spelling.length ? id : NO_ID;
    if (spelling.length) TRY(set_text(p->translation->roles, ROLES[role].name, spelling));
  }
  return TYCHO_OK;
}

static tycho_status read_chat_templates(const Printer *p) {
  const char *key = NULL;
  Json *position = NULL;
  FOR_EACH_MEMBER(p->header->keys, key, position) {
    bool is_default = strcmp(key, TEMPLATE_KEY) == 0;
    if (!is_default && !starts_with(key, TEMPLATE_KEY ".")) continue;
    GgufValue value = gguf_find(p->header, key);
    if (!gguf_is_text(value)) return FAIL(IO, "'%s' must be text in UTF-8", excerpt(key).text);
    const char *name = is_default ? "default" : key + sizeof TEMPLATE_KEY;
    TRY(set_text(p->translation->chat_templates, name, (Text){value.bytes, value.length}));
  }
  return TYCHO_OK;
}

// Such as <|im_end|>. A vocabulary also has normal tokens for operators such as <|>.
static bool is_marker(Text text) {
  if (text_equals(text, text_of("<start_of_turn>")) || text_equals(text, text_of("<end_of_turn>")))
    return true;
  return text.length > 4 && text_starts_with(text, text_of("<|")) && !strchr("|>", text.bytes[2]) &&
         text_starts_with(text_slice(text, text.length - 2, text.length), text_of("|>"));
}

// Older converters left the markers of turns as the user's tokens, which a message could then forge, or as
// normal ones, which a template's text would not give.
static bool is_special(const Printer *p, uint32_t id, TokenType type) {
  return type == CONTROL || type == UNKNOWN || id == p->role_ids[BOS] || id == p->role_ids[EOS] ||
         (type != UNUSED && is_marker(spelling_of(p, id)));
}

static void put_added_tokens(Printer *p) {
  const Buffer *tokens = &p->translation->tokens;
  bool strips = splitting_strips_after_tokens(p->header);
  put(p, "'added_tokens':[");
  for (uint32_t id = 0, count = 0; !p->status && id < BUFFER_COUNT(tokens, GgufToken); id++) {
    TokenType type = ((const GgufToken *)tokens->data)[id].type;
    Text spelling = spelling_of(p, id);
    bool special = is_special(p, id, type);
    if (!spelling.length || (!special && type != USER_DEFINED)) continue;
    if (++count > MAX_ADDED_TOKENS)
      p->status = FAIL(UNSUPPORTED, "it has more than the limit of %d added tokens", MAX_ADDED_TOKENS);
    put_comma(p);
    put(p, "{'id':");
    put_number(p, id);
    put(p, ",'content':");
    put_string(p, spelling);
    bool keeps_space =
        id == p->role_ids[BOS] || id == p->role_ids[UNK] || text_equals(spelling, text_of("<|endoftext|>"));
    put_flag(p, ",'single_word':false,'lstrip':false,'normalized':false,'rstrip':", strips && !keeps_space);
    put_flag(p, ",'special':", special);
    put(p, "}");
  }
  put(p, "],");
}

#define BYTE_LEVEL "{'type':'ByteLevel','add_prefix_space':false,'trim_offsets':false,'use_regex':false}"

static void put_byte_level_steps(Printer *p) {
  put(p, p->splitting->composes ? "'normalizer':{'type':'NFC'}," : "'normalizer':null,");
  put(p, "'pre_tokenizer':{'type':'Sequence','pretokenizers':[");
  for (const char *const *pattern = p->splitting->patterns; *pattern; pattern++) {
    put(p, "{'type':'Split','behavior':'Isolated','invert':false,'pattern':{'Regex':");
    put_string(p, text_of(*pattern));
    put(p, "}},");
  }
  put(p, BYTE_LEVEL "]},'decoder':" BYTE_LEVEL ",");
}

static void put_sentencepiece_steps(Printer *p) {
  bool prepends = flag_at(p, "tokenizer.ggml.add_space_prefix", true);
  put(p, "'normalizer':{'type':'Sequence','normalizers':[");
  if (prepends) put(p, "{'type':'Prepend','prepend':'\u2581'},");
  put(p, "{'type':'Replace','pattern':{'String':' '},'content':'\u2581'}]},'pre_tokenizer':null,");
  put(p,
      "'decoder':{'type':'Sequence','decoders':[{'type':'Replace','pattern':{'String':'\u2581'},'content':' "
      "'},");
  put(p, "{'type':'ByteFallback'},{'type':'Fuse'}");
  if (prepends) put(p, ",{'type':'Strip','content':' ','start':1,'stop':0}");
  put(p, "]},");
}

static void put_slot(Printer *p, const char *kind, const char *name, size_t type_id) {
  put_comma(p);
  put(p, "{");
  put_string(p, text_of(kind));
  put(p, ":{'id':");
  put_string(p, text_of(name));
  put(p, ",'type_id':");
  put_number(p, type_id);
  put(p, "}}");
}

static void put_post_processor(Printer *p) {
  bool adds[] = {
      [BOS] = p->role_ids[BOS] != NO_ID &&
              flag_at(p, "tokenizer.ggml.add_bos_token", !p->splitting || p->splitting->adds_bos),
      [EOS] = p->role_ids[EOS] != NO_ID && flag_at(p, "tokenizer.ggml.add_eos_token", false),
  };
  put(p, "'post_processor':{'type':'TemplateProcessing',");
  for (size_t texts = 1; texts <= 2; texts++) {
    put(p, texts == 1 ? "'single':[" : "'pair':[");
    for (size_t text = 0; text < texts; text++) {
      if (adds[BOS]) put_slot(p, "SpecialToken", ROLES[BOS].name, text);
      put_slot(p, "Sequence", text ? "B" : "A", text);
      if (adds[EOS]) put_slot(p, "SpecialToken", ROLES[EOS].name, text);
    }
    put(p, "],");
  }
  put(p, "'special_tokens':{");
  for (int role = BOS; role <= EOS; role++) {
    if (!adds[role]) continue;
    put_comma(p);
    put_string(p, text_of(ROLES[role].name));
    put(p, ":{'id':");
    put_string(p, text_of(ROLES[role].name));
    put(p, ",'ids':[");
    put_number(p, p->role_ids[role]);
    put(p, "],'tokens':[");
    put_string(p, spelling_of(p, p->role_ids[role]));
    put(p, "]}");
  }
  put(p, "}},");
}

static void put_model(Printer *p, bool whole) {
  const Tables *tables = &p->translation->tables;
  put_flag(p, "'model':{'type':'BPE','ignore_merges':", p->splitting && p->splitting->ignores_merges);
  if (!p->splitting) put(p, ",'byte_fallback':true,'fuse_unk':true");
  if (!p->splitting && p->role_ids[UNK] != NO_ID) {
    put(p, ",'unk_token':");
    put_string(p, spelling_of(p, p->role_ids[UNK]));
  }
  put(p, ",'vocab':{");
  for (size_t i = 0; whole && i < BUFFER_COUNT(&tables->entries, Entry); i++) {
    const Entry *entry = (const Entry *)tables->entries.data + i;
    put_comma(p);
    put_string(p, text_at(p, entry->spelling));
    put(p, ":");
    put_number(p, (size_t)entry->id);
  }
  put(p, "},'merges':[");
  for (size_t i = 0; whole && i < BUFFER_COUNT(&tables->merges, Halves); i++) {
    const Halves *halves = (const Halves *)tables->merges.data + i;
    put(p, i ? ",[" : "[");
    put_string(p, text_at(p, halves->left));
    put(p, ",");
    put_string(p, text_at(p, halves->right));
    put(p, "]");
  }
  put(p, "]}");
}

static tycho_status translate(Translation *t, const GgufHeader *header, bool whole) {
  Printer printer = {.translation = t, .header = header}, *p = &printer;
  bool is_sentencepiece = false;
  TRY(splitting_is_sentencepiece(&is_sentencepiece, header));
  if (!is_sentencepiece) TRY(splitting_find(&p->splitting, header));
  TRY(gguf_read_tokens(&t->tables, &t->tokens, header, is_sentencepiece));
  t->roles = json_object_new_object();
  t->chat_templates = json_object_new_object();
  if (!t->roles || !t->chat_templates) return OUT_OF_HOST_MEMORY();
  TRY(read_roles(p));
  TRY(read_chat_templates(p));

  put(p, "{'version':'1.0','truncation':null,'padding':null,");
  put_added_tokens(p);
  (p->splitting ? put_byte_level_steps : put_sentencepiece_steps)(p);
  put_post_processor(p);
  put_model(p, whole);
  put_text(p, (Text){"}", 2});
  TRY(p->status);
  t->text.size--;
  return TYCHO_OK;
}

tycho_status gguf_translate(Translation *translation, const char *path, bool whole) {
  GgufHeader header = {0};
  tycho_status status = gguf_header_read_file(&header, path);
  if (!status) status = blame_file(translate(translation, &header, whole), path);
  gguf_header_free(&header);
  return status;
}

void translation_free(Translation *translation) {
  buffer_free(&translation->text);
  tables_free(&translation->tables);
  buffer_free(&translation->tokens);
  json_release(translation->roles);
  json_release(translation->chat_templates);
}
