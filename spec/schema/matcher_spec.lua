local CASES = require("spec.schema.cases")
local fixtures = require("spec.tokenizer.fixtures")
local new_random = require("spec.support.random")
local refused = require("spec.support.expect").refused
local schemas = require("tycho.models.schema")
local tycho = require("tycho")
local validate = require("spec.schema.validate")

local function allows(mask, id)
  return math.floor(mask:byte(math.floor(id / 8) + 1) / 2 ^ (id % 8)) % 2 == 1
end

for _, style in ipairs({ "llama3", "llama2" }) do
  describe("a schema, with the tokens of " .. style .. ",", function()
    local tokenizer = fixtures.load(style)
    local size, eos = tokenizer.size + 3, tokenizer.size + 1
    local by_bytes = {}
    for id = 0, tokenizer.size - 1 do
      by_bytes[tokenizer:bytes(id) or ""] = id
    end

    local function matcher_of(schema, max_tokens)
      return schemas.matcher("generate", schema,
        { tokenizer = tokenizer, size = size, eos = { eos }, max_tokens = max_tokens or 1000 })
    end

    -- Feeds the text in tokens of up to `longest` bytes.
    local function takes(schema, text, longest)
      local matcher, at, is_whole = matcher_of(schema), 1, false
      while at <= #text do
        local length = longest
        while not by_bytes[text:sub(at, at + length - 1)] do
          length = length - 1
        end
        local id = by_bytes[text:sub(at, at + length - 1)]
        if is_whole or not allows(matcher:mask(), id) then
          return false
        end
        is_whole, at = matcher:accept(id), at + length
      end
      return is_whole or allows(matcher:mask(), eos)
    end

    local function random_reply(schema, max_tokens, random)
      local matcher, ids = matcher_of(schema, max_tokens), {}
      repeat
        local mask, allowed = matcher:mask(), {}
        for id = 0, size - 1 do
          allowed[#allowed + 1] = allows(mask, id) and id or nil
        end
        ids[#ids + 1] = assert(allowed[1] and random:pick(allowed), "no token is allowed")
      until matcher:accept(ids[#ids])
      return ids
    end

    it("allows the texts that fit it, and no others", function()
      for _, case in ipairs(CASES) do
        for list, is_valid in ipairs({ [1] = true, [2] = false }) do
          for _, text in ipairs(case[list + 1]) do
            assert.equal(is_valid, validate(text, case[1]), "the validator on " .. text)
            assert.equal(is_valid, takes(case[1], text, 1), text)
            assert.equal(is_valid, takes(case[1], text, 12), text)
          end
        end
      end
    end)

    it("makes random tokens into a reply that fits, within max_tokens", function()
      local random = new_random(7)
      for _, case in ipairs(CASES) do
        for _, max_tokens in ipairs({ 42, 43, 50, 120 }) do
          local ids = random_reply(case[1], max_tokens, random)
          local decoder, pieces = tokenizer:decoder({ after = { by_bytes.a } }), {}
          for i, id in ipairs(ids) do
            pieces[i] = decoder:push(id)
          end
          local text = table.concat(pieces) .. decoder:finish()
          assert(#ids <= max_tokens and validate(text, case[1]), ("%s gave %s"):format(case[1], text))
        end
      end
    end)

    it("masks exactly the tokens that `accept` would refuse", function()
      local random = new_random(11)
      for _, index in ipairs({ 10, 18, 22 }) do
        local schema = CASES[index][1]
        local ids, matcher = random_reply(schema, 14, random), matcher_of(schema, 14)
        for _, next_id in ipairs(ids) do
          local mask = matcher:mask()
          for id = 0, size - 1 do
            local copy = setmetatable({}, { __index = matcher })
            assert(allows(mask, id) == pcall(copy.accept, copy, id), ("token %d of %s"):format(id, schema))
          end
          matcher:accept(next_id)
        end
      end
    end)

    it("as a Lua table has its members in the order of `required`, then by name", function()
      local null = { type = "null" }
      local schema = { properties = { a = null, b = null, why = null, so = null }, required = { "why", "so" } }
      assert.is_true(takes(schema, '{"why":null,"so":null,"a":null,"b":null}', 4))
      assert.is_true(takes({ type = "object", properties = {} }, '{"any":1}', 4))
    end)

    it("may be text with a byte order mark and CRLF", function()
      assert.is_true(takes('\239\187\191{\r\n  "const": [1]\r\n}\r\n', "[1]", 4))
    end)

    it("reaches each of very many alternatives", function()
      local options = {}
      for i = 1, 1100 do
        options[i] = ('{"const": %d}'):format(10000 + i)
      end
      local schema = '{"anyOf": [' .. table.concat(options, ",") .. "]}"
      for i = 1, 1100, 7 do
        assert.is_true(takes(schema, tostring(10000 + i), 1))
      end
    end)

    it("follows a schema whose parses double at each level", function()
      local function with(name)
        return { properties = { a = { ["$ref"] = "#" }, [name] = true }, required = { "a", name } }
      end
      local matcher = matcher_of({ anyOf = { with("x"), with("y"), { type = "null" } } })
      for character in ('{"a":'):rep(16):gmatch(".") do
        matcher:accept(by_bytes[character])
      end
      assert.is_true(allows(matcher:mask(), by_bytes.n))
    end)

    it("is refused with the cause", function()
      for schema, expected in pairs({
        ['{"properties": {"a": {"pattern": "x"}}}'] = "at #/properties/a: the keyword 'pattern' is not supported",
        ['{"items": {"type": "string", "format": "date"}}'] = "at #/items: the keyword 'format' is not",
        ['{"oneOf": [true]}'] = "'oneOf'",
        ['{"enum": ["a"], "maxLength": 0}'] = "'maxLength' is not supported beside 'enum'",
        ['{"enum": [1, NaN]}'] = "less than 2^53",
        ['{"const": {"id": 9007199254740993}}'] = "less than 2^53",
        ['{"minimum": 1700000000000000}'] = "minimum asks for over 15 digits",
        ['{"$ref": "other.json#/a"}'] = "$ref must point into this schema",
      }) do
        refused("unsupported", expected, matcher_of, schema)
      end
      local doubling = { type = "null" }
      for _ = 1, 40 do
        doubling = { anyOf = { doubling, doubling } }
      end
      for schema, expected in pairs({
        [doubling] = "over the limit",
        ["schema.json"] = "generate: schema is not valid JSON, at line 1",
        ['{"exclusiveMaximum": NaN}'] = "exclusiveMaximum is NaN",
        ['{"type": ["null", "null"]}'] = "lists 'null' twice",
        ['{"type": "text"}'] = "unknown type 'text'",
        ['{"minItems": -1}'] = "schema at #: minItems",
        ['{"items": [true]}'] = "at #/items: expected an object, true or false, got a list",
        ['{"$ref": "#/$defs/a"}'] = "points to nothing",
        ['{"anyOf": [{"$ref": "#"}, true]}'] = "in a circle",
        ['{"required": ["a"], "properties": {"a": {"$ref": "#"}}}'] = "no reply can fit",
        ['{"minLength": 3, "maxLength": 2}'] = "no reply can fit",
        ['{"minimum": 1.2, "maximum": 1.8, "type": "integer"}'] = "no reply can fit",
        ['{"minItems": 1000000000}'] = "but max_tokens and the context leave 1000",
        ['{"title": "' .. ("x"):rep(2 ^ 18) .. '"}'] = "over the limit",
        ['{"prefixItems": [' .. ("{},"):rep(2000) .. "{}]}"] = "over 2000 schemas",
        [7] = "schema",
      }) do
        refused("argument", expected, matcher_of, schema)
      end
    end)
  end)
end

describe("a mask on the device", function()
  it("removes the other tokens, and leaves one that was banned possible", function()
    local inf = math.huge
    local logits = tycho.array({ { 1, 2, -inf, 4, 5, 6, 7, 8, 9, 10 }, { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 } })
    assert.same({ { 1, -inf, -60000, -inf, -inf, -inf, -inf, 8, -inf, 10 }, { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 } },
      schemas.apply(logits, tycho.array({ { 133, 2 }, { 255, 255 } }, "uint8")):table())
  end)
end)

describe("tokenizer:bytes", function()
  it("spells out the text, also where a token is part of a character", function()
    for _, style in ipairs({ "gpt2", "llama2", "llama3" }) do
      local tokenizer, pieces = fixtures.load(style), {}
      for i, id in ipairs(tokenizer:encode("So the 🙂 界\n")) do
        pieces[i] = tokenizer:bytes(id) or ""
      end
      assert.equal((style == "llama2" and " " or "") .. "So the 🙂 界\n", table.concat(pieces))
      assert.is_nil(tokenizer:bytes(tokenizer.size))
    end
  end)
end)
