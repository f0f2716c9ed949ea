-- The syntax of signatures, seen through foreign functions, which work on every build.
local callee = require("spec.extend.callee")
local expect = require("spec.support.expect")
local tycho = require("tycho")

local function address_taker(parameter)
  return callee.declare("address_of", ("uintptr_t(%s)"):format(parameter))
end

describe("a signature", function()
  it("gives each C type its dtype", function()
    local types = {
      float64 = { "double" },
      float32 = { "float" },
      float16 = { "half", "__half" },
      bfloat16 = { "nv_bfloat16", "__nv_bfloat16" },
      float8_e4m3 = { "__nv_fp8_e4m3" },
      float8_e5m2 = { "__nv_fp8_e5m2" },
      int8 = { "int8_t", "char", "signed char" },
      int16 = { "int16_t", "short", "short int" },
      int32 = { "int32_t", "int", "signed" },
      int64 = { "int64_t", "long", "long long", "long int long", "ptrdiff_t", "ssize_t", "intptr_t" },
      uint8 = { "uint8_t", "unsigned char", "char const unsigned" },
      uint16 = { "uint16_t", "unsigned short" },
      uint32 = { "uint32_t", "unsigned", "unsigned int" },
      uint64 = { "uint64_t", "size_t", "uintptr_t", "unsigned long long int", "long unsigned" },
      bool = { "bool", "_Bool" },
    }
    for dtype, spellings in pairs(types) do
      local right, wrong = tycho.DeviceArray(2, dtype), tycho.DeviceArray(2, dtype == "bool" and "int8" or "bool")
      for _, spelling in ipairs(spellings) do
        local address_of = address_taker(spelling .. "* x")
        assert.equal(right.ptr, address_of(right))
        expect.refused("argument", "takes " .. dtype .. " elements, got", address_of, wrong)
      end
    end
  end)

  it("tells a const element from a const pointer", function()
    local view = tycho.DeviceArray(2):view()
    for _, reads in ipairs({ "const float*", "float const *x", "const float* __restrict__ x", "const float x[2]" }) do
      assert.equal(view.ptr, address_taker(reads)(view))
    end
    for _, writes in ipairs({ "float*", "float* const x", "volatile float *restrict x", "float constant[]" }) do
      expect.refused("argument", "is not const, but its argument is read-only", address_taker(writes), view)
    end
  end)

  it("may be a prototype pasted from a header", function()
    local halved = callee.declare("halved", "\r\n\tfloat halved (\r\n  const float stream\r\n);\r\n")
    assert.equal(1.5, halved(3))
  end)

  it("is refused with the place of its mistake", function()
    for signature, message in pairs({
      [""] = "ends where it needs a number type",
      ["void"] = "ends where it needs '('",
      ["void(int"] = "ends where it needs ',' or ')'",
      ["void(int,)"] = "void or (for any other pointer) void* at ')'",
      ["void(flaot* x)"] = "void or (for any other pointer) void* at 'flaot* x)'",
      ["void(int a b)"] = "needs ',' or ')' at 'b)'",
      ["void(int) const"] = "needs to end at 'const'",
      ["void(void x)"] = "needs a type other than void",
      ["void(int, void)"] = "needs a type other than void",
      ["void(float** x)"] = "pointer to a pointer at 'float** x)'",
      ["void(float* x[])"] = "pointer to a pointer",
      ["void(stream* s)"] = "pointer to a pointer",
      ["void(long double x)"] = "needs a type that Tycho has at 'long double",
      ["void(float x[)"] = "needs ']'",
      ["int(const char*, ...)"] = "at '...)'",
      ["void(float& x)"] = "at '& x)'",
      ["void(int\n&\nx)"] = "at '&?x)'",
      ["void(int x" .. ("é"):rep(30) .. ")"] = "at '" .. ("é"):rep(30) .. ")'",
    }) do
      expect.refused("argument", message, callee.declare, "halved", signature)
    end
  end)

  it("is refused where C or Tycho has no way to pass it", function()
    for signature, message in pairs({
      ["void(stream, cudaStream_t)"] = "at most one stream",
      ["void(half x)"] = "parameter 1 (half x): a C function takes that type only behind a pointer",
      ["half()"] = "the result must be",
      ["float*()"] = "the result must be",
      ["stream()"] = "the result must be",
      ["void(" .. ("int,"):rep(64) .. "int)"] = "at most 64 parameters",
    }) do
      expect.refused("unsupported", message, callee.declare, "halved", signature)
    end
  end)

  it("can have 64 parameters", function()
    local narrow, arguments = callee.declare("narrow", "int8_t(" .. ("int,"):rep(63) .. "int)"), {}
    for i = 1, 64 do
      arguments[i] = i + 6
    end
    assert.equal(7, narrow(unpack(arguments)))
    arguments[65] = { stream = tycho.current_stream() }
    assert.equal(7, narrow(unpack(arguments)))
    expect.refused("argument", "at most 64 arguments, got 65", narrow, 1, unpack(arguments))
  end)
end)
