-- Times every operation of spec/ops/cases beside PyTorch at three sizes, and exits with 1 if a target is missed.
--
--   scripts/run bench/operations.lua [PATTERN] [SEED]   only the rows that match; the seed moves the shapes
--
-- Each call makes a new result, which is then freed. On the CPU both sides get OPENBLAS_NUM_THREADS threads.
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../?.lua;%s"):format(folder, folder, package.path)

local Peers = require("peers")
local arguments = require("spec.ops.harness.arguments")
local cases = require("spec.ops.cases")
local json = require("dkjson")
local random = require("spec.support.random")
local sizes = require("spec.ops.harness.sizes")
local timing = require("timing")
local tycho = require("tycho")

local PATTERN, SEED = arg[1] or "", tonumber(arg[2]) or 1
local ROUNDS, SAMPLE_MICROSECONDS = 5, 2000
local TARGETS = {
  cuda = { sizes = { 2 ^ 12, 2 ^ 20, 2 ^ 26 }, least = 0.9, mean = 1.3 },
  cpu = { sizes = { 2 ^ 12, 2 ^ 18, 2 ^ 22 }, least = 0.5, mean = 1 },
}

local device = tycho.device()
local target = TARGETS[device.kind]
local peers = Peers.start(folder .. "/operations.py", tostring(device))
assert(peers:has("torch"), "the benchmark needs PyTorch in python3")

---@type table<string, tycho.Array>
local made = {}

--- Arrays with one description are made once, unless a call names two of them.
---@param description table
---@return tycho.Array
local function make_array(description)
  local shape, dtype, low, high = description.shape, description.dtype, description.low, description.high
  made[description.key] = made[description.key] or tycho.scope(function()
    local x = not low and tycho.randn(shape)
      or dtype:find("float") and tycho.rand(shape) * (high - low) + low
      or tycho.randint(low, high, shape)
    return (description.sorted and x:sort() or x):cast(dtype)
  end)
  return made[description.key]
end

local function free_arrays()
  for key, array in pairs(made) do
    array:free()
    made[key] = nil
  end
end

--- Gives each array of a call a key, under which both sides keep it.
---@param list table
local function add_keys(list)
  local counts = {}
  arguments.map(list, function(array)
    local shape = table.concat(array.shape, "x")
    local key = ("%s %s %s %s %s"):format(shape, array.dtype, array.low, array.high, array.sorted)
    counts[key] = (counts[key] or 0) + 1
    array.key = array.key or key .. " " .. counts[key]
  end)
end

local function free_results(first, ...)
  for _, array in ipairs(type(first) == "table" and first or {}) do
    array:free()
  end
  if type(first) == "userdata" then
    first:free()
  end
  if ... then
    free_results(...)
  end
end

--- A loop of its own for each call, as a script would have, so that the JIT compiler treats all alike.
---@param case table
---@param given table
---@return fun()
local function new_work(case, given)
  local names = {}
  for i = 1, given.n do
    names[i] = "a" .. i
  end
  local list = table.concat(names, ", ")
  local source = ("local call, free, %s = ... return function() free(call(%s)) end"):format(list, list)
  local free = case.writes and function() end or free_results
  return assert(loadstring(source))(case.call, free, unpack(given, 1, given.n))
end

--- The two take turns, after a round that warms them up.
---@param case table
---@param list table
---@return number tycho, number torch microseconds for a call
local function measure(case, list)
  local expression = list.torch or case.torch
  list.torch, list.n = nil, table.maxn(list)
  add_keys(list)
  local work = new_work(case, arguments.map(list, make_array))
  local named = arguments.encode(arguments.by_name(case, list), function(array)
    return array
  end)
  peers:ask("prepare " .. json.encode({ expression = expression, arguments = named }))
  local samplers = {
    function(calls)
      return (select(2, timing.loop(calls, work)))
    end,
    function(calls)
      return tonumber(peers:ask("time " .. calls))
    end,
  }
  local samples, calls = { {}, {} }, {}
  for side, sample in ipairs(samplers) do
    local first = sample(1)
    local estimate = device.kind == "cpu" and first > 10 * SAMPLE_MICROSECONDS and first or sample(2)
    calls[side] = math.ceil(SAMPLE_MICROSECONDS / (estimate < 100 and sample(60) or estimate))
  end
  for _ = 1, ROUNDS do
    for side, sample in ipairs(samplers) do
      if device.kind == "cuda" or calls[side] > 1 then
        sample(math.ceil(calls[side] / 8)) -- takes the card over from the other process, or wakes the threads
      end
      table.insert(samples[side], sample(calls[side]))
    end
  end
  return assert(timing.median(samples[1])), assert(timing.median(samples[2]))
end

local rows, ratios, missed = {}, {}, {}
for column, size in ipairs(target.sizes) do
  local t = sizes(size, random(SEED + column))
  for _, case in ipairs(cases) do
    for variant, list in pairs(case.time(t)) do
      local title = variant == "" and case.name or case.name .. ", " .. variant
      if title:find(PATTERN) then
        local ok, own, theirs = pcall(measure, case, list)
        local ratio = ok and theirs / own or 0
        if not rows[title] then
          rows[title], rows[#rows + 1] = {}, title
        end
        rows[title][column] = ok and ("%9.1f %9.1f %5.2f"):format(own, theirs, ratio) or "failed: " .. own
        ratios[#ratios + 1] = ok and ratio or nil
        missed[#missed + 1] = ratio < target.least and ("%s at %d: %.2f"):format(title, t.n, ratio) or nil
      end
    end
    -- Large arrays of every dtype would not fit together.
    if tycho.memory.stats().in_use > 2 ^ 33 then
      free_arrays()
      peers:ask("release")
    end
  end
  print(("size %d is %d x %d"):format(column, t.rows, t.columns))
  free_arrays()
  peers:ask("release")
end
peers:stop()
assert(#rows > 0, "no row matches " .. PATTERN)

print(("%s, %s. For each size: Tycho's and PyTorch's microseconds, and the ratio"):format(device.name, peers.versions))
table.sort(rows)
for _, title in ipairs(rows) do
  print(("%-30s %s"):format(title, table.concat(rows[title], " | ")))
end
local logarithms = 0
for _, ratio in ipairs(ratios) do
  logarithms = logarithms + math.log(ratio)
end
local mean = math.exp(logarithms / #ratios)
print(("geometric mean of %d: %.2f (at least %g)"):format(#ratios, mean, target.mean))
print(("%d below %g"):format(#missed, target.least))
print(table.concat(missed, "\n"))
os.exit(#missed == 0 and mean >= target.mean and 0 or 1, true)
