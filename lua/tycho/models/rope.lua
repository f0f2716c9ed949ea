-- From the RoPE settings of config.json, in either spelling, to frequencies and the length of the context.
local checks = require("tycho.checks")
local next = require("tycho.next")
local pairs = require("tycho.pairs")

local rope = {}

local ORIGINAL = "original_max_position_embeddings"

--- One set of RoPE settings, with checked readers.
---@class tycho.RopeSettings
---@field kind string the `rope_type`
---@field given table
---@field checkpoint tycho.Checkpoint
---@field theta number
---@field original number the context before scaling
---@field positions integer `max_position_embeddings`
local Settings = {}
Settings.__index = Settings

---@param key string
---@param default? number
---@return number
function Settings:number(key, default)
  return self.checkpoint:setting(key, self.checkpoint.above_zero, default, self.given)
end

--- For a setting that transformers also takes as left out if it is 0.
---@param key string
---@return number?
function Settings:nonzero(key)
  local value = self.checkpoint:setting(key, checks.amount, 0, self.given)
  return value > 0 and value or nil
end

--- The `factor` of YaRN and LongRoPE.
---@return number
function Settings:stretch()
  return self:number("factor", self.positions / self.original)
end

---@alias tycho.RopeScaling fun(frequency: number, pair: integer): number the factor on a pair's frequency

--- By `rope_type`. `width` elements of a head turn. The second result is a factor on those, and the third the scaling
--- for sequences that are longer than the original context.
---@type table<string, fun(given: tycho.RopeSettings, width: integer): tycho.RopeScaling, number?, tycho.RopeScaling?>
local SCALINGS = {}

function SCALINGS.default()
  return function()
    return 1
  end
end

-- Dynamic NTK scaling begins only past max_position_embeddings, which is where the context ends.
SCALINGS.dynamic = SCALINGS.default

function SCALINGS.linear(settings)
  local factor = settings:number("factor")
  return function()
    return 1 / factor
  end
end

-- Pairs that turn often within the original context stay as they are, those that turn seldom are slowed by the whole
-- factor, and those in between by a part of it.
function SCALINGS.llama3(settings)
  local factor = settings:number("factor")
  local low, high = settings:number("low_freq_factor"), settings:number("high_freq_factor")
  return function(frequency)
    local turns = settings.original * frequency / (2 * math.pi)
    local kept = turns >= high and 1 or turns <= low and 0 or (turns - low) / (high - low)
    return kept + (1 - kept) / factor
  end
end

-- YaRN blends likewise, but evenly in the pairs' numbers, and also sharpens attention.
function SCALINGS.yarn(settings, width)
  local factor = settings:stretch()
  local function pair_with_turns(turns)
    return width * math.log(settings.original / (turns * 2 * math.pi)) / (2 * math.log(settings.theta))
  end
  local first = pair_with_turns(settings:nonzero("beta_fast") or 32)
  local last = pair_with_turns(settings:nonzero("beta_slow") or 1)
  if settings.checkpoint:setting("truncate", checks.flag, true, settings.given) then
    first, last = math.floor(first), math.ceil(last)
  end
  first, last = math.max(first, 0), math.min(last, width - 1)
  local span = last == first and 0.001 or last - first

  local function sharpening(weight)
    return factor > 1 and 0.1 * weight * math.log(factor) + 1 or 1
  end
  local above, below = settings:nonzero("mscale"), settings:nonzero("mscale_all_dim")
  return function(_, pair)
    local slowed = math.min(math.max((pair - first) / span, 0), 1)
    return 1 - slowed + slowed / factor
  end, settings:number("attention_factor", above and below and sharpening(above) / sharpening(below) or sharpening(1))
end

-- LongRoPE lists each pair's divisor, once for short sequences and once for long ones.
function SCALINGS.longrope(settings, width)
  local count, factor = math.ceil(width / 2), settings:stretch()
  local function listed(key)
    local divisors = settings.checkpoint:setting(key, function(list)
      local is_right = type(list) == "table" and #list == count
      for pair = 1, is_right and count or 0 do
        is_right = is_right and settings.checkpoint.above_zero(list[pair]) == true
      end
      return is_right, ("a list of %d numbers above 0"):format(count)
    end, nil, settings.given)
    return function(_, pair)
      return 1 / divisors[pair + 1]
    end
  end
  local sharpening = factor > 1 and math.sqrt(1 + math.log(factor) / math.log(settings.original)) or 1
  return listed("short_factor"), settings:number("attention_factor", sharpening), listed("long_factor")
end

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
    local other = b[key]
    local are_lists = type(value) == "table" and type(other) == "table"
    if other ~= value and not (are_lists and #value == #other and is_within(value, other)) then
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
  local kinds = checkpoint:list("layer_types")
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
---@param options tycho.nn.RopeOptions
---@return tycho.RopeSettings
local function find_settings(checkpoint, options)
  local general = checkpoint:object("rope_scaling")
  general = next(general) and general or checkpoint:object("rope_parameters")
  local of_layer_type = options.parameters or shared_by_layers(checkpoint, general)
  local given, positions = of_layer_type or general, checkpoint:size("max_position_embeddings")
  local kind = given.rope_type or given.type or "default"
  if kind == "su" or kind == "yarn" and given.long_factor then -- as the first Phi-3 checkpoints call it
    kind = "longrope"
  end
  checkpoint:refuse(("the RoPE type '%s'"):format(kind), not SCALINGS[kind])
  checkpoint:refuse("rope_interleaved", checkpoint.config.rope_interleaved)
  local self = setmetatable({ kind = kind, given = given, checkpoint = checkpoint, positions = positions }, Settings)
  self.theta = self:number("rope_theta", options.theta or checkpoint:number("rope_theta", 10000))
  -- For this setting alone the top level wins, except over the settings of a layer type.
  local is_on_top = checkpoint:is_set(ORIGINAL) and not of_layer_type
  self.original = is_on_top and checkpoint:number(ORIGINAL) or self:number(ORIGINAL, positions)
  return self
end

--- Scaling stretches the original context by its factor. A `max_position_embeddings` that differs from the original
--- has taken that into account, except beside YaRN, which users add to a published file by hand.
---@param checkpoint tycho.Checkpoint
---@param options tycho.nn.RopeOptions
---@return integer
function rope.context(checkpoint, options)
  local settings = find_settings(checkpoint, options)
  local positions, original = settings.positions, settings.original
  if SCALINGS[settings.kind] == SCALINGS.default or positions ~= original and settings.kind ~= "yarn" then
    return positions
  end
  return math.max(positions, math.min(math.floor(original * settings:stretch()), 2 ^ 31 - 1))
end

---@class tycho.RopeForm
---@field kind string
---@field frequencies number[] one for each pair that turns
---@field long_frequencies? number[] in their place, for a sequence that is longer than `original`
---@field original integer
---@field factor number on the elements that turn

---@param checkpoint tycho.Checkpoint
---@param head_size integer
---@param options tycho.nn.RopeOptions
---@return tycho.RopeForm
function rope.read(checkpoint, head_size, options)
  local settings, key = find_settings(checkpoint, options), "partial_rotary_factor"
  local part = settings:number(key, options.partial or checkpoint:number(key, 1))
  local width = math.floor(head_size * part)
  checkpoint:refuse(("a %s of %g"):format(key, part), part ~= 1 and (not options.partial or part > 1 or width == 0))
  checkpoint:refuse("a head size that is odd or above 256", head_size % 2 ~= 0 or head_size > 256)
  local function scaled(scaling)
    local frequencies = {}
    for pair = 0, math.ceil(width / 2) - 1 do
      local frequency = settings.theta ^ (-2 * pair / width)
      frequencies[pair + 1] = frequency * scaling(frequency, pair)
    end
    return frequencies
  end
  local scaling, factor, long_scaling = SCALINGS[settings.kind](settings, width)
  return {
    kind = settings.kind,
    frequencies = scaled(scaling),
    long_frequencies = long_scaling and scaled(long_scaling),
    original = math.max(math.floor(math.min(settings.original, 2 ^ 31)), 1),
    factor = factor or 1,
  }
end

return rope
