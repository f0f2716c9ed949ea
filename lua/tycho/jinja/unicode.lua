-- The categories and the cases of characters, as Python's strings know them. utf8proc has the data.
local text = require("tycho.jinja.text")

require("tycho.tokenizer") -- whose library also holds the next module
local characters = require("tycho.tokenizer.characters")

local unicode = { is_valid = characters.is_utf8 }

---@param character string
---@return string category, string lower, string upper, string title
local function describe(character)
  return characters.describe(text.decode(character))
end

--- Such as "Lu" or "Nd".
---@param character string
---@return string
function unicode.category(character)
  return (describe(character))
end

---@param character string?
---@return boolean
local function has_case(character)
  if not character then
    return false
  end
  local category, lower, upper = describe(character)
  return lower ~= upper or category == "Ll" or category == "Lu"
end

---@alias tycho.jinja.Case "lower"|"upper"|"title"

--- Gives each character the case that `choose` names, from the character before it.
---@param s tycho.jinja.Text
---@param choose fun(previous: string?): tycho.jinja.Case
---@return tycho.jinja.Text
function unicode.change_case(s, choose)
  local bytes, previous = text.bytes(s), nil
  return text.rewrite(s, text.CHARACTER, function(character, position)
    local case, _, lower, upper, title = choose(previous), describe(character)
    if character == "Σ" and has_case(previous) and not has_case(bytes:match(text.CHARACTER, position + 2)) then
      lower = "ς" -- at the end of a word
    end
    previous = character
    local changed = case == "lower" and lower or case == "upper" and upper or title
    return changed ~= character and changed or nil
  end)
end

---@param s tycho.jinja.Text
---@param case "lower"|"upper"
---@return tycho.jinja.Text
function unicode.to_case(s, case)
  local bytes = text.scan(s)
  if not bytes:find("[\128-\255]") then
    return text.new(case == "lower" and bytes:lower() or bytes:upper(), s.mask)
  end
  return unicode.change_case(s, function()
    return case
  end)
end

--- Python's `str.title`.
---@param s tycho.jinja.Text
---@return tycho.jinja.Text
function unicode.title(s)
  return unicode.change_case(s, function(previous)
    return has_case(previous) and "lower" or "title"
  end)
end

return unicode
