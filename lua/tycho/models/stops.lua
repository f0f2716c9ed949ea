-- Looking for stop strings in a text that arrives in pieces. An end that may be the start of one is held back until
-- more text decides it.
local stops = {}

--- Where the longest end of `text` begins that is also a start of `stop`; past the text if there is none.
---@param text string
---@param stop string
---@return integer
local function overlap_start(text, stop)
  local initial = stop:sub(1, 1)
  local first = text:find(initial, math.max(#text - #stop + 2, 1), true)
  while first and text:sub(first) ~= stop:sub(1, #text - first + 1) do
    first = text:find(initial, first + 1, true)
  end
  return first or #text + 1
end

---@param text string what was held back, and then the new piece
---@param strings string[]
---@param is_last boolean whether no piece will follow
---@return string released what is certain to lie before any stop string
---@return string? held nil if the text has a stop string
function stops.split(text, strings, is_last)
  local found, doubtful = math.huge, #text + 1
  for _, stop in ipairs(strings) do
    found = math.min(found, text:find(stop, 1, true) or found)
    doubtful = is_last and doubtful or math.min(doubtful, overlap_start(text, stop))
  end
  if found <= #text then
    return text:sub(1, found - 1), nil
  end
  return text:sub(1, doubtful - 1), text:sub(doubtful)
end

return stops
