-- What the specs of chat templates share: a tokenizer with two special tokens, and the recorded conversations.
local json = require("tycho.json")
local shell = require("spec.support.shell")
local tokenizers = require("tycho.tokenizer")

local fixtures = { FOLDER = "spec/chat/fixtures/" }

function fixtures.read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

--- Loads the tokenizer from a new folder with these other files, and gives it to `fn`.
---@param files table<string, string>
function fixtures.with_folder(files, fn)
  local folder = shell.run("mktemp -d"):gsub("\n", "")
  files["tokenizer.json"] = fixtures.read("spec/tokenizer/fixtures/smollm2.json")
  os.execute(("mkdir %s/additional_chat_templates"):format(folder))
  for name, text in pairs(files) do
    local file = assert(io.open(folder .. "/" .. name, "wb"))
    file:write(text)
    file:close()
  end
  local ok, result = pcall(fn, tokenizers.load(folder), folder)
  os.execute("rm -r " .. folder)
  return ok and result or not ok and error(result, 0)
end

fixtures.tokenizer = fixtures.with_folder({
  ["tokenizer_config.json"] = '{"bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}',
}, function(tokenizer)
  return tokenizer
end)

fixtures.conversations = json.load(fixtures.FOLDER .. "conversations.json")
fixtures.sample = json.load(fixtures.FOLDER .. "sample.json")

--- The text, then the ids. The conversation is the sample unless one is given.
function fixtures.render(template, conversation)
  conversation = conversation or fixtures.sample
  local options = { template = template }
  for name, value in pairs(conversation.options or {}) do
    options[name] = value
  end
  local ids, text = fixtures.tokenizer:apply_chat_template(conversation.messages, options)
  return text, ids
end

return fixtures
