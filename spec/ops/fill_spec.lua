local expect = require("spec.support.expect")
local ffi = require("ffi")
local placed = require("spec.support.placed")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local function check_fill(case)
  local x = placed.new(case.dtype, case.shape, { layout = case.layout, host = case.host })
  local value = reference.formats[case.dtype].mantissa_bits and -0.3 or case.dtype == "bool" and 1 or 0x5A
  assert.equal(x.array, x.array:fill(value))
  local stored = reference.convert(case.dtype, value)
  x:check(function()
    return stored
  end)
end

describe("fill", function()
  it("writes every dtype", function()
    expect.sweep({ dtype = reference.dtypes, shape = { {}, { 0 }, { 37 } }, layout = { "offset_1" } }, check_fill)
  end)

  it("writes every layout, also in pinned memory", function()
    local shapes, dtypes = { { 3, 19, 48 }, { 2, 3, 2, 2, 3, 2, 2, 3 } }, reference.one_of_each_size
    expect.sweep({ dtype = dtypes, shape = shapes, layout = placed.layouts, host = { false, true } }, check_fill)
  end)

  it("stops at misaligned starts and odd tails", function()
    expect.sweep({
      dtype = { "uint8", "float16", "float32", "float64" },
      shape = { { 1 }, { 2 }, { 15 }, { 16 }, { 17 }, { 4099 } },
      layout = { "contiguous", "offset_1", "offset_2", "offset_4" },
    }, check_fill)
  end)

  it("writes millions of elements", function()
    local count = 6000011
    local x = tycho.zeros(count + 2, "int32")
    x:slice(0, 1, -1):fill(0x04030201)
    expect.bytes("\0\0\0\0" .. ("\1\2\3\4"):rep(count) .. "\0\0\0\0", x:bytes())
    local y = tycho.zeros(2 * count, "uint8")
    y:slice(0, 1, nil, 2):fill(7)
    expect.bytes(("\0\7"):rep(count), y:bytes())
  end)

  it("keeps the sign of zero, and all 64 bits of an integer", function()
    assert.equal("\0\0\0\128", tycho.full(1, -1 / math.huge):bytes())
    assert.equal("\1\2\3\4\5\6\7\248", tycho.full(1, 0xF807060504030201ULL, "uint64"):bytes())
  end)

  it("refuses a value that an integer dtype cannot hold", function()
    local x = tycho.full(2, 7, "uint8")
    for _, value in ipairs({ 256, -1, 1.5, 0 / 0, math.huge, "12", -1LL }) do
      expect.refused("argument", "fill", x.fill, x, value)
    end
    expect.refused("argument", "int64", tycho.full, 1, 2 ^ 63, "int64")
    expect.refused("argument", "read-only", x.fill, x:view(), 0)
    assert.same({ 7, 7 }, x:table())
  end)
end)

describe("arange", function()
  it("counts from 0, rounded to the dtype", function()
    assert.equal("int64", tycho.arange(0).dtype)
    expect.sweep({ dtype = reference.dtypes }, function(case)
      local count = math.min(tonumber(reference.formats[case.dtype].max) + 1, 3001)
      local out = placed.new(case.dtype, { count })
      out.array:copy_from(tycho.arange(count, case.dtype))
      out:check(function(i)
        return reference.convert(case.dtype, i - 1)
      end)
    end)
  end)

  it("refuses a length whose last value does not fit", function()
    expect.refused("argument", "int8", tycho.arange, 129, "int8")
    expect.refused("argument", "uint8", tycho.arange, 1, -2, -1, "uint8")
  end)

  it("gives integers only for integers, and those exactly", function()
    assert.same({ "int64", "float32" }, { tycho.arange(1, 3).dtype, tycho.arange(1, 2.5).dtype })
    local start = 0x7FFFFFFFFFFFFFF0LL
    assert.same({ 0, 7, 14 }, (tycho.arange(start, start + 15, 7) - start):table())
    assert.same({}, tycho.arange(3, 1):table())
  end)

  it("refuses a step of 0, a fraction for integers, and too many values", function()
    expect.refused("argument", "must not be 0", tycho.arange, 0, 1, 0)
    expect.refused("argument", "step must be an integer", tycho.arange, 0, 1, 0.5, "int32")
    expect.refused("argument", "finite", tycho.arange, 0, math.huge)
    expect.refused("argument", "too many", tycho.arange, 0, 1, 1e-300)
  end)
end)

-- Philox4x32-10 (Salmon et al., 2011), on lists of 32-bit words.
local function philox(counter, key)
  local WORD = 0x100000000ULL
  local c0, c1, c2, c3, k0, k1 = counter[1], counter[2], counter[3], counter[4], key[1], key[2]
  for _ = 1, 10 do
    local p0, p1 = 0xD2511F53ULL * c0, 0xCD9E8D57ULL * c2
    c0, c1, c2, c3 = bit.bxor(p1 / WORD, c1, k0), p1 % WORD, bit.bxor(p0 / WORD, c3, k1), p0 % WORD
    k0, k1 = (0x9E3779B9ULL + k0) % WORD, (0xBB67AE85ULL + k1) % WORD
  end
  return { tonumber(c0), tonumber(c1), tonumber(c2), tonumber(c3) }
end

-- Box-Muller, on the top 53 bits of each pair of words.
local function normal(words)
  local function unit(high, low)
    return (high * 2 ^ 21 + math.floor(low / 2 ^ 11) + 1) / 2 ^ 53
  end
  return math.sqrt(-2 * math.log(unit(words[1], words[2]))) * math.cos(2 * math.pi * unit(words[3], words[4]))
end

-- The word for a position, in a sequence of the seed 9. One call of the generator serves four positions.
local function word_at(position, sequence)
  return philox({ math.floor(position / 4), 0, sequence, 0 }, { 9, 0 })[position % 4 + 1]
end

describe("rand", function()
  it("is the generator's upper bits, rounded to nearest but never to 1", function()
    expect.sweep({ dtype = reference.floats }, function(case)
      local below_one = 1 - 2 ^ -(reference.formats[case.dtype].mantissa_bits + 1)
      local out = placed.new(case.dtype, { 7, 601 })
      out.array:copy_from(tycho.rand({ 7, 601 }, case.dtype, { seed = 9 }))
      out:check(function(i)
        local high = word_at(i - 1, 1)
        if case.dtype == "float64" then
          return (high * 2 ^ 21 + math.floor(word_at(i - 1, 2) / 2 ^ 11)) / 2 ^ 53
        end
        return reference.convert(case.dtype, math.min(math.floor(high / 2 ^ 8) / 2 ^ 24, below_one))
      end)
    end)
  end)

  it("has a mean of 1/2 within five standard errors, also in bfloat16", function()
    local count = 2 ^ 22 + 3
    for _, dtype in ipairs({ "float32", "float16", "bfloat16" }) do
      local x = tycho.rand(count, dtype, { seed = 1 }):cast("float64")
      assert.near(0.5, x:mean():item(), 5 / math.sqrt(12 * count))
      assert.is_true(x:min():item() >= 0 and x:max():item() < 1)
    end
  end)
end)

describe("randint", function()
  it("is Lemire's method on the generator's words, whatever the dtype", function()
    local span, rejected = 1000001, 0
    local expected = {}
    for i = 1, 20001 do
      local sequence = 3
      while word_at(i - 1, sequence) * span % 2 ^ 32 < 2 ^ 32 % span do
        sequence, rejected = sequence + 2, rejected + 1
      end
      expected[i] = math.floor(word_at(i - 1, sequence) * span / 2 ^ 32) - 5
    end
    assert.is_true(rejected > 0)
    assert.same(expected, tycho.randint(-5, span - 5, #expected, { seed = 9 }):table())
    assert.same(expected, tycho.randint(-5, span - 5, #expected, "int32", { seed = 9 }):table())
  end)

  -- Without rejection, half of these values would be multiples of 3.
  it("has no bias in a span of three quarters of all integers", function()
    local count = 300000
    local x = tycho.randint(0, 3 * 2 ^ 62, count, "uint64", { seed = 1 })
    for _, third in ipairs({ (x % 3):eq(0), x:lt(2 ^ 62) }) do
      assert.near(1 / 3, third:mean():item(), 5 * math.sqrt(2 / 9 / count))
    end
  end)

  it("reaches both ends of a dtype, and refuses to pass them", function()
    local bytes = tycho.randint(-128, 128, 9000, "int8", { seed = 1 })
    assert.equal(256, bytes:unique().size)
    assert.near(0.5, tycho.randint(0, 2 ^ 64, 9000, "uint64", { seed = 1 }):lt(2 ^ 63):mean():item(), 0.03)
    expect.refused("argument", "int8 cannot hold", tycho.randint, 0, 129, 1, "int8")
    expect.refused("argument", "low must be below high", tycho.randint, 3, 3, 1)
    expect.refused("argument", "integer dtype or bool", tycho.randint, 0, 3, 1, "float32")
  end)
end)

describe("randn", function()
  -- The known answer of the Random123 library for a counter and a key of zeros.
  local ZERO_VECTOR = { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 }

  it("starts from Philox's published test vector", function()
    assert.same(ZERO_VECTOR, philox({ 0, 0, 0, 0 }, { 0, 0 }))
    assert.near(normal(ZERO_VECTOR), tycho.randn(1, "float64", { seed = 0 }):item(), 1e-14)
  end)

  it("depends only on the seed and the position, in every float dtype", function()
    expect.sweep({ dtype = reference.floats }, function(case)
      local out = placed.new(case.dtype, { 7, 151 })
      out.array:copy_from(tycho.randn({ 7, 151 }, case.dtype, { seed = 5 * 2 ^ 32 + 9 }))
      out:check(function(i)
        local x = normal(philox({ i - 1, 0, 0, 0 }, { 9, 5 }))
        return x, 1e-14 + reference.rounding_error(case.dtype, math.abs(x))
      end)
    end)
  end)

  -- Narrow dtypes take estimates in place of the library's logarithm and cosine, except near a tie.
  it("gives narrower floats the rounded values of float64", function()
    local count = tycho.device().kind == "cuda" and 2 ^ 26 + 1 or 2 ^ 22 + 1
    local wide = tycho.randn(count, "float64", { seed = 2 })
    expect.sweep({ dtype = { "float32", "float16", "bfloat16" } }, function(case)
      assert.equal(0, tycho.randn(count, case.dtype, { seed = 2 }):ne(wide:cast(case.dtype)):sum():item())
    end)
  end)

  it("repeats with a seed, and not without", function()
    assert.equal(tycho.randn(64, { seed = 1 }):bytes(), tycho.randn(64, { seed = 1 }):bytes())
    assert.not_equal(tycho.randn(64, { seed = 1 }):bytes(), tycho.randn(64, { seed = 2 }):bytes())
    assert.not_equal(tycho.randn(64):bytes(), tycho.randn(64):bytes())
  end)

  it("has the moments of a standard normal, within five standard errors", function()
    local count = 2000003
    local x = tycho.randn(count, { seed = 3 }):copy_to(ffi.new("float[?]", count))
    for power, moment in ipairs({ { 0, 1 }, { 1, 2 }, { 0, 15 }, { 3, 96 } }) do
      local mean, variance, sum = moment[1], moment[2], 0
      for i = 0, count - 1 do
        sum = sum + x[i] ^ power
      end
      assert.near(mean, sum / count, 5 * math.sqrt(variance / count))
    end
    assert.near(normal(philox({ count - 1, 0, 0, 0 }, { 3, 0 })), x[count - 1], 2 ^ -22)
  end)

  it("refuses an integer dtype and a bad seed", function()
    expect.refused("argument", "int32", tycho.randn, 1, "int32")
    expect.refused("argument", "seed", tycho.randn, 1, { seed = 1.5 })
  end)
end)
