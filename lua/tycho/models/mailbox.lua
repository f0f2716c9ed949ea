-- Small device arrays that travel to the host in one copy, without a wait. The host has room for two copies, so that it
-- reads one step's while the next step's is on its way.
local pairs = require("tycho.pairs")
local tycho = require("tycho")

---@alias tycho.MailboxField { dtype: "int64"|"float32", shape: integer[] }

---@class tycho.Mailbox
---@field arrays table<string, tycho.DeviceArray> by the fields' names
---@field private record tycho.DeviceArray holds them all
---@field private inboxes { record: tycho.HostArray, arrays: table<string, tycho.HostArray> }[]
local Mailbox = {}
Mailbox.__index = Mailbox

--- Call it in a scope.
---@param fields table<string, tycho.MailboxField>
---@return tycho.Mailbox
function Mailbox.new(fields)
  local firsts, counts, words = {}, {}, 0
  for name, field in pairs(fields) do
    firsts[name], counts[name] = words, 1
    for _, size in ipairs(field.shape) do
      counts[name] = counts[name] * size
    end
    words = words + counts[name]
  end
  local record, arrays, inboxes = tycho.zeros(words, "int64"), {}, {}
  for i = 1, 2 do
    inboxes[i] = { record = tycho.HostArray(words, "int64"), arrays = {} }
  end
  for name, field in pairs(fields) do
    local first, count = firsts[name], counts[name]
    local lent = { owner = record, writable = true }
    arrays[name] = tycho.DeviceView(record:slice(0, first).ptr, field.shape, field.dtype, lent)
    for _, inbox in ipairs(inboxes) do
      local length = field.dtype == "float32" and 2 * count or count
      inbox.arrays[name] = inbox.record:slice(0, first, first + count):view(length, field.dtype):slice(0, 0, count)
    end
  end
  return setmetatable({ arrays = arrays, record = record, inboxes = inboxes }, Mailbox)
end

--- Queues the copy of what the arrays hold by then.
---@param step integer
---@param stream tycho.Stream
function Mailbox:send(step, stream)
  self.record:copy_to(self.inboxes[step % 2 + 1].record, stream)
end

--- Waits for the copy of that step.
---@param step integer
---@return table<string, number[]> values each field's, in row-major order
function Mailbox:receive(step)
  local values = {}
  for name, array in pairs(self.inboxes[step % 2 + 1].arrays) do
    values[name] = array:table()
  end
  return values
end

return Mailbox
