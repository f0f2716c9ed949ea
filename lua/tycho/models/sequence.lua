-- The host's side of one reply: its tokens and text, and when and why it ends.
local Sampler = require("tycho.models.sampler")
local biases = require("tycho.models.biases")
local checks = require("tycho.checks")
local core = require("tycho.core")
local generation = require("tycho.models.generation")
local schemas = require("tycho.models.schema")
local stops = require("tycho.models.stops")

--- A prompt with its reply so far.
---@class tycho.Sequence
---@field settings tycho.GenerationSettings
---@field prompt integer its number
---@field choice? integer
---@field ids integer[] what a cache held before, the prompt, and the reply; -1 for a token that is not known
---@field length integer how many of those come before the reply
---@field budget integer the most tokens that the reply may have
---@field seed integer
---@field biases tycho.Bias[]
---@field matcher? tycho.Matcher
---@field needs tycho.Stages
---@field new_ids integer[] the script may see these three lists, so nothing is read back from them
---@field logprobs number[]
---@field alternatives table[]
---@field pieces string[] of the text, one for each token
---@field reason string|false once it has ended
---@field seat integer its row in the arrays that hold something for each running sequence
---@field ticket integer differs from that of every sequence that had the seat before
---@field private held string? text that may begin a stop string
---@field private decoder? tycho.Decoder
local Sequence = {}
Sequence.__index = Sequence

-- Separates the seeds of one call's sequences, so that calls with neighbouring seeds share none of them.
local SEED_STRIDE = 2654435761

---@param sequence tycho.Sequence
---@return "max_tokens"|"context" what sets its budget
local function limit_of(sequence)
  return sequence.budget < sequence.settings.max_tokens and "context" or "max_tokens"
end

--- One sequence for each choice of each prompt. The choices for one prompt are neighbours.
---@param prompts tycho.Prompts
---@param options tycho.GenerateOptions|tycho.ChatOptions
---@param context integer the most tokens that a sequence may have
---@return tycho.Sequence[]
function Sequence.list(prompts, options, context)
  local model, list = prompts.model, {}
  local settings = generation.settings(prompts.call, model, options, prompts.is_chat)
  local seed = options.seed or settings.temperature > 0 and core.random_seed(prompts.call) or 0
  -- Some tokenizers drop the space that begins a text. That suits only a new message.
  local continues = not prompts.embeddings and (not prompts.is_chat or options.continue_final_message)
  for number, prompt in ipairs(prompts.ids) do
    local length = prompts.ends[number]
    local budget = math.min(settings.max_tokens, context - length)
    local own_biases = biases.list(settings, length, budget)
    local needs = Sampler.needs(settings, own_biases)
    for choice = 1, options.choices or 1 do
      local before = options.cache and options.cache:known_ids(number) or {}
      local sequence = setmetatable({
        settings = settings,
        prompt = number,
        choice = options.choices and choice,
        ids = table.move(prompt, 1, #prompt, #before + 1, before),
        length = length,
        budget = budget,
        seed = seed + #list * SEED_STRIDE,
        biases = own_biases,
        matcher = options.schema and schemas.matcher(prompts.call, options.schema, {
          tokenizer = model.tokenizer, size = model.vocabulary, eos = model.eos, max_tokens = budget,
        }),
        needs = needs,
        new_ids = {},
        logprobs = {},
        alternatives = {},
        pieces = {},
        held = "",
        reason = false,
        decoder = model.tokenizer and model.tokenizer:decoder({ after = continues and prompt or nil }),
      }, Sequence)
      sequence.reason = budget == 0 and limit_of(sequence)
      list[#list + 1] = sequence
    end
  end
  return list
end

--- Appends a token.
---@param id integer
---@param logprob number?
---@param alternatives table[]?
---@return string? text what it releases
function Sequence:extend(id, logprob, alternatives)
  local settings, decoder, count = self.settings, self.decoder, #self.ids - self.length + 1
  local is_end = settings.eos[id] and not settings.ignore_eos
  local is_whole = self.matcher and self.matcher:accept(id)
  self.reason = is_end and "eos" or count == self.budget and limit_of(self) or is_whole and "eos" or false
  self.ids[self.length + count], self.new_ids[count] = id, id
  self.logprobs[count], self.alternatives[count] = logprob, alternatives
  if decoder then
    local text = (is_end and "" or decoder:push(id)) .. (self.reason and decoder:finish() or "")
    local piece, held = stops.split(self.held .. text, settings.stop, self.reason ~= false)
    self.pieces[#self.pieces + 1], self.held, self.reason = piece, held, not held and "stop" or self.reason
    return piece
  end
end

--- Calls `on_token` for the latest token, and ends the reply if it says so.
---@param on_token function
---@param text string?
function Sequence:announce(on_token, text)
  local id = self.ids[#self.ids]
  local result
  if self.choice then
    result = on_token(text, id, self.prompt, self.choice)
  else
    result = on_token(text, id, self.prompt)
  end
  if rawequal(result, false) then
    self.reason = self.reason or "on_token"
  end
end

--- Raises the error for logits from which its next token cannot be drawn.
---@param call string
---@param dtype tycho.Dtype the model's
---@param problem string
---@param names_prompt boolean?
function Sequence:refuse_logits(call, dtype, problem, names_prompt)
  local whose = names_prompt and (" of prompt %d"):format(self.prompt) or ""
  local hint = dtype == "float16"
    and '; float16 overflows past 65504, so try loading the model with dtype = "bfloat16" or "float32"' or ""
  local message = "at step %d the logits%s %s, so no token can be drawn%s"
  checks.fail("argument", call, message, #self.ids - self.length + 1, whose, problem, hint)
end

--- One value of each sequence, in a list for a prompt's choices and a list for a batch's prompts.
---@param list tycho.Sequence[]
---@param field "text"|"new_ids"|"reason"|"logprobs"|"alternatives"
---@param batched boolean?
---@return any
function Sequence.collect(list, field, batched)
  if field == "text" and not list[1].decoder then
    return nil
  end
  local all = {}
  for _, sequence in ipairs(list) do
    local value = field == "text" and table.concat(sequence.pieces) or sequence[field]
    if sequence.choice then
      all[sequence.prompt] = all[sequence.prompt] or {}
      all[sequence.prompt][sequence.choice] = value
    else
      all[sequence.prompt] = value
    end
  end
  return batched and all or all[1]
end

---@param list tycho.Sequence[]
---@param batched boolean?
---@return table results the text, the ids, the reason and what `logprobs` asks for, with their number as `n`
function Sequence.results(list, batched)
  local logprobs = list[1].settings.logprobs
  local results = { n = type(logprobs) == "number" and 5 or logprobs and 4 or 3 }
  for i, field in ipairs({ "text", "new_ids", "reason", "logprobs", "alternatives" }) do
    results[i] = i <= results.n and Sequence.collect(list, field, batched) or nil
  end
  return results
end

return Sequence
