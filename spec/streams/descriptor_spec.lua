local descriptors = require("spec.support.descriptors")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local readable, LONG_MS = descriptors.readable, 5000

describe("the descriptor", function()
  it("of an idle stream or a new event is readable, and always the same", function()
    for _, object in ipairs({ tycho.Stream(), tycho.Event() }) do
      assert.is_true(readable(object.fd))
      assert.equal(object.fd, object.fd)
    end
  end)

  it("of an event follows each recording, with no call of Tycho in between #async", function()
    local stream, event = tycho.Stream(), tycho.Event()
    local fd = event.fd
    for _ = 1, 3 do
      stall.during(stream, function(open)
        event:record(stream)
        assert.is_false(readable(fd, 5))
        open()
        assert.is_true(readable(fd, LONG_MS))
        assert.is_true(event:query())
      end)
    end
  end)

  it("of an event is not held up by later work, or by another stream #async", function()
    local stream, other, event, held = tycho.Stream(), tycho.Stream(), tycho.Event(), tycho.Event()
    local fd, held_fd = event.fd, held.fd
    stall.during(other, function()
      held:record(other)
      event:record(stream)
      stream:wait(held)
      assert.is_true(readable(fd, LONG_MS))
      assert.is_false(readable(held_fd))
    end)
  end)

  it("of a stream follows its kernels, graphs and waits #async", function()
    local stream, other, event = tycho.Stream(), tycho.Stream(), tycho.Event()
    local x = stall.settled(tycho.zeros(1))
    local graph = tycho.capture(x.fill, x, 1)
    local fd = stream.fd
    for _, queue in ipairs({
      function() x:fill(2, { stream = other }):fill(3, { stream = stream }) end,
      function() x:fill(2, { stream = other }) stream:use(graph.launch, graph) end,
      function() stream:wait(other) end,
      function() stream:wait(event:record(other)) end,
    }) do
      stall.settled(queue())
      stall.during(other, function(open)
        queue()
        assert.is_false(readable(fd, 5))
        open()
        assert.is_true(readable(fd, LONG_MS))
        assert.is_true(stream:query())
      end)
    end
  end)

  it("is not readable when first asked for during the work, and is as soon as a wait returns #async", function()
    local stream, event = tycho.Stream(), tycho.Event()
    stall.during(stream, function(open)
      local stream_fd, event_fd = stream.fd, event:record(stream).fd
      assert.is_false(readable(stream_fd) or readable(event_fd))
      open()
      stream:synchronize()
      event:synchronize()
      assert.is_true(readable(stream_fd) and readable(event_fd))
    end)
  end)

  it("is closed with its object, also while the work is pending #async", function()
    local held = tycho.Stream()
    local objects = { tycho.Stream(), tycho.Event() }
    stall.during(held, function()
      objects[1]:wait(objects[2]:record(held))
      for _, object in ipairs(objects) do
        local fd = object.fd
        object:free()
        assert.is_false(descriptors.is_open(fd))
        assert.equal(-1, object.fd)
      end
    end)
  end)
end)
