-- What `submit` returns: the script's view of one prompt's replies. It holds nothing that the scheduler reads.
local Sequence = require("tycho.models.sequence")
local checks = require("tycho.checks")
local core = require("tycho.core")

---@class tycho.RequestState
---@field sequences tycho.ScheduledSequence[] one for each choice
---@field on_token? function
---@field engine? tycho.Engine|false until it is done
---@field error? any
---@field read integer[] how many pieces of each choice have been

--- With `choices`, each of the last five is a list.
---@class tycho.Request
---@field done boolean
---@field error? any why it failed
---@field text any so far; nil without a tokenizer
---@field ids any so far
---@field reason any once it has ended: one of `generate`'s, "cancelled" or "error"
---@field logprobs any
---@field alternatives any
local Request = { __name = "Request" }

-- The key under which a request has its state.
local STATE = {}

local COLLECTED = { text = "text", ids = "new_ids", reason = "reason", logprobs = "logprobs" }
COLLECTED.alternatives = "alternatives"

---@param state tycho.RequestState
---@return boolean
local function is_done(state)
  for _, sequence in ipairs(state.sequences) do
    if not sequence.reason then
      return false
    end
  end
  return true
end

---@param key any
---@return any
function Request:__index(key)
  local state = checks.class_of(self) == Request and rawget(self, STATE)
  if not state then
    return Request[key]
  elseif key == "done" then
    return is_done(state)
  elseif key == "error" then
    return state.error
  end
  local logprobs = state.sequences[1].settings.logprobs
  if key == "logprobs" and not logprobs or key == "alternatives" and type(logprobs) ~= "number" then
    return nil
  elseif COLLECTED[key] then
    return Sequence.collect(state.sequences, COLLECTED[key]) or nil
  end
  return Request[key]
end

---@param state tycho.RequestState
---@return tycho.Request
function Request.new(state)
  return checks.instance({ [STATE] = state }, Request)
end

--- The text since the last read. Without a tokenizer that is always empty.
---@param choice? integer default: 1
---@return string
function Request:read(choice, ...)
  checks.method("read", self, Request, 1, ...)
  local state = self[STATE]
  if type(choice) ~= "nil" then
    checks.value("read", "the choice", choice, checks.integer(1, #state.sequences))
  end
  choice = choice or 1
  local pieces = state.sequences[choice].pieces
  local text = table.concat(pieces, "", (state.read[choice] or 0) + 1)
  state.read[choice] = #pieces
  return text
end

--- Ends it now, unless it has ended.
function Request:cancel(...)
  checks.method("cancel", self, Request, 0, ...)
  local state = self[STATE]
  if state.engine then
    state.engine:cancel(state)
  end
end

--- Polls its scheduler until it is done, and yields in between. Outside a coroutine it blocks.
---@return any ... the results of `generate`
function Request:await(...)
  checks.method("await", self, Request, 0, ...)
  core.check_uncaptured("await", "waiting")
  local state = self[STATE]
  while not is_done(state) do
    local engine = state.engine --[[@as tycho.Engine]]
    engine:poll()
    if not is_done(state) then
      engine:wait(core.can_yield())
    end
  end
  local results = Sequence.results(state.sequences)
  return unpack(results, 1, results.n)
end

return Request
