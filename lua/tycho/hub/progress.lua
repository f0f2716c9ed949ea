-- What a download tells the user on stderr.
local base = require("tycho.hub.base")
local printable = require("tycho.text").printable
local settings = require("tycho.hub.settings")

local BAR_WIDTH = 50
local REDRAW_SECONDS = { terminal = 0.1, log = 5 }

---@class tycho.hub.Progress
---@field private quiet boolean?
---@field private drawn_at number? while the last line is a bar
local Progress = {}
Progress.__index = Progress

---@param quiet boolean?
---@return tycho.hub.Progress
function Progress.new(quiet)
  return setmetatable({ quiet = quiet }, Progress)
end

--- Ends the line of the bar, if there is one.
function Progress:end_bar()
  if self.drawn_at then
    self.drawn_at = nil
    io.stderr:write("\n")
  end
end

--- Writes a line. A server's words in it cannot control the terminal.
---@param format string
---@param ... any
function Progress:note(format, ...)
  self:end_bar()
  if not self.quiet then
    io.stderr:write(printable(format:format(...)), "\n")
  end
end

---@param done integer
---@param total integer?
function Progress:bar(done, total)
  if self.quiet or not total or total == 0 or settings.hides_progress() then
    return
  end
  local native = base.native()
  local now, interval = native.clock(), REDRAW_SECONDS[native.stderr_is_terminal() and "terminal" or "log"]
  if done == total or not self.drawn_at or now - self.drawn_at >= interval then
    local share = math.min(done / total, 1)
    local filled = math.floor(share * BAR_WIDTH)
    self.drawn_at = now
    io.stderr:write(("\r%s%s %5.1f%%"):format(("#"):rep(filled), (" "):rep(BAR_WIDTH - filled), 100 * share))
  end
end

return Progress
