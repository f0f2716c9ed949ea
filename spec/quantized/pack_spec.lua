-- Building quantised arrays from descriptions, taking them apart, and working on their rows.
local expect = require("spec.support.expect")
local layouts = require("spec.quantized.layouts")
local random = require("spec.support.random")
local tycho = require("tycho")

local same = layouts.same

describe("a QuantizedArray from a description", function()
  layouts.it("has NumPy's weights, bit for bit", function(get)
    expect.sweep({ name = layouts.few(layouts.NAMES, 6) }, function(case)
      local q, given = get(case.name)
      same(given.weights, q:dequantize())
      expect.bytes(given.weights:bytes(), q:dequantize():bytes())
    end)
  end)

  layouts.it("rounds them once to any dtype, into any `out`", function(get)
    local q, given = get("ragged3")
    expect.sweep({ dtype = { "float16", "bfloat16", "float64" }, transposed = { false, true } }, function(case)
      local out = case.transposed and tycho.zeros({ 203, 37 }, case.dtype).T or nil
      same(given.weights:cast(case.dtype), q:dequantize(case.dtype, { out = out }))
    end)
  end)

  layouts.it("gives back its codes and scales", function(get)
    expect.sweep({ name = layouts.few({ "ragged3", "q4_k", "ragged6", "float8" }, 1) }, function(case)
      local q, given = get(case.name)
      same(given.weights, tycho.QuantizedArray(q:unpack()):dequantize())
    end)
    local q, given = get("ragged3")
    for _, part in ipairs({ "codes", "scales", "zeros" }) do
      same(given[part], q:unpack()[part])
    end
  end)

  layouts.it("has its rows sliced, gathered, taken and moved", function(get)
    local q, given = get("q6_k")
    local index, weights = tycho.array({ { 5, 0 }, { 36, 5 } }, "int32"), given.weights
    same(weights:slice(0, 30, 2, -3), q:slice(0, 30, 2, -3):dequantize())
    same(weights:select(0, 12), q:slice(0, 1):reshape({ 4, -1, 1280 }):select(0, 1):select(0, 2):dequantize())
    same(weights:take(index), q:gather(index):dequantize())
    same(weights:take(index), tycho.take(q, index))
    same(weights:take({ 3, 1 }), q:to("cpu"):clone():to(q.device):take({ 3, 1 }))
    same(weights:flip(0), q:with_rows(q:rows():flip(0)):dequantize())
    expect.refused("argument", "out of range", function()
      return q:take(index + 1):table()
    end)
    pcall(q.device.synchronize, q.device)
  end)

  layouts.it("joins other layouts without loss, in the smallest that holds them", function(get)
    expect.sweep({
      join = layouts.few({
        { "q4_k", "q6_k", bits = 6, scale_dtype = "int8", group = 16 },
        { "symmetric4", "offsets5", bits = 6, scale_dtype = "float16", group = 32 },
        { "awq", "q4_k", "symmetric8", bits = 8, scale_dtype = "float32", group = 32 },
      }, 1),
    }, function(case)
      local parts, weights = {}, {}
      for i, name in ipairs(case.join) do
        local q, given = get(name)
        parts[i], weights[i] = q:slice(0, 0, 9), given.weights:slice(0, 0, 9)
      end
      local joined = tycho.concat(parts)
      expect.bytes(tycho.concat(weights):bytes(), joined:dequantize():bytes())
      same(tycho.stack(weights, 1), tycho.stack(parts, 1):dequantize())
      for _, key in ipairs({ "bits", "scale_dtype", "group" }) do
        assert.equal(case.join[key], joined.layout[key])
      end
    end)
  end)

  it("reads random strides bit by bit, and needs just the bytes that they reach", function()
    local generator = random(1)
    local function strides_of(unit)
      local list = {}
      for i = 1, generator:integer(0, 4) do
        local strides = { unit, 8, unit * generator:integer(0, 40) }
        list[i] = { 2 ^ generator:integer(0, 3), strides[generator:integer(1, 3)] }
      end
      list[#list + 1] = unit * generator:integer(0, 40)
      return list
    end
    local function distance(list, index)
      local sum = 0
      for i = 1, #list - 1 do
        sum, index = sum + index % list[i][1] * list[i][2], math.floor(index / list[i][1])
      end
      return sum + index * list[#list]
    end
    for seed = 1, 200 do
      local bits, n, k = 2 ^ generator:integer(0, 3), generator:integer(1, 6), generator:integer(1, 100)
      local part = { bits = bits, start = bits * generator:integer(0, 9), rows = strides_of(bits) }
      part.columns = strides_of(bits)
      local positions, size = {}, 0
      for i = 0, n * k - 1 do
        positions[i + 1] = part.start + distance(part.rows, math.floor(i / k)) + distance(part.columns, i % k)
        size = math.max(size, math.floor(positions[i + 1] / 8) + 1)
      end
      part.array = tycho.randint(0, 256, size, "uint8", { seed = seed })
      local bytes, codes = part.array:table(), {}
      for i, position in ipairs(positions) do
        codes[i] = math.floor(bytes[math.floor(position / 8) + 1] / 2 ^ (position % 8)) % 2 ^ bits
      end
      local description = { shape = { n, k }, codes = part, scales = tycho.ones(1) }
      assert.same(codes, tycho.QuantizedArray(description):dequantize():flatten():table())
      part.array = part.array:slice(0, 1)
      expect.refused("argument", ("need %d bytes"):format(size), tycho.QuantizedArray, description)
    end
  end)

  it("is refused if its bits lie outside their array, or its parts do not fit each other", function()
    local bytes, halves = tycho.zeros({ 2, 16 }, "uint8"), tycho.ones({ 2, 1 }, "float16")
    local function build(changes)
      local description = { shape = { 2, 32 }, codes = { array = bytes, bits = 4 }, scales = halves }
      for key, value in pairs(changes) do
        description[key] = value or nil
      end
      return tycho.QuantizedArray(description)
    end
    assert.equal("int4", build({}).format)
    for _, case in ipairs({
      { "need 33 bytes, but their array has 32", codes = { array = bytes, bits = 4, start = 4 } },
      { "but their array has 32", codes = { array = bytes, bits = 4, columns = { { 2, 2 ^ 53 }, 0 } } },
      { "but their array has 32", codes = { array = bytes, bits = 4, rows = 2 ^ 53 } },
      { "need 34 bytes", shape = { 2, 3 }, codes = { array = bytes, rows = 0, columns = { { 2, 264 }, 8 } } },
      { "multiples of 4 bits from 0 on, got -4", codes = { array = bytes, bits = 4, columns = -4 } },
      { "multiples of 4 bits", codes = { array = bytes, bits = 4, start = 2 } },
      { "a power of two, got 3", codes = { array = bytes, bits = 4, columns = { { 3, 4 }, 4 } } },
      { "1, 2, 4, 8, 16 or 32 bits, got 3", codes = { array = bytes, bits = 3 } },
      { "have 16 bits, which are no uint8", codes = { array = bytes, bits = 16, columns = 0 } },
      { "cannot have the key 'colums'", codes = { array = bytes, colums = 4 } },
      { "the scales are missing", scales = false },
      { "the scales must broadcast to {2, 1}", scales = tycho.ones({ 3, 1 }) },
      { "the scales must be float32", scales = tycho.ones({ 2, 1 }, "float64") },
      { "the offsets must be of the scales' dtype", offsets = tycho.ones({ 2, 1 }) },
      { "zero must be from 0 to 255", zero = 256 },
      { "group must be 16, a multiple of 32 or the whole row", group = 24 },
      { "span_offsets need span_scales", span_offsets = halves },
    }) do
      expect.refused("argument", table.remove(case, 1), build, case)
    end
  end)
end)
