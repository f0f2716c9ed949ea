-- Attention at sizes for which a GPU compiles its fastest kernels, against the formula in float64.
local tycho = require("tycho")

-- Of the whole result's norm. In a half type the weights and the result are each rounded once.
local TOLERANCES = { float32 = 2 ^ -19, float16 = 2 ^ -11, bfloat16 = 2 ^ -8 }

-- One sequence: `q` is { queries, heads, size }, and `k` and `v` are { keys, kv_heads, size }.
local function formula(q, k, v, options, mask)
  local queries, heads, keys = q:dim(0), q:dim(1), k:dim(0)
  local function by_head(x)
    return x:cast("float64"):repeat_interleave(heads / x:dim(1), { axis = 1 }):transpose(0, 1)
  end
  local scores = by_head(q):matmul(by_head(k):transpose(1, 2)) / math.sqrt(q:dim(2))
  if options.softcap then
    scores = (scores / options.softcap):tanh() * options.softcap
  end
  if mask then
    scores = mask.dtype == "bool" and tycho.where(mask, scores, -math.huge) or scores + mask
  end
  local weights = scores:exp()
  if options.causal or options.window then
    weights = weights:tril(keys - queries):triu(keys - queries + 1 - (options.window or keys))
  end
  local totals = weights:sum({ axis = 2, keepdims = true }) + 1e-300
  if options.sinks then
    totals = totals + options.sinks:cast("float64"):exp():reshape({ heads, 1, 1 })
  end
  return (weights:matmul(by_head(v)) / totals):transpose(0, 1)
end

local function draw_mask(kind, dtype, queries, keys)
  local mask = tycho.randn({ queries, keys }, dtype, { seed = 5 })
  return kind == "bool" and mask:gt(-0.5) or mask
end

-- The pages lie in reverse order.
local function cut_into_pages(cache, page_size)
  return cache:reshape({ -1, page_size, cache:dim(2), cache:dim(3) }):flip(0):contiguous()
end

-- Each sequence has its own number of `queries` and its own `lengths`. The cache holds NaN past those.
local function check(case)
  local heads, kv_heads, size = unpack(case.heads)
  local dtype, count, starts = case.dtype or "bfloat16", #case.queries, { 0 }
  for i, queries in ipairs(case.queries) do
    starts[i + 1] = starts[i] + queries
  end
  local total, lengths = starts[count + 1], case.lengths or case.queries
  local q = tycho.randn({ total, heads, size }, dtype, { seed = 1 })
  local cache_shape = case.capacity and { count, case.capacity, kv_heads, size } or { total, kv_heads, size }
  local k, v = tycho.randn(cache_shape, dtype, { seed = 2 }), tycho.randn(cache_shape, dtype, { seed = 3 })
  local options = {
    causal = case.causal,
    window = case.window,
    softcap = case.softcap,
    sinks = case.sinks and tycho.randn({ heads }, dtype, { seed = 4 }) * 3,
    mask = case.mask and draw_mask(case.mask, dtype, total, case.capacity),
    offsets = tycho.array(starts, "int32"),
    length = case.lengths and tycho.array(lengths, "int32"),
  }
  local exact = tycho.zeros(q.shape, "float64")
  for i = 1, count do
    local rows = { start = starts[i], stop = starts[i + 1] }
    local function own(x)
      if not case.capacity then
        return x:at(rows)
      end
      x:set(i - 1, { start = lengths[i] }, 0 / 0)
      return x:at(i - 1, { stop = lengths[i] })
    end
    local own_k, own_v = own(k), own(v)
    if lengths[i] > 0 and case.queries[i] > 0 then
      local mask = options.mask and options.mask:at(rows, { stop = lengths[i] })
      exact:set(rows, formula(q:at(rows), own_k, own_v, options, mask))
    end
  end
  if case.page_size then
    k, v = cut_into_pages(k, case.page_size), cut_into_pages(v, case.page_size)
    options.pages = tycho.arange(k:dim(0), "int32"):flip():reshape({ count, -1 })
  end
  -- TMA cannot step backwards, so a Hopper GPU leaves such a cache to the kernel of the other cards.
  if case.backwards then
    k, v = k:flip(1):contiguous():at(":", "::-1"), v:flip(1):contiguous():at(":", "::-1")
  end
  if case.batched then
    q, options.offsets = q:reshape({ count, -1, heads, size }), nil
  end
  local errors = q:attention(k, v, options):cast("float64"):reshape(exact.shape) - exact
  local limit = TOLERANCES[dtype]
  assert.is_true(errors:vector_norm():item() <= limit * exact:vector_norm():item())
  assert.is_true(errors:abs():max():item() <= 4 * limit * exact:abs():max():item())
end

local function repeated(count, value)
  local list = {}
  for i = 1, count do
    list[i] = type(value) == "function" and value(i) or value
  end
  return list
end

local function uneven(most)
  return function(i)
    return i * 97 % most
  end
end

describe("large attention", function()
  for name, case in pairs({
    ["takes a prompt"] = {
      heads = { 6, 2, 128 }, queries = { 700 }, lengths = { 750 }, capacity = 1024, causal = true, batched = true,
    },
    ["takes a few queries on many keys"] = {
      heads = { 8, 2, 128 }, queries = { 5 }, lengths = { 9000 }, capacity = 20000, causal = true, sinks = true,
    },
    ["takes a scheduler's step"] = {
      heads = { 6, 2, 128 }, queries = { 300, 45, unpack(repeated(62, uneven(3))) }, capacity = 576,
      lengths = { 576, 45, 7, 0, unpack(repeated(60, uneven(576))) },
      page_size = 16, window = 500, softcap = 2, sinks = true,
    },
    ["takes a step in which most slots are idle"] = {
      heads = { 6, 2, 128 }, queries = { 1, 0, 1, 200, unpack(repeated(70, 0)) }, capacity = 576, causal = true,
      lengths = { 570, 0, 33, 300, unpack(repeated(70, 0)) }, page_size = 32, softcap = 2,
    },
    ["decodes one long sequence among many short ones"] = {
      heads = { 8, 8, 16 }, queries = repeated(17, 1), lengths = { 4200, unpack(repeated(16, uneven(97 * 3))) },
      capacity = 4224, page_size = 32, sinks = true, batched = true,
    },
    ["takes a mask of floats that a group's heads share"] = {
      heads = { 8, 2, 64 }, queries = { 150, 70 }, lengths = { 301, 90 }, capacity = 320, mask = "float",
    },
    ["takes more packed sequences than a GPU has multiprocessors"] = {
      heads = { 4, 4, 64 }, queries = repeated(40, uneven(150)),
    },
    ["takes heads that fill no whole panel"] = {
      heads = { 2, 2, 72 }, queries = { 200, 333 }, lengths = { 200, 400 }, capacity = 4096, causal = true,
      dtype = "float16",
    },
    ["takes the widest heads, and a mask"] = {
      heads = { 2, 1, 256 }, queries = { 150, 20 }, lengths = { 301, 90 }, capacity = 320, mask = "bool",
    },
    ["takes the widest heads from a cache that lies backwards"] = {
      heads = { 4, 2, 256 }, queries = { 400 }, lengths = { 450 }, capacity = 512, causal = true, batched = true,
      backwards = true,
    },
    ["keeps the accuracy of float32"] = {
      heads = { 4, 2, 64 }, queries = { 300, 1, 70 }, lengths = { 2000, 77, 70 }, capacity = 2048, causal = true,
      page_size = 4, mask = "float", dtype = "float32",
    },
    ["decodes many short sequences from pages"] = {
      heads = { 16, 8, 64 }, queries = repeated(40, 1), lengths = repeated(40, uneven(240)), capacity = 240,
      page_size = 6, window = 150, softcap = 2, sinks = true, batched = true,
    },
    ["decodes with the widest heads"] = {
      heads = { 10, 1, 256 }, queries = { 1, 1 }, lengths = { 1500, 3 }, capacity = 2000, batched = true,
    },
    ["decodes in float32"] = {
      heads = { 4, 4, 64 }, queries = { 1 }, lengths = { 3000 }, capacity = 4096, batched = true, dtype = "float32",
    },
  }) do
    it(name, function()
      check(case)
    end)
  end

  it("keeps a later value that is not finite from earlier queries, and gives it to the rest", function()
    local x = tycho.randn({ 400, 6, 128 }, "bfloat16", { seed = 1 })
    local k = tycho.randn({ 1024, 2, 128 }, "bfloat16", { seed = 2 })
    local v, options = k:flip(0):contiguous(), { causal = true, length = tycho.array(400, "int32") }
    local clean = x:attention(k, v, options)
    local y = x:attention(k, v:set(300, "...", 7, math.huge), options)
    assert.close(clean:set("300:", "...", 7, math.huge), y, { atol = 2 ^ -6 })
  end)
end)
