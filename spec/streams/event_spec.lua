local refused = require("spec.support.expect").refused
local stall = require("spec.support.stall")
local tycho = require("tycho")

describe("an Event", function()
  it("counts as done until it is recorded", function()
    local event, stream = tycho.Event(), tycho.Stream()
    assert.is_true(event:query())
    event:synchronize()
    stream:wait(event)
    assert.is_true(stream:query())
  end)

  it("records on a given stream or the current one, and returns itself #async", function()
    local stream, events = tycho.Stream(), { tycho.Event(), tycho.Event(), tycho.Event() }
    stall.during(stream, function()
      assert.equal(events[1], events[1]:record(stream))
      events[2]:record({ stream = stream })
      stream:use(events[3].record, events[3])
      for _, event in ipairs(events) do
        assert.is_false(event:query())
      end
    end)
    for _, event in ipairs(events) do
      assert.is_true(event:query())
    end
  end)

  it("does not cover work that is queued after it #async", function()
    local stream = tycho.Stream()
    local event = tycho.Event():record(stream)
    stall.during(stream, function()
      event:synchronize()
      assert.is_true(event:query())
    end)
  end)

  it("keeps an earlier wait when it is recorded again or freed #async", function()
    local held, waiting, idle, event = tycho.Stream(), tycho.Stream(), tycho.Stream(), tycho.Event()
    local x = stall.settled(tycho.zeros(1))
    stall.during(held, function()
      waiting:wait(event:record(held))
      x:fill(0, { stream = waiting })
      event:record(idle):synchronize()
      event:free()
      assert.is_false(waiting:query())
    end)
  end)

  it("on the CPU agrees with its stream and its device about what is done", function()
    local cpu = { device = "cpu" }
    local stream, event, x = tycho.Stream(cpu), tycho.Event(cpu), tycho.zeros(1, cpu)
    for _, waited in ipairs({ stream, event, stream.device }) do
      for _ = 1, 300 do
        x:fill(1, { stream = stream })
        event:record(stream)
        waited:synchronize()
        assert(event:query(), "the event is not done")
        assert(stream:query(), "the stream is not idle")
      end
    end
  end)

  it("outlives its stream", function()
    local stream, x = tycho.Stream(), tycho.HostArray(1):copy_from({ 0 })
    local data = x:data()
    stall.briefly(stream)
    x:fill(1, { stream = stream })
    local event = tycho.Event():record(stream)
    stream:free()
    event:synchronize()
    assert.equal(1, data[0])
  end)

  it("measures the milliseconds that its stream spent", function()
    local stream = tycho.Stream()
    local start = tycho.Event():record(stream)
    start:synchronize()
    stall.briefly(stream)
    assert.is_true(start:elapsed_ms(tycho.Event():record(stream)) >= 25)
  end)

  it("cannot measure without both recordings", function()
    local recorded, fresh = tycho.Event():record(), tycho.Event()
    refused("argument", "start event was never recorded", fresh.elapsed_ms, fresh, recorded)
    refused("argument", "stop event was never recorded", fresh.elapsed_ms, recorded, fresh)
  end)
end)

describe("await", function()
  local function awaitable(kind, stream)
    return kind == "Stream" and stream or tycho.Event():record(stream)
  end

  for _, kind in ipairs({ "Stream", "Event" }) do
    it("yields in a coroutine until the " .. kind .. " is done #async", function()
      local stream = tycho.Stream()
      local task = coroutine.create(function()
        awaitable(kind, stream):await()
        return "done"
      end)
      stall.during(stream, function()
        for _ = 1, 3 do
          assert(coroutine.resume(task))
          assert.equal("suspended", coroutine.status(task))
        end
      end)
      assert.same({ true, "done" }, { coroutine.resume(task) })
    end)

    it("blocks for the " .. kind .. " where it cannot yield", function()
      local stream = tycho.Stream()
      local function wait()
        stall.briefly(stream)
        local object = awaitable(kind, stream)
        object:await()
        return tostring(object:query())
      end
      assert.equal("true", wait())
      local under_c_function = coroutine.wrap(string.gsub)
      assert.equal("true", (under_c_function("x", "x", wait)))
    end)
  end

  it("raises when its object is freed meanwhile #async", function()
    local stream, event = tycho.Stream(), tycho.Event()
    stall.during(stream, function()
      local task = coroutine.wrap(function()
        event:record(stream):await()
      end)
      task()
      event:free()
      refused("argument", "freed Event", task)
    end)
  end)
end)
