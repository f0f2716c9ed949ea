-- Llama: rotary positions, RMSNorm, grouped KV heads and a gated MLP.
local nn = require("tycho.nn")

local DEFAULTS = {
  hidden_size = 4096,
  intermediate_size = 11008,
  max_position_embeddings = 2048,
  num_attention_heads = 32,
  num_hidden_layers = 32,
  vocab_size = 32000,
}

---@type tycho.Architecture
local function llama(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local rope = nn.rope(checkpoint)
  local attention = { rope = rope, bias = checkpoint:flag("attention_bias", false) }
  local mlp = { activation = checkpoint:activation("hidden_act", "silu"), bias = checkpoint:flag("mlp_bias", false) }
  checkpoint:refuse_windows(rope.context)

  return nn.decoder(checkpoint, function(at)
    return nn.block({
      attention_norm = nn.rms_norm(checkpoint, at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", attention),
      mlp_norm = nn.rms_norm(checkpoint, at .. "post_attention_layernorm"),
      mlp = nn.gated_mlp(checkpoint, at .. "mlp", mlp),
    })
  end, { rope = rope })
end

return llama
