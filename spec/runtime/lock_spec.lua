-- One thread's slow call of the driver must not hold up the other threads.
local child = require("spec.support.child")

describe("the core's lock", function()
  it("is free while the driver makes or destroys memory, streams and graphs", function()
    local script = [[
      local ffi, tycho = require("ffi"), require("tycho")
      ffi.cdef("unsigned alarm(unsigned seconds);")
      ffi.C.alarm(60)
      require("tycho_probe").hang_if_locked(tycho.device())
      for step = 1, 20 do
        tycho.DeviceArray(step * 2 ^ 20):free()
      end
      local stream, x = tycho.Stream(), tycho.arange(3)
      local graph, y = tycho.capture(x.take, x, tycho.array({ 2 }, "int32"))
      graph(stream):free()
      stream:free()
      tycho.memory.trim()
      io.write(y:item())]]
    assert.equal("2", child.output(script))
  end)
end)
