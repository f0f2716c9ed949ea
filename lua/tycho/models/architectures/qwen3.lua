-- Qwen3: Qwen2 with an RMSNorm on each query and key, and by default no bias.
local nn = require("tycho.nn")

local DEFAULTS = {
  head_dim = 128,
  hidden_size = 4096,
  intermediate_size = 22016,
  max_position_embeddings = 32768,
  num_attention_heads = 32,
  num_hidden_layers = 32,
  num_key_value_heads = 32,
  sliding_window = 4096,
  vocab_size = 151936,
}

---@type tycho.Architecture
local function qwen3(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local rope, one_head = nn.rope(checkpoint), { width = nn.sizes(checkpoint).head_size }
  local activation = checkpoint:activation("hidden_act", "silu")
  local has_window = checkpoint:flag("use_sliding_window", false) and checkpoint:is_set("sliding_window")
  local window_of = nn.windows(checkpoint, has_window and function(layer)
    return layer >= checkpoint:count("max_window_layers", 28)
  end)

  return nn.decoder(checkpoint, function(at, layer)
    return nn.block({
      attention_norm = nn.rms_norm(checkpoint, at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", {
        query_norm = nn.rms_norm(checkpoint, at .. "self_attn.q_norm", one_head),
        key_norm = nn.rms_norm(checkpoint, at .. "self_attn.k_norm", one_head),
        rope = rope,
        window = window_of(layer),
        bias = checkpoint:flag("attention_bias", false),
      }),
      mlp_norm = nn.rms_norm(checkpoint, at .. "post_attention_layernorm"),
      mlp = nn.gated_mlp(checkpoint, at .. "mlp", { activation = activation }),
    })
  end, { rope = rope })
end

return qwen3
