-- `require("tycho.nn")`: the layers that families of models share. Each call takes its tensors from a checkpoint and
-- returns a function. Sizes that it is not given are those of config.json.
local attention = require("tycho.nn.attention")
local decoder = require("tycho.nn.decoder")
local layers = require("tycho.nn.layers")
local mlp = require("tycho.nn.mlp")
local positions = require("tycho.nn.positions")

return {
  attention = attention.new,
  block = decoder.block,
  decoder = decoder.new,
  experts = mlp.experts,
  gated_mlp = mlp.gated,
  layer_norm = layers.layer_norm,
  linear = layers.linear,
  mlp = mlp.plain,
  rms_norm = layers.rms_norm,
  rope = positions.rope,
  sizes = attention.sizes,
  windows = positions.windows,
}
