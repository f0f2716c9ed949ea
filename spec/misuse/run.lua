-- misuse_host run.lua SWEEP FOLDER quick|full PART/PARTS [PATTERN]: runs a sweep, in a new folder, over the calls of
-- that part whose names match. It prints each name as it starts, or with a pattern each call, so that a crash has a
-- place.
local sweep_name, folder, extent, share, pattern = ...
local part, parts = share:match("^(%d+)/(%d+)$")

jit.off() -- the compiler can loop for ever without memory, and its traces keep objects alive
io.stdout:setvbuf("line")

require("spec.misuse.files").enter(folder)

local calls = require("spec.misuse.calls")
local trial = require("spec.misuse.trial")
local sweep = require("spec.misuse." .. sweep_name)

local counts, faults = {}, 0

local function count(what)
  if what then
    counts[what] = (counts[what] or 0) + 1
  end
end

local function log_of(entry)
  return {
    count = count,
    call = function(label)
      count("calls")
      return pattern and print(entry.name, label)
    end,
    fault = function(label, complaint)
      faults = faults + 1
      print(("FAULT %s, %s: %s"):format(entry.name, label, complaint:sub(1, 300)))
    end,
  }
end

-- It also makes what is made once, such as a default stream.
local function check_valid(entry, log)
  local attempt = trial.new(entry)
  local ok, problem = attempt:call(pcall)
  attempt:close()
  if ok == (entry.refused or false) then
    log.fault("the valid call", ok and "it was accepted" or problem)
  end
  return ok ~= (entry.refused or false)
end

trial.reset()
for i, entry in ipairs(calls) do
  local log = log_of(entry)
  if (i - 1) % parts + 1 == tonumber(part) and entry.name:find(pattern or "") then
    print(entry.name)
    if check_valid(entry, log) then
      local before = trial.usage()
      sweep(entry, log, extent == "full")
      local after = trial.usage()
      if after ~= before then
        log.fault("all calls", ("they leaked: there were %s, and are %s"):format(before, after))
      end
    end
  end
end

for what, number in pairs(counts) do
  print(("%s: %d"):format(what, number))
end
assert(faults == 0, faults .. " faults")
