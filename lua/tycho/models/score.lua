-- The log-probabilities of given continuations.
--
-- The sequences of a pass lie end to end, with no padding. A prompt is one of them, and each of its continuations is
-- another, whose attention also reaches the prompt's rows. So a prompt is computed once. Only the rows that predict a
-- scored token go through the head, and the host reads nothing until every pass has been queued.
local Hooks = require("tycho.models.hooks")
local Pass = require("tycho.models.pass")
local checks = require("tycho.checks")
local tycho = require("tycho")

local score = {}

---@class tycho.ScoreOptions: tycho.StreamOption
---@field hooks? table<string, tycho.Hook>

score.OPTIONS = { hooks = checks.table, stream = checks.any }

-- By the kind of device. Longer passes are no faster.
score.TOKENS_PER_PASS = { cpu = 2048, cuda = 8192 }

-- Attention gathers each sequence's keys into a padded array. This bounds its rows, as a multiple of a pass's tokens.
local KEYS_PER_TOKEN = 8

-- By the kind of device: the bytes of logits that exist at a time.
local LOGIT_BYTES = { cpu = 2 ^ 26, cuda = 2 ^ 28 }

--- One pass. Rows count from 0.
---@class tycho.Packing
---@field ids integer[] for each row
---@field positions integer[]
---@field totals integer[]
---@field sequences integer[][] of each: its first row and number of keys, then its prompt's first row and length
---@field longest integer the most keys of a sequence
---@field predictors integer[] the rows that predict a scored token
---@field picks integer[] for each scored token, its entry in `predictors`, counted from 0. They never fall
---@field targets integer[] its id
---@field places { [1]: number[], [2]: integer }[] the list and the index that get its log-probability
local Packing = {}
Packing.__index = Packing

---@return tycho.Packing
local function new_packing()
  local self = { ids = {}, positions = {}, totals = {}, sequences = {}, longest = 0 }
  self.predictors, self.picks, self.targets, self.places = {}, {}, {}, {}
  return setmetatable(self, Packing)
end

--- Adds the first `count` of those ids as a sequence, which follows the `before` tokens that start at `prompt_row`.
---@param ids integer[]
---@param count integer
---@param prompt_row integer
---@param before integer
---@param total integer
function Packing:add_sequence(ids, count, prompt_row, before, total)
  local row = #self.ids
  for i = 1, count do
    self.ids[row + i], self.positions[row + i], self.totals[row + i] = ids[i], before + i - 1, total
  end
  self.sequences[#self.sequences + 1] = { row, before + count, prompt_row, before }
  self.longest = math.max(self.longest, before + count)
end

--- Has the latest predictor score one token.
---@param continuation tycho.Continuation
---@param index integer
function Packing:add_target(continuation, index)
  local count = #self.picks + 1
  self.picks[count], self.targets[count] = #self.predictors - 1, continuation.ids[index]
  self.places[count] = { continuation.logprobs, index }
end

--- Adds a prompt and some of its continuations, whose last tokens predict nothing and are left out.
---@param group tycho.ScoredGroup
---@param first integer
---@param last integer
function Packing:add(group, first, last)
  local prompt_row, before = #self.ids, #group.prompt
  self:add_sequence(group.prompt, before, prompt_row, 0, group.longest)
  self.predictors[#self.predictors + 1] = #self.ids - 1
  for i = first, last do
    self:add_target(group.continuations[i], 1)
  end
  for i = first, last do
    local continuation, row = group.continuations[i], #self.ids
    if #continuation.ids > 1 then
      self:add_sequence(continuation.ids, #continuation.ids - 1, prompt_row, before, group.longest)
    end
    for index = 2, #continuation.ids do
      self.predictors[#self.predictors + 1] = row + index - 2
      self:add_target(continuation, index)
    end
  end
end

--- How far the group's continuations fit, from `first` on. An empty pass takes at least one, and may hold twice its
--- prompt, so that repeating a long prompt never costs more than its continuations do.
---@param group tycho.ScoredGroup
---@param first integer
---@param most_tokens integer
---@return integer last
function Packing:room_for(group, first, most_tokens)
  local is_empty, tokens, sequences = #self.ids == 0, #self.ids + #group.prompt, #self.sequences + 1
  most_tokens = is_empty and math.max(most_tokens, 2 * #group.prompt) or most_tokens
  local most_sequences = KEYS_PER_TOKEN * most_tokens / math.max(self.longest, group.longest)
  for i = first, #group.continuations do
    local count = #group.continuations[i].ids - 1
    tokens, sequences = tokens + count, sequences + math.min(count, 1)
    if (tokens > most_tokens or sequences > most_sequences) and not (is_empty and i == first) then
      return i - 1
    end
  end
  return #group.continuations
end

--- Call it in a scope.
---@param model tycho.Model
---@param hooks tycho.Hooks?
---@return tycho.Pass
function Packing:pass(model, hooks)
  local columns = tycho.array(self.sequences, "int32"):transpose():contiguous():expand_dims(2)
  local first_row, length, prompt_row, before = unpack(columns:unstack())
  local key = tycho.arange(self.longest, "int32"):minimum(length - 1)
  return Pass.new({
    network = model.network,
    hooks = hooks,
    positions = tycho.array({ self.positions }, "int64"),
    totals = tycho.array({ self.totals }, "int64"),
    offsets = first_row:flatten(),
    length = length:flatten(),
    key_rows = key + tycho.where(key:lt(before), prompt_row, first_row - before) --[[@as tycho.DeviceArray]],
  })
end

--- Queues the pass. Call it in a scope.
---@param model tycho.Model
---@param hooks tycho.Hooks?
---@return tycho.DeviceArray logprobs one for each scored token
function Packing:run(model, hooks)
  local pass = self:pass(model, hooks)
  local x = pass:hidden(tycho.array({ self.ids }, "int64"))
  local predictors, logprobs = tycho.array({ self.predictors }, "int64"), tycho.DeviceArray(#self.picks)
  local picks, targets = tycho.array(self.picks, "int64"), tycho.array(self.targets, "int64")
  local most_rows, done = math.ceil(LOGIT_BYTES[model.device.kind] / 4 / model.vocabulary), 0
  for first = 0, #self.predictors - 1, most_rows do
    local stop, from = math.min(first + most_rows, #self.predictors), done
    while done < #self.picks and self.picks[done + 1] < stop do
      done = done + 1
    end
    tycho.scope(function()
      local logits = pass:logits(x, predictors:slice(1, first, stop)):select(0, 0)
      local rows = picks:slice(0, from, done) - first
      local chosen = logits:take_nd({ rows, targets:slice(0, from, done) })
      chosen:sub(logits:logsumexp(-1):take(rows), { out = logprobs:slice(0, from, done) })
    end)
  end
  return logprobs
end

--- Fills in the continuations' log-probabilities. Call it in a scope.
---@param model tycho.Model
---@param groups tycho.ScoredGroup[]
---@param hooks tycho.Hooks?
local function run_groups(model, groups, hooks)
  local most_tokens, packing, queued = score.TOKENS_PER_PASS[model.device.kind], new_packing(), {}
  local function queue()
    if #packing.ids > 0 then
      queued[#queued + 1] = { logprobs = tycho.scope(packing.run, packing, model, hooks), places = packing.places }
      packing = new_packing()
    end
  end
  for _, group in ipairs(groups) do
    local first = 1
    while first <= #group.continuations do
      if packing:room_for(group, first, most_tokens) < #group.continuations then
        queue()
      end
      local last = packing:room_for(group, first, most_tokens)
      packing:add(group, first, last)
      first = last + 1
    end
  end
  queue()
  for _, result in ipairs(queued) do
    for i, logprob in ipairs(result.logprobs:table()) do
      result.places[i][1][result.places[i][2]] = logprob
    end
  end
end

---@param tree table a continuation, or a list of trees
---@return any sums
---@return any logprobs
local function results_of(tree)
  if tree.logprobs then
    local sum = 0
    for _, logprob in ipairs(tree.logprobs) do
      sum = sum + logprob
    end
    return sum, tree.logprobs
  end
  local sums, lists = {}, {}
  for i, branch in ipairs(tree) do
    sums[i], lists[i] = results_of(branch)
  end
  return sums, lists
end

---@param model tycho.Model
---@param groups tycho.ScoredGroup[]
---@param tree table
---@param options tycho.ScoreOptions
---@return any sums
---@return any logprobs
function score.run(model, groups, tree, options)
  -- Neighbours of one length need little padding among the gathered keys.
  table.sort(groups, function(a, b)
    return a.longest > b.longest
  end)
  tycho.scope(run_groups, model, groups, Hooks.new("score", options.hooks))
  return results_of(tree)
end

return score
