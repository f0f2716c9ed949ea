-- From the RoPE settings of config.json, in either spelling, to frequencies.
local checks = require("tycho.checks")
local tycho = require("tycho")

local rope = {}

---@alias tycho.NumberReader fun(key: string, default?: number): number

--- By `rope_type`, what gives the factor on a frequency.
---@type table<string, fun(number: tycho.NumberReader, context: integer): fun(frequency: number): number>
local SCALINGS = {}

function SCALINGS.default()
  return function()
    return 1
  end
end

function SCALINGS.linear(number)
  local factor = number("factor")
  return function()
    return 1 / factor
  end
end

-- Pairs that turn often within the original context stay as they are, those that turn seldom are slowed by the whole
-- factor, and those in between by a part of it.
function SCALINGS.llama3(number, context)
  local factor, low, high = number("factor"), number("low_freq_factor"), number("high_freq_factor")
  local original = number("original_max_position_embeddings", context)
  return function(frequency)
    local turns = original * frequency / (2 * math.pi)
    local kept = turns >= high and 1 or turns <= low and 0 or (turns - low) / (high - low)
    return kept + (1 - kept) / factor
  end
end

--- The `frequencies` of `tycho.rope` for heads of that size.
---@param checkpoint tycho.Checkpoint
---@param head_size integer
---@return tycho.DeviceArray
function rope.frequencies(checkpoint, head_size)
  local config = checkpoint.config
  local settings = checkpoint:setting("rope_scaling", checks.table, {})
  settings = next(settings) and settings or checkpoint:setting("rope_parameters", checks.table, {})
  local function number(key, default)
    return checkpoint:setting(key, checkpoint.above_zero, config[key] or default, settings)
  end
  local kind = settings.rope_type or settings.type or "default"
  checkpoint:refuse(("the RoPE type '%s'"):format(kind), not SCALINGS[kind])
  checkpoint:refuse("partial_rotary_factor", number("partial_rotary_factor", 1) ~= 1)
  checkpoint:refuse("rope_interleaved", config.rope_interleaved)
  checkpoint:refuse("a head size that is odd or above 256", head_size % 2 ~= 0 or head_size > 256)

  local theta, scaling = number("rope_theta", 10000), SCALINGS[kind](number, checkpoint:size("max_position_embeddings"))
  local frequencies = {}
  for pair = 0, head_size / 2 - 1 do
    local frequency = theta ^ (-2 * pair / head_size)
    frequencies[pair + 1] = frequency * scaling(frequency)
  end
  return tycho.array(frequencies)
end

return rope
