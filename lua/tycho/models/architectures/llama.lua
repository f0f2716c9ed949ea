-- Llama: rotary positions, RMSNorm, grouped KV heads and a gated MLP.
local tycho = require("tycho")

local DEFAULTS = {
  hidden_size = 4096,
  intermediate_size = 11008,
  max_position_embeddings = 2048,
  num_attention_heads = 32,
  num_hidden_layers = 32,
  vocab_size = 32000,
}

---@param checkpoint tycho.Checkpoint
---@param biased? { qkv?: boolean, out?: boolean, mlp?: boolean } default: as config.json says
---@param layer_type? string for `refuse_windows`
---@return tycho.Network
local function llama(checkpoint, biased, layer_type)
  checkpoint:set_defaults(DEFAULTS)
  local hidden, inner = checkpoint:size("hidden_size"), checkpoint:size("intermediate_size")
  local heads = checkpoint:size("num_attention_heads")
  local kv_heads = checkpoint:size("num_key_value_heads", heads)
  local head_size = checkpoint:size("head_dim", math.floor(hidden / heads))
  local eps = checkpoint:epsilon("rms_norm_eps", 1e-6)
  local activation = checkpoint:activation("hidden_act", "silu")
  local frequencies, context = checkpoint:rope_frequencies(head_size), checkpoint:rope_context()
  checkpoint:refuse_windows(context, layer_type)
  local attention_bias = checkpoint:flag("attention_bias", false)
  biased = biased or { qkv = attention_bias, out = attention_bias, mlp = checkpoint:flag("mlp_bias", false) }

  local root = checkpoint:has("norm.weight") and "" or "model."
  local shape, tied = { checkpoint:size("vocab_size"), hidden }, checkpoint:flag("tie_word_embeddings", false)
  local tokens, head = checkpoint:embeddings(root .. "embed_tokens.weight", shape, tied)

  local function rms_norm(name)
    local weight = checkpoint:tensor(name .. ".weight", { hidden })
    return function(x)
      return x:rms_norm(weight, { eps = eps })
    end
  end

  local function attention(at)
    local norm, width = rms_norm(at .. "input_layernorm"), heads * head_size
    local qkv = checkpoint:linear(hidden, {
      { at .. "self_attn.q_proj", width },
      { at .. "self_attn.k_proj", kv_heads * head_size },
      { at .. "self_attn.v_proj", kv_heads * head_size },
    }, { bias = biased.qkv })
    local project = checkpoint:linear(width, { { at .. "self_attn.o_proj", hidden } }, { bias = biased.out })
    return function(x, pass)
      local y = qkv(norm(x)):reshape({ x:dim(0), x:dim(1), -1, head_size })
      local qk = y:slice(2, 0, -kv_heads):rope(pass.positions, { frequencies = frequencies })
      return project(pass:attend(qk:slice(2, 0, heads), qk:slice(2, heads), y:slice(2, -kv_heads)))
    end
  end

  local function mlp(at)
    local norm, options = rms_norm(at .. "post_attention_layernorm"), { bias = biased.mlp }
    local gate_up = checkpoint:linear(hidden, {
      { at .. "mlp.gate_proj", inner },
      { at .. "mlp.up_proj", inner },
    }, options)
    local down = checkpoint:linear(inner, { { at .. "mlp.down_proj", hidden } }, options)
    return function(x, pass)
      local y = gate_up(norm(x))
      return down(pass:hook("neurons", activation(y:slice(2, 0, inner)) * y:slice(2, inner)))
    end
  end

  local layers = {}
  for depth = 1, checkpoint:size("num_hidden_layers") do
    local at = ("%slayers.%d."):format(root, depth - 1)
    local attend, feed_forward = attention(at), mlp(at)
    layers[depth] = function(x, pass)
      x = x + pass:hook("attention", tycho.scope(attend, x, pass))
      return x + pass:hook("mlp", tycho.scope(feed_forward, x, pass))
    end
  end

  return {
    embed = function(ids)
      return tokens:take(ids)
    end,
    layers = layers,
    norm = rms_norm(root .. "norm"),
    head = head,
    kv_heads = kv_heads,
    head_size = head_size,
    context = context,
  }
end

return llama
