-- A transformer's residual block, and the network around a stack of them whose tensors are named as in Llama.
local arguments = require("tycho.nn.arguments")
local attention = require("tycho.nn.attention")
local checks = require("tycho.checks")
local layers = require("tycho.nn.layers")
local positions = require("tycho.nn.positions")
local tycho = require("tycho")

local decoder = {}

---@class tycho.nn.BlockParts
---@field attention_norm tycho.Transform
---@field attention tycho.Layer
---@field attention_output_norm? tycho.Transform
---@field mlp_norm tycho.Transform
---@field mlp tycho.Layer
---@field mlp_output_norm? tycho.Transform
---@field parallel? boolean the MLP takes the block's input, as attention does

local PARTS = {
  attention = checks.callback,
  attention_norm = checks.callback,
  attention_output_norm = checks.callback,
  mlp = checks.callback,
  mlp_norm = checks.callback,
  mlp_output_norm = checks.callback,
  parallel = checks.flag,
}

--- What attention or the MLP adds to the residual. Its temporaries are freed before the other one runs.
---@param parts tycho.nn.BlockParts
---@param name "attention"|"mlp"
---@return tycho.Layer
local function branch(parts, name)
  local layer = checks.value("block", name, parts[name], checks.callback)
  local norm = checks.value("block", name .. "_norm", parts[name .. "_norm"], checks.callback)
  local output_norm = parts[name .. "_output_norm"]
  local function run(x, pass)
    local y = layer(norm(x), pass)
    return output_norm and output_norm(y) or y
  end
  return function(x, pass)
    return pass:hook(name, tycho.scope(run, x, pass))
  end
end

---@param parts tycho.nn.BlockParts
---@return tycho.Layer
function decoder.block(parts, ...)
  checks.no_more("block", 1, ...)
  parts = checks.options("block", parts, PARTS)
  local attend, feed_forward = branch(parts, "attention"), branch(parts, "mlp")
  return function(x, pass)
    local attended = x + attend(x, pass)
    return attended + feed_forward(parts.parallel and x or attended, pass)
  end
end

---@class tycho.nn.DecoderOptions
---@field rope? tycho.nn.Rope gives the context
---@field context? integer
---@field norm? fun(name: string): tycho.Transform makes the last norm; default: `nn.rms_norm`
---@field root? string what the tensors' names begin with; default: "model.", or nothing
---@field head? string default: "lm_head.weight"
---@field tied? boolean default: `tie_word_embeddings`
---@field embedding_scale? number
---@field softcap? number of the logits

local OPTIONS = {
  context = arguments.size,
  embedding_scale = checks.amount,
  head = checks.string,
  norm = checks.callback,
  root = checks.string,
  rope = positions.rope_rule,
  softcap = checks.amount,
  tied = checks.flag,
}

---@param network tycho.Network whose head is a matrix
---@param softcap number
local function cap_logits(network, softcap)
  local matrix = network.head --[[@as tycho.DeviceArray]]
  network.vocabulary, network.hidden_size = matrix:dim(0), matrix:dim(1)
  function network.head(x)
    local logits = x:linear(matrix, nil, { out_dtype = "float32" })
    local terms = { out = logits } -- in place, since a long prompt's logits can be the largest array of all
    logits:div(softcap, terms):tanh(terms):mul(softcap, terms)
    return logits
  end
end

---@param checkpoint tycho.Checkpoint
---@param make_layer fun(at: string, layer: integer): tycho.Layer gets a prefix such as "model.layers.0."
---@param options? tycho.nn.DecoderOptions
---@return tycho.Network
function decoder.new(checkpoint, make_layer, options, ...)
  checks.no_more("decoder", 3, ...)
  arguments.checkpoint("decoder", checkpoint)
  options = checks.options("decoder", options, OPTIONS)
  checks.value("decoder", "make_layer", make_layer, checks.callback)
  local sizes, rope, scale = attention.sizes(checkpoint), options.rope or {}, options.embedding_scale
  local network = {
    layers = {},
    kv_heads = sizes.kv_heads,
    head_size = sizes.head_size,
    context = options.context or rope.context or checkpoint:size("max_position_embeddings"),
    recompute_past = rope.recompute_past,
  }
  local root, tied = options.root or checkpoint:has("norm.weight") and "" or "model.", options.tied
  if tied == nil then
    tied = checkpoint:flag("tie_word_embeddings", false)
  end
  local shape = { checkpoint:size("vocab_size"), sizes.hidden }
  local tokens, head = checkpoint:embeddings(root .. "embed_tokens.weight", shape, tied, options.head)
  function network.embed(ids)
    return scale and tokens:take(ids) * scale or tokens:take(ids)
  end
  for layer = 0, checkpoint:size("num_hidden_layers") - 1 do
    local made = make_layer(("%slayers.%d."):format(root, layer), layer)
    network.layers[layer + 1] = checks.value("decoder", "the result of make_layer", made, checks.callback)
  end
  network.norm = options.norm and options.norm(root .. "norm") or layers.rms_norm(checkpoint, root .. "norm")
  network.head = head
  if options.softcap then
    cap_logits(network, options.softcap)
  end
  return network
end

return decoder
