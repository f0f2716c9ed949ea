local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local DTYPES = { "float32", "float16", "bfloat16" }
local HALVES = { "float16", "bfloat16" }

-- With several queries the weights may be rounded to a half type, as in FlashAttention.
local WEIGHT_ROUNDING = { float16 = 2 ^ -11, bfloat16 = 2 ^ -8 }

local function elements(x)
  local list = {}
  for i = 1, x.count do
    list[i] = x:get(i)
  end
  return list
end

-- The textbook formula for one query, whose elements start after `q_at`. Key j's start after `key_at(j)`.
local function attend(q, k, v, q_at, key_at, seen, size, scale)
  local weights, largest, total, result = {}, -math.huge, 0, {}
  for j = 1, seen do
    local score, at = 0, key_at(j)
    for d = 1, size do
      score = score + q[q_at + d] * k[at + d]
    end
    weights[j], largest = scale * score, math.max(largest, scale * score)
  end
  for j = 1, seen do
    weights[j] = math.exp(weights[j] - largest)
    total = total + weights[j]
  end
  for d = 1, size do
    result[d] = 0
  end
  for j = 1, seen do
    local weight, at = weights[j] / total, key_at(j)
    for d = 1, size do
      result[d] = result[d] + weight * v[at + d]
    end
  end
  return result
end

-- `sizes` is { sequences, queries, keys, heads, kv_heads, size }. Keys and values past a length are NaN. The scores
-- spread over several units, and the values lie within 1, of which the error is 64 steps of float32.
-- `spoil` is { "k" or "v", token, value }: every third element of that token, counted from 0, takes the value.
local function check_attention(case)
  local sequences, queries, keys, heads, kv_heads, size = unpack(case.sizes)
  local generator = random(11)
  local spoiled, spoiled_token, spoiled_value = unpack(case.spoil or {})
  local function drawn(name, tokens, count, spread, lengths)
    return placed.new(case.dtype, { sequences, tokens, count, size }, {
      layout = case.layout,
      values = function(i)
        local token = math.floor((i - 1) / (count * size))
        if name == spoiled and token % tokens == spoiled_token and i % 3 == 0 then
          return spoiled_value
        end
        local counts = not lengths or token % tokens < lengths[math.floor(token / tokens) + 1]
        return counts and spread * generator:signed() or 0 / 0
      end,
    })
  end
  local q = drawn("q", queries, heads, 6)
  local k, v = drawn("k", keys, kv_heads, 1, case.lengths), drawn("v", keys, kv_heads, 1, case.lengths)
  local qs, ks, vs, exact = elements(q), elements(k), elements(v), {}
  for row = 0, sequences * queries * heads - 1 do
    local head, query, sequence = row % heads, math.floor(row / heads) % queries, math.floor(row / heads / queries)
    local seen = (case.lengths and case.lengths[sequence + 1] or keys) - (case.causal and queries - 1 - query or 0)
    local function key_at(j)
      return ((sequence * keys + j - 1) * kv_heads + math.floor(head * kv_heads / heads)) * size
    end
    for d, value in ipairs(attend(qs, ks, vs, row * size, key_at, seen, size, case.scale or size ^ -0.5)) do
      exact[row * size + d] = value
    end
  end
  local out = case.in_place and q or placed.new(case.dtype, q.array.shape, { layout = case.out_layout })
  q.array:attention(k.array, v.array, {
    causal = case.causal,
    scale = case.scale,
    length = case.lengths and tycho.array(case.lengths, case.length_dtype or "int32"),
    out = out.array,
  })
  out:check(function(i)
    local slack = 64 * 2 ^ -24 + (queries > 1 and WEIGHT_ROUNDING[case.dtype] or 0)
    return exact[i], slack + reference.rounding_error(case.dtype, math.abs(exact[i]) + slack)
  end)
end

describe("attention", function()
  local BOTH = { false, true }

  it("averages the values that a query sees", function()
    local zeros, v = tycho.zeros({ 3, 1, 1 }), tycho.array({ 3, 9, 0 }):reshape({ 3, 1, 1 })
    assert.same({ 4, 4, 4 }, tycho.attention(zeros, zeros, v):reshape(3):table())
    assert.same({ 3, 6, 4 }, zeros:attention(zeros, v, { causal = true }):reshape(3):table())
    assert.same({ 6, 4 }, zeros:slice(0, 1):attention(zeros, v, { causal = true }):reshape(2):table())
    assert.same({ 0, 3, 6 },
      zeros:attention(zeros, v, { causal = true, length = tycho.array(2, "uint8") }):reshape(3):table())
  end)

  it("handles every class of head size", function()
    local sizes = {}
    for i, size in ipairs({ 1, 8, 32, 40, 64, 80, 96, 128, 160, 256 }) do
      sizes[i] = { 1, 9, 37, 2, 1, size }
    end
    expect.sweep({ dtype = DTYPES, causal = BOTH, sizes = sizes }, check_attention)
  end)

  it("shares KV heads in groups of any size", function()
    local sizes = { { 2, 35, 35, 3, 3, 32 }, { 1, 13, 70, 9, 3, 32 }, { 2, 5, 33, 14, 2, 32 }, { 1, 1, 40, 40, 1, 32 } }
    expect.sweep({ dtype = { "float32", "bfloat16" }, causal = BOTH, sizes = sizes }, check_attention)
  end)

  -- A GPU splits the keys of a few queries between up to 64 blocks.
  it("handles one or a few queries on many keys", function()
    local sizes = { { 1, 1, 4200, 2, 1, 32 }, { 2, 3, 321, 4, 2, 64 }, { 1, 1, 129, 3, 1, 256 },
      { 1, 100, 130, 1, 1, 8 } }
    expect.sweep({ dtype = { "float32", "float16" }, causal = BOTH, sizes = sizes }, check_attention)
  end)

  it("reads nothing past each sequence's length", function()
    expect.sweep({
      dtype = { "float32", "bfloat16" },
      causal = BOTH,
      sizes = { { 4, 1, 300, 4, 2, 32 }, { 4, 6, 300, 2, 1, 8 } },
      lengths = { { 300, 0, 33, 1 }, { 5, 64, 299, 65 } },
    }, check_attention)
    check_attention({ dtype = "float32", sizes = { 3, 2, 9, 1, 1, 4 }, lengths = { 9, 1, 4 }, length_dtype = "uint64" })
  end)

  it("handles strided arrays, a scale, and q as its output", function()
    expect.sweep({
      dtype = { "float32", "float16" },
      sizes = { { 2, 3, 5, 4, 2, 6 } },
      layout = placed.layouts,
      out_layout = { "padded", "transposed" },
      in_place = BOTH,
      scale = { -0.3 },
    }, check_attention)
  end)

  -- On tensor cores a warp takes 16 rows and a block 64. A step has 64 keys, or 48 for the widest heads.
  describe("of many queries in half precision", function()
    it("handles the edges of tiles and steps", function()
      local sizes = {
        { 1, 2, 2, 1, 1, 8 }, { 1, 16, 63, 1, 1, 24 }, { 1, 17, 64, 1, 1, 56 }, { 1, 64, 65, 1, 1, 64 },
        { 1, 65, 129, 1, 1, 8 }, { 2, 43, 43, 6, 2, 16 }, { 1, 2, 193, 70, 1, 8 }, { 1, 150, 20, 1, 1, 8 },
        { 1, 21, 31, 3, 1, 72 }, { 1, 33, 33, 2, 1, 104 }, { 1, 5, 97, 2, 2, 128 },
        { 1, 17, 17, 1, 1, 136 }, { 1, 3, 49, 2, 1, 256 }, { 2, 3, 0, 2, 1, 8 },
      }
      expect.sweep({ dtype = HALVES, causal = BOTH, sizes = sizes }, check_attention)
    end)

    -- Once there is a tile for each multiprocessor, a warp takes 32 rows and a block 128.
    it("handles enough tiles to fill a GPU", function()
      check_attention({ dtype = "bfloat16", causal = true, sizes = { 9, 43, 70, 24, 8, 8 } })
      check_attention({ dtype = "float16", causal = true, sizes = { 18, 9, 34, 16, 8, 72 } })
    end)

    it("stays accurate over many keys", function()
      expect.sweep({ dtype = HALVES, causal = { true }, sizes = { { 3, 3, 3000, 3, 3, 8 } } }, check_attention)
    end)

    it("reads nothing past each sequence's length", function()
      expect.sweep({
        dtype = HALVES,
        causal = BOTH,
        sizes = { { 6, 23, 130, 3, 1, 8 }, { 6, 3, 130, 1, 1, 72 } },
        lengths = { { 130, 0, 1, 64, 65, 17 } },
      }, check_attention)
    end)

    it("keeps a later key or value that is not finite from earlier queries", function()
      expect.sweep({
        dtype = HALVES,
        causal = { true },
        sizes = { { 1, 75, 70, 1, 1, 16 }, { 1, 20, 50, 2, 1, 72 } },
        spoil = { { "k", 41, 0 / 0 }, { "v", 41, 0 / 0 }, { "v", 41, math.huge }, { "v", 0, 0 / 0 } },
      }, check_attention)
    end)

    it("handles strided arrays, any scale, and q as its output", function()
      expect.sweep({
        dtype = HALVES,
        causal = { true },
        sizes = { { 2, 35, 37, 4, 2, 8 } },
        layout = { "padded_16" },
        out_layout = { "padded", "padded_16" },
        in_place = BOTH,
        scale = { -0.3, 0, 0.5 },
      }, check_attention)
    end)
  end)

  -- A GPU has a kernel for these, which splits the keys between blocks once there is room for more than 512.
  describe("of one query in half precision", function()
    it("handles every head size up to 128 that is a multiple of 8", function()
      local sizes = { { 1, 1, 530, 2, 1, 64 }, { 1, 1, 530, 2, 1, 128 } }
      for size = 8, 128, 8 do
        table.insert(sizes, { 1, 1, 70, 2, 1, size })
      end
      expect.sweep({ dtype = HALVES, sizes = sizes }, check_attention)
    end)

    it("gives an infinite value that it sees", function()
      expect.sweep({
        dtype = DTYPES,
        sizes = { { 1, 1, 70, 2, 1, 64 }, { 1, 1, 600, 2, 1, 8 } },
        spoil = { { "v", 41, math.huge }, { "v", 0, -math.huge }, { "k", 41, 0 / 0 } },
      }, check_attention)
    end)

    it("shares KV heads in groups of any size", function()
      local sizes = {}
      for _, group in ipairs({ 1, 3, 4, 8, 9, 16 }) do
        table.insert(sizes, { 2, 1, 37, 2 * group, 2, 72 })
        table.insert(sizes, { 2, 1, 600, 2 * group, 2, 8 })
      end
      expect.sweep({ dtype = HALVES, causal = { true }, sizes = sizes }, check_attention)
    end)

    it("reads nothing past each sequence's length, whatever the capacity", function()
      local caches = { { 33, 128 }, { 511, 8 }, { 512, 16 }, { 513, 72 }, { 1100, 8 }, { 5003, 8 } }
      expect.sweep({ dtype = HALVES, cache = caches }, function(case)
        local keys, size = unpack(case.cache)
        local lengths = { 0, keys, 1, math.floor(keys * 0.6) }
        check_attention({ dtype = case.dtype, causal = true, sizes = { 4, 1, keys, 3, 1, size }, lengths = lengths })
      end)
    end)

    it("handles strided arrays, a scale, and q as its output", function()
      expect.sweep({
        dtype = HALVES,
        sizes = { { 2, 1, 40, 6, 2, 8 }, { 2, 1, 520, 6, 2, 8 } },
        layout = { "padded_16" },
        out_layout = { "padded" },
        in_place = BOTH,
        scale = { -0.3 },
      }, check_attention)
    end)
  end)

  it("takes empty arrays, and more queries than keys", function()
    local sizes = { { 0, 2, 2, 1, 1, 4 }, { 1, 0, 2, 1, 1, 4 }, { 2, 2, 0, 2, 1, 4 }, { 1, 40, 3, 1, 1, 4 } }
    expect.sweep({ dtype = { "float32" }, causal = BOTH, sizes = sizes }, check_attention)
  end)

  it("takes any number of leading axes", function()
    local q, k = tycho.randn({ 2, 3, 4, 2, 8 }, { seed = 1 }), tycho.randn({ 2, 3, 5, 1, 8 }, { seed = 2 })
    local y = q:attention(k, k, { length = tycho.array({ 5, 2, 1 }, "int64") })
    local one = k:select(0, 1):select(0, 1):slice(0, 0, 2)
    assert.close(q:select(0, 1):select(0, 1):attention(one, one), y:select(0, 1):select(0, 1), { atol = 1e-6 })
  end)

  it("survives huge scores, and keeps a NaN from earlier queries", function()
    expect.sweep({ keys = { 3, 200 } }, function(case)
      local q, k = tycho.full({ 3, 1, 1 }, 1e4), tycho.arange(case.keys, "float32"):reshape({ -1, 1, 1 })
      local v = k:clone()
      v:select(0, -1):fill(0 / 0)
      local y = q:attention(k, v, { causal = true }):reshape(3):table()
      assert.same({ case.keys - 3, case.keys - 2, true }, { y[1], y[2], y[3] ~= y[3] })
    end)
  end)

  it("reads the length at each launch of a graph", function()
    local q, v = tycho.zeros({ 1, 1, 1 }), tycho.arange(200, "float32"):reshape({ 200, 1, 1 })
    local length = tycho.zeros({}, "int32")
    local graph, y = tycho.capture(tycho.attention, q, v, v, { length = length })
    for _, count in ipairs({ 1, 200, 65 }) do
      length:fill(count)
      graph()
      assert.near((count - 1) / 2, y:item(), 1e-4)
    end
  end)

  it("reports a length out of range when its result is read, and gives zeros for its sequence", function()
    for _, bad in ipairs({ 4, -1 }) do
      local x = tycho.full({ 2, 3, 1, 1 }, 1)
      local y = x:attention(x, x, { length = tycho.array({ bad, 3 }, "int32") })
      expect.refused("argument", ("in an earlier attention, length %d is out of range for 3 keys"):format(bad),
        y.table, y)
      assert.same({ 0, 0, 0, 1, 1, 1 }, require("spec.support.indexed").unchecked(y):reshape(6):table())
    end
  end)

  it("reports a bad page that holds a key which is seen, and ignores the others", function()
    expect.sweep({ dtype = DTYPES, queries = { 1, 40 }, bad = { -1, 3, 2 ^ 32 } }, function(case)
      local q, k = tycho.zeros({ case.queries, 1, 8 }, case.dtype), tycho.ones({ 3, 64, 1, 8 }, case.dtype)
      local pages = tycho.array({ case.bad, 2, 0, case.bad }, "int64")
      local function attend_to(length)
        return q:attention(k, k, { pages = pages, length = tycho.array(length, "int32"), window = 89 })
      end
      assert.equal(1, attend_to(192):min():item())
      for _, length in ipairs({ 152, 193 }) do
        local y = attend_to(length)
        expect.refused("argument", ("attention, page %d is out of range for 3 pages"):format(case.bad), y.table, y)
      end
    end)
  end)

  it("reports offsets that are out of order or out of range", function()
    local lists = { { 1, 1 }, { -1, 0, -1 }, { 91, 0, 91, 90 }, { 3, 0, 80, 3, 85, 90 }, { 2 ^ 40, 0, 1, 2 ^ 40, 3 } }
    expect.sweep({ dtype = DTYPES, list = lists }, function(case)
      local x = tycho.ones({ 90, 2, 8 }, case.dtype)
      local y = x:attention(x, x, { offsets = tycho.array({ unpack(case.list, 2) }, "int64") })
      expect.refused("argument", ("offset %d is out of range for 90 queries"):format(case.list[1]), y.table, y)
    end)
  end)

  it("reads offsets, pages and lengths at each launch of a graph", function()
    local q, v = tycho.zeros({ 4, 1, 1 }), tycho.arange(6, "float32"):reshape({ 3, 2, 1, 1 })
    local options = { causal = true, offsets = tycho.zeros({ 3 }, "int32"), pages = tycho.zeros({ 2, 2 }, "int32"),
      length = tycho.zeros({ 2 }, "int32") }
    local graph, y = tycho.capture(tycho.attention, q, v, v, options)
    local function step(values)
      for name, value in pairs(values) do
        options[name]:set("...", tycho.array(value, "int32"))
      end
      graph()
      return y:reshape(4):table()
    end
    assert.same({ 4, 4.5, 3, 2 }, step({ offsets = { 0, 3, 4 }, pages = { { 2, 0 }, { 1, -1 } }, length = { 3, 1 } }))
    assert.same({ 2.5, 2.5, 0, 0 }, step({ offsets = { 0, 1, 2 }, length = { 4, 2 } }))
  end)

  it("takes no memory for the scores", function()
    local x, out = tycho.zeros({ 4096, 1, 8 }), tycho.zeros({ 4096, 1, 8 })
    tycho.memory.trim()
    local before = tycho.memory.stats()
    x:attention(x, x, { causal = true, out = out }):sum():item()
    local after = tycho.memory.stats()
    assert.is_true(math.max(after.peak - before.in_use, after.cached - before.cached) < 4096 * 4096)
  end)

  it("refuses arrays that do not belong together", function()
    local function refused(kind, text, q, k, v, options)
      expect.refused(kind, text, tycho.attention, tycho.zeros(q), tycho.zeros(k), tycho.zeros(v or k), options)
    end
    local fine = { 2, 3, 4, 8 }
    refused("argument", "q must have the shape {..., queries, heads, size}, got {3, 8}", { 3, 8 }, fine)
    refused("argument", "k and v must have one shape", fine, fine, { 2, 5, 4, 8 })
    refused("argument", "got {2, 3, 4, 8} and {1, 3, 4, 8}", fine, { 1, 3, 4, 8 })
    refused("argument", "got {2, 3, 4, 8} and {2, 3, 4, 4}", fine, { 2, 3, 4, 4 })
    refused("argument", "a multiple of those of k, got 4 and 3", fine, { 2, 3, 3, 8 })
    refused("argument", "a multiple of those of k, got 4 and 0", fine, { 2, 3, 0, 8 })
    refused("unsupported", "at most 256, got 257", { 1, 1, 257 }, { 1, 1, 257 })
    refused("argument", "length must broadcast to {2}, got {3}", fine, fine, fine, { length = tycho.arange(3) })
    refused("argument", "length must be", fine, fine, fine, { length = 3 })
    refused("argument", "scale must be finite", fine, fine, fine, { scale = 0 / 0 })
    refused("argument", "window must be a positive integer, got 0", fine, fine, fine, { window = 0 })
    refused("argument", "window must be a positive integer, got 1.5", fine, fine, fine, { window = 1.5 })
    refused("argument", "softcap must be positive and finite", fine, fine, fine, { softcap = -1 })
    refused("argument", "mask must be bool, float32", fine, fine, fine, { mask = tycho.arange(3) })
    refused("argument", "mask must broadcast to {2, 4, 3, 3}", fine, fine, fine, { mask = tycho.zeros({ 2, 3, 3 }) })
    refused("argument", "sinks must broadcast to {4}", fine, fine, fine, { sinks = tycho.zeros({ 3 }) })
    local packed, list = { 3, 4, 8 }, tycho.arange(4)
    refused("argument", "with pages, k must have the shape", packed, packed, packed, { pages = list })
    refused("argument", "pages must broadcast to {2, 1}", fine, fine, fine, { pages = list:reshape({ 4, 1 }) })
    refused("argument", "k has no page", fine, { 0, 3, 4, 8 }, nil, { pages = list })
    refused("argument", "with offsets, q must be {queries, heads, size}", fine, fine, fine, { offsets = list })
    refused("argument", "as many tokens", packed, { 5, 4, 8 }, nil, { offsets = list })
    refused("argument", "each of the 2 sequences of k, or one more, got 4", packed, fine, nil, { offsets = list })
    refused("argument", "offsets must start at 0", packed, packed, nil, { offsets = list:slice(0, 0, 0) })
    local x = tycho.zeros(fine)
    expect.refused("argument", "float32 and float16", x.attention, x, x, x:cast("float16"))
  end)
end)
