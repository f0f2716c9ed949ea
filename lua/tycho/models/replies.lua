-- The host's side of generation: each prompt's new ids and text, and when and why it ends.
local checks = require("tycho.checks")
local scopes = require("tycho.scopes")

---@class tycho.Reply
---@field ids integer[]
---@field pieces string[]
---@field decoder? tycho.Decoder
---@field budget integer the most tokens that it may have
---@field limit "max_tokens"|"context" what sets that
---@field reason? string once it has ended

---@class tycho.Replies
---@field most integer the largest budget
---@field fewest integer the smallest
---@field last_places integer[] the last position in the cache that a step may write, for each sequence
---@field private prompts tycho.Prompts
---@field private list tycho.Reply[]
---@field private eos table<integer, true>
---@field private on_token? function
---@field private scope? tycho.Scope
local Replies = {}
Replies.__index = Replies

local USUAL_MAX_TOKENS = 128

---@param prompts tycho.Prompts
---@param options tycho.GenerateOptions
---@param scope tycho.Scope? where `on_token` runs
---@return tycho.Replies
function Replies.new(prompts, options, scope)
  local model, max_tokens = prompts.model, options.max_tokens or USUAL_MAX_TOKENS
  local self = { prompts = prompts, on_token = options.on_token, scope = scope }
  self.list, self.last_places, self.eos, self.most, self.fewest = {}, {}, {}, 0, math.huge
  for _, id in ipairs(options.ignore_eos and {} or checks.list("generate", "model.eos", model.eos, checks.number)) do
    self.eos[id] = true
  end
  for i, length in ipairs(prompts.ends) do
    local budget = math.min(max_tokens, model.context - length)
    local limit = budget < max_tokens and "context" or "max_tokens"
    self.list[i] = {
      ids = {},
      pieces = {},
      decoder = model.tokenizer and model.tokenizer:decoder(),
      budget = budget,
      limit = limit,
      reason = budget == 0 and limit or nil,
    }
    self.most, self.fewest = math.max(self.most, budget), math.min(self.fewest, budget)
  end
  -- A reply's last token goes through the model only for a cache that outlives the call.
  local unfed = options.cache and 0 or 1
  for i, reply in ipairs(self.list) do
    self.last_places[i] = prompts.ends[i] + math.max(math.min(reply.budget, self.most - 1) - unfed, 0)
  end
  return setmetatable(self, Replies)
end

---@private
---@param number integer
---@param id integer
function Replies:extend(number, id)
  local reply = self.list[number]
  local decoder, count = reply.decoder, #reply.ids + 1
  reply.ids[count] = id
  reply.reason = self.eos[id] and "eos" or count == reply.budget and reply.limit or nil
  local text = decoder and (self.eos[id] and "" or decoder:push(id)) .. (reply.reason and decoder:finish() or "")
  reply.pieces[count] = text
  if self.on_token and scopes.run_in(self.scope, self.on_token, text, id, number) == false then
    reply.reason = reply.reason or "on_token"
  end
end

---@param number integer
---@return boolean
function Replies:has_ended(number)
  return self.list[number].reason ~= nil
end

--- Takes one token for each prompt, and drops those of replies that have ended.
---@param ids integer[]
---@return boolean going_on
function Replies:add(ids)
  local going_on = false
  for number, reply in ipairs(self.list) do
    if not reply.reason then
      self:extend(number, ids[number])
    end
    going_on = going_on or not reply.reason
  end
  return going_on
end

--- The tokens of each sequence, with its reply.
---@return integer[]
function Replies:lengths()
  local lengths = {}
  for i, reply in ipairs(self.list) do
    lengths[i] = self.prompts.ends[i] + #reply.ids
  end
  return lengths
end

---@return any text, any ids, any reason
function Replies:results()
  local texts, ids, reasons = {}, {}, {}
  for i, reply in ipairs(self.list) do
    texts[i] = reply.decoder and table.concat(reply.pieces)
    ids[i], reasons[i] = reply.ids, reply.reason
  end
  if self.prompts.batched then
    return texts[1] and texts, ids, reasons
  end
  return texts[1], ids[1], reasons[1]
end

return Replies
