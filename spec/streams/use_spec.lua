local refused = require("spec.support.expect").refused
local stall = require("spec.support.stall")
local tycho = require("tycho")

local function pack(...)
  return { n = select("#", ...), ... }
end

describe("stream:use", function()
  it("passes arguments and results, nils included", function()
    assert.same(pack(3, nil, 1, nil), pack(tycho.Stream():use(function(...)
      return select("#", ...), ...
    end, nil, 1, nil)))
  end)

  it("queues operations on the stream #async", function()
    local stream, x = tycho.Stream(), tycho.zeros(1)
    stall.rehearsed(stream, function()
      stream:use(x.fill, x, 1)
      tycho.current_stream():synchronize()
    end)
    assert.equal(1, x:item())
  end)

  it("gives way to an explicit stream #async", function()
    local held, other, x = tycho.Stream(), tycho.Stream(), tycho.zeros(1)
    stall.rehearsed(held, function()
      held:use(x.fill, x, 1, { stream = other })
      assert.equal(1, x:item(other))
    end)
  end)

  it("nests", function()
    local default, a, b = tycho.current_stream(), tycho.Stream(), tycho.Stream()
    a:use(function()
      assert.equal(b, b:use(tycho.current_stream))
      assert.equal(a, tycho.current_stream())
    end)
    assert.equal(default, tycho.current_stream())
  end)

  it("is undone by an error, which passes through unchanged", function()
    local a, b, problem = tycho.Stream(), tycho.Stream(), {}
    a:use(function()
      assert.equal(problem, select(2, pcall(b.use, b, error, problem)))
      assert.equal(a, tycho.current_stream())
    end)
  end)

  it("belongs to its coroutine, across yields", function()
    local default, a, b = tycho.current_stream(), tycho.Stream(), tycho.Stream()
    local function report_twice()
      coroutine.yield(tycho.current_stream())
      return tycho.current_stream()
    end
    local first, second = coroutine.wrap(a.use), coroutine.wrap(b.use)
    assert.equal(a, first(a, report_twice))
    assert.equal(default, tycho.current_stream())
    assert.equal(b, second(b, report_twice))
    assert.equal(a, first())
    assert.equal(b, second())
  end)

  it("does not reach into a coroutine that it resumes", function()
    assert.equal(tycho.current_stream(), tycho.Stream():use(coroutine.wrap(function()
      return tycho.current_stream()
    end)))
  end)

  it("lets go of the stream of an abandoned coroutine", function()
    local before = tycho.memory.stats().live_objects
    coroutine.wrap(function()
      tycho.Stream():use(coroutine.yield)
    end)()
    for _ = 1, 3 do
      collectgarbage()
    end
    assert.equal(before, tycho.memory.stats().live_objects)
  end)

  it("refuses work once the stream is freed", function()
    local stream = tycho.Stream()
    stream:use(function()
      stream:free()
      refused("argument", "freed Stream", tycho.zeros, 1)
    end)
    assert.equal(0, tycho.zeros(1):item())
  end)

  it("needs a function", function()
    local stream = tycho.Stream()
    refused("argument", "a function", stream.use, stream, 3)
  end)
end)
