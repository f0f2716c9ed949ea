-- Python's values, as a template sees them. An int is a Lua number and a bool a Lua boolean. All else is a table with
-- a `kind`, which the interpreter made itself: a template never holds a table or a function of the program.
--
--   kind                                  fields
--   none
--   undefined                             name, owner: what was looked up, for the message if it is used
--   float                                 value
--   str                                   see text.lua
--   list, tuple, range, view, generator   the items. A generator is used up, and counts those `taken`
--   dict                                  keys, in their order; map, from `values.hash` of each key to its value
--   namespace                             map
--   loop                                  see render.lua
--   function                              name, call(arguments, named)
local limits = require("tycho.jinja.limits")
local text = require("tycho.jinja.text")

local ipairs, math, type = ipairs, math, type

---@alias tycho.jinja.Value any

local values = { NONE = { kind = "none" }, set_of = require("tycho.set_of") }

local SEQUENCES = values.set_of("list tuple range view")

---@param value tycho.jinja.Value
---@return string
function values.kind(value)
  local lua_type = type(value)
  return lua_type == "table" and value.kind or lua_type == "number" and "int" or "bool"
end
local kind_of = values.kind

--- Python's integers have no bound, so one that a double cannot hold is refused and not rounded.
---@param number number
---@return integer
function values.int(number)
  if number ~= number or math.abs(number) >= 2 ^ 53 then
    limits.unsupported("an integer of 2^53 or more")
  end
  return number == 0 and 0 or number -- never -0
end

---@param number number
---@return tycho.jinja.Value
function values.float(number)
  return { kind = "float", value = number }
end

--- The number that an int, a float or a bool stands for.
---@param value tycho.jinja.Value
---@return number?
function values.number(value)
  if type(value) == "table" then
    return value.kind == "float" and value.value or nil
  end
  return value == true and 1 or value or 0
end

---@param name string
---@param owner? string the kind of value that lacks it
---@return tycho.jinja.Value
function values.undefined(name, owner)
  return { kind = "undefined", name = name, owner = owner }
end

--- Returns the value, unless it is undefined.
---@param value tycho.jinja.Value
---@return tycho.jinja.Value
function values.defined(value)
  if kind_of(value) == "undefined" then
    limits.fail(value.owner and "the %s has no '%.60s'" or "%s'%.60s' is undefined", value.owner or "", value.name)
  end
  return value
end

--- Returns the value if it is of that kind. A bool passes for an int.
---@param value tycho.jinja.Value
---@param kind string
---@param what string
---@return tycho.jinja.Value
function values.expect(value, kind, what)
  if kind == "int" and type(value) == "boolean" then
    return values.number(value)
  elseif kind_of(values.defined(value)) ~= kind then
    limits.fail("%s must be %s, got %s", what, kind, kind_of(value))
  end
  return value
end

--- The same for an argument that may be left out or none.
---@param value tycho.jinja.Value?
---@param kind string
---@param what string
---@return tycho.jinja.Value?
function values.optional(value, kind, what)
  return value ~= nil and value ~= values.NONE and values.expect(value, kind, what) or nil
end

--- An argument that was left out is false.
---@param value tycho.jinja.Value?
---@return boolean
function values.is_true(value)
  if type(value) ~= "table" then
    return value and value ~= 0 or false
  end
  local kind = value.kind
  if kind == "str" then
    return value.size > 0
  elseif kind == "dict" or SEQUENCES[kind] then
    return #(value.keys or value) > 0
  end
  return kind ~= "none" and kind ~= "undefined" and value.value ~= 0
end

--- A Lua string that equal keys share. The byte 255 occurs in no text.
---@param key tycho.jinja.Value
---@return string
function values.hash(key)
  local kind, number = kind_of(key), values.number(key)
  if kind == "str" then
    return text.bytes(key)
  elseif number then
    limits.spend(4)
    return ("\255%a"):format(number == 0 and 0 or number)
  elseif kind == "none" or kind == "undefined" then
    return "\255" .. kind
  elseif kind ~= "tuple" then
    limits.fail("a %s cannot be a key", kind)
  end
  local parts = { text.new("\255(") }
  for i, item in ipairs(key) do
    local hash = limits.nested(values.hash, item)
    limits.spend_bytes(#hash)
    parts[i + 1] = text.new(#hash .. ":" .. hash)
  end
  return text.bytes(text.join(parts))
end

---@return tycho.jinja.Value
function values.dict()
  return { kind = "dict", keys = {}, map = {} }
end

--- For a dict that is being built: a template can change none.
---@param dict tycho.jinja.Value
---@param key tycho.jinja.Value
---@param value tycho.jinja.Value
function values.put(dict, key, value)
  local hash = values.hash(key)
  limits.spend(1)
  if dict.map[hash] == nil then
    dict.keys[#dict.keys + 1] = key
  end
  dict.map[hash] = value
end

--- A new sequence of what `fn` gives for each item, where it gives anything.
---@param kind string
---@param items tycho.jinja.Value[]
---@param fn? fun(item: tycho.jinja.Value, index: integer): tycho.jinja.Value? by default the item itself
---@return tycho.jinja.Value
function values.collect(kind, items, fn)
  local result = { kind = kind }
  for i = 1, #items do
    limits.spend(1)
    if fn then
      result[#result + 1] = fn(items[i], i)
    else
      result[i] = items[i]
    end
  end
  return result
end

--- The tuples of a dict's keys and values.
---@param kind string
---@param dict tycho.jinja.Value
---@return tycho.jinja.Value
function values.pairs(kind, dict)
  return values.collect(kind, dict.keys, function(key)
    return { kind = "tuple", key, dict.map[values.hash(key)] }
  end)
end

--- What a loop over the value goes through. The caller must not change the list.
---@param value tycho.jinja.Value
---@return tycho.jinja.Value[]
function values.items(value)
  local kind, items = kind_of(value), {}
  if SEQUENCES[kind] or kind == "dict" then
    return value.keys or value
  elseif kind == "str" then
    for i = 1, text.length(value) do
      items[i] = text.slice(value, i - 1, i)
    end
  elseif kind == "generator" then
    for i = (value.taken or 0) + 1, #value do
      items[#items + 1] = value[i]
    end
    limits.spend(#items)
    value.taken = #value
  elseif kind ~= "undefined" then
    limits.fail("a value of type %s is not iterable", kind)
  end
  return items
end

---@param value tycho.jinja.Value
---@return integer
function values.length(value)
  local kind = kind_of(value)
  if kind == "str" then
    return text.length(value)
  elseif not (SEQUENCES[kind] or kind == "dict" or kind == "undefined") then
    limits.fail("a value of type %s has no length", kind)
  end
  return #values.items(value)
end

--- Python's `==`.
---@param a tycho.jinja.Value
---@param b tycho.jinja.Value
---@return boolean
function values.equal(a, b)
  local kind = kind_of(a)
  if kind == "str" then
    return kind_of(b) == "str" and a.size == b.size and text.bytes(a) == text.bytes(b)
  elseif values.number(a) or kind ~= kind_of(b) then
    return values.number(a) ~= nil and values.number(a) == values.number(b)
  elseif kind ~= "dict" and not SEQUENCES[kind] then
    return a == b or kind == "undefined"
  elseif kind == "view" then
    limits.unsupported("comparing two views of dicts")
  end
  local items = values.items(a)
  if #items ~= #values.items(b) then
    return false
  end
  for i = 1, #items do
    local left, right = items[i], b[i]
    if kind == "dict" then
      left, right = a.map[values.hash(left)], b.map[values.hash(left)]
    end
    if right == nil or not limits.nested(values.equal, left, right) then
      return false
    end
  end
  return true
end

--- Python's `<`.
---@param a tycho.jinja.Value
---@param b tycho.jinja.Value
---@return boolean
function values.less(a, b)
  local kind, other_kind = kind_of(values.defined(a)), kind_of(values.defined(b))
  if values.number(a) and values.number(b) then
    return values.number(a) < values.number(b)
  elseif kind ~= other_kind or kind ~= "str" and kind ~= "list" and kind ~= "tuple" then
    limits.fail("%s and %s have no order", kind, other_kind)
  elseif kind == "str" then
    return text.scan(a) < text.bytes(b)
  end
  for i = 1, math.min(#a, #b) do
    if not limits.nested(values.equal, a[i], b[i]) then
      return limits.nested(values.less, a[i], b[i])
    end
  end
  return #a < #b
end

--- A stable sort, as Python's `sorted`.
---@param items tycho.jinja.Value[]
---@param key_of fun(item: tycho.jinja.Value): tycho.jinja.Value
---@param reverse? boolean
---@return tycho.jinja.Value list
function values.sorted(items, key_of, reverse)
  local keys, order = values.collect("list", items, key_of), {}
  -- A merge sort, because `table.sort` raises for keys without a total order, such as NaN.
  for i = 1, #keys do
    order[i] = i
  end
  local width = 1
  while width < #keys do
    local merged = {}
    for first = 1, #keys, 2 * width do
      local left, right, last = first, first + width, math.min(first + 2 * width - 1, #keys)
      for place = first, last do
        limits.spend(2)
        local a, b = keys[order[reverse and left or right]], keys[order[reverse and right or left]]
        if right <= last and (left == first + width or values.less(a, b)) then
          merged[place], right = order[right], right + 1
        else
          merged[place], left = order[left], left + 1
        end
      end
    end
    order, width = merged, 2 * width
  end
  return values.collect("list", order, function(index)
    return items[index]
  end)
end

return values
