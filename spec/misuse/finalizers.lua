-- The sweep of finalizers: one meddles with the arguments at the call's first chance to collect, then at its second,
-- and so on.
local trial = require("spec.misuse.trial")

local function is_array(value)
  return tostring(getmetatable(value)):find("Array")
end

local MEDDLERS = {
  { "frees", function(value)
    return type(value) == "userdata" and value:free()
  end },
  { "shrinks", function(value)
    return is_array(value) and value:resize(1)
  end },
  { "grows", function(value)
    return is_array(value) and value:resize({ 300, 4 }):fill(0)
  end },
  { "empties", function(value)
    for key in next, not getmetatable(value) and value or {} do
      value[key] = nil
    end
  end },
  { "lengthens", function(value)
    for i = 1, not getmetatable(value) and #value > 0 and 40 or 0 do
      value[i] = value[i] or value[1]
    end
  end },
}

--- The userdata and the tables that the arguments hold.
local function targets_of(container, targets)
  for _, value in next, container do
    if type(value) == "userdata" or type(value) == "table" then
      targets[#targets + 1] = value
    end
    if type(value) == "table" and not getmetatable(value) then
      targets_of(value, targets)
    end
  end
  return targets
end

--- Like `pcall`, with a collector that runs a whole cycle at each chance, and `meddle` in the finalizer of that one.
local function meddling_at(chance, meddle)
  local multiplier, pause
  local function finish(...)
    chance = -1
    collectgarbage("setstepmul", multiplier)
    collectgarbage("setpause", pause)
    return ...
  end
  local function plant()
    getmetatable(newproxy(true)).__gc = function()
      chance = chance - 1
      if chance > 0 then
        plant()
      elseif chance == 0 then
        finish(meddle())
        collectgarbage()
      end
    end
  end
  return function(...)
    collectgarbage("stop")
    multiplier, pause = collectgarbage("setstepmul", 0), collectgarbage("setpause", 0)
    plant()
    collectgarbage("restart")
    return finish(pcall(...))
  end
end

return function(entry, log, full)
  if entry.unmeddled or entry.alike and not full then
    return
  end
  for _, meddler in ipairs(MEDDLERS) do
    local chance, meddled = 1, true
    while meddled and chance <= (full and 64 or entry.slow and 1 or 4) do
      local attempt, label = trial.new(entry), ("a finalizer %s the arguments at chance %d"):format(meddler[1], chance)
      local targets = targets_of(attempt.arguments, {})
      meddled = false
      log.call(label)
      local ok, problem = attempt:call(meddling_at(chance, function()
        meddled = #targets > 0
        for _, target in ipairs(targets) do
          pcall(meddler[2], target)
        end
      end))
      log.count(meddled and "meddled" or nil)
      if not ok and not trial.kind_of(problem) then
        log.fault(label, "the error is not Tycho's: " .. tostring(problem))
      end
      attempt:close()
      chance = chance + 1
    end
  end
end
