-- The order of a graph's steps, and of its launches among other work. On the CPU a graph runs each step as early
-- as its dependencies allow, so a missing one gives a wrong result.
local Random = require("spec.support.random")
local refused = require("spec.support.expect").refused
local stall = require("spec.support.stall")
local tycho = require("tycho")

describe("within a graph", function()
  it("random work on several streams gives the result of running it in order", function()
    local LENGTH = 24
    for seed = 1, 20 do
      local random, streams = Random(seed), { tycho.current_stream(), tycho.Stream(), tycho.Stream(), tycho.Stream() }
      local arrays, values, program = {}, {}, {}
      for i = 1, 3 do
        arrays[i], values[i] = tycho.arange(LENGTH, "int32"), {}
        for j = 1, LENGTH do
          values[i][j] = j - 1
        end
      end
      local graph = tycho.capture(function()
        for number = 1, 60 do
          local count, stream = random:integer(1, 8), random:pick(streams)
          local step = { count = count, dst = random:integer(1, 3), to = random:integer(0, LENGTH - count) }
          local dst = arrays[step.dst]:slice(0, step.to, step.to + count)
          if random:unit() < 0.2 then
            step.value = 100 + number
            dst:fill(step.value, { stream = stream })
          else
            step.src, step.from = random:integer(1, 3), random:integer(0, LENGTH - count)
            local src = arrays[step.src]:slice(0, step.from, step.from + count)
            tycho.with(src:cast("float32", { stream = random:pick(streams) }), function(temporary)
              temporary:cast("int32", { out = dst, stream = stream })
            end)
          end
          program[number] = step
        end
      end)
      for _ = 1, 2 do
        graph(random:pick(streams))
        for _, step in ipairs(program) do
          local read = step.src and { unpack(values[step.src], step.from + 1, step.from + step.count) }
          for j = 1, step.count do
            values[step.dst][step.to + j] = step.value or read[j]
          end
        end
      end
      assert.same(values, { arrays[1]:table(), arrays[2]:table(), arrays[3]:table() }, "seed " .. seed)
    end
  end)

  for name, order in pairs({
    ["a stream"] = function(first, second)
      second:wait(first)
    end,
    ["an event"] = function(first, second)
      second:wait(tycho.Event():record(first))
    end,
  }) do
    it("a wait for " .. name .. " orders what Tycho cannot see", function()
      local x, first, second = stall.settled(tycho.zeros(2 ^ 22), tycho.Stream(), tycho.Stream())
      local tail = tycho.DeviceView(x.ptr + x.nbytes - 4, 1)
      local graph, y = tycho.capture(function()
        x:fill(1, { stream = first })
        order(first, second)
        return tail:clone({ stream = second })
      end)
      graph()
      assert.equal(1, y:item())
    end)
  end
end)

describe("a launch", function()
  it("waits for the work that is pending then, and later work waits for it", function()
    local producer, launcher, consumer = tycho.Stream(), tycho.Stream(), tycho.Stream()
    local x, y, z = tycho.zeros(8), tycho.zeros(8), tycho.zeros(8)
    local graph = tycho.capture(x.clone, x, { out = y })
    local value = 0
    stall.rehearsed(producer, function()
      value = value + 1
      x:fill(value, { stream = producer })
      graph(launcher)
      x:fill(-1, { stream = consumer })
      y:clone({ out = z, stream = consumer })
    end)
    assert.same({ 2, -1 }, { z:select(0, 7):item(), x:select(0, 7):item() })
  end)

  it("waits for no stream that only shares its reads, or writes elsewhere", function()
    local stalled, launcher = tycho.Stream(), tycho.Stream()
    local x, y = tycho.arange(3), tycho.zeros({ 3, 3 }, "int64")
    local graph = tycho.capture(function()
      x:clone({ out = y:select(0, 0) })
      x:clone({ out = y:select(0, 2), stream = stalled })
    end)
    stall.settled()
    stall.rehearsed(stalled, function()
      x:clone({ out = y:select(0, 1), stream = stalled })
      graph(launcher)
      launcher:synchronize()
    end)
    assert.equal(0, launcher.inserted_waits)
    assert.same({ { 0, 1, 2 }, { 0, 1, 2 }, { 0, 1, 2 } }, y:table())
  end)

  it("waits exactly where one of its steps would, however their ranges touch or overlap", function()
    local LENGTH = 16
    local other, launcher = tycho.Stream(), tycho.Stream()
    local x, sink, own_sink = tycho.zeros(LENGTH), tycho.zeros(1), tycho.zeros(LENGTH)
    for seed = 1, 6 do
      local random, read, written = Random(seed), {}, {}
      local graph = tycho.capture(function()
        for _ = 1, 7 do
          local count, writes = random:integer(1, 4), random:unit() < 0.5
          local start = random:integer(0, LENGTH - count)
          local part = x:slice(0, start, start + count)
          if writes then
            part:fill(1)
          else
            part:clone({ out = own_sink:slice(0, 0, count) })
          end
          for at = start, start + count - 1 do
            (writes and written or read)[at] = true
          end
        end
      end)
      local function waits_for(fn, ...)
        stall.settled()
        local before = launcher.inserted_waits
        other:use(fn, ...)
        graph(launcher)
        return launcher.inserted_waits > before
      end
      for at = 0, LENGTH - 1 do
        local element, label = x:slice(0, at, at + 1), ("seed %d, element %d"):format(seed, at)
        assert.equal(written[at] or false, waits_for(element.clone, element, { out = sink }), label)
        assert.equal(written[at] or read[at] or false, waits_for(element.fill, element, 2), label)
      end
    end
  end)

  it("waits for an outside event as it was last recorded, and records its own events at its end", function()
    local producer, launcher, ready, done = tycho.Stream(), tycho.Stream(), tycho.Event(), tycho.Event()
    local x = tycho.zeros(1)
    local graph = tycho.capture(function()
      tycho.current_stream():wait(ready)
      x:fill(1)
      done:record()
    end)
    stall.settled(graph(launcher))
    stall.during(producer, function(open)
      ready:record(producer)
      graph(launcher)
      os.execute("sleep 0.02")
      assert.is_false(done:query())
      open()
      done:synchronize()
    end)
    refused("argument", "the stop event was recorded by a graph", ready.elapsed_ms, ready, done)
    assert.is_true(ready:elapsed_ms(done:record(producer)) >= 0)
  end)
end)
