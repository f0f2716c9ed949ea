-- A scheduler's rates. Each counts the replies' tokens, and its time includes the prompts.
local generator = require("bench.scheduler.generator")
local timing = require("timing")
local word_tokenizer = require("decode.word_tokenizer")
local work = require("scheduler.work")

local throughput = {}

local SCHEMA = {
  type = "array",
  minItems = 4,
  items = {
    type = "object",
    properties = {
      name = { type = "string", maxLength = 40 },
      age = { type = "integer", minimum = 0, maximum = 120 },
      kind = { enum = { "cat", "dog", "heron" } },
      tags = { type = "array", items = { type = "string", maxLength = 20 }, maxItems = 3 },
    },
    required = { "name", "age", "kind", "tags" },
  },
}

---@param model tycho.Model
---@return integer tokens of a reply that is timed alone
local function reply_length(model)
  return model.device.kind == "cuda" and 256 or 64
end

---@param model tycho.Model
---@param run bench.SchedulerRun
---@return number?, string?
function throughput.one_request(model, run)
  local tokens = reply_length(model)
  local alone = work.median(run, 3, function()
    local prompt = work.prompt(model, 32)
    return tokens / work.seconds(function()
      model:generate(prompt, { max_tokens = tokens, ignore_eos = true })
    end)
  end)
  local scheduled = work.with_scheduler(model, run, 8192, {}, function(scheduler)
    return work.median(run, 3, function()
      return tokens / work.serve(model, scheduler, work.alike(1, 32, tokens))
    end)
  end)
  return alone and 100 * scheduled / alone, alone and ("%.0f tokens/s against %.0f"):format(scheduled, alone)
end

--- The lower of the shares for one request and for many. A reply that has ended is followed by another, so that both
--- sides have as many running.
---@param model tycho.Model
---@param run bench.SchedulerRun
---@return number?, string?
function throughput.schema(model, run)
  local tokenizer, shares, notes = word_tokenizer(model.vocabulary), {}, {}
  local function rate(scheduler, count, schema)
    local requests, goal = {}, scheduler:stats().generated_tokens + count * reply_length(model)
    local function start(i)
      local options = { max_tokens = 512, temperature = 1, schema = schema, ignore_eos = true }
      requests[i] = scheduler:submit(work.prompt(model, 8), options)
    end
    local seconds = work.seconds(function()
      repeat
        for i = 1, count do
          if not requests[i] or requests[i].done then
            assert(not (requests[i] or {}).error, (requests[i] or {}).error)
            start(i)
          end
        end
        work.sleep_on(scheduler)
        scheduler:poll()
      until scheduler:stats().generated_tokens >= goal
    end)
    for _, request in ipairs(requests) do
      request:cancel()
    end
    scheduler:run()
    return count * reply_length(model) / seconds
  end
  model.tokenizer = tokenizer
  work.with_scheduler(model, run, 32768, {}, function(scheduler)
    for i, count in ipairs({ 1, model.device.kind == "cuda" and 32 or 4 }) do
      local free = work.median(run, 1, function() return rate(scheduler, count) end)
      local bound = work.median(run, 1, function() return rate(scheduler, count, SCHEMA) end)
      shares[i] = free and 100 * bound / free
      notes[i] = free and ("%d at once: %.0f tokens/s against %.0f"):format(count, bound, free)
    end
  end)
  model.tokenizer = nil
  return shares[1] and math.min(unpack(shares)), table.concat(notes, "; ")
end

--- The share of the rate that batch invariance costs: for one request, for many, and for a prompt.
---@param model tycho.Model
---@param run bench.SchedulerRun
---@return number?, string?
function throughput.invariance(model, run)
  local is_gpu, most, notes = model.device.kind == "cuda", -math.huge, {}
  local seconds = { [false] = {}, [true] = {} }
  local loads = is_gpu and { { 1, 32, 128 }, { 64, 32, 128 }, { 1, 4096, 1 } }
    or { { 1, 32, 64 }, { 8, 8, 32 }, { 1, 512, 1 } }
  for _, is_invariant in ipairs({ false, true }) do
    work.with_scheduler(model, run, 16384, { batch_invariant = is_invariant }, function(scheduler)
      for i, load in ipairs(loads) do
        seconds[is_invariant][i] = work.median(run, is_gpu and 1 or 3, function()
          return work.serve(model, scheduler, work.alike(unpack(load)))
        end)
      end
    end)
  end
  for i, load in ipairs(run.warm and {} or loads) do
    local lost = 100 * (1 - seconds[false][i] / seconds[true][i])
    most, notes[i] = math.max(most, lost), ("%d x %d in, %d out: %.1f%%"):format(load[1], load[2], load[3], lost)
  end
  return notes[1] and most, table.concat(notes, "; ")
end

--- Each batch runs until its longest reply has ended.
---@param model tycho.Model
---@param lengths { [1]: integer, [2]: integer }[]
---@return number seconds
local function fixed_batch(model, lengths)
  local prompts, left, longest = {}, {}, 0
  for i, pair in ipairs(lengths) do
    prompts[i], left[i], longest = work.prompt(model, pair[1]), pair[2], math.max(longest, pair[2])
  end
  local function on_token(_, _, prompt)
    left[prompt] = left[prompt] - 1
    return left[prompt] > 0
  end
  return work.seconds(function()
    model:generate(prompts, { max_tokens = longest, ignore_eos = true, on_token = on_token })
  end)
end

---@param model tycho.Model
---@param run bench.SchedulerRun
---@return number?, string?
function throughput.mixed_lengths(model, run)
  local random, lengths, short, tokens = generator(2), {}, {}, 0
  for i = 1, 512 do
    lengths[i] = { random(50, 1000), random(50, 1000) }
    short[i], tokens = i <= 300 and { i <= 8 and 1000 or 16, i % 24 + 1 } or nil, tokens + lengths[i][2]
  end
  local scheduled = work.with_scheduler(model, run, 2 ^ 19, { max_sequences = 512 }, function(scheduler)
    work.serve(model, scheduler, short)
    return not run.warm and work.serve(model, scheduler, lengths)
  end)
  fixed_batch(model, { unpack(short, 1, 64) })
  if not scheduled then
    return
  end
  local batches, fixed = run.brief and 1 or 8, 0
  for batch = 1, batches do
    fixed = fixed + fixed_batch(model, { unpack(lengths, 64 * batch - 63, 64 * batch) }) * 8 / batches
  end
  local note = "%.0f tokens/s against %.0f through this version's generate, from %d of its 8 batches"
  return fixed / scheduled, note:format(tokens / scheduled, tokens / fixed, batches)
end

--- A step's time grows in a line with the length, so the sample is the steps around the middle.
---@param model tycho.Model
---@param run bench.SchedulerRun
---@return number?, string?
function throughput.long_replies(model, run)
  local count, prompt, reply, sample = 128, 32, 2048, 64
  return work.with_scheduler(model, run, count * (prompt + reply + 128), { max_sequences = count }, function(scheduler)
    work.serve(model, scheduler, work.alike(count, prompt, 4))
    work.serve(model, scheduler, { { reply + prompt, 2 }, { reply / 2, 4 }, unpack(work.alike(count - 2, 2, 4)) })
    if run.warm then
      return
    elseif not run.brief then
      return count * reply / work.serve(model, scheduler, work.alike(count, prompt, reply))
    end
    for _ = 1, count do
      scheduler:submit(work.prompt(model, reply / 2 - sample), { max_tokens = reply, ignore_eos = true })
    end
    local function poll_while(goes_on)
      while scheduler:poll() and goes_on(scheduler:stats()) do
        work.sleep_on(scheduler)
      end
    end
    poll_while(function(stats) return stats.waiting > 0 end)
    local first = scheduler:stats().steps + 8
    poll_while(function(stats) return stats.steps < first end)
    local start = timing.now()
    poll_while(function(stats) return stats.steps < first + sample end)
    local steps = scheduler:stats().steps - first
    return count * steps * 1e6 / (timing.now() - start), ("from %d steps around the middle"):format(steps)
  end)
end

---@param model tycho.Model
---@param run bench.SchedulerRun
---@return number?, string?
function throughput.saturated(model, run)
  local running, length = run.options.max_sequences or 1024, 128
  local options = { max_sequences = running, chunk_tokens = 4096 }
  return work.with_scheduler(model, run, running * (2 * length + 64), options, function(scheduler)
    work.serve(model, scheduler, (run.brief or run.warm) and work.alike(running, 8, 4)
      or work.alike(running, length, length))
    local count = (run.brief and 1 or 4) * running
    return not run.warm and count * length / work.serve(model, scheduler, work.alike(count, length, length)) or nil,
      ("%d requests, %d at once"):format(count, running)
  end)
end

return throughput
