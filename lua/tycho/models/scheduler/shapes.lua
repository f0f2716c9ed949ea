-- The sizes that steps are padded to. Finer ones waste less work, and coarser ones need fewer graphs.
local buckets = require("tycho.models.buckets")

local shapes = {}

local FINE_ROWS, FINE_TOKENS, FEWEST_TOKENS = 128, 512, 16

-- A GPU's attention picks its kernel by the capacity that it sees, and the CPU's has only one.
local FEWEST_KEYS = { cpu = 16384, cuda = 512 }

--- The rows of a draw, or of a step that only decodes.
---@param count integer
---@return integer
function shapes.rows(count)
  return buckets.up(count, FINE_ROWS)
end

--- The sequences of a step with prompts, where an empty one costs next to nothing.
---@param count integer
---@return integer
function shapes.sequences(count)
  return buckets.geometric(count, 8, 8)
end

--- The tokens of such a step.
---@param count integer
---@return integer
function shapes.tokens(count)
  return math.ceil(buckets.up(count, FINE_TOKENS) / FEWEST_TOKENS) * FEWEST_TOKENS
end

--- The most tokens for a step with that many decoding ones. If that takes at most half of the chunk, it is a size that
--- needs no padding.
---@param decoding integer
---@param chunk integer
---@return integer
function shapes.room(decoding, chunk)
  local exact = buckets.down(decoding + chunk, FINE_TOKENS)
  return exact >= decoding + chunk / 2 and exact or decoding + chunk
end

--- The positions that each sequence's list of pages has room for.
---@param longest integer
---@param device tycho.Device
---@return integer
function shapes.keys(longest, device)
  return buckets.geometric(longest, FEWEST_KEYS[device.kind], 4)
end

return shapes
