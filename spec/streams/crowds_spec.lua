-- Very many streams, and very much work on one.
local probe = require("tycho_probe")
local stall = require("spec.support.stall")
local tycho = require("tycho")

describe("an array that hundreds of streams read", function()
  it("is written only after all of them, and read only after that", function()
    local x, gate, streams, results = tycho.full(4, 1, "int32"), tycho.Stream(), {}, {}
    for i = 1, 400 do
      streams[i] = tycho.Stream()
    end
    for _, value in ipairs({ 1, 2 }) do
      probe.hold(gate, 100)
      x:fill(value, { stream = value == 2 and gate or nil })
      for _, position in ipairs({ 0, 3 }) do
        for i, stream in ipairs(streams) do
          local _ = value == 1 and i % 7 == 0 and stream:wait(gate)
          results[#results + 1] = x:slice(0, position, position + 1):clone({ stream = stream })
        end
      end
      x:slice(0, 0, 1):fill(9)
    end
    local all = tycho.concat(results):reshape({ 2, -1 })
    assert.same({ { 1, 2 }, { 1, 2 } }, { all:min({ axis = 1 }):table(), all:max({ axis = 1 }):table() })
  end)
end)

describe("a queue of the CPU", function()
  local CPU, BOUND = { device = "cpu" }, 8192

  it("makes the host wait rather than grow", function()
    local stream, x = tycho.Stream(CPU), tycho.zeros(2 ^ 14, CPU)
    local options, early = { out = x, stream = stream }, tycho.Event(CPU)
    for i = 1, 3 * BOUND do
      x:exp(options)
      local _ = i == BOUND and early:record(stream)
    end
    assert.is_true(early:query())
  end)

  it("takes more while a callback holds it up, which may be waiting for the host", function()
    local stream, behind, x = tycho.Stream(CPU), tycho.Stream(CPU), tycho.zeros(1, CPU)
    stall.during(stream, function()
      behind:wait(stream)
      for _ = 1, 2 * BOUND do
        x:add(1, { out = x, stream = behind })
      end
    end)
    assert.equal(2 * BOUND, x:item())
  end)

  it("puts no bound on a capture", function()
    local x = tycho.zeros(1, CPU)
    tycho.capture(function()
      for _ = 1, 2 * BOUND do
        x:add(1, { out = x })
      end
    end)():free()
    assert.equal(2 * BOUND, x:item())
  end)
end)
