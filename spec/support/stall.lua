-- Holding streams back, so that a missing wait shows on every run.
local probe = require("tycho_probe")
local tycho = require("tycho")

local stall = {}

--- Long enough for the host to queue a few operations first. What a spec asserts must not depend on that.
function stall.briefly(stream)
  probe.hold(stream, 30)
end

--- Calls `fn(open)` while the stream stands still, then waits for the device. It fails if `fn` blocks on that
--- stream without calling `open`. On CUDA, `fn` must not create streams, grow the pool or launch a new kernel.
function stall.during(stream, fn)
  local open, opened = probe.hold(stream, 5000), false
  local ok, problem = pcall(fn, function()
    opened = true
    open()
  end)
  local blocked = not opened and stream:query()
  open()
  stream.device:synchronize()
  if not ok then
    error(problem, 0)
  end
  assert(not blocked, "the host waited for the stalled stream")
end

--- Rehearses `fn` once, which takes care of what CUDA does on first use, then runs it as `during` does.
function stall.rehearsed(stream, fn)
  fn()
  stream.device:synchronize()
  stall.during(stream, fn)
end

--- Whether the specs run under compute-sanitizer, which adds waits of its own.
stall.sanitized = (os.getenv("TYCHO_TEST_WRAPPER") or ""):find("compute-sanitizer", 1, true) ~= nil

--- Returns its arguments once the device is idle.
function stall.settled(...)
  tycho.device():synchronize()
  return ...
end

return stall
