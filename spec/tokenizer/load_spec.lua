local expect = require("spec.support.expect")
local fixtures = require("spec.tokenizer.fixtures")
local shell = require("spec.support.shell")
local tokenizer = require("tycho.tokenizer")

local NULL, BYTE_LEVEL = fixtures.NULL, { type = "ByteLevel" }

local function model(members)
  local settings = { type = "BPE", vocab = { a = 0, b = 1, ab = 2 }, merges = { "a b" } }
  for key, value in pairs(members) do
    settings[key] = value
  end
  return { model = settings }
end

local function steps(...)
  return { pre_tokenizer = { type = "Sequence", pretokenizers = { ... } } }
end

local function split(regex, behavior)
  return steps({ type = "Split", pattern = { Regex = regex }, behavior = behavior or "Isolated" }, BYTE_LEVEL)
end

local function template(single, special_tokens)
  return { type = "TemplateProcessing", single = single, special_tokens = special_tokens }
end

local function precompiled(base64)
  return { normalizer = { type = "Precompiled", precompiled_charsmap = base64 } }
end

local A, B, START = { Sequence = { id = "A" } }, { Sequence = { id = "B" } }, { SpecialToken = { id = "<s>" } }

describe("load", function()
  local folder
  local content = shell.read(fixtures.path("qwen2"))

  local function check(path)
    fixtures.check(tokenizer.load(path), fixtures.read("texts"), fixtures.read("qwen2.ids").cases)
  end

  shell.folder_for_each(function(path) folder = path end)

  it("takes a file, its folder or a link, with spaces and accents in the path", function()
    local inner = folder .. "/mon modèle 100%s"
    shell.output("mkdir " .. shell.quote(inner))
    shell.write(inner .. "/tokenizer.json", content)
    shell.output(("ln -s %s %s"):format(shell.quote(inner .. "/tokenizer.json"), shell.quote(folder .. "/link")))
    for _, path in ipairs({ inner, inner .. "/", inner .. "/tokenizer.json", folder .. "/link" }) do
      check(path)
    end
  end)

  it("reads a file with a byte order mark and CRLF", function()
    shell.write(folder .. "/tokenizer.json", "\u{FEFF}" .. content:gsub("\n", "\r\n"))
    check(folder)
  end)

  it("names the file that is missing", function()
    local missing = "load: %s/%s: cannot open the file: No such"
    expect.refused("io", missing:format(folder, "tokenizer.json"), tokenizer.load, folder)
    expect.refused("io", missing:format(folder, "other"), tokenizer.load, folder .. "/other")
  end)

  it("does not wait on a FIFO", function()
    shell.output("mkfifo " .. shell.quote(folder .. "/tokenizer.json"))
    expect.refused("io", "not a regular file", tokenizer.load, folder)
  end)

  it("refuses what is not JSON, or other JSON", function()
    local pointer = "version https://git-lfs.github.com/spec/v1\n"
    for _, text in ipairs({ "", "{", pointer, content:sub(1, 5000), content .. "}", '{"a":"\xE9"}' }) do
      expect.refused("io", "it is not valid JSON, at line ", fixtures.load_text, text)
    end
    expect.refused("io", "it must be a JSON object, got an array", fixtures.load_text, "[]")
    for _, text in ipairs({ '{"model_max_length": 1024}', '{"model": 5}' }) do
      expect.refused("io", "not a tokenizer.json: 'model' must be an object", fixtures.load_text, text)
    end
  end)

  it("refuses a mistake of syntax within the vocabulary and the merges, and says where", function()
    for _, members in ipairs({
      '"vocab": {"a": 01}', '"vocab": {"a": 0,}', '"vocab": {"a" 0}', '"vocab": {"\\x": 0}', '"vocab": {"\\ud800": 0}',
      '"vocab": {"\xE9": 0}', '"vocab": {"\t": 0}', '"vocab": [["a", 1.]]', '"vocab": {}, "merges": [["a" "b"]]',
      '"vocab": {"a": 0}, "type": BPE',
    }) do
      expect.refused("io", "it is not valid JSON, at line 2", fixtures.load_text, '{"model":\n{' .. members .. "}}")
    end
  end)

  it("reads every escape in a token, a zero byte too, and the later of two with one spelling", function()
    local subject = fixtures.load_text([[{"mod\u0065l": {"vocab":
      {"\u0000": 0, "\"\\\/\b\f\n\r\t": 1, "\u00E9\ud83e\uDD99": 2, "a": 3, "\u0061": 4}}}]])
    assert.same({ 0, 1, 2, 4 }, { subject:id("\0"), subject:id('"\\/\b\f\n\r\t'), subject:id("é🦙"), subject:id("a") })
    assert.is_nil(subject:token(3))
  end)

  it("takes the last of two members with one name", function()
    assert.equal(904, fixtures.load_text('{"model": 5,' .. content:sub(2)).size)
  end)

  it("takes the most steps, the longest pattern and the longest template, and no more", function()
    local function digits(count)
      local list = { { type = "ByteLevel", add_prefix_space = false, use_regex = false } }
      for i = 2, count do
        list[i] = { type = "Digits" }
      end
      return steps(unpack(list))
    end
    local function pattern(length)
      return split("x" .. ("y"):rep(length - 1))
    end
    local function ids_before(count)
      local ids = {}
      for i = 1, count do
        ids[i] = 7
      end
      return { post_processor = template({ START, A, START }, { ["<s>"] = { ids = ids } }) }
    end
    for _, case in ipairs({
      { digits, 128, "there may be at most 128 steps" },
      { pattern, 16384, "the pattern has 16385 bytes, and the limit is 16384" },
      { ids_before, 1024, "at most 1024 ids on each side of a text" },
    }) do
      local members, limit, message = unpack(case)
      assert.equal(members == ids_before and 2049 or 1, #fixtures.load_changed(members(limit)):encode(" "))
      expect.refused("unsupported", message, fixtures.load_changed, members(limit + 1))
    end
  end)

  it("ignores the truncation and padding that a call left in the file, as transformers does", function()
    local saved = fixtures.load_changed({
      truncation = { direction = "Right", max_length = 2, strategy = "LongestFirst", stride = 0 },
      padding = { strategy = { Fixed = 64 }, direction = "Left", pad_id = 0, pad_type_id = 0, pad_token = "!" },
    })
    fixtures.check(saved, fixtures.read("texts"), fixtures.read("gpt2.ids").cases)
  end)

  it("counts unused ids in the size", function()
    local sparse = fixtures.load_changed({ added_tokens = NULL, model = { vocab = { a = 0, b = 7 }, merges = {} } })
    assert.equal(8, sparse.size)
    assert.is_nil(sparse:token(3))
  end)
end)

local UNSUPPORTED = {
  { "model: 'Morfessor' is not a known type", model({ type = "Morfessor" }) },
  { "token 'a': the id must be at most 4194303", model({ vocab = { a = 2 ^ 22 } }) },
  { "normalizer: 'Upper' is not", { normalizer = { type = "Sequence", normalizers = { { type = "Upper" } } } } },
  { "pre_tokenizer: 'Lines' is not", { pre_tokenizer = { type = "Lines" } } },
  { "'last' is not a known prepend_scheme", steps({ type = "Metaspace", replacement = "_", prepend_scheme = "last" }) },
  { "pre_tokenizer: Split: 'Shuffled'", split("a", "Shuffled") },
  { "pre_tokenizer: Split: the pattern does not compile", split("(a") },
  { "post_processor: 'Padding' is not", { post_processor = { type = "Padding" } } },
  { "must hold the sequence A once", { post_processor = template({ A, A }) } },
  { "the sequence A once, and no other", { post_processor = template({ B }) } },
  {
    "after another template",
    { post_processor = { type = "Sequence", processors = { template({ A }), template({ A }) } } },
  },
  { "decoder: 'Latin1' is not", { decoder = { type = "Latin1" } } },
}

local MALFORMED = {
  { "model: 'type' must be a string, got an integer", model({ type = 1 }) },
  { "model: 'vocab' must be an object, got null", model({ vocab = NULL }) },
  { "model: 'merges' must be a list, got a string", model({ merges = "a b" }) },
  { "model: 'ignore_merges' must be true or false", model({ ignore_merges = "yes" }) },
  { "token 'a': the id must be an integer", model({ vocab = { a = 0.5 } }) },
  { "token 'a': the id must be 0 or more, got -1", model({ vocab = { a = -1 } }) },
  { "another token has the id 0", model({ vocab = { a = 0, b = 0 } }) },
  { "merge 1: 'c' is not in the vocabulary", model({ merges = { "a b", "c a" } }) },
  { "merge 0: 'ba' is not in the vocabulary", model({ merges = { { "b", "a" } } }) },
  { 'merge 0: expected "left right"', model({ merges = { "a b a" } }) },
  { 'merge 1: expected "left right"', model({ merges = { { "a", "b" }, { "a" } } }) },
  { "merge 0: 'b' lacks the prefix", model({ continuing_subword_prefix = "##" }) },
  { "model: 'vocab' must be a list, got an object", model({ type = "Unigram" }) },
  { 'token 1: expected ["token", score]', { model = { vocab = { { "a", -1.5 }, { "b" } } } } },
  { "'unk_id' is not in the vocabulary", { model = { vocab = { { "a", -1.5 } }, unk_id = 1 } } },
  { "'max_input_chars_per_word' must be", { model = { vocab = { a = 0 }, max_input_chars_per_word = -1 } } },
  { "Precompiled: the table is not base64, at its byte 2", precompiled("AA?A") },
  { "Precompiled: the table is cut short", precompiled("BAAAAAA=") },
  { "Precompiled: the table's replacements are not UTF-8", precompiled("AAAAAP8=") },
  { "Metaspace: 'replacement' must be one character", { decoder = { type = "Metaspace", replacement = "ab" } } },
  { "FixedLength: 'length' must be 1 or more", steps({ type = "FixedLength", length = 0 }) },
  { "added_tokens: expected a list", { added_tokens = "<s>" } },
  { "added_tokens: 'content' must be a string, got nothing", { added_tokens = { "<s>" } } },
  { "token '<s>': 'lstrip' must be true or false", { added_tokens = { { content = "<s>", lstrip = 1 } } } },
  { "normalizer: 'type' must be a string", { normalizer = "NFC" } },
  { "pre_tokenizer: 'pretokenizers' must be a list", { pre_tokenizer = { type = "Sequence" } } },
  { "Split: 'Regex' must be a string", split(5) },
  { "special token '<s>': 'ids' must be a list", { post_processor = template({ START, A }) } },
  { "an id must be an integer", { post_processor = template({ START, A }, { ["<s>"] = { ids = { -1 } } }) } },
  { "RobertaProcessing: cls: an id must be", { post_processor = { type = "RobertaProcessing" } } },
}

describe("load says", function()
  for kind, cases in pairs({ unsupported = UNSUPPORTED, io = MALFORMED }) do
    for _, case in ipairs(cases) do
      it(("%s: %s"):format(kind, case[1]), function()
        expect.refused(kind, case[1], fixtures.load_changed, case[2])
      end)
    end
  end

  it("where a pattern has syntax that PCRE2 may read otherwise than Oniguruma", function()
    local patterns = [=[
      \h \Z \1 \pL \xE9 \u12 (?i)a (?m:.) (?<name>a) (*FAIL) (?i:ß) (?i:'St) (?i:\p{Lu}) {,2} {2}? {1,2}+
    ]=]
    for pattern in patterns:gmatch("%S+") do
      expect.refused("unsupported", ("syntax at '%s'"):format(pattern), fixtures.load_changed, split("x" .. pattern))
    end
    for rest in ("&&b] [^b]] [:alpha:]] -[b]] [-b]] \\P{L}] \\D] \\W] \\b]"):gmatch("%S+") do
      expect.refused("unsupported", ("syntax at '%s'"):format(rest), fixtures.load_changed, split("[a" .. rest))
    end
  end)
end)
