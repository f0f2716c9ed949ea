-- Qwen3-MoE: Qwen3 with a mixture of many small experts in place of some or all of its MLPs.
local nn = require("tycho.nn")

local DEFAULTS = {
  hidden_size = 2048,
  intermediate_size = 6144,
  max_position_embeddings = 32768,
  num_attention_heads = 32,
  num_experts = 128,
  num_experts_per_tok = 8,
  num_hidden_layers = 24,
  num_key_value_heads = 4,
  sliding_window = 4096,
  vocab_size = 151936,
}

---@type tycho.Architecture
local function qwen3_moe(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local rope, one_head = nn.rope(checkpoint), { width = nn.sizes(checkpoint).head_size }
  local has_window = checkpoint:flag("use_sliding_window", false) and checkpoint:is_set("sliding_window")
  local window_of = nn.windows(checkpoint, has_window)
  local experts = {
    count = checkpoint:count(checkpoint:is_set("num_local_experts") and "num_local_experts" or "num_experts"),
    inner = checkpoint:size("moe_intermediate_size", 768),
    normalize = checkpoint:flag("norm_topk_prob", false),
    activation = checkpoint:activation("hidden_act", "silu"),
  }
  local step, is_dense = checkpoint:size("decoder_sparse_step", 1), {}
  for _, layer in ipairs(checkpoint:list("mlp_only_layers")) do
    is_dense[layer] = true
  end

  return nn.decoder(checkpoint, function(at, layer)
    local is_sparse = experts.count > 0 and (layer + 1) % step == 0 and not is_dense[layer]
    return nn.block({
      attention_norm = nn.rms_norm(checkpoint, at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", {
        rope = rope,
        window = window_of(layer),
        bias = checkpoint:flag("attention_bias", false),
        query_norm = nn.rms_norm(checkpoint, at .. "self_attn.q_norm", one_head),
        key_norm = nn.rms_norm(checkpoint, at .. "self_attn.k_norm", one_head),
      }),
      mlp_norm = nn.rms_norm(checkpoint, at .. "post_attention_layernorm"),
      mlp = is_sparse and nn.experts(checkpoint, at .. "mlp", experts) or nn.gated_mlp(checkpoint, at .. "mlp"),
    })
  end, { rope = rope })
end

return qwen3_moe
