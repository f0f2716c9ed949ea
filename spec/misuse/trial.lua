-- One call of an entry, in a world of its own, and the judgements that the sweeps share.
local files = require("spec.misuse.files")
local names = require("spec.misuse.names")
local tycho = require("tycho")
local world = require("spec.misuse.world")

local trial = {}

local LIMIT = 2 ^ 28 -- of each pool, so that a huge size is refused before the machine is asked
local DEVICES = { tycho.device(), tycho.device().kind ~= "cpu" and tycho.device("cpu") or nil }

function trial.pack(...)
  return { n = select("#", ...), ... }
end

--- Undoes what a call may have set for the whole state.
function trial.reset()
  tycho.memory.set_auto_collect(true)
  tycho.memory.set_tracking(false)
  for _, device in ipairs(DEVICES) do
    tycho.memory.set_limit(LIMIT, { device = device })
    tycho.memory.set_limit(LIMIT, { device = device, pinned = true })
  end
end

--- The KIND of "tycho: KIND: ", or nil for any other error.
function trial.kind_of(problem)
  return type(problem) == "string" and problem:match("tycho: (%l+): ") or nil
end

--- Waits for all work. Only a bad index or length may be reported this late.
function trial.settle()
  for _, device in ipairs(DEVICES) do
    for _ = 1, 3 do
      local ok, problem = pcall(device.synchronize, device)
      if ok then
        break
      end
      assert(trial.kind_of(problem) == "argument", problem)
    end
  end
end

--- What is alive, as text.
function trial.usage()
  local parts = {}
  for _ = 1, 2 do -- the second time for what the first one's objects held
    trial.settle()
    collectgarbage()
  end
  for i, device in ipairs(DEVICES) do
    local own, pinned = tycho.memory.stats({ device = device }), tycho.memory.stats({ device = device, pinned = true })
    parts[i] = ("%d objects, %d bytes and %d pinned on %s"):format(own.live_objects, own.in_use, pinned.in_use, device)
  end
  return table.concat(parts, ", ") .. (", %d open files"):format(files.count_open())
end

local Trial = {}
Trial.__index = Trial

function trial.new(entry)
  local w = world.new()
  local arguments = trial.pack(entry.arguments(w))
  return setmetatable({ entry = entry, world = w, fn = names[entry.name], arguments = arguments }, Trial)
end

--- Calls through `protect`, which is like `pcall`. Returns whether it worked, then a list of its results or its error.
function Trial:call(protect, arguments)
  arguments = arguments or self.arguments
  local results = trial.pack(protect(self.fn, unpack(arguments, 1, arguments.n)))
  if not results[1] then
    return false, results[2]
  elseif self.entry.discard then
    self.entry.discard(self.world, unpack(results, 2, results.n))
  end
  return true, { unpack(results, 2, results.n) }
end

function Trial:close()
  trial.reset()
  trial.settle()
  world.close(self.world)
end

return trial
