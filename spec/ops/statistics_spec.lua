-- What the harness cannot see of prod, var, std, logsumexp, vector_norm and the counts: hard values, long rows,
-- lists of axes and refusals.
local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local rows = require("spec.support.rows")
local tycho = require("tycho")

local FLOATS = { "float64", "float32", "float16", "bfloat16" }
local INFINITY = math.huge

local function sum_of(values, term)
  local sum = 0
  for _, value in ipairs(values) do
    sum = sum + term(value)
  end
  return sum
end

local REFERENCES = {
  var = function(values)
    local mean = sum_of(values, tonumber) / #values
    return sum_of(values, function(value)
      return (value - mean) ^ 2
    end) / #values
  end,
  logsumexp = function(values)
    return math.log(sum_of(values, math.exp))
  end,
  vector_norm = function(values)
    return math.sqrt(sum_of(values, function(value)
      return value ^ 2
    end))
  end,
}

--- The pattern, repeated along the last axis, along the first, and in one long row.
local function each_way(pattern, dtype, check)
  local source = tycho.array(pattern, dtype)
  for _, way in ipairs({ { 1, 1, 1 }, { 3, 700, 1 }, { 1, 700, 36 }, { 1, 40000, 1 } }) do
    local outer, copies, inner = unpack(way)
    local x = tycho.zeros({ outer, copies, #pattern, inner }, dtype)
    x:permute({ 0, 1, 3, 2 }):add(source, { out = x:permute({ 0, 1, 3, 2 }) })
    check(x:reshape({ outer, -1, inner }), copies)
  end
end

local function assert_all_near(expected, result, tolerance)
  for _, value in ipairs(result:reshape({ -1 }):table()) do
    local near = value == expected or math.abs(value - expected) <= (tolerance or 0) * math.abs(expected)
    assert(near or (value ~= value and expected ~= expected), ("got %.17g, not %.17g"):format(value, expected))
  end
end

describe("the reductions of floats", function()
  it("handle every way of dividing the work", function()
    expect.sweep({ dtype = { "float64", "float32", "bfloat16" }, cut = rows.reduction_cuts }, function(case)
      local generator, along = random(3), rows.new(rows.with_cut(case).shape, case.axis)
      local x = placed.new(case.dtype, case.shape, {
        layout = case.layout,
        values = function()
          return 3 + generator:signed()
        end,
      })
      for name, compute in pairs(REFERENCES) do
        local values, tolerances = {}, {}
        for row = 1, along.count do
          values[row] = compute(along:read(x, row))
          local slack = values[row] * ((case.dtype == "float64" and 0 or 2 ^ -22) + (8 + along.length) * 2 ^ -52)
          tolerances[row] = slack + reference.rounding_error(case.dtype, values[row] + slack)
        end
        along:check_reduction(x, name, case.dtype, case, values, tolerances)
      end
    end)
  end)

  -- A GPU gives each of many rows a smaller team.
  it("handle thousands of long rows", function()
    tycho.scope(function()
      local length = 1100
      local x = tycho.arange(2100, "float32"):reshape({ -1, 1 }) + tycho.arange(length, "float32")
      assert_all_near((length ^ 2 - 1) / 12, x:var(1), 2 ^ -23)
      assert_all_near(length - 1, x:argmax(1))
    end)
  end)

  it("find a small variance around a large mean", function()
    for dtype, mean in pairs({ float64 = 2 ^ 52, float32 = 2 ^ 23, float16 = 1024, int64 = 2 ^ 50 }) do
      each_way({ mean, mean + 1, mean + 5, mean + 2 }, dtype, function(x)
        assert_all_near(3.5, x:var(1), 1e-12)
      end)
    end
  end)

  it("give a constant the variance 0, and an infinity none", function()
    expect.sweep({ dtype = FLOATS }, function(case)
      each_way({ 0.1 }, case.dtype, function(x)
        assert_all_near(0, x:std(1))
        x:select(1, -1):fill(INFINITY)
        assert_all_near(0 / 0, x:var(1))
      end)
    end)
    assert.equal(INFINITY, tycho.array({ 1e200, -1e200 }, "float64"):var():item())
  end)

  it("divide a variance by the count minus the correction", function()
    local x = tycho.array({ 1, 3 })
    assert.same({ 1, 2, 2 }, { x:var():item(), x:var({ correction = 1 }):item(), x:std({ correction = 1.5 }):item() })
    assert_all_near(0 / 0, x:var({ correction = 2 }))
  end)

  it("take logsumexp of huge, masked and infinite values", function()
    expect.sweep({ dtype = { "float64", "float32" } }, function(case)
      for _, level in ipairs({ 1000, -1000 }) do
        each_way({ -INFINITY, level, level - 2000 }, case.dtype, function(x, copies)
          assert_all_near(level + math.log(copies), x:logsumexp(1), 1e-7)
        end)
      end
      for _, last in ipairs({ -INFINITY, 5, INFINITY, 0 / 0 }) do
        each_way({ -INFINITY }, case.dtype, function(x)
          x:select(1, -1):fill(last)
          assert_all_near(last, x:logsumexp(1))
        end)
      end
      each_way({ INFINITY, 1, -INFINITY }, case.dtype, function(x)
        assert_all_near(INFINITY, x:logsumexp(1))
      end)
    end)
  end)

  it("take norms whose powers leave the range of the dtype", function()
    local sizes = { { "float32", 2 ^ 100 }, { "float32", 2 ^ -120 }, { "float64", 2 ^ 900 }, { "float64", 2 ^ -900 } }
    expect.sweep({ size = sizes, ord = { 2, 3, 40, -2 } }, function(case)
      local dtype, size = unpack(case.size)
      each_way({ 3 * size, -4 * size }, dtype, function(x, copies)
        local expected = size * (copies * (3 ^ case.ord + 4 ^ case.ord)) ^ (1 / case.ord)
        assert_all_near(expected, x:vector_norm({ axis = 1, ord = case.ord }), dtype == "float32" and 1e-6 or 1e-13)
      end)
    end)
  end)

  it("take norms of zeros and infinities", function()
    expect.sweep({ dtype = { "float64", "float16" }, ord = { 2, 3, -1, INFINITY, -INFINITY } }, function(case)
      local function norm(values)
        return tycho.array(values, case.dtype):vector_norm({ ord = case.ord }):item()
      end
      assert.same({ 0, INFINITY }, { norm({ 0, 0 }), norm({ INFINITY, -INFINITY }) })
      assert.same(case.ord > 0 and { 2, INFINITY } or { 0, 2 }, { norm({ 0, -2 }), norm({ 2, INFINITY }) })
    end)
  end)

  it("refuse a bad correction or order", function()
    local x = tycho.zeros(3)
    for _, correction in ipairs({ -1, 0 / 0, INFINITY }) do
      expect.refused("argument", "correction must be finite and 0 or more", x.std, x, { correction = correction })
    end
    expect.refused("argument", "ord must be a number or infinite", x.vector_norm, x, { ord = 0 / 0 })
  end)
end)

describe("counts and products", function()
  it("see the one element of a long row that differs", function()
    expect.sweep({ dtype = reference.dtypes, shape = { { 70001, 1 }, { 1500, 36 }, { 9, 1032 } } }, function(case)
      local x = tycho.zeros(case.shape, case.dtype)
      local function results()
        return { x:count_nonzero(0):table()[1], x:any(0):table()[1], x:all(0):table()[1], x:prod(0):table()[1] }
      end
      assert.same({ 0, false, false, 0 }, results())
      x:select(0, -2):fill(1)
      assert.same({ 1, true, false, 0 }, results())
      x:fill(1)
      assert.same({ case.shape[1], true, true, 1 }, results())
      x:select(0, -2):fill(0)
      assert.same({ case.shape[1] - 1, true, false, 0 }, results())
    end)
  end)

  it("take -0 as zero, NaN as not, and every byte but 0 as one true", function()
    expect.sweep({ dtype = reference.floats }, function(case)
      assert.equal(1, tycho.array({ -1 / INFINITY, 0, 0 / 0 }, case.dtype):count_nonzero():item())
    end)
    assert.equal(1, tycho.array({ 2, 128, 255 }, "uint8"):view({ 3 }, "bool"):prod():item())
  end)

  it("wrap a product of integers", function()
    assert.equal(tycho.full({}, (-3LL) ^ 101, "int64"):bytes(), tycho.full(101, -3, "int8"):prod():bytes())
  end)
end)

describe("a list of axes", function()
  local NAMES = { "sum", "mean", "var", "max", "argmin", "count_nonzero", "logsumexp", "prod" }

  -- One for each way in which segments are shared out: by one team, by many, with splits, and across rows.
  local cases = {
    { { 3, 40, 9 }, { 0, 2 }, { 1, 0, 2 } },
    { { 37, 5, 7, 9 }, { 0, 2, 3 }, { 1, 0, 2, 3 } },
    { { 2, 3, 30011 }, { 2, 0 }, { 1, 0, 2 } },
    { { 9, 3, 300, 8 }, { 0, -2 }, { 1, 3, 0, 2 } },
    { { 9, 3, 30, 7 }, { 0, 2 }, { 1, 3, 0, 2 } },
    { { 3, 4, 5, 6, 7 }, { 0, 2, 4 }, { 1, 3, 0, 2, 4 } },
  }

  it("gives what one axis gives after a copy", function()
    expect.sweep({ name = NAMES, way = cases, dtype = { "float32", "int16" } }, function(case)
      local shape, axes, order = unpack(case.way)
      local noise = tycho.randn(shape, { seed = 1 })
      local x = case.dtype == "int16" and (noise * 50):cast("int16") or noise / 1024 + 1
      local result = x[case.name](x, { axis = axes })
      local flat = x:permute(order):contiguous():reshape({ result.nbytes / tycho.zeros({}, result.dtype).nbytes, -1 })
      assert.close(flat[case.name](flat, 1):reshape(result.shape), result, { rtol = 1e-6, atol = 1e-12 })
    end)
  end)

  it("may stand in place of the options, wherever the option takes a list", function()
    local x = tycho.arange(8):reshape({ 2, 2, 2 })
    assert.same({ 10, 18 }, x:sum({ 0, -1 }):table())
    assert.same({ 3, 7 }, tycho.max(x, { 1, 2 }):table())
    assert.same({ { 3, 2 }, { 1, 0 } }, x:at(0):roll(1, { 0, 1 }):table())
    assert.same({ 4, 2, 4 }, x:pad(1, { 0, 2 }).shape)
    assert.equal(28, x:sum({}):item())
    expect.refused("argument", "axis must be an integer or a list of them", x.sum, x, { 0, keepdims = true })
    expect.refused("argument", "the name of an option must be a string", x.sort, x, { 0 })
  end)

  it("may be empty, and keeps its axes on request", function()
    local x = tycho.array({ { 1, 2 }, { 3, 4 } })
    assert.same(x:table(), x:sum({ axis = {} }):table())
    assert.same({ { 24 } }, x:prod({ axis = { 1, 0 }, keepdims = true }):table())
  end)

  it("needs no copy for the channels of a batch of images", function()
    local x, out = tycho.full({ 16, 8, 64, 64 }, 1), tycho.zeros(8)
    local options = { axis = { 0, 2, 3 }, out = out }
    x:var(options):table()
    tycho.memory.trim()
    local before = tycho.memory.stats()
    tycho.memory.set_limit(before.in_use + x.nbytes / 2)
    local ok, failure = pcall(x.sum, x, options)
    tycho.memory.set_limit(before.limit)
    assert(ok, failure)
    assert_all_near(2 ^ 16, out)
  end)

  it("is refused with an axis that is repeated or missing", function()
    local x = tycho.zeros({ 2, 3 })
    expect.refused("argument", "axis 1 is named twice", x.sum, x, { axis = { 1, -1 } })
    expect.refused("argument", "axis", x.sum, x, { axis = { 0, 2 } })
  end)
end)
