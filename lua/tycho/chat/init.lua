-- `tokenizer:apply_chat_template`. The interpreter and LPeg are loaded at the first call, so that a program without
-- chat needs neither.
local checks = require("tycho.checks")
local interrupts = require("tycho.interrupts")
local next = require("tycho.next")

require("tycho") -- which teaches the core to blame the script's line, and not one of these files

local error, pcall, require, type = error, pcall, require, type

local CALL = "apply_chat_template"

local chat = {}

---@class tycho.ChatTemplateOptions
---@field add_generation_prompt? boolean end with the start of the assistant's turn; default: false
---@field continue_final_message? boolean|string leave the last message open, in its content or in the field named
---@field tools? table[] JSON schemas of the functions that the model may call
---@field documents? table[] for templates that quote sources
---@field variables? table<string, any> further variables, such as `enable_thinking`
---@field template? string a Jinja template, or the name of one of the checkpoint's

---@type table<string, tycho.Rule>
local OPTIONS = {
  add_generation_prompt = checks.flag,
  continue_final_message = function(value)
    return type(value) == "boolean" or type(value) == "string", "true, false or the name of a field"
  end,
  tools = checks.table,
  documents = checks.table,
  variables = checks.table,
  template = checks.string,
}

---@type tycho.Rule
local function has_named_fields(value)
  return type(value) == "table" and type(next(value)) == "string", "a table with named fields"
end

local function require_lpeg()
  local found, problem = pcall(require, "lpeg")
  if not found and (interrupts.is_one(problem) or problem == "not enough memory") then
    error(problem, 0)
  elseif not found then
    checks.fail("unsupported", CALL, "chat templates need LPeg, which cannot be loaded; install it with "
      .. "`apt install lua-lpeg` or `luarocks install lpeg`")
  end
end

---@param tokenizer tycho.Tokenizer
---@param messages table[]
---@param options? tycho.ChatTemplateOptions
---@param ... nil
---@return integer[] ids
---@return string text
function chat.apply_chat_template(tokenizer, messages, options, ...)
  checks.libraries(CALL)
  if checks.class_of(tokenizer) ~= "Tokenizer" then
    checks.fail("argument", CALL, "self must be a Tokenizer, got %s; call a method with a colon", type(tokenizer))
  end
  checks.no_more(CALL, 2, ...)
  local special_tokens = tokenizer.special_tokens or checks.fail("argument", CALL, "self is a freed Tokenizer")
  if #checks.list(CALL, "messages", messages, has_named_fields) == 0 then
    checks.fail("argument", CALL, "messages must hold at least one message")
  end
  options = checks.options(CALL, options, OPTIONS)
  checks.list(CALL, "tools", options.tools or {}, has_named_fields)
  checks.list(CALL, "documents", options.documents or {}, has_named_fields)
  if options.add_generation_prompt and options.continue_final_message then
    checks.fail("argument", CALL, "add_generation_prompt starts a new message, so continue_final_message must be false")
  end

  require_lpeg()
  local template = require("tycho.chat.templates").choose(tokenizer, options.template, options.tools ~= nil)
  local text, ranges = require("tycho.chat.conversation").render(template, messages, options, special_tokens)
  return tokenizer:encode(text, { add_special_tokens = false, split_special_tokens = ranges, offsets = false }), text
end

return chat
