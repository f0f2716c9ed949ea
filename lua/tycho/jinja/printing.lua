-- Values as text: Python's `str`, `repr` and `json.dumps`.
local limits = require("tycho.jinja.limits")
local text = require("tycho.jinja.text")
local unicode = require("tycho.jinja.unicode")
local values = require("tycho.jinja.values")

local ipairs, math, tonumber = ipairs, math, tonumber
local kind_of, new = values.kind, text.new

local printing = {}

--- The fewest digits that read back as the same number, in Python's layout.
---@param number number finite
---@return string
local function float_digits(number)
  local spelling
  for precision = 0, 16 do
    limits.spend(4)
    spelling = ("%." .. precision .. "e"):format(number)
    if tonumber(spelling) == number then
      break
    end
  end
  local fraction, exponent = spelling:match("%.?(%d*)e(.*)", spelling:find("%d") + 1)
  exponent = tonumber(exponent)
  if exponent < -4 or exponent >= 16 then
    return spelling
  end
  return ("%." .. math.max(1, #fraction - exponent) .. "f"):format(number)
end

---@class tycho.jinja.Style
---@field words table<string, string> the spellings of the constants
---@field quote fun(s: tycho.jinja.Text): tycho.jinja.Text
---@field brackets table<string, [string, string]> by kind
---@field comma tycho.jinja.Text
---@field colon tycho.jinja.Text
---@field indent? tycho.jinja.Text
---@field sort_keys? boolean
---@field json? boolean

--- The spelling of a value that is no string and has no parts.
---@param value tycho.jinja.Value
---@param words table<string, string>
---@return string?
local function scalar(value, words)
  local kind, number = kind_of(value), values.number(value)
  if kind == "int" then
    return ("%.0f"):format(value)
  elseif kind == "float" and number then
    return number ~= number and words.nan or number == math.huge and words.inf
      or number == -math.huge and "-" .. words.inf or float_digits(number)
  end
  return words[kind == "bool" and (value and "yes" or "no") or kind]
end

local function itself(value)
  return value
end

--- `margin` is the line break and the indentation before the value's closing bracket.
---@param value tycho.jinja.Value
---@param style tycho.jinja.Style
---@param margin? tycho.jinja.Text
---@return tycho.jinja.Text
local function show(value, style, margin)
  local kind, spelling = kind_of(value), scalar(value, style.words)
  if spelling or kind == "str" then
    return spelling and new(spelling) or style.quote(value)
  end
  local brackets = style.brackets[kind == "view" and value.name or kind]
  if not brackets and style.json then
    limits.fail("a value of type %s cannot be written as JSON", kind_of(values.defined(value)))
  elseif not brackets then
    limits.unsupported("printing a %s", kind)
  end
  local items = kind == "dict" and style.sort_keys and values.sorted(value.keys, itself) or values.items(value)
  local pieces, inner = { new(brackets[1]) }, margin and text.join({ margin, style.indent })
  for i = 1, #items do
    local item = items[i]
    pieces[#pieces + 1] = i > 1 and style.comma or nil
    pieces[#pieces + 1] = inner
    if kind == "dict" then
      local is_plain = not style.json or kind_of(item) == "str"
      local key = is_plain and item or new(scalar(item, style.words) or limits.fail("a key in JSON must be a string"))
      pieces[#pieces + 1] = limits.nested(show, key, style)
      pieces[#pieces + 1], item = style.colon, value.map[values.hash(item)]
    end
    pieces[#pieces + 1] = limits.nested(show, item, style, inner)
  end
  pieces[#pieces + 1] = #items > 0 and margin or nil
  pieces[#pieces + 1] = new(kind == "tuple" and #items == 1 and not style.json and ",)" or brackets[2])
  return text.join(pieces)
end

local PYTHON_ESCAPES = { ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

---@param s tycho.jinja.Text
---@return tycho.jinja.Text
local function quote_python(s)
  local bytes = text.scan(s)
  local quote = bytes:find("'", 1, true) and not bytes:find('"', 1, true) and '"' or "'"
  local escaped = text.rewrite(s, "[%c\\" .. quote .. "\194-\244][\128-\191]*", function(character)
    if PYTHON_ESCAPES[character] or character == quote then
      return PYTHON_ESCAPES[character] or ("\\" .. quote)
    elseif unicode.category(character):find("^[CZ]") then
      local code = text.decode(character)
      return (code < 0x100 and "\\x%02x" or code < 0x10000 and "\\u%04x" or "\\U%08x"):format(code)
    end
  end)
  return text.join({ new(quote), escaped, new(quote) })
end

---@type tycho.jinja.Style
local PYTHON = {
  words = { yes = "True", no = "False", none = "None", undefined = "Undefined", nan = "nan", inf = "inf" },
  quote = quote_python,
  brackets = {
    list = { "[", "]" }, tuple = { "(", ")" }, dict = { "{", "}" },
    keys = { "dict_keys([", "])" }, values = { "dict_values([", "])" }, items = { "dict_items([", "])" },
  },
  comma = new(", "),
  colon = new(": "),
}

---@param value tycho.jinja.Value
---@return tycho.jinja.Text
function printing.repr(value)
  return show(value, PYTHON)
end

local EMPTY = new("")

---@param value tycho.jinja.Value
---@return tycho.jinja.Text
function printing.str(value)
  local kind = kind_of(value)
  return kind == "str" and value or kind == "undefined" and EMPTY or show(value, PYTHON)
end

local JSON_ESCAPES = { ['"'] = '\\"', ["\b"] = "\\b", ["\f"] = "\\f" }
local JSON_WORDS = { yes = "true", no = "false", none = "null", nan = "NaN", inf = "Infinity" }
local JSON_BRACKETS = { list = { "[", "]" }, tuple = { "[", "]" }, dict = { "{", "}" } }
local QUOTE = new('"')

---@param character string
---@return string
local function escape_json(character)
  local code = text.decode(character)
  if code >= 0x10000 then
    return ("\\u%04x\\u%04x"):format(0xD800 + math.floor((code - 0x10000) / 0x400), 0xDC00 + code % 0x400)
  end
  return JSON_ESCAPES[character] or PYTHON_ESCAPES[character] or ("\\u%04x"):format(code)
end

--- The arguments are those of transformers' `tojson`, which escapes no HTML.
---@param value tycho.jinja.Value
---@param ensure_ascii? tycho.jinja.Value
---@param indent? tycho.jinja.Value a number of spaces, or a string
---@param separators? tycho.jinja.Value
---@param sort_keys? tycho.jinja.Value
---@return tycho.jinja.Text
function printing.json(value, ensure_ascii, indent, separators, sort_keys)
  local pattern = values.is_true(ensure_ascii) and '[%c"\\\194-\244][\128-\191]*' or '[%z\1-\31"\\]'
  indent = indent ~= nil and indent ~= values.NONE and printing.indentation(indent) or nil
  local marks = { indent and new(",") or PYTHON.comma, PYTHON.colon }
  if separators ~= nil and separators ~= values.NONE then
    marks = values.items(separators)
    for _, i in ipairs({ 1, 2 }) do
      values.expect(#marks == 2 and marks[i], "str", "each of the two separators")
    end
  end
  return show(value, {
    words = JSON_WORDS,
    quote = function(s)
      return text.join({ QUOTE, text.rewrite(s, pattern, escape_json), QUOTE })
    end,
    brackets = JSON_BRACKETS,
    comma = marks[1],
    colon = marks[2],
    indent = indent,
    sort_keys = values.is_true(sort_keys),
    json = true,
  }, indent and new("\n"))
end

--- A string as it is, or that many spaces.
---@param width tycho.jinja.Value
---@return tycho.jinja.Text
function printing.indentation(width)
  return kind_of(width) == "str" and width or text.repeated(new(" "), values.expect(width, "int", "the indentation"))
end

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ["'"] = "&#39;", ['"'] = "&#34;" }

--- Marks a text as Jinja's Markup, which escapes what `+` adds to it.
---@param s tycho.jinja.Text
---@return tycho.jinja.Text
function printing.markup(s)
  local marked = text.join({ s })
  marked.markup = true
  return marked
end

--- Escapes HTML, unless the value is Markup already.
---@param value tycho.jinja.Value
---@return tycho.jinja.Text
function printing.escape(value)
  local s = printing.str(value)
  return s.markup and s or printing.markup(text.rewrite(s, "[&<>'\"]", function(character)
    return ENTITIES[character]
  end))
end

return printing
