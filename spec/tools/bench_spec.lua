-- No spec here sets an upper limit on a time. A stream that is held for some milliseconds gives lower ones.
local probe = require("tycho_probe")
local refused = require("spec.support.expect").refused
local tycho = require("tycho")

local QUICK = { warmup = 2, samples = 3, calls = 2 }

local function with(options)
  for name, value in pairs(QUICK) do
    options[name] = options[name] or value
  end
  return options
end

local function spin(ms)
  local stop = os.clock() + ms / 1e3
  repeat until os.clock() > stop
end

describe("tycho.bench #alone", function()
  it("counts the device's time on the device and the wall", function()
    local timing = tycho.bench(function()
      probe.hold(tycho.current_stream(), 5)
    end, QUICK)
    assert.same({ 3, 2, true, tycho.device() }, { timing.samples, timing.calls, timing.device_only, timing.device })
    assert.is_true(timing.device_ms.min > 4.9 and timing.wall_ms.min > 4.9)
    for _, spread in ipairs({ timing.wall_ms, timing.host_ms, timing.device_ms }) do
      assert.is_true(spread.min <= spread.p10 and spread.p10 <= spread.median)
      assert.is_true(spread.median <= spread.p90 and spread.p90 <= spread.max)
    end
  end)

  it("keeps the device still until a sample has been queued", function()
    local stream, calls, idle = tycho.current_stream(), 0, {}
    local timing = tycho.bench(function()
      spin(2)
      calls = calls + 1
      idle[calls] = stream:query()
    end, { warmup = 2, samples = 1, calls = 1 })
    assert.same({ true, true, false }, { timing.device_only, idle[3], idle[calls] })
  end)

  it("covers the device's other streams", function()
    local other = tycho.Stream()
    local timing = tycho.bench(function()
      probe.hold(other, 5)
    end, QUICK)
    assert.is_true(timing.device_only and timing.device_ms.min > 4.9)
  end)

  it("covers a stream that the function makes and frees, and says that it could not hold it", function()
    local timing = tycho.bench(function()
      tycho.with(tycho.Stream(), function(stream)
        probe.hold(stream, 6)
      end)
    end, with({ calls = 1 }))
    assert.is_true(not timing.device_only and timing.device_ms.median > 4.9)
  end)

  it("refuses a function that works only on another device", function()
    require("tycho.busted").needs_gpu()
    local x = tycho.zeros(1, { device = "cpu" })
    refused("argument", "fn queued its work on cpu, but cuda", tycho.bench, function()
      x:fill(1)
    end)
  end)

  it("says when the function blocks", function()
    local x = tycho.zeros(1)
    local timing = tycho.bench(function()
      return x:fill(1):item()
    end, QUICK)
    assert.is_false(timing.device_only)
    assert.matches("includes waits for the host", tostring(timing))
  end)

  it("says when the pool grows", function()
    local kept = {}
    tycho.memory.trim()
    local timing = tycho.bench(function()
      kept[#kept + 1] = tycho.DeviceArray(2 ^ 21, "uint8")
    end, QUICK)
    assert.equal(6, timing.driver_allocations)
    assert.matches("The pool grew", tostring(timing))
  end)

  it("gives NumPy's quantiles of the samples after the warm-up, in a readable form", function()
    local core, now, costs = require("tycho.core"), 0, { 900, 900, 0.25, 0.125, 4, 0.5, 0.375 }
    local clock_ms = core.clock_ms
    finally(function()
      core.clock_ms = clock_ms
    end)
    function core.clock_ms()
      return now
    end
    local timing = tycho.bench(function()
      now = now + (table.remove(costs, 1) or 0)
    end, { warmup = 2, samples = 5, calls = 1 })
    for name, value in pairs({ min = 0.125, p10 = 0.175, median = 0.375, p90 = 2.6, max = 4 }) do
      assert.near(value, timing.host_ms[name], 1e-12)
    end
    assert.matches("of 5 samples of 1\nwall      375 us  (175 to 2600)\nhost ", tostring(timing), 1, true)
    timing.device_only, timing.driver_allocations = true, 0
    for device_ms, is_host_bound in pairs({ [0.3] = true, [0.4] = false }) do
      timing.device_ms.median = device_ms
      assert.equal(is_host_bound, tostring(timing):find("The host sets the pace") ~= nil)
    end
  end)

  it("chooses its counts by the time of a call", function()
    local timing = tycho.bench(function()
      probe.hold(tycho.current_stream(), 51)
    end)
    assert.same({ 5, 1 }, { timing.samples, timing.calls })
    assert.is_true(tycho.bench(function() end).calls > 1)
  end)

  it("makes the stream or device current", function()
    local stream, seen = tycho.Stream({ device = "cpu" }), nil
    local function look()
      seen = tycho.current_stream()
    end
    assert.equal(stream.device, tycho.bench(look, with({ stream = stream })).device)
    assert.equal(stream, seen)
    tycho.bench(look, with({ device = "cpu" }))
    assert.equal(tycho.current_stream({ device = "cpu" }), seen)
  end)

  it("passes on an error from any of its phases", function()
    for last = 1, 5 do
      local calls = 0
      local function fail()
        calls = calls + 1
        assert(calls < last, "planted")
      end
      assert.matches("planted", select(2, pcall(tycho.bench, fail, { warmup = 2, samples = 2, calls = 1 })))
    end
  end)

  it("checks its arguments", function()
    refused("argument", "bench: fn must be a function", tycho.bench, 5)
    refused("argument", "unknown option 'runs'", tycho.bench, print, { runs = 1 })
    refused("argument", "samples must be an integer", tycho.bench, print, { samples = 0 })
    refused("argument", "stream must be a Stream", tycho.bench, print, { stream = 1 })
    refused("unsupported", "timing cannot be captured", tycho.capture, tycho.bench, print)
  end)
end)
