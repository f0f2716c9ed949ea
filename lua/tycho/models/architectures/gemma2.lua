-- Gemma 2: a norm before and after each branch, local and global attention by turns, and caps on scores and logits.
local nn = require("tycho.nn")

local DEFAULTS = {
  attn_logit_softcapping = 50,
  final_logit_softcapping = 30,
  head_dim = 256,
  hidden_size = 2304,
  intermediate_size = 9216,
  max_position_embeddings = 8192,
  num_attention_heads = 8,
  num_hidden_layers = 26,
  num_key_value_heads = 4,
  sliding_window = 4096,
  tie_word_embeddings = true,
  vocab_size = 256000,
}

---@type tycho.Architecture
local function gemma2(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  checkpoint:refuse("use_bidirectional_attention", checkpoint.config.use_bidirectional_attention)
  local rope, activation = nn.rope(checkpoint), checkpoint:activation("hidden_activation", "gelu_pytorch_tanh")
  local window_of = nn.windows(checkpoint, function(layer)
    return layer % 2 == 0
  end)

  local function cap(key)
    return checkpoint:is_set(key) and checkpoint:number(key) or nil
  end

  local function norm(name)
    return nn.rms_norm(checkpoint, name, { plus_one = true })
  end

  return nn.decoder(checkpoint, function(at, layer)
    return nn.block({
      attention_norm = norm(at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", {
        rope = rope,
        window = window_of(layer),
        scale = checkpoint:number("query_pre_attn_scalar", 256) ^ -0.5,
        softcap = cap("attn_logit_softcapping"),
        bias = checkpoint:flag("attention_bias", false),
      }),
      attention_output_norm = norm(at .. "post_attention_layernorm"),
      mlp_norm = norm(at .. "pre_feedforward_layernorm"),
      mlp = nn.gated_mlp(checkpoint, at .. "mlp", { activation = activation }),
      mlp_output_norm = norm(at .. "post_feedforward_layernorm"),
    })
  end, {
    rope = rope,
    norm = norm,
    embedding_scale = math.sqrt(checkpoint:size("hidden_size")),
    softcap = cap("final_logit_softcapping"),
  })
end

return gemma2
