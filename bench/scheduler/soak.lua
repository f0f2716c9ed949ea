-- The soak: random requests through one small scheduler, each held against what `generate` gives it alone.
local ffi = require("ffi")
local generator = require("bench.scheduler.generator")
local pairs = require("tycho.pairs")
local tycho = require("tycho")

local MOST_IN_FLIGHT, STAGES = 24, 10

-- Requests are drawn from a pool, so that their references cost less than the soak itself.
local REQUESTS_PER_CASE, MOST_CASES = 4, 5000

-- From the middle of the soak on, memory may grow by this much and no more. Graphs and traces come and go.
local SLACK_KIB = { lua = 1024, pool = 256, resident = 16384 }

local SCHEMA = { type = "array", items = { enum = { "a", "star", 7 } }, maxItems = 3 }

local BAD_REQUESTS = {
  { {}, {} },
  { { 1, 10 ^ 6 }, {} },
  { { { 1 }, { 2 } }, {} },
  { { 1 }, { max_tokens = -1 } },
  { { 1 }, { logit_bias = { [10 ^ 6] = 1 } } },
  { { 1 }, { schema = { pattern = "a" } } },
  { { 1 }, { hooks = {} } },
  { ("the star "):rep(200), {} },
}

---@param random bench.Random
---@param vocabulary integer
---@return table
local function random_options(random, vocabulary)
  local function sometimes(one_in, value)
    return random(1, one_in) == 1 and value or nil
  end
  local options = {
    max_tokens = random(0, 24),
    ignore_eos = sometimes(2, true),
    repetition_penalty = sometimes(5, 1.3),
    frequency_penalty = sometimes(10, 0.5),
    logit_bias = sometimes(8, { [random(0, vocabulary - 1)] = 4, [random(0, vocabulary - 1)] = -math.huge }),
    logprobs = sometimes(8, random(0, 3)),
    stop = sometimes(8, "e"),
  }
  if random(1, 3) > 1 then
    options.temperature, options.seed, options.choices = random(5, 20) / 10, random(0, 10 ^ 6), sometimes(10, 2)
    options.top_k, options.top_p, options.min_p = sometimes(3, random(1, 9)), sometimes(4, 0.9), sometimes(6, 0.05)
  end
  if random(1, 20) == 1 then
    options.schema, options.stop, options.max_tokens = SCHEMA, nil, 16
  end
  return options
end

--- Prompts begin with a part of one of a few stems, so that they share prefixes of every length.
---@param model tycho.Model
---@param random bench.Random
---@param count integer
---@return { prompt: integer[], options: table, expected?: table }[]
local function new_cases(model, random, count)
  local stems, cases = { {}, {}, {}, {} }, {}
  for _, stem in ipairs(stems) do
    for i = 1, 40 do
      stem[i] = random(0, model.vocabulary - 1)
    end
  end
  for i = 1, count do
    local prompt = { unpack(stems[random(1, #stems)], 1, random(0, 40)) }
    for _ = 1, random(1, 20) do
      prompt[#prompt + 1] = random(0, model.vocabulary - 1)
    end
    cases[i] = { prompt = prompt, options = random_options(random, model.vocabulary) }
  end
  return cases
end

---@param options table
---@param more table
---@return table
local function merged(options, more)
  for name, value in pairs(options) do
    more[name] = value
  end
  return more
end

--- Equal, or with `is_cut` a start of it, at any depth.
---@param actual any
---@param expected any
---@param is_cut boolean
---@return boolean
local function agrees(actual, expected, is_cut)
  if type(actual) ~= type(expected) then
    return false
  elseif type(actual) ~= "table" then
    return actual == (is_cut and type(actual) == "string" and expected:sub(1, #actual) or expected)
  end
  for key, value in pairs(actual) do
    if not agrees(value, expected[key], is_cut) then
      return false
    end
  end
  return is_cut or #actual == #expected
end

ffi.cdef("size_t __sanitizer_get_current_allocated_bytes(void);")

--- AddressSanitizer keeps freed memory resident on purpose, so there its count of the bytes in use stands in.
---@return integer
local function resident_kib()
  local is_sanitized, bytes = pcall(function()
    return tonumber(ffi.C.__sanitizer_get_current_allocated_bytes())
  end)
  if is_sanitized then
    return math.ceil(bytes / 1024)
  end
  local file = assert(io.open("/proc/self/status"))
  local kib = tonumber(file:read("*a"):match("VmRSS:%s*(%d+)"))
  file:close()
  return kib or 0
end

---@class bench.Soak
---@field scheduler tycho.Scheduler
---@field stream tycho.Stream
---@field random bench.Random
---@field cases table[]
---@field flying table[] each with its `request`, its `case` and the text that has been `read`
---@field polls integer
---@field report table
local Soak = {}
Soak.__index = Soak

function Soak:submit()
  local random, report = self.random, self.report
  report.requests = report.requests + 1
  if random(1, 20) == 1 then
    local accepted, problem = pcall(self.scheduler.submit, self.scheduler, unpack(BAD_REQUESTS[random(1, 8)]))
    report.refused = report.refused + 1
    if accepted or not tostring(problem):find("tycho: ") then
      report.problem = report.problem or "a bad request was not refused"
    end
    return
  end
  local entry, fate = { case = self.cases[random(1, #self.cases)], read = "" }, random(1, 20)
  local options, left = merged(entry.case.options, {}), random(1, 10)
  entry.cancel_at = fate <= 2 and self.polls + random(0, 30) or nil
  options.on_token = fate == 3 and function()
    left, entry.fails = left - 1, left <= 1
    assert(left > 0, "the callback failed")
  end or nil
  entry.request = self.scheduler:submit(entry.case.prompt, options)
  table.insert(self.flying, entry)
end

---@param entry table of a request that is done
function Soak:judge(entry)
  local request, expected, report = entry.request, entry.case.expected, self.report
  local is_cut = entry.fails or entry.is_cancelled or false
  local outcome = entry.fails and "failed" or entry.is_cancelled and "cancelled" or "whole"
  local function check(what, is_right)
    local message = "the %s of a %s request is wrong; its prompt is %s, and its error %s"
    report.problem = report.problem
      or not is_right and message:format(what, outcome, table.concat(entry.case.prompt, " "), request.error) or nil
  end
  check("list of ids", agrees(request.ids, expected[2], is_cut))
  check("text", agrees(request.text, expected[1], is_cut))
  check("text that was read", entry.read == (entry.case.options.choices and request.text[1] or request.text))
  check("reason", is_cut or agrees(request.reason, expected[3], false))
  check("error", (request.error ~= nil) == (entry.fails or false))
  check("list of log-probabilities", agrees(request.logprobs, expected[4], is_cut))
  check("list of alternatives", agrees(request.alternatives, expected[5], is_cut))
  report[outcome] = report[outcome] + 1
end

function Soak:turn()
  self.polls = self.polls + 1
  local steps = self.scheduler:stats().steps
  repeat -- until there is another step, so that the device's speed has little say in what happens
    local has_work = self.scheduler:poll()
    self.stream:synchronize()
  until not has_work or self.scheduler:stats().steps > steps
  for i = #self.flying, 1, -1 do
    local entry = self.flying[i]
    if not entry.request.done and self.polls >= (entry.cancel_at or math.huge) then
      entry.is_cancelled = true
      entry.request:cancel()
    end
    entry.read = entry.read .. entry.request:read()
    if entry.request.done then
      self:judge(table.remove(self.flying, i))
    end
  end
end

--- Lets the scheduler run empty, and notes the memory in use.
---@return table
function Soak:take_stock()
  while self.flying[1] or self.scheduler:poll() do
    self:turn()
  end
  collectgarbage()
  collectgarbage()
  local stats, report = self.scheduler:stats(), self.report
  if stats.used_tokens + stats.running + stats.waiting > 0 then
    report.problem = report.problem or "the idle scheduler still holds something"
  end
  report.preemptions, report.reused_tokens = stats.preemptions, stats.reused_tokens
  report.lua, report.resident = math.ceil(collectgarbage("count")), resident_kib()
  report.pool = math.ceil((tycho.memory.stats().in_use - stats.graph_bytes) / 1024)
  return merged(report, {})
end

---@param model tycho.Model with a tokenizer, and a context of 84 tokens or more
---@param requests integer
---@param seed integer
---@param show? fun(report: table) is called after each tenth
---@return table report with `problem` if there is one
local function soak(model, requests, seed, show)
  local random, stream = generator(seed), tycho.Stream({ device = model.device, batch_invariant = true })
  local cases = new_cases(model, random, math.min(math.ceil(requests / REQUESTS_PER_CASE), MOST_CASES))
  for _, case in ipairs(cases) do
    case.expected = { model:generate(case.prompt, merged(case.options, { stream = stream })) }
  end
  local cache_bytes = tycho.with(model:new_cache({ capacity = 128 }), function(cache)
    return cache.nbytes
  end)
  local scheduler = model:scheduler({
    max_sequences = 8, chunk_tokens = 24, page_size = 8, cache_bytes = cache_bytes, graph_bytes = 2 ^ 22,
    stream = stream,
  })
  local report = { requests = 0, whole = 0, cancelled = 0, failed = 0, refused = 0 }
  local self = { scheduler = scheduler, stream = stream, random = random, cases = cases, flying = {}, polls = 0 }
  self.report = report
  setmetatable(self, Soak)
  local stocks = {}
  for stage = 1, STAGES do
    while report.requests < requests * stage / STAGES do
      if #self.flying < MOST_IN_FLIGHT and random(1, 3) > 1 then
        self:submit()
      else
        self:turn()
      end
    end
    stocks[stage] = self:take_stock()
    if show then
      show(stocks[stage])
    end
  end
  scheduler:free()
  for name, slack in pairs(SLACK_KIB) do
    local growth = stocks[STAGES][name] - stocks[STAGES / 2][name]
    report.problem = report.problem or growth > slack and ("%s memory grew by %d KiB"):format(name, growth) or nil
  end
  return report
end

return soak
