-- The words for a profile and its spans, which its summary, trace and picture share.
local text = require("tycho.text")

local captions = {}

---@param profile tycho.Profile
---@return string
function captions.headline(profile)
  local form = "%s in all: streams were busy for %s, and overlapped for %.0f%% of that; the host was blocked for %s"
  local wall, busy, blocked = text.time(profile.wall_ms), text.time(profile.busy_ms), text.time(profile.blocked_ms)
  local line = form:format(wall, busy, 100 * profile.overlap, blocked)
  local incomplete = "\nThese figures are incomplete: the last %d spans were past the limit."
  return line .. (profile.dropped > 0 and incomplete:format(profile.dropped) or "")
end

---@param span tycho.Wait|tycho.Block
---@return string
function captions.awaited(span)
  if span.reason == "allocate" or span.reason == "trim" then
    return span.reason == "allocate" and "the driver, to allocate" or "the driver, to free"
  elseif not span.awaited_stream then
    return "queued work"
  end
  return (span.awaited and span.awaited.name .. " on " or "") .. span.awaited_stream.name
end

---@param wait tycho.Wait
---@return string
function captions.wait(wait)
  return wait.inserted and "inserted wait" or "requested wait"
end

---@param block tycho.Block
---@return string
function captions.block(block)
  return block.call or block.reason
end

return captions
