-- The hooks of one call: finding those that a point's name matches, and running them.
local checks = require("tycho.checks")
local name_patterns = require("tycho.models.name_patterns")
local pairs = require("tycho.pairs")
local replacement = require("tycho.models.replacement")
local scopes = require("tycho.scopes")

---@alias tycho.Hook fun(x: tycho.DeviceArray, name: string): tycho.DeviceArray?

---@class tycho.Hooks
---@field check_cache? fun() is called after each hook
---@field private call string
---@field private scope tycho.Scope? the caller's
---@field private points table<string, true> the names that have come by, with * for a layer's number
---@field private list { name: string, pattern: string, run: tycho.Hook, matched: boolean? }[]
local Hooks = {}
Hooks.__index = Hooks

-- A layer's points that cost memory or repeat others. Only a hook whose name ends with theirs reaches them.
local BY_NAME_ONLY = { attention_input = true, mlp_input = true, pattern = true }

---@param call string
---@param given table<string, tycho.Hook>?
---@return tycho.Hooks? hooks nil if there are none
function Hooks.new(call, given)
  local list = {}
  for name, run in pairs(given or {}) do
    checks.value(call, "the name of a hook", name, checks.string)
    checks.value(call, ("the hook '%s'"):format(name), run, checks.callback)
    list[#list + 1] = { name = name, pattern = name_patterns.of_wildcards(name), run = run }
  end
  table.sort(list, function(a, b)
    return a.name < b.name
  end)
  local self = { call = call, list = list, points = {}, scope = scopes.current() }
  return list[1] and setmetatable(self, Hooks)
end

---@param run tycho.Hook
---@param x tycho.DeviceArray
---@param name string
---@return any
local function run_on_alias(run, x, name)
  return run(replacement.alias(x), name)
end

---@param hook { name: string, pattern: string }
---@param name string
---@return boolean
local function matches(hook, name)
  local last = name:match("[^.]*$")
  return name:find(hook.pattern) ~= nil and (not BY_NAME_ONLY[last] or hook.name:sub(-#last) == last)
end

--- Notes that the model has this point, and says whether a hook matches it.
---@param name string
---@return boolean
function Hooks:reaches(name)
  self.points[name:gsub("^layers%.%d+", "layers.*")] = true
  for _, hook in ipairs(self.list) do
    if matches(hook, name) then
      return true
    end
  end
  return false
end

--- What the hooks make of `x`.
---@param name string
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
function Hooks:run(name, x)
  if not self:reaches(name) then
    return x
  end
  for _, hook in ipairs(self.list) do
    if matches(hook, name) then
      hook.matched = true
      local result = scopes.run_in(self.scope, run_on_alias, hook.run, x, name)
      if self.check_cache then
        self.check_cache()
      end
      if result ~= nil then
        replacement.check(self.call, ("the result of the hook at %s"):format(name), result, x)
        x = replacement.alias(result)
      end
    end
  end
  return x
end

--- After a pass: a model's file declares no names, so only now is a wrong one known.
function Hooks:check_matched()
  for _, hook in ipairs(self.list) do
    if not hook.matched then
      local message = "the hook '%s' matches no point of the model, whose layers count from 0; there are %s"
      checks.fail("argument", self.call, message, hook.name, checks.names(self.points))
    end
  end
end

return Hooks
