-- What holds while a function runs: `use`, `scope` and `with`. They are in Lua so that the function may yield.
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local next = require("tycho.next")
local pairs = require("tycho.pairs")

local error, pcall, select, setmetatable, type, unpack = error, pcall, select, setmetatable, type, unpack

local scopes = {}

-- The fields of a coroutine's context, which src/bind/context.c reads.
local FRAME, SCOPE = 1, 2

-- A scope does not keep its arrays from the collector, or a long loop inside one would run out of memory.
local WEAK_KEYS = { __mode = "k" }

---@param name string
---@param fn any
local function check_callable(name, fn)
  if type(fn) ~= "function" then
    core.check_callable(name, fn)
  end
end

scopes.check_callable = check_callable

--- Passes on what `pcall` returned.
---@param ok boolean
---@param ... any
---@return any ...
local function resume(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

scopes.resume = resume

---@param ... any
---@return table
local function pack(...)
  return { n = select("#", ...), ... }
end

--- Calls `fn` from a function of the binding, which it therefore cannot yield out of.
---@param name string
---@param frame fun(body: function): any, any gives its result, or nil and what `body` raised
---@param fn function
---@param ... any passed to `fn`
---@return any result
---@return any ... what `fn` returns
function scopes.enclose(name, frame, fn, ...)
  local arguments, results = pack(...), nil
  local result, problem = frame(function()
    results = pack(fn(unpack(arguments, 1, arguments.n)))
  end)
  if result and results then
    return result, unpack(results, 1, results.n)
  end
  if type(problem) == "string" and problem:find("attempt to yield across C%-call boundary$") then
    core.expected(name, "fn", "a function that does not yield", fn)
  end
  error(problem, 0)
end

---@param type_name string
---@return fun(target: tycho.Device|tycho.Stream, fn: function, ...: any): any
local function user_of(type_name)
  return function(target, fn, ...)
    core.check_open("use", target, type_name)
    check_callable("use", fn)
    local context = core.context()
    return interrupts.with_field(context, FRAME, { target, context[FRAME] }, fn, ...)
  end
end

scopes.use_device = user_of("Device")
scopes.use_stream = user_of("Stream")

---@alias tycho.Scope table<tycho.Array, true>

---@return tycho.Scope
function scopes.new()
  return setmetatable({}, WEAK_KEYS)
end

---@return tycho.Scope?
function scopes.current()
  return core.context()[SCOPE]
end

--- Frees the members that are not kept.
---@param members tycho.Scope
function scopes.close(members)
  for array in pairs(members) do
    core.leave_scope(array)
  end
end

--- Calls `fn` with that scope, or none, as the current one, and frees nothing.
---@param members tycho.Scope?
---@param fn function
---@param ... any
---@return any ...
function scopes.run_in(members, fn, ...)
  return interrupts.with_field(core.context(), SCOPE, members, fn, ...)
end

--- Moves the members that can be reached from `results` to the outer scope.
---@param members tycho.Scope
---@param outer tycho.Scope?
---@param results table
local function pass_out(members, outer, results)
  local pending, seen = { results }, {}
  local function visit(value)
    if members[value] then
      members[value] = nil
      if outer then
        outer[value] = true
      end
    elseif type(value) == "table" and not seen[value] then
      seen[value] = true
      pending[#pending + 1] = value
    end
  end
  while #pending > 0 do
    local container = pending[#pending]
    pending[#pending] = nil
    for key, value in pairs(container) do
      visit(key)
      visit(value)
    end
  end
end

---@param context table
---@param members tycho.Scope
---@param outer tycho.Scope?
---@param ... any
---@return any ...
local function leave_scope(context, members, outer, ...)
  context[SCOPE] = outer
  if select("#", ...) > 0 and next(members) then -- so that leaving after an error needs no memory
    pass_out(members, outer, { ... })
  end
  scopes.close(members)
  return ...
end

--- It leaves the scope inside the `pcall`: see interrupts.lua.
---@param context table
---@param members tycho.Scope
---@param outer tycho.Scope?
---@param fn function
---@param ... any
---@return any ...
local function call_in_scope(context, members, outer, fn, ...)
  context[SCOPE] = members
  return leave_scope(context, members, outer, fn(...))
end

---@param context table
---@param members tycho.Scope
---@param outer tycho.Scope?
---@param ok boolean
---@param ... any
---@return any ...
local function leave_if_failed(context, members, outer, ok, ...)
  if not ok then
    leave_scope(context, members, outer)
    error((...), 0)
  end
  return ...
end

--- Frees the arrays that this coroutine makes inside `fn`, except those that it returns or marks with `keep`.
---@param fn function
---@param ... any passed to `fn`
---@return any ... what `fn` returns
function scopes.scope(fn, ...)
  check_callable("scope", fn)
  local context = core.context()
  local members, outer = scopes.new(), context[SCOPE]
  return leave_if_failed(context, members, outer, pcall(call_in_scope, context, members, outer, fn, ...))
end

---@param object { free: function }
---@param ... any
---@return any ...
local function leave_with(object, ...)
  object:free()
  return resume(...)
end

---@param object any
---@return any
local function free_method(object)
  return object.free
end

--- Calls `fn(object)`, then frees the object, also after an error.
---@generic T
---@param object T
---@param fn fun(object: T): any
---@return any ... what `fn` returns
function scopes.with(object, fn, ...)
  checks.no_more("with", 2, ...)
  local indexable, free = pcall(free_method, object)
  if not indexable and interrupts.is_one(free) then
    error(free, 0)
  elseif not indexable or type(free) ~= "function" then
    core.expected("with", "the object", "something with a `free` method", object)
  end
  check_callable("with", fn)
  return leave_with(object, interrupts.pcall(fn, object))
end

return scopes
