-- The rates of transformers, eager and compiled, through peer.py. A failure there costs only its own figures.
local Peers = require("peers")

---@class bench.Transformers
---@field versions string
---@field private peers bench.Peers
local Transformers = {}
Transformers.__index = Transformers

local MODES = { "eager", "compiled" }

---@param mode string
---@param work bench.Workload
---@return string
local function job_of(mode, work)
  local words = { "mode=" .. mode }
  for key, value in pairs(work) do
    words[#words + 1] = key .. "=" .. value
  end
  return table.concat(words, " ")
end

---@private
---@param request string
---@return string answer or what went wrong
function Transformers:ask(request)
  return (select(2, pcall(self.peers.ask, self.peers, request)))
end

--- Starts the processes, which import in the background and leave the device alone until `prepare`.
---@param script string
---@param device tycho.Device
---@param rows bench.DecodeRow[]
---@return bench.Transformers? nil if it is not installed
function Transformers.start(script, device, rows)
  local peers = Peers.start(script, tostring(device))
  if not peers:has("transformers") then
    peers:stop()
    return nil
  end
  local self = setmetatable({ peers = peers, versions = peers.versions }, Transformers)
  for _, row in ipairs(rows) do
    for _, mode in ipairs(row.alone and {} or MODES) do
      self:ask("add " .. job_of(mode, row.work))
    end
  end
  return self
end

--- Returns when every process has warmed up, or has been ended for taking longer.
---@param seconds number
function Transformers:prepare(seconds)
  self:ask("prepare " .. seconds)
end

---@param work bench.Workload
---@param figures bench.Figures receives each rate, or a note
function Transformers:measure(work, figures)
  local tokens = work.batch * (work.tokens > 0 and work.tokens or work.prompt)
  for _, mode in ipairs(MODES) do
    local answer = self:ask("time " .. job_of(mode, work))
    local time = tonumber(answer)
    figures[mode] = time and tokens * 1e6 / time
    if not time then
      table.insert(figures.notes, mode .. ": " .. answer)
    end
  end
end

function Transformers:stop()
  self.peers:stop()
end

return Transformers
