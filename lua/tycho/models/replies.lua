-- The host's side of generation: each sequence's new ids and text, and when and why it ends.
local checks = require("tycho.checks")
local scopes = require("tycho.scopes")
local stops = require("tycho.models.stops")

--- A sequence with its reply so far.
---@class tycho.Reply: tycho.Sequence
---@field prompt integer its number
---@field choice? integer
---@field new_ids integer[]
---@field pieces string[]
---@field held string? text that may begin a stop string
---@field logprobs number[]
---@field alternatives table[]
---@field decoder? tycho.Decoder
---@field reason? string once it has ended

---@class tycho.Replies
---@field list tycho.Reply[] the choices for one prompt are neighbours
---@field most integer the largest budget
---@field fewest integer the smallest
---@field private prompts tycho.Prompts
---@field private options tycho.GenerateOptions
---@field private scope? tycho.Scope
local Replies = {}
Replies.__index = Replies

-- Separates the seeds of one call's sequences, so that calls with neighbouring seeds share none of them.
local SEED_STRIDE = 2654435761

---@param reply tycho.Reply
---@return "max_tokens"|"context" what sets its budget
local function limit_of(reply)
  return reply.budget < reply.request.max_tokens and "context" or "max_tokens"
end

---@param list integer[]
---@param more integer[]
---@return integer[] list
local function append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

---@param prompts tycho.Prompts
---@param request tycho.Request
---@param options tycho.GenerateOptions|tycho.ChatOptions
---@param scope tycho.Scope? where `on_token` runs
---@return tycho.Replies
function Replies.new(prompts, request, options, scope)
  local model, list, most, fewest = prompts.model, {}, 0, math.huge
  -- Some tokenizers drop the space that begins a text. That suits only a new message.
  local continues = not prompts.embeddings and (prompts.call ~= "chat" or options.continue_final_message)
  for number, length in ipairs(prompts.ends) do
    local budget = math.min(request.max_tokens, model.context - length)
    most, fewest = math.max(most, budget), math.min(fewest, budget)
    local ids = append(options.cache and options.cache:known_ids(number) or {}, prompts.ids[number])
    for choice = 1, options.choices or 1 do
      local reply = {
        request = request,
        ids = ids,
        length = length,
        budget = budget,
        seed = request.seed and request.seed + #list * SEED_STRIDE,
        prompt = number,
        choice = options.choices and choice,
        new_ids = {},
        pieces = {},
        held = "",
        logprobs = {},
        alternatives = {},
        decoder = model.tokenizer and model.tokenizer:decoder({ after = continues and prompts.ids[number] or nil }),
      }
      reply.reason = budget == 0 and limit_of(reply) or nil
      list[#list + 1] = reply
    end
  end
  local self = { list = list, most = most, fewest = fewest, prompts = prompts, options = options, scope = scope }
  return setmetatable(self, Replies)
end

--- Appends a token.
---@param reply tycho.Reply
---@param draw tycho.Draw
---@return string? text what it releases
local function extend(reply, draw)
  local request, decoder, count = reply.request, reply.decoder, #reply.new_ids + 1
  local is_end = request.eos[draw.id] and not request.ignore_eos
  reply.new_ids[count], reply.logprobs[count], reply.alternatives[count] = draw.id, draw.logprob, draw.alternatives
  reply.reason = is_end and "eos" or count == reply.budget and limit_of(reply) or nil
  if decoder then
    local text = (is_end and "" or decoder:push(draw.id)) .. (reply.reason and decoder:finish() or "")
    reply.pieces[count], reply.held = stops.split(reply.held .. text, request.stop, reply.reason ~= nil)
    reply.reason = not reply.held and "stop" or reply.reason
  end
  return reply.pieces[count]
end

---@private
---@param reply tycho.Reply
---@param problem string
function Replies:fail(reply, problem)
  local whose = self.prompts.batched and (" of prompt %d"):format(reply.prompt) or ""
  local hint = self.prompts.model.dtype == "float16"
    and '; float16 overflows past 65504, so try loading the model with dtype = "bfloat16" or "float32"' or ""
  local message = "at step %d the logits%s %s, so no token can be drawn%s"
  checks.fail("argument", self.prompts.call, message, #reply.new_ids + 1, whose, problem, hint)
end

--- Takes one draw for each sequence, and drops those of replies that have ended. Raises if another is meaningless.
---@param draws tycho.Draw[]
---@return boolean going_on
function Replies:add(draws)
  local on_token, going_on = self.options.on_token, false
  for i, reply in ipairs(self.list) do
    if draws[i].problem and not reply.reason then
      self:fail(reply, draws[i].problem)
    end
  end
  for i, reply in ipairs(self.list) do
    if not reply.reason then
      local arguments = { extend(reply, draws[i]), draws[i].id, reply.prompt, reply.choice }
      if on_token and scopes.run_in(self.scope, on_token, unpack(arguments, 1, reply.choice and 4 or 3)) == false then
        reply.reason = reply.reason or "on_token"
      end
    end
    going_on = going_on or not reply.reason
  end
  return going_on
end

--- Each sequence's prompt with its reply.
---@return integer[][]
function Replies:added_ids()
  local added = {}
  for i, reply in ipairs(self.list) do
    added[i] = append(append({}, self.prompts.ids[reply.prompt]), reply.new_ids)
  end
  return added
end

--- One value of each reply, in a list for a prompt's choices and a list for a batch's prompts.
---@private
---@param field string
---@return any
function Replies:collect(field)
  local all = {}
  for _, reply in ipairs(self.list) do
    local value = field == "pieces" and table.concat(reply.pieces) or reply[field]
    if reply.choice then
      all[reply.prompt] = all[reply.prompt] or {}
      all[reply.prompt][reply.choice] = value
    else
      all[reply.prompt] = value
    end
  end
  return self.prompts.batched and all or all[1]
end

---@return table results the text, the ids, the reason and what `logprobs` asks for, with their number as `n`
function Replies:results()
  local logprobs = self.options.logprobs
  return {
    self.list[1].decoder and self:collect("pieces"),
    self:collect("new_ids"),
    self:collect("reason"),
    logprobs and self:collect("logprobs"),
    type(logprobs) == "number" and self:collect("alternatives"),
    n = type(logprobs) == "number" and 5 or logprobs and 4 or 3,
  }
end

return Replies
