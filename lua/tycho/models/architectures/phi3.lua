-- Phi-3 and Phi-4: Llama with joined projections. RoPE may turn only a part of each head, and may be LongRoPE.
local nn = require("tycho.nn")

local DEFAULTS = {
  hidden_size = 3072,
  intermediate_size = 8192,
  max_position_embeddings = 4096,
  num_attention_heads = 32,
  num_hidden_layers = 32,
  original_max_position_embeddings = 4096,
  rms_norm_eps = 1e-5,
  vocab_size = 32064,
}

---@type tycho.Architecture
local function phi3(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local rope = nn.rope(checkpoint, { partial = checkpoint:number("partial_rotary_factor", 1) })
  local window_of = nn.windows(checkpoint, checkpoint:is_set("sliding_window"))
  local mlp = { gate_up = "gate_up_proj", activation = checkpoint:activation("hidden_act", "silu") }

  return nn.decoder(checkpoint, function(at, layer)
    local attention = { qkv = "qkv_proj", rope = rope, window = window_of(layer) }
    return nn.block({
      attention_norm = nn.rms_norm(checkpoint, at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", attention),
      mlp_norm = nn.rms_norm(checkpoint, at .. "post_attention_layernorm"),
      mlp = nn.gated_mlp(checkpoint, at .. "mlp", mlp),
    })
  end, { rope = rope })
end

return phi3
