-- `await`: waiting that lets other coroutines run.
local checks = require("tycho.checks")
local core = require("tycho.core")

local coroutine, pcall = coroutine, pcall

-- In nginx each request is a coroutine, which is resumed at once when it yields. Only a sleep lets the worker serve
-- other requests. Some phases of a request refuse to sleep.
local nginx = type(rawget(_G, "ngx")) == "table" and rawget(_G, "ngx")
local NGINX_SLEEP_SECONDS = 0.001

--- Yields once. Whoever resumed the coroutine gets the object, and can block on it when it has nothing else to run.
---@param object tycho.Stream|tycho.Event
local function pause(object)
  if nginx then
    pcall(nginx.sleep, NGINX_SLEEP_SECONDS)
  end
  coroutine.yield(object)
end

---@param type_name string
---@return fun(object: tycho.Stream|tycho.Event, ...: nil)
local function awaiter_of(type_name)
  return function(object, ...)
    core.check_open("await", object, type_name)
    checks.no_more("await", 0, ...)
    core.check_uncaptured("await", "waiting")
    if not core.can_yield() then
      return object:synchronize()
    end
    while not object:query() do
      pause(object)
    end
  end
end

return { await_stream = awaiter_of("Stream"), await_event = awaiter_of("Event"), pause = pause }
