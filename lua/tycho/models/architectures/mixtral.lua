-- Mixtral: Mistral with a mixture of experts in place of each MLP.
local nn = require("tycho.nn")

local DEFAULTS = {
  hidden_size = 4096,
  intermediate_size = 14336,
  max_position_embeddings = 131072,
  num_attention_heads = 32,
  num_experts_per_tok = 2,
  num_hidden_layers = 32,
  num_key_value_heads = 8,
  num_local_experts = 8,
  rms_norm_eps = 1e-5,
  rope_theta = 1e6,
  vocab_size = 32000,
}

---@type tycho.Architecture
local function mixtral(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local rope, window_of = nn.rope(checkpoint), nn.windows(checkpoint, checkpoint:is_set("sliding_window"))
  local experts = {
    count = checkpoint:size(checkpoint:is_set("num_experts") and "num_experts" or "num_local_experts"),
    activation = checkpoint:activation("hidden_act", "silu"),
    gate = "w1",
    up = "w3",
    down = "w2",
  }

  return nn.decoder(checkpoint, function(at, layer)
    local mixture = checkpoint:has(at .. "mlp.gate.weight") and "mlp" or "block_sparse_moe"
    return nn.block({
      attention_norm = nn.rms_norm(checkpoint, at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", { rope = rope, window = window_of(layer) }),
      mlp_norm = nn.rms_norm(checkpoint, at .. "post_attention_layernorm"),
      mlp = nn.experts(checkpoint, at .. mixture, experts),
    })
  end, { rope = rope })
end

return mixtral
