-- `tycho.bench`: how long a function's work takes, with the host's share apart from the device's.
local checks = require("tycho.checks")
local core = require("tycho.core")
local scopes = require("tycho.scopes")
local text = require("tycho.text")

local api, math, table, tostring = core.api, math, table, tostring

local WARMUP_MS, BUDGET_MS = 50, 250
local SAMPLE_MS = 2 -- long beside the wait that ends a sample
local MOST_CALLS = 256 -- of a sample; a stream that is held takes only so many launches before it blocks the host
local FEWEST_SAMPLES, MOST_SAMPLES = 5, 50
local MAX_HEAD_START_MS, HOLD_ATTEMPTS = 100, 3

--- Milliseconds a call, over the samples.
---@class tycho.Spread
---@field median number
---@field p10 number
---@field p90 number
---@field min number
---@field max number

---@class tycho.Timing
---@field wall_ms tycho.Spread from an idle device until it is idle again
---@field host_ms tycho.Spread until the calls have returned
---@field device_ms tycho.Spread by the device's clock
---@field device_only boolean whether `device_ms` is free of waits for the host
---@field driver_allocations integer how often the device's pool had to grow during the samples
---@field samples integer
---@field calls integer in each sample
---@field device tycho.Device
local Timing = { __name = "Timing" }

---@param values number[]
---@return tycho.Spread
local function spread_of(values)
  table.sort(values)
  local function quantile(share)
    local whole, part = math.modf(share * (#values - 1))
    return values[whole + 1] * (1 - part) + (values[whole + 2] or 0) * part
  end
  return { median = quantile(0.5), p10 = quantile(0.1), p90 = quantile(0.9), min = values[1], max = values[#values] }
end

---@param title string
---@param spread tycho.Spread
---@return string
local function line_of(title, spread)
  local unit, figure = text.time_unit(spread.median)
  return ("%-6s %6s %s  (%s to %s)"):format(title, figure(spread.median), unit, figure(spread.p10), figure(spread.p90))
end

---@return string
function Timing:__tostring()
  checks.open("tostring", self, Timing)
  local title = "a call on %s: median (middle 80%%) of %d samples of %d"
  local lines = {
    title:format(tostring(self.device), self.samples, self.calls),
    line_of("wall", self.wall_ms),
    line_of("host", self.host_ms),
    line_of("device", self.device_ms),
  }
  if not self.device_only then
    lines[#lines + 1] = "The device time includes waits for the host: the function blocks, makes streams or is long."
  elseif self.host_ms.median > self.device_ms.median then
    lines[#lines + 1] = "The host sets the pace: a graph from tycho.capture is quicker to queue."
  end
  if self.driver_allocations > 0 then
    lines[#lines + 1] = "The pool grew meanwhile: pass `out`, or free temporaries with tycho.scope."
  end
  return table.concat(lines, "\n")
end

---@param fn function
---@param calls integer
local function repeat_call(fn, calls)
  for _ = 1, calls do
    fn()
  end
end

---@param device tycho.Device idle
---@param fn function
---@param calls integer
---@return number wall_ms, number host_ms for each call
local function time_by_host(device, fn, calls)
  local start = core.clock_ms()
  repeat_call(fn, calls)
  local queued = core.clock_ms()
  device:synchronize()
  return (core.clock_ms() - start) / calls, (queued - start) / calls
end

--- Nothing would wait for work on another device, and its time would look like none.
---@param stream tycho.Stream
---@param fn function
local function call_first(stream, fn)
  local timer = core.start_timer(stream, 0)
  fn()
  local _, _, elsewhere = core.stop_timer(timer)
  if elsewhere then
    local message = "fn queued its work on %s, but %s is being timed; pass `device`"
    checks.fail("argument", "bench", message, elsewhere, stream.device)
  end
end

--- The first call loads kernels and makes plans, so the estimate comes from later ones.
---@param stream tycho.Stream
---@param fn function
---@param count integer?
---@return number wall_ms of a call, roughly
local function warm_up(stream, fn, count)
  local device = stream.device
  call_first(stream, fn)
  device:synchronize()
  local calls, deadline = 1, core.clock_ms() + WARMUP_MS
  local wall_ms = time_by_host(device, fn, count and count - 1 or 1)
  while not count and core.clock_ms() < deadline do
    calls = wall_ms * calls < SAMPLE_MS and 2 * calls or calls
    wall_ms = time_by_host(device, fn, calls)
  end
  return wall_ms
end

--- With a head start, nil if the work cannot be held. One failure may be just a pause of the host.
---@param stream tycho.Stream
---@param fn function
---@param timing { samples: integer, calls: integer }
---@param head_start_ms number
---@return number[]?
local function time_by_device(stream, fn, timing, head_start_ms)
  local times, failures = {}, 0
  while #times < timing.samples do
    if failures == HOLD_ATTEMPTS or head_start_ms > MAX_HEAD_START_MS then
      return nil
    end
    local timer = core.start_timer(stream, math.min(head_start_ms * 4 ^ failures, MAX_HEAD_START_MS))
    repeat_call(fn, timing.calls)
    local ms, held = core.stop_timer(timer)
    failures = (held or head_start_ms == 0) and 0 or failures + 1
    times[#times + 1] = failures == 0 and ms / timing.calls or nil
  end
  return times
end

---@param value number
---@param least integer
---@param most integer
---@return integer
local function count_within(value, least, most)
  return math.max(least, math.min(math.ceil(value), most))
end

---@param fn function
---@param options tycho.BenchOptions
---@return tycho.Timing
local function measure(fn, options)
  local device, stream = api.device(), api.current_stream()
  local call_ms = warm_up(stream, fn, options.warmup)
  local calls = options.calls or count_within(SAMPLE_MS / call_ms, 1, MOST_CALLS)
  local samples = options.samples or count_within(BUDGET_MS / (call_ms * calls), FEWEST_SAMPLES, MOST_SAMPLES)
  local timing, wall, host = { device = device, calls = calls, samples = samples }, {}, {}

  local allocations = api.memory.stats().driver_allocations
  for i = 1, samples do
    wall[i], host[i] = time_by_host(device, fn, calls)
  end
  timing.driver_allocations = api.memory.stats().driver_allocations - allocations
  timing.wall_ms, timing.host_ms = spread_of(wall), spread_of(host)

  local held = time_by_device(stream, fn, timing, 1 + 2 * calls * timing.host_ms.median)
  timing.device_only = held ~= nil
  timing.device_ms = spread_of(held or time_by_device(stream, fn, timing, 0) --[=[@as number[]]=])
  return checks.instance(timing, Timing)
end

---@class tycho.BenchOptions: tycho.Place
---@field warmup? integer calls before the first sample, 2 or more; default: as many as fit in 50 ms
---@field calls? integer in each sample; default: enough for 2 ms, up to 256
---@field samples? integer default: enough for 250 ms, from 5 to 50

local OPTIONS = {
  calls = checks.integer(1),
  device = checks.any,
  samples = checks.integer(1),
  stream = checks.any,
  warmup = checks.integer(2),
}

--- Calls `fn` many times, and times the work that it queues on any streams of one device. Blocks.
---@param fn function
---@param options? tycho.BenchOptions
---@return tycho.Timing
local function bench(fn, options, ...)
  checks.no_more("bench", 2, ...)
  checks.libraries("bench")
  scopes.check_callable("bench", fn)
  options = checks.options("bench", options, OPTIONS)
  local stream, device = options.stream, api.device(options.device)
  checks.stream("bench", stream, options.device and device, "the device is")
  return (stream or device):use(measure, fn, options)
end

return bench
