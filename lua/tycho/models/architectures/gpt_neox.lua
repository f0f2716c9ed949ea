-- GPT-NeoX and Pythia: attention and the MLP run side by side, and RoPE turns a part of each head.
local nn = require("tycho.nn")

local DEFAULTS = {
  hidden_size = 6144,
  intermediate_size = 24576,
  max_position_embeddings = 2048,
  num_attention_heads = 64,
  num_hidden_layers = 44,
  vocab_size = 50432,
}

---@type tycho.Architecture
local function gpt_neox(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local hidden, heads = checkpoint:size("hidden_size"), checkpoint:size("num_attention_heads")
  checkpoint:refuse("a num_attention_heads that does not divide hidden_size", hidden % heads ~= 0)
  local rope = nn.rope(checkpoint, {
    head_size = hidden / heads,
    theta = checkpoint:number("rotary_emb_base", 1e4),
    partial = checkpoint:number("rotary_pct", 0.25),
  })
  checkpoint:refuse_windows(rope.context)
  local attention = {
    kv_heads = heads,
    head_size = hidden / heads,
    qkv = "query_key_value",
    by_head = true,
    output = "dense",
    bias = checkpoint:flag("attention_bias", true),
    rope = rope,
  }
  local activation = checkpoint:activation("hidden_act", "gelu")
  local mlp = { up = "dense_h_to_4h", down = "dense_4h_to_h", bias = true, activation = activation }

  local root = checkpoint:has("final_layer_norm.weight") and "" or "gpt_neox."
  local shape, tied = { checkpoint:size("vocab_size"), hidden }, checkpoint:flag("tie_word_embeddings", false)
  local head_name = checkpoint:has("lm_head.weight") and "lm_head.weight" or "embed_out.weight"
  local tokens, head = checkpoint:embeddings(root .. "embed_in.weight", shape, tied, head_name)

  local layers = {}
  for layer = 0, checkpoint:size("num_hidden_layers") - 1 do
    local at = ("%slayers.%d."):format(root, layer)
    layers[layer + 1] = nn.block({
      attention_norm = nn.layer_norm(checkpoint, at .. "input_layernorm"),
      attention = nn.attention(checkpoint, at .. "attention", attention),
      mlp_norm = nn.layer_norm(checkpoint, at .. "post_attention_layernorm"),
      mlp = nn.mlp(checkpoint, at .. "mlp", mlp),
      parallel = checkpoint:flag("use_parallel_residual", true),
    })
  end

  return {
    embed = function(ids)
      return tokens:take(ids)
    end,
    layers = layers,
    norm = nn.layer_norm(checkpoint, root .. "final_layer_norm"),
    head = head,
    kv_heads = heads,
    head_size = hidden / heads,
    context = rope.context,
    recompute_past = rope.recompute_past,
  }
end

return gpt_neox
