-- A case's arguments. In them an array is only a description, until someone makes it.
local json = require("dkjson")

local arguments = {}

local Description = {}

function arguments.array(fields)
  return setmetatable(fields, Description)
end

--- A copy of the value with `make(description)` in place of each array.
function arguments.map(value, make)
  if type(value) ~= "table" then
    return value
  elseif getmetatable(value) == Description then
    return make(value)
  end
  local copy = {}
  for key, entry in pairs(value) do
    copy[key] = arguments.map(entry, make)
  end
  return copy
end

--- The position of the table of options in a list of `list.n` arguments, or nil.
function arguments.find_options(case, list)
  local last = list[list.n]
  local is_options = type(last) == "table" and not getmetatable(last) and last[1] == nil
  return is_options and (next(last) or list.n > #case.operands) and list.n or nil
end

--- `{ [name] = value }` for every operand and option, as Python gets them.
function arguments.by_name(case, list)
  local position = arguments.find_options(case, list)
  local named, options = {}, position and list[position] or {}
  for i, name in ipairs(case.operands) do
    named[name] = (i == position or list[i] == nil) and json.null or list[i]
  end
  for _, name in ipairs(case.options) do
    named[name] = options[name]
    if named[name] == nil then
      named[name] = case.defaults[name] == nil and json.null or case.defaults[name]
    end
  end
  return named
end

--- The same as JSON can hold it, with `describe(description)` for each array.
function arguments.encode(value, describe)
  if type(value) == "number" then
    return { number = ("%.17g"):format(value) }
  elseif type(value) ~= "table" or value == json.null then
    return value
  elseif getmetatable(value) == Description then
    return { array = describe(value) }
  end
  local is_list, copy = value[1] ~= nil or next(value) == nil, {}
  for key, entry in pairs(value) do
    copy[key] = arguments.encode(entry, describe)
  end
  return is_list and copy or { fields = copy }
end

return arguments
