-- On a batch-invariant stream, a query's bits are those of one pass over its whole sequence.
local expect = require("spec.support.expect")
local new_random = require("spec.support.random")
local tycho = require("tycho")

local IS_GPU = tycho.device().kind == "cuda"

--- A sequence has `q`, `k` and `v` for all its tokens, and their `result` from one pass without a cache.
local function draw_sequences(case, options, random)
  local heads, kv_heads, size = unpack(case.heads)
  local sequences = {}
  for i, length in ipairs(case.lengths) do
    local function draw(count, scale)
      return tycho.randn({ length, count, size }, case.dtype, { seed = random:integer(1, 2 ^ 30) }) * scale
    end
    local sequence = { length = length, q = draw(heads, 3), k = draw(kv_heads, 1), v = draw(kv_heads, 1) }
    sequence.result = sequence.q:attention(sequence.k, sequence.v, options)
    sequences[i] = sequence
  end
  return sequences
end

--- A chunk is the tokens of a sequence from `start` to `stop`. Some have one token, and some none.
local function draw_chunks(sequences, count, most, random)
  local chunks = {}
  for i = 1, count do
    local sequence = random:pick(sequences)
    local stop = random:integer(1, sequence.length)
    local tokens = most == 1 and 1 or random:pick({ 0, 1, 1, 2, random:integer(1, most) })
    chunks[i] = { sequence = sequence, start = math.max(stop - tokens, 0), stop = stop }
  end
  return chunks
end

local function rows_of(chunks, name)
  local rows = {}
  for i, chunk in ipairs(chunks) do
    rows[i] = chunk.sequence[name]:slice(0, chunk.start, chunk.stop)
  end
  return tycho.concat(rows)
end

--- A cache for each chunk, which holds NaN past its end.
local function fill_cache(chunks, name, capacity)
  local first = chunks[1].sequence[name]
  local cache = tycho.full({ #chunks, capacity, first:dim(1), first:dim(2) }, 0 / 0, first.dtype)
  for i, chunk in ipairs(chunks) do
    cache:set(i - 1, { stop = chunk.stop }, chunk.sequence[name]:slice(0, 0, chunk.stop))
  end
  return cache
end

--- The pages lie in reverse order. Those that no query sees are listed as -1.
local function list_pages(chunks, count, page_size, window)
  local lists = {}
  for i, chunk in ipairs(chunks) do
    lists[i] = {}
    for page = 0, count - 1 do
      local is_seen = page * page_size < chunk.stop and (page + 1) * page_size > chunk.start + 1 - window
      lists[i][page + 1] = is_seen and (#chunks - i + 1) * count - 1 - page or -1
    end
  end
  return tycho.array(lists, "int32")
end

local function attend_to_cache(chunks, options, page_size, is_packed)
  local lengths, offsets, capacity = {}, { 0 }, 0
  for i, chunk in ipairs(chunks) do
    lengths[i], offsets[i + 1] = chunk.stop, offsets[i] + chunk.stop - chunk.start
    capacity = math.max(capacity, math.ceil(chunk.stop / (page_size or 1)) * (page_size or 1))
  end
  local q, k, v = rows_of(chunks, "q"), fill_cache(chunks, "k", capacity), fill_cache(chunks, "v", capacity)
  local all = { length = tycho.array(lengths, "int32"), offsets = is_packed and tycho.array(offsets, "int32") or nil }
  for name, value in pairs(options) do
    all[name] = value
  end
  if page_size then
    local shape = { -1, page_size, k:dim(2), k:dim(3) }
    k, v = k:reshape(shape):flip(0):contiguous(), v:reshape(shape):flip(0):contiguous()
    all.pages = list_pages(chunks, capacity / page_size, page_size, options.window or math.huge)
  end
  return (is_packed and q or q:reshape({ #chunks, 1, q:dim(1), q:dim(2) })):attention(k, v, all)
end

local function check_packed_keys(sequences, options)
  local chunks, offsets = {}, { 0 }
  for i, sequence in ipairs(sequences) do
    chunks[i], offsets[i + 1] = { sequence = sequence, start = 0, stop = sequence.length }, offsets[i] + sequence.length
  end
  offsets[#offsets] = nil
  options.offsets = tycho.array(offsets, "int32")
  local result = rows_of(chunks, "q"):attention(rows_of(chunks, "k"), rows_of(chunks, "v"), options)
  expect.bytes(rows_of(chunks, "result"):bytes(), result:bytes())
end

local function check(case, seed)
  local random = new_random(seed)
  local options = { causal = true, window = case.window, softcap = case.softcap }
  options.sinks = case.sinks and tycho.randn({ case.heads[1] }, "float32", { seed = seed }) * 4 or nil
  local sequences = draw_sequences(case, options, random)
  local steps = { count = { 1, 3, IS_GPU and 150 or 9 }, most = { 1, 200 }, page_size = { false, 16, case.page_size } }
  expect.sweep(steps, function(step)
    local chunks = draw_chunks(sequences, step.count, step.most, random)
    local result = attend_to_cache(chunks, options, step.page_size or nil, step.most > 1)
    expect.bytes(rows_of(chunks, "result"):bytes(), result:bytes())
  end)
  check_packed_keys(sequences, options)
end

-- A GPU has segments of 1,024 keys, and the CPU blocks of 96.
local LONG = IS_GPU and 3300 or 450

describe("batch-invariant attention", function()
  for seed, case in ipairs({
    { "of wide heads", heads = { 8, 2, 128 }, dtype = "bfloat16", lengths = { LONG, 300, 5 }, page_size = 64 },
    { "with sinks", heads = { 6, 2, 64 }, dtype = "float16", lengths = { LONG, 130 }, page_size = 3, sinks = true },
    { "in a window", heads = { 2, 2, 128 }, dtype = "bfloat16", lengths = { LONG, 40 }, window = LONG / 3 },
    { "in float32", heads = { 4, 1, 32 }, dtype = "float32", lengths = { 700, 90 }, window = 333, sinks = true },
    { "of odd heads", heads = { 3, 1, 21 }, dtype = "float32", lengths = { 400, 7 }, window = 150, softcap = 9 },
  }) do
    it(case[1] .. " gives a query the same bits in any batch, chunk and cache", function()
      tycho.Stream({ batch_invariant = true }):use(tycho.scope, check, case, seed)
    end)
  end
end)
