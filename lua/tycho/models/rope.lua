-- From the RoPE settings of config.json, in either spelling, to frequencies and the length of the context.
local checks = require("tycho.checks")
local tycho = require("tycho")

local rope = {}

---@alias tycho.NumberReader fun(key: string, default?: number): number

--- By `rope_type`, what gives the factor on a frequency.
---@type table<string, fun(number: tycho.NumberReader, original: integer): fun(frequency: number): number>
local SCALINGS = {}

function SCALINGS.default()
  return function()
    return 1
  end
end

-- Dynamic NTK scaling begins only past max_position_embeddings, which is where the context ends.
SCALINGS.dynamic = SCALINGS.default

function SCALINGS.linear(number)
  local factor = number("factor")
  return function()
    return 1 / factor
  end
end

-- Pairs that turn often within the original context stay as they are, those that turn seldom are slowed by the whole
-- factor, and those in between by a part of it.
function SCALINGS.llama3(number, original)
  local factor, low, high = number("factor"), number("low_freq_factor"), number("high_freq_factor")
  return function(frequency)
    local turns = original * frequency / (2 * math.pi)
    local kept = turns >= high and 1 or turns <= low and 0 or (turns - low) / (high - low)
    return kept + (1 - kept) / factor
  end
end

-- The settings that may also stand at the top level of config.json.
local TOP_LEVEL = { partial_rotary_factor = true, rope_theta = true }

local ORIGINAL = "original_max_position_embeddings"

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and type(next(value)) == "string"
end

---@param a table
---@param b table
---@return boolean
local function is_within(a, b)
  for key, value in pairs(a) do
    if b[key] ~= value then
      return false
    end
  end
  return true
end

--- Of settings that are given for each layer type, those that all of `layer_types` share. Nil for ordinary settings.
---@param checkpoint tycho.Checkpoint
---@param settings table
---@return table?
local function shared_by_layers(checkpoint, settings)
  local nested, flat = 0, 0
  for _, value in pairs(settings) do
    nested, flat = nested + (is_object(value) and 1 or 0), flat + (is_object(value) and 0 or 1)
  end
  if nested == 0 then
    return nil
  end
  local kinds = checkpoint:setting("layer_types", checks.table, {})
  checkpoint:refuse("RoPE with settings for each layer type beside general ones", flat > 0)
  checkpoint:refuse("RoPE with settings for each layer type but no layer_types", #kinds == 0)
  local first = settings[kinds[1]]
  for _, kind in ipairs(kinds) do
    local own = settings[kind]
    checkpoint:refuse(("RoPE without settings for the layer type '%s'"):format(kind), not own)
    local is_shared = is_within(own, first) and is_within(first, own)
    checkpoint:refuse(("RoPE with its own settings for the layer type '%s'"):format(kind), not is_shared)
  end
  return first
end

--- Finds the settings as transformers does, and refuses those that are not implemented.
---@param checkpoint tycho.Checkpoint
---@return string kind
---@return tycho.NumberReader number
---@return integer original the context before scaling
local function read_settings(checkpoint)
  local config, positions = checkpoint.config, checkpoint:size("max_position_embeddings")
  local settings = checkpoint:setting("rope_scaling", checks.table, {})
  settings = next(settings) and settings or checkpoint:setting("rope_parameters", checks.table, {})
  local shared = shared_by_layers(checkpoint, settings)
  settings = shared or settings
  local function number(key, default)
    return checkpoint:setting(key, checkpoint.above_zero, TOP_LEVEL[key] and config[key] or default, settings)
  end
  local kind = settings.rope_type or settings.type or "default"
  checkpoint:refuse(("the RoPE type '%s'"):format(kind), not SCALINGS[kind])
  checkpoint:refuse("partial_rotary_factor", number("partial_rotary_factor", 1) ~= 1)
  checkpoint:refuse("rope_interleaved", config.rope_interleaved)
  -- For this setting alone the top level wins, except over the settings of a layer type.
  return kind, number, config[ORIGINAL] and not shared and checkpoint:number(ORIGINAL) or number(ORIGINAL, positions)
end

--- Scaling stretches the original context by its factor. A `max_position_embeddings` that differs from the original
--- has taken that into account.
---@param checkpoint tycho.Checkpoint
---@return integer
function rope.context(checkpoint)
  local kind, number, original = read_settings(checkpoint)
  local positions = checkpoint:size("max_position_embeddings")
  if SCALINGS[kind] == SCALINGS.default or positions ~= original then
    return positions
  end
  return math.max(positions, math.min(math.floor(positions * number("factor")), 2 ^ 31 - 1))
end

--- The `frequencies` of `tycho.rope` for heads of that size.
---@param checkpoint tycho.Checkpoint
---@param head_size integer
---@return tycho.DeviceArray
function rope.frequencies(checkpoint, head_size)
  local kind, number, original = read_settings(checkpoint)
  checkpoint:refuse("a head size that is odd or above 256", head_size % 2 ~= 0 or head_size > 256)
  local theta, scaling = number("rope_theta", 10000), SCALINGS[kind](number, original)
  local frequencies = {}
  for pair = 0, head_size / 2 - 1 do
    local frequency = theta ^ (-2 * pair / head_size)
    frequencies[pair + 1] = frequency * scaling(frequency)
  end
  return tycho.array(frequencies)
end

return rope
