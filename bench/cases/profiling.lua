-- What profiling costs while it is on. The other cases of host time show what it costs while it is off.
local timing = require("timing")
local tycho = require("tycho")

local CALLS = 200

--- Profiles a loop that adds a small array to itself.
---@param figure fun(profile: tycho.Profile, host_us: number): number
---@return fun(): bench.Work
local function profiled(figure)
  return function()
    local x, out = tycho.randn({ 16, 256 }), tycho.DeviceArray({ 16, 256 })
    local function add()
      tycho.add(x, x, { out = out })
    end
    local function loop()
      return (timing.loop(CALLS, add))
    end
    return {
      sample = function()
        return figure(tycho.profile(loop))
      end,
    }
  end
end

---@return bench.Work
local function empty_range()
  local function nothing() end
  return {
    run = function()
      tycho.range("nothing", nothing)
    end,
  }
end

---@param title string
---@param prepare fun(): bench.Work
---@return bench.Case
local function case(title, prepare)
  return { title = title, name = "profiling", host_time = true, calls = CALLS, samples = 51, prepare = prepare }
end

---@type bench.Case[]
return {
  case("profiled add, host time", profiled(function(_, host_us)
    return host_us
  end)),
  case("profiled add, its duration", profiled(function(profile)
    return 1e3 * profile.busy_ms / CALLS
  end)),
  case("empty range, host time", empty_range),
}
