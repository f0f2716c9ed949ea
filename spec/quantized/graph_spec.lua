-- Quantised weights under `capture` and `compile`.
local expect = require("spec.support.expect")
local tycho = require("tycho")

local function random(shape, seed)
  return tycho.randn(shape, "bfloat16", { seed = seed })
end

local function weights(n, k, seed, format)
  return tycho.quantize(random({ n, k }, seed) / 16, format or "int4")
end

describe("quantised weights", function()
  it("fuse with their neighbours on a GPU as those of half precision do", function()
    local x, norm, slots = random({ 1, 256 }, 1), random(256, 2), tycho.array({ 1 }, "int64")
    local cache, out = tycho.zeros({ 4, 2, 64 }, "bfloat16"), tycho.zeros({ 1, 256 }, "bfloat16")
    local function kernels_of(qkv, up, down)
      local function step()
        local heads = x:rms_norm(norm):linear(qkv):reshape({ 1, 4, 64 })
        cache:copy_indexed(heads:slice(1, 2):rope(slots), { dst_index = slots, unique = true })
        local both = x:rms_norm(norm):linear(up)
        x:add((both:slice(1, 0, 256):silu() * both:slice(1, 256)):linear(down), { out = out })
      end
      if tycho.device().kind == "cpu" then
        return { require("tycho_gpu_model")(step) }
      end
      return { tostring(tycho.capture(step):info()):match("\n(.*)") .. "\n" }
    end
    local qkv, up, down = weights(256, 256, 3), weights(512, 256, 4), weights(256, 256, 5)
    local kernels = kernels_of(qkv, up, down)
    local listing = "1: rms_norm, matmul, rope, copy_indexed\n2: rms_norm, matmul, silu, mul\n3: matmul, add\n"
    assert.equal(listing, kernels[1])
    assert.same(kernels_of(qkv:dequantize(), up:dequantize(), down:dequantize()), kernels)
  end)

  it("are read afresh at each launch of a graph", function()
    local x, q, other = random({ 2, 256 }, 1), weights(48, 256, 2), weights(48, 256, 3)
    local graph, result = tycho.capture(tycho.linear, x, q)
    q:rows():copy_from(other:rows())
    q:free()
    graph:launch()
    expect.bytes(x:linear(other):bytes(), result:bytes())
  end)

  it("are arguments of a compiled function, which records once for each layout", function()
    local x, recordings = random({ 2, 256 }, 1), 0
    local function layer(a, given)
      return a:linear(given.weight) + given.weight:take({ 0, 1 }):slice(1, 0, 48)
    end
    local compiled = tycho.compile(function(...)
      recordings = recordings + 1
      return layer(...)
    end)
    for seed, format in ipairs({ "int4", "int4", "int8", "int4" }) do
      local given = { weight = weights(48, 256, seed, format) }
      expect.bytes(layer(x, given):bytes(), compiled(x, given):bytes())
    end
    assert.equal(2, recordings)
  end)

  it("are upvalues of one, which notices when they are replaced or freed", function()
    local x, q = random({ 2, 256 }, 1), weights(48, 256, 2)
    local compiled = tycho.compile(function(a)
      return a:linear(q)
    end)
    for seed = 3, 4 do
      expect.bytes(x:linear(q):bytes(), compiled(x):bytes())
      q = weights(48, 256, seed)
    end
    compiled(x)
    q:free()
    expect.refused("argument", "freed QuantizedArray", compiled, x)
  end)

  it("can be made, joined and taken apart within one, and kept but not returned", function()
    local kept
    local function rebuild(w)
      kept = tycho.concat({ tycho.quantize(w, "int4"), tycho.quantize(w, "int8") })
      return tycho.QuantizedArray(kept:unpack()):dequantize()
    end
    local compiled = tycho.compile(rebuild)
    for seed = 1, 2 do
      local w = random({ 3, 64 }, seed)
      local expected = rebuild(w):bytes()
      expect.bytes(expected, compiled(w):bytes())
      expect.bytes(expected, kept:dequantize():bytes())
    end
    expect.refused("argument", "a result must be an array", tycho.compile(tycho.quantize), random(32, 1), "int4")
  end)
end)
