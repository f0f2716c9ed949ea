-- Mistral: Llama with a sliding window.
local nn = require("tycho.nn")

local DEFAULTS = {
  hidden_size = 4096,
  intermediate_size = 14336,
  max_position_embeddings = 131072,
  num_attention_heads = 32,
  num_hidden_layers = 32,
  num_key_value_heads = 8,
  sliding_window = 4096,
  vocab_size = 32000,
}

---@type tycho.Architecture
local function mistral(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local rope, activation = nn.rope(checkpoint), checkpoint:activation("hidden_act", "silu")
  local window_of = nn.windows(checkpoint, function()
    return checkpoint:is_set("sliding_window")
  end)

  return nn.decoder(checkpoint, function(at, layer)
    return nn.block({
      attention_norm = nn.rms_norm(checkpoint, at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", { rope = rope, window = window_of(layer) }),
      mlp_norm = nn.rms_norm(checkpoint, at .. "post_attention_layernorm"),
      mlp = nn.gated_mlp(checkpoint, at .. "mlp", { activation = activation }),
    })
  end, { rope = rope })
end

return mistral
