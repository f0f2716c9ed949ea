-- Times attention as the scheduler calls it, in a graph and on shuffled pages, against the rate at which the device
-- sums an array. Exits with 1 if a GPU misses its target.
--
--   scripts/run bench/paged_attention.lua [PATTERN] [SEED]   only the rows that match
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../?.lua;%s"):format(folder, folder, package.path)

local timing = require("timing")
local tycho = require("tycho")

local PATTERN, random = arg[1] or "", require("spec.support.random")(tonumber(arg[2]) or 1)
local IS_GPU = tycho.device().kind == "cuda"
local HEADS, KV_HEADS, PAGE_SIZE, LAYERS = 32, 8, 32, 4
local LEAST_SHARE, ROUNDS, SAMPLE_MICROSECONDS, CPU_SHRINKS_BY = 0.85, 5, 4000, 32

---@class bench.PagedStep
---@field sequences integer
---@field keys integer[] the fewest and the most of a sequence
---@field idle? number the share of the slots that hold no sequence
---@field longest? integer the keys of one more sequence
---@field chunks? integer[] how many chunks of prompts the step also has, their tokens, and their keys

---@type bench.PagedStep[]
local STEPS = {
  { sequences = 128, keys = { 32, 2080 } },
  { sequences = 512, keys = { 128, 256 } },
  { sequences = 2048, keys = { 128, 256 } },
  { sequences = 1024, keys = { 128, 256 }, idle = 0.25 },
  { sequences = 128, keys = { 800, 1200 }, longest = 30000 },
  { sequences = 1024, keys = { 128, 256 }, chunks = { 8, 128, 128 } },
  { sequences = 256, keys = { 32, 2080 }, chunks = { 1, 512, 1024 } },
}

---@param step bench.PagedStep
---@return integer[] lengths, integer[] offsets
local function draw_sequences(step)
  local lengths, offsets = {}, { 0 }
  local function add(tokens, keys)
    lengths[#lengths + 1], offsets[#offsets + 1] = keys, offsets[#offsets] + tokens
  end
  for _ = 1, step.sequences / (IS_GPU and 1 or CPU_SHRINKS_BY) do
    add(1, random:unit() < (step.idle or 0) and 0 or random:integer(unpack(step.keys)))
  end
  if step.longest then
    add(1, step.longest)
  end
  for _ = 1, step.chunks and step.chunks[1] or 0 do
    add(step.chunks[2], step.chunks[3])
  end
  return lengths, offsets
end

--- As in the scheduler, a list has room for 512 keys times a power of four.
---@param lengths integer[]
---@return integer[][] lists, integer pages
local function deal_pages(lengths)
  local capacity, pages, lists = 512, {}, {}
  for _, length in ipairs(lengths) do
    while capacity < length do
      capacity = 4 * capacity
    end
    for _ = 1, math.ceil(length / PAGE_SIZE) do
      pages[#pages + 1] = #pages
    end
  end
  local count = #random:shuffle(pages)
  for i, length in ipairs(lengths) do
    lists[i] = {}
    for at = 1, capacity / PAGE_SIZE do
      lists[i][at] = (at - 1) * PAGE_SIZE < length and table.remove(pages) or -1
    end
  end
  return lists, count
end

---@param work function
---@return number microseconds
local function time(work)
  timing.loop(1, work)
  local calls, samples = math.ceil(SAMPLE_MICROSECONDS / select(2, timing.loop(1, work))), {}
  for round = 1, ROUNDS do
    samples[round] = select(2, timing.loop(calls, work))
  end
  return timing.median(samples) --[[@as number]]
end

---@param step bench.PagedStep
---@param size integer
---@return number microseconds, number invariant_microseconds, integer bytes
local function measure(step, size)
  local lengths, offsets = draw_sequences(step)
  local lists, pages = deal_pages(lengths)
  local q = tycho.randn(step.chunks and { offsets[#offsets], HEADS, size } or { #lengths, 1, HEADS, size }, "bfloat16")
  local caches = tycho.randn({ LAYERS, 2, pages, PAGE_SIZE, KV_HEADS, size }, "bfloat16")
  local length = tycho.array(lengths, "int32")
  local options = { causal = true, length = length, pages = tycho.array(lists, "int32"), out = q:clone() }
  options.offsets = step.chunks and tycho.array(offsets, "int32")
  local function time_layers()
    local graph = tycho.capture(function()
      for layer = 0, LAYERS - 1 do
        q:attention(caches:at(layer, 0), caches:at(layer, 1), options)
      end
    end)
    return time(function()
      graph:launch()
    end) / LAYERS
  end
  local bytes = 2 * q.nbytes + length:sum():item() * caches.nbytes / (LAYERS * pages * PAGE_SIZE)
  return time_layers(), tycho.Stream({ batch_invariant = true }):use(time_layers), bytes
end

---@param step bench.PagedStep
---@param size integer
local function title_of(step, size)
  return ("size %d, %d x %d to %d keys"):format(size, step.sequences, unpack(step.keys))
    .. (step.idle and (", %d%% idle"):format(100 * step.idle) or "")
    .. (step.longest and (", one of %d"):format(step.longest) or "")
    .. (step.chunks and (", chunks %d x %d on %d"):format(unpack(step.chunks)) or "")
end

local bandwidth = tycho.scope(function()
  local x = tycho.randn({ 2 ^ 29 / (IS_GPU and 1 or CPU_SHRINKS_BY) })
  return x.nbytes / time(function()
    x:sum():free()
  end)
end)

print(("%s sums %.0f GB/s. %d heads on %d"):format(tycho.device().name, bandwidth / 1e3, HEADS, KV_HEADS))
print(("%-60s %9s %7s %6s %16s"):format("step", "us", "GB/s", "share", "batch-invariant"))
local count, missed = 0, 0
for _, size in ipairs({ 128, 64 }) do
  for _, step in ipairs(STEPS) do
    local title = title_of(step, size)
    if title:find(PATTERN) then
      local usual, invariant, bytes = tycho.scope(measure, step, size)
      local share = bytes / usual / bandwidth
      local is_missed = IS_GPU and share < LEAST_SHARE
      count, missed = count + 1, missed + (is_missed and 1 or 0)
      print(("%-60s %9.1f %7.0f %5.0f%% %+15.0f%%%s"):format(title, usual, bytes / usual / 1e3, 100 * share,
        100 * (invariant / usual - 1), is_missed and " <" or ""))
      io.stdout:flush()
    end
  end
end
assert(count > 0, "no row matches " .. PATTERN)
print(("%d below the target, which is %.0f%% on a GPU"):format(missed, 100 * LEAST_SHARE))
os.exit(missed == 0 and 0 or 1, true)
