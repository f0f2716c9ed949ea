-- Conversations as prompts, through the checkpoint's chat template.
local Prompts = require("tycho.models.prompts")
local checks = require("tycho.checks")
local generation = require("tycho.models.generation")
local pairs = require("tycho.pairs")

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

--- How many of a conversation's first tokens a sequence of the cache has entries for. The last one is never among them,
--- since its logits are needed.
---@param model tycho.Model
---@param cached integer[]
---@param ids integer[]
---@return integer
local function reusable_length(model, cached, ids)
  local shared, switch = 0, model.network.recompute_past or math.huge
  while shared < #ids - 1 and cached[shared + 1] == ids[shared + 1] do
    shared = shared + 1
  end
  return #cached > switch and shared <= switch and 0 or shared -- LongRoPE's long entries suit no short sequence
end

--- Cuts the cache to what it shares with the conversations, and gives the rest of them.
---@param whole tycho.Prompts
---@param cache tycho.Cache
---@return tycho.Prompts
local function after_cache(whole, cache)
  local lengths, rests = {}, {}
  cache:check_fits("chat", whole.model, #whole.ids)
  for i, ids in ipairs(whole.ids) do
    lengths[i] = reusable_length(whole.model, cache:known_ids(i), ids)
    rests[i] = table.move(ids, lengths[i] + 1, #ids, 1, {})
  end
  return Prompts.new("chat", whole.model, whole.batched and rests or rests[1], cache:truncate(lengths))
end

--- The prompt of a conversation, or those of a list of conversations.
---@param call string
---@param model tycho.Model
---@param messages any
---@param options tycho.ChatOptions
---@return tycho.Prompts
function chat.prompts(call, model, messages, options)
  local first = checks.list(call, "the messages", messages, checks.table)[1]
  if not model.tokenizer then
    checks.fail("argument", call, "the model has no tokenizer, and so no chat template")
  elseif not first then
    checks.fail("argument", call, "there must be at least one message")
  end
  local rendering = { add_generation_prompt = not options.continue_final_message }
  for _, name in ipairs(TEMPLATE_OPTIONS) do
    rendering[name] = options[name]
  end
  local batched, lists = type(rawget(first, 1)) == "table", {}
  for i, conversation in ipairs(batched and messages or { messages }) do
    lists[i] = model.tokenizer:apply_chat_template(conversation, rendering)
  end
  local prompts = Prompts.new(call, model, batched and lists or lists[1])
  prompts = options.cache and after_cache(prompts, options.cache) or prompts
  prompts.is_chat = true
  return prompts
end

return chat
