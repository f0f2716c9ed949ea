-- A Python script, such as peers.py, as a process that answers one request at a time.
local shell = require("shell")

---@class bench.Peers
---@field versions string
---@field package requests file*
---@field package answers file*
local Peers = {}
Peers.__index = Peers

--- Without Python, or without a peer, the samples are simply missing.
---@param script string
---@param argument? string
---@return bench.Peers
function Peers.start(script, argument)
  local fifo, quoted = os.tmpname(), shell.quoted
  os.remove(fifo)
  shell.run("mkfifo", fifo)
  -- Should Python end early, `cat` takes the requests: writing to a pipe that nobody reads would end this process too.
  local form = "exec >%s; python3 %s %s; exec cat >/dev/null"
  local command = form:format(quoted(fifo), quoted(script), quoted(argument or ""))
  local requests = assert(io.popen(command, "w"))
  local answers = assert(io.open(fifo))
  os.remove(fifo)
  return setmetatable({ requests = requests, answers = answers, versions = answers:read() or "" }, Peers)
end

---@param peer string
---@return boolean
function Peers:has(peer)
  return self.versions:find(peer, 1, true) ~= nil
end

---@param request string
---@return string answer
function Peers:ask(request)
  self.requests:write(request, "\n")
  self.requests:flush()
  local answer = self.answers:read()
  if not answer or answer:find("^error: ") then
    error("Python has failed: " .. (answer or "it ended"), 0)
  end
  return answer
end

---@param peer string
---@param request string `WORK CALLS [ARGUMENT]`
---@return number? microseconds
function Peers:sample(peer, request)
  return self:has(peer) and tonumber(self:ask(peer .. " " .. request)) or nil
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
