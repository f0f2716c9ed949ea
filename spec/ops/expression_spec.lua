-- The kernels of fused expressions give the bits of their steps one by one: for every formula and cast, and before
-- every kind of reduction, softmax and norm. TYCHO_TEST_TRIALS is the number of seeded trials of each, and
-- TYCHO_TEST_SEED the first one's seed. A GPU compiles kernels for each trial.
local Random = require("spec.support.random")
local expect = require("spec.support.expect")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local ON_CPU = tycho.device().kind == "cpu"
local TRIALS = tonumber(os.getenv("TYCHO_TEST_TRIALS")) or (ON_CPU and 200 or 4)
local SEED = tonumber(os.getenv("TYCHO_TEST_SEED")) or 1

local FORMULAS = {}
for _, row in ipairs(require("scripts.lib.operations")) do
  FORMULAS[#FORMULAS + 1] = row.rule and row or nil
end

local function each_trial(run)
  local seeds = {}
  for i = 1, TRIALS do
    seeds[i] = SEED + i - 1
  end
  expect.sweep({ seed = seeds }, function(case)
    tycho.scope(run, Random(case.seed), case.seed)
  end)
end

-- Returns the number of kernels.
local function check(fn, ...)
  local compiled = tycho.compile(fn)
  local expected, actual = { fn(...) }, { compiled(...) }
  local info = compiled:info()
  for i, array in ipairs(expected) do
    local ok, difference = pcall(expect.bytes, array:bytes(), actual[i]:bytes())
    assert(ok, ("result %d, %s %s: %s\n%s"):format(i, array.dtype, array.shape, tostring(difference), tostring(info)))
  end
  compiled:free()
  return info.kernels
end

-- Half of the values are ordinary, and half are any bits: NaNs with payloads, infinities and subnormals.
local function any_values(dtype, count, seed)
  local ordinary = (tycho.randn(count, { seed = seed }) * 4):cast(dtype)
  local bits = tycho.randint(0, dtype == "bool" and 2 or 256, ordinary.nbytes, "uint8", { seed = seed })
  local half = math.floor(count / 2)
  return ordinary:set({ stop = half }, bits:view({ count }, dtype):slice(0, 0, half))
end

describe("a fused expression", function()
  it("has the bits of each formula and cast", function()
    each_trial(function(random, seed)
      local dtype, inputs = random:pick(random:unit() < 0.6 and reference.floats or reference.dtypes), {}
      for i = 1, 3 do
        inputs[i] = any_values(random:unit() < 0.8 and dtype or random:pick(reference.dtypes), 2051, 3 * seed + i)
      end
      check(function(...)
        local draws, pool = Random(seed), { ... }
        while #pool < 11 do
          local row, operands = draws:pick(FORMULAS), { draws:pick(pool) }
          for i = 2, #row.operands do
            operands[i] = draws:unit() < 0.75 and draws:pick(pool) or draws:pick({ 2, 3, 0.1, -7 })
          end
          local ok, value = pcall(tycho[row.name], unpack(operands))
          pool[#pool + 1] = ok and value or operands[1]:cast(draws:pick(reference.dtypes))
        end
        return unpack(pool, 4)
      end, unpack(inputs))
    end)
  end)

  local SHAPES = {
    { 1, 1, 7 }, { 3, 5, 64 }, { 2, 70, 131 }, { 40, 3, 1024 }, { 1, 9, 2052 }, { 2, 2, 9000 }, { 1, 1, 100000 },
    { 1, 2, 70001 }, { 300, 40, 8 }, { 5, 600, 36 },
  }
  local REDUCTIONS = {
    "sum", "sum", "mean", "prod", "max", "min", "argmax", "argmin", "var", "std", "logsumexp", "vector_norm",
    "count_nonzero", "all",
  }
  local AXES = { { 2 }, { 2 }, { 0 }, { 1 }, { 0, 1 }, { 0, 2 }, { 1, 2 }, { 0, 1, 2 } }

  -- An array that broadcasts to the shape, in some layout.
  local function operand(random, shape, dtype)
    local own, options = {}, { seed = random:integer(0, 1e6) }
    for axis, length in ipairs(shape) do
      own[axis] = random:unit() < 0.3 and 1 or length
    end
    local layout = random:integer(1, 5)
    if layout == 1 then
      return tycho.randn({ own[1], own[3], own[2] }, options):cast(dtype):transpose(1, 2)
    end
    local margin = layout == 2 and 1 or layout == 3 and 8 or 0
    return tycho.randn({ own[1], own[2], own[3] + margin }, options):cast(dtype):slice(2, margin)
  end

  local function draw_consumer(random, shape, dtype)
    local kind = random:integer(1, dtype:find("float") and (dtype == "float64" and 5 or 7) or 4)
    local name, axes = random:pick(REDUCTIONS), random:pick(AXES)
    local weight, logarithm = tycho.randn({ shape[3] }, { seed = 1 }):cast(dtype), random:unit() < 0.5
    return function(x)
      if kind <= 4 then
        return x[name](x, { axis = axes })
      elseif kind == 5 then
        return logarithm and x:log_softmax() or x:softmax()
      end
      return kind == 6 and x:rms_norm(weight) or x:layer_norm(weight, weight)
    end
  end

  it("adds in the order of the reduction, softmax or norm at its end", function()
    local fused = 0
    each_trial(function(random, seed)
      local shape = random:pick(SHAPES)
      local dtype = random:pick({ "float32", "float32", "bfloat16", "float16", "float64", "int32", "int8" })
      local x = (tycho.randn(shape, { seed = seed }) * 3):cast(dtype)
      local y, z = operand(random, shape, dtype), operand(random, shape, dtype)
      local consume, stores, zeros = draw_consumer(random, shape, dtype), random:unit() < 0.4, random:unit() < 0.2
      local kernels = check(function(a, b, c)
        local value = zeros and (a * b) * 0 or a * b + c
        return consume(value), stores and value or nil
      end, x, y, z)
      fused = fused + (kernels == 1 and 1 or 0)
    end)
    assert.is_true(fused >= TRIALS / 2)
  end)

  it("may write over its inputs", function()
    for _, width in ipairs({ 40, 9001 }) do
      local function step(x, y)
        x:add(y * 3, { out = x })
        return x:rms_norm({ out = y })
      end
      local arrays = {}
      for i = 1, 4 do
        arrays[i] = tycho.randn({ 5, width }, { seed = i % 2 })
      end
      step(arrays[1], arrays[2])
      local compiled = tycho.compile(step)
      compiled(arrays[3], arrays[4])
      compiled:free()
      expect.bytes(arrays[1]:bytes() .. arrays[2]:bytes(), arrays[3]:bytes() .. arrays[4]:bytes())
    end
  end)
end)
