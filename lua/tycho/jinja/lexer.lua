-- Cuts a template into tokens, with LPeg. White space follows Jinja's `trim_blocks` and `lstrip_blocks`, which
-- transformers turns on.
local limits = require("tycho.jinja.limits")
local lpeg = require("lpeg")
local pairs = require("tycho.pairs")
local text = require("tycho.jinja.text")
local unicode = require("tycho.jinja.unicode")

local C, Cc, Cp, Cs, P, R, S = lpeg.C, lpeg.Cc, lpeg.Cp, lpeg.Cs, lpeg.P, lpeg.R, lpeg.S
local math, select, setmetatable, tonumber = math, select, setmetatable, tonumber

---@class tycho.jinja.Token
---@field type "data"|"name"|"string"|"int"|"float"|"symbol"|"end" brackets of tags, such as `{%`, are symbols
---@field value any
---@field line integer

local space = P(false)
for character in pairs(text.SPACES) do
  space = space + character
end
local spaces = space ^ 0

local function digits(digit)
  return digit * (P("_") ^ -1 * digit) ^ 0
end

local decimal, hex = digits(R("09")), R("09", "af", "AF")
local exponent = S("eE") * S("+-") ^ -1 * decimal
local float = -lpeg.B(".") * decimal * ("." * decimal * exponent ^ -1 + exponent)
local integer = "0" * S("xX") * digits(hex) + "0" * S("bB") * digits(S("01")) + #R("19") * decimal + digits(P("0"))
local name = (R("az", "AZ") + "_") * (R("az", "AZ", "09") + "_") ^ 0
local symbol = P("//") + "**" + S("=!<>") * "=" + S("+-*/%~[](){}<>=.:|,")

local function to_number(spelling)
  return tonumber((spelling:gsub("_", "")))
end

local ESCAPES = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v", ["\n"] = "" }

local function character_of(base)
  return function(spelling)
    local code = tonumber(spelling, base)
    if code > 0x10FFFF or code >= 0xD800 and code < 0xE000 then
      limits.unsupported("an escape for U+%04X, which is no character,", code)
    end
    return text.encode(code)
  end
end

local function bad_escape(letter)
  if letter == "N" then
    limits.unsupported("the escape \\N")
  end
  limits.malformed("the escape \\%s lacks digits", letter)
end

-- As in Python, an unknown escape keeps its backslash.
local four = hex * hex * hex * hex
local escape = ("\\" * ("x" * C(hex * hex) + "u" * C(four) + "U" * C(four * four))) / character_of(16)
  + ("\\" * C(R("07") * R("07") ^ -2)) / character_of(8)
  + ("\\" * C(S("abfnrtv\n"))) / ESCAPES
  + ("\\" * C(S("\\'\""))) / 1
  + ("\\" * C(S("xuUN"))) / bad_escape

local function quoted(quote)
  return quote * Cs((escape + (1 - P(quote))) ^ 0) * quote
end

local TOKEN = (Cc("float") * (float / to_number) + Cc("int") * (integer / to_number) + Cc("name") * C(name)
  + Cc("string") * (quoted("'") + quoted('"')) + Cc("symbol") * C(symbol)) * Cp()

--- The end of a tag or comment, with the white space that it takes.
local function closing(bracket)
  return "+" * P(bracket) + "-" * P(bracket) * spaces + bracket * P("\n") ^ -1
end

--- Gives the text before `stop`, the captures of that, and the position after it.
local function up_to(stop, plain)
  return C((1 - (plain or stop)) ^ 0) * stop * Cp()
end

local sign = C(S("+-") ^ -1)
local SPACES = spaces * Cp()
local DATA = up_to(C("{" * S("{%#")) * sign, "{" * S("{%#"))
local COMMENT = up_to(closing("#}"), S("+-") ^ -1 * "#}")
local RAW_START = spaces * "raw" * spaces * ("-%}" * spaces + "%}") * Cp()
local end_raw = spaces * "endraw" * spaces * closing("%}")
local RAW = up_to("{%" * sign * end_raw, "{%" * S("+-") ^ -1 * end_raw)
local CLOSINGS = { ["{{"] = ("-}}" * spaces + "}}") * Cp(), ["{%"] = closing("%}") * Cp() }
local NESTING = { ["("] = 1, ["["] = 1, ["{"] = 1, [")"] = -1, ["]"] = -1, ["}"] = -1 }

---@class tycho.jinja.Lexer
---@field source string
---@field position integer
---@field tokens tycho.jinja.Token[]
local Lexer = {}
Lexer.__index = Lexer

function Lexer:add(type, value)
  limits.spend(4)
  self.tokens[#self.tokens + 1] = { type = type, value = value, line = limits.run.line }
end

---@param position integer
function Lexer:move_to(position)
  limits.run.line = limits.run.line + select(2, self.source:sub(self.position, position - 1):gsub("\n", ""))
  self.position = position
end

--- Adds the text before a tag, without the white space that the tag takes.
---@param data string
---@param opening string
---@param control string "+", "-" or ""
function Lexer:add_data(data, opening, control)
  if control == "-" then
    data = data:sub(1, text.skip_back(data, text.SPACES))
  elseif control == "" and opening ~= "{{" then
    local line_start = #data + 2 - (data:reverse():find("\n", 1, true) or #data + 1)
    local starts_line = line_start > 1 or self.position == 1 or self.source:byte(self.position - 1) == 10
    data = starts_line and SPACES:match(data, line_start) > #data and data:sub(1, line_start - 1) or data
  end
  if data ~= "" then
    self:add("data", data)
  end
end

---@param character string? one that starts no token
---@param opening string
local function refuse(character, opening)
  if not character then
    limits.malformed("'%s' is never closed", opening)
  elseif character:find("['\"]") then
    limits.malformed("a string is never closed")
  elseif unicode.category(character):find("^L") then
    limits.unsupported("a name with the letter '%s'", character)
  end
  limits.malformed("unexpected character '%s'", character)
end

--- Reads a `{{` or `{%` tag, which cannot end within brackets.
---@param opening string
function Lexer:read_tag(opening)
  self:add("symbol", opening)
  local depth = 0
  while true do
    self:move_to(SPACES:match(self.source, self.position))
    local past = depth == 0 and CLOSINGS[opening]:match(self.source, self.position)
    if past then
      self:add("symbol", opening == "{{" and "}}" or "%}")
      return self:move_to(past)
    end
    local type, value, after = TOKEN:match(self.source, self.position)
    if not type then
      refuse(self.source:match(text.CHARACTER, self.position), opening)
    end
    depth = math.max(0, depth + (type == "symbol" and NESTING[value] or 0))
    self:add(type, value)
    self:move_to(after)
  end
end

---@param opening string
function Lexer:read_markup(opening)
  local raw_start = opening == "{%" and RAW_START:match(self.source, self.position)
  if raw_start then
    self:move_to(raw_start)
    local data, control, past = RAW:match(self.source, raw_start)
    self:add_data(data or limits.malformed("'raw' has no 'endraw'"), opening, control)
    self:move_to(past)
  elseif opening == "{#" then
    self:move_to(select(2, COMMENT:match(self.source, self.position)) or limits.malformed("a comment is never closed"))
  else
    self:read_tag(opening)
  end
end

---@param source string valid UTF-8
---@return tycho.jinja.Token[]
return function(source)
  source = source:gsub("\r\n?", "\n"):gsub("\n$", "")
  local lexer = setmetatable({ source = source, position = 1, tokens = {} }, Lexer)
  while true do
    local data, opening, control, past = DATA:match(source, lexer.position)
    lexer:add_data(data or source:sub(lexer.position), opening, control)
    lexer:move_to(past or #source + 1)
    if not data then
      lexer:add("end")
      return lexer.tokens
    end
    lexer:read_markup(opening)
  end
end
