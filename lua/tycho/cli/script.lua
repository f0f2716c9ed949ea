-- `tycho FILE.lua`: runs a script as `luajit` would.
local interrupts = require("tycho.interrupts")

local script = {}

--- Adds the calls that led to an error, up to the script itself. Ctrl-C needs none.
---@param problem any
---@return string
local function with_traceback(problem)
  if interrupts.is_one(problem) then
    return problem
  end
  local calls = debug.traceback("", 2)
  return tostring(problem) .. (calls:match("^(.*)\n[^\n]*'xpcall'") or calls)
end

---@param path string
---@param arguments string[]
function script.run(path, arguments)
  local chunk, problem = loadfile(path)
  if not chunk then
    error("tycho: " .. problem, 0)
  end
  _G.arg = { [-1] = arg[-2], [0] = path, unpack(arguments) }
  local ok, failure = xpcall(chunk, with_traceback, unpack(arguments))
  if not ok then
    error(failure, 0)
  end
end

return script
