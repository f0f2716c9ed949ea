-- The checks of the calls that are written in Lua. Their errors read like those of the binding.
local core = require("tycho.core")
local pairs = require("tycho.pairs")

local getmetatable, math, rawget, select = getmetatable, math, rawget, select
local setmetatable, table, type = setmetatable, table, type

local checks = {}

--- Raises an error that blames the script's line.
---@param kind "argument"|"memory"|"unsupported"|"io"
---@param call string
---@param format string
---@param ... any
function checks.fail(kind, call, format, ...)
  core.raise(call, kind, (format:format(...):gsub("%c", "?"):gsub("\194[\128-\159]", "?")))
end

--- Raises in a state that was opened without them.
---@param call string
function checks.libraries(call)
  if not (math and table) then
    checks.fail("unsupported", call, "it needs Lua's math and table libraries")
  end
end

--- Raises if a call was given more than its arguments. As in the binding, nil does not count.
---@param call string
---@param most integer how many it takes, without `self`
---@param ... any those that follow them
function checks.no_more(call, most, ...)
  for i = select("#", ...), 1, -1 do
    if type((select(i, ...))) ~= "nil" then
      checks.fail("argument", call, "expected at most %d arguments, got %d", most, most + i)
    end
  end
end

--- The keys of a table, sorted and with commas. It works in a state without the `table` library.
---@param set table<string, any>
---@return string
function checks.names(set)
  local names = {}
  for name in pairs(set) do
    local place = #names + 1
    while place > 1 and names[place - 1] > name do
      names[place], place = names[place - 1], place - 1
    end
    names[place] = name
  end
  local text = names[1] or ""
  for i = 2, #names do
    text = text .. ", " .. names[i]
  end
  return text
end

---@alias tycho.Rule fun(value: any): boolean?, string whether the value is right, and what it should be

---@param name type
---@param expectation? string
---@return tycho.Rule
local function of_type(name, expectation)
  return function(value)
    return type(value) == name, expectation or ("a " .. name)
  end
end

checks.flag = of_type("boolean", "true or false")
checks.number = of_type("number")
checks.string = of_type("string")
checks.table = of_type("table")
checks.callback = of_type("function")

--- For a value that a later call checks.
---@type tycho.Rule
function checks.any()
  return true, "anything but an FFI value"
end

---@type tycho.Rule
function checks.amount(value)
  return type(value) == "number" and value >= 0 and value < math.huge, "finite and 0 or more"
end

---@param least integer
---@param most? integer
---@return tycho.Rule
function checks.integer(least, most)
  local expectation = most and ("an integer from %d to %d"):format(least, most)
    or ("an integer, %d or more"):format(least)
  most = most or (2 ^ 53)
  return function(value)
    return type(value) == "number" and value % 1 == 0 and value >= least and value <= most, expectation
  end
end

--- Returns the value if it follows the rule. No FFI value does, although one can equal nil or a number.
---@generic T
---@param call string
---@param what string
---@param value T
---@param rule tycho.Rule
---@return T
function checks.value(call, what, value, rule)
  local right, expectation = rule(value)
  if not right or type(value) == "cdata" then
    core.expected(call, what, expectation, value)
  end
  return value
end

--- The same for a value that may be left out.
---@generic T
---@param call string
---@param what string
---@param value T
---@param rule tycho.Rule
---@return T
function checks.optional(call, what, value, rule)
  if type(value) ~= "nil" then
    checks.value(call, what, value, rule)
  end
  return value
end

--- Returns the list if it has no holes or named keys, and each entry follows the rule.
---@param call string
---@param what string
---@param list any
---@param rule tycho.Rule
---@return any[]
function checks.list(call, what, list, rule)
  local count, each = 0, "each entry of " .. what
  for _ in pairs(checks.value(call, what, list, of_type("table", "a list"))) do
    count = count + 1
  end
  for i = 1, count do
    if type(rawget(list, i)) == "nil" then
      checks.fail("argument", call, "%s must be a list from 1, without holes or named keys", what)
    end
    checks.value(call, each, list[i], rule)
  end
  return list
end

--- A checked copy of an optional table of options.
---@param call string
---@param options any
---@param rules table<string, tycho.Rule>
---@return table
function checks.options(call, options, rules)
  local copy = {}
  options = type(options) == "nil" and {} or checks.value(call, "the options", options, checks.table)
  local metatable = getmetatable(options)
  if type(metatable) == "table" and rawget(metatable, "__index") then
    checks.fail("argument", call, "the options must be a plain table, got one that inherits through __index")
  end
  for name, value in pairs(options) do
    if not rules[checks.value(call, "the name of an option", name, checks.string)] then
      checks.fail("argument", call, "unknown option '%.40s'; the options are %s", name, checks.names(rules))
    end
    copy[name] = checks.value(call, name, value, rules[name])
  end
  return copy
end

-- A script can give any table a class's metatable, so that proves nothing.
local classes = setmetatable({}, { __mode = "k" })

--- Makes the fields an object of the class.
---@generic T
---@param fields table
---@param class T
---@return T
function checks.instance(fields, class)
  classes[fields] = class
  return setmetatable(fields, class)
end

--- The class of an object from `instance`, or the name of a handle's type.
---@param value any
---@return any
function checks.class_of(value)
  return type(value) == "userdata" and getmetatable(value) or classes[value]
end

--- "DeviceArray" or "HostArray", also for one that has been freed. nil for any other value.
---@param value any
---@return string?
function checks.array_class(value)
  local class = checks.class_of(value)
  return (class == "DeviceArray" or class == "HostArray") and class or nil
end

--- Raises unless the stream is left out, or is open and on the device, if there is one.
---@param call string
---@param stream any
---@param device tycho.Device?
---@param subject string begins the message, as in "the model is on"
function checks.stream(call, stream, device, subject)
  if stream ~= nil then
    core.check_open(call, stream, "Stream", "stream")
    if device and stream.device ~= device then
      checks.fail("argument", call, "%s %s, but the stream is on %s", subject, device, stream.device)
    end
  end
end

--- Raises unless `self` is of the class and has not been freed.
---@param call string
---@param self any
---@param class { __name: string }
function checks.open(call, self, class)
  if classes[self] ~= class then
    checks.fail("argument", call, "self must be a %s, got %s; call a method with a colon", class.__name, type(self))
  elseif self.freed then
    checks.fail("argument", call, "the %s has been freed", class.__name)
  end
end

--- How a method begins: `open`, then `no_more`.
---@param call string
---@param self any
---@param class { __name: string }
---@param most integer
---@param ... any
function checks.method(call, self, class, most, ...)
  checks.open(call, self, class)
  checks.no_more(call, most, ...)
end

--- Begins a `free`: marks the object, and says whether it was still open.
---@param self any
---@param class { __name: string }
---@param ... any surplus arguments
---@return boolean
function checks.close(self, class, ...)
  checks.no_more("free", 0, ...)
  if classes[self] == class and self.freed then
    return false
  end
  checks.open("free", self, class)
  self.freed = true -- before anything is freed, since a new field can fail for lack of memory
  return true
end

return checks
