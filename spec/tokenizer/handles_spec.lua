local child = require("spec.support.child")
local expect = require("spec.support.expect")
local fixtures = require("spec.tokenizer.fixtures")
local host = require("tycho_host")
local load = require("tycho.tokenizer").load
local tycho = require("tycho")

describe("the tokenizer's", function()
  local tokenizer, decoder

  local function refused(text, object, method, ...)
    expect.refused("argument", method .. ": " .. text, object[method], object, ...)
  end

  before_each(function()
    tokenizer = fixtures.load("gpt2")
    decoder = tokenizer:decoder()
  end)

  describe("calls refuse", function()
    it("a path that is no string or has a zero byte", function()
      expect.refused("argument", "load: path must be a string, got nil", load)
      expect.refused("argument", "load: path must not contain a zero byte", load, fixtures.path("gpt2") .. "\0")
    end)

    it("text that is no string", function()
      refused("text must be a string, got 5", tokenizer, "encode", 5)
      refused("text must be a string, got table", tokenizer, "encode", { "a" })
      refused("token must be a string, got 5", tokenizer, "id", 5)
    end)

    it("an id that is no whole number from 0", function()
      for _, id in ipairs({ -1, 1.5, 0 / 0, math.huge, "1", true, 1LL }) do
        local message = id == -1 and "id must be 0 or more" or "id must be an integer"
        refused(message, tokenizer, "token", id)
        refused(message, decoder, "push", id)
        refused("each " .. message, tokenizer, "decode", { 1, id })
      end
    end)

    it("ids that are no list", function()
      refused("ids must be a list of integers or an array, got 5", tokenizer, "decode", 5)
      refused("after must be a list of integers or an array, got 5", tokenizer, "decoder", { after = 5 })
      for _, ids in ipairs({ { 1, nil, 3 }, { [0] = 1, 2 }, { 1, n = 1 } }) do
        refused("ids must be a list without holes or named keys", tokenizer, "decode", ids)
      end
    end)

    it("a batch that is no list of texts and pairs", function()
      refused("texts must be a list, got the string", tokenizer, "encode_batch", "a")
      refused("each text must be a string or a pair of strings, got 5", tokenizer, "encode_batch", { "a", 5 })
      refused("each text must be a string or a pair of strings, got a list of", tokenizer, "encode_batch", { { "a" } })
      refused("each text of a pair must be a string, got 5", tokenizer, "encode_batch", { { "a", 5 } })
      refused("text 2: text must be UTF-8", tokenizer, "encode_batch", { "a", "\xFF" })
      refused("pair must be a string, got 5", tokenizer, "encode", "a", { pair = 5 })
    end)

    it("ranges that are not the text's", function()
      for message, range in pairs({
        ["each range must be { first, last }, got 1"] = 1,
        ["each end of a range must be an integer"] = { 1, 1.5 },
        ["the range { 0, 1 } must lie within the text's 3 bytes"] = { 0, 1 },
        ["the range { 2, 4 } must"] = { 2, 4 },
        ["the range { 3, 1 } must"] = { 3, 1 },
      }) do
        refused(message, tokenizer, "encode", "abc", { split_special_tokens = { range } })
      end
    end)

    it("wrong options", function()
      refused("the options must be a table, got boolean", tokenizer, "encode", "a", false)
      refused("unknown option 'skip'; the options are skip_special_tokens", tokenizer, "decode", {}, { skip = true })
      refused("add_special_tokens must be true or false, got 0", tokenizer, "encode", "a", { add_special_tokens = 0 })
      refused("the name of an option must be a string", tokenizer, "decoder", { true })
      refused("the options must be a plain table", tokenizer, "decoder", setmetatable({}, { __index = {} }))
    end)

    it("surplus arguments", function()
      refused("expected at most 2 arguments, got 3", tokenizer, "encode", "a", {}, 1)
      refused("expected at most 1 arguments, got 2", decoder, "push", 1, 2)
      expect.refused("argument", "load: expected at most 1", load, fixtures.path("gpt2"), {})
    end)

    it("a wrong self", function()
      expect.refused("argument", "self must be a Tokenizer; call a method with a colon", tokenizer.encode, "a")
      expect.refused("argument", "self must be a Tokenizer", tokenizer.decode, decoder, {})
      expect.refused("argument", "self must be a Decoder", decoder.push, tokenizer, 1)
    end)
  end)

  describe("handles", function()
    it("cannot be assigned to", function()
      expect.refused("argument", "cannot assign to size", function()
        tokenizer.size = 1
      end)
    end)

    it("can be freed twice, and refuse work afterwards", function()
      assert.matches("^Tokenizer%(900 ids%)", tostring(tokenizer))
      for _ = 1, 2 do
        tokenizer:free()
        decoder:free()
      end
      local arguments = { encode = "a", encode_batch = {}, decode = {}, token = 1, id = "a", decoder = {} }
      for method, argument in pairs(arguments) do
        refused("self is a freed Tokenizer", tokenizer, method, argument)
      end
      refused("self is a freed Decoder", decoder, "push", 1)
      refused("self is a freed Decoder", decoder, "finish")
      assert.matches("^Tokenizer%(freed%)", tostring(tokenizer))
      assert.matches("^Decoder%(freed%)", tostring(decoder))
      assert.equal(900, tokenizer.size)
    end)

    it("are freed by tycho.with", function()
      assert.equal("a", tycho.with(tokenizer, function(open)
        return open:decode(open:encode("a"))
      end))
      refused("self is a freed Tokenizer", tokenizer, "encode", "a")
    end)

    it("keep a decoder working after its tokenizer is freed and collected", function()
      local id = tokenizer:id("a")
      tokenizer:free()
      tokenizer = nil
      collectgarbage()
      assert.equal("a", decoder:push(id))
    end)

    it("survive a finalizer that frees them while they are in use", function()
      getmetatable(newproxy(true)).__gc = function()
        tokenizer:free()
      end
      expect.refused("argument", "self is a freed Tokenizer", function()
        for _ = 1, 1e6 do
          tokenizer:decode(tokenizer:encode_batch({ "the", { "star", "s" } })[2])
        end
      end)
    end)
  end)

  it("module works without the rest of Tycho, and again after it is unloaded", function()
    assert.equal("a test\tnil\n", child.output(([[
      local first = require("tycho.tokenizer").load(%q)
      package.loaded["tycho.tokenizer"] = nil
      local second = require("tycho.tokenizer").load(%q)
      print(second.decode(first, first:encode("a test")), package.loaded["tycho.core"])
    ]]):format(fixtures.path("gpt2"), fixtures.path("gpt2"))))
  end)

  it("module reads no file in a restricted state", function()
    assert.matches("tycho: unsupported: load: a restricted state", host.run("all", ([[
      assert((...).open(true))
      return select(2, pcall(require("tycho.tokenizer").load, %q))
    ]]):format(fixtures.path("gpt2"))))
  end)
end)
