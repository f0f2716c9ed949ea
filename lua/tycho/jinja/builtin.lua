-- Calling a filter, a test, a method or a global function with Python's positional and named arguments.
local limits = require("tycho.jinja.limits")
local values = require("tycho.jinja.values")

local ipairs, unpack = ipairs, unpack

--- `name` is for messages. `arguments` is the callee's to change, and `named` is a dict.
---@alias tycho.jinja.Builtin fun(name: string, subject: any, arguments: any[], named: any?): tycho.jinja.Value

local builtin = {}

--- A builtin that passes `fn` the subject and then one Lua argument for each parameter.
---@param signature string such as "old new count?", where "?" marks those that may be left out
---@param fn function
---@return tycho.jinja.Builtin
function builtin.define(signature, fn)
  local parameters, places, required = {}, {}, 0
  for parameter, mark in signature:gmatch("([%w_]+)(%??)") do
    parameters[#parameters + 1] = parameter
    places[parameter], required = #parameters, mark == "" and #parameters or required
  end
  return function(name, subject, arguments, named)
    if #arguments > #parameters then
      limits.fail("'%s' takes at most %d arguments, got %d", name, #parameters, #arguments)
    end
    if named then
      for _, key in ipairs(named.keys) do
        local parameter = values.hash(key)
        if not places[parameter] or arguments[places[parameter]] ~= nil then
          limits.fail("'%s' got an unexpected argument '%.40s'", name, parameter)
        end
        arguments[places[parameter]] = named.map[parameter]
      end
    end
    for i = 1, required do
      if arguments[i] == nil then
        limits.fail("'%s' needs the argument '%s'", name, parameters[i])
      end
    end
    return fn(subject, unpack(arguments, 1, #parameters))
  end
end

--- Calls the builtin of that name in a table of them.
---@param builtins table<string, tycho.jinja.Builtin>
---@param what string such as "filter"
---@param name string
---@param subject tycho.jinja.Value
---@param arguments tycho.jinja.Value[]
---@param named? tycho.jinja.Value
---@return tycho.jinja.Value
function builtin.call(builtins, what, name, subject, arguments, named)
  local callee = builtins[name] or limits.unsupported("the %s '%.40s'", what, name)
  return callee(name, subject, arguments, named)
end

--- The same as a value, which the template can call later.
---@param builtins table<string, tycho.jinja.Builtin>
---@param what string
---@param name string
---@param subject? tycho.jinja.Value
---@return tycho.jinja.Value
function builtin.bind(builtins, what, name, subject)
  return {
    kind = "function",
    name = name,
    call = function(arguments, named)
      return builtin.call(builtins, what, name, subject, arguments, named)
    end,
  }
end

return builtin
