-- From a conversation to the text that its template makes of it.
local Inputs = require("tycho.chat.inputs")
local checks = require("tycho.checks")
local jinja = require("tycho.jinja")
local limits = require("tycho.jinja.limits")
local pairs = require("tycho.pairs")
local strings = require("tycho.jinja.strings")
local text = require("tycho.jinja.text")
local values = require("tycho.jinja.values")

local ipairs, math = ipairs, math

local CALL = "apply_chat_template"

-- Templates such as Phi's build a special token from the role, as in `'<|' + message.role + '|>'`. So these roles count
-- as the template's own text. Any other is input, like the content.
local ROLES = values.set_of("system developer user assistant model tool ipython function observation")

-- transformers finds the end of the last message's text by this mark. Its space shows whether the template trims.
local END_MARK = "CONTINUE_FINAL_MESSAGE_TAG "

local conversation = {}

--- A copy of a dict, with another value for one of its keys.
---@param dict tycho.jinja.Value
---@param key string
---@param value tycho.jinja.Value
---@return tycho.jinja.Value
local function with_member(dict, key, value)
  local map = {}
  for name, member in pairs(dict.map) do
    map[name] = member
  end
  map[key] = value
  return { kind = "dict", keys = dict.keys, map = map }
end

---@param dict tycho.jinja.Value
---@param key string
---@return tycho.jinja.Text?
local function string_member(dict, key)
  local value = values.kind(dict) == "dict" and dict.map[key]
  return value and values.kind(value) == "str" and value or nil
end

--- Puts the end mark after the last message's text. Tables may be shared, so those on the way are copied.
---@param messages tycho.jinja.Value
---@param field string
---@return string text
local function mark_end(messages, field)
  local message = messages[#messages]
  local whole, parts = string_member(message, field), message.map[field]
  if whole then
    messages[#messages] = with_member(message, field, text.new(whole.bytes .. END_MARK, true))
    return whole.bytes
  end
  local copy, last = { kind = "list" }, nil
  for i, part in ipairs(parts and values.kind(parts) == "list" and parts or {}) do
    copy[i], last = part, string_member(part, "text") and i or last
  end
  if not last then
    checks.fail("argument", CALL, "continue_final_message needs a last message with text in '%.40s'", field)
  end
  local found = parts[last].map.text.bytes
  copy[last] = with_member(parts[last], "text", text.new(found .. END_MARK, true))
  messages[#messages] = with_member(message, field, copy)
  return found
end

--- Cuts the output at the end mark.
---@param output string
---@param ranges [integer, integer][]
---@param continued string the text before the mark
---@return string, [integer, integer][]
local function cut_at_mark(output, ranges, continued)
  local from_end = output:reverse():find(END_MARK:reverse():sub(2), 1, true)
  if not from_end or not text.find(output, strings.strip("strip", text.new(continued), {}).bytes, 1) then
    limits.fail("the template leaves out or changes the last message, so continue_final_message cannot continue it")
  end
  local size, kept = #output - from_end - #END_MARK + 2, {}
  if output:sub(size + 1, size + #END_MARK) ~= END_MARK then
    size = text.skip_back(output:sub(1, size), text.SPACES)
  end
  for i, range in ipairs(ranges) do
    kept[i] = range[1] <= size and { range[1], math.min(range[2], size) } or nil
  end
  return output:sub(1, size), kept
end

--- The template's variables. The special tokens are its own text, and all that the caller gives is input.
---@param inputs tycho.chat.Inputs
---@param messages table[]
---@param options tycho.ChatTemplateOptions
---@param special_tokens table<string, string>
---@return table<string, tycho.jinja.Value>
local function variables_of(inputs, messages, options, special_tokens)
  local variables = {
    messages = inputs:copy("messages", messages),
    tools = inputs:copy("tools", options.tools),
    documents = inputs:copy("documents", options.documents),
    add_generation_prompt = options.add_generation_prompt or false,
  }
  local given = inputs:copy("variables", options.variables or {}, Inputs.OBJECT)
  if not given.map then
    checks.fail("argument", CALL, "variables must be a table by name")
  end
  for name, value in pairs(given.map) do
    if variables[name] ~= nil then
      checks.fail("argument", CALL, "variables cannot set '%s', which is an argument or an option", name)
    end
    variables[name] = value
  end
  for name, token in pairs(special_tokens) do
    variables[name] = variables[name] == nil and text.new(token) or variables[name]
  end
  for _, message in ipairs(variables.messages) do
    local role = string_member(message, "role")
    if role and ROLES[role.bytes] then
      role.mask = false
    end
  end
  return variables
end

---@param template tycho.jinja.Template
---@param messages table[] checked, as are the options
---@param options tycho.ChatTemplateOptions
---@param special_tokens table<string, string>
---@return string text
---@return [integer, integer][] ranges its bytes that came from the caller
function conversation.render(template, messages, options, special_tokens)
  local inputs, field = Inputs.new(CALL), options.continue_final_message
  local variables = variables_of(inputs, messages, options, special_tokens)
  local continued = field and mark_end(variables.messages, field == true and "content" or field --[[@as string]])
  local output, ranges = jinja.render(template, variables, inputs.size)
  if not continued then
    return output, ranges
  end
  return limits.apply(template.origin, inputs.size, function()
    return cut_at_mark(output, ranges, continued)
  end)
end

return conversation
