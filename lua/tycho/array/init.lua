-- The array operations that are composed of others. Each is a function of `tycho` and a method of both array types.
local core = require("tycho.core")
local frame = require("tycho.array.frame")

---@type tycho.Definition[][]
local FAMILIES = {
  require("tycho.array.shapes"),
  require("tycho.array.grids"),
  require("tycho.array.indexing"),
  require("tycho.array.products"),
}

for _, family in ipairs(FAMILIES) do
  for _, definition in ipairs(family) do
    local method = not definition.function_only and frame.wrap(definition, true) or nil
    core.api[definition.name] = frame.wrap(definition, false)
    core.methods.DeviceArray[definition.name] = method
    core.methods.HostArray[definition.name] = method
  end
end
