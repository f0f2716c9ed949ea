-- Conversations as prompts, through the checkpoint's chat template.
local checks = require("tycho.checks")
local generation = require("tycho.models.generation")

local chat = {}

---@class tycho.ChatOptions: tycho.GenerateOptions
---@field tools? table[]
---@field documents? table[]
---@field variables? table<string, any> for the template, such as `enable_thinking`
---@field template? string in place of the checkpoint's
---@field continue_final_message? boolean the reply goes on with the last message, and opens no new one

-- `apply_chat_template` checks them.
local TEMPLATE_OPTIONS = { "continue_final_message", "documents", "template", "tools", "variables" }

chat.OPTIONS = {}
for name, rule in pairs(generation.OPTIONS) do
  chat.OPTIONS[name] = rule
end
for _, name in ipairs(TEMPLATE_OPTIONS) do
  chat.OPTIONS[name] = checks.any
end

--- The ids of a conversation, or a list of them for a list of conversations.
---@param model tycho.Model
---@param messages any
---@param options tycho.ChatOptions
---@return integer[]|integer[][]
function chat.prompts(model, messages, options)
  local first = checks.list("chat", "the messages", messages, checks.table)[1]
  if not model.tokenizer then
    checks.fail("argument", "chat", "the model has no tokenizer, and so no chat template")
  elseif not first then
    checks.fail("argument", "chat", "there must be at least one message")
  end
  local rendering = { add_generation_prompt = not options.continue_final_message }
  for _, name in ipairs(TEMPLATE_OPTIONS) do
    rendering[name] = options[name]
  end
  local batched, prompts = type(rawget(first, 1)) == "table", {}
  for i, conversation in ipairs(batched and messages or { messages }) do
    prompts[i] = model.tokenizer:apply_chat_template(conversation, rendering)
  end
  return batched and prompts or prompts[1]
end

return chat
