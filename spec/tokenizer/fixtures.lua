-- What make_fixtures.py wrote, and changed copies of its tokenizers.
local assert = require("luassert")
local json = require("dkjson")
local shell = require("spec.support.shell")
local stream = require("spec.tokenizer.cases").stream
local tokenizer = require("tycho.tokenizer")

local fixtures = {}

function fixtures.path(name)
  return ("spec/tokenizer/fixtures/%s.json"):format(name)
end

--- As plain tables, in which null is nil.
function fixtures.read(name)
  return (assert(json.decode(shell.read(fixtures.path(name)), 1, nil, nil)))
end

function fixtures.load(name)
  return tokenizer.load(fixtures.path(name))
end

fixtures.NULL = json.null

--- Loads a file with this content.
function fixtures.load_text(text)
  local path = os.tmpname()
  shell.write(path, text)
  local ok, result = pcall(tokenizer.load, path)
  os.remove(path)
  return ok and result or error(result, 0)
end

--- Loads a style, by default gpt2, with some of its members replaced.
function fixtures.load_changed(members, style)
  local settings = fixtures.read(style or "gpt2")
  for key, value in pairs(members) do
    settings[key] = value
  end
  return fixtures.load_text(json.encode(settings))
end

--- Loads a style, with the members of this JSON object in the place of its own.
function fixtures.load_overridden(style, members)
  local own = shell.read(fixtures.path(style)):gsub("}%s*$", "")
  return fixtures.load_text(own .. (members == "{}" and "}" or "," .. members:sub(2)))
end

--- Compares encoding, decoding and streaming with the recorded cases, one for each text.
function fixtures.check(subject, texts, cases)
  assert(#texts > 0 and #texts == #cases, "the texts and the cases do not pair up")
  for i, text in ipairs(texts) do
    local case, label = cases[i], ("text %d, %q"):format(i, text)
    assert.same(case.ids, subject:encode(text), label)
    for skip, expected in pairs({ [false] = case.decoded or text, [true] = case.skipped or case.decoded or text }) do
      local options = { skip_special_tokens = skip }
      assert.equal(expected, subject:decode(case.ids, options), label)
      assert.equal(expected, table.concat(stream(subject:decoder(options), case.ids)), label)
    end
  end
end

return fixtures
