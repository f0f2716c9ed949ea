-- Work that only streams memory: the card's read bandwidth, and products with one row beside cuBLASLt's.
local timing = require("timing")
local tycho = require("tycho")

local memory = {}

local DTYPE, ITEM_BYTES = "bfloat16", 2
local READ_BYTES, WEIGHT_BYTES = 2 ^ 32, 2 ^ 30
local ROUNDS, CALLS = 7, 10

--- Those of Llama-3.2-1B's layers, as {n, k}.
local SHAPES = { { 2048, 2048 }, { 3072, 2048 }, { 2048, 8192 }, { 16384, 2048 } }

---@param bare table
---@return number bytes a second
function memory.bandwidth(bare)
  return tycho.with(tycho.randn(READ_BYTES / 4), function(data)
    data.device:synchronize()
    local times = {}
    for round = 1, ROUNDS do
      times[round] = bare.read(CALLS, data.ptr, data.nbytes)
    end
    return data.nbytes * 1e6 / timing.median(times)
  end)
end

---@class bench.Product
---@field n integer
---@field k integer
---@field nbytes integer of one matrix
---@field tycho number microseconds
---@field bare number

--- Each side replays one graph, which multiplies the same row by every matrix in turn, into the same output.
---@param bare table
---@param n integer
---@param k integer
---@return bench.Product
local function time_product(bare, n, k)
  local nbytes = n * k * ITEM_BYTES
  local count = math.ceil(WEIGHT_BYTES / nbytes)
  local x, weights = tycho.randn({ 1, k }, DTYPE) * k ^ -0.5, tycho.randn({ count, n, k }, DTYPE)
  local y, bare_y = tycho.zeros({ 1, n }, DTYPE), tycho.zeros({ 1, n }, DTYPE)
  local plan = tycho.GemmPlan({ m = 1, n = n, k = k, dtype = DTYPE, trans_b = true })
  local graph = tycho.capture(function()
    for i = 0, count - 1 do
      plan:run(x, weights:select(0, i), { out = y })
    end
  end)
  local function launch()
    graph:launch()
  end
  local ours, theirs = {}, {}
  for round = 1, ROUNDS do
    launch() -- warms up, as the bare side does
    ours[round] = select(2, timing.loop(CALLS, launch)) / count
    theirs[round] = bare.row_products(CALLS, bare_y.ptr, x.ptr, weights.ptr, count, n, k) / count
  end
  graph:free()
  plan:free()
  assert((y - bare_y):abs():max():item() < 0.25, "the product differs from cuBLASLt's")
  return { n = n, k = k, nbytes = nbytes, tycho = assert(timing.median(ours)), bare = assert(timing.median(theirs)) }
end

---@param bare table
---@return bench.Product[]
function memory.products(bare)
  local products = {}
  for i, shape in ipairs(SHAPES) do
    products[i] = tycho.scope(time_product, bare, shape[1], shape[2])
  end
  return products
end

return memory
