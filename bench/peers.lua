-- peers.py as a process that answers one request at a time.

---@class bench.Peers
---@field versions string
---@field package requests file*
---@field package answers file*
local Peers = {}
Peers.__index = Peers

---@param text string
---@return string
local function quoted(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

--- Without Python, or without a peer, the samples are simply missing.
---@param script string
---@param gpu integer
---@return bench.Peers
function Peers.start(script, gpu)
  local fifo = os.tmpname()
  os.remove(fifo)
  assert(os.execute("mkfifo " .. quoted(fifo)))
  local requests = assert(io.popen(("exec >%s; python3 %s %d"):format(quoted(fifo), quoted(script), gpu), "w"))
  local answers = assert(io.open(fifo))
  os.remove(fifo)
  return setmetatable({ requests = requests, answers = answers, versions = answers:read() or "" }, Peers)
end

---@param peer string
---@param request string `WORK CALLS [ARGUMENT]`
---@return number? microseconds
function Peers:sample(peer, request)
  if not self.versions:find(peer, 1, true) then
    return nil
  end
  self.requests:write(peer, " ", request, "\n")
  self.requests:flush()
  local answer = assert(self.answers:read(), "peers.py has failed")
  return tonumber(answer)
end

--- Makes the peers give their memory back.
function Peers:release()
  self:sample("torch", "release 0")
  self:sample("cupy", "release 0")
end

function Peers:stop()
  self.requests:close()
  self.answers:close()
end

return Peers
