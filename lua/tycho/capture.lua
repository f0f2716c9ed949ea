-- `capture` and `plan:bind`: recording work as a Graph.
local core = require("tycho.core")
local scopes = require("tycho.scopes")

local rawget, select, type = rawget, select, type

local capture = {}

-- The C method only runs the product, under the name that errors should give.
local run_as_bind = core.methods.GemmPlan.bind

---@param fn function
---@param ... any
---@return any ...
local function call_and_collect(fn, ...)
  return core.collect_results(fn(...))
end

---@param name string
---@param stream tycho.Stream? where the graph is launched by default
---@param fn function
---@param ... any
---@return tycho.Graph graph, any ...
local function record(name, stream, fn, ...)
  return scopes.enclose(name, function(body)
    return core.capture(name, body, stream)
  end, call_and_collect, fn, ...)
end

--- Records the work that `fn` queues, on any streams of one device, without running it.
---@param fn function
---@param ... any passed to `fn`
---@return tycho.Graph graph
---@return any ... what `fn` returns
function capture.capture(fn, ...)
  scopes.check_callable("capture", fn)
  return record("capture", nil, fn, ...)
end

---@param plan tycho.GemmPlan
---@param ... any the arguments of `run`
---@return tycho.Graph graph, tycho.DeviceArray out
function capture.bind(plan, ...)
  local options = select(3, ...)
  local stream = type(options) == "table" and rawget(options, "stream") or nil
  return record("bind", stream, run_as_bind, plan, ...)
end

return capture
