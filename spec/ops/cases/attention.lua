local function with(shape, ...)
  local longer = { unpack(shape) }
  for _, length in ipairs({ ... }) do
    longer[#longer + 1] = length
  end
  return longer
end

local function list_of(d, list, dtypes)
  return d:array({ #list }, d:pick(dtypes), { values = function(i) return list[i] end })
end

-- Returns the offsets, the number of queries, and the fewest that a sequence has.
local function draw_offsets(d, sequences, most_queries, has_end)
  local offsets, total, fewest = {}, 0, most_queries
  for i = 1, sequences do
    local count = d:chance(0.3) and 1 or d:integer(0, most_queries)
    offsets[i], total, fewest = total, total + count, math.min(fewest, count)
  end
  if has_end then
    offsets[sequences + 1], total = total, total + d:integer(0, 3)
  end
  return list_of(d, offsets, { "int32", "int64", "uint16" }), total, fewest
end

local function draw_mask(d, scores)
  local shape = d:broadcastable(scores)
  if d:flag() then
    return d:array(shape, "bool")
  end
  return d:array(shape, d:pick(d.SINGLE_OR_HALF), {
    values = function()
      return d:chance(0.3) and -math.huge or 2 * d:signed()
    end,
  })
end

local function draw(d)
  local dtype, size = d:pick(d.SINGLE_OR_HALF), d:pick({ 5, 8, 24, 64, 64, 80, 128 })
  local kv_heads = d:integer(1, 2)
  local heads = kv_heads * d:pick({ 1, 2, 3 })
  local queries, keys = d:pick({ 1, 1, 3, 20, 45 }), d:pick({ 0, 7, 40, 70, 140 })
  local options = {
    causal = d:flag(),
    scale = d:chance(0.3) and d:signed() / 4 or nil,
    window = d:chance(0.3) and d:integer(1, 40) or nil,
    softcap = d:chance(0.3) and 0.5 + 3 * d:unit() or nil,
    sinks = d:chance(0.3) and d:array({ heads }, d:pick(d.SINGLE_OR_HALF), { low = -2, high = 4 }) or nil,
  }
  local is_packed, is_paged = d:chance(0.4), d:chance(0.4)
  local sequences = is_packed and { d:integer(1, 3) } or d:pick({ {}, { 2 }, { 2, 2 } })
  local q_leading, k_leading, most_length = sequences, with(sequences, keys), keys
  if is_packed then
    local packs_keys = not is_paged and d:flag()
    local fewest
    options.offsets, queries, fewest = draw_offsets(d, sequences[1], queries, not packs_keys and d:flag())
    q_leading = {}
    if packs_keys then
      k_leading, keys, most_length = { queries }, queries, fewest
    end
  end
  if is_paged then
    local page_size = d:pick({ 1, 5, 16, 64 })
    local count = math.ceil(keys / page_size)
    k_leading, keys, most_length = { count + 1, page_size }, count * page_size, count * page_size
    options.pages = d:indices(with(sequences, count), count + 1)
  end
  options.length = d:flag() and d:indices(d:broadcastable(sequences), most_length + 1) or nil
  options.mask = d:chance(0.3) and draw_mask(d, with(q_leading, heads, queries, keys)) or nil

  local function drawn(shape, may_be_special)
    local special = may_be_special and d:chance(0.15)
    return d:array(shape, dtype, {
      values = function()
        return special and d:chance(0.001) and d:pick({ 0 / 0, math.huge, -math.huge }) or 2 * d:signed()
      end,
    })
  end
  local kv_shape = with(k_leading, kv_heads, size)
  return drawn(with(q_leading, queries, heads, size)), drawn(kv_shape, true), drawn(kv_shape, true), options
end

return {
  {
    "attention",
    draw = draw,
    numpy = "attention(q, k, v, causal, length, scale, window, softcap, mask, sinks, pages, offsets)",
    ulps = 64,
    scale = "attention_scale(v, dtype_of.q)",
    torch = "F.scaled_dot_product_attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), is_causal=True)",
    time = function(t)
      local x = t:array({ math.ceil(t.n / 2 ^ 19), math.min(1024, math.ceil(t.n / 512)), 8, 64 }, "bfloat16")
      return { [""] = { x, x, x, { causal = true } } }
    end,
  },
}
