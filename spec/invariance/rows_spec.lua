-- On a batch-invariant stream, a row has the same bits alone and among others, wherever it lies.
local expect = require("spec.support.expect")
local new_random = require("spec.support.random")
local tycho = require("tycho")

local IS_GPU = tycho.device().kind == "cuda"

local function on_invariant_stream(fn, ...)
  return tycho.Stream({ batch_invariant = true }):use(tycho.scope, fn, ...)
end

local function along_rows(name, options)
  options = options or {}
  options.axis = -1
  return function(x)
    return x[name](x, options)
  end
end

local function weights_for(x)
  return tycho.randn({ x:dim(-1) }, x.dtype, { seed = 3 })
end

-- Each takes some rows and their numbers.
local OPERATIONS = {
  sum = along_rows("sum"),
  mean = along_rows("mean"),
  var = along_rows("var"),
  logsumexp = along_rows("logsumexp"),
  vector_norm = along_rows("vector_norm"),
  cumsum = along_rows("cumsum"),
  softmax = along_rows("softmax"),
  log_softmax = along_rows("log_softmax"),
  argmax = along_rows("argmax"),
  rms_norm = function(x)
    return x:rms_norm(weights_for(x))
  end,
  layer_norm = function(x)
    return x:layer_norm(weights_for(x), weights_for(x))
  end,
  topk = function(x)
    return (select(2, x:round():topk(4)))
  end,
  sample = function(x, numbers)
    return x:sample({ seeds = numbers, top_p = 0.9, temperature = 0.7 })
  end,
  elementwise = function(x)
    return x:silu() * x:gelu() + x:tanh():exp()
  end,
}

--- The same values, in rows that start between vectors and lie backwards.
local function misplaced(x)
  local room = tycho.zeros({ x:dim(0), x:dim(1) + 3 }, x.dtype):at("::-1", { start = 1, stop = x:dim(1) + 1 })
  return room:set("...", x)
end

local function check_rows(operation, x, random)
  local count = x:dim(0)
  local numbers = tycho.arange(count)
  local whole = operation(x, numbers)
  for _, rows in ipairs({ 1, 1, 2, random:integer(3, count - 1) }) do
    local start = random:integer(0, count - rows)
    local some, own = x:slice(0, start, start + rows), numbers:slice(0, start, start + rows)
    local expected = whole:slice(0, start, start + rows):bytes()
    expect.bytes(expected, operation(some:clone(), own):bytes())
    expect.bytes(expected, operation(misplaced(some), own):bytes())
  end
end

describe("a batch-invariant stream", function()
  it("says that it is one, which others are not", function()
    assert.is_true(tycho.Stream({ batch_invariant = true }).batch_invariant)
    assert.is_false(tycho.Stream().batch_invariant)
    assert.is_false(tycho.current_stream().batch_invariant)
  end)

  for name, operation in pairs(OPERATIONS) do
    it("gives a row the same " .. name .. " in any batch", function()
      local random, elements = new_random(#name), IS_GPU and 2 ^ 23 or 2 ^ 15
      on_invariant_stream(expect.sweep, { length = { 8, 333, 4096, 70000 }, dtype = { "float32", "bfloat16" } },
        function(case)
          local shape = { math.max(math.min(math.floor(elements / case.length), 5000), 4), case.length }
          check_rows(operation, tycho.randn(shape, case.dtype, { seed = case.length }) * 3, random)
        end)
    end)
  end

  it("gives a long row of float64 the same sum in any batch", function()
    on_invariant_stream(function()
      check_rows(OPERATIONS.sum, tycho.randn({ 70, 140000 }, "float64", { seed = 1 }), new_random(1))
    end)
  end)

  it("gives a token the same RoPE in any batch", function()
    on_invariant_stream(function()
      check_rows(function(x, numbers)
        return x:reshape({ -1, 3, 64 }):rope(numbers * 37)
      end, tycho.randn({ 300, 192 }, "float32", { seed = 1 }), new_random(1))
    end)
  end)

  -- Irregular rows are copied first, which shows in the number of steps on any device.
  it("holds in a graph and in a compiled function, which records again for it", function()
    local x = tycho.randn({ 6, 40000 }, "float32", { seed = 1 })
    local function measure(rows)
      return rows:exp():sum({ axis = -1 }) + rows:sum({ axis = -1 })
    end
    local compiled, irregular = tycho.compile(measure), x.T:contiguous().T
    compiled(irregular)
    local usual_steps = compiled:info().steps
    on_invariant_stream(function()
      local expected = measure(x):bytes()
      expect.bytes(expected, compiled(irregular):bytes())
      assert.is_true(compiled:info().steps > usual_steps)
      local out = tycho.zeros({ 6 })
      tycho.capture(function()
        out:set("...", measure(irregular))
      end):launch()
      expect.bytes(expected, out:bytes())
    end)
  end)
end)
