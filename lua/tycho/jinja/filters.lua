-- Jinja's filters for strings and numbers, and transformers' `tojson`, added to those for sequences.
local builtin = require("tycho.jinja.builtin")
local filters = require("tycho.jinja.sequence_filters")
local formatting = require("tycho.jinja.formatting")
local limits = require("tycho.jinja.limits")
local operators = require("tycho.jinja.operators")
local pairs = require("tycho.pairs")
local printing = require("tycho.jinja.printing")
local strings = require("tycho.jinja.strings")
local text = require("tycho.jinja.text")
local unicode = require("tycho.jinja.unicode")
local values = require("tycho.jinja.values")

local math, tonumber = math, tonumber
local define, is_true, kind_of, str = builtin.define, values.is_true, values.kind, printing.str

filters.tojson = define("ensure_ascii? indent? separators? sort_keys?", printing.json)
filters.string = define("", str)
filters.escape = define("", printing.escape)
filters.e = filters.escape

filters.safe = define("", function(value)
  return printing.markup(str(value))
end)

filters.default = define("default_value? boolean?", function(value, default, boolean)
  if kind_of(value) == "undefined" or is_true(boolean) and not is_true(value) then
    return default == nil and text.new("") or default
  end
  return value
end)
filters.d = filters.default

for filter, method in pairs({ trim = "strip", lower = "lower", upper = "upper", capitalize = "capitalize" }) do
  filters[filter] = function(name, value, ...)
    local s = str(value)
    local result = strings[method](name, s, ...)
    return s.markup and printing.markup(result) or result
  end
end

-- Unlike Python's method, the filter starts a word only after white space, a hyphen or a bracket.
filters.title = define("", function(value)
  return unicode.change_case(str(value), function(previous)
    return (not previous or text.SPACES[previous] or previous:find("[-({[<]")) and "upper" or "lower"
  end)
end)

filters.replace = define("old new count?", function(value, old, new, count)
  return strings.replace("replace", str(value), { str(old), str(new), values.optional(count, "int", "the count") })
end)

function filters.format(_, value, arguments, named)
  return formatting.percent(str(value), named or values.collect("tuple", arguments))
end

filters.indent = define("width? first? blank?", function(value, width, first, blank)
  local margin, line_end = printing.indentation(width == nil and 4 or width), text.new("\n")
  values.expect(value, "str", "what is indented")
  local lines = strings.splitlines("indent", text.join({ value, line_end }), {})
  return strings.join("indent", line_end, { values.collect("list", lines, function(line, i)
    local is_indented = i == 1 and is_true(first) or i > 1 and (line.size > 0 or is_true(blank))
    return is_indented and text.join({ margin, line }) or line
  end) })
end)

local SPECIAL_FLOATS = { inf = math.huge, infinity = math.huge, nan = 0 / 0 }

--- Python's `float`, or nil where that raises.
---@param value tycho.jinja.Value
---@return number?
local function to_number(value)
  if kind_of(values.defined(value)) ~= "str" then
    return values.number(value)
  end
  local sign, digits = text.scan(strings.strip("float", value, {})):lower():match("^([-+]?)(.*)")
  limits.spend(#digits)
  digits = digits:gsub("%f[_]_%f[%d]()", function(past)
    return digits:find("^%d", math.max(past - 2, 1)) and ""
  end)
  local number = SPECIAL_FLOATS[digits] or digits:find("^[%d.]") and not digits:find("[^%d.e+-]") and tonumber(digits)
  return number and (sign == "-" and -number or number) or nil
end

filters.float = define("default?", function(value, default)
  local number = to_number(value)
  return number and values.float(number) or default == nil and values.float(0) or default
end)

filters.int = define("default? base?", function(value, default, base)
  if base ~= nil and base ~= 10 then
    limits.unsupported("the base of the filter 'int'")
  end
  local number = to_number(value)
  return number and math.abs(number) < math.huge and values.int((math.modf(number))) or default == nil and 0 or default
end)

filters.abs = define("", function(value)
  local number = math.abs(values.number(value) or values.expect(value, "float", "the value of 'abs'"))
  return kind_of(value) == "float" and values.float(number) or number
end)

--- Python's `round`: to the nearest decimal, and from exactly halfway to the even one.
---@param number number
---@param digits integer from 0 to 22
---@return number
local function round(number, digits)
  limits.spend(16)
  local is_halfway = number * 2 ^ (digits + 1) % 2 == 1
  local truncated = is_halfway and ("%." .. digits + 1 .. "f"):format(number):match("^(.*[02468]%.?)5$")
  return tonumber(truncated or ("%." .. digits .. "f"):format(number)) or number
end

filters.round = define("precision? method?", function(value, precision, method)
  local number = values.number(value) or values.expect(value, "float", "the value of 'round'")
  precision = values.optional(precision, "int", "the precision") or 0
  method = method == nil and "common" or text.bytes(values.expect(method, "str", "the method"))
  if precision < 0 or precision > 15 then
    limits.unsupported("rounding to %d digits", precision)
  elseif method == "ceil" or method == "floor" then
    return operators["/"](values.int(math[method](number * 10 ^ precision)), 10 ^ precision)
  elseif method ~= "common" then
    limits.fail("the method of 'round' must be common, ceil or floor")
  end
  return kind_of(value) == "float" and values.float(round(number, precision)) or number
end)

return filters
