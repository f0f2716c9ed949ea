local elementwise = require("spec.support.elementwise")
local expect = require("spec.support.expect")
local ffi = require("ffi")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local NAN, INF = 0 / 0, math.huge

local function special_values(dtype, few)
  local format = reference.formats[dtype]
  if dtype == "bool" then
    return { 0, 1 }
  elseif not format.mantissa_bits then
    return { 0, 1, 2, 3, 31, 64, format.max - 1, format.max, format.min, format.min + 1, -1LL, -2LL, -3LL }
  end
  local smallest = 2 ^ (format.min_exponent - format.mantissa_bits)
  local values = few and { 0, 1.5, INF } or { 0, smallest, 1e-4, 0.5, 1, 2, 3, 5.5, 10, 87, 100, 800, format.max, INF }
  for i = 1, #values do
    values[#values + 1] = -values[i]
  end
  values[#values + 1] = NAN
  return values
end

local function listed(dtype, shape, values)
  return placed.new(dtype, shape, {
    from = not reference.formats[dtype].mantissa_bits and "int64" or nil,
    values = function(i)
      return values[i]
    end,
  })
end

describe("elementwise operations", function()
  it("are right for every combination of special values", function()
    for _, dtype in ipairs(reference.dtypes) do
      expect.sweep({ dtype = { dtype }, name = elementwise.names(dtype) }, function(case)
        local arity, operands, shape = elementwise.arity(case.name), {}, {}
        for i = 1, arity do
          local own = elementwise.operand_dtype(case.name, dtype, i)
          local values, own_shape = special_values(own, arity == 3), { 1, 1, 1 }
          if case.name == "copysign" and i == 2 then
            table.remove(values) -- a conversion need not keep the sign of a NaN
          end
          shape[i], own_shape[1] = #values, #values
          operands[i] = listed(own, { unpack(own_shape, 1, arity + 1 - i) }, values)
        end
        elementwise.check(case.name, dtype, operands, placed.new(elementwise.result_dtype(case.name, dtype), shape))
      end)
    end
  end)

  it("keep their precision over the range of each function", function()
    expect.sweep({ dtype = elementwise.floats, name = elementwise.functions }, function(case)
      local generator = random(7)
      local x = placed.new(case.dtype, { 2003 }, {
        values = function()
          return generator:signed() * 2 ^ generator:integer(-10, 6)
        end,
      })
      elementwise.check(case.name, case.dtype, { x }, placed.new(case.dtype, { 2003 }))
    end)
  end)

  it("give an element the same bits wherever it lies, and whatever lies beside it", function()
    local names = { "pow", "remainder", "floor_divide", unpack(elementwise.binary_functions) }
    table.move(elementwise.functions, 1, #elementwise.functions, #names + 1, names)
    local generator, count = random(9), 20011
    for _, dtype in ipairs({ "float64", "float32", "bfloat16" }) do
      local lists, specials = { {}, {} }, special_values(dtype)
      for i = 1, 2 * count do
        local ordinary = generator:signed() * 2 ^ generator:integer(-4, generator:unit() < 0.05 and 40 or 3)
        table.insert(lists[1 + i % 2], generator:unit() < 0.05 and generator:pick(specials) or ordinary)
      end
      local a, b = tycho.array(lists[1], dtype), tycho.array(lists[2], dtype)
      expect.sweep({ dtype = { dtype }, name = names, part = { { 1 }, { 5, 8 }, { 2, count, 3 } } }, function(case)
        local function part(x)
          return x:slice(0, unpack(case.part))
        end
        local arity = elementwise.arity(case.name)
        local whole = tycho[case.name](unpack({ a, b }, 1, arity))
        expect.bytes(part(whole):bytes(), tycho[case.name](unpack({ part(a), part(b) }, 1, arity)):bytes())
      end)
    end
  end)

  it("round every bfloat16 result once, from float32", function()
    if tycho.device().kind ~= "cpu" then
      pending("concerns the CPU's loops for bfloat16")
    end
    local a = tycho.DeviceArray(65536, "bfloat16"):copy_from(tycho.arange(0, 65536):cast("uint16"):bytes())
    local b = a:roll(16411)
    local names = { "add", "sub", "mul", "div", "minimum", "maximum", "copysign", unpack(elementwise.functions) }
    expect.sweep({ name = names }, function(case)
      local arity, apply = elementwise.arity(case.name), tycho[case.name]
      local wide = apply(unpack({ a:cast("float32"), b:cast("float32") }, 1, arity))
      expect.bytes(wide:cast("bfloat16"):bytes(), apply(unpack({ a, b }, 1, arity)):bytes())
    end)
  end)

  it("are exact where programs count on it", function()
    for _, dtype in ipairs({ "float64", "float32" }) do
      local x = tycho.array({ -2.5, -0.5, 0.5, 1.5, 7 }, dtype)
      assert.same({ -2, 0, 0, 2, 7 }, x:round():table())
      assert.same({ { 0.5, 2.5, 0.5, 1.5, 1 }, { -1, -1, 0, 0, 2 } }, { (x % 3):table(), x:floor_divide(3):table() })
      assert.same({ -15.625, -0.125, 0.125, 3.375, 343 }, (x ^ 3):table())
      assert.same({ 1, 1 }, { tycho.zeros({}, dtype):exp():item(), tycho.zeros({}, dtype):cos():item() })
    end
    assert.equal(9, tycho.array(1, "float64"):floor_divide(0.1):item())
  end)

  it("tell the two GELUs apart", function()
    local x = tycho.array(1, "float64")
    assert.near(0.8413447460685429, x:gelu():item(), 1e-15)
    assert.near(0.8411919906082768, x:gelu_tanh():item(), 1e-15)
  end)

  it("store no NaN with a payload", function()
    local CODES = { float64 = 0xFFFFFFFFFFFFFFFFULL, float32 = 0xFFFFFFFF }
    local CLEAN = { float64 = 0x7FF8000000000000ULL, float32 = 0x7FC00000 }
    for dtype, code in pairs(CODES) do
      expect.sweep({ dtype = { dtype }, name = elementwise.names(dtype) }, function(case)
        local bits = ffi.typeof(dtype == "float64" and "uint64_t[5]" or "uint32_t[5]")
        local x = tycho.DeviceArray(5, dtype):copy_from(ffi.string(bits(code), ffi.sizeof(bits)))
        local first = case.name == "where" and tycho.full(5, true, "bool") or x
        local result = tycho[case.name](unpack({ first, x, x }, 1, elementwise.arity(case.name)))
        if result.dtype == dtype then
          expect.bytes(ffi.string(bits(CLEAN[dtype]), ffi.sizeof(bits)), result:bytes())
        end
      end)
    end
  end)

  it("store one NaN in the half types", function()
    expect.sweep({ dtype = { "float16", "bfloat16" }, name = { "neg", "abs", "relu", "exp" } }, function(case)
      local x = tycho.DeviceArray(42, case.dtype):copy_from(("\129\255\193\127"):rep(21))
      expect.bytes(("\255\127"):rep(42), x[case.name](x):bytes())
    end)
  end)

  it("take any byte but 0 of a bool as true", function()
    local mask = tycho.DeviceArray(5, "bool"):copy_from("\0\1\2\255\128")
    assert.same({ 7, 1, 1, 1, 1 }, mask:where(1, 7):table())
    assert.equal("\0\1\1\1\1", mask:eq(true):bytes())
    assert.equal("\0\1\1\1\1", mask:maximum(false):bytes())
  end)

  it("wrap integers, and divide them as float64", function()
    local x = tycho.array({ 2 ^ 31 - 1, -2 ^ 31, 7 }, "int32")
    assert.same({ -2 ^ 31, -2 ^ 31 + 1, 8 }, (x + 1):table())
    assert.same({ 2 ^ 31 - 1, -2 ^ 31, 7 }, x:abs():table())
    assert.same({ 2 ^ 30 - 0.5, -2 ^ 30, 3.5 }, (x / 2):table())
    assert.same({ INF, -INF, INF }, (x / 0):table())
    local bases, exponents = tycho.array({ 2, 1, -1, -1, 0 }, "int64"), tycho.array({ -1, -5, -3, -2, -1 }, "int64")
    assert.same({ 0, 1, -1, 1, 0 }, (bases ^ exponents):table())
  end)
end)

describe("a number as operand", function()
  it("stays float32 in arithmetic on halves", function()
    assert.same({ 2 ^ 7 }, (tycho.full(1, 2 ^ -10, "float16") * 2 ^ 17):table())
    assert.same({ 2 ^ -10 }, (tycho.full(1, -1, "bfloat16") + (1 + 2 ^ -10)):table())
  end)

  it("stays float64 in a division of integers", function()
    expect.sweep({ dtype = { "int32", "int64" } }, function(case)
      local x = tycho.array({ 1, -5 }, case.dtype)
      assert.same({ { 0.4, -2 }, { 0.5, -0.1 } }, { (x / 2.5):table(), (0.5 / x):table() })
      assert.same({ 2 ^ -70, -5 * 2 ^ -70 }, (x / 2 ^ 70):table())
    end)
  end)

  it("is rounded to the dtype in comparisons and selections", function()
    expect.sweep({ dtype = reference.floats }, function(case)
      local x = tycho.full(1, 0.1, case.dtype)
      assert.same({ true, false, false }, { x:eq(0.1):item(), x:lt(0.1):item(), x:gt(0.1):item() })
      assert.equal(x:item(), x:clamp(0.1, 0.1):item())
    end)
  end)

  it("lies beyond every element if it overflows the dtype", function()
    expect.sweep({ dtype = reference.floats, sign = { 1, -1 }, far = { 1e300, INF } }, function(case)
      if case.dtype == "float64" and case.far < INF then
        return
      end
      local edge, far = case.sign * reference.formats[case.dtype].max, case.sign * case.far
      local x = tycho.full(1, edge, case.dtype)
      assert.same({ false, edge < far, edge > far }, { x:eq(far):item(), x:lt(far):item(), x:gt(far):item() })
      assert.equal(edge, x:clamp(-case.far, case.far):item())
    end)
    local x = tycho.full(1, 448, "float8_e4m3")
    assert.same({ true, false, true }, { x:eq(464):item(), x:eq(465):item(), x:lt(465):item() })
    assert.same({ 448, -448 }, { x:maximum(1000):item(), x:minimum(-INF):item() })
  end)

  it("may be a 64-bit integer or a boolean", function()
    local x = tycho.array({ 0x7FFFFFFFFFFFFFFELL }, "int64")
    assert.is_true(tycho.eq(0x7FFFFFFFFFFFFFFFLL, x + 1LL):item())
    assert.is_false(x:eq(0x7FFFFFFFFFFFFFFFLL):item())
    assert.is_true(tycho.lt(x:cast("uint64"), 0xFFFFFFFFFFFFFFFFULL):item())
    assert.same({ 1, 2 }, (tycho.arange(2, "float32") + true):table())
  end)

  it("must not be a negative exponent of integers", function()
    local x = tycho.arange(3, "int32")
    expect.refused("argument", "must be 0 or more, got -1", x.pow, x, -1)
    assert.same({ 1, -1, 1 }, tycho.pow(-1, x):table())
  end)

  it("on both sides of where gives float32, or the dtype of out", function()
    local mask = tycho.array({ true, false }, "bool")
    assert.equal("float32", tycho.where(mask, 1, 0).dtype)
    assert.same({ 5, -2 }, mask:where(5, -2, { out = tycho.DeviceArray(2, "int8") }):table())
    expect.refused("argument", "int8 cannot hold 0.5", mask.where, mask, 0.5, 0, { out = tycho.DeviceArray(2, "int8") })
  end)
end)
