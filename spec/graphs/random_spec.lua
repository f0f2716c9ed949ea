-- Seeded random functions give the same bits plain, compiled and captured.
-- TYCHO_TEST_TRIALS is their number, and TYCHO_TEST_SEED the first one's seed. A GPU compiles kernels for each.
local Random = require("spec.support.random")
local expect = require("spec.support.expect")
local tycho = require("tycho")

local TRIALS = tonumber(os.getenv("TYCHO_TEST_TRIALS")) or (tycho.device().kind == "cpu" and 200 or 3)
local SEED = tonumber(os.getenv("TYCHO_TEST_SEED")) or 1

local FLOATS = { "float32", "float32", "bfloat16", "float16" }
local DTYPES = { "float32", "bfloat16", "float16", "float64", "int32", "int64", "uint8", "bool" }
local UNARY = { "abs", "neg", "exp", "tanh", "relu", "gelu", "silu", "sigmoid", "sqrt", "log", "floor", "clone" }
local BINARY = { "add", "add", "sub", "mul", "mul", "div", "maximum", "minimum", "pow", "lt", "remainder" }
local REDUCTIONS = { "sum", "mean", "max", "argmax", "var", "logsumexp", "any" }

-- Each makes one value from `x`, and may pick others. A call that is refused counts as no step.
local STEPS = {
  function(random, x)
    return x[random:pick(UNARY)](x)
  end,
  function(random, x, pick)
    return tycho[random:pick(BINARY)](x, pick())
  end,
  function(random, x, pick)
    return tycho[random:pick(BINARY)](pick(), x)
  end,
  function(random, x)
    return tycho[random:pick(BINARY)](x, random:pick({ 2, 3, 0.1, -1.5 }))
  end,
  function(random, x, pick)
    return random:unit() < 0.5 and tycho.where(x:gt(0), pick(), x) or x:cast(random:pick(DTYPES))
  end,
  function(random, x)
    local axis = random:integer(0, x.ndim - 1)
    return random:pick({ x.T, x:flip({ axis = axis }), x:slice(axis, -1), x:slice(axis, nil, nil, 2), x:reshape(-1) })
  end,
  function(random, x, pick)
    local target = pick()
    return random:unit() < 0.7 and target:add(x, { out = target }) or x:mul(0.5, { out = target })
  end,
  function(random, x)
    local axis = random:unit() < 0.8 and random:integer(0, x.ndim - 1) or nil
    return x[random:pick(REDUCTIONS)](x, { axis = axis, keepdims = true })
  end,
  function(random, x, pick)
    local choice = random:integer(1, 5)
    if choice <= 2 then
      return choice == 1 and x:softmax(-1) or x:rms_norm()
    end
    return choice == 3 and x:layer_norm() or choice == 4 and x:linear(pick()) or tycho.concat({ x, pick() })
  end,
}

-- The arrays of one run: arguments, and last one that the function reaches as an upvalue.
local function world_of(seed, values_seed)
  local random = Random(seed)
  local rows, width = random:pick({ 1, 3, 8, 33 }), random:pick({ 1, 8, 33, 264 })
  local dtype, arrays = random:pick(FLOATS), {}
  for i, shape in ipairs({ { rows, width }, { width }, { rows, 1 }, { width, width }, { rows, width } }) do
    local values = tycho.randn(shape, { seed = values_seed + i }) * 3
    arrays[i] = values:cast(random:unit() < 0.8 and dtype or random:pick(DTYPES))
  end
  return arrays
end

-- The same values under a handle of their own.
local function step_with_view(step, ...)
  return step(...):slice(0)
end

-- Some functions use two streams, and all free values now and then, whose memory a capture uses again.
local function function_of(seed, state, streams)
  return function(...)
    local random, pool = Random(seed + 7), { ... }
    pool[#pool + 1] = state
    local given, switches = #pool, random:unit() < 0.3
    local function pick()
      return pool[random:integer(1, #pool)]
    end
    local results, is_result = {}, {}
    for _ = 1, random:integer(4, 24) do
      local stream = streams[switches and random:unit() < 0.3 and 2 or 1]
      local step, x = random:pick(STEPS), random:unit() < 0.75 and pool[#pool] or pick()
      local ok, value = pcall(stream.use, stream, tycho.scope, step_with_view, step, random, x, pick)
      if ok and value.size < 2 ^ 18 then
        pool[#pool + 1], is_result[value] = value, random:unit() < 0.15
        results[#results + 1] = is_result[value] and value or nil
      end
      local old = random:integer(1, #pool)
      if old > given and old < #pool and not is_result[pool[old]] then
        table.remove(pool, old):free()
      end
    end
    results[#results + 1] = pool[#pool]
    return unpack(results)
  end
end

local function bytes_of(...)
  local list = {}
  for _, arrays in ipairs({ ... }) do
    for _, array in ipairs(arrays) do
      list[#list + 1] = array:bytes()
    end
  end
  return list
end

local function check_same(expected, actual, way, info)
  assert.equal(#expected, #actual)
  for i = 1, #expected do
    local ok, difference = pcall(expect.bytes, expected[i], actual[i])
    assert(ok, ("%s, array %d: %s\n%s"):format(way, i, tostring(difference), tostring(info)))
  end
end

describe("a random function", function()
  it("has the same bits plain, compiled and captured", function()
    local seeds, steps, kernels = {}, 0, 0
    for i = 1, TRIALS do
      seeds[i] = SEED + i - 1
    end
    local streams = { tycho.current_stream(), tycho.Stream() }
    expect.sweep({ seed = seeds }, function(case)
      local seed = case.seed
      local plain, compiled, captured = world_of(seed, 0), world_of(seed, 0), world_of(seed, 0)
      local f = tycho.compile(function_of(seed, compiled[5], streams))
      local inner = function_of(seed, captured[5], streams)
      inner = seed % 4 == 0 and tycho.compile(inner) or inner
      local replayed = { tycho.capture(tycho.scope, inner, unpack(captured, 1, 4)) }
      local graph = table.remove(replayed, 1)
      for round = 1, 2 do
        local expected = bytes_of({ function_of(seed, plain[5], streams)(unpack(plain, 1, 4)) }, plain)
        local actual = bytes_of({ f(unpack(compiled, 1, 4)) }, compiled)
        check_same(expected, actual, "compiled, call " .. round, f:info())
        check_same(expected, graph() and bytes_of(replayed, captured), "captured, launch " .. round, graph:info())
        plain, compiled = { [5] = plain[5] }, { [5] = compiled[5] }
        for i, array in ipairs({ unpack(world_of(seed, 100), 1, 4) }) do
          plain[i], compiled[i] = array, array:clone()
          captured[i]:copy_from(array)
        end
      end
      steps, kernels = steps + f:info().steps, kernels + f:info().kernels
      f:free()
      graph:free()
    end)
    assert.is_true(kernels < steps)
  end)
end)
