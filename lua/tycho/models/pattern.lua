-- Attention in two steps, with its pattern (the weights after the softmax) stored in between, for a hook to see.
local checks = require("tycho.checks")
local tycho = require("tycho")

local pattern = {}

---@param x tycho.DeviceArray {batch, tokens, heads, size}
---@param kv_heads integer
---@return tycho.DeviceArray grouped float32 {batch, kv_heads, heads / kv_heads * tokens, size}
local function by_kv_head(x, kv_heads)
  local by_head = x:permute({ 0, 2, 1, 3 }):cast("float32"):contiguous()
  return by_head:reshape({ x:dim(0), kv_heads, -1, x:dim(3) }) --[[@as tycho.DeviceArray]]
end

--- How many of each sequence's keys count.
---@param keys integer
---@param options table
---@return tycho.DeviceArray {batch or 1, 1, 1, 1}
local function lengths(keys, options)
  return (options.length or tycho.full(1, keys, "int64")):reshape({ -1, 1, 1, 1 })
end

---@param queries integer
---@param keys integer
---@param options table
---@return tycho.Array visible bool {batch or 1, 1, queries, keys}
local function visible_keys(queries, keys, options)
  local own_keys = lengths(keys, options) + tycho.arange(-queries, 0):reshape({ -1, 1 })
  local distances = own_keys - tycho.arange(keys)
  local visible = distances:ge(0)
  return options.window and visible:logical_and(distances:lt(options.window)) or visible
end

---@param q tycho.DeviceArray
---@param k tycho.DeviceArray
---@param options table
---@return tycho.Array
local function compute(q, k, options)
  local batch, queries, heads, size = unpack(q.shape)
  local keys, kv_heads, mask = k:dim(1), k:dim(2), options.mask
  local products = by_kv_head(q, kv_heads):matmul(by_kv_head(k, kv_heads), { trans_b = true })
  ---@type tycho.Array
  local scores = products:reshape({ batch, heads, queries, keys }) * (options.scale or size ^ -0.5)
  if options.softcap then
    scores = (scores / options.softcap):tanh() * options.softcap
  end
  local visible = visible_keys(queries, keys, options)
  if mask and mask.dtype == "bool" then
    visible = visible:logical_and(mask)
  elseif mask then
    scores = scores + mask:cast("float32")
  end
  scores = tycho.where(visible, scores, -math.huge)
  local log_total = scores:logsumexp({ axis = -1, keepdims = true })
  if options.sinks then
    log_total = log_total:logaddexp(options.sinks:reshape({ -1, 1, 1 }))
  end
  return tycho.where(scores:eq(-math.huge), 0, (scores - log_total):exp())
end

---@param q tycho.DeviceArray {batch, queries, heads, size}
---@param k tycho.DeviceArray {batch, keys, kv_heads, size}
---@param options table those of a causal `attention`
---@return tycho.DeviceArray weights float32 {batch, heads, queries, keys}
function pattern.compute(q, k, options)
  if options.offsets then
    checks.fail("unsupported", "attend", "a hook cannot see the attention pattern of packed sequences")
  end
  return tycho.scope(compute, q, k, options)
end

--- A cache holds anything past its length, even NaN, which a weight of 0 would not hide.
---@param weights tycho.DeviceArray
---@param v tycho.DeviceArray
---@param options table
---@return tycho.DeviceArray
local function apply(weights, v, options)
  local batch, heads, queries, keys = unpack(weights.shape)
  local counts = tycho.arange(keys):reshape({ -1, 1 }):lt(lengths(keys, options))
  local values = tycho.where(counts, by_kv_head(v, v:dim(2)), 0) --[[@as tycho.DeviceArray]]
  local sums = weights:contiguous():reshape({ batch, v:dim(2), -1, keys }):matmul(values)
  return sums:reshape({ batch, heads, queries, -1 }):permute({ 0, 2, 1, 3 }):cast(v.dtype):contiguous()
end

---@param weights tycho.DeviceArray float32 {batch, heads, queries, keys}
---@param v tycho.DeviceArray {batch, keys, kv_heads, size}
---@param options table those of `compute`
---@return tycho.DeviceArray heads {batch, queries, heads, size}
function pattern.apply(weights, v, options)
  return tycho.scope(apply, weights, v, options)
end

return pattern
