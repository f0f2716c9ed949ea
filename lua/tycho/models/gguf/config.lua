-- The config.json that a GGUF file's metadata stands for: what all families share.
local checks = require("tycho.checks")
local layouts = require("tycho.json.layouts")
local pairs = require("tycho.pairs")

-- A file names one token that ends a text, which often is not the one that ends a turn of a chat. llama.cpp knows those
-- by their spelling too. Converters have not always marked them as control tokens. That is asked only of those which
-- are plain text in some vocabularies, as the HTML tag is in Gemma's and Qwen's.
local ENDINGS = { ["</s>"] = "control", ["<eos>"] = "control", ["<EOT>"] = "control" }
for spelling in ([[<|eot_id|> <|eom_id|> <|end_of_text|> <|im_end|> <|end|> <|endoftext|> <end_of_turn>
  <｜end▁of▁sentence｜>]]):gmatch("%S+") do
  ENDINGS[spelling] = "any"
end
local CONTROL_TOKEN = 3

local ATTENTION_FACTOR = ".rope.scaling.attn_factor"

---@param file tycho.GgufFile
---@param role string
---@param vocabulary integer
---@return integer?
local function token_id(file, role, vocabulary)
  local id = file:value(("tokenizer.ggml.%s_token_id"):format(role), checks.number)
  return id and id >= 0 and id < vocabulary and id % 1 == 0 and id or nil
end

---@param file tycho.GgufFile
---@param vocabulary integer
---@return integer[]|integer|nil
local function ending_ids(file, vocabulary)
  local ids, seen = {}, {}
  local function add(id)
    if id and id < vocabulary and not seen[id] then
      ids[#ids + 1], seen[id] = id, true
    end
  end
  for _, role in ipairs({ "eos", "eot", "eom" }) do
    add(token_id(file, role, vocabulary))
  end
  local types = file:value("tokenizer.ggml.token_type", checks.table) or {}
  local spelled = {}
  for position, spelling in pairs(file.metadata["tokenizer.ggml.tokens"] or {}) do
    local is_ending = ENDINGS[spelling] == "any" or ENDINGS[spelling] and types[position] == CONTROL_TOKEN
    spelled[#spelled + 1] = is_ending and position - 1 or nil
  end
  table.sort(spelled)
  for _, id in ipairs(spelled) do
    add(id)
  end
  return ids[2] and ids or ids[1]
end

--- Llama 3's scaling, if it gives those divisors.
---@param divisors number[]
---@param theta number
---@return table?
local function llama3_scaling(divisors, theta)
  local factor, original, low, high = divisors[#divisors], 8192, 1, 4
  for pair, divisor in ipairs(divisors) do
    local turns = original * theta ^ ((1 - pair) / #divisors) / (2 * math.pi)
    local kept = math.min(math.max((turns - low) / (high - low), 0), 1)
    if math.abs(divisor * (kept + (1 - kept) / factor) - 1) > 1e-5 then
      return nil
    end
  end
  return { rope_type = "llama3", factor = factor, low_freq_factor = low, high_freq_factor = high,
    original_max_position_embeddings = original }
end

--- The scaling that tensors give, as a divisor for each pair's frequency.
---@param file tycho.GgufFile
---@param count integer of the pairs
---@param theta number
---@param context integer
---@return table?
local function listed_scaling(file, count, theta, context)
  local short = file:divisors("rope_factors_short.weight", count)
  local long, always = file:divisors("rope_factors_long.weight", count), file:divisors("rope_freqs.weight", count)
  if (short == nil) ~= (long == nil) then
    file:fail("io", "it has only one of the tensors rope_factors_short.weight and rope_factors_long.weight")
  elseif short then
    return { rope_type = "longrope", short_factor = short, long_factor = long,
      attention_factor = file:number(ATTENTION_FACTOR),
      original_max_position_embeddings = file:size(".rope.scaling.original_context_length") }
  end
  local factor = file:number(ATTENTION_FACTOR) or 1
  return always and (factor == 1 and llama3_scaling(always, theta) or { rope_type = "longrope", short_factor = always,
    long_factor = always, attention_factor = factor, original_max_position_embeddings = context })
end

--- The scaling that keys give.
---@param file tycho.GgufFile
---@param context integer
---@return table?
local function named_scaling(file, context)
  local kind = file:value(".rope.scaling.type", checks.string) or "linear"
  local factor = file:number(".rope.scaling.factor") or file:number(".rope.scale_linear") or 0
  if kind == "yarn" and factor ~= 0 then
    if (file:number(".rope.scaling.yarn_ext_factor") or 1) ~= 1 or file:number(".rope.scaling.yarn_log_multiplier") then
      file:fail("unsupported", "YaRN with yarn_ext_factor or yarn_log_multiplier is not implemented")
    end
    local sharpening, more = file:number(".rope.scaling.yarn_attn_factor"), file:number(ATTENTION_FACTOR) or 1
    if more ~= 1 then
      sharpening = more * (sharpening or (1 + 0.1 * math.log(math.max(factor, 1))))
    end
    return { rope_type = "yarn", factor = factor, attention_factor = sharpening,
      beta_fast = file:number(".rope.scaling.yarn_beta_fast"), beta_slow = file:number(".rope.scaling.yarn_beta_slow"),
      original_max_position_embeddings = file:size(".rope.scaling.original_context_length", context) }
  elseif kind ~= "linear" and kind ~= "none" and kind ~= "longrope" and kind ~= "yarn" then
    file:fail("unsupported", "the RoPE scaling '%.40s' is not implemented", kind)
  end
  return kind == "linear" and factor ~= 0 and factor ~= 1 and { rope_type = "linear", factor = factor } or nil
end

---@param file tycho.GgufFile
---@param config table
---@param default_theta number
---@return table rope_parameters
local function rope_of(file, config, default_theta)
  local theta, context = file:number(".rope.freq_base") or default_theta, config.max_position_embeddings
  local width = file:size(".rope.dimension_count", config.head_dim)
  local listed, named = listed_scaling(file, math.ceil(width / 2), theta, context), named_scaling(file, context)
  if listed and named then
    file:fail("unsupported", "RoPE with both %s scaling and a tensor of factors is not implemented", named.rope_type)
  end
  local rope, part = listed or named or { rope_type = "default" }, width / config.head_dim
  if not rope.attention_factor and (file:number(ATTENTION_FACTOR) or 1) ~= 1 then
    file:fail("unsupported", "rope.scaling.attn_factor with %s RoPE is not implemented", rope.rope_type)
  elseif not listed and file:value(".rope.scaling.type", checks.string) == "longrope" then
    file:fail("io", "its RoPE scaling is longrope, but it has no tensor rope_factors_short.weight")
  end
  rope.rope_theta = theta
  rope.partial_rotary_factor = part ~= 1 and (part * config.head_dim < width and part + 1e-9 or part) or nil
  return rope
end

-- Settings that some of llama.cpp's architectures have, each with the value that changes nothing. 0 is none, too.
local NEUTRAL = {
  ["attention.clamp_kqv"] = 0,
  ["attention.max_alibi_bias"] = 0,
  ["attention.scale"] = 0,
  attn_logit_softcapping = 0,
  embedding_scale = 1,
  expert_count = 0,
  expert_weights_scale = 1,
  final_logit_softcapping = 0,
  logit_scale = 1,
  residual_scale = 1,
}

--- Refuses those of them, and a window that would hide keys, if the family has not read them.
---@param file tycho.GgufFile
local function refuse_unread(file)
  local function unread(key)
    return not file.was_read[file.architecture .. "." .. key] and file:number("." .. key) or 0
  end
  local function refuse(key, value, is_neutral)
    if value ~= 0 and not is_neutral then
      file:fail("unsupported", "%s.%s of %g is not implemented", file.architecture, key, value)
    end
  end
  for key, neutral in pairs(NEUTRAL) do
    local value = unread(key)
    refuse(key, value, value == neutral)
  end
  local window = unread("attention.sliding_window")
  refuse("attention.sliding_window", window, window >= file:size(".context_length"))
end

-- transformers refuses 50 for 50.0, and its default for the padding may lie outside the vocabulary.
local SPELLINGS = { pad_token_id = "null" }
for key in ([[attention_factor attn_logit_softcapping beta_fast beta_slow factor final_logit_softcapping
  high_freq_factor low_freq_factor partial_rotary_factor rope_theta]]):gmatch("%S+") do
  SPELLINGS[key] = "float"
end

--- For when the settings are saved as JSON.
---@param object table
local function note_spellings(object)
  layouts.spellings[object] = SPELLINGS
  for _, member in pairs(object) do
    if type(member) == "table" then
      note_spellings(member)
    end
  end
end

---@param file tycho.GgufFile
---@param family tycho.GgufFamily
---@return table
local function config_of(file, family)
  local embeddings = file.entries["token_embd.weight"]
  if not embeddings or #embeddings.shape ~= 2 then
    file:fail("io", "it has no matrix token_embd.weight")
  elseif file:value(".attention.causal", checks.flag) == false then
    file:fail("unsupported", "attention that is not causal is not implemented")
  end
  local hidden, heads = file:size(".embedding_length"), file:size(".attention.head_count")
  local vocabulary, head_size = embeddings.shape[1], file:size(".attention.key_length", math.floor(hidden / heads))
  local config = {
    vocab_size = vocabulary,
    hidden_size = hidden,
    intermediate_size = file:nonzero(".feed_forward_length"),
    num_hidden_layers = file:size(".block_count"),
    num_attention_heads = heads,
    num_key_value_heads = file:size(".attention.head_count_kv", heads),
    head_dim = head_size,
    max_position_embeddings = file:size(".context_length"),
    tie_word_embeddings = not file.entries["output.weight"],
    bos_token_id = token_id(file, "bos", vocabulary),
    eos_token_id = ending_ids(file, vocabulary),
  }
  if config.num_hidden_layers > #file.list then
    file:fail("io", "it has %d layers, but only %d tensors", config.num_hidden_layers, #file.list)
  end
  config[family.epsilon[1]] = file:number(family.epsilon[2], true)
  config.rope_parameters = family.theta and rope_of(file, config, family.theta)
  local model_type, class = family.config(file, config)
  refuse_unread(file)
  config.model_type, config.architectures = model_type, { class }
  note_spellings(config)
  layouts.keys[config] = { "architectures", "model_type", "pad_token_id" }
  return config
end

return config_of
