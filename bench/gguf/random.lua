-- Writes a model of random weights as GGUF, at the speed of the disk. Tycho and llama.cpp both load it.
local ffi = require("ffi")
local writer = require("gguf.writer")

local SPREAD = 0.02 -- as in decode/random_model.lua
local POOL_BLOCKS = { [1] = 524287, [32] = 32749, [256] = 4093 } -- primes, so that rows seldom repeat

--- A positive float16, rounded down.
---@param value number
---@return integer
local function float16_bits(value)
  local exponent = math.max(select(2, math.frexp(value)) - 1, -14)
  return (exponent + 14) * 1024 + math.floor(value * 2 ^ (10 - exponent))
end

-- Where a block has its scale; the deviation of its values in scales; and its offset in scales, which centres them.
local SCALES = {
  Q4_0 = { 0, 4.6 }, Q4_1 = { 0, 4.6, -7.5 }, Q5_0 = { 0, 9.2 }, Q5_1 = { 0, 9.2, -15.5 }, Q8_0 = { 0, 74 },
  Q4_K = { 0, 168, 7.5 }, Q5_K = { 0, 337, 15.5 }, Q6_K = { 208, 1365 },
}

---@param block ffi.cdata* of random bytes
---@param kind string
local function set_scales(block, kind)
  local at, deviation, offset = unpack(SCALES[kind])
  local scale, halves = SPREAD / deviation * (0.75 + math.random() / 2), ffi.cast("uint16_t *", block + at)
  halves[0] = float16_bits(scale) + (offset and 0 or 0x8000 * math.random(0, 1))
  if offset then
    halves[1] = float16_bits(math.abs(offset) * scale) + (offset < 0 and 0x8000 or 0)
  end
  for j = 4, (offset or 0) > 0 and 7 or 0 do -- each group's minimum equals its scale
    block[j + 4], block[j + 8] = block[j], block[j + 8] % 16 * 17
  end
end

---@param kind string
---@return string bytes of random blocks
local function make_pool(kind)
  local form = writer.TYPES[kind]
  local count = POOL_BLOCKS[form.values]
  local pool = ffi.new("uint8_t[?]", count * form.bytes)
  local float = ffi.new("union { float value; uint16_t halves[2]; }") --[[@as any]]
  for i = 0, SCALES[kind] and count * form.bytes - 1 or -1 do
    pool[i] = math.random(0, 255)
  end
  local floats, halves = ffi.cast("float *", pool), ffi.cast("uint16_t *", pool)
  for i = 0, count - 1 do
    float.value = SPREAD * 3.46 * (math.random() - 0.5)
    if SCALES[kind] then
      set_scales(pool + i * form.bytes, kind)
    elseif kind == "F32" then
      floats[i] = float.value
    else
      local sign = float.value < 0 and 0x8000 or 0
      halves[i] = kind == "BF16" and float.halves[1] or sign + float16_bits(math.abs(float.value) + 1e-9)
    end
  end
  return ffi.string(pool, count * form.bytes)
end

local FOR_ODD_WIDTHS = { Q4_K = "Q5_0", Q5_K = "Q5_1", Q6_K = "Q8_0" }

--- The type that llama-quantize gives a matrix.
---@param mix string
---@param width integer
---@param is_head boolean
---@param is_sensitive boolean
---@return string
local function type_of(mix, width, is_head, is_sensitive)
  local kind = mix:gsub("_M$", "")
  if is_head and SCALES[kind] and kind ~= "Q8_0" or is_sensitive and kind ~= mix then
    kind = "Q6_K"
  end
  return width % 256 ~= 0 and FOR_ODD_WIDTHS[kind] or kind
end

--- Byte-level BPE with about as many merges as a real one: the bytes, all short words, and two special tokens.
---@param metadata table<string, any>
---@param size integer
local function add_tokenizer(metadata, size)
  local tokens, merges, types, shifted = {}, {}, {}, 256
  for byte = 0, 255 do
    local code = byte
    if byte <= 32 or byte >= 127 and byte <= 160 or byte == 173 then
      code, shifted = shifted, shifted + 1
    end
    tokens[byte + 1] = code < 128 and string.char(code) or string.char(0xC0 + math.floor(code / 64), 0x80 + code % 64)
  end
  for i = 0, size - 259 do
    local stem = math.floor(i / 26)
    local word = tokens[stem < 26 and 98 + stem or 231 + stem] .. string.char(97 + i % 26)
    tokens[#tokens + 1] = word
    for cut = #word - 1, 1, -1 do
      merges[#merges + 1] = word:sub(1, cut) .. " " .. word:sub(cut + 1)
    end
  end
  tokens[size - 1], tokens[size] = "<|begin_of_text|>", "<|eot_id|>"
  for i = 1, size do
    types[i] = i < size - 1 and 1 or 3
  end
  for key, value in pairs({ model = "gpt2", pre = "llama-bpe", tokens = tokens, merges = merges, token_type = types,
    bos_token_id = size - 2, eos_token_id = size - 1 }) do
    metadata["tokenizer.ggml." .. key] = value
  end
end

---@param config table
---@return table<string, any>
local function metadata_of(config)
  local family = ({ llama = "llama", mistral = "llama", qwen3 = "qwen3", qwen3_moe = "qwen3moe" })[config.model_type]
  local metadata = { ["general.architecture"] = assert(family, "that model_type cannot be written") }
  for key, value in pairs({
    block_count = config.num_hidden_layers,
    context_length = config.max_position_embeddings,
    embedding_length = config.hidden_size,
    expert_count = config.num_experts,
    expert_feed_forward_length = config.moe_intermediate_size,
    expert_used_count = config.num_experts_per_tok,
    feed_forward_length = config.intermediate_size,
    ["attention.head_count"] = config.num_attention_heads,
    ["attention.head_count_kv"] = config.num_key_value_heads,
    ["attention.key_length"] = config.head_dim,
    ["attention.value_length"] = config.head_dim,
    ["attention.layer_norm_rms_epsilon"] = config.rms_norm_eps or 1e-6,
    ["rope.freq_base"] = { kind = "float", value = config.rope_theta or 1e4 },
  }) do
    metadata[family .. "." .. key] = value
  end
  add_tokenizer(metadata, config.vocab_size)
  return metadata
end

---@param config table
---@param mix string
---@return bench.GgufTensor[]
local function tensors_of(config, mix)
  local tensors, pools, hidden, layers = {}, {}, config.hidden_size, config.num_hidden_layers
  local function add(name, shape, is_head, is_sensitive)
    local is_float = #shape == 1 or name:find("_inp$")
    local kind = is_float and "F32" or type_of(mix, shape[#shape], is_head, is_sensitive)
    pools[kind] = pools[kind] or make_pool(kind)
    local start = #tensors % 1000 * writer.TYPES[kind].bytes
    local data = #shape == 1 and writer.bytes("float", 1):rep(shape[1])
      or pools[kind]:sub(start + 1) .. pools[kind]:sub(1, start)
    tensors[#tensors + 1] = { name = name .. ".weight", shape = shape, type = kind, data = data }
  end
  if not config.tie_word_embeddings then
    add("output", { config.vocab_size, hidden }, true)
  end
  add("output_norm", { hidden })
  add("token_embd", { config.vocab_size, hidden }, config.tie_word_embeddings)
  local queries, keys = config.num_attention_heads * config.head_dim, config.num_key_value_heads * config.head_dim
  local experts, inner = config.num_experts, config.moe_intermediate_size or config.intermediate_size
  for layer = 0, layers - 1 do
    local at, eighth = ("blk.%d."):format(layer), math.floor(layers / 8)
    local is_sensitive = layer < eighth or layer >= math.floor(7 * layers / 8) or (layer - eighth) % 3 == 2
    add(at .. "attn_norm", { hidden })
    add(at .. "attn_q", { queries, hidden })
    add(at .. "attn_k", { keys, hidden })
    add(at .. "attn_v", { keys, hidden }, false, is_sensitive)
    add(at .. "attn_output", { hidden, queries })
    add(at .. "ffn_norm", { hidden })
    if config.model_type:find("^qwen3") then
      add(at .. "attn_q_norm", { config.head_dim })
      add(at .. "attn_k_norm", { config.head_dim })
    end
    if experts then
      add(at .. "ffn_gate_inp", { experts, hidden })
    end
    for _, name in ipairs({ "gate", "up", "down" }) do
      local shape = name == "down" and { hidden, inner } or { inner, hidden }
      add(at .. "ffn_" .. name .. (experts and "_exps" or ""), experts and { experts, unpack(shape) } or shape, false,
        name == "down" and is_sensitive)
    end
  end
  return tensors
end

--- The strings, numbers and booleans of a config.json, at any depth.
---@param folder string
---@return table
local function read_config(folder)
  local file, config = assert(io.open(folder .. "/config.json")), {}
  for key, value in file:read("*a"):gmatch('"([%w_]+)": "?([%w_.+-]+)') do
    config[key] = tonumber(value) or value ~= "false" and value ~= "null" and value or nil
  end
  file:close()
  return config
end

---@param shape string|table a folder with the config.json of a Llama, Mistral, Qwen3 or Qwen3-MoE, or its settings
---@param mix string Q4_K_M, Q5_K_M or a type such as Q8_0
---@param path string
---@param layers? integer in place of the shape's
---@return string path
local function write(shape, mix, path, layers)
  assert(writer.TYPES[mix:gsub("_M$", "")], "the mix must be Q4_K_M, Q5_K_M or a type such as Q8_0")
  local given = type(shape) == "table" and shape or read_config(shape --[[@as string]])
  local config = setmetatable({ num_hidden_layers = layers }, { __index = given })
  config.head_dim = config.head_dim or config.hidden_size / config.num_attention_heads
  math.randomseed(0)
  return writer.write(path, metadata_of(config), tensors_of(config, mix))
end

return write
