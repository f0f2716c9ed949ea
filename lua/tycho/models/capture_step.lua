-- Capturing a step of a model. An error from Lua code that a graph cannot hold gets the remedy added.
local checks = require("tycho.checks")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

local REMEDY = "; with `graph = false` the Lua code runs at each step, and is not recorded"

---@param call string
---@param work function runs in a scope
---@return tycho.Graph
local function capture_step(call, work)
  local recorded, result = pcall(tycho.capture, function()
    tycho.scope(work)
  end)
  local problem = not recorded and type(result) == "string" and result or ""
  if problem:find("a function that does not yield", 1, true) then
    checks.fail("unsupported", call, "a hook that yields cannot be captured%s", REMEDY)
  end
  return scopes.resume(recorded, problem:find("cannot be captured", 1, true) and problem .. REMEDY or result)
end

return capture_step
