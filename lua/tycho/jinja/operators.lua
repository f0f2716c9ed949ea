-- Python's binary operators, by their symbols.
local formatting = require("tycho.jinja.formatting")
local limits = require("tycho.jinja.limits")
local printing = require("tycho.jinja.printing")
local text = require("tycho.jinja.text")
local values = require("tycho.jinja.values")

local math = math
local equal, kind_of, less = values.equal, values.kind, values.less

---@type table<string, fun(a: tycho.jinja.Value, b: tycho.jinja.Value): tycho.jinja.Value>
local operators = {}

--- An operator on numbers. Two ints give an int, unless `compute` says otherwise with a second result.
---@param symbol string
---@param compute fun(x: number, y: number): number, boolean?
local function arithmetic(symbol, compute)
  return function(a, b)
    local x, y = values.number(values.defined(a)), values.number(values.defined(b))
    if not (x and y) then
      limits.fail("'%s' does not apply to %s and %s", symbol, kind_of(a), kind_of(b))
    end
    local result, is_float = compute(x --[[@as number]], y --[[@as number]])
    return (is_float or kind_of(a) == "float" or kind_of(b) == "float") and values.float(result) or values.int(result)
  end
end

local function divisor(y)
  return y ~= 0 and y or limits.fail("division by zero")
end

--- Exact, unlike Lua's `%`, and with the sign of the divisor.
local function remainder(x, y)
  local rest = math.fmod(x, divisor(y))
  return rest == 0 and 0 * y or (rest < 0) ~= (y < 0) and rest + y or rest
end

local add = arithmetic("+", function(x, y)
  return x + y
end)

local multiply = arithmetic("*", function(x, y)
  return x * y
end)

local modulo = arithmetic("%", remainder)

operators["-"] = arithmetic("-", function(x, y)
  return x - y
end)

operators["/"] = arithmetic("/", function(x, y)
  return x / divisor(y), true
end)

operators["//"] = arithmetic("//", function(x, y)
  local quotient = (x - remainder(x, y)) / y
  return quotient == 0 and 0 * (x / y) or quotient % 1 > 0.5 and math.ceil(quotient) or math.floor(quotient)
end)

operators["**"] = arithmetic("**", function(x, y)
  if x < 0 and y % 1 ~= 0 then
    limits.unsupported("a complex number")
  end
  return (y < 0 and divisor(x) or x) ^ y, y < 0
end)

local function is_list(kind)
  return kind == "list" or kind == "tuple"
end

---@param list tycho.jinja.Value
---@param items tycho.jinja.Value[]
local function extend(list, items)
  limits.spend_bytes(8 * #items)
  local count = #list
  for i = 1, #items do
    list[count + i] = items[i]
  end
  return list
end

operators["+"] = function(a, b)
  local kind = kind_of(a)
  if kind == "str" and kind_of(b) == "str" then
    local is_markup = a.markup or b.markup
    return is_markup and printing.markup(text.join({ printing.escape(a), printing.escape(b) })) or text.join({ a, b })
  elseif is_list(kind) and kind_of(b) == kind then
    return extend(extend({ kind = kind }, a), b)
  end
  return add(a, b)
end

operators["*"] = function(a, b)
  if kind_of(b) == "str" or is_list(kind_of(b)) then
    a, b = b, a
  end
  if kind_of(a) ~= "str" and not is_list(kind_of(a)) then
    return multiply(a, b)
  end
  local count, list = values.expect(b, "int", "the number of repetitions"), { kind = a.kind }
  if a.kind == "str" then
    return text.repeated(a, count)
  end
  for _ = 1, #a > 0 and count or 0 do
    extend(list, a)
  end
  return list
end

operators["%"] = function(a, b)
  return kind_of(a) == "str" and formatting.percent(a, b) or modulo(a, b)
end

operators["~"] = function(a, b)
  return text.join({ printing.str(a), printing.str(b) })
end

operators["in"] = function(item, container)
  local kind = kind_of(container)
  if kind == "str" then
    local needle = text.bytes(values.expect(item, "str", "what is sought in a string"))
    return text.find(text.bytes(container), needle, 1) ~= nil
  elseif kind == "dict" then
    return container.map[values.hash(item)] ~= nil
  end
  local items = values.items(container)
  for i = 1, #items do
    if limits.nested(equal, items[i], item) then
      container.taken = kind == "generator" and #container - #items + i or nil
      return true
    end
  end
  return false
end

operators["not in"] = function(item, container)
  return not operators["in"](item, container)
end

operators["=="], operators["<"] = equal, less

operators["!="] = function(a, b)
  return not equal(a, b)
end

operators[">"] = function(a, b)
  return less(b, a)
end

operators["<="] = function(a, b)
  return less(a, b) or equal(a, b)
end

operators[">="] = function(a, b)
  return less(b, a) or equal(a, b)
end

return operators
