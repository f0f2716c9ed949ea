-- The checks with which the calls of `tycho.nn` begin.
local Checkpoint = require("tycho.models.checkpoint")
local checks = require("tycho.checks")

local arguments = { size = checks.integer(1, 2 ^ 31 - 1) }

---@param call string
---@param checkpoint any
function arguments.checkpoint(call, checkpoint)
  checks.value(call, "the checkpoint", checkpoint, Checkpoint.rule)
end

--- For a call of the form `(checkpoint, name, options)`.
---@param call string
---@param rules table<string, tycho.Rule>
---@param checkpoint any
---@param name any
---@param options any
---@param ... any
---@return table options a checked copy
function arguments.layer(call, rules, checkpoint, name, options, ...)
  checks.no_more(call, 3, ...)
  arguments.checkpoint(call, checkpoint)
  checks.value(call, "the name", name, checks.string)
  return checks.options(call, options, rules)
end

return arguments
