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

local biases = {}

-- It outweighs any logit, and stays finite under a penalty.
local FORCING = 2 ^ 100

--- As transformers' logits processors of the settings' names have them.
---@param settings tycho.GenerationSettings
---@param length integer the prompt's
---@param budget integer the most tokens that the reply may have
---@return tycho.Bias[]
function biases.list(settings, length, budget)
  local setting, list = settings.of_checkpoint, {}
  local function add(ids, amount, from, before)
    for _, id in ipairs(type(ids) == "table" and ids or { ids }) do
      list[#list + 1] = { id = id, amount = amount, from = from, before = before }
    end
  end
  local function add_word(ids, amount)
    local after = #ids > 1 and { unpack(ids, 1, #ids - 1) } or nil
    list[#list + 1] = { id = ids[#ids], amount = amount, after = after, from = after and #ids }
  end

  for id, amount in pairs(settings.logit_bias) do
    add(id, amount)
  end
  for _, pair in ipairs(setting("sequence_bias") or {}) do
    add_word(pair[1], pair[2])
  end
  for _, word in ipairs(setting("bad_words_ids") or {}) do
    add_word(word, #word == 1 and settings.eos[word[1]] and 0 or -math.huge)
  end
  local shortest = setting("min_new_tokens") and length + setting("min_new_tokens") or setting("min_length") or 0
  for id in pairs(shortest > length and settings.eos or {}) do
    add(id, -math.huge, nil, shortest)
  end
  local forced_start = length == 1 and setting("forced_bos_token_id") or nil
  local first_free = forced_start and 2 or length
  add(forced_start, FORCING, 1, 2)
  add(setting("forced_eos_token_id"), FORCING, length + budget - 1)
  add(setting("suppress_tokens"), -math.huge)
  add(setting("begin_suppress_tokens"), -math.huge, first_free, first_free + 1)
  return list
end

--- How many integers describe each bias of the list: its id; if any has conditions, `from` and `before`; and `after`.
---@param list tycho.Bias[]
---@return integer
function biases.fields(list)
  local fields = 1
  for _, bias in ipairs(list) do
    fields = math.max(fields, bias.after and 3 + #bias.after or (bias.from or bias.before) and 3 or 1)
  end
  return fields
end

---@param sequence tycho.Sequence
---@return number[]
local function amounts_of(sequence)
  local amounts = { 0 }
  for i, bias in ipairs(sequence.biases) do
    amounts[i] = bias.amount
  end
  return amounts
end

--- `after` is padded at its start with -1.
---@param sequence tycho.Sequence
---@param stages tycho.Stages
---@return integer[]
local function fields_of(sequence, stages)
  local all, fields = { 0 }, stages.bias_fields
  for i, bias in ipairs(sequence.biases) do
    local at = (i - 1) * fields
    all[at + 1] = bias.id
    if fields > 1 then
      all[at + 2], all[at + 3] = bias.from or 0, bias.before or (2 ^ 53)
    end
    for field = 4, fields do
      all[at + field] = bias.after and bias.after[field - fields + #bias.after] or -1
    end
  end
  return all
end

---@param stages tycho.Stages
---@return string amounts the names of their arrays
---@return string fields
local function names_of(stages)
  return "amounts " .. stages.biases, ("biases %d %d"):format(stages.biases, stages.bias_fields)
end

--- Uploads what the sequences' seats lack. The rest of a row has amounts of 0, so its other fields do not matter.
---@param seats tycho.Seats
---@param stages tycho.Stages
---@param sequences tycho.Sequence[]
function biases.load(seats, stages, sequences)
  local amounts, fields = names_of(stages)
  seats:declare(amounts, stages.biases, "float32", true)
  seats:declare(fields, stages.biases * stages.bias_fields, "int64")
  seats:update(amounts, sequences, amounts_of)
  seats:update(fields, sequences, fields_of, stages)
end

--- Call it in a scope.
---@param logits tycho.DeviceArray {rows, 1, vocabulary}
---@param stages tycho.Stages
---@param rows_of fun(name: string): tycho.DeviceArray the step's rows of one of the seats' arrays
---@param length tycho.DeviceArray {rows, 1}
---@param history tycho.DeviceArray? {rows, 1, capacity}: the tokens by position
---@return tycho.DeviceArray biased a new array
function biases.apply(logits, stages, rows_of, length, history)
  local amounts_name, fields_name = names_of(stages)
  local amounts = rows_of(amounts_name):expand_dims(1) ---@type tycho.Array
  local fields = rows_of(fields_name):reshape({ -1, 1, stages.biases, stages.bias_fields })
  if stages.bias_fields > 1 then
    length = length:reshape({ -1, 1, 1 })
    local applies = length:ge(fields:select(3, 1)):logical_and(length:lt(fields:select(3, 2)))
    if history and stages.bias_fields > 3 then
      local after = fields:slice(3, 3)
      local latest = history:take_along_axis((length + tycho.arange(-after:dim(3), 0)):maximum(0)):expand_dims(2)
      applies = applies:logical_and(after:eq(latest):logical_or(after:lt(0)):all(-1))
    end
    amounts = tycho.where(applies, amounts, 0)
  end
  return logits:clone():scatter_add(fields:select(3, 0), amounts)
end

return biases
