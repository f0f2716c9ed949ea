-- `await`: waiting that lets other coroutines run.
local checks = require("tycho.checks")
local core = require("tycho.core")

local coroutine = coroutine

---@param type_name string
---@return fun(object: tycho.Stream|tycho.Event, ...: nil)
local function awaiter_of(type_name)
  return function(object, ...)
    core.check_open("await", object, type_name)
    checks.no_more("await", 0, ...)
    core.check_uncaptured("await", "waiting")
    ---@diagnostic disable-next-line: deprecated -- LuaJIT 2.1 has it
    if not coroutine.isyieldable() then
      return object:synchronize()
    end
    -- The scheduler gets the object, so it can block on it when it has nothing else to run.
    while not object:query() do
      coroutine.yield(object)
    end
  end
end

return { await_stream = awaiter_of("Stream"), await_event = awaiter_of("Event") }
