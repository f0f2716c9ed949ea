local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local rows = require("spec.support.rows")
local tycho = require("tycho")

-- Up to 64 elements are added in float32, each erring by half a step, and the rest in float64. The second term
-- also covers the reference's own error. The result is rounded once.
local function check_floats(case, along)
  local generator = random(3)
  local x = placed.new(case.dtype, case.shape, {
    layout = case.layout,
    host = case.host,
    values = function()
      return generator:signed()
    end,
  })
  local dtype = case.dtype:find("float8") and "float32" or case.dtype
  local relative = (dtype == "float64" and 0 or 64 * 2 ^ -24) + along.length * 2 ^ -52
  for name, divisor in pairs({ sum = 1, mean = along.length }) do
    local values, tolerances = {}, {}
    for row = 1, along.count do
      local sum, magnitude = 0, 0
      for _, value in ipairs(along:read(x, row)) do
        sum, magnitude = sum + value, magnitude + math.abs(value)
      end
      local slack = relative * magnitude / divisor
      values[row] = sum / divisor
      tolerances[row] = slack + reference.rounding_error(dtype, math.abs(values[row]) + slack)
    end
    along:check_reduction(x, name, dtype, case, values, tolerances)
  end
end

-- The values span the dtype, so that the longest integers wrap.
local function check_integers(case, along)
  local options = { layout = case.layout, host = case.host }
  local x = placed.noise(case.dtype, case.shape, options)
  local unsigned = case.dtype:find("uint")
  local sums, means, tolerances = {}, {}, {}
  for row = 1, along.count do
    local wrapped, sum, magnitude = unsigned and 0ULL or 0LL, 0, 0
    for _, value in ipairs(along:read(x, row)) do
      wrapped, sum, magnitude = wrapped + value, sum + tonumber(value), magnitude + math.abs(tonumber(value))
    end
    sums[row], means[row] = wrapped, sum / along.length
    tolerances[row] = magnitude > 2 ^ 53 and magnitude * 2 ^ -52 or nil
  end
  along:check_reduction(x, "sum", unsigned and "uint64" or "int64", case, sums)
  along:check_reduction(x, "mean", "float64", case, means, tolerances)
end

local function check_sums(case)
  local check = reference.formats[case.dtype].mantissa_bits and check_floats or check_integers
  check(case, rows.new(case.shape, case.axis))
end

describe("sum and mean", function()
  it("reduce all elements or an axis", function()
    local x = tycho.array({ { 1, 9, 2 }, { 7, 3, 8 } })
    assert.same({ 30, 5 }, { tycho.sum(x):table(), tycho.mean(x):table() })
    assert.same({ 8, 12, 10 }, x:sum({ axis = 0 }):table())
    assert.same({ { 4 }, { 6 } }, x:mean({ axis = -1, keepdims = true }):table())
    assert.same({ { 30 } }, x:sum({ keepdims = true }):table())
    assert.equal(4, tycho.full({}, 4):sum():item())
  end)

  it("handle seeded random shapes, layouts and dtypes", function()
    expect.sweep({ case = rows.random_cases(200, reference.dtypes, 0) }, function(drawn)
      check_sums(drawn.case)
    end)
  end)

  it("handle every dtype", function()
    expect.sweep({ dtype = reference.dtypes, shape = { { 37, 100 } }, axis = { false, 0, 1 } }, check_sums)
    expect.sweep({ dtype = { "float32" }, shape = { { 37, 100 } }, axis = { 0, 1 }, host = { true } }, check_sums)
  end)

  it("handle every way of dividing the work", function()
    local dtypes = { "int8", "int16", "float16", "float32", "int64" }
    expect.sweep({ dtype = dtypes, cut = rows.reduction_cuts }, function(case)
      check_sums(rows.with_cut(case))
    end)
  end)

  it("count every element of a long row once", function()
    expect.sweep({ dtype = reference.dtypes }, function(case)
      local x = tycho.full(200003, 1, case.dtype)
      assert.equal(1, x:mean():item())
      local sum = x:sum()
      assert.equal(reference.convert(sum.dtype, 200003), tonumber(sum:item()))
    end)
  end)

  it("read every float8", function()
    expect.sweep({ dtype = { "float8_e4m3", "float8_e5m2" } }, function(case)
      local sums = tycho.arange(256, "uint8"):view({ 256, 1 }, case.dtype):sum({ axis = 1 }):table()
      for code = 0, 255 do
        assert.is_true(reference.identical("float32", reference.decode(case.dtype, code) + 0, sums[code + 1]), code)
      end
    end)
  end)

  it("do not lose small terms in a long sum", function()
    local x = tycho.full(2 ^ 22, 0.1)
    assert.near(reference.convert("float32", 0.1), x:mean():item(), 0.1 * 2 ^ -20)
    assert.equal(60000, tycho.full(60000, 1, "float16"):sum():item())
    assert.equal(60000, tycho.full(1000, 60000, "float16"):mean():item())
  end)

  it("wrap a sum of integers, but not their mean", function()
    local x = tycho.full(4, 2LL ^ 62, "int64")
    assert.same({ 0, 2 ^ 62 }, { x:sum():item(), x:mean():item() })
    assert.equal(-2 ^ 63, x:fill(-2LL ^ 63):mean():item())
    assert.equal(2 ^ 64, tycho.full(99, 0ULL - 1, "uint64"):mean():item())
    assert.equal(0.5, tycho.array({ 2LL ^ 62 + 1, -2LL ^ 62 }, "int64"):mean():item())
  end)

  it("count each true as 1", function()
    local x = tycho.arange(256, "uint8"):view({ 256 }, "bool")
    assert.same({ 255, 255 / 256 }, { x:sum():item(), x:mean():item() })
  end)

  it("pass on infinity and NaN", function()
    expect.sweep({ dtype = { "float64", "float32", "float16", "bfloat16" }, length = { 5, 70001 } }, function(case)
      local x = tycho.zeros(case.length, case.dtype)
      x:select(0, 1):fill(math.huge)
      assert.same({ math.huge, math.huge }, { x:sum():item(), x:mean():item() })
      x:select(0, -1):fill(-math.huge)
      assert.equal("nan", tostring(x:sum():item()))
    end)
  end)

  it("give 0 and NaN for no elements", function()
    local x = tycho.zeros({ 0, 2 }, "int8")
    assert.same({ 0, 0 }, x:sum({ axis = 0 }):table())
    assert.equal("nan", tostring(x:mean():item()))
    assert.same({ 0 }, x:mean({ axis = 1 }).shape)
  end)

  it("do not copy a permuted or reversed array", function()
    local x, out = tycho.full({ 8, 256, 256 }, 1), tycho.zeros({})
    local turned = x:permute({ 2, 0, 1 }):slice(1, nil, nil, -1)
    x:sum({ out = out }):item()
    tycho.memory.trim()
    local before = tycho.memory.stats()
    tycho.memory.set_limit(before.in_use + x.nbytes / 2)
    local ok, failure = pcall(turned.sum, turned, { out = out:fill(0) })
    tycho.memory.set_limit(before.limit)
    assert(ok, failure)
    assert.equal(2 ^ 19, out:item())
  end)

  it("write into their own input", function()
    local x = tycho.array({ { 1, 9, 3 }, { 7, 2, 8 } })
    x:sum({ axis = 0, out = x:select(0, 0):slice(0, nil, nil, -1) })
    assert.same({ { 11, 11, 8 }, { 7, 2, 8 } }, x:table())
  end)

  it("refuse a bad axis or out", function()
    local x = tycho.zeros({ 2, 3 }, "uint8")
    expect.refused("argument", "axis", x.sum, x, { axis = 2 })
    expect.refused("argument", "out must be uint64 {}", x.sum, x, { out = tycho.zeros({}, "uint8") })
    expect.refused("argument", "out must be float64 {3}", x.mean, x, { axis = 0, out = tycho.zeros(3) })
    expect.refused("argument", "read-only", x.sum, x, { out = tycho.zeros({}, "uint64"):view() })
  end)
end)
