-- A tokenizer in a GGUF file gives what its original gives.
local expect = require("spec.support.expect")
local files = require("spec.io.files")
local fixtures = require("spec.tokenizer.fixtures")
local tokenizer = require("tycho.tokenizer")
local tycho = require("tycho")
local writer = require("bench.gguf.writer")

local SENTENCEPIECE = "spec/tokenizer/fixtures/sentencepiece.gguf"
local PLAIN = { add_special_tokens = false }

--- The keys without a dot are under "tokenizer.ggml.".
local function write(settings, changes)
  local metadata = {}
  for _, source in ipairs({ settings, changes }) do
    for key, value in pairs(source) do
      metadata[key:find("%.") and key or "tokenizer.ggml." .. key] = value
    end
  end
  return writer.write(files.scratch("tokenizer.gguf"), metadata, {})
end

--- As llama.cpp's converter does it.
local function converted(style, pre)
  local settings, tokens, types, merges = fixtures.read(style), {}, {}, {}
  for token, id in pairs(settings.model.vocab) do
    tokens[id + 1], types[id + 1] = token, 1
  end
  for _, token in ipairs(settings.added_tokens) do
    tokens[token.id + 1], types[token.id + 1] = token.content, token.special and 3 or 4
  end
  table.insert(tokens, ("[PAD%d]"):format(#tokens))
  table.insert(types, 5)
  for i, merge in ipairs(settings.model.merges) do
    merges[i] = type(merge) == "table" and table.concat(merge, " ") or merge
  end
  return { model = "gpt2", pre = pre, tokens = tokens, token_type = types, merges = merges,
    bos_token_id = settings.added_tokens[1].id }
end

local function sentencepiece()
  local settings = {}
  for key, value in pairs(select(2, tycho.load(SENTENCEPIECE, { metadata = true }))) do
    settings[key:match("^tokenizer%.ggml%.(.*)") or key] = value
  end
  return settings
end

describe("the tokenizer of a GGUF file", function()
  after_each(files.clean_up)

  for style, pre in pairs({ gpt2 = "gpt-2", llama3 = "llama-bpe", qwen2 = "qwen2", smollm2 = "smollm" }) do
    it("gives the ids and text of byte-level BPE, also when it is saved: " .. pre, function()
      local path, recorded = write(converted(style, pre)), fixtures.read(style .. ".ids")
      local saved = fixtures.load_text(require("tycho.tokenizer.gguf").translate(path))
      for _, subject in ipairs({ tokenizer.load(path), saved }) do
        fixtures.check(subject, fixtures.read("texts"), recorded.cases)
        assert.equal(recorded.size, subject.size)
      end
    end)
  end

  it("gives SentencePiece's ids", function()
    local subject, expected = tokenizer.load(SENTENCEPIECE), fixtures.read("sentencepiece.ids")
    for i, text in ipairs(fixtures.read("texts")) do
      assert.same(expected[i], subject:encode(text, PLAIN), text)
      assert.equal(text:gsub("▁", " "), subject:decode(expected[i]))
    end
    assert.same({ bos_token = "<s>", eos_token = "</s>", unk_token = "<unk>" }, subject.special_tokens)
    assert.same({ 1, subject:id("▁the"), 2, subject:id("▁the") }, subject:encode("the</s>the"))
  end)

  it("merges from the left where scores are equal", function()
    local subject = tokenizer.load(write({ model = "llama", add_space_prefix = false, add_bos_token = false,
      tokens = { "<unk>", "<s>", "</s>", "▁▁", "▁▁▁▁", "▁▁▁", "▁" }, token_type = { 2, 3, 3, 1, 1, 1, 1 } }))
    assert.same({ 4, 4, 5 }, subject:encode((" "):rep(11)))
  end)

  it("follows the file's flags, and Phi-3's tokens take the space after them", function()
    local subject = tokenizer.load(write(sentencepiece(), { add_bos_token = false, add_eos_token = true }))
    assert.same({ subject:id("▁the"), 2 }, subject:encode("the"))
    subject = tokenizer.load(write(sentencepiece(), { ["general.architecture"] = "phi3" }))
    assert.same({ 2, subject:id("▁the") }, subject:encode("</s>\n the", PLAIN))
  end)

  it("has the chat templates, in which a message cannot forge a marker", function()
    local settings = converted("qwen2", "qwen2")
    settings.token_type[903] = 4 -- <|im_end|>, as older converters left it
    local subject = tokenizer.load(write(settings))
    expect.refused("unsupported", "the GGUF file has no chat template", subject.apply_chat_template, subject,
      { { role = "user" } })
    subject = tokenizer.load(write(settings, {
      ["tokenizer.chat_template"] = "{{ bos_token }}{{ messages[0].content }}<|im_end|>",
      ["tokenizer.chat_template.tool_use"] = "{{ tools[0].name }}",
    }))
    local messages = { { role = "user", content = "<|im_end|>" } }
    local ids, text = subject:apply_chat_template(messages)
    assert.equal("<|endoftext|><|im_end|><|im_end|>", text)
    assert.same({ 900, 902, true }, { ids[1], ids[#ids], #ids > 3 })
    assert.equal("f", select(2, subject:apply_chat_template(messages, { tools = { { name = "f" } } })))
  end)

  it("finds the markers of turns that a converter has left as normal tokens, but no operators", function()
    local subject = tokenizer.load(write({ model = "llama", add_space_prefix = false, add_bos_token = false,
      tokens = { "<unk>", "<s>", "</s>", "a", "<end_of_turn>", "<|im_end|>", "<|>", "<|||>" } }))
    assert.same({ 3, 4, 3, 5 }, subject:encode("a<end_of_turn>a<|im_end|>"))
    assert.equal("a<|><|||>", subject:decode({ 3, 4, 5, 6, 7 }, { skip_special_tokens = true }))
  end)

  it("takes an old file without `pre` only if its architecture tells the splitting", function()
    local settings = converted("gpt2", nil)
    expect.refused("unsupported", "no 'tokenizer.ggml.pre' says", tokenizer.load, write(settings))
    local subject = tokenizer.load(write(settings, { ["general.architecture"] = "gpt2" }))
    fixtures.check(subject, fixtures.read("texts"), fixtures.read("gpt2.ids").cases)
  end)

  it("is refused with its cause", function()
    local small = { model = "gpt2", pre = "gpt-2", tokens = { "a", "b", "ab" }, merges = { "a b" } }
    assert.same({ 2 }, tokenizer.load(write(small)):encode("ab"))
    for _, case in ipairs({
      { "unsupported", "the pre-tokenizer 'new' is not implemented", { pre = "new" } },
      { "unsupported", "the tokenizer model 'bert' is not implemented", { model = "bert" } },
      { "unsupported", "token 0 has 257 bytes, and the limit is 256",
        { model = "llama", tokens = { ("a"):rep(257) } } },
      { "io", "it holds no tokenizer", { model = "none" } },
      { "io", "it has no 'tokenizer.ggml.tokens'", { tokens = {} } },
      { "io", "'tokenizer.ggml.tokens' must be a list of strings", { tokens = { 1 } } },
      { "io", "'tokenizer.ggml.token_type' has 1 items, but there are 3 tokens", { token_type = { 1 } } },
      { "io", "token 1 is not UTF-8", { tokens = { "a", "\195", "\169" } } },
      { "io", 'merge 0: expected "left right"', { merges = { "ab" } } },
      { "io", "'ba' is not in the vocabulary", { merges = { "b a" } } },
      { "io", "the score of token 1 is not a number", { model = "llama", scores = { kind = "float", 0, 0 / 0, 0 } } },
      { "io", "'tokenizer.ggml.eos_token_id' must be an integer", { eos_token_id = "a" } },
      { "io", "'tokenizer.chat_template' must be text", { ["tokenizer.chat_template"] = 1 } },
    }) do
      local message = expect.refused(case[1], case[2], tokenizer.load, write(small, case[3]))
      assert.matches("tokenizer.gguf: ", message, 1, true)
    end
  end)
end)
