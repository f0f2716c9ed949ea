-- What the examples that are commands share: output that is not lost in silence, and an end without a traceback.
local command = {}

--- Writes to stdout at once. Unlike `print`, it raises if stdout is closed or its disk is full.
---@param ... string
function command.write(...)
  local written, problem = io.stdout:write(...)
  if written then
    written, problem = io.stdout:flush()
  end
  if not written then
    error("cannot write the output: " .. problem, 0)
  end
end

--- A file in UTF-8, without a byte order mark and with one newline at the end of each line.
---@param path string
---@return string
function command.read_text(path)
  local file = assert(io.open(path, "rb"))
  local text, problem = file:read("*a")
  file:close()
  assert(text, ("%s: %s"):format(path, problem))
  assert(not text:find("%z"), path .. " has zero bytes, as UTF-16 does; save it as UTF-8")
  return (text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n"))
end

--- Calls `main`, and ends the process if that fails: after Ctrl-C with the shell's status for it, else with 1.
---@param main function
---@param ... any passed to `main`
function command.run(main, ...)
  local ok, problem = pcall(main, ...)
  if not ok then
    local interrupted = tostring(problem):find("interrupted!$")
    io.stderr:write(interrupted and "\ninterrupted" or tostring(problem), "\n")
    os.exit(interrupted and 130 or 1, true)
  end
end

return command
