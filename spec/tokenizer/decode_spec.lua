local expect = require("spec.support.expect")
local fixtures = require("spec.tokenizer.fixtures")
local stream = require("spec.tokenizer.cases").stream
local tycho = require("tycho")

local REPLACEMENT = "\u{FFFD}"

describe("decoding", function()
  local tokenizer, llama

  before_each(function()
    tokenizer = fixtures.load("gpt2")
    -- The four bytes of U+1F999.
    llama = { tokenizer:id("ð"), tokenizer:id("Ł"), tokenizer:id("¦"), tokenizer:id("Ļ") }
  end)

  it("gives the reference's text for ids that make no UTF-8, in pieces of whole characters", function()
    local decoder = tokenizer:decoder()
    for _, case in ipairs(fixtures.read("decoded")) do
      local label, pieces = table.concat(case.ids, " "), stream(decoder, case.ids)
      assert.equal(case.text, tokenizer:decode(case.ids), label)
      assert.equal(case.text, table.concat(pieces), label)
      for _, piece in ipairs(pieces) do
        assert.not_matches("^[\x80-\xBF]", piece, label)
      end
    end
  end)

  it("returns a character with the id that completes it", function()
    assert.same({ "", "", "", "🦙", "" }, stream(tokenizer:decoder(), llama))
  end)

  it("replaces a broken character as soon as it is known to be broken", function()
    local ids = { llama[1], llama[2], tokenizer:id("a"), llama[2] }
    assert.same({ "", "", REPLACEMENT .. "a", REPLACEMENT, "" }, stream(tokenizer:decoder(), ids))
  end)

  it("replaces an unfinished character at `finish`, and then starts afresh", function()
    local decoder = tokenizer:decoder()
    assert.same({ "", "", "", REPLACEMENT }, stream(decoder, { unpack(llama, 1, 3) }))
    assert.equal("", decoder:finish())
    assert.equal(REPLACEMENT, decoder:push(llama[4]))
  end)

  it("keeps special tokens by default", function()
    local id = tokenizer:id("<|endoftext|>")
    assert.equal("<|endoftext|>", tokenizer:decode({ id }))
    assert.equal("<|endoftext|>", tokenizer:decoder():push(id))
  end)

  it("lets a character go on across a skipped token and an id without a token", function()
    local ids = { llama[1], tokenizer:id("<|endoftext|>"), llama[2], tokenizer.size, llama[3], 2 ^ 32 + 65, llama[4] }
    assert.equal("🦙", tokenizer:decode(ids, { skip_special_tokens = true }))
  end)

  it("keeps two decoders apart, and a refused id changes nothing", function()
    local first, second = tokenizer:decoder(), tokenizer:decoder()
    first:push(llama[1])
    assert.equal("a", second:push(tokenizer:id("a")))
    assert.is_false((pcall(first.push, first, -1)))
    assert.same({ "", "", "🦙", "" }, stream(first, { unpack(llama, 2) }))
  end)
end)

describe("an added token with Latin letters", function()
  local function adding(contents, model)
    local tokens = {}
    for i, content in ipairs(contents) do
      tokens[i] = { content = content }
    end
    return fixtures.load_changed({ added_tokens = tokens, model = model })
  end

  local function check(subject, text)
    local ids = subject:encode(text)
    assert.same({ text, text }, { subject:decode(ids), table.concat(stream(subject:decoder(), ids)) })
  end

  it("decodes as its own text", function()
    check(adding({ "größe", "kuća", "Ġx", "Ã©t", "naïve" }), "größekuća Ġx Ã©t naïve é 世")
  end)

  it("decodes so where the vocabulary lists it too", function()
    for _, ignore_merges in ipairs({ false, true }) do
      local model = { vocab = { a = 0, ["größe"] = 1 }, merges = {}, ignore_merges = ignore_merges }
      check(adding({ "größe" }, model), "agrößea")
    end
  end)

  it("decodes so where it is one letter, which shares its id with a byte", function()
    local subject = adding({ "é", "ü", "ß", "ć", "Ġ" })
    assert.same({ fixtures.load("gpt2"):id("é") }, subject:encode("é"))
    check(subject, "café über Fuß kuća éé 龍 é") -- the bytes of 龍 start with that of é
  end)
end)

local function ids_of(tokenizer, tokens)
  local ids = {}
  for token in tokens:gmatch("%S+") do
    ids[#ids + 1] = assert(tokenizer:id(token), token)
  end
  return ids
end

describe("a stream", function()
  --- The pieces for these tokens, from a tokenizer with the decoder of that style.
  local function pieces(style, before, tokens)
    local vocab, count = {}, 0
    for token in (before .. " " .. tokens):gmatch("%S+") do
      vocab[token], count = vocab[token] or count, count + 1
    end
    local subject = fixtures.load_changed({ added_tokens = {}, model = { type = "WordLevel", vocab = vocab } }, style)
    return stream(subject:decoder({ after = ids_of(subject, before) }), ids_of(subject, tokens))
  end

  it("drops the space of a text's first word, and no other", function()
    for _, style in ipairs({ "llama2", "t5" }) do
      assert.same({ "a", " b", "c", "" }, pieces(style, "", "▁a ▁b c"))
      assert.same({ "", " b", "" }, pieces(style, "", "▁ ▁b"))
      assert.same({ " b", "c", "" }, pieces(style, "▁a", "▁b c"))
    end
  end)

  it("joins word pieces, also to the ids before it", function()
    assert.same({ "a", "b", " c", ".", "" }, pieces("bert", "", "a ##b c ."))
    assert.same({ "b", " c", "" }, pieces("bert", "a", "##b c"))
  end)

  it("puts the space of a word's suffix before the next word", function()
    assert.same({ "a", " b", "c", "" }, pieces("affixes", "", "a</w> b ##c</w>"))
    assert.same({ " b", "" }, pieces("affixes", "a</w>", "b</w>"))
  end)

  it("gives a character of byte tokens at its last byte", function()
    assert.same({ "\n", "", "", "世", "!", "" }, pieces("llama2", "", "<0x0A> <0xE4> <0xB8> <0x96> !"))
  end)

  it("keeps the characters around a bad byte, which gets a U+FFFD as each of an unfinished one does", function()
    local twice = REPLACEMENT:rep(2)
    assert.same({ "\n", "", "", twice }, pieces("llama2", "", "<0x0A> <0xE4> <0xB8>"))
    assert.same({ "", twice, "", "é", "" }, pieces("llama2", "", "<0xE4> <0xFF> <0xC3> <0xA9>"))
  end)

  it("gives a token of any length", function()
    assert.same({ ("a"):rep(256), ("b"):rep(257), "" }, pieces("llama2", "", ("a"):rep(256) .. " " .. ("b"):rep(257)))
  end)

  it("has nothing of a character that the ids before it left unfinished", function()
    assert.same({ "a", "" }, pieces("llama2", "x <0xE4>", "a"))
    assert.same({ "a", "" }, pieces("gpt2", "x ð", "a"))
  end)
end)

describe("decoding an array", function()
  it("gives the text of its values, from the device and the host, and through strides", function()
    local subject = fixtures.load("llama2")
    local ids = subject:encode("the 世界", { add_special_tokens = false })
    tycho.scope(function()
      for _, dtype in ipairs({ "int32", "int64", "uint16" }) do
        local array = tycho.array({ ids, ids }, dtype)
        assert.equal("the 世界", subject:decode(array:at(1)))
        assert.equal("the 世界", subject:decode(array:at(1):host()))
        assert.equal(subject:decode({ ids[2], ids[2] }), subject:decode(array.T:at(1)))
        assert.equal(" the", table.concat(stream(subject:decoder({ after = array:at(0) }), subject:encode("the", {
          add_special_tokens = false,
        }))))
      end
      local message = "decode: ids must have one axis and an integer dtype, got "
      expect.refused("argument", message .. "1 and float32", subject.decode, subject, tycho.array({ 1 }))
      expect.refused("argument", message .. "2 and int32", subject.decode, subject, tycho.zeros({ 1, 1 }, "int32"))
    end)
  end)
end)
