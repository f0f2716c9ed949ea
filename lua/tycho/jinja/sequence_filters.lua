-- Jinja's filters for lists and dicts. filters.lua adds the others to the same table, which is where `map` finds them.
local builtin = require("tycho.jinja.builtin")
local limits = require("tycho.jinja.limits")
local members = require("tycho.jinja.members")
local operators = require("tycho.jinja.operators")
local pairs = require("tycho.pairs")
local printing = require("tycho.jinja.printing")
local strings = require("tycho.jinja.strings")
local tests = require("tycho.jinja.tests")
local text = require("tycho.jinja.text")
local unicode = require("tycho.jinja.unicode")
local values = require("tycho.jinja.values")

local table, tonumber = table, tonumber
local collect, is_true, items_of, kind_of = values.collect, values.is_true, values.items, values.kind
local define = builtin.define

---@type table<string, tycho.jinja.Builtin>
local filters = {}

local DOT, COMMA = text.new("."), text.new(",")

--- What fetches an attribute such as "function.name" or "0" from an item. Without one, it gives the item itself.
---@param attribute? tycho.jinja.Value
---@param default? tycho.jinja.Value stands in for what is undefined
---@return fun(item: tycho.jinja.Value): tycho.jinja.Value
local function getter(attribute, default)
  local path = { attribute ~= values.NONE and attribute or nil }
  if attribute and kind_of(attribute) == "str" then
    path = collect("list", strings.split("split", attribute, { DOT }), function(key)
      return not key.bytes:find("%D") and tonumber(key.bytes) or key
    end)
  end
  return function(item)
    for i = 1, #path do
      limits.spend(1)
      item = members.item(item, path[i])
      if default ~= nil and default ~= values.NONE and kind_of(item) == "undefined" then
        item = default
      end
    end
    return item
  end
end

--- The same for a key to compare by, which ignores case unless told otherwise.
local function key_getter(attribute, case_sensitive)
  local get = getter(attribute)
  return function(item)
    local key = get(item)
    return kind_of(key) == "str" and not is_true(case_sensitive) and unicode.to_case(key, "lower") or key
  end
end

filters.length = define("", values.length)
filters.count = filters.length

filters.list = define("", function(value)
  return collect("list", items_of(value))
end)

filters.items = define("", function(dict)
  dict = kind_of(dict) == "undefined" and values.dict() or values.expect(dict, "dict", "the value of 'items'")
  return values.pairs("generator", dict)
end)

filters.first = define("", function(value)
  local items = items_of(value)
  if kind_of(value) == "generator" and #items > 0 then
    value.taken = #value - #items + 1
  end
  return #items == 0 and values.undefined("first item", "empty sequence") or items[1]
end)

filters.last = define("", function(value)
  local items = items_of(value)
  return #items == 0 and values.undefined("last item", "empty sequence") or items[#items]
end)

filters.reverse = define("", function(value)
  local items, kind = items_of(value), kind_of(value)
  local reversed = collect(kind == "generator" and "list" or "generator", items, function(_, i)
    return items[#items + 1 - i]
  end)
  return kind == "str" and text.join(reversed) or reversed
end)

filters.join = define("d? attribute?", function(value, separator, attribute)
  local texts = collect("list", collect("list", items_of(value), getter(attribute)), printing.str)
  return strings.join("join", separator == nil and text.new("") or printing.str(separator), { texts })
end)

filters.sort = define("reverse? case_sensitive? attribute?", function(value, reverse, case_sensitive, attribute)
  local is_text = attribute and kind_of(attribute) == "str"
  local attributes = is_text and strings.split("sort", attribute, { COMMA }) or { attribute or values.NONE }
  local getters = collect("list", attributes, function(each)
    return key_getter(each, case_sensitive)
  end)
  return values.sorted(items_of(value), function(item)
    return collect("list", getters, function(get)
      return get(item)
    end)
  end, is_true(reverse))
end)

filters.dictsort = define("case_sensitive? by? reverse?", function(dict, case_sensitive, by, reverse)
  local place = by == nil and 0 or ({ key = 0, value = 1 })[values.hash(by)]
  local key_of = key_getter(place or limits.fail("'dictsort' sorts by key or by value"), case_sensitive)
  values.expect(dict, "dict", "the value of 'dictsort'")
  return values.sorted(values.pairs("list", dict), key_of, is_true(reverse))
end)

filters.unique = define("case_sensitive? attribute?", function(value, case_sensitive, attribute)
  local key_of, seen = key_getter(attribute, case_sensitive), {}
  return collect("generator", items_of(value), function(item)
    local hash = values.hash(key_of(item))
    if not seen[hash] then
      seen[hash] = true
      return item
    end
  end)
end)

for name, symbol in pairs({ min = "<", max = ">" }) do
  filters[name] = define("case_sensitive? attribute?", function(value, case_sensitive, attribute)
    local items, best = items_of(value), 1
    local keys = collect("list", items, key_getter(attribute, case_sensitive))
    for i = 2, #keys do
      best = operators[symbol](keys[i], keys[best]) and i or best
    end
    return #items == 0 and values.undefined(name, "empty sequence") or items[best]
  end)
end

filters.sum = define("attribute? start?", function(value, attribute, start)
  local terms, total = collect("list", items_of(value), getter(attribute)), start == nil and 0 or start
  for i = 1, #terms do
    total = operators["+"](total, terms[i])
  end
  return total
end)

--- What applies the filter or test that the first argument names, with the other arguments.
---@param builtins table<string, tycho.jinja.Builtin>
---@param what string
---@param arguments tycho.jinja.Value[]
---@param named? tycho.jinja.Value
---@return fun(item: tycho.jinja.Value): tycho.jinja.Value
local function by_name(builtins, what, arguments, named)
  local name = text.bytes(values.expect(table.remove(arguments, 1) or values.NONE, "str", "the name of a " .. what))
  local function apply(item)
    return builtin.call(builtins, what, name, item, collect("list", arguments), named)
  end
  return function(item)
    return limits.nested(apply, item)
  end
end

--- These filters take any false value for an empty list.
local function items_if_any(value)
  return is_true(value) and items_of(value) or {}
end

local map_attribute = define("attribute default?", function(value, attribute, default)
  return collect("generator", items_if_any(value), getter(attribute, default))
end)

function filters.map(name, value, arguments, named)
  if #arguments == 0 then
    return map_attribute(name, value, arguments, named)
  end
  return collect("generator", items_if_any(value), by_name(filters, "filter", arguments, named))
end

for filter, wanted in pairs({ select = true, reject = false, selectattr = true, rejectattr = false }) do
  filters[filter] = function(name, value, arguments, named)
    local attribute = name:find("attr") and (table.remove(arguments, 1) or limits.fail("'%s' needs an attribute", name))
    local get, test = getter(attribute), #arguments > 0 and by_name(tests, "test", arguments, named) or is_true
    return collect("generator", items_if_any(value), function(item)
      if test(get(item)) == wanted then
        return item
      end
    end)
  end
end

return filters
