-- The results of `compare`, against a plain loop and against values from NumPy.
local expect = require("spec.support.expect")
local model = require("spec.support.model")
local needs_gpu = require("tycho.busted").needs_gpu
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local INF, NAN = math.huge, 0 / 0
local EXACT = { atol = 0, rtol = 0 }
local PACKED = { "float32", "float16", "bfloat16" } -- which a GPU loads eight at a time, if contiguous and aligned

local function is_finite(x)
  return math.abs(x) < INF
end

local function by_loop(a, b, options)
  local result = { mismatches = 0, nans = 0, infinities = 0, max_abs = 0, max_rel = 0 }
  local aa, ab, bb, largest = 0, 0, 0, {}
  for i = 1, a.count do
    local x, y = tonumber(a:get(i)), tonumber(b:get(i))
    local close, difference = x == y or (options.equal_nan and x ~= x and y ~= y), 0
    if is_finite(x) and is_finite(y) then
      difference = math.abs(x - y)
      close = difference <= options.atol + options.rtol * math.abs(y)
      result.max_rel = math.max(result.max_rel, y ~= 0 and difference / math.abs(y) or 0)
      aa, ab, bb = aa + x * x, ab + x * y, bb + y * y
    elseif not close then
      close, difference, result.max_rel, ab = false, INF, INF, NAN
    end
    result.mismatches = result.mismatches + (close and 0 or 1)
    result.nans = result.nans + ((x ~= x or y ~= y) and 1 or 0)
    result.infinities = result.infinities + ((math.abs(x) == INF or math.abs(y) == INF) and 1 or 0)
    result.max_abs = math.max(result.max_abs, difference)
    if not largest[close] or difference > largest[close].difference then
      largest[close] = { difference = difference, position = i - 1, a:get(i), b:get(i) }
    end
  end
  local worst = largest[false] or largest[true]
  result.ok, result.worst, result.worst_a, result.worst_b = not largest[false], worst.position, worst[1], worst[2]
  result.cosine = ab == ab and aa * bb == 0 and (aa == bb and 1 or 0) or ab / math.sqrt(aa * bb)
  return result
end

-- The fields that `expected` has must be equal, but for the rounding of the cosine.
local function check(expected, result)
  for name, wanted in pairs(expected) do
    local actual = result[name]
    local same = actual == wanted or (actual ~= actual and wanted ~= wanted)
    if not (same or name == "cosine" and math.abs(actual - wanted) < 1e-12) then
      error(("%s is %s, not %s, in %s"):format(name, actual, wanted, expect.show(result)), 2)
    end
  end
end

local function compare64(a, b, options)
  return tycho.compare(tycho.array(a, "float64"), tycho.array(b, "float64"), options)
end

-- Two noisy copies of the same values. With `nonfinite`, some are NaN or infinite: "alike" in both, or "apart".
local function check_random(case)
  local generator, values = random(case.seed or 1), {}
  for i = 1, model.count(case.shape) do
    local special = case.nonfinite and generator:unit() < 0.05 and generator:pick({ NAN, INF, -INF })
    values[i] = special or generator:unit() < 0.1 and 0 or generator:signed() * 2 ^ generator:integer(-2, 6)
  end
  local function side(dtype, layout, host)
    return placed.new(dtype, case.shape, {
      layout = layout,
      host = host,
      values = function(i)
        local is_replaced = case.nonfinite == "apart" and generator:unit() < 0.01
        return is_replaced and generator:pick({ NAN, INF, 1 }) or values[i] * (1 + generator:signed() / 128)
      end,
    })
  end
  local a, b = side(case.a, case.a_layout, case.host == "a"), side(case.b, case.b_layout, case.host == "b")
  local options = {
    atol = generator:pick({ 0, 0.01, 1 }),
    rtol = generator:pick({ 0, 0.01, 0.3 }),
    equal_nan = case.nonfinite == "alike" or generator:unit() < 0.5,
  }
  check(by_loop(a, b, options), a.array:compare(b.array, options))
end

describe("compare agrees with a plain loop", function()
  it("for every two dtypes", function()
    expect.sweep({ a = reference.dtypes, b = reference.dtypes, shape = { { 3, 23 } } }, check_random)
  end)

  it("for random shapes, strides and values, on the device and in pinned memory", function()
    local generator, cases = random(7), {}
    for i = 1, 150 do
      local shape = {}
      for axis = 1, generator:integer(0, 4) do
        shape[axis] = generator:integer(1, axis == 1 and 300 or 5)
      end
      cases[i] = {
        seed = i,
        shape = generator:shuffle(shape),
        a = generator:pick(reference.floats),
        b = generator:pick(i % 3 == 0 and reference.dtypes or reference.floats),
        a_layout = generator:pick(placed.layouts),
        b_layout = generator:pick(placed.layouts),
        host = generator:pick({ "a", "b", false, false }),
        nonfinite = generator:pick({ "alike", "apart", false }),
      }
    end
    expect.sweep({ case = cases }, function(choice)
      check_random(choice.case)
    end)
  end)

  it("for contiguous floats, from under one pack to several blocks", function()
    local shapes = { { 7 }, { 8 }, { 2049 }, { 3, 2061 } }
    expect.sweep({ a = PACKED, b = PACKED, shape = shapes, nonfinite = { "alike", "apart", false } }, check_random)
  end)

  it("for floats at each alignment", function()
    local layouts = { "contiguous", "offset_2", "offset_4", "offset_16" }
    expect.sweep({ a = PACKED, b = { "float32" }, shape = { { 77 } }, a_layout = layouts, b_layout = layouts },
      check_random)
  end)
end)

describe("compare", function()
  it("gives the verdicts of numpy.allclose", function()
    local cases = {
      { true, 1e-8, 0 },
      { false, 1.0000000000000002e-8, 0 },
      { true, 100001, 1e5 },
      { false, 100001.0001, 1e5 },
      { true, 1, 2, { atol = 0, rtol = 0.5 } },
      { false, 2, 1, { atol = 0, rtol = 0.5 } },
      { true, 0, -1 / INF, EXACT },
      { false, 2 ^ -1022 / 2 ^ 52, 0, EXACT },
      { true, INF, INF },
      { false, -INF, INF },
      { false, 1, INF, { rtol = 1 } },
      { false, NAN, NAN },
      { true, NAN, NAN, { equal_nan = true } },
      { false, NAN, 1, { equal_nan = true } },
      { false, INF, NAN, { equal_nan = true } },
      { false, 1.7e308, -1.7e308, { rtol = 1 } },
      { true, 1.7e308, -1.7e308, { rtol = 2 } },
      -- A fused multiply-add would turn these two around.
      { true, -0.13000000000000006, 0.3, { atol = 0.1, rtol = 1.1 } },
      { false, -0.47000000000000064, 3.7, { atol = 0.1, rtol = 1.1 } },
    }
    for i, case in ipairs(cases) do
      assert.equal(case[1], compare64(case[2], case[3], case[4]).ok, "case " .. i)
    end
  end)

  it("gives NumPy's figures", function()
    check({
      ok = false, mismatches = 3, nans = 0, infinities = 0, max_abs = 0.5, max_rel = 1 / 9,
      cosine = 0.9979602293182603, worst = 4, worst_a = 5.5, worst_b = 5, atol = 1e-8, rtol = 1e-5,
    }, compare64({ { 1, 2, 3 }, { 4, 5.5, 1e-3 } }, { { 1, 2.25, 3 }, { 4, 5, 0 } }))
  end)

  it("names a mismatch as the worst, even if a close pair differs by more", function()
    check({ ok = false, worst = 1, max_abs = 1 }, compare64({ 1e6 + 1, 1.5, 1.5 }, { 1e6, 1, 1 }))
    check({ ok = true, worst = 1 }, compare64({ 1, 1e6 + 1, 1e6 - 1 }, { 1, 1e6, 1e6 }))
    check({ ok = true, worst = 0 }, compare64({ INF, 2 }, { INF, 2 }))
  end)

  it("lets no figure look good beside a NaN or an infinity that is not close", function()
    check({ worst = 1, nans = 1, max_abs = INF, max_rel = INF, cosine = NAN }, compare64({ 9, NAN }, { 1, 0 }))
    check({ infinities = 1, max_abs = 1, max_rel = 1, cosine = 1 }, compare64({ -INF, 2 }, { -INF, 1 }))
  end)

  it("gives a NaN without its payload, which LuaJIT could take for a pointer", function()
    local x = tycho.DeviceArray(1, "float64"):copy_from("\1\0\0\0\0\0\250\255")
    local result = x:compare(x)
    assert.same({ "nan", "nan" }, { tostring(result.worst_a), tostring(result.worst_b) })
  end)

  it("has a cosine where the squares leave the range of float64", function()
    local scales = { 2 ^ 1021, 2 ^ 600, 1, 2 ^ -600, 2 ^ -1022 / 2 ^ 50 }
    expect.sweep({ a = scales, b = scales, count = { 2, 5000 } }, function(case)
      local a, b = tycho.zeros(case.count, "float64"), tycho.zeros(case.count, "float64")
      a:select(0, 0):fill(3 * case.a)
      a:select(0, -1):fill(4 * case.a)
      b:select(0, 0):fill(4 * case.b)
      b:select(0, -1):fill(3 * case.b)
      check({ cosine = 24 / 25 }, a:compare(b))
    end)
    for _, value in ipairs({ 2 ^ 127, 2 ^ -149 }) do
      check({ cosine = -1 }, tycho.full(19, value):compare(tycho.full(19, -value)))
    end
  end)

  it("defines the cosine of zeros", function()
    check({ cosine = 1 }, compare64({ 0, 0 }, { 0, 0 }))
    check({ cosine = 0, max_rel = 0, max_abs = 1 }, compare64({ 0, 1 }, { 0, 0 }))
  end)

  it("tells integers past 2^53 apart, and gives them exactly", function()
    local top = 0x7FFFFFFFFFFFFFFFLL
    local cases = {
      { 1, 2LL ^ 53 + 1, "int64", 2 ^ 53, "int64" },
      { 1, -(2LL ^ 53) - 1, "int64", -2 ^ 53, "float32" },
      { 1, top, "int64", top - 1, "int64" },
      { 1, top, "int64", 2 ^ 63, "float64" },
      { 1, top, "int64", 2ULL ^ 63, "uint64" },
      { 0, top, "int64", 0ULL + top, "uint64" },
      { 0, -top - 1, "int64", -2 ^ 63, "bfloat16" },
      { 3, 0ULL - 1, "uint64", 0ULL - 4, "uint64" },
      { 2 ^ 64, -1, "int64", 0ULL - 1, "uint64" },
      { 2 ^ -53, -1, "int8", 2 ^ -53 - 1, "float64" },
    }
    for _, case in ipairs(cases) do
      local result = tycho.array(case[2], case[3]):compare(tycho.array(case[4], case[5]), EXACT)
      check({ ok = case[1] == 0, max_abs = case[1] }, result)
      assert.same({ tostring(case[2]), tostring(case[4]) }, { tostring(result.worst_a), tostring(result.worst_b) })
    end
  end)

  it("repeats a reference of shape {}", function()
    local x = tycho.array({ { 2, 2 }, { 3, 2 } }):transpose()
    check({ mismatches = 1, worst = 1, worst_a = 3, worst_b = 2 }, x:compare(tycho.array(2, "int8")))
  end)

  it("finds empty arrays close", function()
    local result = tycho.zeros({ 3, 0 }):compare(tycho.zeros({ 3, 0 }, "int8"), EXACT)
    assert.same({
      ok = true, mismatches = 0, nans = 0, infinities = 0, max_abs = 0, max_rel = 0, cosine = 1, atol = 0, rtol = 0,
    }, result)
  end)

  -- On a GPU each thread then takes several turns, and the last five elements are no whole pack.
  it("finds the first of equal differences among millions, and repeats its bits", function()
    local count = 5 * 2 ^ 20 + 5
    expect.sweep({ dtype = { "bfloat16", "float64" } }, function(case)
      local b = tycho.randn(count, "float32", { seed = 3 }):cast("bfloat16"):cast("float32")
      local a = b:cast(case.dtype)
      for planted, position in ipairs({ count - 1, 2 ^ 22 + 9, 2 ^ 21 + 9, 2 ^ 21 - 1, 4099 }) do
        a:select(0, position):fill(8)
        b:select(0, position):fill(1)
        check({ worst = position, mismatches = planted, max_abs = 7, max_rel = 7 }, a:compare(b))
      end
      assert.same(a:compare(b), a:compare(b))
    end)
  end)

  it("counts and finds past 2^32 elements #alone", function()
    needs_gpu("18 GiB")
    local count = 2 ^ 32 + 21
    tycho.memory.trim()
    tycho.scope(function()
      local a, b = tycho.full(count, 1, "float16"), tycho.full(count, 1, "bfloat16")
      a:select(0, 2 ^ 32 + 3):fill(3)
      check({ mismatches = 1, worst = 2 ^ 32 + 3, worst_a = 3 }, a:compare(b))
      a:select(0, -1):fill(4)
      check({ mismatches = count, worst = count - 1 }, a:compare(b:fill(-1)))
      check({ mismatches = 2, worst = count - 2 }, a:slice(0, 1):compare(tycho.array(1, "int8")))
      check({ nans = count, worst = 0 }, a:fill(NAN):compare(b))
    end)
    tycho.memory.trim()
  end)
end)
