-- How long a scheduler keeps its host, and a request, waiting.
local timing = require("timing")
local work = require("scheduler.work")

local latency = {}

local LONG_PROMPT, PREFIX, AFTER_PREFIX = 8192, 4096, 32

--- Seven requests decode, half of them sampling, and an eighth with a long prompt joins them. The host sleeps on the
--- descriptor, so every poll that is timed has work to do.
---@param model tycho.Model
---@param scheduler tycho.Scheduler
---@param length integer of that prompt
---@param times number[] gets the milliseconds of each poll
---@return number ms of submitting that prompt
local function converse(model, scheduler, length, times)
  local long, submitting, requests = work.prompt(model, length), 0, {}
  for i = 1, 7 do
    local options = { max_tokens = 100 + 10 * i, ignore_eos = true, temperature = i % 2, top_p = 0.9, seed = i }
    requests[i] = scheduler:submit(work.prompt(model, 20 * i), options)
  end
  for turn = 1, math.huge do
    local start = timing.now()
    if turn == 20 then
      requests[8] = scheduler:submit(long, { max_tokens = 20, ignore_eos = true })
      submitting = timing.now() - start
    end
    work.sleep_on(scheduler)
    start = timing.now()
    local has_work = scheduler:poll()
    times[#times + 1] = (timing.now() - start) / 1e3
    if not has_work then
      break
    end
  end
  for _, request in ipairs(requests) do
    assert(request.reason == "max_tokens", request.error)
  end
  return submitting / 1e3
end

---@param model tycho.Model
---@param run bench.SchedulerRun
---@return number?, string?
function latency.poll(model, run)
  local is_gpu = model.device.kind == "cuda"
  local length = run.brief and not is_gpu and LONG_PROMPT / 8 or LONG_PROMPT
  model.context = math.max(model.context, 2 * LONG_PROMPT)
  return work.with_scheduler(model, run, 2 * LONG_PROMPT, { max_sequences = 8 }, function(scheduler)
    local times, submitting = {}, converse(model, scheduler, length, {})
    if run.warm then
      return
    end
    local captures = scheduler:stats().captures
    for _ = 1, is_gpu and 4 or 2 do
      submitting = converse(model, scheduler, length, times)
    end
    local median = timing.median(times)
    local note = ("median %.2f, most %.2f, of %d with %d captures; submitting %d ids takes %.2f")
      :format(median, times[#times], #times, scheduler:stats().captures - captures, length, submitting)
    return times[math.ceil(0.99 * #times)], note
  end)
end

---@param model tycho.Model
---@param run bench.SchedulerRun
---@return number?, string?
function latency.cached_prefix(model, run)
  return work.with_scheduler(model, run, 4 * PREFIX, {}, function(scheduler)
    local prefix
    local function first_token()
      local prompt = table.move(prefix, 1, PREFIX, 1, work.prompt(model, PREFIX + AFTER_PREFIX))
      return 1e3 * work.seconds(function()
        local request = scheduler:submit(prompt, { max_tokens = 1 })
        request:await()
        assert(request.ids[1], request.error)
      end)
    end
    local without = work.median(run, 3, function()
      prefix = work.prompt(model, PREFIX)
      return first_token()
    end)
    local with = work.median(run, 5, first_token)
    local note = "%.1f ms against %.1f, for %d tokens after %d"
    return with and without / with, with and note:format(with, without, AFTER_PREFIX, PREFIX)
  end)
end

return latency
