local elementwise = require("spec.support.elementwise")
local expect = require("spec.support.expect")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local SHORT = {
  b = "bool", u8 = "uint8", i8 = "int8", i16 = "int16", i32 = "int32", i64 = "int64", u16 = "uint16", u32 = "uint32",
  u64 = "uint64", e4 = "float8_e4m3", e5 = "float8_e5m2", f16 = "float16", bf = "bfloat16", f32 = "float32",
  f64 = "float64",
}

-- The lower triangle, in the order of its diagonal. Down to f64 it is torch.promote_types of PyTorch 2.11. That refuses
-- most of the other pairs: among integers those are NumPy's, and a float8 gives way to what holds both.
local PROMOTIONS = [[
  b
  u8  u8
  i8  i16 i8
  i16 i16 i16 i16
  i32 i32 i32 i32 i32
  i64 i64 i64 i64 i64 i64
  f16 f16 f16 f16 f16 f16 f16
  bf  bf  bf  bf  bf  bf  f32 bf
  f32 f32 f32 f32 f32 f32 f32 f32 f32
  f64 f64 f64 f64 f64 f64 f64 f64 f64 f64
  u16 u16 i32 i32 i32 i64 f16 bf  f32 f64 u16
  u32 u32 i64 i64 i64 i64 f16 bf  f32 f64 u32 u32
  u64 u64 f64 f64 f64 f64 f16 bf  f32 f64 u64 u64 u64
  e4  e4  e4  e4  e4  e4  f16 bf  f32 f64 e4  e4  e4  e4
  e5  e5  e5  e5  e5  e5  f16 bf  f32 f64 e5  e5  e5  f16 e5
]]

local function promotions()
  local list, dtypes = {}, {}
  for line in PROMOTIONS:gmatch("[^\n]+") do
    local own, column = SHORT[line:match("(%S+)$")], 0
    dtypes[#dtypes + 1] = own
    for word in line:gmatch("%S+") do
      column = column + 1
      list[#list + 1] = { own, dtypes[column], SHORT[word] }
    end
  end
  return list
end

local function drawn(generator, dtype, shape)
  return elementwise.operand(generator, dtype, shape).array
end

local function result(x)
  return { x.dtype, x:table() }
end

describe("arrays of two dtypes", function()
  it("give what they give when they are first cast to the promoted dtype", function()
    local generator = random(1)
    -- These go flat, by elements, and by vectors with a repeated operand.
    local shapes = { { { 24 }, { 24 } }, { { 3, 7 }, { 7 } }, { { 3, 8 }, { 3, 1 } } }
    expect.sweep({ dtypes = promotions(), shapes = shapes }, function(case)
      local common, mask = case.dtypes[3], drawn(generator, "bool", case.shapes[1])
      local a, b = drawn(generator, case.dtypes[1], case.shapes[1]), drawn(generator, case.dtypes[2], case.shapes[2])
      local has_arithmetic = common ~= "bool" and not common:find("float8")
      local calls = { tycho.maximum, tycho.lt, tycho.logical_and, function(x, y) return mask:where(x, y) end }
      calls[5], calls[6] = has_arithmetic and tycho.mul or nil, has_arithmetic and tycho.remainder or nil
      assert.equal(common, a:maximum(b).dtype)
      for _, call in ipairs(calls) do
        for _, pair in ipairs({ { a, b }, { b, a } }) do
          local expected, actual = call(pair[1]:cast(common), pair[2]:cast(common)), call(pair[1], pair[2])
          assert.equal(expected.dtype, actual.dtype)
          expect.bytes(expected:bytes(), actual:bytes())
        end
      end
    end)
  end)

  it("may have one of them as out", function()
    local x, mask = tycho.array({ 1.5, -2, 3 }, "bfloat16"), tycho.array({ true, false, true }, "bool")
    assert.same({ "bfloat16", { 1.5, 0, 3 } }, result(x:mul(mask, { out = x })))
    local n = tycho.array({ 257, 1, 2 }, "int32")
    assert.same({ "bfloat16", { 258, 1, 5 } }, result(x:add(n, { out = x })))
    expect.refused("argument", "out must be bfloat16 {3}, got int32 {3}", x.add, x, n, { out = n })
  end)
end)

describe("arrays of three dtypes", function()
  it("promote to one dtype in any order", function()
    expect.sweep({
      dtypes = {
        { "uint64", "int8", "bfloat16", gives = "bfloat16" },
        { "uint64", "int64", "float32", gives = "float32" },
        { "float8_e4m3", "float8_e5m2", "bfloat16", gives = "bfloat16" },
        { "uint8", "int8", "uint16", gives = "int32" },
      },
      order = { { 1, 2, 3 }, { 1, 3, 2 }, { 3, 2, 1 } },
    }, function(case)
      local arrays = {}
      for i, place in ipairs(case.order) do
        arrays[i] = tycho.full(1, 2, case.dtypes[place])
      end
      local dtype = case.dtypes.gives
      assert.equal(dtype, tycho.result_type(unpack(arrays)))
      assert.same({ dtype, { 2 } }, result(tycho.clamp(unpack(arrays))))
      assert.same({ dtype, { 2, 2, 2 } }, result(tycho.concat(arrays)))
      assert.same({ dtype, { 8 } }, result(tycho.einsum("i,i,i->i", unpack(arrays))))
    end)
  end)
end)

describe("integers and bool", function()
  it("become float32 in functions of floats", function()
    local generator = random(2)
    expect.sweep({ dtype = reference.dtypes, name = { "sqrt", "sin", "reciprocal" }, count = { 7, 16 } }, function(case)
      if not case.dtype:find("float") then
        local x = drawn(generator, case.dtype, { case.count })
        assert.equal("float32", x[case.name](x).dtype)
        expect.bytes(tycho[case.name](x:cast("float32")):bytes(), x[case.name](x):bytes())
      end
    end)
    assert.same({ "float32", { -3 } }, result(tycho.array({ 3 }, "int64"):copysign(-0.5)))
  end)

  it("divide as float64 from 32 bits on, and as float32 below", function()
    assert.same({ "float32", { 0.5 } }, result(tycho.array({ 128 }, "uint8") / 256))
    assert.same({ "float32", { 0.5 } }, result(tycho.array({ true }, "bool") / 2))
    assert.same({ "float64", { 0.5 } }, result(tycho.array({ 1 }, "uint32") / tycho.array({ 2 }, "int8")))
  end)

  it("give 0 for a division by zero, and wrap for the most negative by -1", function()
    local x = tycho.array({ -2 ^ 31, -7, 7 }, "int32")
    assert.same({ { 0, 0, 0 }, { 0, 0, 0 } }, { x:floor_divide(0):table(), (x % 0):table() })
    assert.same({ { -2 ^ 31, 7, -7 }, { 0, 0, 0 } }, { x:floor_divide(-1):table(), (x % -1):table() })
    assert.same({ { -2 ^ 30, -4, 3 }, { 0, 1, 1 } }, { x:floor_divide(2):table(), (x % 2):table() })
  end)
end)

describe("bool", function()
  it("adds as or, multiplies as and, and has the bitwise functions, whatever byte stands for true", function()
    local a = tycho.DeviceArray(4, "bool"):copy_from("\0\0\2\128")
    local b = tycho.DeviceArray(4, "bool"):copy_from("\0\255\0\128")
    assert.same({ "\0\1\1\1", "\0\0\0\1" }, { (a + b):bytes(), (a * b):bytes() })
    assert.same({ "\0\1\1\1", "\0\0\0\1" }, { a:bitwise_or(b):bytes(), a:bitwise_and(b):bytes() })
    assert.same({ "\0\1\1\0", "\1\1\0\0" }, { a:bitwise_xor(b):bytes(), a:bitwise_invert():bytes() })
    assert.same({ 0, 0, 3, 3 }, (tycho.full(4, 3) * a):table())
  end)

  it("counts as int64 beside a whole number, and as float32 beside another", function()
    local mask = tycho.array({ true, false }, "bool")
    assert.same({ "int64", { 0, 1 } }, result(1 - mask))
    assert.same({ "int64", { 2, 2 } }, result(mask:maximum(2)))
    assert.same({ "float32", { 0.5, 0 } }, result(mask * 0.5))
    assert.same({ "bool", { true, true } }, result(mask:maximum(true)))
    assert.same({ "bool", { false, true } }, result(mask:bitwise_xor(true)))
  end)
end)

describe("a number that integers cannot hold", function()
  it("makes the result float32", function()
    local x = tycho.array({ 1, 200 }, "uint8")
    assert.same({ "uint8", { 101, 44 } }, result(x + 100))
    assert.same({ "float32", { 0.5, 100 } }, result(x * 0.5))
    assert.same({ "float32", { 301, 500 } }, result(x + 300))
    assert.same({ "float32", { -1, -200 } }, result(-1 * x))
    assert.same({ "float32", { 1.5, 7 } }, result(x:clamp(1.5, 7)))
    assert.same({ "float32", { -math.huge, 200 } }, result(x:gt(1):where(x, -math.huge)))
    assert.same({ "float32", { 2, 3 } }, result(tycho.array({ 4, 9 }, "int64") ^ 0.5))
  end)

  it("is compared exactly", function()
    local function order(value, dtype, number)
      local x = tycho.array({ value }, dtype)
      return { x:lt(number):item(), x:eq(number):item(), x:gt(number):item() }
    end
    local BELOW, ABOVE = { true, false, false }, { false, false, true }
    assert.same(BELOW, order(2 ^ 31 - 1, "int32", 2 ^ 31))
    assert.same(ABOVE, order(2 ^ 24 + 1, "int32", 2 ^ 24 + 0.5))
    assert.same(BELOW, order(1, "int8", 1 + 2 ^ -40))
    assert.same(ABOVE, order(0, "uint8", -1))
    assert.same(ABOVE, order(true, "bool", 0.5))
    assert.same(BELOW, order(0x7FFFFFFFFFFFFFFFLL, "int64", 2 ^ 63))
    assert.same(BELOW, order(0x7FFFFFFFFFFFFFFFLL, "int64", 0x8000000000000000ULL))
    assert.same(BELOW, order(0xFFFFFFFFFFFFFFFFULL, "uint64", 2 ^ 64))
    assert.same({ false, false, false }, order(0, "int32", 0 / 0))
  end)

  it("is true in a logical function, however small", function()
    for _, dtype in ipairs({ "int8", "bool", "float16" }) do
      assert.same({ false, true }, tycho.array({ 0, 1 }):cast(dtype):logical_and(1e-300):table())
    end
  end)

  it("is refused by the bitwise functions", function()
    local x = tycho.zeros(3, "uint8")
    expect.refused("argument", "uint8 cannot hold 256", x.bitwise_and, x, 256)
    expect.refused("argument", "uint8 cannot hold 0.5", x.bitwise_left_shift, x, 0.5)
  end)
end)
