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

--- Runs the prompt and the first tokens of the reply again, as part of a sequence that has one more. Call it in a
--- scope.
---@param run tycho.Generation
---@param row integer
---@param count integer
local function run_again(run, row, count)
  local reply, model, cache = run.replies.list[row + 1], run.prompts.model, one_row(run.cache, row)
  local embeddings = run.prompts.embeddings
  local parts = { embeddings and embeddings[reply.prompt] or reply.ids, count > 0 and {} or nil }
  for i = 1, count do
    parts[2][i] = reply.new_ids[i]
  end
  for i, part in ipairs(parts) do
    local prompts = Prompts.new(run.prompts.call, model, part)
    prompts.starts, prompts.ends = { i == 1 and 0 or reply.length }, { reply.length + count + 1 }
    prompts:logits(cache, run.hooks, true)
  end
end

--- Does that for each sequence that the next step takes past the length. One that began in the caller's cache has
--- tokens that are not known, and keeps its entries.
---@param run tycho.Generation
---@param fed integer which of a reply's tokens that step feeds. The host has those before it
function recompute.before_step(run, fed)
  local length = run.prompts.model.network.recompute_past
  for i, reply in ipairs(length and run.replies.list or {}) do
    local has_token = not reply.reason or #reply.new_ids >= fed
    if reply.length + fed == length + 1 and has_token and reply.length == #reply.ids then
      tycho.scope(run_again, run, i - 1, fed - 1)
    end
  end
end

return recompute
