-- For a child process whose device is about to be lost: one object of each kind, and the calls that need the device.
local probe = require("tycho_probe")
local tycho = require("tycho")

local lost = {}

--- Returns the calls by name. All of them work so far, and a stream is left with work queued.
function lost.prepare(folder)
  local stream, event, index = tycho.Stream(), tycho.Event(), tycho.Index({ 1, 0 })
  local x, y, host = tycho.zeros({ 64, 64 }), tycho.zeros({ 64, 64 }), tycho.HostArray({ 64, 64 })
  local plan, rows = tycho.GemmPlan({ m = 64, n = 64, k = 64 }), tycho.arange(2)
  local graph = plan:bind(x, x, { out = y })
  local memset = tycho.foreign({ name = "memset", signature = "void(void*, int, size_t)" })
  local calls = {
    allocate = function() tycho.DeviceArray(4) end,
    allocate_pinned = function() tycho.HostArray(4) end,
    new_stream = function() tycho.Stream() end,
    new_event = function() tycho.Event() end,
    fill = function() x:fill(1) end,
    add = function() x:add(x, { out = y, stream = stream }) end,
    take = function() x:take(index) end,
    take_by_array = function() x:take(rows) end,
    product = function() plan:run(x, x, { out = y }) end,
    launch = function() graph() end,
    capture = function() tycho.capture(x.fill, x, 2) end,
    upload = function() x:copy_from({ 1, 2 }, stream) end,
    download = function() x:copy_to(host, stream) end,
    read = function() x:table() end,
    read_pinned = function() host:bytes() end,
    write_pinned = function() host:copy_from({ 1, 2 }) end,
    point_to_pinned = function() host:data() end,
    enqueue = function() memset:enqueue(host, 0, 4) end,
    record = function() event:record(stream) end,
    wait_for_event = function() event:synchronize() end,
    wait_for_stream = function() stream:synchronize() end,
    query = function() stream:query() end,
    await = function() coroutine.wrap(stream.await)(stream) end,
    wait_for_device = function() x.device:synchronize() end,
    trim = function() tycho.memory.trim() end,
    save = function() tycho.save(folder .. "/y.npy", y) end,
    load = function() tycho.load(folder .. "/x.npy") end,
  }
  tycho.save(folder .. "/x.npy", x)
  for _, call in pairs(calls) do
    call()
  end
  x.device:synchronize()
  probe.hold(stream, 100)
  calls.take_by_array()
  calls.download()
  return calls, x
end

--- Prints each call that does not raise a `device` error with this text, and then how many did.
function lost.try(calls, text)
  local refused = 0
  for name, call in pairs(calls) do
    local ok, message = pcall(call)
    if not ok and message:find("tycho: device: ", 1, true) and message:find(text, 1, true) then
      refused = refused + 1
    else
      print(name, message)
    end
  end
  print(refused .. " refused")
end

lost.ALL_REFUSED = "27 refused\n"

return lost
