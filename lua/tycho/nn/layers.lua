-- Linear layers and norms.
local arguments = require("tycho.nn.arguments")
local checks = require("tycho.checks")

local layers = {}

---@param checkpoint tycho.Checkpoint
---@param name string without ".weight"
---@param inputs integer
---@param outputs integer
---@param options? { bias?: boolean, transposed?: boolean }
---@return tycho.Transform
function layers.linear(checkpoint, name, inputs, outputs, options, ...)
  checks.no_more("linear", 5, ...)
  arguments.checkpoint("linear", checkpoint)
  checks.value("linear", "the name", name, checks.string)
  checks.value("linear", "the outputs", outputs, checks.integer(0))
  return checkpoint:linear(inputs, { { name, outputs } }, options)
end

local RMS_OPTIONS = { eps = checks.amount, plus_one = checks.flag, width = arguments.size }

---@param checkpoint tycho.Checkpoint
---@param name string without ".weight"
---@param options? { width?: integer, eps?: number, plus_one?: boolean }
---@return tycho.Transform
function layers.rms_norm(checkpoint, name, options, ...)
  options = arguments.layer("rms_norm", RMS_OPTIONS, checkpoint, name, options, ...)
  local terms = { eps = options.eps or checkpoint:epsilon("rms_norm_eps", 1e-6), plus_one = options.plus_one }
  local weight = checkpoint:tensor(name .. ".weight", { options.width or checkpoint:size("hidden_size") })
  return function(x)
    return x:rms_norm(weight, terms)
  end
end

local LAYER_NORM_OPTIONS = { eps = checks.amount, width = arguments.size }

---@param checkpoint tycho.Checkpoint
---@param name string without ".weight" or ".bias"
---@param options? { width?: integer, eps?: number }
---@return tycho.Transform
function layers.layer_norm(checkpoint, name, options, ...)
  options = arguments.layer("layer_norm", LAYER_NORM_OPTIONS, checkpoint, name, options, ...)
  local terms = { eps = options.eps or checkpoint:epsilon("layer_norm_eps", 1e-5) }
  local shape = { options.width or checkpoint:size("hidden_size") }
  local weight, bias = checkpoint:tensor(name .. ".weight", shape), checkpoint:tensor(name .. ".bias", shape)
  return function(x)
    return x:layer_norm(weight, bias, terms)
  end
end

return layers
