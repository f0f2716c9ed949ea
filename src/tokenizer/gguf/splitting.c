// The names by which GGUF files refer to tokenizers, and what the tokenizer.json of each says.
#include "tokenizer/gguf/splitting.h"

#include "tokenizer/config.h"
#include "tokenizer/tables.h"

#define CONTRACTIONS "'s|'t|'re|'ve|'m|'ll|'d"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define WORDS CONTRACTIONS "| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define LINES(digits) \
  "(?i:" CONTRACTIONS ")|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|" SPACES

// clang-format off
static const Splitting SPLITTINGS[] = {
    {" llama-bpe llama3 llama-v3 falcon3 pixtral midm-2.0 ", {LINES("\\p{N}{1,3}")}, .ignores_merges = true,
     .adds_bos = true},
    {" dbrx smaug-bpe ", .patterns = {LINES("\\p{N}{1,3}")}},
    {" qwen2 deepseek-r1-qwen ", {LINES("\\p{N}")}, .composes = true},
    {" stablelm2 megrez ", .patterns = {LINES("\\p{N}")}},
    {" gpt-2 phi-2 mellum ", .patterns = {WORDS}},
    {" olmo mpt ", {WORDS}, .composes = true},
    {" smollm starcoder refact command-r minerva-7b ", .patterns = {"\\p{N}", WORDS}},
    {" tekken ", {CASED_WORDS("", "\\p{N}")}, .ignores_merges = true, .adds_bos = true},
    {" gpt-4o llama4 ", .patterns = {CASED_WORDS("(?i:" CONTRACTIONS ")?", "\\p{N}{1,3}")}},
    {" falcon ", .patterns = {"[\\p{P}$+<=>^~|`]+", WORDS, "[0-9][0-9][0-9]"}},
    {" deepseek-coder ", .patterns = {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+",
                                      "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+", "\\p{N}"}},
};
// clang-format on

// Files from before 2024 have no name. These architectures have nearly always had the same tokenizer.
static const struct {
  const char *architecture, *name;
} USUAL_NAMES[] = {{"gpt2", "gpt-2"}, {"gptneox", "olmo"}, {"qwen2", "qwen2"}};

// Empty unless the key has a string.
static Excerpt name_at(const GgufHeader *header, const char *key) {
  GgufValue value = gguf_find(header, key);
  return excerpt_of(value.kind == GGUF_STRING ? (Text){value.bytes, value.length} : text_of(""));
}

static bool has_name(const GgufHeader *header, const char *key, const char *name) {
  return strcmp(name_at(header, key).text, name) == 0;
}

tycho_status splitting_find(const Splitting **splitting, const GgufHeader *header) {
  Excerpt given = name_at(header, "tokenizer.ggml.pre");
  const char *name = strcmp(given.text, "default") == 0 ? "" : given.text;
  for (size_t i = 0; !*name && i < sizeof USUAL_NAMES / sizeof *USUAL_NAMES; i++) {
    if (has_name(header, "general.architecture", USUAL_NAMES[i].architecture)) name = USUAL_NAMES[i].name;
  }
  if (!*name) {
    return FAIL(
        UNSUPPORTED,
        "no 'tokenizer.ggml.pre' says how its tokenizer splits words; get a newer conversion, or load "
        "the model's tokenizer.json");
  }
  for (size_t i = 0; i < sizeof SPLITTINGS / sizeof *SPLITTINGS; i++) {
    *splitting = &SPLITTINGS[i];
    if (is_among(name, SPLITTINGS[i].names)) return TYCHO_OK;
  }
  return FAIL(UNSUPPORTED, "the pre-tokenizer '%s' is not implemented; load the model's tokenizer.json",
              name);
}

tycho_status splitting_is_sentencepiece(bool *is_sentencepiece, const GgufHeader *header) {
  Excerpt model = name_at(header, "tokenizer.ggml.model");
  *is_sentencepiece = strcmp(model.text, "llama") == 0;
  if (*is_sentencepiece || strcmp(model.text, "gpt2") == 0) return TYCHO_OK;
  if (is_among(model.text, "  none no_vocab ")) return FAIL(IO, "it holds no tokenizer");
  return FAIL(UNSUPPORTED,
              "the tokenizer model '%s' is not implemented, only 'gpt2' (byte-level BPE) and 'llama' "
              "(SentencePiece); load the model's tokenizer.json",
              model.text);
}

bool splitting_strips_after_tokens(const GgufHeader *header) {
  return has_name(header, "general.architecture", "phi3") &&
         has_name(header, "tokenizer.ggml.model", "llama");
}
