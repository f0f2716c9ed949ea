-- Takes a step's results to the host in one copy, without a wait. The host has room for two copies, so that it reads
-- one step's while the next step's is on its way. Everything travels as float32, which is exact for any token's id.
local tycho = require("tycho")

---@class tycho.Mailbox
---@field private outbox tycho.DeviceArray
---@field private inboxes tycho.HostArray[]
---@field private latest 1|2
local Mailbox = {}
Mailbox.__index = Mailbox

--- Call it in a scope.
---@param size integer
---@return tycho.Mailbox
function Mailbox.new(size)
  local inboxes = { tycho.HostArray(size, "float32"), tycho.HostArray(size, "float32") }
  return setmetatable({ outbox = tycho.zeros(size, "float32"), inboxes = inboxes, latest = 1 }, Mailbox)
end

--- A view to write a result to. Call it in a scope.
---@param first integer
---@param shape integer[]
---@return tycho.DeviceArray
function Mailbox:part(first, shape)
  local size = 1
  for _, length in ipairs(shape) do
    size = size * length
  end
  return self.outbox:slice(0, first, first + size):reshape(shape) --[[@as tycho.DeviceArray]]
end

--- Queues the copy of what has been written by then.
---@return tycho.HostArray inbox
function Mailbox:send()
  self.latest = 3 - self.latest
  return self.outbox:copy_to(self.inboxes[self.latest], tycho.current_stream())
end

return Mailbox
