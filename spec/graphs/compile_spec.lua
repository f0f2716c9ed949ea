-- tycho.compile: when it records, and what it may be given and may return.
local refused = require("spec.support.expect").refused
local stall = require("spec.support.stall")
local tycho = require("tycho")

-- A compiled function, and a function that says how often it has been recorded.
local function counted(fn)
  local count = 0
  return tycho.compile(function(...)
    count = count + 1
    return fn(...)
  end), function()
    return count
  end
end

local function affine(x, scale)
  return x * (scale or 2) + 1
end

describe("a compiled function", function()
  it("is recorded once, runs on any arrays, and gives new ones", function()
    local f, recordings = counted(affine)
    assert.same({ steps = 0, kernels = 0 }, f:info())
    local first, second = f(tycho.array({ 1, 2 })), f(tycho.array({ 3, 4 }))
    assert.same({ { 3, 5 }, { 7, 9 }, 1 }, { first:table(), second:table(), recordings() })
    assert.same({ steps = 2, kernels = 1 }, f:info())
    assert.same({ 0, 0, 0 }, first:resize(3):fill(0):table())
  end)

  it("is recorded for each shape, dtype, set of strides and plain argument", function()
    local f, recordings = counted(affine)
    local square = tycho.array({ { 1, 2 }, { 3, 4 } })
    for round = 1, 2 do
      assert.same({ { 3, 5 }, { 7, 9 } }, f(square):table())
      assert.same({ { 3, 7 }, { 5, 9 } }, f(square.T):table())
      assert.same({ { 4, 7 }, { 10, 13 } }, f(square, 3):table())
      assert.same({ 3, 5, 7, 9 }, f(square:reshape(4)):table())
      assert.equal("int32", f(square:cast("int32")).dtype)
      assert.same({ 0, 2 }, f(square:slice(0, 0, 0)).shape)
      assert.same({ round, 6 }, { round, recordings() })
    end
  end)

  it("serves the rows of a matrix with one recording, however they are aligned", function()
    local f, recordings = counted(affine)
    local rows = tycho.arange(15, "float32"):reshape({ 5, 3 })
    for i = 0, 4 do
      assert.same({ 6 * i + 1, 6 * i + 3, 6 * i + 5 }, f(rows:select(0, i)):table())
    end
    assert.equal(1, recordings())
  end)

  it("multiplies operands at any offset as the plain call does", function()
    local f, weight = tycho.compile(tycho.linear), tycho.randn({ 24, 16 }, "float16")
    local line = tycho.randn(64, "float16")
    for start = 0, 16 do
      local x = line:slice(0, start, start + 32):reshape({ 2, 16 })
      assert.equal(x:linear(weight):bytes(), f(x, weight):bytes())
    end
  end)

  it("keeps its 64 most recently used recordings", function()
    local f, recordings = counted(affine)
    local x = tycho.zeros(1)
    for scale = 1, 100 do
      f(x, 0)
      f(x, scale)
    end
    f(x, 38)
    assert.equal(101, recordings())
    f(x, 37)
    assert.equal(102, recordings())
  end)

  it("takes and returns tables, and plain values among them", function()
    local f, recordings = counted(function(batch, options)
      local sum = batch.x + batch.more[1] * options.scale
      return nil, { sum, again = sum, nested = { name = options.name, -sum } }, sum.size
    end)
    for value = 1, 2 do
      local batch = { x = tycho.full(2, value), more = { tycho.ones(2) } }
      local nothing, result, size = f(batch, { scale = 10, name = "n" })
      assert.same({ nil, 2, "n" }, { nothing, size, result.nested.name })
      assert.same({ 10 + value, -10 - value }, { result[1]:table()[1], result.nested[1]:table()[1] })
      assert.equal(result[1], result.again)
      result.nested.name = "changed"
    end
    assert.equal(1, recordings())
  end)

  it("takes and returns hundreds of arrays", function()
    local f, recordings = counted(function(list)
      local results = {}
      for i, array in ipairs(list) do
        results[i] = array + list[1]
      end
      return results
    end)
    for first = 1, 2 do
      local list = {}
      for i = 1, 300 do
        list[i] = tycho.full(1, first + i - 1)
      end
      assert.equal(2 * first + 299, f(list)[300]:item())
    end
    assert.equal(1, recordings())
  end)

  it("returns copies of its arguments and upvalues, and views of its own arrays", function()
    local w = tycho.array({ 5, 6 })
    local f = tycho.compile(function(x)
      local y = x + w
      return x, x:slice(0, 1), w, y, y:slice(0, 1)
    end)
    local x = tycho.array({ 1, 2 })
    local results = { f(x) }
    for i = 1, 3 do
      assert.same(({ { 1, 2 }, { 2 }, { 5, 6 } })[i], results[i]:table())
      results[i]:fill(0)
    end
    results[5]:fill(-1)
    assert.same({ { 1, 2 }, { 5, 6 }, { 6, -1 } }, { x:table(), w:table(), results[4]:table() })
  end)

  it("makes the arrays of its constructors anew", function()
    local f = tycho.compile(function()
      local y = tycho.array({ 1, 2 })
      return y:add(tycho.ones(2), { out = y }), y:host(tycho.current_stream()), tycho.DeviceArray(3)
    end)
    local first = f():fill(0)
    local second, host, unset = f()
    assert.same({ { 0, 0 }, { 2, 3 }, { 2, 3 }, 3 }, { first:table(), second:table(), host:table(), unset.size })
    assert.matches("^HostArray", tostring(host))
  end)

  it("keeps neither its arguments nor its results alive", function()
    local function usage()
      collectgarbage()
      collectgarbage()
      local stats = tycho.memory.stats()
      return { stats.in_use, stats.live_objects }
    end
    local f = tycho.compile(function(batch)
      return { affine(batch.x):cumsum(0) }, batch.x
    end)
    tycho.ones(1):free()
    local before = usage()
    coroutine.wrap(function() -- whose stack goes with it
      f({ x = tycho.ones(3) })
    end)()
    assert.same(before, usage())
    assert.equal(3, f:info().kernels)
  end)

  it("makes no garbage but its result", function()
    local f, x = tycho.compile(affine), tycho.zeros(4)
    local function garbage_of(call)
      local least = math.huge -- the stack, and the compiler's traces, grow now and then
      collectgarbage("stop")
      for _ = 1, 10 do
        local before = collectgarbage("count")
        call(x)
        least = math.min(least, collectgarbage("count") - before)
      end
      collectgarbage("restart")
      return least
    end
    assert.equal(garbage_of(tycho.neg), garbage_of(f))
  end)
end)

describe("the upvalues of a compiled function", function()
  it("are read afresh, and may be written", function()
    local total = tycho.zeros(1)
    local f, recordings = counted(function(x)
      return total:add(x, { out = total }) * 2
    end)
    assert.equal(2, f(tycho.ones(1)):item())
    total:fill(10)
    assert.same({ 22, 11, 1 }, { f(tycho.ones(1)):item(), total:item(), recordings() })
  end)

  it("may be replaced, resized or freed, also within a table", function()
    local w, layer, x = tycho.ones(1), { bias = tycho.zeros(2) }, tycho.ones(1)
    local f = tycho.compile(function(a)
      return a * w + layer.bias
    end)
    assert.same({ 1, 1 }, f(x):table())
    w = tycho.full(1, 3)
    assert.same({ 3, 3 }, f(x):table())
    layer.bias = tycho.ones(2)
    assert.same({ 4, 4 }, f(x):table())
    layer.bias:resize(1)
    assert.same({ 4 }, f(x):table())
    layer.bias:resize(300):fill(2)
    assert.equal(1500, f(x):sum():item())
    w:free()
    refused("argument", "is a freed DeviceArray", f, x)
  end)

  it("stay apart from an argument that was the same array when it was recorded", function()
    local w = tycho.full(1, 3)
    local f = tycho.compile(function(x)
      return x - w
    end)
    assert.same({ 0, 7 }, { f(w):item(), f(tycho.full(1, 10)):item() })
  end)

  it("get real arrays when it assigns to them", function()
    local state, made = tycho.zeros(1), nil
    local step = tycho.compile(function()
      state = state + 1
      return state * 2
    end)
    assert.same({ 2, 4, 2 }, { step():item(), step():item(), state:item() })
    local f, recordings = counted(function(x)
      made = made or tycho.arange(2)
      return x + made
    end)
    for _ = 1, 4 do
      assert.same({ 2, 3 }, f(state):table())
    end
    assert.equal(2, recordings())
  end)
end)

describe("a compiled function that writes in place", function()
  local function shift(to, from)
    to:add(from, { out = to })
    return from * 1
  end

  it("sees how its arguments overlap", function()
    local f = tycho.compile(shift)
    for _ = 1, 2 do
      for _, starts in ipairs({ { 0, 4 }, { 0, 0 }, { 1, 0 }, { 0, 1 }, { 4, 0 }, { 3, 1 } }) do
        local function outcome(call)
          local line = tycho.arange(8, "float32")
          local result = call(line:slice(0, starts[1], starts[1] + 4), line:slice(0, starts[2], starts[2] + 4))
          return { line:table(), result:table() }
        end
        assert.same(outcome(shift), outcome(f))
      end
      local x = tycho.ones(4)
      assert.same({ 2, 2, 2, 2 }, f(x, x):table())
    end
  end)

  it("sees an argument overlap an upvalue", function()
    local line = tycho.arange(4, "float32")
    local f = tycho.compile(function(x)
      return shift(line:slice(0, 1), x)
    end)
    assert.same({ 0, 0, 0 }, f(tycho.zeros(3)):table())
    assert.same({ 0, 1, 3 }, f(line:slice(0, 0, 3)):table())
    assert.same({ 0, 1, 3, 5 }, line:table())
  end)

  it("refuses such an overlap if it also changes a variable", function()
    local w, t = tycho.ones(1), 0
    refused("unsupported", "reach it in one way only", tycho.compile(function(x)
      t = t + 1
      w:add(x * t, { out = w })
    end), w)
    assert.equal(1, w:item())
  end)

  it("refuses a read-only array", function()
    local f, x = tycho.compile(shift), tycho.ones(1)
    f(x, tycho.ones(1))
    refused("argument", "read-only", f, x:broadcast_to({ 2 }), tycho.ones(1))
  end)

  it("has written nothing when it lacks memory", function()
    local f = tycho.compile(function(x)
      x:add(1, { out = x })
      return x:broadcast_to({ 2 ^ 24 }):cumsum(0)
    end)
    local x = tycho.zeros(1)
    tycho.memory.trim()
    tycho.memory.set_limit(tycho.memory.stats().in_use + 2 ^ 23)
    finally(function()
      tycho.memory.set_limit(nil)
    end)
    refused("memory", "the limit is", f, x)
    assert.equal(0, x:item())
  end)
end)

describe("a compiled function among other tools", function()
  it("fuses with the function or the capture that calls it", function()
    local inner, x = tycho.compile(affine), tycho.ones(2)
    local outer = tycho.compile(function(a)
      local scale = a + 1
      return tycho.compile(function(b)
        return inner(b) * scale
      end)(a)
    end)
    assert.same({ { 6, 6 }, { 1, 1 } }, { outer(x):table(), outer(tycho.zeros(2)):table() })
    assert.same({ steps = 4, kernels = 1 }, outer:info())
    local graph, y = tycho.capture(function()
      return -outer(x)
    end)
    outer:free()
    x:fill(2)
    assert.same({ -15, -15 }, graph() and y:table())
    assert.same({ steps = 5, kernels = 1 }, graph:info())
  end)

  it("may launch a graph, but not capture its own arrays", function()
    local counter = tycho.zeros(1)
    local graph = tycho.capture(counter.add, counter, 1, { out = counter })
    local f = tycho.compile(function(x)
      graph()
      return x + counter
    end)
    assert.same({ 2, 3 }, { f(tycho.ones(1)):item(), f(tycho.ones(1)):item() })
    refused("unsupported", "capture outside the function", tycho.compile(function(x)
      tycho.capture(affine, x)
    end), counter)
  end)

  it("runs a plan, which may be freed afterwards", function()
    local plan, weight = tycho.GemmPlan({ m = 1, n = 2, k = 2 }), tycho.array({ { 1, 2 }, { 3, 4 } })
    local f = tycho.compile(function(x)
      return plan:run(x + 1, weight)
    end)
    assert.same({ { 4, 6 } }, f(tycho.zeros({ 1, 2 })):table())
    plan:free()
    assert.same({ { 8, 12 } }, f(tycho.ones({ 1, 2 })):table())
  end)

  it("launches a kernel of the script's own on its arrays", function()
    if tycho.device().kind == "cpu" then
      return pending("needs a GPU")
    end
    local source = "__global__ void f(float *y, const float *x, float a) { *y += a * *x; }"
    local axpy = require("spec.extend.kernels").make(source, "void(float*, const float*, float)")
    local f = tycho.compile(function(x)
      local y = x + 1
      axpy:launch({ grid = 1, block = 1 }, y, x, 10)
      return -y
    end)
    assert.equal(-12, f(tycho.ones(1)):item())
    axpy:free()
    assert.equal(-23, f(tycho.full(1, 2)):item())
  end)

  it("waits for an event, and records one, at each call", function()
    local ready, done, other = tycho.Event(), tycho.Event(), tycho.Stream()
    local f, x = tycho.compile(function(a)
      tycho.current_stream():wait(ready)
      local y = -a
      done:record()
      return y
    end), tycho.ones(1)
    stall.settled(f(x))
    stall.briefly(other)
    ready:record(other)
    f(x)
    done:synchronize()
    assert.is_true(ready:query())
  end)

  it("reports a bad index of a write that a product has taken over", function()
    local weight, rows = tycho.full({ 16, 8 }, 2, "float16"), tycho.zeros({ 3, 16 }, "float16")
    local f = tycho.compile(function(x, index)
      rows:copy_indexed(x:linear(weight), { dst_index = index, unique = true })
    end)
    f(tycho.ones({ 2, 8 }, "float16"), tycho.array({ 0, 1 }, "int32"))
    assert.same({ 16, 16, 0 }, rows:max(1):table())
    f(tycho.ones({ 2, 8 }, "float16"), tycho.array({ 3, 1 }, "int32"))
    refused("argument", "index 3", rows.table, rows)
  end)

  it("runs on the current stream, after the work that it depends on", function()
    local other, own, x = tycho.Stream(), tycho.Stream(), tycho.zeros(2)
    local f = tycho.compile(function(a)
      return other:use(affine, a):cumsum(0)
    end)
    stall.settled(f(x))
    stall.briefly(other)
    x:fill(1, { stream = other })
    local y = own:use(f, x)
    x:fill(9)
    assert.same({ 3, 6 }, y:table())
  end)

  it("gives its results to the current scope", function()
    local f, x, inside = tycho.compile(affine), tycho.ones(1), {}
    for i = 1, 2 do
      tycho.scope(function()
        inside[i] = f(x)
      end)
      refused("argument", "freed", inside[i].item, inside[i])
    end
  end)

  it("spoils only what a bad index reaches, in that call", function()
    local f, x = tycho.compile(function(a, index)
      return a:take(index):cumsum(0):cumsum(0), a:cumsum(0):cumsum(0):cumsum(0)
    end), tycho.ones(2)
    local spoiled, sound = f(x, tycho.array({ 0, 2 }, "int32"))
    local later = f(x, tycho.array({ 0, 1 }, "int32"))
    assert.same({ { 1, 4 }, { 1, 3 } }, { sound:table(), later:table() })
    refused("argument", "index 2", spoiled.table, spoiled)
  end)

  it("shows its kernels in a profile", function()
    local profile = tycho.profile(function()
      tycho.compile(affine)(tycho.ones(2))
    end)
    assert.matches("mul+add", tostring(profile), 1, true)
  end)
end)
