-- GPT-2: learned positions, LayerNorm, and a bias in every layer.
local tycho = require("tycho")

---@type tycho.Architecture
local function gpt2(checkpoint)
  -- transformers also takes these four sizes under Llama's names, which then win.
  local function size(key, alias, default)
    return checkpoint:size(checkpoint.config[alias] ~= nil and alias or key, default)
  end
  local hidden, heads = size("n_embd", "hidden_size", 768), size("n_head", "num_attention_heads", 12)
  local context, depths = size("n_positions", "max_position_embeddings", 1024), size("n_layer", "num_hidden_layers", 12)
  local inner, head_size = checkpoint:size("n_inner", 4 * hidden), hidden / heads
  local eps = checkpoint:epsilon("layer_norm_epsilon", 1e-5)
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

  local function layer_norm(name)
    local weight = checkpoint:tensor(name .. ".weight", { hidden })
    local bias = checkpoint:tensor(name .. ".bias", { hidden })
    return function(x)
      return x:layer_norm(weight, bias, { eps = eps })
    end
  end

  local function linear(name, inputs, outputs)
    return checkpoint:linear(inputs, { { name, outputs } }, { bias = true, transposed = true })
  end

  local function attention(at, depth)
    local norm, qkv = layer_norm(at .. "ln_1"), linear(at .. "attn.c_attn", hidden, 3 * hidden)
    local project = linear(at .. "attn.c_proj", hidden, hidden)
    local own_scale = scale_by_depth and scale / depth or scale
    return function(x, pass)
      local y = qkv(norm(x)):reshape({ x:dim(0), x:dim(1), 3, heads, head_size })
      return project(pass:attend(y:select(2, 0), y:select(2, 1), y:select(2, 2), own_scale))
    end
  end

  local function mlp(at)
    local norm, up = layer_norm(at .. "ln_2"), linear(at .. "mlp.c_fc", hidden, inner)
    local down = linear(at .. "mlp.c_proj", inner, hidden)
    return function(x, pass)
      return down(pass:hook("neurons", activation(up(norm(x)))))
    end
  end

  local layers = {}
  for depth = 1, depths do
    local at = ("%sh.%d."):format(root, depth - 1)
    local attend, feed_forward = attention(at, depth), mlp(at)
    layers[depth] = function(x, pass)
      x = x + pass:hook("attention", tycho.scope(attend, x, pass))
      return x + pass:hook("mlp", tycho.scope(feed_forward, x, pass))
    end
  end

  return {
    embed = function(ids, positions)
      return tokens:take(ids) + places:take(positions)
    end,
    layers = layers,
    norm = layer_norm(root .. "ln_f"),
    head = head,
    kv_heads = heads,
    head_size = head_size,
    context = context,
  }
end

return gpt2
