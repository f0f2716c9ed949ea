-- By `general.architecture`, what llama.cpp's converter did to a family's checkpoint, so that it can be undone.
local checks = require("tycho.checks")
local pairs = require("tycho.pairs")

---@class tycho.GgufFamily
---@field config fun(file: tycho.GgufFile, config: table): string, string completes the settings that all families
--- share, and returns the `model_type` and transformers' class
---@field epsilon [string, string] the norms' setting in config.json, and in the metadata
---@field theta? number RoPE's base, where the file has none; nil for a family without RoPE
---@field names table<string, string> of the tensors outside the layers, without ".weight" and ".bias"
---@field layer string what the names of a layer's tensors begin with
---@field layer_names table<string, string>
---@field rows? table<string, fun(config: table): integer, integer, integer, integer> for a tensor whose rows are out
--- of order: they make an array of these four sizes, whose middle axes are to be swapped
---@field transposes? boolean transformers has the layers' matrices as {inputs, outputs}
---@field norms_plus_one? boolean the norms' weights are stored with 1 added
---@field needs_range? boolean its activations overflow float16

local RMS = { "rms_norm_eps", ".attention.layer_norm_rms_epsilon" }

---@param first table
---@param second table
---@return table
local function joined(first, second)
  for key, value in pairs(first) do
    second[key] = second[key] or value
  end
  return second
end

local LLAMA_NAMES = { token_embd = "model.embed_tokens", output_norm = "model.norm", output = "lm_head" }
local LLAMA_LAYER = {
  attn_norm = "input_layernorm",
  attn_q = "self_attn.q_proj",
  attn_k = "self_attn.k_proj",
  attn_v = "self_attn.v_proj",
  attn_output = "self_attn.o_proj",
  attn_q_norm = "self_attn.q_norm",
  attn_k_norm = "self_attn.k_norm",
  ffn_norm = "post_attention_layernorm",
  ffn_gate = "mlp.gate_proj",
  ffn_up = "mlp.up_proj",
  ffn_down = "mlp.down_proj",
  ffn_gate_inp = "mlp.gate",
  ffn_gate_exps = "mlp.experts.gate_up_proj",
  ffn_up_exps = "mlp.experts.gate_up_proj",
  ffn_gate_up_exps = "mlp.experts.gate_up_proj",
  ffn_down_exps = "mlp.experts.down_proj",
}
local GEMMA_LAYER = joined(LLAMA_LAYER, {
  post_attention_norm = "post_attention_layernorm",
  ffn_norm = "pre_feedforward_layernorm",
  post_ffw_norm = "post_feedforward_layernorm",
})

---@param family table
---@return tycho.GgufFamily
local function like_llama(family)
  return joined({ epsilon = RMS, theta = 1e4, names = LLAMA_NAMES, layer = "model.layers.%d.",
    layer_names = LLAMA_LAYER }, family) --[[@as tycho.GgufFamily]]
end

---@param file tycho.GgufFile
---@return boolean
local function has_attention_bias(file)
  return (file.entries["blk.0.attn_q.bias"] or file.entries["blk.0.attn_qkv.bias"]) ~= nil
end

local FAMILIES = {}

-- Its RoPE turns neighbours, so each head's two halves were interleaved.
FAMILIES.llama = like_llama({
  rows = {
    attn_q = function(config)
      return config.num_attention_heads, config.head_dim / 2, 2, 1
    end,
    attn_k = function(config)
      return config.num_key_value_heads, config.head_dim / 2, 2, 1
    end,
  },
  config = function(file, config)
    config.num_local_experts = file:nonzero(".expert_count")
    config.sliding_window = file:nonzero(".attention.sliding_window")
    if config.num_local_experts then
      config.num_experts_per_tok = file:size(".expert_used_count")
      return "mixtral", "MixtralForCausalLM"
    elseif config.sliding_window then
      return "mistral", "MistralForCausalLM"
    end
    config.attention_bias, config.mlp_bias = has_attention_bias(file), file.entries["blk.0.ffn_up.bias"] ~= nil
    return "llama", "LlamaForCausalLM"
  end,
})

FAMILIES.qwen2 = like_llama({
  config = function()
    return "qwen2", "Qwen2ForCausalLM"
  end,
})

FAMILIES.qwen3 = like_llama({
  config = function(file, config)
    config.attention_bias = has_attention_bias(file)
    return "qwen3", "Qwen3ForCausalLM"
  end,
})

FAMILIES.qwen3moe = like_llama({
  config = function(file, config)
    config.attention_bias, config.norm_topk_prob = has_attention_bias(file), true
    config.num_experts, config.num_experts_per_tok = file:size(".expert_count"), file:size(".expert_used_count")
    config.moe_intermediate_size = file:size(".expert_feed_forward_length")
    return "qwen3_moe", "Qwen3MoeForCausalLM"
  end,
})

--- A file does not record the scale of the scores. As in llama.cpp, the 27B model is known by its depth.
---@param file tycho.GgufFile
---@param config table
---@param period integer every so many layers, one sees all keys
---@param largest_depth integer
local function complete_gemma(file, config, period, largest_depth)
  config.query_pre_attn_scalar = config.num_hidden_layers ~= largest_depth and config.head_dim
    or math.floor(config.hidden_size / config.num_attention_heads)
  for _, cap in ipairs({ "attn_logit_softcapping", "final_logit_softcapping" }) do
    local value = file:number("." .. cap)
    config[cap] = value ~= 0 and value or nil
  end
  config.attention_bias = has_attention_bias(file)
  local key = ".attention.sliding_window_pattern"
  local pattern = file:value(key, checks.any)
  pattern, config.layer_types = type(pattern) == "table" and pattern or file:size(key, period), {}
  for layer = 1, config.num_hidden_layers do
    local slides = type(pattern) == "number" and layer % pattern ~= 0
      or type(pattern) == "table" and pattern[layer] and pattern[layer] ~= 0
    config.layer_types[layer] = config.sliding_window and slides and "sliding_attention" or "full_attention"
  end
end

FAMILIES.gemma2 = like_llama({
  layer_names = GEMMA_LAYER,
  norms_plus_one = true,
  needs_range = true,
  config = function(file, config)
    config.sliding_window = file:nonzero(".attention.sliding_window") or 4096
    complete_gemma(file, config, 2, 46)
    return "gemma2", "Gemma2ForCausalLM"
  end,
})

FAMILIES.gemma3 = like_llama({
  layer_names = GEMMA_LAYER,
  norms_plus_one = true,
  needs_range = true,
  theta = 1e6,
  config = function(file, config)
    config.sliding_window = file:nonzero(".attention.sliding_window")
    config.rope_parameters = {
      full_attention = config.rope_parameters,
      sliding_attention = { rope_type = "default", rope_theta = file:number(".rope.freq_base_swa") or 1e4 },
    }
    complete_gemma(file, config, 6, 62)
    return "gemma3_text", "Gemma3ForCausalLM"
  end,
})

FAMILIES.phi3 = like_llama({
  layer_names = joined(LLAMA_LAYER, { attn_qkv = "self_attn.qkv_proj", ffn_up = "mlp.gate_up_proj" }),
  config = function(file, config)
    config.sliding_window = file:nonzero(".attention.sliding_window")
    config.original_max_position_embeddings = config.rope_parameters.original_max_position_embeddings
      or config.max_position_embeddings
    return "phi3", "Phi3ForCausalLM"
  end,
})

FAMILIES.gpt2 = {
  transposes = true,
  epsilon = { "layer_norm_epsilon", ".attention.layer_norm_epsilon" },
  names = { token_embd = "transformer.wte", position_embd = "transformer.wpe", output_norm = "transformer.ln_f",
    output = "lm_head" },
  layer = "transformer.h.%d.",
  layer_names = { attn_norm = "ln_1", attn_qkv = "attn.c_attn", attn_output = "attn.c_proj", ffn_norm = "ln_2",
    ffn_up = "mlp.c_fc", ffn_down = "mlp.c_proj" },
  config = function(file, config)
    local up = file.entries["blk.0.ffn_up.weight"]
    config.n_inner = up and up.shape[1] -- the metadata always says four times the width
    config.n_embd, config.n_head = config.hidden_size, config.num_attention_heads
    config.n_layer, config.n_positions = config.num_hidden_layers, config.max_position_embeddings
    for key in ([[hidden_size num_attention_heads num_hidden_layers max_position_embeddings intermediate_size head_dim
      num_key_value_heads]]):gmatch("%S+") do
      config[key] = nil
    end
    return "gpt2", "GPT2LMHeadModel"
  end,
}

-- Each head's query, key and value were regrouped into all queries, all keys and all values.
FAMILIES.gptneox = {
  epsilon = { "layer_norm_eps", ".attention.layer_norm_epsilon" },
  theta = 1e4,
  names = { token_embd = "gpt_neox.embed_in", output_norm = "gpt_neox.final_layer_norm", output = "embed_out" },
  layer = "gpt_neox.layers.%d.",
  layer_names = { attn_norm = "input_layernorm", attn_qkv = "attention.query_key_value",
    attn_output = "attention.dense", ffn_norm = "post_attention_layernorm", ffn_up = "mlp.dense_h_to_4h",
    ffn_down = "mlp.dense_4h_to_h" },
  rows = {
    attn_qkv = function(config)
      return 1, 3, config.num_attention_heads, config.head_dim
    end,
  },
  config = function(file, config)
    config.rope_parameters.partial_rotary_factor = config.rope_parameters.partial_rotary_factor or 1
    config.use_parallel_residual = file:value(".use_parallel_residual", checks.flag, true)
    config.attention_bias = has_attention_bias(file)
    return "gpt_neox", "GPTNeoXForCausalLM"
  end,
}

return FAMILIES
