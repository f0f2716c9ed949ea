-- The work that scheduler.lua times, and its targets.
local latency = require("scheduler.latency")
local throughput = require("scheduler.throughput")

---@class bench.SchedulerRun
---@field options table for every scheduler
---@field brief? boolean
---@field warm? boolean

---@class bench.SchedulerRow
---@field title string
---@field model string a folder of bench/shapes
---@field quantize? table
---@field measure fun(model: tycho.Model, run: bench.SchedulerRun): number?, string? the figure and a note
---@field format string
---@field must? number
---@field aim? number
---@field is_time? boolean less is better

local FLOAT8 = { format = "float8", group = 0, activations = "float8" }
local MS, SHARE, TIMES, RATE = "%.2f ms", "%.1f%%", "%.2fx", "%.0f/s"

---@param kind "cpu"|"cuda"
---@return bench.SchedulerRow[]
local function rows_for(kind)
  local rows, is_gpu = {}, kind == "cuda"
  local model, name = is_gpu and "Llama-3.2-1B" or "SmolLM2-135M", is_gpu and "1B" or "135M"
  local function add(title, measure, format, row)
    row.title, row.model, row.measure, row.format = name .. ", " .. title, model, measure, format
    rows[#rows + 1] = row
  end
  add("poll, 99th percentile", latency.poll, MS, { must = is_gpu and 1 or 2, aim = 0.3, is_time = true })
  add("one request, of generate's rate", throughput.one_request, SHARE, { must = 97 })
  add("schema, of the free rate", throughput.schema, SHARE, { must = 90 })
  add("batch invariance, most lost", throughput.invariance, SHARE, {})
  if is_gpu then
    add("512 requests, of fixed batches", throughput.mixed_lengths, TIMES, { must = 2, aim = 3 })
    model, name = "Llama-3.1-8B", "8B"
    add("first token after a cached prefix", latency.cached_prefix, TIMES, { must = 10 })
    add("128 sequences, 32 in, 2,048 out", throughput.long_replies, RATE, { must = 8500, aim = 10500 })
    add("float8, saturated, 128 in and out", throughput.saturated, RATE,
      { must = 20000, aim = 30000, quantize = FLOAT8 })
  end
  return rows
end

return rows_for
