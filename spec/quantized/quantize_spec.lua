-- tycho.quantize, and the QuantizedArray as an object.
local expect = require("spec.support.expect")
local layouts = require("spec.quantized.layouts")
local tycho = require("tycho")

local function squared_errors(weight, rounded)
  return (rounded:cast("float64") - weight):square():reshape({ -1, 32 }):sum(1)
end

describe("quantize", function()
  layouts.it("rounds to int8 and float8 as NumPy does", function(get)
    local _, given = get("rounding")
    for _, format in ipairs({ "int8", "float8" }) do
      layouts.same(given[format], tycho.quantize(given.weight, format):dequantize("float32"))
    end
  end)

  layouts.it("has less error in int4 than plain rounding", function(get)
    local _, given = get("rounding")
    local own = squared_errors(given.weight, tycho.quantize(given.weight, "int4"):dequantize("float32"))
    local plain = squared_errors(given.weight, given.int4)
    assert.is_true(own:sum():item() < 0.93 * plain:sum():item())
    assert.is_true((own / plain):max():item() < 1.001) -- both round their scales
  end)

  it("keeps weights that its codes can hold, in any width, group and layout", function()
    expect.sweep({ k = { 1, 77, 2100 }, group = layouts.few({ 96, 0, 32 }, 2) }, function(case)
      local levels = tycho.randint(-8, 8, { case.k, 3, 2 }, "int8", { seed = 1 }):cast("float32")
      levels:slice(0, 0, nil, 32):fill(-8)
      local weight = (levels * tycho.array({ 2 ^ -90, -2 ^ 90 })).T
      local q = tycho.quantize(weight, "int4", { group = case.group })
      layouts.same(weight, q:dequantize())
    end)
  end)

  it("makes a group NaN if a weight is not finite, and keeps zeros and tiny weights", function()
    expect.sweep({ format = layouts.few({ "int4", "int8", "float8" }, 2) }, function(case)
      local weight = tycho.zeros({ 3, 64 }, "float16")
      weight:set(0, 5, 0 / 0):set(1, 40, -1 / 0):set(2, 7, 2 ^ -24)
      local rounded = tycho.quantize(weight, case.format, { group = 32 }):dequantize()
      assert.same({ 32, 0, 0, 32, 0, 0 }, rounded:isnan():reshape({ 6, 32 }):sum(1):table())
      layouts.same(weight:select(0, 2), rounded:select(0, 2))
    end)
  end)

  it("rounds to int4 in groups of 32 alike on every device", function()
    if tycho.device().kind == "cpu" then
      return pending("it needs a GPU")
    end
    local weight = tycho.randn({ 1024, 1024 }, "bfloat16", { seed = 1 })
    expect.bytes(tycho.quantize(weight:to("cpu"), "int4"):rows():bytes(), tycho.quantize(weight, "int4"):rows():bytes())
  end)

  it("keeps the greatest finite weights finite", function()
    local greatest = { float16 = 65504, bfloat16 = 255 * 2 ^ 120, float32 = (2 ^ 24 - 1) * 2 ^ 104 }
    local dtypes = tycho.device().kind == "cpu" and { "float16", "bfloat16", "float32" } or { "float16" }
    expect.sweep({ format = { "int4", "int8", "float8" }, dtype = dtypes }, function(case)
      local shares = (tycho.rand({ 200, 64 }, "float64", { seed = 1 }) * 2 - 1):set("...", 0, 1):set("...", 33, -1)
      local weight = (shares * greatest[case.dtype]):cast(case.dtype)
      local rounded = tycho.quantize(weight, case.format, { group = 32 }):dequantize():cast("float64")
      assert.is_true((rounded / greatest[case.dtype] - shares):abs():max():item() < 0.2)
    end)
  end)

  it("takes empty weights", function()
    expect.sweep({ shape = { { 0, 32 }, { 3, 0 } } }, function(case)
      local q = tycho.quantize(tycho.zeros(case.shape), "int4")
      assert.same({ case.shape, case.shape, 0 }, { q:dequantize().shape, q:unpack().codes.shape, q.nbytes })
      local x, bias = tycho.ones({ 2, case.shape[2] }), tycho.ones(case.shape[1])
      layouts.same(tycho.ones({ 2, case.shape[1] }), x:linear(q, bias))
    end)
  end)

  it("refuses what it cannot round", function()
    local weight = tycho.zeros({ 2, 64 })
    expect.refused("argument", "int4, int8 or float8, got 'int3'", tycho.quantize, weight, "int3")
    expect.refused("argument", "got int32", tycho.quantize, weight:cast("int32"), "int4")
    expect.refused("argument", "{..., k}, got {}", tycho.quantize, tycho.array(1), "int4")
    expect.refused("argument", "a multiple of 32 or the whole row", tycho.quantize, weight, "int4", { group = 48 })
    expect.refused("unsupported", "need float8 weights", tycho.quantize, weight, "int8", { activations = "float8" })
    expect.refused("argument", "are for float8 activations", tycho.quantize, weight, "float8", { activation_scale = 1 })
  end)
end)

describe("a QuantizedArray", function()
  local function sample(format)
    return tycho.quantize(tycho.ones({ 2, 3, 256 }, "float16"), format or "int4")
  end

  it("describes itself, also once it is freed", function()
    local q = sample()
    assert.same({ { 2, 3, 256 }, 3, 1536, 6 * 144 }, { q.shape, q.ndim, q.size, q.nbytes })
    assert.same({ "int4", "float16", 3, 256 }, { q.format, q.dtype, q:dim(1), q:dim(-1) })
    assert.equal(("QuantizedArray(int4, {2, 3, 256}, %s, groups of 32)"):format(tycho.device()), tostring(q))
    q:free()
    assert.same({ {}, 0, "int4", "QuantizedArray(freed)" }, { q.shape, q.nbytes, q.format, tostring(q) })
    assert.equal(tycho.device(), q.device)
    expect.refused("argument", "b is a freed QuantizedArray", tycho.linear, tycho.ones(256), q)
  end)

  it("keeps its last axis whole", function()
    local q = sample()
    expect.refused("unsupported", "stays whole", q.slice, q, -1, 0, 32)
    expect.refused("unsupported", "stays whole", q.take, q, { 0 }, 2)
    expect.refused("unsupported", "stays whole", q.reshape, q, { 12, 128 })
    expect.refused("unsupported", "stays whole", tycho.concat, { q, q }, 2)
    expect.refused("argument", "before the last", tycho.stack, { q, q }, -1)
    expect.refused("argument", "got {2, 3, 256} and {3, 256}", tycho.concat, { q, q:select(0, 0) })
    expect.refused("argument", "must be uint8 {..., 144}", q.with_rows, q, tycho.zeros(128, "uint8"))
    expect.refused("argument", "aligned", q.with_rows, q, tycho.zeros(145, "uint8"):slice(0, 1))
    expect.refused("unsupported", "cannot join", tycho.concat, { q, sample("float8") })
  end)

  it("carries its settings through views and joins", function()
    local q = sample("float8")
    local function fixed(scale)
      return q:with({ activations = "float8", activation_scale = scale })
    end
    assert.equal(4, tycho.concat({ fixed(2), fixed(4):slice(0, 1) }).layout.activation_scale)
    assert.is_nil(tycho.concat({ fixed(2), q }).layout.activations)
    assert.is_nil(fixed(2):with({ activations = "none" }).layout.activation_scale)
    assert.equal("bfloat16", q:with({ dtype = "bfloat16" }):take({ 0 }).dtype)
  end)

  it("belongs to a scope, and shows in profiles and the memory report", function()
    local dropped
    local returned = tycho.scope(function()
      dropped = sample()
      return sample("int8")
    end)
    assert.same({ 0, 6 * 272 }, { dropped.nbytes, returned.nbytes })
    assert.matches("uint8 {2, 3, 272}", tostring(tycho.memory.report()), 1, true)
    local text = tostring(tycho.profile(function()
      return sample():dequantize()
    end))
    assert.matches("%squantize", text)
    assert.matches("dequantize", text)
  end)
end)
