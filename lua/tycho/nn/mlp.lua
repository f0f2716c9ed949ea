-- Feed-forward layers: plain, gated, and a mixture of gated experts.
local arguments = require("tycho.nn.arguments")
local checks = require("tycho.checks")
local joining = require("tycho.models.joining")
local layers = require("tycho.nn.layers")
local tycho = require("tycho")

local mlp = {}

---@class tycho.nn.MlpOptions
---@field hidden? integer
---@field inner? integer
---@field activation? tycho.Transform
---@field up? string default: "up_proj"
---@field down? string default: "down_proj"

---@class tycho.nn.PlainOptions: tycho.nn.MlpOptions
---@field bias? boolean
---@field transposed? boolean

---@class tycho.nn.GatedOptions: tycho.nn.PlainOptions
---@field gate? string default: "gate_proj"
---@field gate_up? string the one layer that stands for both, with the gate's rows first

---@class tycho.nn.ExpertOptions: tycho.nn.MlpOptions
---@field gate? string default: "gate_proj"
---@field router? string default: "gate"
---@field count? integer
---@field top? integer
---@field normalize? boolean default: true

---@param rules table<string, tycho.Rule>
---@return table<string, tycho.Rule> rules with those of every feed-forward layer
local function with_shared(rules)
  rules.hidden, rules.inner, rules.activation = arguments.size, arguments.size, checks.callback
  rules.up, rules.down = checks.string, checks.string
  return rules
end

local PLAIN_OPTIONS = with_shared({ bias = checks.flag, transposed = checks.flag })
local GATED_OPTIONS =
  with_shared({ bias = checks.flag, gate = checks.string, gate_up = checks.string, transposed = checks.flag })
local EXPERT_OPTIONS = with_shared({
  count = arguments.size,
  gate = checks.string,
  normalize = checks.flag,
  router = checks.string,
  top = arguments.size,
})

---@param checkpoint tycho.Checkpoint
---@param options tycho.nn.MlpOptions
---@return integer hidden
---@return integer inner
---@return tycho.Transform activation
local function settings_of(checkpoint, options)
  return options.hidden or checkpoint:size("hidden_size"),
    options.inner or checkpoint:size("intermediate_size"),
    options.activation or checkpoint:activation("hidden_act", "silu")
end

---@param activation tycho.Transform
---@param both tycho.DeviceArray the gate's outputs, then as many others
---@return tycho.DeviceArray
local function gate_by_steps(activation, both)
  local inner = both:dim(-1) / 2
  return activation(both:slice(-1, 0, inner)) * both:slice(-1, inner)
end

-- A long prompt is not captured, and its gate would be two passes over the largest array of a layer.
local FUSED_GATES, WORTH_FUSING = {}, 2 ^ 22
for _, activation in ipairs({ tycho.silu, tycho.gelu, tycho.gelu_tanh }) do
  FUSED_GATES[activation] = tycho.compile(function(both)
    return gate_by_steps(activation, both)
  end)
end

---@param activation tycho.Transform
---@param both tycho.DeviceArray
---@return tycho.DeviceArray
local function gate(activation, both)
  local fused = both.size >= WORTH_FUSING and FUSED_GATES[activation]
  return fused and fused(both) or gate_by_steps(activation, both)
end

--- `down(activation(up(x)))`
---@param checkpoint tycho.Checkpoint
---@param name string
---@param options? tycho.nn.PlainOptions
---@return tycho.Layer
function mlp.plain(checkpoint, name, options, ...)
  options = arguments.layer("mlp", PLAIN_OPTIONS, checkpoint, name, options, ...)
  local at, hidden, inner, activation = name .. ".", settings_of(checkpoint, options)
  local terms = { bias = options.bias, transposed = options.transposed }
  local up = layers.linear(checkpoint, at .. (options.up or "up_proj"), hidden, inner, terms)
  local down = layers.linear(checkpoint, at .. (options.down or "down_proj"), inner, hidden, terms)
  return function(x, pass)
    return down(pass:hook("neurons", activation(up(pass:hook("mlp_input", x)))))
  end
end

--- `down(activation(gate(x)) * up(x))`
---@param checkpoint tycho.Checkpoint
---@param name string
---@param options? tycho.nn.GatedOptions
---@return tycho.Layer
function mlp.gated(checkpoint, name, options, ...)
  options = arguments.layer("gated_mlp", GATED_OPTIONS, checkpoint, name, options, ...)
  local at, hidden, inner, activation = name .. ".", settings_of(checkpoint, options)
  local terms = { bias = options.bias, transposed = options.transposed }
  local parts = options.gate_up and { { at .. options.gate_up, 2 * inner } }
    or { { at .. (options.gate or "gate_proj"), inner }, { at .. (options.up or "up_proj"), inner } }
  local gate_up = checkpoint:linear(hidden, parts, terms)
  local down = layers.linear(checkpoint, at .. (options.down or "down_proj"), inner, hidden, terms)
  return function(x, pass)
    return down(pass:hook("neurons", gate(activation, gate_up(pass:hook("mlp_input", x)))))
  end
end

--- The product with the chosen experts' matrices. A file has those as one array {count, outputs, inputs}, or has each
--- expert's layers.
---@param checkpoint tycho.Checkpoint
---@param at string
---@param stacked string the tensor's name in the first case
---@param names string[] those of an expert's layers in the second
---@param shape integer[]
---@return fun(x: tycho.DeviceArray, chosen: tycho.DeviceArray, scales?: tycho.DeviceArray): tycho.DeviceArray
local function indexed_linear(checkpoint, at, stacked, names, shape)
  local weights, orders
  if checkpoint:has(at .. stacked) then
    weights = checkpoint:take(at .. stacked, shape, "linear")
  else
    local parts = {}
    for expert = 0, shape[1] - 1 do
      for _, name in ipairs(names) do
        parts[#parts + 1] = { ("%s%d.%s"):format(at, expert, name), shape[2] / #names }
      end
    end
    weights, orders = checkpoint:logged(joining.stack, parts, shape)
  end
  return function(x, chosen, scales)
    if orders then
      x = (x.ndim > chosen.ndim and x or x:expand_dims(-2)):take_along_axis(orders:take(chosen))
    end
    return x:linear_indexed(weights, chosen, { scales = scales })
  end
end

--- A router picks `top` of `count` gated MLPs for each token. The choice stays on the device, and only the chosen
--- weights are read.
---@param checkpoint tycho.Checkpoint
---@param name string
---@param options? tycho.nn.ExpertOptions
---@return tycho.Layer
function mlp.experts(checkpoint, name, options, ...)
  options = arguments.layer("experts", EXPERT_OPTIONS, checkpoint, name, options, ...)
  local at, hidden, inner, activation = name .. ".experts.", settings_of(checkpoint, options)
  local count = options.count or checkpoint:size("num_local_experts")
  local top = options.top or checkpoint:size("num_experts_per_tok")
  if top > count then
    checkpoint:fail("io", "each token is to go through %d experts, but there are %d", top, count)
  end
  local router = checkpoint:tensor(("%s.%s.weight"):format(name, options.router or "gate"), { count, hidden })
  local first_layers = { options.gate or "gate_proj", options.up or "up_proj" }
  local gate_up = indexed_linear(checkpoint, at, "gate_up_proj", first_layers, { count, 2 * inner, hidden })
  local down = indexed_linear(checkpoint, at, "down_proj", { options.down or "down_proj" }, { count, hidden, inner })

  -- The softmax of the largest logits equals their probabilities over the sum of those.
  local function route(logits)
    if options.normalize == false then
      return logits:softmax():topk(top)
    end
    local largest, chosen = logits:topk(top)
    return largest:softmax(), chosen
  end

  return function(x, pass)
    x = pass:hook("mlp_input", x)
    local scales, chosen = route(pass:hook("router", x:linear(router, nil, { out_dtype = "float32" })))
    local neurons = pass:hook("neurons", gate(activation, gate_up(x, chosen)))
    return down(neurons, chosen, scales)
  end
end

return mlp
