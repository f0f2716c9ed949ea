-- Jinja's tests, as in `x is defined`.
local builtin = require("tycho.jinja.builtin")
local operators = require("tycho.jinja.operators")
local pairs = require("tycho.pairs")
local printing = require("tycho.jinja.printing")
local strings = require("tycho.jinja.strings")
local values = require("tycho.jinja.values")

local define = builtin.define

---@type table<string, tycho.jinja.Builtin>
local tests = {}

-- Jinja's Undefined has the methods of a sequence and of a function.
for name, kinds in pairs({
  undefined = "undefined",
  none = "none",
  boolean = "bool",
  integer = "int",
  float = "float",
  number = "int float bool",
  string = "str",
  mapping = "dict",
  sequence = "str list tuple range dict undefined",
  iterable = "str list tuple range dict undefined view generator loop",
  callable = "function loop undefined",
}) do
  local set = values.set_of(kinds)
  tests[name] = define("", function(value)
    return set[values.kind(value)] or false
  end)
end

tests.defined = define("", function(value)
  return values.kind(value) ~= "undefined"
end)

for name, constant in pairs({ ["true"] = true, ["false"] = false }) do
  tests[name] = define("", function(value)
    return value == constant
  end)
end

tests.sameas = define("other", function(value, other)
  return value == other
end)

for symbol, names in pairs({
  ["=="] = "eq equalto", ["!="] = "ne", ["<"] = "lt lessthan", ["<="] = "le", [">"] = "gt greaterthan", [">="] = "ge",
  ["in"] = "",
}) do
  for name in pairs(values.set_of(symbol .. " " .. names)) do
    tests[name] = define("other", operators[symbol])
  end
end

for name, rest in pairs({ even = 0, odd = 1 }) do
  tests[name] = define("", function(value)
    return values.equal(operators["%"](value, 2), rest)
  end)
end

tests.divisibleby = define("num", function(value, divisor)
  return values.equal(operators["%"](value, divisor), 0)
end)

for case in ("lower upper"):gmatch("%a+") do
  tests[case] = function(name, value, ...)
    return strings["is" .. case](name, printing.str(value), ...)
  end
end

return tests
