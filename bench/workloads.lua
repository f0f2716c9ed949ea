-- Times kinds of work at three sizes that a seed draws, each beside the quickest of PyTorch's ways: eager,
-- torch.compile, or a backend of its attention. Exits with 1 if a target is missed. Only a GPU has targets.
--
--   scripts/run bench/workloads.lua [--warm-up] [PATTERNS] [SEED]
--
-- PATTERNS are Lua patterns, parted by `|`. Without a seed it takes one from the clock. With --warm-up it only fills
-- both sides' caches of compiled kernels, which several processes may do at once.
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../?.lua;%s"):format(folder, folder, package.path)

local Contest = require("contest")
local kinds = require("workloads.kinds")
local random = require("spec.support.random")
local shell = require("shell")
local sizes = require("spec.ops.harness.sizes")
local timing = require("timing")

local WARMS_UP = arg[1] == "--warm-up" and table.remove(arg, 1)
local PATTERNS, SEED = arg[1] or "", tonumber(arg[2]) or os.time() % 100000
local DRAWS, CPU_SHRINKS_BY = 3, 16
local TARGETS = { cuda = { least = 0.95, mean = 1.2 }, cpu = { least = 0, mean = 0 } }
local FIRST_CALL_MS, CACHED_CALL_MS = 300, 5

local contest = Contest.start(folder)
local on_gpu = contest.device.kind == "cuda"
local target = TARGETS[contest.device.kind]
local ratios, missed = {}, {}

--- The `d` of a kind's `draw`. Each kind has a generator of its own, so that the patterns do not change its sizes.
---@param number integer
---@return table
local function new_drawer(number)
  local generator = random(SEED * #kinds + number)
  local d = { array = sizes(64, generator).array }
  function d.about(_, typical)
    return math.max(1, math.floor(typical * 2 ^ generator:signed() + 0.5))
  end
  function d.scaled(_, typical)
    return d:about(on_gpu and typical or typical / CPU_SHRINKS_BY)
  end
  return d
end

---@param list table
---@return string
local function describe(list)
  local parts = {}
  for i = 1, math.min(#list, 2) do
    local entry = list[i]
    parts[i] = type(entry) == "number" and entry
      or entry.shape and table.concat(entry.shape, "x")
      or #entry .. " of " .. table.concat(entry[1].shape, "x")
  end
  return table.concat(parts, ", ")
end

---@param kind table
---@param list table
---@param least number
local function time_row(kind, list, least)
  local title = ("%-31s %-34s"):format(kind.name, describe(list))
  local ok, own, theirs, way = pcall(contest.measure, contest, kind, list)
  local ratio = ok and theirs / own or 0
  print(title, ok and ("%9.1f %9.1f %5.2f  %s"):format(own, theirs, ratio, way) or "failed: " .. own)
  ratios[#ratios + 1] = ok and not kind.sizes and ratio or nil
  missed[#missed + 1] = ratio < least and ("%s %.2f (at least %g)"):format(title, ratio, least) or nil
end

---@param cache string a folder
---@return number milliseconds
local function first_call(cache)
  local script = shell.quoted(folder .. "/workloads/first_call.lua")
  local pipe = assert(io.popen(("TYCHO_CACHE_DIR=%s luajit %s"):format(shell.quoted(cache), script)))
  local time = pipe:read("*n")
  pipe:close()
  return (assert(time, "the process failed"))
end

local function time_first_calls()
  local cache, compiled, cached = os.tmpname(), {}, {}
  os.remove(cache)
  for i = 1, DRAWS do
    compiled[i], cached[i] = first_call(cache), first_call(cache)
    shell.run("rm -rf", cache)
  end
  for _, row in ipairs({ { "", compiled, FIRST_CALL_MS }, { ", from the cache on disk", cached, CACHED_CALL_MS } }) do
    local time = assert(timing.median(row[2]))
    local line = ("first call%s: %.1f ms (at most %g)"):format(row[1], time, row[3])
    print(line)
    missed[#missed + 1] = time > row[3] and line or nil
  end
end

io.stdout:setvbuf("line")
print(("%s, seed %d. Tycho's and PyTorch's microseconds, the ratio, and PyTorch's way"):format(contest:title(), SEED))
for number, kind in ipairs(kinds) do
  local d = new_drawer(number)
  kind.options = {}
  for i = 1, Contest.matches(PATTERNS, kind.name) and (kind.sizes and #kind.sizes or DRAWS) or 0 do
    local list = { kind.draw(d, kind.sizes and kind.sizes[i]) }
    if WARMS_UP then
      contest:prepare(kind, list)()
      contest.peers:ask("time 1")
    else
      time_row(kind, list, on_gpu and kind.least and kind.least[i] or target.least)
    end
    contest:release()
  end
end
contest.peers:stop()
if WARMS_UP then
  os.exit(0, true)
elseif Contest.matches(PATTERNS, "first call") then
  time_first_calls()
end
contest.conclude(ratios, missed, target)
