-- Which failures of a request are tried again, and after what wait.
local base = require("tycho.hub.base")

local LONGEST_SILENT_WAIT = 0.25
local PASSING_STATUSES = { [408] = true, [429] = true, [500] = true, [502] = true, [503] = true, [504] = true }

---@class tycho.hub.Retries
---@field private patience tycho.hub.Patience
---@field private progress tycho.hub.Progress
---@field private count integer
---@field private deadline number
local Retries = {}
Retries.__index = Retries

---@class tycho.hub.Patience
---@field retries integer
---@field first_wait number in seconds. It doubles each time, unless the server names a longer one
---@field seconds number no retry starts later than this after the first try

--- For a file that the model cannot do without. The hub's rate limits last up to five minutes.
---@type tycho.hub.Patience
Retries.LONG = { retries = 5, first_wait = 0.5, seconds = 600 }

--- For completing a snapshot that can be used as it is, perhaps on a machine with no network.
---@type tycho.hub.Patience
Retries.SHORT = { retries = 2, first_wait = 0.1, seconds = 8 }

---@param patience tycho.hub.Patience
---@param progress tycho.hub.Progress
---@return tycho.hub.Retries
function Retries.new(patience, progress)
  local self = setmetatable({ patience = patience, progress = progress }, Retries)
  self:reset()
  return self
end

--- Forgets the failures so far, as when a download has got further than before.
function Retries:reset()
  self.count, self.deadline = 0, base.native().clock() + self.patience.seconds
end

---@param answer tycho.hub.Answer
---@return boolean
function Retries.may_pass(answer)
  return PASSING_STATUSES[answer.status] or answer.status < 400 and answer.may_pass or false
end

--- The seconds of `Retry-After`, or those until the hub's `RateLimit` allows more requests.
---@param answer tycho.hub.Answer
---@return number
function Retries.wait_asked_for(answer)
  local reset = answer.status == 429 and (answer.headers.ratelimit or ""):match(";%s*r%s*=%s*0%s*;%s*t%s*=%s*(%d+)")
  return math.max(answer.retry_after, tonumber(reset) or 0)
end

--- Waits before another try. Returns false at once if there is to be none.
---@param answer tycho.hub.Answer
---@param failure string
---@return boolean
function Retries:wait(answer, failure)
  local native = base.native()
  local seconds = math.max(Retries.wait_asked_for(answer), self.patience.first_wait * 2 ^ self.count)
  local next_try = native.clock() + seconds
  if self.count == self.patience.retries or next_try > self.deadline then
    return false
  end
  self.count = self.count + 1
  if seconds > LONGEST_SILENT_WAIT then
    self.progress:note("Trying again in %g s: %s", seconds, failure)
  end
  base.repeat_until(function()
    native.nap()
    return native.clock() >= next_try
  end)
  return true
end

return Retries
