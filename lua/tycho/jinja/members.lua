-- Attributes, items and slices, as Jinja's immutable sandbox looks them up.
local builtin = require("tycho.jinja.builtin")
local limits = require("tycho.jinja.limits")
local pairs = require("tycho.pairs")
local strings = require("tycho.jinja.strings")
local text = require("tycho.jinja.text")
local values = require("tycho.jinja.values")

local math = math
local define, kind_of, set_of = builtin.define, values.kind, values.set_of

local members = {}

local dicts = {
  get = define("key default?", function(dict, key, default)
    local value = dict.map[values.hash(key)]
    if value ~= nil then
      return value
    end
    return default == nil and values.NONE or default
  end),
  copy = define("", function(dict)
    return dict
  end),
}

for name, part in pairs({ keys = 1, values = 2, items = false }) do
  dicts[name] = define("", function(dict)
    local view = values.collect("view", values.pairs("list", dict), part and function(pair)
      return pair[part]
    end or nil)
    view.name = name
    return view
  end)
end

--- The indices at which a list has that item.
local function places_of(list, item)
  return values.collect("list", list, function(other, i)
    return values.equal(other, item) and i - 1 or nil
  end)
end

local lists = {
  count = define("value", function(list, item)
    return #places_of(list, item)
  end),
  index = define("value", function(list, item)
    return places_of(list, item)[1] or limits.fail("the list does not hold what 'index' seeks")
  end),
}

local loops = {
  cycle = function(_, loop, arguments)
    if #arguments == 0 then
      limits.fail("'cycle' needs arguments")
    end
    return arguments[(loop.index - 1) % #arguments + 1]
  end,
  changed = function(_, loop, arguments)
    local before = loop.last_seen
    loop.last_seen = values.collect("tuple", arguments)
    return not (before and values.equal(before, loop.last_seen))
  end,
}

local METHODS = { str = strings, dict = dicts, list = lists, tuple = lists, loop = loops }

-- Python has these too. They are defined, and calling one is an error that names it.
local LEFT_OUT = {
  str = set_of([[casefold center encode expandtabs format_map isascii isidentifier isnumeric isprintable istitle ljust
    maketrans rjust swapcase translate zfill]]),
  dict = set_of("fromkeys"),
  list = set_of("copy"),
}

-- The sandbox hides what would change a value.
local HIDDEN = {
  dict = set_of("clear pop popitem setdefault update"),
  list = set_of("append clear extend insert pop remove reverse sort"),
}

---@type table<string, fun(loop: tycho.jinja.Loop): tycho.jinja.Value?>
local LOOP_FIELDS = {
  index = function(loop) return loop.index end,
  index0 = function(loop) return loop.index - 1 end,
  revindex = function(loop) return loop.reach(math.huge) - loop.index + 1 end,
  revindex0 = function(loop) return loop.reach(math.huge) - loop.index end,
  length = function(loop) return loop.reach(math.huge) end,
  first = function(loop) return loop.index == 1 end,
  last = function(loop) return loop.reach(loop.index + 1) == loop.index end,
  previtem = function(loop) return loop.items[loop.index - 1] end,
  nextitem = function(loop) return loop.reach(loop.index + 1) and loop.items[loop.index + 1] end,
  depth = function() return 1 end,
  depth0 = function() return 0 end,
}

--- What Python's `getattr` gives, or nil.
---@param subject tycho.jinja.Value
---@param kind string
---@param name string
---@return tycho.jinja.Value?
local function own_attribute(subject, kind, name)
  local methods = METHODS[kind]
  if methods and (methods[name] or LEFT_OUT[kind] and LEFT_OUT[kind][name]) then
    return builtin.bind(methods, "method", name, subject)
  elseif HIDDEN[kind] and HIDDEN[kind][name] then
    return values.undefined(name, kind .. ", which a template cannot change,")
  elseif kind == "namespace" and name:byte() ~= 95 then -- nor does the sandbox show what starts with "_"
    return subject.map[name]
  elseif kind == "loop" and LOOP_FIELDS[name] then
    return LOOP_FIELDS[name](subject)
  end
  return nil
end

--- `subject.name`: an attribute, or else an item.
---@param subject tycho.jinja.Value
---@param name string
---@return tycho.jinja.Value
function members.attribute(subject, name)
  local kind = kind_of(values.defined(subject))
  local value = own_attribute(subject, kind, name)
  if value == nil and kind == "dict" then
    value = subject.map[name]
  end
  return value == nil and values.undefined(name, kind) or value
end

local INDEXED, UNHASHABLE = set_of("str list tuple range"), set_of("list dict view")

--- `subject[key]`: an item, or else an attribute.
---@param subject tycho.jinja.Value
---@param key tycho.jinja.Value
---@return tycho.jinja.Value
function members.item(subject, key)
  local kind, key_kind, value = kind_of(values.defined(subject)), kind_of(key), nil
  if kind == "dict" and not UNHASHABLE[key_kind] then
    value = subject.map[values.hash(key)]
  elseif INDEXED[kind] and (key_kind == "int" or key_kind == "bool") then
    local index, length = values.expect(key, "int", "an index"), values.length(subject)
    index = index < 0 and index + length or index
    if index >= 0 and index < length then
      value = kind == "str" and text.slice(subject, index, index + 1) or subject[index + 1]
    end
  end
  if value ~= nil then
    return value
  elseif key_kind == "str" then
    return members.attribute(subject, text.bytes(key))
  end
  return values.undefined(key_kind == "int" and ("item %d"):format(key) or "such item", kind)
end

--- `subject[start:stop:step]`, where each of the three may be none.
---@param subject tycho.jinja.Value
---@param start tycho.jinja.Value
---@param stop tycho.jinja.Value
---@param step tycho.jinja.Value
---@return tycho.jinja.Value
function members.slice(subject, start, stop, step)
  local kind = kind_of(values.defined(subject))
  step = values.optional(step, "int", "the step of a slice") or 1
  if not INDEXED[kind] or step == 0 then
    limits.fail("a value of type %s cannot be sliced with a step of %d", kind, step)
  end
  local length = values.length(subject)
  local lowest, highest = step > 0 and 0 or -1, step > 0 and length or length - 1
  local function clamp(bound, default)
    bound = values.optional(bound, "int", "a bound of a slice")
    return bound and math.max(lowest, math.min(highest, bound < 0 and bound + length or bound)) or default
  end
  start, stop = clamp(start, step > 0 and lowest or highest), clamp(stop, step > 0 and highest or lowest)
  if kind == "str" and step == 1 then
    return text.slice(subject, start, stop)
  end
  local items = { kind = kind }
  for i = start, stop - (step > 0 and 1 or -1), step do
    limits.spend(0.5)
    items[#items + 1] = kind == "str" and text.slice(subject, i, i + 1) or subject[i + 1]
  end
  return kind == "str" and text.join(items) or items
end

return members
