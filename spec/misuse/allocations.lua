-- The sweep of allocations: the first one fails, then the second, and so on until the call asks for no more.
local describe = require("spec.misuse.describe")
local faults = require("faults")
local trial = require("spec.misuse.trial")
local tycho = require("tycho")
local world = require("spec.misuse.world")

local ALL_LATER = 2 ^ 31
local GRANULE = 512

--- What the call leaves behind, and what it returns.
local function outcome(attempt, results)
  if attempt.entry.varies then
    return {}
  end
  local contents = world.contents(attempt.world)
  contents["its results"] = describe(results)
  return contents
end

--- The contents of a world before the call, and its outcome when nothing fails.
local function expectations(entry)
  local attempt = trial.new(entry)
  local before = world.contents(attempt.world)
  local after = outcome(attempt, select(2, assert(attempt:call(pcall))))
  attempt:close()
  return before, after
end

--- A call that fails must say why and change nothing, and then work when it is repeated. Only a job that the CPU
--- cannot queue may leave a part of its output written. Returns its error.
local function judge(entry, protect, before, after, complain, may_stop_midway)
  local attempt = trial.new(entry)
  local ok, result = attempt:call(protect)
  local problem = not ok and result or nil
  if not ok then
    if trial.kind_of(problem) ~= "memory" and not tostring(problem):find("not enough memory$") then
      complain("the error is not about memory: " .. tostring(problem))
    end
    if may_stop_midway or tostring(problem):find("for a stream's queue", 1, true) then
      attempt:close()
      return problem
    end
    local changed = world.difference(before, world.contents(attempt.world))
    if changed then
      complain("it was refused, but changed " .. changed)
    end
    ok, result = attempt:call(pcall)
  end
  local wrong = ok and world.difference(after, outcome(attempt, result))
  if wrong or not ok then
    complain((problem and "its repetition " or "it ") .. (wrong and "went wrong in " .. wrong or "failed: " .. result))
  end
  attempt:close()
  return problem
end

--- Leaves no cached block, so that the next allocation of each pool goes to the driver.
local function fill_pools()
  local fillers = {}
  for pinned, new in pairs({ [false] = tycho.DeviceArray, [true] = tycho.HostArray }) do
    local pool = { pinned = pinned }
    tycho.memory.trim(pool)
    local stats = tycho.memory.stats(pool)
    tycho.memory.set_limit(stats.in_use + stats.cached, pool)
    tycho.memory.set_auto_collect(false)
    local size = 2 ^ 20
    while size >= GRANULE and tycho.memory.stats(pool).cached > 0 do
      local ok, filler = pcall(new, size, "uint8")
      fillers[#fillers + 1], size = ok and filler or nil, ok and size or size / 2
    end
    trial.reset()
  end
  return fillers
end

local function failing(allocator, first, last, count)
  local function finish(fillers, asked, ...)
    count(asked)
    tycho.memory.set_auto_collect(true)
    for _, filler in ipairs(fillers) do
      filler:free()
    end
    return ...
  end
  return function(...)
    -- A second run of the call would replace the error that says whether the first one stopped midway.
    tycho.memory.set_auto_collect(allocator ~= "host" or last ~= ALL_LATER)
    return finish(allocator == "driver" and fill_pools() or {}, faults.pcall(allocator, first, last, ...))
  end
end

-- After a lack of memory the binding collects and runs the call again, which hides a failure that comes only once.
local function sweep_allocator(entry, allocator, judged, full)
  for _, once in ipairs({ true, false }) do
    local first, struck = 1, true
    while struck do
      local label = ("%s allocation %d%s"):format(allocator, first, once and "" or " and all later ones")
      judged(label, failing(allocator, first, once and first or ALL_LATER, function(asked)
        struck = asked >= first
      end))
      first = first + (full and 1 or 1 + math.floor(first / (entry.slow and 2 or 8)))
    end
  end
end

-- The driver is asked once for many small arrays, so a limit is what makes each of them fail in turn.
local function sweep_limit(pinned, judged)
  local pool, room, base = { pinned = pinned }, 0, nil
  local function lift(...)
    trial.reset()
    return ...
  end
  local function limited(...)
    base = tycho.memory.stats(pool).in_use
    tycho.memory.set_limit(base + room, pool)
    return lift(pcall(...))
  end
  while room < 2 ^ 27 do
    local problem = judged(("limit of %d more %s"):format(room, pinned and "pinned bytes" or "bytes"), limited)
    local wanted, in_use = (problem or ""):match("cannot allocate (%d+) bytes of %a+ memory: (%d+) are in use")
    if not wanted then
      return
    end
    local enough = in_use - base + math.ceil(wanted / GRANULE) * GRANULE
    room = enough > room and enough or 2 * room + GRANULE -- a workspace needs a segment of its own
  end
end

return function(entry, log, full)
  if entry.refused or entry.alike and not full then
    return
  end
  local before, after = expectations(entry)
  local function judged(label, protect)
    log.call(label)
    local problem = judge(entry, protect, before, after, function(complaint)
      log.fault(label, complaint)
    end, entry.stepwise and label:find("^host"))
    log.count(problem and label:match("%a+") or nil)
    return problem
  end
  for _, allocator in ipairs({ "host", "driver", "lua" }) do
    sweep_allocator(entry, allocator, judged, full)
  end
  if entry.name ~= "tycho.memory.set_limit" then
    sweep_limit(false, judged)
    sweep_limit(true, judged)
  end
end
