-- GPT-2: learned positions, LayerNorm, and a bias in every layer.
local nn = require("tycho.nn")

---@type tycho.Architecture
local function gpt2(checkpoint)
  -- transformers also takes these four sizes under Llama's names, which then win.
  local function size(key, alias, default)
    return checkpoint:size(checkpoint.config[alias] ~= nil and alias or key, default)
  end
  local hidden, heads = size("n_embd", "hidden_size", 768), size("n_head", "num_attention_heads", 12)
  local context, depths = size("n_positions", "max_position_embeddings", 1024), size("n_layer", "num_hidden_layers", 12)
  local inner, head_size = checkpoint:size("n_inner", 4 * hidden), hidden / heads
  local norm = { width = hidden, eps = checkpoint:epsilon("layer_norm_epsilon", 1e-5) }
  local activation = checkpoint:activation("activation_function", "gelu_new")
  local scale = checkpoint:flag("scale_attn_weights", true) and head_size ^ -0.5 or 1
  local scale_by_depth = checkpoint:flag("scale_attn_by_inverse_layer_idx", false)
  checkpoint:refuse("add_cross_attention", checkpoint.config.add_cross_attention)
  checkpoint:refuse("an n_head that does not divide n_embd", head_size % 1 ~= 0)
  checkpoint:refuse_windows(context)

  local root = checkpoint:has("wpe.weight") and "" or "transformer."
  local shape, tied = { checkpoint:size("vocab_size", 50257), hidden }, checkpoint:flag("tie_word_embeddings", true)
  local tokens, head = checkpoint:embeddings(root .. "wte.weight", shape, tied)
  local places = checkpoint:tensor(root .. "wpe.weight", { context, hidden })

  local layers = {}
  for depth = 1, depths do
    local at = ("%sh.%d."):format(root, depth - 1)
    layers[depth] = nn.block({
      attention_norm = nn.layer_norm(checkpoint, at .. "ln_1", norm),
      attention = nn.attention(checkpoint, at .. "attn", {
        hidden = hidden,
        heads = heads,
        kv_heads = heads,
        head_size = head_size,
        qkv = "c_attn",
        output = "c_proj",
        bias = true,
        transposed = true,
        scale = scale_by_depth and scale / depth or scale,
      }),
      mlp_norm = nn.layer_norm(checkpoint, at .. "ln_2", norm),
      mlp = nn.mlp(checkpoint, at .. "mlp", {
        hidden = hidden,
        inner = inner,
        activation = activation,
        up = "c_fc",
        down = "c_proj",
        bias = true,
        transposed = true,
      }),
    })
  end

  local function add_places(vectors, positions)
    return vectors + places:take(positions)
  end

  return {
    embed = function(ids, positions)
      return add_places(tokens:take(ids), positions)
    end,
    embed_vectors = add_places,
    layers = layers,
    norm = nn.layer_norm(checkpoint, root .. "ln_f", norm),
    head = head,
    kv_heads = heads,
    head_size = head_size,
    context = context,
  }
end

return gpt2
