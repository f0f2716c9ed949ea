-- Large vocabularies, long texts and long signatures.
local scratch = require("limits.scratch")
local tokenizer = require("tycho.tokenizer")
local tycho = require("tycho")

local FIXTURES = (arg[0]:match("^(.*)/") or ".") .. "/../spec/tokenizer/fixtures/"

---@type bench.Growth[]
local cases = {}

---@param title string
---@param usual integer
---@param prepare fun(size: integer): function
local function add(title, usual, prepare)
  cases[#cases + 1] = { title = title, usual = usual, prepare = prepare }
end

--- Its tokens are the numbers from 0, each merged from its last digit and the rest.
---@param count integer
---@param added_count integer
---@return function
local function prepare_load(count, added_count)
  local path = scratch.write("tokenizer.json", '{"pre_tokenizer":{"type":"ByteLevel"},"decoder":{"type":"ByteLevel"},',
    '"added_tokens":[', scratch.list(added_count, function(i)
      return ('{"content":"<|reserved_%d|>"}'):format(i)
    end), '],"model":{"vocab":{', scratch.list(count, function(i)
      return ('"%d":%d'):format(i - 1, i - 1)
    end), '},"merges":[', scratch.list(count - 10, function(i)
      return ('"%d %d"'):format(math.floor((i + 9) / 10), (i + 9) % 10)
    end), "]}}")
  return function()
    tokenizer.load(path)
  end
end

add("tokenizer: tokens and merges", 50000, function(count)
  return prepare_load(count, 0)
end)

add("tokenizer: added tokens", 5000, function(count)
  return prepare_load(10, count)
end)

local PROSE = "They're reading 1,024 pages of <|endoftext|> Grüße,\n\nслова и 世界 🙂. "

-- GPT-2 has ByteLevel's own pattern. Qwen2 has a longer one, and a normalizer. Llama 2 does not cut a text into words.
for _, text in ipairs({
  { "prose", PROSE },
  { "one word", "theand" },
  { "spaces", " " },
  { "spaces and line ends", " \n " },
  { "combining marks", "\u{301}\u{323}" },
}) do
  for _, style in ipairs({ "gpt2", "qwen2", "llama2", "bert", "t5" }) do
    add(("encode, %s: bytes of %s"):format(style, text[1]), 100000, function(length)
      local subject, input = tokenizer.load(FIXTURES .. style .. ".json"), text[2]:rep(length / #text[2]) .. "x"
      return function()
        subject:encode(input)
      end
    end)
  end
end

for _, style in ipairs({ "gpt2", "llama2" }) do
  add(("offsets, %s: bytes of prose"):format(style), 100000, function(length)
    local subject, input = tokenizer.load(FIXTURES .. style .. ".json"), PROSE:rep(length / #PROSE)
    return function()
      subject:encode(input, { offsets = true })
    end
  end)

  add(("decode, %s: bytes of prose"):format(style), 100000, function(length)
    local subject = tokenizer.load(FIXTURES .. style .. ".json")
    local ids = subject:encode(PROSE:rep(length / #PROSE))
    return function()
      subject:decode(ids)
    end
  end)
end

add("chat template: messages appended to one variable", 1000, function(count)
  local subject, messages = tokenizer.load(FIXTURES .. "qwen2.json"), {}
  for i = 1, count do
    messages[i] = { role = "user", content = PROSE }
  end
  local template = "{% set all = namespace(text='') %}{% for message in messages %}"
    .. "{% set all.text = all.text + message|tojson %}{% endfor %}{{ all.text }}"
  return function()
    subject:apply_chat_template(messages, { template = template })
  end
end)

for _, filler in ipairs({ { "qualifiers", "const " }, { "one name", "x" } }) do
  add("signature: bytes of " .. filler[1], 100000, function(length)
    local signature = ("int abs(int %s)"):format(filler[2]:rep(length / #filler[2]))
    return function()
      tycho.foreign({ name = "abs", signature = signature })
    end
  end)
end

return cases
