-- What the passes make of recorded steps. They know no backend, so these counts hold on every device.
local tycho = require("tycho")

local MIB = 2 ^ 20

-- The lines of the listing, which must be the same for `compile` and `capture`.
local function kernels_of(fn, ...)
  local compiled = tycho.compile(fn)
  local results = { compiled(...) }
  for i, expected in ipairs({ fn(...) }) do
    assert(expected:bytes() == results[i]:bytes(), ("result %d differs"):format(i))
  end
  local text, lines = tostring(compiled:info()), {}
  assert.equal(text, tostring(tycho.capture(fn, ...):info()))
  for line in text:gmatch("\n%d*:? ?([^\n]+)") do
    lines[#lines + 1] = line
  end
  return lines
end

local function in_use()
  collectgarbage()
  collectgarbage()
  return tycho.memory.stats().in_use
end

describe("the passes", function()
  local x, row, weight
  before_each(function()
    x, row, weight = tycho.randn({ 80, 32 }), tycho.randn(32, { seed = 1 }), tycho.randn({ 32, 32 }, { seed = 2 })
  end)
  after_each(function()
    x, row, weight = nil, nil, nil
  end)

  it("count steps and kernels, and print which share one", function()
    local graph = tycho.capture(function()
      return (x + row):tanh():sort()
    end)
    assert.same({ steps = 3, kernels = 2 }, graph:info())
    assert.equal("3 steps in 2 kernels\n1: add, tanh\n2: sort", tostring(graph:info()))
    assert.equal("0 steps in 0 kernels", tostring(tycho.capture(type, 1):info()))
  end)

  it("join a chain with its casts, broadcasts and branches", function()
    assert.same({ "add, cast, gt, exp, mul, where" }, kernels_of(function(a, b)
      local half = (a + b):cast("bfloat16")
      return tycho.where(half:gt(0), half:exp(), b:reshape({ 1, 32 }) * a), half
    end, x, row))
  end)

  it("compute a smaller or permuted operand where it is read", function()
    assert.same({ "add, mul" }, kernels_of(function(a, b)
      return a * (b + 1)
    end, x, row))
    assert.same({ "neg, mul" }, kernels_of(function(a)
      return (-a).T:slice(0, 1, nil, 2) * 2
    end, x))
  end)

  it("store an operand that is read in two orders", function()
    assert.same({ "neg", "add" }, kernels_of(function(a)
      local b = -a
      return b + b.T
    end, weight))
  end)

  it("join a chain with the reduction, softmax or norm after it", function()
    assert.same({ "sub, square, sum" }, kernels_of(function(a, b)
      return (a - b):square():sum(0)
    end, x, row))
    assert.same({ "mul, softmax" }, kernels_of(function(a)
      return (a * 0.5):softmax(-1)
    end, x))
    assert.same({ "add, rms_norm" }, kernels_of(function(a, b)
      local sum = a + b
      return sum:rms_norm(b), sum
    end, x, row))
  end)

  it("put a product's bias, activation, gate and residual into one kernel behind it", function()
    assert.same({ "matmul", "add, silu, mul, add" }, kernels_of(function(a, w, b)
      local y = a:linear(w)
      return a:slice(1, 16) + (y:slice(1, 0, 16) + b:slice(0, 16)):silu() * y:slice(1, 16)
    end, x, weight, row))
  end)

  it("move a chain past unrelated work", function()
    assert.same({ "matmul", "sigmoid, mul" }, kernels_of(function(a, w)
      return a:sigmoid() * a:linear(w)
    end, x, weight))
  end)

  it("move no read past a write", function()
    assert.same({ "sort", "add", "fill", "mul" }, kernels_of(function(a)
      local own = a:sort()
      local sum = own + 1
      own:fill(2)
      return sum * own
    end, x))
  end)

  it("drop the steps whose results nothing holds, though the collector has not run", function()
    collectgarbage("stop")
    finally(function()
      collectgarbage("restart")
    end)
    assert.same({ "neg", "unused: sort, exp" }, kernels_of(function(a)
      a:sort():exp()
      return -a
    end, x))
  end)

  it("cut a chain that is too long for one kernel", function()
    assert.equal(4, #kernels_of(function(a)
      for _ = 1, 200 do
        a = -a
      end
      return a
    end, x))
  end)

  it("give a fused temporary no memory, and let the others share theirs", function()
    local large = tycho.zeros({ 2048, 2048 })
    local function layers(y)
      for _ = 1, 2 do
        y = (y:tril() * 2 + 1):triu()
      end
      return y
    end
    local before = in_use()
    local graph, y = tycho.capture(layers, large)
    assert.equal(32 * MIB, in_use() - before)
    graph:free()
    y:free()
    tycho.memory.trim()
    tycho.memory.set_limit(tycho.memory.stats().cached + before + 40 * MIB)
    finally(function()
      tycho.memory.set_limit(nil)
    end)
    assert.equal(1, tycho.compile(layers)(large):at(0, 1):item())
  end)
end)
