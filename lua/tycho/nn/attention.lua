-- Self-attention with its projections. Queries, keys and values come from one product.
local arguments = require("tycho.nn.arguments")
local checks = require("tycho.checks")
local layers = require("tycho.nn.layers")
local positions = require("tycho.nn.positions")

local attention = {}

---@class tycho.nn.Sizes
---@field hidden integer
---@field heads integer
---@field kv_heads integer
---@field head_size integer

---@param checkpoint tycho.Checkpoint
---@param given table those of the sizes that config.json is not asked for
---@return tycho.nn.Sizes
local function sizes_of(checkpoint, given)
  local hidden = given.hidden or checkpoint:size("hidden_size")
  local heads = given.heads or checkpoint:size("num_attention_heads")
  local kv_heads = given.kv_heads or checkpoint:size("num_key_value_heads", heads)
  if heads % kv_heads ~= 0 then
    checkpoint:fail("io", "the %d attention heads are no multiple of the %d KV heads", heads, kv_heads)
  end
  local head_size = given.head_size or checkpoint:head_size(hidden, heads)
  return { hidden = hidden, heads = heads, kv_heads = kv_heads, head_size = head_size }
end

---@param checkpoint tycho.Checkpoint
---@return tycho.nn.Sizes
function attention.sizes(checkpoint, ...)
  checks.no_more("sizes", 1, ...)
  arguments.checkpoint("sizes", checkpoint)
  return sizes_of(checkpoint, {})
end

---@class tycho.nn.AttentionOptions
---@field hidden? integer
---@field heads? integer
---@field kv_heads? integer
---@field head_size? integer
---@field qkv? string the one layer that gives queries, keys and values; default: q_proj, k_proj and v_proj
---@field by_head? boolean that layer gives each head's query, key and value together
---@field output? string default: "o_proj"
---@field bias? boolean
---@field output_bias? boolean default: `bias`
---@field transposed? boolean
---@field query_norm? tycho.Transform
---@field key_norm? tycho.Transform
---@field rope? tycho.nn.Rope
---@field scale? number
---@field window? integer
---@field softcap? number

local OPTIONS = {
  bias = checks.flag,
  by_head = checks.flag,
  head_size = arguments.size,
  heads = arguments.size,
  hidden = arguments.size,
  key_norm = checks.callback,
  kv_heads = arguments.size,
  output = checks.string,
  output_bias = checks.flag,
  qkv = checks.string,
  query_norm = checks.callback,
  rope = positions.rope_rule,
  scale = checks.amount,
  softcap = checks.amount,
  transposed = checks.flag,
  window = arguments.size,
}

---@param at string
---@param sizes tycho.nn.Sizes
---@param joined string?
---@return tycho.LinearPart[]
local function input_parts(at, sizes, joined)
  local queries, keys = sizes.heads * sizes.head_size, sizes.kv_heads * sizes.head_size
  if joined then
    return { { at .. joined, queries + 2 * keys } }
  end
  return { { at .. "q_proj", queries }, { at .. "k_proj", keys }, { at .. "v_proj", keys } }
end

---@param x tycho.DeviceArray
---@return tycho.DeviceArray
local function unchanged(x)
  return x
end

--- A function from the product's result to the queries, keys and values that attention takes.
---@param sizes tycho.nn.Sizes
---@param options tycho.nn.AttentionOptions
---@return fun(y: tycho.DeviceArray, pass: tycho.Pass): tycho.DeviceArray, tycho.DeviceArray, tycho.DeviceArray
local function splitter(sizes, options)
  local heads, kv_heads, head_size = sizes.heads, sizes.kv_heads, sizes.head_size
  local rotate = options.rope and options.rope.rotate or unchanged
  local query_norm, key_norm = options.query_norm or unchanged, options.key_norm or unchanged
  return function(y, pass)
    y = y:reshape({ y:dim(0), y:dim(1), -1, head_size })
    local q, k, v
    if options.by_head then
      q, k, v = y:slice(2, 0, nil, 3), y:slice(2, 1, nil, 3), y:slice(2, 2, nil, 3)
    elseif options.query_norm or options.key_norm then
      q, k, v = y:slice(2, 0, heads), y:slice(2, heads, -kv_heads), y:slice(2, -kv_heads)
    else -- queries and keys are neighbours, so one step turns both
      local both = rotate(y:slice(2, 0, -kv_heads), pass)
      return both:slice(2, 0, heads), both:slice(2, heads), y:slice(2, -kv_heads)
    end
    q, k = query_norm(q), key_norm(k)
    return rotate(q, pass), rotate(k, pass), v
  end
end

---@param checkpoint tycho.Checkpoint
---@param name string such as "model.layers.0.self_attn"
---@param options? tycho.nn.AttentionOptions
---@return tycho.Layer
function attention.new(checkpoint, name, options, ...)
  options = arguments.layer("attention", OPTIONS, checkpoint, name, options, ...)
  local at, sizes = name .. ".", sizes_of(checkpoint, options)
  if options.by_head and not (options.qkv and sizes.heads == sizes.kv_heads) then
    checks.fail("argument", "attention", "by_head needs the option qkv, and as many KV heads as heads")
  end
  local linear_options = { bias = options.bias, transposed = options.transposed }
  local qkv = checkpoint:linear(sizes.hidden, input_parts(at, sizes, options.qkv), linear_options)
  if options.output_bias ~= nil then
    linear_options.bias = options.output_bias
  end
  local width, output = sizes.heads * sizes.head_size, at .. (options.output or "o_proj")
  local project = layers.linear(checkpoint, output, width, sizes.hidden, linear_options)
  local split = splitter(sizes, options)
  local terms = { scale = options.scale, window = options.window, softcap = options.softcap }
  if options.rope and options.rope.scale then
    terms.scale = (terms.scale or sizes.head_size ^ -0.5) * options.rope.scale
  end
  return function(x, pass)
    local q, k, v = split(qkv(pass:hook("attention_input", x)), pass)
    return project(pass:attend(q, k, v, terms))
  end
end

return attention
