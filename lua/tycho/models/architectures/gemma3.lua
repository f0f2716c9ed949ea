-- Gemma 3's text model: Gemma 2 with norms on queries and keys in place of the caps, and five local layers to each
-- global one. The two kinds have their own RoPE.
local next = require("tycho.next")
local nn = require("tycho.nn")
local pairs = require("tycho.pairs")

local DEFAULTS = {
  head_dim = 256,
  hidden_size = 2304,
  intermediate_size = 9216,
  max_position_embeddings = 131072,
  num_attention_heads = 8,
  num_hidden_layers = 26,
  num_key_value_heads = 4,
  sliding_window = 4096,
  vocab_size = 262208,
}

--- Where the text model lies, as options of `nn.decoder`. A multimodal checkpoint's other tensors are for images.
---@param checkpoint tycho.Checkpoint
---@return tycho.nn.DecoderOptions
local function find_text_model(checkpoint)
  local tied = checkpoint:flag("tie_word_embeddings", true)
  if checkpoint.config.model_type ~= "gemma3" then
    local cap = "final_logit_softcapping"
    return { tied = tied, softcap = checkpoint:is_set(cap) and checkpoint:number(cap) or nil }
  end
  checkpoint:select_part("text_config", "language_model.")
  if checkpoint:has("model.language_model.norm.weight") then
    return { tied = tied, root = "model.language_model." }
  end
  return { tied = tied, root = "language_model.model.", head = "language_model.lm_head.weight" }
end

--- Older files give the global layers' scaling as `rope_scaling`, and each kind's theta at the top level.
---@param checkpoint tycho.Checkpoint
---@return table<string, tycho.nn.Rope> ropes by layer type
local function ropes_of(checkpoint)
  local by_type, scaling = checkpoint:object("rope_parameters"), checkpoint:object("rope_scaling")
  for _, parameters in pairs(by_type) do
    checkpoint:refuse("a rope_parameters that is not given by layer type", type(parameters) ~= "table")
  end
  return {
    full_attention = nn.rope(checkpoint, {
      parameters = next(scaling) and scaling or by_type.full_attention or {},
      theta = (by_type.full_attention or {}).rope_theta or checkpoint:number("rope_theta", 1e6),
    }),
    sliding_attention = nn.rope(checkpoint, {
      parameters = by_type.sliding_attention or {},
      theta = checkpoint:number("rope_local_base_freq", 1e4),
    }),
  }
end

---@type tycho.Architecture
local function gemma3(checkpoint)
  local options = find_text_model(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  checkpoint:refuse("use_bidirectional_attention", checkpoint.config.use_bidirectional_attention)
  local sizes, ropes = nn.sizes(checkpoint), ropes_of(checkpoint)
  local activation = checkpoint:activation("hidden_activation", "gelu_pytorch_tanh")
  local window_of = nn.windows(checkpoint, function(layer)
    return (layer + 1) % checkpoint:size("sliding_window_pattern", 6) ~= 0
  end)

  local function norm(name, width)
    return nn.rms_norm(checkpoint, name, { width = width, plus_one = true })
  end

  options.rope, options.context = ropes.full_attention, checkpoint:size("max_position_embeddings")
  options.norm, options.embedding_scale = norm, math.sqrt(sizes.hidden)
  return nn.decoder(checkpoint, function(at, layer)
    local window, kind = window_of(layer)
    return nn.block({
      attention_norm = norm(at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "self_attn", {
        query_norm = norm(at .. "self_attn.q_norm", sizes.head_size),
        key_norm = norm(at .. "self_attn.k_norm", sizes.head_size),
        rope = ropes[kind],
        window = window,
        scale = checkpoint:number("query_pre_attn_scalar", 256) ^ -0.5,
        bias = checkpoint:flag("attention_bias", false),
      }),
      attention_output_norm = norm(at .. "post_attention_layernorm"),
      mlp_norm = norm(at .. "pre_feedforward_layernorm"),
      mlp = nn.gated_mlp(checkpoint, at .. "mlp", { activation = activation }),
      mlp_output_norm = norm(at .. "post_feedforward_layernorm"),
    })
  end, options)
end

return gemma3
