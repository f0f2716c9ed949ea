-- From logits to each sequence's next token, on the device: biases, penalties, a schema's mask, the draw and
-- log-probabilities. Each sequence has its own settings, in its seat. A stage that no sequence of a step needs is left
-- out, and one that only others need changes nothing. So a token depends on its own logits, seed and position alone.
--
-- `sample` draws a logit that is not finite exactly if the row has a NaN or +infinity, or is all -infinity. So the
-- drawn logit tells whether the draw means anything, and it travels to the host beside its token.
local Mailbox = require("tycho.models.mailbox")
local Masks = require("tycho.models.masks")
local biases = require("tycho.models.biases")
local buckets = require("tycho.models.buckets")
local filters = require("tycho.models.filters")
local pairs = require("tycho.pairs")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

--- What the draws of some sequences need. A setting is present, as 1, if it is not neutral for one of them.
---@class tycho.Stages
---@field [string] any
---@field rows integer with padding
---@field key string equal for steps that one graph can serve
---@field biases? integer the most that a sequence has
---@field bias_fields? integer
---@field history? 1 whether the tokens so far are read
---@field settings? 1 whether the columns are
---@field penalties? 1
---@field filters? 1
---@field alternatives? integer how many of the likeliest tokens to list; nil for no log-probabilities
---@field common_top_k? integer that of all sequences that sample, if they agree

---@class tycho.SamplerOptions
---@field seats tycho.Seats
---@field rows integer the most that a step has
---@field capacity integer the most that a sequence's length will be at a draw
---@field vocabulary integer
---@field may_force? boolean whether a hook can force a token with one +infinity

---@class tycho.Sampler: tycho.SamplerOptions
---@field tokens tycho.DeviceArray {rows, 1}: the latest draw
---@field private mailboxes table<integer, tycho.Mailbox> by their sizes
---@field private masks? tycho.Masks
---@field private scope tycho.Scope? holds their arrays
local Sampler = {}
Sampler.__index = Sampler

-- The columns of the two arrays of settings. Those named "early" are applied by filters.lua, and not by `sample`.
local COLUMNS = {
  float32 = { "temperature", "top_p", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty",
    "typical_p", "epsilon_cutoff", "eta_cutoff", "early_top_p", "early_min_p" },
  int64 = { "seed", "length", "top_k", "no_repeat_ngram_size", "early_top_k" },
}
local IS_ONE_WHEN_NEUTRAL = { top_p = 1, early_top_p = 1, typical_p = 1, repetition_penalty = 1 }
local IS_EARLY_OR_LATE = { top_k = true, top_p = true, min_p = true }

local PLACES, KEY_PARTS = {}, { "rows", "biases", "bias_fields", "alternatives", "common_top_k", "has_schema" }
for _, dtype in ipairs({ "float32", "int64" }) do
  for column, name in ipairs(COLUMNS[dtype]) do
    PLACES[name], KEY_PARTS[#KEY_PARTS + 1] = { dtype = dtype, column = column - 1 }, name
  end
end

-- Where a step's results lie in the mailbox, in multiples of its rows. The alternatives' ids follow their logits.
local TOKEN, DRAWN, INFINITIES, LOGIT, LOG_TOTAL, BEST = 0, 1, 2, 3, 4, 5

---@param settings tycho.GenerationSettings
---@param name string of a column
---@return number? value nil if it is neutral
local function setting_of(settings, name)
  local is_early = settings.typical_p < 1 or settings.epsilon_cutoff > 0 or settings.eta_cutoff > 0
  local value = settings[name]
  if is_early then
    value = not IS_EARLY_OR_LATE[name] and settings[name:match("^early_(.*)") or name] or nil
  end
  return value ~= (IS_ONE_WHEN_NEUTRAL[name] or 0) and value or nil
end

---@param sequence tycho.Sequence
---@param dtype tycho.Dtype
---@return number[]
local function settings_row(sequence, dtype)
  local row = {}
  for i, name in ipairs(COLUMNS[dtype]) do
    row[i] = sequence[name] or setting_of(sequence.settings, name) or IS_ONE_WHEN_NEUTRAL[name] or 0
  end
  return row
end

--- A sequence that needs its history does so from its first draw, at which the host has all its tokens.
---@param sequence tycho.Sequence
---@return integer[]?
local function history_of(sequence)
  return sequence.needs.history and table.move(sequence.ids, 1, #sequence.ids, 1, {})
end

--- The stages for one sequence.
---@param settings tycho.GenerationSettings
---@param list tycho.Bias[]
---@return tycho.Stages
function Sampler.needs(settings, list)
  local needs, logprobs = {}, settings.logprobs
  for name in pairs(PLACES) do
    needs[name] = setting_of(settings, name) and 1
  end
  needs.penalties = needs.repetition_penalty or needs.presence_penalty or needs.frequency_penalty
    or needs.no_repeat_ngram_size
  needs.filters = needs.typical_p or needs.epsilon_cutoff or needs.eta_cutoff
  needs.settings = needs.temperature or needs.penalties
  needs.has_schema = settings.has_schema and 1 or nil
  if list[1] then
    needs.biases, needs.bias_fields = buckets.geometric(#list, 4, 4), biases.fields(list)
  end
  needs.history = needs.penalties or (needs.bias_fields or 0) > 3 and 1 or nil
  needs.alternatives = logprobs == true and 0 or logprobs or nil
  return needs
end

--- Call it in a scope.
---@param self tycho.SamplerOptions
---@return tycho.Sampler
function Sampler.new(self)
  ---@cast self tycho.Sampler
  self.tokens, self.mailboxes, self.scope = tycho.zeros({ self.rows, 1 }, "int64"), {}, scopes.current()
  return setmetatable(self, Sampler)
end

--- The stages for a step of those sequences.
---@param sequences tycho.Sequence[]
---@param rows integer
---@return tycho.Stages
function Sampler:stages(sequences, rows)
  local stages, top_k, key = { rows = rows }, nil, {}
  for _, sequence in ipairs(sequences) do
    local needs = sequence.needs
    for name, amount in pairs(needs) do
      stages[name] = math.max(amount, stages[name] or 0)
    end
    if needs.temperature then
      local own = needs.top_k and sequence.settings.top_k or 0
      top_k = (top_k == nil or top_k == own) and own
    end
  end
  stages.common_top_k = top_k or nil -- a number lets the host choose quicker kernels
  if (stages.alternatives or 0) > 0 then
    stages.alternatives = math.min(buckets.up(stages.alternatives, 64), self.vocabulary)
  end
  for i, name in ipairs(KEY_PARTS) do
    key[i] = stages[name] or ""
  end
  stages.key = table.concat(key, ",")
  return stages
end

---@private
---@param stages tycho.Stages
---@return tycho.Mailbox
function Sampler:mailbox(stages)
  local fields = stages.alternatives and BEST + 2 * stages.alternatives or self.may_force and LOGIT or INFINITIES
  local size = buckets.geometric(stages.rows * fields, 2, 2)
  self.mailboxes[size] = self.mailboxes[size] or scopes.run_in(self.scope, Mailbox.new, size)
  return self.mailboxes[size]
end

--- Makes the arrays that `draw` needs, and uploads what the seats lack. It cannot be captured. With a schema,
--- the sequences must have all their earlier tokens.
---@param stages tycho.Stages
---@param sequences tycho.Sequence[]
function Sampler:load(stages, sequences)
  local seats = self.seats
  self:mailbox(stages)
  if stages.settings then
    for dtype, names in pairs(COLUMNS) do
      seats:declare(dtype, #names, dtype)
      seats:update(dtype, sequences, settings_row, dtype)
    end
  end
  if stages.history then
    seats:declare("history", self.capacity + 1, "int32")
    seats:update("history", sequences, history_of)
  end
  if stages.biases then
    biases.load(seats, stages, sequences)
  end
  if stages.has_schema then
    self.masks = self.masks or scopes.run_in(self.scope, Masks.new, self.rows, self.vocabulary)
    self.masks:load(sequences, stages.rows)
  end
end

--- Queues the copying of what the host needs to the mailbox. Log-probabilities are those of the logits as they came.
---@private
---@param stages tycho.Stages
---@param tokens tycho.DeviceArray
---@param logits tycho.DeviceArray
---@param adjusted tycho.DeviceArray
function Sampler:report(stages, tokens, logits, adjusted)
  local mailbox, rows, count = self:mailbox(stages), stages.rows, stages.alternatives
  local function part(field, width)
    return mailbox:part(field * rows, { rows, 1, width })
  end
  local index = tokens:expand_dims(2)
  tokens:cast("float32", { out = part(TOKEN) })
  adjusted:take_along_axis(index, { out = part(DRAWN, 1) })
  if self.may_force then
    adjusted:eq(math.huge):sum(-1):cast("float32", { out = part(INFINITIES) })
  end
  if count then
    logits:take_along_axis(index, { out = part(LOGIT, 1) })
    logits:logsumexp({ axis = -1, out = part(LOG_TOTAL) })
  end
  if count and count > 0 then
    local ids = tycho.DeviceArray({ rows, 1, count }, "int64")
    logits:topk(count, { out = { part(BEST, count), ids } })
    ids:cast("float32", { out = part(BEST + count, count) })
  end
end

--- Queues a draw into `tokens`. It can be captured. Call it in a scope.
---@param stages tycho.Stages
---@param logits tycho.DeviceArray {rows, 1, vocabulary}
---@param length tycho.DeviceArray {rows}: the tokens that each sequence has
---@param seats tycho.DeviceArray? {rows}; nil if each row's seat is its number
---@param longest integer? a bound on the lengths
function Sampler:draw(stages, logits, length, seats, longest)
  local tokens, adjusted, gathered = self.tokens:slice(0, 0, stages.rows), logits, {}
  local function rows_of(name, width)
    gathered[name] = gathered[name] or self.seats:rows(name, seats, width)
    return gathered[name]
  end
  ---@return any column {rows, 1}, or nil if it is neutral for every row
  local function column(name, is_needed)
    local place = PLACES[name]
    return (is_needed or stages[name]) and rows_of(place.dtype):slice(1, place.column, place.column + 1) or nil
  end
  length = length:reshape({ -1, 1 }) --[[@as tycho.DeviceArray]]
  local history = stages.history and rows_of("history", longest):expand_dims(1) --[[@as tycho.DeviceArray]]

  adjusted = stages.biases and biases.apply(adjusted, stages, rows_of, length, history) or adjusted
  adjusted = stages.penalties and adjusted:penalize(history, {
    length = length,
    start = column("length", true),
    repetition = column("repetition_penalty"),
    presence = column("presence_penalty"),
    frequency = column("frequency_penalty"),
    ngram = column("no_repeat_ngram_size"),
  }) or adjusted
  adjusted = stages.has_schema and self.masks:apply(adjusted) or adjusted
  adjusted = stages.filters and filters.apply(adjusted, column("temperature"), {
    top_k = column("early_top_k"),
    top_p = column("early_top_p"),
    min_p = column("early_min_p"),
    typical_p = column("typical_p"),
    epsilon_cutoff = column("epsilon_cutoff"),
    eta_cutoff = column("eta_cutoff"),
  }) or adjusted
  adjusted:sample({
    temperature = column("temperature") or 0,
    seeds = stages.temperature and column("seed", true),
    counter = stages.temperature and length,
    top_k = stages.common_top_k or column("top_k"),
    top_p = column("top_p"),
    min_p = column("min_p"),
    out = tokens,
  })

  local whole = history and self.seats:whole("history")
  if whole and seats then
    whole:flatten():put_along_axis(seats * whole:dim(1) + length:flatten(), tokens:flatten(), { unique = true })
  elseif whole then
    whole:put_along_axis(length, tokens, { unique = true })
  end
  self:report(stages, tokens, logits, adjusted)
end

--- Queues the copy of the latest draw to the host.
---@param stages tycho.Stages
---@return tycho.HostArray inbox whose values the two functions below read
function Sampler:send(stages)
  return self:mailbox(stages):send()
end

--- What is wrong with the logits of a row, if its token means nothing.
---@param stages tycho.Stages
---@param values number[]
---@param row integer from 1
---@return string?
function Sampler:problem(stages, values, row)
  local logit = values[DRAWN * stages.rows + row]
  if math.abs(logit) < math.huge then
    return nil
  elseif logit == math.huge and self.may_force and values[INFINITIES * stages.rows + row] == 1 then
    return nil
  end
  return logit ~= logit and "hold NaN" or logit > 0 and "hold +infinity" or "are all masked, as -infinity"
end

--- A token that is forced with +infinity is certain.
---@param logit number
---@param log_total number
---@return number
local function logprob_of(logit, log_total)
  return logit == math.huge and 0 or logit - log_total
end

---@param stages tycho.Stages
---@param values number[]
---@param row integer from 1
---@param wanted integer? the alternatives that the row's sequence needs
---@return integer id
---@return number? logprob
---@return { id: integer, logprob: number }[]? alternatives
function Sampler.read(stages, values, row, wanted)
  local rows, count = stages.rows, stages.alternatives
  if not wanted then
    return values[TOKEN * rows + row]
  end
  local log_total, alternatives = values[LOG_TOTAL * rows + row], {}
  for rank = 1, wanted do
    local at = BEST * rows + (row - 1) * count + rank
    alternatives[rank] = { id = values[at + count * rows], logprob = logprob_of(values[at], log_total) }
  end
  return values[TOKEN * rows + row], logprob_of(values[LOGIT * rows + row], log_total), alternatives
end

return Sampler
