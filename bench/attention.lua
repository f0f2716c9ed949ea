-- Times attention beside PyTorch's backends on shapes that a seed draws, and exits with 1 if a target is missed.
--
--   scripts/run bench/attention.lua [PATTERN] [SEED]   only the rows that match
--
-- The last column is cuDNN's first call with each shape, in which it makes a plan. The ratios leave that out.
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../?.lua;%s"):format(folder, folder, package.path)

local Peers = require("peers")
local json = require("dkjson")
local timing = require("timing")
local tycho = require("tycho")

local PATTERN, random = arg[1] or "", require("spec.support.random")(tonumber(arg[2]) or 1)
local ROUNDS, SAMPLE_MICROSECONDS = 5, 4000
local BACKENDS = { "cuDNN", "Flash-2", "efficient" }

---@class bench.AttentionRow
---@field kind string
---@field sequences integer
---@field queries integer
---@field keys integer
---@field heads integer
---@field kv_heads integer
---@field size integer
---@field dtype string
---@field causal? boolean
---@field masked? boolean
---@field biased? boolean it has a mask of floats for each head, which the sequences share
---@field without_tma? boolean the keys lie in reverse order, which leaves them to the kernel that serves sm_80

---@type bench.AttentionRow[]
local rows = {}

local function between(low, high)
  return math.floor(low * (high / low) ^ random:unit())
end

---@param heads integer[] heads, KV heads and size
local function add(kind, sequences, queries, keys, heads, row)
  row = row or {}
  row.kind, row.sequences, row.queries, row.keys = kind, sequences, queries, keys or queries
  row.heads, row.kv_heads, row.size, row.dtype = heads[1], heads[2], heads[3], row.dtype or "bfloat16"
  rows[#rows + 1] = row
end

for _, heads in ipairs({ { 32, 8, 64 }, { 32, 32, 80 }, { 32, 32, 96 }, { 32, 8, 128 }, { 8, 4, 256 } }) do
  for _, least in ipairs({ 512, 2048, 8192 }) do
    add("prompt", 1, between(least, 4 * least), nil, heads, { causal = true })
  end
end
for _, heads in ipairs({ { 12, 12, 64 }, { 32, 8, 128 }, { 16, 8, 256 } }) do
  add("prompts", between(4, 16), between(512, 2048), nil, heads, { causal = true })
  add("encoder", between(16, 96), between(128, 768), nil, heads)
  add("few queries", 1, between(2, 16), between(4096, 32768), heads)
  add("one query", between(32, 128), 1, between(500, 3000), heads)
  add("float32", between(2, 12), between(512, 2048), nil, { heads[1], heads[1], heads[3] },
    { causal = true, dtype = "float32" })
  add("mask", between(2, 8), 8 * between(64, 256), nil, { heads[1], heads[1], heads[3] }, { masked = true })
  add("without TMA", 1, between(2048, 16384), nil, heads, { causal = true, without_tma = true })
end
for _, heads in ipairs({ { 12, 12, 64 }, { 32, 32, 128 } }) do
  add("float mask", between(2, 8), 8 * between(128, 384), nil, heads, { biased = true })
end

local peers = Peers.start(folder .. "/attention.py", tostring(tycho.device()))
assert(peers:has("torch"), "the benchmark needs PyTorch in python3")

---@param row bench.AttentionRow
---@return fun(calls: integer): number microseconds
local function own_sampler(row)
  local q = tycho.randn({ row.sequences, row.queries, row.heads, row.size }, row.dtype)
  local function cache()
    local x = tycho.randn({ row.sequences, row.keys, row.kv_heads, row.size }, row.dtype)
    return row.without_tma and x:at(":", "::-1") or x
  end
  local k, v = cache(), cache()
  local options = { causal = row.causal, mask = row.masked and tycho.rand({ row.queries, row.keys }):gt(0.3) or nil }
  if row.biased then
    options.mask = tycho.randn({ row.heads, row.queries, row.keys }, row.dtype)
  end
  local function work()
    q:attention(k, v, options):free()
  end
  return function(calls)
    return (select(2, timing.loop(calls, work)))
  end
end

--- All take turns. Each first warms up, which also takes the card over from the other process.
---@param row bench.AttentionRow
---@return table<string, number> medians, table<string, number> first_calls microseconds
local function measure(row)
  peers:ask("prepare " .. json.encode(row))
  local samplers, firsts, samples, calls = { Tycho = own_sampler(row) }, {}, {}, {}
  for _, name in ipairs(BACKENDS) do
    -- Where Flash-2 applies, the third is far slower.
    if name ~= "efficient" or row.masked or row.biased or row.dtype == "float32" then
      samplers[name] = function(count)
        return tonumber(peers:ask(("time %s %d"):format(name, count))) or math.huge
      end
    end
  end
  for name, sample in pairs(samplers) do
    local first = sample(1)
    if first < math.huge then -- or the backend does not take the shape
      firsts[name] = first
      samples[name], calls[name] = {}, math.ceil(SAMPLE_MICROSECONDS / sample(2))
    end
  end
  for _ = 1, ROUNDS do
    for name, list in pairs(samples) do
      samplers[name](math.ceil(calls[name] / 8))
      list[#list + 1] = samplers[name](calls[name])
    end
  end
  local medians = {}
  for name, list in pairs(samples) do
    medians[name] = timing.median(list)
  end
  return medians, firsts
end

local function cell(value)
  return value and ("%.1f"):format(value) or "-"
end

local LINE = "%-52s %9s %9s %9s %9s %6s %9s"
print(("%s, %s. Microseconds, and the ratio to the quickest peer"):format(tycho.device().name, peers.versions))
print(LINE:format("sequences x queries x keys, heads on KV heads x size", "Tycho", BACKENDS[1], BACKENDS[2],
  BACKENDS[3], "ratio", "plan, ms"))
local count, logarithms, missed = 0, 0, 0
for _, row in ipairs(rows) do
  local title = ("%s, %d x %d x %d, %d on %d x %d"):format(row.kind, row.sequences, row.queries, row.keys, row.heads,
    row.kv_heads, row.size)
  if title:find(PATTERN) then
    local times, firsts = tycho.scope(measure, row)
    local best = math.huge
    for _, name in ipairs(row.without_tma and { "Flash-2" } or BACKENDS) do
      best = math.min(best, times[name] or best)
    end
    local ratio = best / times.Tycho
    local is_missed = ratio < (row.without_tma and 1 or 0.95)
    count, logarithms, missed = count + 1, logarithms + math.log(ratio), missed + (is_missed and 1 or 0)
    print(LINE:format(title, cell(times.Tycho), cell(times.cuDNN), cell(times["Flash-2"]), cell(times.efficient),
      ("%.2f"):format(ratio), cell(firsts.cuDNN and (firsts.cuDNN - times.cuDNN) / 1e3)) .. (is_missed and " <" or ""))
    io.stdout:flush()
  end
end
peers:stop()
assert(count > 0, "no row matches " .. PATTERN)
print(("geometric mean of %d: %.2f"):format(count, math.exp(logarithms / count)))
print(("%d below the target, which is 0.95, or without TMA 1 against Flash-2"):format(missed))
os.exit(missed == 0 and 0 or 1, true)
