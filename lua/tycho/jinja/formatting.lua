-- Python's two ways to fill a string: `"%s" % x` and `"{}".format(x)`.
local limits = require("tycho.jinja.limits")
local printing = require("tycho.jinja.printing")
local text = require("tycho.jinja.text")
local values = require("tycho.jinja.values")

local math, tonumber = math, tonumber

local formatting = {}

--- Replaces each field of a format.
---@param format tycho.jinja.Text
---@param start string a pattern for the first byte of a field
---@param fill fun(bytes: string, position: integer): tycho.jinja.Text, integer its text, and the position after it
---@return tycho.jinja.Text
local function fill_fields(format, start, fill)
  local bytes, pieces, kept = text.scan(format), {}, 1
  local position = bytes:find(start)
  while position do
    pieces[#pieces + 1] = text.sub(format, kept, position - 1)
    pieces[#pieces + 1], kept = fill(bytes, position)
    position = bytes:find(start, kept)
  end
  pieces[#pieces + 1] = text.sub(format, kept)
  return text.join(pieces)
end

--- A number with a conversion of C's printf, such as "05d" or ".2f".
---@param value tycho.jinja.Value
---@param conversion string
---@return tycho.jinja.Text?
local function format_number(value, conversion)
  local flags, letter = conversion:match("^([-+0 ]?%d?%d?%.?%d?%d?)([dfeg])$")
  if not flags or flags:find("%d%d%d") or letter == "d" and flags:find(".", 1, true) then
    return nil
  end
  local number = values.number(value) or values.expect(value, "float", "the value for '" .. conversion .. "'")
  limits.spend(16)
  return text.new(("%" .. flags .. letter):format(letter == "d" and values.int((math.modf(number))) or number))
end

---@param format tycho.jinja.Text
---@param operand tycho.jinja.Value a tuple, a dict for fields with names, or one value
---@return tycho.jinja.Text
function formatting.percent(format, operand)
  local kind, used = values.kind(operand), 0
  local arguments = kind == "tuple" and operand or { operand }
  local result = fill_fields(format, "%%", function(bytes, position)
    local name, start = bytes:match("^%(([^)]*)%)()", position + 1)
    local conversion, past = bytes:match("^([-+#0-9. ]*.?)()", start or position + 1)
    if conversion == "%" then
      return text.sub(format, position, position), past
    end
    used = used + 1
    local value = arguments[used]
    if name then
      value = values.expect(operand, "dict", "the values of a format with names").map[name]
    end
    if value == nil then
      limits.fail("the format has no value for its field %d", used)
    end
    return conversion == "s" and printing.str(value) or conversion == "r" and printing.repr(value)
      or format_number(value, conversion) or limits.unsupported("the format '%%%.20s'", conversion), past
  end)
  if used < #arguments and kind ~= "dict" and kind ~= "list" and kind ~= "undefined" then
    limits.fail("the format has %d fields for %d values", used, #arguments)
  end
  return result
end

---@param format tycho.jinja.Text
---@param arguments tycho.jinja.Value[]
---@param named? tycho.jinja.Value
---@return tycho.jinja.Text
function formatting.braces(format, arguments, named)
  local used = 0
  return fill_fields(format, "[{}]", function(bytes, position)
    if bytes:byte(position) == bytes:byte(position + 1) then
      return text.sub(format, position, position), position + 2
    end
    local field, past = bytes:match("^{([^}]*)}()", position)
    local name, rest = (field or limits.fail("the format has a single brace")):match("^([%w_]*)(.*)")
    used = used + (name == "" and 1 or 0)
    local value = arguments[name == "" and used or name:find("^%d") and (tonumber(name) or -1) + 1]
    if value == nil and named then
      value = named.map[name]
    end
    if value == nil then
      limits.fail("the format has no value for '{%.40s}'", field)
    end
    return (rest == "" or rest == "!s") and printing.str(value) or rest == "!r" and printing.repr(value)
      or rest:find("^:[^-]") and format_number(value, rest:sub(2))
      or limits.unsupported("the format '{%.40s}'", field), past
  end)
end

return formatting
