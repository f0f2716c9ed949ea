-- What the scheduler's rows share: random prompts, schedulers, and timing some requests.
local descriptors = require("spec.support.descriptors")
local generator = require("bench.scheduler.generator")
local timing = require("timing")
local tycho = require("tycho")

local work = {}

local random = generator(1)

--- No two share a prefix.
---@param model tycho.Model
---@param length integer
---@return integer[]
function work.prompt(model, length)
  local ids = {}
  for i = 1, length do
    ids[i] = random(0, model.vocabulary - 1)
  end
  return ids
end

--- Calls `fn` with a scheduler whose cache holds that many tokens, and frees it.
---@param model tycho.Model
---@param run bench.SchedulerRun
---@param tokens integer
---@param options table
---@param fn fun(scheduler: tycho.Scheduler): ...
---@return any ...
function work.with_scheduler(model, run, tokens, options, fn)
  tokens = run.warm and math.min(tokens, 2 ^ 15) or tokens
  options.cache_bytes = tokens * tycho.with(model:new_cache({ capacity = 1 }), function(cache)
    return cache.nbytes
  end)
  for name, value in pairs(run.options) do
    options[name] = value
  end
  return tycho.with(model:scheduler(options), fn)
end

--- Sleeps until a poll would make progress.
---@param scheduler tycho.Scheduler
function work.sleep_on(scheduler)
  assert(descriptors.readable(scheduler.fd, 60000), "the scheduler stands still")
end

---@param call function
---@return number
function work.seconds(call)
  return select(2, timing.loop(1, call)) / 1e6
end

--- Submits requests with new prompts, and runs until all have ended.
---@param model tycho.Model
---@param scheduler tycho.Scheduler
---@param lengths { [1]: integer, [2]: integer }[] of each prompt and its reply
---@return number seconds
function work.serve(model, scheduler, lengths)
  local prompts, requests = {}, {}
  for i, pair in ipairs(lengths) do
    prompts[i] = work.prompt(model, pair[1])
  end
  local seconds = work.seconds(function()
    for i, pair in ipairs(lengths) do
      requests[i] = scheduler:submit(prompts[i], { max_tokens = pair[2], ignore_eos = true })
    end
    scheduler:run()
  end)
  for i, request in ipairs(requests) do
    assert(#request.ids == lengths[i][2], request.error or "a reply ended early")
  end
  return seconds
end

---@param count integer
---@param prompt integer
---@param reply integer
---@return { [1]: integer, [2]: integer }[]
function work.alike(count, prompt, reply)
  local lengths = {}
  for i = 1, count do
    lengths[i] = { prompt, reply }
  end
  return lengths
end

--- The median of that many results, after one that warms up. Nothing for a run that only warms up.
---@param run bench.SchedulerRun
---@param samples integer
---@param sample fun(): number
---@return number?
function work.median(run, samples, sample)
  local results = {}
  sample()
  for i = 1, run.warm and 0 or samples do
    results[i] = sample()
  end
  return timing.median(results)
end

return work
