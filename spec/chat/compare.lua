-- Compares chat templates with transformers, which TYCHO_TEST_PYTHON must have.
--
--   scripts/run spec/chat/compare.lua FILE.jinja...       each on the conversations of fixtures/conversations.json
--   scripts/run spec/chat/compare.lua FIRST_SEED COUNT    random templates, and damaged ones
package.path = "./?.lua;" .. package.path
local dkjson = require("dkjson")
local fixtures = require("spec.chat.fixtures")
local json = require("tycho.json")
local python = require("spec.support.python")
local random_templates = require("spec.chat.random_templates")

local templates, names, first_seed = {}, {}, tonumber(arg[1])
for i = 1, first_seed and tonumber(arg[2]) or #arg do
  local make = i % 4 == 0 and random_templates.damaged or random_templates.valid
  templates[i] = first_seed and make(first_seed + i) or fixtures.read(arg[i])
  names[i] = first_seed and ("%q"):format(templates[i]:match("endmacro %%}(.*)")) or arg[i]
end
local source = fixtures.read(fixtures.FOLDER .. (first_seed and "sample.json" or "conversations.json"))
source = first_seed and "[" .. source .. "]" or source

local path = os.tmpname()
local job = assert(io.open(path, "w"))
job:write('{"templates": ', dkjson.encode(templates), ', "conversations": ', source, "}")
job:close()
python.run(("spec/chat/reference.py %s %s"):format(path, path), true)
local results = json.load(path)
os.remove(path)

local function from_hex(digits)
  return digits and digits:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end)
end

local function near_difference(text, other)
  local at = 1
  while other and at <= #text and text:byte(at) == other:byte(at) do
    at = at + 1
  end
  return ("%q"):format(text:sub(math.max(1, at - 40), at + 80))
end

local counts = { same = 0, ["both refuse"] = 0, unsupported = 0, ["only Jinja2 refuses"] = 0, different = 0 }
for i, template in ipairs(templates) do
  for k, conversation in ipairs(json.decode(source)) do
    local expected, ok, text = from_hex(results[i][k]), pcall(fixtures.render, template, conversation)
    local verdict = ok and (text == expected and "same" or not expected and "only Jinja2 refuses")
      or not ok and text:find("tycho: %a+: apply_chat_template")
        and (not expected and "both refuse" or text:find("tycho: unsupported") and "unsupported")
      or "different"
    counts[verdict] = counts[verdict] + 1
    if verdict ~= "same" and verdict ~= "both refuse" then
      print(("%s: %s, conversation %d\n  Jinja2: %s\n  Tycho:  %s"):format(verdict, names[i], k,
        expected and near_difference(expected, ok and text), ok and near_difference(text, expected) or text))
    end
  end
end
print(dkjson.encode(counts))
os.exit(counts.different == 0 and 0 or 1)
