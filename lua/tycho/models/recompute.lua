-- LongRoPE has one set of frequencies for sequences up to a length, and another for longer ones. So when a sequence
-- grows past that length, its keys and values are computed again, as in transformers.
local Prompts = require("tycho.models.prompts")
local tycho = require("tycho")

local recompute = {}

--- One row of a cache, as a pass uses a cache.
---@param cache tycho.Cache
---@param row integer
---@return table
local function one_row(cache, row)
  local function layer(_, number)
    local keys, values = cache:layer(number)
    return keys:slice(0, row, row + 1), values:slice(0, row, row + 1)
  end
  return { capacity = cache.capacity, layer = layer }
end

---@param ids integer[]
---@param count integer
---@return integer[]? first that many of them, or nil if one of those is not known
local function first_of(ids, count)
  local first = {}
  for i = 1, count do
    if ids[i] < 0 then
      return nil
    end
    first[i] = ids[i]
  end
  return first
end

--- Runs the start of a sequence again: what the cache held before the call, and then those parts. A sequence that the
--- cache holds embeddings of keeps its entries. Call it in a scope.
---@param run tycho.FixedBatch
---@param row integer from 1
---@param total integer the length that it is about to have
---@param ... tycho.Prompt
local function run_again(run, row, total, ...)
  local sequence, cache, start = run.sequences[row], one_row(run.cache, row - 1), 0
  local cached = first_of(sequence.ids, run.prompts.starts[sequence.prompt])
  for _, part in ipairs(cached and { cached, ... } or {}) do
    if type(part) ~= "table" or part[1] then
      local prompts = Prompts.new(run.prompts.call, run.prompts.model, part)
      prompts.starts, prompts.ends = { start }, { total }
      prompts:logits(cache, run.hooks, true)
      start = start + prompts.longest
    end
  end
end

--- Does that for each sequence in the caller's cache that its prompt takes past the length.
---@param run tycho.FixedBatch
function recompute.before_prompts(run)
  local prompts, length = run.prompts, run.prompts.model.network.recompute_past
  for row, start in ipairs(length and prompts.starts or {}) do
    if start > 0 and start <= length and prompts.ends[row] > length then
      tycho.scope(run_again, run, row, prompts.ends[row])
    end
  end
end

--- Does that for each sequence that the next step takes past the length.
---@param run tycho.FixedBatch
---@param fed integer which of a reply's tokens that step feeds. The host has those before it
function recompute.before_step(run, fed)
  local prompts, length = run.prompts, run.prompts.model.network.recompute_past
  for row = 1, length and #run.sequences or 0 do
    local reply = run.sequences[row]
    local has_token = not reply.reason or #reply.new_ids >= fed
    if reply.length + fed == length + 1 and has_token then
      local prompt = (prompts.embeddings or prompts.ids)[reply.prompt]
      tycho.scope(run_again, run, row, length + 1, prompt, first_of(reply.new_ids, fed - 1))
    end
  end
end

return recompute
