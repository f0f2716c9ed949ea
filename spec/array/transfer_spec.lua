local expect = require("spec.support.expect")
local ffi = require("ffi")
local placed = require("spec.support.placed")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local refused = expect.refused

-- Each makes a source of int16 from a list.
local SOURCES = {
  tables = function(values)
    return values
  end,
  ffi = function(values)
    return ffi.new("int16_t[?]", #values, values)
  end,
  string = function(values)
    return ffi.string(ffi.new("int16_t[?]", #values, values), 2 * #values)
  end,
  device = function(values)
    return tycho.array(values, "int16")
  end,
  host = function(values)
    return tycho.HostArray(#values, "int16"):copy_from(values)
  end,
  cpu = function(values)
    return tycho.array(values, "int16", { device = "cpu" })
  end,
}
local SOURCE_NAMES = { "tables", "ffi", "string", "device", "host", "cpu" }

local function counting(count)
  local values = {}
  for i = 1, count do
    values[i] = 300 + i
  end
  return values
end

describe("copy_from", function()
  it("fills a prefix from any source, also of a strided array", function()
    expect.sweep({
      source = SOURCE_NAMES,
      count = { 0, 1, 12, 19, 24 },
      layout = { "contiguous", "permuted" },
      host = { false, true },
    }, function(case)
      local x = placed.new("int16", { 2, 3, 4 }, { layout = case.layout, host = case.host })
      assert.equal(x.array, x.array:copy_from(SOURCES[case.source](counting(case.count))))
      x:check(function(i)
        return i <= case.count and 300 + i or -1
      end)
    end)
  end)

  it("refuses a larger source, and writes nothing", function()
    expect.sweep({ source = SOURCE_NAMES }, function(case)
      local x = tycho.full(2, 7, "int16")
      refused("argument", "6 bytes", x.copy_from, x, SOURCES[case.source](counting(3)))
      assert.same({ 7, 7 }, x:table())
    end)
  end)

  it("refuses another dtype or a bad source, and writes nothing", function()
    local x = tycho.full(4, 7, "int32")
    refused("argument", "float32", x.copy_from, x, tycho.zeros(4))
    refused("argument", "uint32", x.copy_from, x, tycho.HostArray(4, "uint32"))
    refused("argument", "float32", x.copy_from, x, ffi.new("float[4]"))
    refused("argument", "5 bytes", x.copy_from, x, "12345")
    refused("argument", "values[3]", x.copy_from, x, { 1, 2, 2.5 })
    refused("argument", "the source", x.copy_from, x, ffi.cast("int32_t *", 0))
    refused("argument", "the source", x.copy_from, x, 5)
    refused("argument", "Stream", x.copy_from, x, { 1 }, 0)
    assert.same({ 7, 7, 7, 7 }, x:table())
  end)

  it("has consumed an FFI array when it returns, also with a stream", function()
    local source, stream = ffi.new("float[2][2]", { { 1, 2 }, { 3, 4 } }), tycho.current_stream()
    local x, y = tycho.DeviceArray(4):copy_from(source, stream), tycho.DeviceArray(4)
    y:copy_from(source, { stream = stream })
    source[0][0] = 9
    assert.same({ { 1, 2, 3, 4 }, { 1, 2, 3, 4 } }, { x:table(), y:table() })
  end)
end)

describe("copy_to", function()
  it("returns the buffer, and leaves the rest of a larger one", function()
    local x = tycho.arange(6, "int32"):reshape({ 2, 3 }):transpose()
    local buffer, host = ffi.new("int32_t[7]", 9), tycho.HostArray(7, "int32"):fill(9)
    assert.equal(buffer, x:copy_to(buffer))
    assert.equal(host, x:copy_to(host))
    assert.same({ 0, 3, 1, 4, 2, 5, 9 }, host:table())
    assert.equal(host:bytes(), ffi.string(buffer, 28))
  end)

  it("refuses a smaller buffer, another dtype, and what it cannot write", function()
    local x, small = tycho.arange(4, "int32"), ffi.new("int32_t[3]", 9)
    refused("argument", "only 12", x.copy_to, x, small)
    refused("argument", "only 12", x.copy_to, x, tycho.HostArray(3, "int32"))
    refused("argument", "float32", x.copy_to, x, ffi.new("float[4]"))
    refused("argument", "const", x.copy_to, x, ffi.new("const int32_t[4]"))
    refused("argument", "the buffer", x.copy_to, x, {})
    refused("argument", "the buffer", x.copy_to, x, ("x"):rep(16))
    assert.equal(9, small[0])
  end)

  it("pairs each dtype with a C type, the narrow floats with their codes", function()
    expect.sweep({ dtype = reference.dtypes }, function(case)
      local buffer = case.dtype == "bool" and ffi.new("bool[2]") or reference.formats[case.dtype].buffer(2)
      local x = tycho.array({ 0, 1 }, case.dtype)
      x:copy_to(buffer)
      assert.is_true(reference.load(case.dtype, buffer, 1) == (case.dtype == "bool" or 1))
      assert.equal(x:bytes(), tycho.DeviceArray(2, case.dtype):copy_from(buffer):bytes())
      local host = x:host()
      assert.is_true(host:data()[1] == buffer[1])
      host:free()
    end)
  end)
end)

describe("a raw array", function()
  it("is bytes, and copies from and to any dtype", function()
    local raw = tycho.DeviceArray.raw({ 8 })
    assert.same({ "uint8", 8, 1 }, { raw.dtype, raw.nbytes, tycho.DeviceArray.raw().nbytes })
    raw:copy_from(tycho.array({ 1.5, -2 }))
    assert.same({ 1.5, -2 }, raw:copy_to(tycho.HostArray(2, "float32")):table())
    assert.same({ -2, 1.5 }, tycho.DeviceArray(2):slice(0, nil, nil, -1):copy_from(raw):slice(0, nil, nil, -1):table())
    assert.equal(0.1, raw:copy_from(ffi.new("double[1]", 0.1)):copy_to(ffi.new("double[1]"))[0])
    refused("argument", "12 bytes", raw.copy_from, raw, tycho.zeros(3))
  end)

  it("differs in that from other uint8 arrays", function()
    local x = tycho.DeviceArray(8, "uint8")
    refused("argument", "float32", x.copy_from, x, tycho.zeros(2))
  end)
end)

describe("reading into Lua", function()
  it("gives tables, one number, a string or a new HostArray", function()
    local x = tycho.array({ { 1, 2 }, { 3, 4 } }, "uint8"):transpose()
    assert.same({ { 1, 3 }, { 2, 4 } }, x:table())
    assert.equal("\1\3\2\4", x:bytes())
    assert.equal(2, x:slice(0, 1):slice(1, 0, 1):item())
    local host = x:host()
    host:data()[0] = 9
    assert.same({ { 9, 3 }, { 2, 4 } }, host:table())
    assert.equal("\1\3\2\4", x:bytes())
    refused("argument", "got 4", x.item, x)
  end)

  it("never rounds an integer", function()
    assert.same({ 2 ^ 53, -2 ^ 53 }, tycho.array({ 2 ^ 53, -2 ^ 53 }, "int64"):table())
    for dtype, value in pairs({ int64 = -2LL ^ 53 - 1, uint64 = 2ULL ^ 53 + 1 }) do
      local x = tycho.array({ value }, dtype)
      refused("argument", "9007199254740993", x.item, x)
      refused("argument", "9007199254740993", x.table, x)
    end
  end)
end)
