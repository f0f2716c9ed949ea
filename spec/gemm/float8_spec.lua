local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local BOTH = { false, true }
local E4M3, E5M2 = "float8_e4m3", "float8_e5m2"
local WIDE = { "float32", "float16", "bfloat16" }

local function sweep(choices, fn)
  choices.dtype, choices.trans_b = choices.dtype or { E4M3 }, { true }
  expect.sweep(choices, fn or gemm.check)
end

local function plan_for(m, n, k, config)
  config = config or {}
  config.dtype, config.trans_b, config.mnk = E4M3, true, { m, n, k }
  return gemm.plan(config)
end

describe("a float8 product", function()
  it("multiplies each pair of types into each out_dtype", function()
    local out_dtypes = { false, "float16", "bfloat16", E4M3, E5M2 }
    sweep({ b_dtype = { E4M3, E5M2 }, out_dtype = out_dtypes })
    sweep({ dtype = { E5M2 }, b_dtype = { E4M3 }, out_dtype = out_dtypes })
    local info = plan_for(1, 4, 16, { b_dtype = E5M2 }):info()
    assert.same({ E4M3, E5M2, "float32", "float32" }, { info.dtype, info.b_dtype, info.out_dtype, info.compute })
  end)

  it("takes the smallest, odd and empty sizes that the rules allow", function()
    local sizes = { { 1, 4, 16 }, { 7, 12, 48 }, { 130, 132, 144 }, { 0, 4, 16 }, { 3, 0, 16 }, { 3, 4, 0 } }
    sweep({ mnk = sizes, out_dtype = { "float32", "float16", E4M3 }, bias = BOTH })
    sweep({ mnk = { { 1, 16, 32 } }, trans_a = { true } })
  end)

  it("adds the bias and c inside the activation", function()
    local activations = { false, "relu", "gelu_tanh" }
    sweep({ out_dtype = WIDE, bias = BOTH, c = { false, true, "out" }, activation = activations, beta = { 0 } })
    sweep({ out_dtype = WIDE, bias = BOTH, c = { true, "out", { 40 } }, activation = activations, beta = { -1.5 } })
    local out_dtypes = { "float32", "float16", E4M3 }
    sweep({ out_dtype = out_dtypes, bias_dtype = WIDE, c_dtype = WIDE, bias = { true }, c = { true } })
  end)

  it("applies scales that are numbers or arrays", function()
    local choices = { scale_a = { false, 0.375 }, scale_b = { false, -3 }, alpha = { 0.5 }, bias = BOTH }
    choices.scale_layout, choices.out_dtype = { false, "contiguous", "offset_1" }, { "float32", "bfloat16" }
    sweep(choices)
    choices.scale_a, choices.scale_out, choices.out_dtype = { 0.375 }, { 5.5 }, { E4M3, E5M2 }
    choices.activation = { "gelu_tanh" }
    sweep(choices)
  end)

  it("forgets the scales of its last run", function()
    local plan, a, b = plan_for(1, 4, 16), tycho.full({ 1, 16 }, 1, E4M3), tycho.full({ 4, 16 }, 1, E4M3)
    local out, two, three = tycho.DeviceArray({ 1, 4 }), tycho.array(2), tycho.array({ { 3 } })
    local function first(scale_a, scale_b)
      return plan:run(a, b, { out = out, scale_a = scale_a, scale_b = scale_b }):table()[1][1]
    end
    assert.same({ 96, 32, 16, 48, 16 }, { first(two, three), first(two), first(), first(nil, three), first() })
  end)

  it("reads a scale on the device, in order with other streams", function()
    expect.sweep({ scale = { "scale_a", "scale_b", "scale_out" } }, function(case)
      local plan, other = plan_for(1, 4, 16, { out_dtype = E4M3 }), tycho.Stream()
      local a, b, scale = tycho.full({ 1, 16 }, 1, E4M3), tycho.full({ 4, 16 }, 1, E4M3), tycho.array(1)
      stall.settled(plan:run(a, b, { [case.scale] = scale }))
      stall.briefly(other)
      scale:fill(3, { stream = other })
      local out = plan:run(a, b, { [case.scale] = scale })
      scale:fill(5, { stream = other })
      assert.same({ { 48, 48, 48, 48 } }, out:table())
    end)
  end)

  it("reads a scale that lies in out before it overwrites it", function()
    local out, ones = tycho.full({ 600, 4 }, 2), tycho.full({ 600, 16 }, 1, E4M3)
    tycho.matmul(ones, ones:slice(0, 0, 4), { trans_b = true, out = out, scale_a = out:select(0, 0):select(0, 0) })
    expect.bytes(tycho.full({ 600, 4 }, 32):bytes(), out:bytes())
  end)

  it("rounds a float8 result as cast does", function()
    local c = tycho.array({ 448, 464, 465, 1000, 0 / 0, -1000, 61440, 17 })
    expect.sweep({ out_dtype = { E4M3, E5M2 } }, function(case)
      local out = plan_for(1, 8, 16, case):run(tycho.zeros({ 1, 16 }, E4M3), tycho.zeros({ 8, 16 }, E4M3), { c = c })
      local values = out:table()[1]
      assert.is_true(values[5] ~= values[5], "NaN must stay NaN")
      table.remove(values, 5)
      local saturated, overflowing = { 448, 448, 448, 448, -448, 448, 16 }, { 448, 448, 448, 1024, -1024, 1 / 0, 16 }
      assert.same(case.out_dtype == E4M3 and saturated or overflowing, values)
    end)
  end)

  it("gets the same operands from the host's conversion as from the device's", function()
    local values = { 448, 464, 465, 1000, -1000, 0 / 0 }
    for _, x in ipairs({ tycho.array(values, E4M3), tycho.array(values):cast(E4M3) }) do
      local codes = { x:bytes():byte(1, -1) }
      codes[6] = codes[6] % 0x80 -- a NaN may have either sign
      assert.same({ 0x7E, 0x7E, 0x7E, 0x7E, 0xFE, 0x7F }, codes)
    end
  end)

  it("rounds a half result only once, with every algorithm", function()
    local sizes = { { 24, 40, 32 }, { 1, 768, 2048 }, { 64, 64, 8192 } }
    sweep({ out_dtype = { "float16", "bfloat16" }, mnk = sizes, terms = { "bias", "c", "bias and c" } }, function(case)
      -- The product is 2049, which neither dtype holds, and the terms take 2048 away.
      local m, n, k = unpack(case.mnk)
      local a, b = tycho.zeros({ m, k }, E4M3), tycho.full({ n, k }, 8, E4M3)
      a:select(1, 0):fill(256)
      a:select(1, k - 1):fill(1 / 8)
      case.bias = case.terms ~= "c"
      local share = case.terms == "bias and c" and -1024 or -2048
      local bias = case.bias and tycho.full(n, share, case.out_dtype) or nil
      local c = case.terms ~= "bias" and tycho.full({ m, n }, share, case.out_dtype) or nil
      local plan, ones = gemm.plan(case), tycho.full({ m, n }, 1, case.out_dtype):bytes()
      gemm.with_each_algorithm(plan, function()
        expect.bytes(ones, plan:run(a, b, { bias = bias, c = c }):bytes())
      end)
    end)
  end)

  it("adds its blocks in float32, with every algorithm", function()
    -- After the first product, 2^16, a sum of 14 bits would drop each of the later ones, which are 1/2.
    local k = 4096
    local a, b, plan = tycho.full({ 16, k }, 1, E4M3), tycho.full({ 16, k }, 0.5, E4M3), plan_for(16, 16, k)
    a:slice(1, 0, 512):fill(0):select(1, 0):fill(256)
    b:select(1, 0):fill(256)
    gemm.with_each_algorithm(plan, function()
      assert.equal(2 ^ 16 + (k - 512) / 2, plan:run(a, b):table()[16][16])
    end)
  end)

  it("stays within the bound of 14-bit sums for any values", function()
    -- Each of the k additions may cut off 2^-13 of the largest magnitude, which is at most S.
    local m, n, k, generator = 8, 8, 32, random(8)
    local function values()
      return 448 * generator:signed() ^ 5
    end
    local a, b = placed.new(E4M3, { m, k }, { values = values }), placed.new(E5M2, { n, k }, { values = values })
    local out = placed.new("float32", { m, n })
    tycho.matmul(a.array, b.array:transpose(), { out = out.array })
    out:check(function(i)
      local row, column, sum, magnitude = math.floor((i - 1) / n), (i - 1) % n, 0, 0
      for p = 1, k do
        local product = a:get(row * k + p) * b:get(column * k + p)
        sum, magnitude = sum + product, magnitude + math.abs(product)
      end
      return sum, k * 2 ^ -13 * magnitude
    end)
  end)

  it("refuses bad scales", function()
    local plan, a, b = plan_for(1, 4, 16), tycho.zeros({ 1, 16 }, E4M3), tycho.zeros({ 4, 16 }, E4M3)
    local function refuses(text, options)
      expect.refused("argument", text, plan.run, plan, a, b, options)
    end
    refuses('scale_a must be a number or a float32 array, got the string "2"', { scale_a = "2" })
    refuses("scale_b must be float32, got float16", { scale_b = tycho.zeros(1, "float16") })
    refuses("scale_a must have one element, got the shape {2}", { scale_a = tycho.zeros(2) })
    refuses("scale_a must have one element, got the shape {0}", { scale_a = tycho.zeros(0) })
    refuses("scale_b is a host array", { scale_b = tycho.zeros(1):host() })
    refuses("scale_out is for a float8 out_dtype, got float32", { scale_out = 2 })
    refuses("c must be float32, got float64", { c = tycho.zeros(1, "float64") })
    expect.refused("argument", "b must be float8_e4m3, got float8_e5m2", plan.run, plan, a, b:cast(E5M2))
    local half = tycho.zeros({ a:dim(1), 4 }, "float16")
    expect.refused("argument", "b must be float8 like a, got float16", tycho.matmul, a, half)
    local x, wide = tycho.zeros({ 4, 4 }), tycho.GemmPlan({ m = 4, n = 4, k = 4 })
    local options = { out = x:clone(), scale_a = 1 }
    expect.refused("argument", "for float8 operands, got float32", wide.run, wide, x, x, options)
    expect.refused("argument", "for float8 operands, got float32", tycho.matmul, x, x, { scale_out = 2 })
  end)
end)
