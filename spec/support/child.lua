-- Runs a script in a LuaJIT of its own, for what concerns a whole process.
local shell = require("spec.support.shell")

local child = {}

local quote = shell.quote

--- Returns the script's stdout and stderr as one string, then its exit status.
---@param source string
---@param environment? table<string, string> variables to set besides the inherited ones
function child.run(source, environment)
  local words = { "env" }
  for name, value in pairs(environment or {}) do
    words[#words + 1] = quote(name .. "=" .. value)
  end
  return shell.run(("printf %%s %s | %s luajit -"):format(quote(source), table.concat(words, " ")))
end

--- The same for a script that must succeed. Returns its output.
function child.output(source, environment)
  local output, status = child.run(source, environment)
  assert(status == 0, ("the child exited with status %d:\n%s"):format(status, output))
  return output
end

local Running = {}
Running.__index = Running

--- Starts a shell command, which must be a single program, and kills it if it takes two minutes.
function child.start(command)
  local inner = quote("echo $$; exec " .. command)
  local pipe = assert(io.popen(('timeout -s KILL 120 sh -c %s 2>&1 </dev/null; echo "/$?"'):format(inner)))
  return setmetatable({ pipe = pipe, id = assert(tonumber(pipe:read("*l"))), output = "" }, Running)
end

--- Reads its stdout and stderr until they end in this text.
function Running:wait_for(text)
  while self.output:sub(-#text) ~= text do
    self.output = self.output .. assert(self.pipe:read(1), ("no '%s' in:\n%s"):format(text, self.output))
  end
  return self
end

--- Sends a signal, such as "INT".
function Running:signal(name)
  shell.output(("kill -%s %d"):format(name, self.id))
  return self
end

--- Waits for its end. Returns all of its output, then its exit status.
function Running:finish()
  local output, status = (self.output .. self.pipe:read("*a")):match("^(.*)/(%d+)\n$")
  self.pipe:close()
  return output, tonumber(status)
end

return child
