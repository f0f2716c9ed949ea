-- Times one call in Tycho and in PyTorch, on arrays that both make from the descriptions of spec/ops/harness/sizes.lua.
--
-- Each call makes a new result, which is then freed. On the CPU both sides get OPENBLAS_NUM_THREADS threads.
local Peers = require("peers")
local arguments = require("spec.ops.harness.arguments")
local json = require("dkjson")
local timing = require("timing")
local tycho = require("tycho")

local ROUNDS, SAMPLE_MICROSECONDS = 5, 2000

---@class bench.Contest
---@field device tycho.Device
---@field peers bench.Peers
---@field package made table<string, tycho.Array>
local Contest = {}
Contest.__index = Contest

---@param folder string that holds operations.py
---@return bench.Contest
function Contest.start(folder)
  local device = tycho.device()
  local peers = Peers.start(folder .. "/operations.py", tostring(device))
  assert(peers:has("torch"), "the benchmark needs PyTorch in python3")
  return setmetatable({ device = device, peers = peers, made = {} }, Contest)
end

---@param description table
---@return tycho.Array
local function make_array(description)
  local shape, dtype, low, high = description.shape, description.dtype, description.low, description.high
  local x = not low and tycho.randn(shape)
    or dtype:find("float") and tycho.rand(shape) * (high - low) + low
    or tycho.randint(low, high, shape)
  return (description.sorted and x:sort() or x):cast(dtype)
end

--- Frees the arrays of both sides.
function Contest:release()
  for key, array in pairs(self.made) do
    array:free()
    self.made[key] = nil
  end
  self.peers:ask("release")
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

--- Makes the arrays, of which those with one description are made once unless a call names two of them. PyTorch tries
--- each of the case's `ways`, and keeps the quickest.
---@param case table
---@param list table the arguments
---@return fun() work, string way
function Contest:prepare(case, list)
  local expression = list.torch or case.torch
  list.torch, list.n = nil, table.maxn(list)
  add_keys(list)
  local work = new_work(case, arguments.map(list, function(description)
    self.made[description.key] = self.made[description.key] or tycho.scope(function()
      return make_array(description)
    end)
    return self.made[description.key]
  end))
  local named = arguments.encode(arguments.by_name(case, list), function(array)
    return array
  end)
  local request = { expression = expression, arguments = named, ways = case.ways or { "eager" } }
  return work, self.peers:ask("prepare " .. json.encode(request))
end

--- The two take turns, after a round that warms them up.
---@param case table
---@param list table
---@return number tycho, number torch, string way microseconds for a call, and how PyTorch ran it
function Contest:measure(case, list)
  local work, way = self:prepare(case, list)
  local samplers = {
    function(calls)
      return (select(2, timing.loop(calls, work)))
    end,
    function(calls)
      return tonumber(self.peers:ask("time " .. calls))
    end,
  }
  local samples, calls = { {}, {} }, {}
  for side, sample in ipairs(samplers) do
    local first = sample(1)
    local estimate = self.device.kind == "cpu" and first > 10 * SAMPLE_MICROSECONDS and first or sample(2)
    calls[side] = math.ceil(SAMPLE_MICROSECONDS / (estimate < 100 and sample(60) or estimate))
  end
  for _ = 1, ROUNDS do
    for side, sample in ipairs(samplers) do
      if self.device.kind == "cuda" or calls[side] > 1 then
        sample(math.ceil(calls[side] / 8)) -- takes the card over from the other process, or wakes the threads
      end
      table.insert(samples[side], sample(calls[side]))
    end
  end
  return assert(timing.median(samples[1])), assert(timing.median(samples[2])), way
end

---@param patterns string Lua patterns, parted by `|`
---@param name string
---@return boolean
function Contest.matches(patterns, name)
  for pattern in (patterns .. "|"):gmatch("(.-)|") do
    if name:find(pattern) then
      return true
    end
  end
  return false
end

---@return string
function Contest:title()
  return self.device.name .. ", " .. self.peers.versions
end

--- Prints the geometric mean and what missed its target, and exits.
---@param ratios number[]
---@param missed string[]
---@param target { least: number, mean: number }
function Contest.conclude(ratios, missed, target)
  local logarithms = 0
  for _, ratio in ipairs(ratios) do
    logarithms = logarithms + math.log(ratio)
  end
  local mean = #ratios > 0 and math.exp(logarithms / #ratios) or target.mean
  print(("geometric mean of %d: %.2f (at least %g)"):format(#ratios, mean, target.mean))
  print(("%d below the limit, which is %g unless the row has its own"):format(#missed, target.least))
  print(table.concat(missed, "\n"))
  os.exit(#missed == 0 and mean >= target.mean and 0 or 1, true)
end

return Contest
