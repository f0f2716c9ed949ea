-- The arguments of `score`: pairs of a prompt and a continuation as ids, grouped by prompt.
local Prompts = require("tycho.models.prompts")
local checks = require("tycho.checks")
local next = require("tycho.next")

local continuations = {}

---@class tycho.Continuation
---@field ids integer[]
---@field logprobs number[] one for each id, once it has been scored

--- The continuations of one prompt.
---@class tycho.ScoredGroup
---@field prompt integer[]
---@field continuations tycho.Continuation[] those that are not empty
---@field longest integer the most tokens of the prompt with one of them

--- Two texts get the tokens of their concatenation, as the model would read it. A token that spans both counts as part
--- of the continuation.
---@param tokenizer tycho.Tokenizer
---@param prompt integer[] the first text's own
---@param joined string
---@return integer[]? prompt nil if no token is left of it
---@return integer[] continuation
local function split_joined(tokenizer, prompt, joined)
  local ids, shared, rest = Prompts.encode(tokenizer, joined, 0), 0, {}
  while shared < #prompt and ids[shared + 1] == prompt[shared + 1] do
    shared = shared + 1
  end
  for i = #ids, shared + 1, -1 do
    rest[i - shared], ids[i] = ids[i], nil
  end
  return shared == #prompt and prompt or shared > 0 and ids or nil, rest
end

--- Whether a value is a list of prompts or continuations, as against one list of ids.
---@param value any
---@return boolean
local function is_list(value)
  local first = type(value) == "table" and rawget(value, 1)
  return type(first) == "table" or type(first) == "string"
end

---@param value any
---@return boolean
local function is_empty(value)
  return type(value) == "table" and next(value) == nil
end

---@class tycho.ContinuationReader
---@field model tycho.Model
---@field groups tycho.ScoredGroup[]
---@field private prompts table<any, integer[]> the ids of each prompt that has been checked
---@field private keys table<integer[], string>
---@field private by_key table<string, tycho.ScoredGroup>
local Reader = {}
Reader.__index = Reader

--- With LongRoPE a prompt's keys depend on whether the whole sequence passes a length, so that separates groups too.
---@param prompt integer[]
---@param length integer with the continuation
---@return tycho.ScoredGroup
function Reader:group_of(prompt, length)
  self.keys[prompt] = self.keys[prompt] or table.concat(prompt, " ")
  local key = self.keys[prompt] .. (length > (self.model.network.recompute_past or length) and " long" or "")
  if not self.by_key[key] then
    self.by_key[key] = { prompt = prompt, continuations = {}, longest = 0 }
    self.groups[#self.groups + 1] = self.by_key[key]
  end
  return self.by_key[key]
end

---@param prompt any
---@param given any
---@param label string follows "prompt" and "continuation" in errors
---@return tycho.Continuation
function Reader:add(prompt, given, label)
  local model, ids = self.model, nil
  local before = self.prompts[prompt] or Prompts.ids_of("score", model, prompt, label:format("prompt"), 0)
  self.prompts[prompt] = before
  if is_empty(given) or type(given) == "string" and given == "" then
    return { ids = {}, logprobs = {} }
  elseif type(prompt) == "string" and type(given) == "string" then
    local kept, rest = split_joined(model.tokenizer, before, prompt .. given)
    before, ids = kept or before, kept and rest
  end
  ids = Prompts.ids_of("score", model, ids or given, label:format("continuation"), #before)
  local length, continuation = #before + #ids, { ids = ids, logprobs = {} }
  if length > model.context then
    local message = "%s has %d tokens with its prompt, but the model's context is %d"
    checks.fail("argument", "score", message, label:format("continuation"), length, model.context)
  end
  local group = self:group_of(before, length)
  group.continuations[#group.continuations + 1], group.longest = continuation, math.max(group.longest, length)
  return continuation
end

--- One continuation, or a list of them.
---@param prompt any
---@param given any
---@param label string
---@return tycho.Continuation|tycho.Continuation[]
function Reader:add_each(prompt, given, label)
  if not is_list(given) then
    return self:add(prompt, given, label)
  end
  local list = {}
  for i, continuation in ipairs(checks.list("score", "the continuations", given, checks.any)) do
    list[i] = self:add(prompt, continuation, label)
  end
  return list
end

---@param model tycho.Model
---@param prompts any
---@param given any
---@return tycho.ScoredGroup[] groups
---@return table tree the continuations, in lists as they were given
function continuations.read(model, prompts, given)
  local reader = setmetatable({ model = model, groups = {}, prompts = {}, keys = {}, by_key = {} }, Reader)
  if is_empty(prompts) and is_empty(given) then
    return {}, {}
  elseif not is_list(prompts) then
    return reader.groups, reader:add_each(prompts, given, "the %s")
  end
  local count, tree = #checks.list("score", "the prompts", prompts, checks.any), {}
  if #checks.list("score", "the continuations", given, checks.any) ~= count then
    checks.fail("argument", "score", "there are %d prompts, but %d continuations", count, #given)
  end
  for i, prompt in ipairs(prompts) do
    tree[i] = reader:add_each(prompt, given[i], "%s " .. i)
  end
  return reader.groups, tree
end

return continuations
