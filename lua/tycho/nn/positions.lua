-- What attention knows of positions: rotary embeddings, and sliding windows.
local arguments = require("tycho.nn.arguments")
local checks = require("tycho.checks")
local rope_settings = require("tycho.models.rope")
local tycho = require("tycho")

local positions = {}

---@class tycho.nn.Rope
---@field rotate tycho.Layer turns {batch, tokens, heads, size} by the pass's positions
---@field scale? number attention must multiply its scores by this
---@field context? integer
---@field recompute_past? integer

---@type tycho.Rule
function positions.rope_rule(value)
  local is_rope = type(value) == "table" and type(rawget(value, "rotate")) == "function"
  return is_rope and type(rawget(value, "scale") or 1) == "number", "a result of nn.rope"
end

--- LongRoPE has other frequencies for a sequence that is longer than `original`, and the device decides which apply.
--- Several sequences take a step for each set, in which those of the other set stand at position 0 and so do not turn.
---@param short tycho.DeviceArray
---@param long tycho.DeviceArray
---@param original integer
---@return tycho.Layer
local function switching_rotation(short, long, original)
  local function plan(pass)
    local totals = pass.totals or pass.positions:max({ axis = 1, keepdims = true }) + 1
    local is_long = totals:gt(original)
    if is_long.size == 1 then
      return { { frequencies = tycho.where(is_long:reshape({ 1 }), long, short) } }
    end
    return {
      { frequencies = short, positions = tycho.where(is_long, 0, pass.positions) },
      { frequencies = long, positions = tycho.where(is_long, pass.positions, 0) },
    }
  end
  return function(x, pass)
    for _, step in ipairs(pass:once(plan)) do
      x = x:rope(step.positions or pass.positions, { frequencies = step.frequencies })
    end
    return x
  end
end

---@param rotate tycho.Layer
---@param width integer how many elements of a head it turns
---@param factor number
---@return tycho.Layer
local function scaled_rotation(rotate, width, factor)
  return function(x, pass)
    x = rotate(x, pass)
    local turned = x:slice(-1, 0, width)
    turned:mul(factor, { out = turned })
    return x
  end
end

---@class tycho.nn.RopeOptions
---@field head_size? integer
---@field parameters? table in place of those of config.json
---@field theta? number where the parameters have no `rope_theta`
---@field partial? number where they have no `partial_rotary_factor`. Without it that setting is refused

local ROPE_OPTIONS = {
  head_size = arguments.size,
  parameters = function(value)
    local metatable = getmetatable(value)
    return type(value) == "table" and not (type(metatable) == "table" and rawget(metatable, "__index")), "a plain table"
  end,
  partial = checks.amount,
  theta = checks.amount,
}

---@param checkpoint tycho.Checkpoint
---@param options? tycho.nn.RopeOptions
---@return tycho.nn.Rope
function positions.rope(checkpoint, options, ...)
  checks.no_more("rope", 2, ...)
  arguments.checkpoint("rope", checkpoint)
  options = checks.options("rope", options, ROPE_OPTIONS)
  local head_size = options.head_size or checkpoint:head_size()
  local form = rope_settings.read(checkpoint, head_size, options)
  local terms = { frequencies = tycho.array(form.frequencies) }
  local rope = { context = rope_settings.context(checkpoint, options) }
  if form.long_frequencies then
    rope.rotate = switching_rotation(terms.frequencies, tycho.array(form.long_frequencies), form.original)
    rope.recompute_past = form.original
  else
    function rope.rotate(x, pass)
      return x:rope(pass.positions, terms)
    end
  end
  -- The factor is on the elements that turn, in both queries and keys. If all turn, it needs no step of its own.
  if form.factor ~= 1 and 2 * #form.frequencies == head_size then
    rope.scale = form.factor ^ 2
  elseif form.factor ~= 1 then
    rope.rotate = scaled_rotation(rope.rotate, 2 * #form.frequencies, form.factor)
  end
  return rope
end

---@type tycho.Rule
local function flag_or_function(value)
  return type(value) == "boolean" or type(value) == "function", "true, false or a function"
end

--- A function from a layer's number to its `sliding_window`, or nil if it sees all keys; then to its layer type.
---@param checkpoint tycho.Checkpoint
---@param slides boolean|fun(layer: integer): any which layers have the window. `layer_types` overrules a function, and
--- must agree with a boolean
---@return fun(layer: integer): integer?, string
function positions.windows(checkpoint, slides, ...)
  checks.no_more("windows", 2, ...)
  arguments.checkpoint("windows", checkpoint)
  checks.value("windows", "slides", slides, flag_or_function)
  local kinds, count = checkpoint:list("layer_types"), checkpoint:size("num_hidden_layers")
  for _, kind in ipairs(kinds) do
    local is_known = kind == "full_attention" or kind == "sliding_attention"
    local disagrees = type(slides) == "boolean" and slides ~= (kind == "sliding_attention")
    checkpoint:refuse(("'%s' among the layer_types"):format(kind), not is_known or disagrees)
  end
  if #kinds > 0 and #kinds < count then
    checkpoint:fail("io", "layer_types in config.json has %d entries, but there are %d layers", #kinds, count)
  end
  checkpoint:refuse("attention_chunk_size", checkpoint:is_set("attention_chunk_size"))
  return function(layer)
    local has_window = kinds[layer + 1] == "sliding_attention"
    if #kinds == 0 then
      has_window = slides == true or slides and slides(layer)
    end
    if not has_window then
      return nil, "full_attention"
    end
    return math.min(checkpoint:setting("sliding_window", checks.integer(1)), 2 ^ 31 - 1), "sliding_attention"
  end
end

return positions
