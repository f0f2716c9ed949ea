-- misuse_host first_use.lua FIRST LAST: those host allocations fail while a new process makes what it makes only once,
-- such as the default stream, its fences and the pools' segments. The sweeps miss that, since they run warm.
-- Prints how many allocations there were.
local tycho = require("tycho")

local faults = require("faults")
local first, last = ...

local function task()
  local x, stream = tycho.array({ { 1, 2 }, { 3, 4 } }), tycho.Stream()
  local view = tycho.DeviceView(x.ptr, { 2, 2 }, { owner = { x } })
  local product = tycho.matmul(x, x, { stream = stream }):take(tycho.array({ 1 }, "int64"))
  local graph, sum = tycho.capture(tycho.add, product, view)
  tycho.profile(graph)
  return sum:sum():item()
end

local asked, ok, result = faults.pcall("host", tonumber(first), tonumber(last), task)
assert(ok and result == 84 or not ok and result:find("tycho: memory: "), result)
assert(task() == 84)
collectgarbage()
collectgarbage()
tycho.device():synchronize()
assert(tycho.memory.stats().live_objects == 0 and tycho.memory.stats().in_use == 0, "it leaked")
print(asked)
