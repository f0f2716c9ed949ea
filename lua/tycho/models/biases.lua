-- Amounts that are added to the logits of single tokens: the caller's `logit_bias`, and what a checkpoint's generation
-- settings ban or force. The device tests their conditions, so one graph serves every step.
local pairs = require("tycho.pairs")
local tycho = require("tycho")

---@class tycho.Bias
---@field id integer
---@field amount number
---@field from? integer it applies once the sequence has this length
---@field before? integer and while it is shorter than this
---@field after? integer[] and if it ends with these tokens

--- Each array is {batch, 1, biases}, padded with amounts of 0.
---@class tycho.Biases
---@field needs_history boolean
---@field private ids tycho.DeviceArray
---@field private amounts tycho.DeviceArray
---@field private from? tycho.DeviceArray nil if every bias always applies
---@field private before? tycho.DeviceArray
---@field private after? tycho.DeviceArray has one more axis, padded at its start with -1
local Biases = {}
Biases.__index = Biases

-- It outweighs any logit, and stays finite under a penalty.
local FORCING = 2 ^ 100

local NONE = { id = 0, amount = 0 }

--- As transformers' logits processors of the settings' names have them.
---@param sequence tycho.Sequence
---@return tycho.Bias[]
local function list_biases(sequence)
  local request, length, biases = sequence.request, sequence.length, {}
  local setting = request.setting
  local function add(ids, amount, from, before)
    for _, id in ipairs(type(ids) == "table" and ids or { ids }) do
      biases[#biases + 1] = { id = id, amount = amount, from = from, before = before }
    end
  end
  local function add_word(ids, amount)
    local after = #ids > 1 and { unpack(ids, 1, #ids - 1) } or nil
    biases[#biases + 1] = { id = ids[#ids], amount = amount, after = after, from = after and #ids }
  end

  for id, amount in pairs(request.logit_bias) do
    add(id, amount)
  end
  for _, pair in ipairs(setting("sequence_bias") or {}) do
    add_word(pair[1], pair[2])
  end
  for _, word in ipairs(setting("bad_words_ids") or {}) do
    add_word(word, #word == 1 and request.eos[word[1]] and 0 or -math.huge)
  end
  local shortest = setting("min_new_tokens") and length + setting("min_new_tokens") or setting("min_length") or 0
  for id in pairs(shortest > length and request.eos or {}) do
    add(id, -math.huge, nil, shortest)
  end
  local forced_start = length == 1 and setting("forced_bos_token_id") or nil
  local first_free = forced_start and 2 or length
  add(forced_start, FORCING, 1, 2)
  add(setting("forced_eos_token_id"), FORCING, length + sequence.budget - 1)
  add(setting("suppress_tokens"), -math.huge)
  add(setting("begin_suppress_tokens"), -math.huge, first_free, first_free + 1)
  return biases
end

--- Call it in a scope.
---@param sequences tycho.Sequence[]
---@return tycho.Biases? biases nil if there are none
function Biases.new(sequences)
  local lists, most, longest_word, has_conditions = {}, 0, 0, false
  for i, sequence in ipairs(sequences) do
    lists[i] = list_biases(sequence)
    most = math.max(most, #lists[i])
    for _, bias in ipairs(lists[i]) do
      longest_word = math.max(longest_word, bias.after and #bias.after or 0)
      has_conditions = has_conditions or (bias.from or bias.before) ~= nil
    end
  end
  if most == 0 then
    return nil
  end

  local function array(dtype, entry_of)
    local rows = {}
    for i, list in ipairs(lists) do
      rows[i] = { {} }
      for j = 1, most do
        rows[i][1][j] = entry_of(list[j] or NONE)
      end
    end
    return tycho.array(rows, dtype)
  end
  local function padded_word(bias)
    local word, after = {}, bias.after or {}
    for i = 1, longest_word do
      word[i] = after[i - longest_word + #after] or -1
    end
    return word
  end
  return setmetatable({
    needs_history = longest_word > 0,
    ids = array("int64", function(bias) return bias.id end),
    amounts = array("float32", function(bias) return bias.amount end),
    from = has_conditions and array("int64", function(bias) return bias.from or 0 end) or nil,
    before = has_conditions and array("int64", function(bias) return bias.before or (2 ^ 53) end) or nil,
    after = longest_word > 0 and array("int64", padded_word) or nil,
  }, Biases)
end

--- Call it in a scope.
---@param logits tycho.DeviceArray {batch, 1, vocabulary}
---@param length tycho.DeviceArray {batch, 1}
---@param history tycho.DeviceArray? {batch, 1, capacity}: the tokens by position
---@return tycho.DeviceArray biased a new array
function Biases:apply(logits, length, history)
  local amounts = self.amounts ---@type tycho.Array
  if self.from then
    length = length:reshape({ -1, 1, 1 })
    local applies = length:ge(self.from):logical_and(length:lt(self.before))
    if self.after and history then
      local width = self.after:dim(-1)
      local latest = history:take_along_axis((length + tycho.arange(-width, 0)):maximum(0)):expand_dims(2)
      applies = applies:logical_and(self.after:eq(latest):logical_or(self.after:lt(0)):all(-1))
    end
    amounts = tycho.where(applies, amounts, 0)
  end
  return logits:clone():scatter_add(self.ids, amounts)
end

return Biases
