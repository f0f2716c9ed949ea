-- The frame around the array operations that are written in Lua, which makes them behave like those written in C.
--
-- It checks the number of arguments and the options, frees the operation's temporaries when it returns or fails, and
-- puts the operation's name into the errors of the calls that it makes. The operations use neither `math` nor `table`,
-- which a host may not have opened.
local checks = require("tycho.checks")
local core = require("tycho.core")
local next = require("tycho.next")
local pairs = require("tycho.pairs")

local error, pcall, select, type = error, pcall, select, type

local frame = {}

frame.MAX_RANK = 8

-- The temporaries of all running operations. None yields, so even those that a finalizer calls nest like a stack.
local held, held_count = {}, 0

local NO_OPTIONS = {}

--- Frees the array when the running operation ends, unless it is the result.
---@generic T: tycho.Array
---@param array T
---@return T array
function frame.hold(array)
  held[held_count + 1] = array
  held_count = held_count + 1
  return array
end

--- Where the temporaries that are held from now on begin.
---@return integer
function frame.mark()
  return held_count
end

--- Forgets the temporaries past `mark`, and frees those that are no result.
---@param mark integer
---@param result tycho.Array|tycho.Array[]|nil a list must consist of the arrays that were held last
---@return any result
local function release(mark, result)
  local last = type(result) == "table" and held_count - #result or held_count
  for i = held_count, mark + 1, -1 do
    local array = held[i]
    if array and array ~= result and i <= last then
      array:free()
    end
    held[i], held_count = nil, i - 1
  end
  return result
end

frame.release = release

--- Raises an `argument` error, which the frame gives the operation's name.
---@param format string
---@param ... any
function frame.fail(format, ...)
  checks.fail("argument", "?", format, ...)
end

--- Raises "`what` must be `expectation`, got `value`".
---@param what string
---@param expectation string
---@param value any
function frame.expected(what, expectation, value)
  core.expected("?", what, expectation, value)
end

--- The shape of an argument, which must be an array that has not been freed.
---@param x any
---@param what? string default: "the array"
---@return integer[]
function frame.shape(x, what)
  local class = checks.array_class(x)
  if not class then
    frame.expected(what or "the array", "an array", x)
  end
  local shape = x.shape
  if #shape == 0 then
    core.check_open("?", x, class --[[@as string]], what or "the array")
  end
  return shape
end

--- Its number of axes, with the same check.
---@param x any
---@return integer
function frame.rank(x)
  local rank = checks.array_class(x) and x.ndim or 0
  return rank > 0 and rank or #frame.shape(x)
end

---@param value any
---@param what string
---@return integer
function frame.integer(value, what)
  if type(value) ~= "number" or value % 1 ~= 0 then
    frame.expected(what, "an integer", value)
  elseif value < -2 ^ 53 or value > 2 ^ 53 then
    frame.expected(what, "an integer within 2^53", value)
  end
  return value
end

--- An axis that may count from the end, counted from 0.
---@param axis any
---@param rank integer
---@param default? integer for nil; by default 0
---@return integer
function frame.axis(axis, rank, default)
  if type(axis) == "nil" then
    axis = default or 0
  end
  if frame.integer(axis, "axis") < -rank or axis >= rank then
    frame.fail("axis %d is out of range for %d axes", axis, rank)
  end
  return axis % rank
end

--- The options that put a new array where the work on `x` runs.
---@param x tycho.Array
---@param stream any the option
---@return tycho.Place
function frame.place(x, stream)
  return type(stream) == "nil" and { device = x.device } or { stream = stream }
end

--- A checked copy of a list, which no finalizer can change under the operation.
---@param list any
---@param what string
---@return any[]
function frame.list(list, what)
  local copy, count = {}, 0
  for key, entry in pairs(type(list) == "table" and list or checks.value("?", what, list, checks.table)) do
    copy[key], count = entry, count + 1
  end
  for i = 1, count do
    if type(copy[i]) == "nil" or type(copy[i]) == "cdata" then
      checks.list("?", what, copy, checks.any) -- raises
    end
  end
  return copy
end

--- The same for integers, where a bare one is a list of one.
---@param list any
---@param what string
---@return integer[]
function frame.integers(list, what)
  if type(list) ~= "table" then
    return { frame.integer(list, what) }
  end
  list = frame.list(list, what)
  for i = 1, #list do
    frame.integer(list[i], "each entry of " .. what)
  end
  return list
end

---@class tycho.Definition
---@field name string
---@field inputs integer? how many arguments come before the options; nil for any number, which the body gets in a table
---@field required integer? how many of them cannot be left out; default: all
---@field options string? the names of its options
---@field function_only boolean? its first argument is no array
---@field ends_in_slice boolean? its last input may be a table `{ start, stop, step }`
---@field body function takes the options, then the inputs

--- The options of a call, from a table, from nil, or from the number that stands for `axis`.
---@param rules table<string, tycho.Rule>
---@param given any
---@return table
local function read_options(rules, given)
  if type(given) == "nil" then
    return NO_OPTIONS
  end
  return rules.axis and type(given) == "number" and { axis = given } or checks.options("?", given, rules)
end

--- Whether the last of any number of arguments is the options: a table with named keys, or with none, that is no slice.
---@param value any
---@param ends_in_slice boolean?
---@return boolean
local function is_options(value, ends_in_slice)
  if type(value) ~= "table" then
    return false
  end
  local key = next(value)
  if type(key) == "nil" then
    return not ends_in_slice
  end
  return type(key) == "string" and not (ends_in_slice and (key == "start" or key == "stop" or key == "step"))
end

--- Makes the function that hands a call's arguments to the body.
---@param definition tycho.Definition
---@param self_count 0|1 messages do not count the `self` of a method
---@return fun(mark: integer, ...: any): any
local function runner_of(definition, self_count)
  local body, inputs, rules = definition.body, definition.inputs, {}
  for name in (definition.options or ""):gmatch("%S+") do
    rules[name] = checks.any
  end
  if not inputs then
    return function(mark, ...)
      local arguments, count = { ... }, select("#", ...)
      local options = NO_OPTIONS
      if count > 1 and is_options(arguments[count], definition.ends_in_slice) then
        options, count = read_options(rules, arguments[count]), count - 1
      end
      return release(mark, body(options, arguments, count))
    end
  end
  local required, most = definition.required or inputs, definition.options and inputs + 1 or inputs
  return function(mark, ...)
    local count = select("#", ...)
    if count <= required then
      return release(mark, body(NO_OPTIONS, ...))
    elseif count > most then
      checks.no_more("?", most - self_count, select(most + 1, ...))
      count = most
    end
    while count > required and type((select(count, ...))) == "nil" do
      count = count - 1
    end
    local a, b, c = ...
    local options = NO_OPTIONS
    if most > inputs and count > required and (count == most or type((select(count, ...))) == "table") then
      options = read_options(rules, (select(count, ...)))
      if count == 3 then -- the options may take the place of the last input
        c = nil
      elseif count == 2 then
        b = nil
      end
    end
    return release(mark, body(options, a, b, c))
  end
end

--- The public function, or the method. The temporaries are freed inside the `pcall`: see interrupts.lua.
---@param definition tycho.Definition
---@param is_method boolean
---@return function
function frame.wrap(definition, is_method)
  local run, renamed = runner_of(definition, is_method and 1 or 0), "%1" .. definition.name .. ": "
  return function(...)
    local mark = held_count
    local ok, result = pcall(run, mark, ...)
    if ok then
      return result
    end
    release(mark)
    if type(result) == "string" and result:find("tycho: %a+: ") then
      local hint = is_method and not checks.array_class((...)) and "; call a method with a colon" or ""
      result = result:gsub("(tycho: %a+: )[^:]+: ", renamed, 1) .. hint
    end
    error(result, 0)
  end
end

return frame
