-- From logits to each sequence's next token, on the device: biases, penalties, the draw and log-probabilities. Each
-- sequence has its own settings, in arrays, and a stage that no sequence needs is left out.
--
-- `sample` draws a logit that is not finite exactly if the row has a NaN or +infinity, or is all -infinity. So the
-- drawn logit tells whether the draw means anything, and it travels to the host beside its token.
local Biases = require("tycho.models.biases")
local Mailbox = require("tycho.models.mailbox")
local filters = require("tycho.models.filters")
local tycho = require("tycho")

--- One row of the batch.
---@class tycho.Sequence
---@field request tycho.Request
---@field ids integer[] what a cache held before, and then its prompt; -1 for a token that is not known
---@field length integer how many those are
---@field budget integer the most tokens that its reply may have
---@field seed? integer

---@class tycho.Draw
---@field id integer
---@field problem? string what was wrong with the logits, if the id means nothing
---@field logprob? number
---@field alternatives? { id: integer, logprob: number }[]

---@class tycho.SamplerOptions
---@field length tycho.DeviceArray {batch, 1}: each sequence's, which the steps advance
---@field capacity integer the most that a length will be
---@field alternatives? integer how many of the likeliest tokens to list; nil for no log-probabilities
---@field may_force? boolean whether a hook can force a token with one +infinity

---@class tycho.Sampler
---@field tokens tycho.DeviceArray {batch, 1}: the latest draw
---@field mailbox tycho.Mailbox
---@field private options tycho.SamplerOptions
---@field private sampling table the options of `sample`
---@field private filters? table<string, tycho.DeviceArray> those that are applied before it
---@field private penalties? table those of `penalize`
---@field private biases? tycho.Biases
---@field private history? tycho.DeviceArray {batch, 1, capacity}: the tokens by position, and -1 for unknown ones
local Sampler = {}
Sampler.__index = Sampler

---@param sequences tycho.Sequence[]
---@param dtype tycho.Dtype
---@param value_of fun(sequence: tycho.Sequence): number
---@return tycho.DeviceArray column {batch, 1}
local function column(sequences, dtype, value_of)
  local values = {}
  for i, sequence in ipairs(sequences) do
    values[i] = { value_of(sequence) }
  end
  return tycho.array(values, dtype)
end

--- The column of one setting, or nil if it is `usual` for every sequence.
---@param sequences tycho.Sequence[]
---@param key string
---@param dtype tycho.Dtype
---@param usual number
---@return tycho.DeviceArray?
local function setting(sequences, key, dtype, usual)
  for _, other in ipairs(sequences) do
    if other.request[key] ~= usual then
      return column(sequences, dtype, function(sequence)
        return sequence.request[key]
      end)
    end
  end
end

---@param sequences tycho.Sequence[]
---@param length tycho.DeviceArray
---@return table options of `sample`
---@return table? filters in place of its own, if it lacks one of them
local function sampling_options(sequences, length)
  local temperature, top_k = setting(sequences, "temperature", "float32", 0), sequences[1].request.top_k
  if not temperature then
    return { temperature = 0 }
  end
  local seeds = column(sequences, "int64", function(sequence)
    return sequence.seed or -1
  end)
  seeds = tycho.where(seeds:lt(0), tycho.randint(0, 2 ^ 53, seeds.shape), seeds) --[[@as tycho.DeviceArray]]
  local options = { temperature = temperature, seeds = seeds, counter = length }
  local others = {
    typical_p = setting(sequences, "typical_p", "float32", 1),
    epsilon_cutoff = setting(sequences, "epsilon_cutoff", "float32", 0),
    eta_cutoff = setting(sequences, "eta_cutoff", "float32", 0),
  }
  local top_p, min_p = setting(sequences, "top_p", "float32", 1), setting(sequences, "min_p", "float32", 0)
  if next(others) then
    others.top_k, others.top_p, others.min_p = setting(sequences, "top_k", "int64", 0), top_p, min_p
    return options, others
  end
  options.top_k = setting(sequences, "top_k", "int64", top_k) or top_k -- a number lets the host choose quicker kernels
  options.top_p, options.min_p = top_p, min_p
  return options
end

---@param sequences tycho.Sequence[]
---@param length tycho.DeviceArray
---@return table?
local function penalty_options(sequences, length)
  local options = {
    repetition = setting(sequences, "repetition_penalty", "float32", 1),
    presence = setting(sequences, "presence_penalty", "float32", 0),
    frequency = setting(sequences, "frequency_penalty", "float32", 0),
    ngram = setting(sequences, "no_repeat_ngram_size", "int64", 0),
  }
  if next(options) then
    options.length, options.start = length, column(sequences, "int64", function(sequence)
      return sequence.length
    end)
    return options
  end
end

---@param sequences tycho.Sequence[]
---@param capacity integer
---@return tycho.DeviceArray
local function new_history(sequences, capacity)
  local rows, longest = {}, 0
  for _, sequence in ipairs(sequences) do
    longest = math.max(longest, sequence.length)
  end
  for i, sequence in ipairs(sequences) do
    local row = {}
    for position = 1, longest do
      row[position] = sequence.ids[position] or -1
    end
    rows[i] = { row }
  end
  return tycho.array(rows, "int64"):pad({ 0, capacity - longest }, { axis = -1, value = -1 })
end

---@param batch integer
---@param options tycho.SamplerOptions
---@return tycho.Mailbox
local function new_mailbox(batch, options)
  local function field(dtype, width)
    return { dtype = dtype, shape = { batch, 1, width } }
  end
  local fields = { token = field("int64"), drawn = field("float32", 1) }
  fields.infinities = options.may_force and field("int64") or nil
  if options.alternatives then
    fields.logit, fields.log_total = field("float32", 1), field("float32")
    if options.alternatives > 0 then
      fields.best_logits, fields.best_ids = field("float32", options.alternatives), field("int64", options.alternatives)
    end
  end
  return Mailbox.new(fields)
end

--- Call it in a scope.
---@param sequences tycho.Sequence[]
---@param options tycho.SamplerOptions
---@return tycho.Sampler
function Sampler.new(sequences, options)
  local mailbox, biases = new_mailbox(#sequences, options), Biases.new(sequences)
  local sampling, own_filters = sampling_options(sequences, options.length)
  local penalties = penalty_options(sequences, options.length)
  sampling.out = mailbox.arrays.token
  return setmetatable({
    tokens = sampling.out,
    mailbox = mailbox,
    options = options,
    sampling = sampling,
    filters = own_filters,
    penalties = penalties,
    biases = biases,
    history = (penalties or biases and biases.needs_history) and new_history(sequences, options.capacity) or nil,
  }, Sampler)
end

--- Queues the entry of the latest draw into each sequence's history. Call it in a scope.
---@param positions tycho.DeviceArray {batch, 1}
function Sampler:remember(positions)
  if self.history then
    self.history:select(1, 0):put_along_axis(positions, self.tokens, { unique = true })
  end
end

--- Queues a draw into `tokens`. Log-probabilities are those of the logits as they come. Call it in a scope.
---@param logits tycho.DeviceArray {batch, 1, vocabulary}
function Sampler:draw(logits)
  local out, adjusted = self.mailbox.arrays, logits
  adjusted = self.biases and self.biases:apply(adjusted, self.options.length, self.history) or adjusted
  adjusted = self.penalties and adjusted:penalize(self.history, self.penalties) or adjusted
  adjusted = self.filters and filters.apply(adjusted, self.sampling.temperature, self.filters) or adjusted
  local index = adjusted:sample(self.sampling):reshape({ -1, 1, 1 })
  adjusted:take_along_axis(index, { out = out.drawn })
  if out.infinities then
    adjusted:eq(math.huge):sum({ axis = -1, out = out.infinities })
  end
  if out.logit then
    logits:take_along_axis(index, { out = out.logit })
    logits:logsumexp({ axis = -1, out = out.log_total })
  end
  if out.best_ids then
    logits:topk(self.options.alternatives, { out = { out.best_logits, out.best_ids } })
  end
end

---@param logit number the drawn one
---@param infinities integer?
---@return string?
local function problem_of(logit, infinities)
  if math.abs(logit) < math.huge or logit == math.huge and infinities == 1 then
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

--- Waits for the draws of a step, whose copy `mailbox` has sent.
---@param step integer
---@return tycho.Draw[]
function Sampler:receive(step)
  local values, count, draws = self.mailbox:receive(step), self.options.alternatives, {}
  for i, id in ipairs(values.token) do
    local draw = { id = id, problem = problem_of(values.drawn[i], values.infinities and values.infinities[i]) }
    if count then
      draw.logprob, draw.alternatives = logprob_of(values.logit[i], values.log_total[i]), {}
      for rank = 1, count do
        local at = (i - 1) * count + rank
        local logprob = logprob_of(values.best_logits[at], values.log_total[i])
        draw.alternatives[rank] = { id = values.best_ids[at], logprob = logprob }
      end
    end
    draws[i] = draw
  end
  return draws
end

return Sampler
