-- Runs each case at its usual size and at ten times that, and exits with 1 if time or memory grows out of step.
--
--   scripts/run bench/limits.lua [TEXT]   only the cases with TEXT in their title
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local ffi = require("ffi")
local scratch = require("limits.scratch")
local tycho = require("tycho")

ffi.cdef("int malloc_trim(size_t pad);")

---@class bench.Growth
---@field title string
---@field usual integer
---@field prepare fun(size: integer): function gives the work to measure, which is done once

-- Work that is quadratic grows 100 times. Work in step grows more than 10, once its data has outgrown the caches
-- or a table has doubled. Memory below the floor is lost in the allocators' own steps.
local MAX_TIME_GROWTH, MAX_MEMORY_GROWTH, MEMORY_FLOOR = 30, 20, 4 * 2 ^ 20
local ROUNDS = 3
local ROW = "%-46s %9s %9s %9s %7s %8s %8s %7s  %s"

local device = tycho.device()

---@param field string
---@return number? bytes
local function process_memory(field)
  for line in io.lines("/proc/self/status") do
    local kibibytes = line:match("^" .. field .. ":%s*(%d+)")
    if kibibytes then
      return kibibytes * 1024
    end
  end
end

---@return boolean whether the kernel can
local function restart_peak()
  local file = io.open("/proc/self/clear_refs", "w")
  return file ~= nil and file:write("5") ~= nil and file:close() == true
end

local function collect()
  jit.flush() -- a trace can hold the arrays of an earlier case
  collectgarbage()
  collectgarbage()
  device:synchronize()
end

local SWEEP_BYTES, CACHE_LINE = 2 ^ 27, 64
local sweep = ffi.new("uint8_t[?]", SWEEP_BYTES)

--- Otherwise only the usual size would find its data in the processor's caches.
local function empty_caches()
  for i = 0, SWEEP_BYTES - 1, CACHE_LINE do
    sweep[i] = sweep[i] + 1
  end
end

--- The processor time of all threads, and how far the process and a GPU's pool grow at their peak.
---@param case bench.Growth
---@param size integer
---@return { time: number, memory: number? }
local function measure(case, size)
  collect()
  tycho.memory.trim()
  tycho.memory.trim({ pinned = true })
  local work = case.prepare(size)
  collect()
  ffi.C.malloc_trim(0)
  empty_caches()
  local resident, pool = restart_peak() and process_memory("VmHWM"), tycho.memory.stats()
  local start = os.clock()
  work()
  device:synchronize()
  local time = os.clock() - start
  local on_gpu = device.kind == "cpu" and 0 or tycho.memory.stats().peak - pool.peak
  return { time = time, memory = resident and process_memory("VmHWM") - resident + on_gpu or nil }
end

--- Noise only adds time, and memory that an allocator kept only hides a need.
---@param best { time: number, memory: number? }?
---@param sample { time: number, memory: number? }
---@return { time: number, memory: number? }
local function combine(best, sample)
  best = best or sample
  return { time = math.min(best.time, sample.time), memory = best.memory and math.max(best.memory, sample.memory) }
end

---@param format string
---@param value number?
---@param unit number
---@return string
local function cell(format, value, unit)
  return value and format:format(value / unit) or "-"
end

---@param case bench.Growth
---@return boolean met
local function run(case)
  local usual, large
  for _ = 1, ROUNDS do
    usual = combine(usual, measure(case, case.usual))
  end
  for _ = 1, ROUNDS do
    large = combine(large, measure(case, 10 * case.usual))
    if large.time <= MAX_TIME_GROWTH * usual.time then
      break
    end
  end
  local time_growth = large.time / usual.time
  local memory_growth = usual.memory and large.memory / math.max(usual.memory, MEMORY_FLOOR)
  local met = time_growth <= MAX_TIME_GROWTH and (memory_growth or 0) <= MAX_MEMORY_GROWTH
  print(ROW:format(case.title, case.usual, cell("%.1f", usual.time, 1e-3), cell("%.1f", large.time, 1e-3),
    cell("%.1fx", time_growth, 1), cell("%.1f", usual.memory, 2 ^ 20), cell("%.1f", large.memory, 2 ^ 20),
    cell("%.1fx", memory_growth, 1), met and "ok" or "MISSED"))
  io.stdout:flush()
  return met
end

print(("%s: at ten times the size, at most %dx the time and %dx the memory"):format(device, MAX_TIME_GROWTH,
  MAX_MEMORY_GROWTH))
if not (restart_peak() and process_memory("VmHWM")) then
  print("Memory is not judged: this kernel cannot restart a process's peak.")
end
print(ROW:format("", "usual", "ms", "ms at 10", "", "MiB", "at 10", "", ""))
local ran, missed = 0, 0
for _, family in ipairs({ "files", "texts", "arrays", "streams" }) do
  for _, case in ipairs(require("limits." .. family)) do
    if case.title:find(arg[1] or "", 1, true) then
      ran, missed = ran + 1, missed + (scratch.during(run, case) and 0 or 1)
    end
  end
end
print(("%d of %d cases missed"):format(missed, ran))
os.exit(ran > 0 and missed == 0 and 0 or 1, true)
