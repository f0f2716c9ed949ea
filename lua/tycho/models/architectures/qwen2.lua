-- Qwen2: Llama with a bias on the queries, keys and values. Its later layers may have a sliding window.
local nn = require("tycho.nn")

local DEFAULTS = {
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
local function qwen2(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local rope, activation = nn.rope(checkpoint), checkpoint:activation("hidden_act", "silu")
  local has_window = checkpoint:flag("use_sliding_window", false) and checkpoint:is_set("sliding_window")
  local window_of = nn.windows(checkpoint, has_window and function(layer)
    return layer >= checkpoint:count("max_window_layers", 28)
  end)

  return nn.decoder(checkpoint, function(at, layer)
    local attention = { rope = rope, window = window_of(layer), bias = true, output_bias = false }
    return nn.block({
      attention_norm = nn.rms_norm(checkpoint, at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", attention),
      mlp_norm = nn.rms_norm(checkpoint, at .. "post_attention_layernorm"),
      mlp = nn.gated_mlp(checkpoint, at .. "mlp", { activation = activation }),
    })
  end, { rope = rope })
end

return qwen2
