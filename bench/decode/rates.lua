-- Tycho's rate on a workload, through the calls that a script would make.
local prompt_of = require("prompt")
local timing = require("timing")
local tycho = require("tycho")
local word_tokenizer = require("decode.word_tokenizer")

---@class bench.Rate
---@field tokens number a second, of all sequences
---@field bytes? number a second, of weights and cache, that decoding must read

local FEWEST_SAMPLES, MOST_SAMPLES, ENOUGH_US = 3, 21, 1e6

--- The median microseconds of an odd number of calls, after one that warms up.
---@param call function
---@param before? function untimed
---@return number
local function median_time(call, before)
  local function sample()
    if before then
      before()
    end
    return (select(2, timing.loop(1, call)))
  end
  sample()
  local times, start = {}, timing.now()
  repeat
    times[#times + 1] = sample()
  until #times == MOST_SAMPLES or #times >= FEWEST_SAMPLES and #times % 2 == 1 and timing.now() - start > ENOUGH_US
  return assert(timing.median(times))
end

---@param work bench.Workload
---@param length integer
---@return integer[][]
local function prompts_of(work, length)
  local prompts = {}
  for i = 1, work.batch do
    prompts[i] = prompt_of(length, i - 1)
  end
  return prompts
end

--- What a step reads on average: the cache so far, and every weight but the tables of which it takes only a row.
--- Of the experts it reads at most those that its tokens choose.
---@param model tycho.Model
---@param work bench.Workload
---@return number bytes
local function step_bytes(model, work)
  local bytes = tycho.with(model:new_cache({ batch = work.batch, capacity = 1 }), function(cache)
    return cache.nbytes * (work.cached + work.prompt + work.tokens / 2)
  end)
  local config, has_own_head = model.config, model.weights["lm_head.weight"] or model.weights["embed_out.weight"]
  local experts = config.num_local_experts or config.num_experts
  for name, weight in pairs(model.weights) do
    local is_tokens = name:find("embed_tokens%.") or name:find("wte%.") or name:find("embed_in%.")
    local share = name:find("%.experts%.") and config.num_experts_per_tok * work.batch / experts or 1
    local is_table = name:find("wpe%.") or is_tokens and has_own_head
    bytes = bytes + (is_table and 0 or math.min(share, 1) * weight.nbytes)
  end
  return bytes
end

---@param model tycho.Model
---@param work bench.Workload
---@return tycho.GenerateOptions
local function options_of(model, work)
  local options = { max_tokens = work.tokens, temperature = work.temperature, top_k = work.top_k, top_p = work.top_p }
  for key, value in pairs(work.options or {}) do
    options[key] = value
  end
  if work.hooked then
    local vector = tycho.randn(model.hidden_size, model.dtype, { seed = 1 })
    options.graph, options.hooks = true, {
      [("layers.%d.output"):format(#model.network.layers / 2)] = function(x)
        return x + vector
      end,
    }
  end
  return options
end

---@param model tycho.Model
---@param work bench.Workload
---@param cache tycho.Cache?
---@return bench.Rate
local function decode(model, work, cache)
  local prompts, count = prompts_of(work, work.prompt), work.batch * work.tokens
  local options, seen = options_of(model, work), 0
  options.ignore_eos, options.cache = true, cache
  model.tokenizer = options.stop and word_tokenizer(model.vocabulary) or nil
  function options.on_token()
    seen = seen + 1
  end
  local function generate()
    seen = 0
    model:generate(prompts, options)
    assert(seen == count, "the reply ended early")
  end
  local seconds = median_time(generate, cache and function()
    cache:truncate(work.cached)
  end) / 1e6
  return { tokens = count / seconds, bytes = step_bytes(model, work) * work.tokens / seconds }
end

---@param model tycho.Model
---@param work bench.Workload
---@param cache tycho.Cache
---@return bench.Rate
local function prefill(model, work, cache)
  local prompts = prompts_of(work, work.prompt)
  local time = median_time(function()
    model:forward(prompts, { cache = cache, last = true }):free()
  end, function()
    cache:truncate(work.cached)
  end)
  return { tokens = work.batch * work.prompt * 1e6 / time }
end

--- Values that are not finite could take another time than real ones.
---@param model tycho.Model
---@param work bench.Workload
local function check_finite(model, work)
  local sum = model:forward(prompts_of(work, work.prompt), { last = true }):sum():item()
  assert(sum - sum == 0, "the logits are not finite")
end

---@param model tycho.Model
---@param work bench.Workload
---@return bench.Rate
local function rate_of(model, work)
  tycho.scope(check_finite, model, work)
  if work.tokens > 0 and work.cached == 0 then
    return decode(model, work)
  end
  local capacity = work.cached + work.prompt + work.tokens
  return tycho.with(model:new_cache({ batch = work.batch, capacity = capacity }), function(cache)
    if work.cached > 0 then
      model:forward(prompts_of(work, work.cached), { cache = cache, last = true }):free()
    end
    return (work.tokens > 0 and decode or prefill)(model, work, cache)
  end)
end

return rate_of
