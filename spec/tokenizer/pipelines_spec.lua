-- Every type of model and step against what make_pipelines.py recorded from Hugging Face's `tokenizers`.
local cases = require("spec.tokenizer.cases")
local expect = require("spec.support.expect")
local fixtures = require("spec.tokenizer.fixtures")

local BARE = { add_special_tokens = false }

describe("a tokenizer with", function()
  for _, pipeline in ipairs(fixtures.read("pipelines")) do
    it(pipeline.name .. " gives the reference's ids, offsets and text", function()
      local subject = fixtures.load_overridden(pipeline.style, pipeline.members)
      assert.is_true(#pipeline.cases > 0)
      for _, case in ipairs(pipeline.cases) do
        assert.is_nil(cases.difference(subject, case))
      end
    end)
  end
end)

describe("a pair", function()
  it("has offsets into each of its texts, and type ids", function()
    local subject = fixtures.load("bert")
    local ids, offsets, type_ids = subject:encode("É a", { pair = " a" })
    assert.equal("[CLS] e a [SEP] a [SEP]", subject:decode(ids))
    assert.same({ { 1, 0, 0 }, { 1, 2, 1 }, { 4, 4, 1 }, { 1, 0, 0 }, { 2, 2, 2 }, { 1, 0, 0 } }, offsets)
    assert.same({ 0, 0, 0, 0, 1, 1 }, type_ids)
    assert.same({ 0, 1 }, select(3, subject:encode("a", { pair = "a", add_special_tokens = false })))
  end)
end)

describe("offsets", function()
  local subject = fixtures.load("bert")

  it("come with split_special_tokens, and not from a plain call", function()
    assert.same({ { 1, 0 }, { 2, 2 }, { 1, 0 } }, (select(2, subject:encode(" a", { split_special_tokens = true }))))
    for _, options in ipairs({ {}, BARE, { split_special_tokens = true, offsets = false } }) do
      assert.equal(1, select("#", subject:encode("a", options)))
    end
    assert.equal(1, select("#", subject:encode("a")))
  end)

  it("are ignored by decode when they follow the ids", function()
    assert.equal("[CLS] a [SEP] the [SEP]", subject:decode(subject:encode("a", { pair = "the" })))
    assert.equal("", subject:decode(subject:encode("", { offsets = true, add_special_tokens = false })))
    expect.refused("argument", "at most 2 arguments, got 3", subject.decode, subject, { 1 }, { after = 1 }, {})
  end)
end)

describe("a batch", function()
  local subject = fixtures.load("bert")

  it("gives what each text gives alone", function()
    local texts, expected = fixtures.read("texts"), {}
    for i, text in ipairs(texts) do
      expected[i] = subject:encode(text, BARE)
    end
    assert.same({ expected }, { subject:encode_batch(texts, BARE) })
    assert.same({}, subject:encode_batch({}))
  end)

  it("gives lists of offsets and type ids too, if it has a pair", function()
    local one, two = { subject:encode("the", { offsets = true }) }, { subject:encode("a", { pair = "" }) }
    local expected = { { one[1], two[1] }, { one[2], two[2] }, { one[3], two[3] } }
    assert.same(expected, { subject:encode_batch({ "the", { "a", "" } }) })
  end)
end)

describe("split_special_tokens with ranges", function()
  local function encode(subject, text, ...)
    return (subject:encode(text, { add_special_tokens = false, split_special_tokens = { ... } }))
  end

  local function count(ids, id)
    return select(2, (" " .. table.concat(ids, "  ") .. " "):gsub(" " .. id .. " ", ""))
  end

  it("encodes the text as one string, in which the ranges hold no special token", function()
    local subject = fixtures.load("llama2")
    local plain = subject:encode("the<s>the", { add_special_tokens = false, split_special_tokens = true })
    assert.same({ 1, unpack(plain) }, encode(subject, "<s>the<s>the", { 5, 11 }))
    assert.same(subject:encode("the<s>the", BARE), encode(subject, "the<s>the", { 2, 3 }, { 7, 8 }, { 4, 3 }))
  end)

  it("counts a token that only reaches into a range", function()
    local subject = fixtures.load("llama2")
    assert.equal(1, count(encode(subject, "<s><s><s>", { 3, 4 }), 1))
  end)

  it("follows a range through the normalizer", function()
    local subject = fixtures.load_changed({
      normalizer = { type = "NFKC" },
      added_tokens = { { content = "<s>", special = true, normalized = true } },
    }, "llama2")
    assert.equal(2, count(encode(subject, "ﬁ＜s＞<s>"), 1))
    local ids = encode(subject, "ﬁ＜s＞<s>", { 1, 10 })
    assert.same({ 1, 1 }, { count(ids, 1), ids[#ids] })
  end)

  it("keeps a model from making a special token that its own vocabulary lists", function()
    local vocab = { { "<unk>", 0 }, { "<s>", 0 }, { "</s>", 0 }, { "▁", -1 }, { "<", -1 }, { "s", -1 }, { ">", -1 } }
    local subject = fixtures.load_changed({ model = { vocab = vocab, unk_id = 0 } }, "t5")
    assert.same({ 3, 4, 5, 6, 1 }, encode(subject, "<s><s>", { 1, 3 }))
  end)
end)

describe("encode", function()
  it("loses nothing of a text of 256 KB that is one word", function()
    local subject = fixtures.load("llama2")
    for _, unit in ipairs({ "the star ", "star", " ", "世界🦙" }) do
      local text = unit:rep(2 ^ 18 / #unit)
      local ids, offsets = subject:encode(text, { add_special_tokens = false, offsets = true })
      expect.bytes(text, subject:decode(ids))
      assert.equal(#text, offsets[#ids][2])
    end
  end)

  it("ignores dropout, which is for training", function()
    local model = { vocab = { a = 0, aa = 1 }, merges = { "a a" }, dropout = 1 }
    assert.same({ 1, 1 }, fixtures.load_changed({ model = model }):encode("aaaa"))
  end)

  it("fails where a text needs an unknown token that the vocabulary lacks", function()
    for _, type in ipairs({ "BPE", "WordPiece", "WordLevel" }) do
      local model = { type = type, vocab = { a = 0 }, merges = {}, unk_token = "?" }
      local subject = fixtures.load_changed({ model = model })
      assert.same({ 0 }, subject:encode("a"))
      expect.refused("unsupported", "the vocabulary has no '?'", subject.encode, subject, "b")
    end
  end)

  it("gives up on steps that multiply the text, as decoding does", function()
    local steps = {}
    for i = 1, 40 do
      steps[i] = { type = "Replace", pattern = { String = "a" }, content = "aaaa" }
    end
    local subject = fixtures.load_changed({
      normalizer = { type = "Sequence", normalizers = steps },
      decoder = { type = "Sequence", decoders = steps },
    })
    expect.refused("unsupported", "write over 256 times the text", subject.encode, subject, "a")
    expect.refused("unsupported", "write over 256 times the text", subject.decode, subject, { subject:id("a") })
    assert.equal("b", subject:decode(subject:encode("b")))
  end)
end)
