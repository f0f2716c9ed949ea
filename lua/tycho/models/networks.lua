-- What an architecture must return, and the check of it.
local checks = require("tycho.checks")
local pairs = require("tycho.pairs")

local networks = {}

---@alias tycho.Layer fun(x: tycho.DeviceArray, pass: tycho.Pass): tycho.DeviceArray
---@alias tycho.Transform fun(x: tycho.DeviceArray): tycho.DeviceArray

--- What a model's file makes of a checkpoint. Hidden states are {batch, positions, hidden}.
---@class tycho.Network
---@field embed fun(ids: tycho.DeviceArray, positions: tycho.DeviceArray): tycho.DeviceArray
---@field embed_vectors? fun(x: tycho.DeviceArray, positions: tycho.DeviceArray): tycho.DeviceArray for vectors in
--- place of ids
---@field layers tycho.Layer[]
---@field norm tycho.Transform
---@field head tycho.Weight|tycho.Transform a matrix {vocabulary, hidden}, or what gives the logits
---@field vocabulary? integer with a head that is a function
---@field hidden_size? integer likewise
---@field kv_heads integer|integer[] of all layers, or of each
---@field head_size integer|integer[] likewise
---@field context integer
---@field recompute_past? integer once a sequence is longer than this, what was cached of it no longer holds

---@param rule tycho.Rule
---@return tycho.Rule
local function optional(rule)
  return function(value)
    local right, expectation = rule(value)
    return right or value == nil, expectation
  end
end

---@type tycho.Rule
local function size_or_list(value)
  return type(value) == "table" or checks.integer(1)(value), "an integer, 1 or more, or a list with one for each layer"
end

local FIELDS = {
  context = checks.integer(1),
  embed = checks.callback,
  embed_vectors = optional(checks.callback),
  head = function(value)
    local class = checks.class_of(value)
    local is_matrix = (class == "DeviceArray" or class == "QuantizedArray") and #value.shape == 2
    return is_matrix or type(value) == "function", "a matrix or a function"
  end,
  head_size = size_or_list,
  hidden_size = optional(checks.integer(1)),
  kv_heads = size_or_list,
  layers = checks.table,
  norm = checks.callback,
  recompute_past = optional(checks.integer(1)),
  vocabulary = optional(checks.integer(1)),
}

---@param network any an architecture's result
---@return tycho.Network
function networks.check(network)
  for field in pairs(checks.value("load", "the architecture's result", network, checks.table)) do
    if not FIELDS[field] then
      local message = "the network has the unknown field '%.40s'; its fields are %s"
      checks.fail("argument", "load", message, tostring(field), checks.names(FIELDS))
    end
  end
  for field, rule in pairs(FIELDS) do
    checks.value("load", "the network's " .. field, network[field], rule)
  end
  local layers = #checks.list("load", "the network's layers", network.layers, checks.callback)
  for _, field in ipairs({ "kv_heads", "head_size" }) do
    local list, what = network[field], "the network's " .. field
    if type(list) == "table" and (#checks.list("load", what, list, checks.integer(0)) ~= layers or layers == 0) then
      checks.fail("argument", "load", "%s has %d entries, but there are %d layers", what, #list, layers)
    end
  end
  if type(network.head) == "function" and not (network.vocabulary and network.hidden_size) then
    checks.fail("argument", "load", "a network whose head is a function needs the fields vocabulary and hidden_size")
  end
  return network
end

return networks
