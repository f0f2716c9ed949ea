local fixtures = require("spec.tokenizer.fixtures")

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
      local label, pieces = table.concat(case.ids, " "), fixtures.stream(decoder, case.ids)
      assert.equal(case.text, tokenizer:decode(case.ids), label)
      assert.equal(case.text, table.concat(pieces), label)
      for _, piece in ipairs(pieces) do
        assert.not_matches("^[\x80-\xBF]", piece, label)
      end
    end
  end)

  it("returns a character with the id that completes it", function()
    assert.same({ "", "", "", "🦙", "" }, fixtures.stream(tokenizer:decoder(), llama))
  end)

  it("replaces a broken character as soon as it is known to be broken", function()
    local ids = { llama[1], llama[2], tokenizer:id("a"), llama[2] }
    assert.same({ "", "", REPLACEMENT .. "a", REPLACEMENT, "" }, fixtures.stream(tokenizer:decoder(), ids))
  end)

  it("replaces an unfinished character at `finish`, and then starts afresh", function()
    local decoder = tokenizer:decoder()
    assert.same({ "", "", "", REPLACEMENT }, fixtures.stream(decoder, { unpack(llama, 1, 3) }))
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
    assert.same({ "", "", "🦙", "" }, fixtures.stream(first, { unpack(llama, 2) }))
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
    assert.same({ text, text }, { subject:decode(ids), table.concat(fixtures.stream(subject:decoder(), ids)) })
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
