-- The standard streams of the `tycho` command, and Ctrl-C while it converses.
local ffi = require("ffi")
local interrupts = require("tycho.interrupts")
local text = require("tycho.text")

ffi.cdef([[
  int isatty(int descriptor);
  void *signal(int number, void *handler);
  int siginterrupt(int number, int interrupts);
]])

local terminal = {}

local STDIN, STDOUT, SIGINT = 0, 1, 2

---@return boolean
function terminal.is_interactive()
  return ffi.C.isatty(STDIN) == 1
end

--- Writes to stdout at once, and raises if that fails.
---@param ... string
function terminal.write(...)
  local written, problem = io.stdout:write(...)
  if written then
    written, problem = io.stdout:flush()
  end
  if not written then
    error("tycho: cannot write the output: " .. problem, 0)
  end
end

--- Writes what a model has said. A pipe gets it unchanged, and a terminal gets no control character but line
--- feeds and tabs.
---@param untrusted string whole characters
function terminal.write_untrusted(untrusted)
  local is_terminal = ffi.C.isatty(STDOUT) == 1
  terminal.write(is_terminal and untrusted:gsub("\r", ""):gsub("[^\n\t]+", text.printable) or untrusted)
end

---@param problem any
function terminal.report(problem)
  io.stdout:flush()
  io.stderr:write(interrupts.is_one(problem) and "\ninterrupted" or tostring(problem), "\n")
end

--- The prompt is shown only to a person.
---@param prompt string
---@return string? line without its end; nil at the end of the input
function terminal.read_line(prompt)
  local is_interactive = terminal.is_interactive()
  io.stderr:write(is_interactive and prompt or "")
  local line, problem = io.stdin:read()
  if problem and not is_interactive then -- a terminal that fails has hung up
    error("tycho: cannot read the input: " .. problem, 0)
  elseif not line and is_interactive then
    io.stderr:write("\n")
  end
  return line and line:gsub("^\239\187\191", ""):gsub("\r$", "") or nil
end

--- Calls `turn` until it returns false. At a terminal an error or Ctrl-C ends only that turn.
---
--- The handler of `luajit` removes itself when it runs, and lets a read go on. So each turn installs it again, in a way
--- that ends a read.
---@param turn fun(): boolean
function terminal.converse(turn)
  local handler = ffi.C.signal(SIGINT, nil)
  repeat
    ffi.C.signal(SIGINT, handler)
    ffi.C.siginterrupt(SIGINT, 1)
    local ok, result = interrupts.pcall(turn)
    if not ok and not terminal.is_interactive() then
      error(result, 0)
    elseif not ok then
      terminal.report(result)
    end
  until ok and not result
end

return terminal
