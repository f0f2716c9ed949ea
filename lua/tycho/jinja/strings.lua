-- The methods of Python's strings.
local builtin = require("tycho.jinja.builtin")
local formatting = require("tycho.jinja.formatting")
local limits = require("tycho.jinja.limits")
local pairs = require("tycho.pairs")
local text = require("tycho.jinja.text")
local unicode = require("tycho.jinja.unicode")
local values = require("tycho.jinja.values")

local ipairs, math = ipairs, math
local define, expect, optional = builtin.define, values.expect, values.optional

---@type table<string, tycho.jinja.Builtin>
local strings = {}

---@param left boolean
---@param right boolean
local function stripper(left, right)
  return define("chars?", function(s, chars)
    local bytes, set = text.bytes(s), text.SPACES
    if optional(chars, "str", "the characters to strip") then
      set = {}
      for _, character in ipairs(values.items(chars)) do
        set[character.bytes] = true
      end
    end
    return text.sub(s, left and text.skip(bytes, set, 1) or 1, right and text.skip_back(bytes, set) or nil)
  end)
end

strings.strip, strings.lstrip, strings.rstrip = stripper(true, true), stripper(true, false), stripper(false, true)

--- How many cuts or replacements an argument allows.
---@param count? tycho.jinja.Value
---@return number
local function at_most(count)
  count = count == nil and -1 or expect(count, "int", "the count")
  return count < 0 and math.huge or count
end

--- The first and last byte of each part between separators.
---@param bytes string
---@param separator string not empty
---@param most number of cuts
---@return [integer, integer][]
local function cut(bytes, separator, most)
  local parts, first = {}, 1
  while true do
    local found = #parts < most and text.find(bytes, separator, first)
    parts[#parts + 1] = { first, found and found - 1 or #bytes }
    if not found then
      return parts
    end
    first = found + #separator
  end
end

--- The same from the right, and still in the order of the text.
local function cut_backwards(bytes, separator, most)
  local mirrored = cut(bytes:reverse(), separator:reverse(), most)
  return values.collect("list", mirrored, function(_, i)
    local part = mirrored[#mirrored + 1 - i]
    return { #bytes + 1 - part[2], #bytes + 1 - part[1] }
  end)
end

--- The same for the words between white space.
local function cut_words(bytes, most, backwards)
  local words, first = {}, text.skip(bytes, text.SPACES, 1)
  for position, character in bytes:gmatch("()(" .. text.CHARACTER .. ")") do
    limits.spend(1)
    if position > first and text.SPACES[character] then
      words[#words + 1], first = { first, position - 1 }, text.skip(bytes, text.SPACES, position)
    end
  end
  words[#words + 1] = first <= #bytes and { first, #bytes } or nil
  local rest = backwards and #words - most or most + 1 -- the word that takes in the uncut ones
  return values.collect("list", words, function(word, i)
    if i == rest then
      return backwards and { 1, word[2] } or { word[1], #bytes }
    end
    return (backwards and i > rest or not backwards and i < rest) and word or nil
  end)
end

---@param s tycho.jinja.Text
---@param parts [integer, integer][]
---@return tycho.jinja.Value list
local function texts_of(s, parts)
  return values.collect("list", parts, function(part)
    return text.sub(s, part[1], part[2])
  end)
end

---@param s tycho.jinja.Text
---@param separator? tycho.jinja.Value
---@param most number
---@param backwards? boolean
---@return tycho.jinja.Value list
local function split(s, separator, most, backwards)
  if not optional(separator, "str", "the separator") then
    return texts_of(s, cut_words(text.bytes(s), most, backwards))
  elseif separator.size == 0 then
    limits.fail("the separator is empty")
  end
  return texts_of(s, (backwards and cut_backwards or cut)(text.scan(s), text.scan(separator), most))
end

for prefix, backwards in pairs({ [""] = false, r = true }) do
  strings[prefix .. "split"] = define("sep? maxsplit?", function(s, separator, most)
    return split(s, separator, at_most(most), backwards)
  end)

  strings[prefix .. "partition"] = define("sep", function(s, separator)
    local parts, empty = split(s, expect(separator, "str", "the separator"), 1, backwards), text.new("")
    if #parts == 1 then
      return { kind = "tuple", backwards and empty or s, empty, backwards and s or empty }
    end
    return { kind = "tuple", parts[1], text.sub(s, parts[1].size + 1, s.size - parts[2].size), parts[2] }
  end)
end

local LINE_ENDS = {}
for _, code in ipairs({ 0x0A, 0x0B, 0x0C, 0x0D, 0x1C, 0x1D, 0x1E, 0x85, 0x2028, 0x2029 }) do
  LINE_ENDS[text.encode(code)] = true
end

strings.splitlines = define("keepends?", function(s, keep_ends)
  local bytes, lines, first = text.scan(s), {}, 1
  for position, character in bytes:gmatch("()([%c\194\226][\128-\191]*)") do
    ---@cast position -string, +integer
    limits.spend(1)
    if LINE_ENDS[character] and position >= first then
      local past = bytes:match("^\r\n()", position) or position + #character
      lines[#lines + 1], first = { first, (values.is_true(keep_ends) and past or position) - 1 }, past
    end
  end
  lines[#lines + 1] = first <= #bytes and { first, #bytes } or nil
  return texts_of(s, lines)
end)

---@param separator tycho.jinja.Text
---@param items tycho.jinja.Value[]
---@return tycho.jinja.Text
local function join(separator, items)
  local pieces = {}
  for i = 1, #items do
    limits.spend(1)
    pieces[#pieces + 1] = i > 1 and separator or nil
    pieces[#pieces + 1] = expect(items[i], "str", "each item to join")
  end
  return text.join(pieces)
end

strings.join = define("iterable", function(s, items)
  return join(s, values.items(items))
end)

strings.replace = define("old new count?", function(s, old, new, count)
  expect(new, "str", "the replacement")
  if expect(old, "str", "the text to replace").size > 0 then
    return join(new, split(s, old, at_most(count)))
  end
  local length, parts = text.length(s), {}
  for i = 0, math.min(at_most(count) - 1, length) do
    parts[i + 1] = text.slice(s, math.max(i - 1, 0), i)
  end
  parts[#parts + 1] = text.slice(s, math.max(#parts - 1, 0), length)
  return join(new, parts)
end)

--- The part that the arguments `start` and `end` select, and how many characters precede it. Nil if they cross.
---@return tycho.jinja.Text?, integer
local function window(s, start, stop)
  start, stop = optional(start, "int", "the start"), optional(stop, "int", "the end")
  if not (start or stop) then
    return s, 0
  end
  local length = text.length(s)
  start, stop = start or 0, math.min(stop or length, length)
  start, stop = start < 0 and math.max(start + length, 0) or start, stop < 0 and math.max(stop + length, 0) or stop
  return start <= stop and text.slice(s, start, stop) or nil, start
end

---@param s tycho.jinja.Text
---@param affix tycho.jinja.Value
---@param at_end boolean
---@return boolean
local function has_affix(s, affix, at_end)
  local bytes = text.scan(expect(affix, "str", "a prefix or suffix"))
  return text.bytes(s):sub(at_end and s.size - #bytes + 1 or 1, at_end and s.size or #bytes) == bytes
end

for name, at_end in pairs({ startswith = false, endswith = true }) do
  strings[name] = define("affix start? end?", function(s, affixes, start, stop)
    local part = window(s, start, stop)
    affixes = values.kind(affixes) == "tuple" and affixes or { affixes }
    for i = 1, part and #affixes or 0 do
      if has_affix(part --[[@as tycho.jinja.Text]], affixes[i], at_end) then
        return true
      end
    end
    return false
  end)
end

strings.removeprefix = define("prefix", function(s, prefix)
  return has_affix(s, prefix, false) and text.sub(s, prefix.size + 1) or s
end)

strings.removesuffix = define("suffix", function(s, suffix)
  return has_affix(s, suffix, true) and text.sub(s, 1, s.size - suffix.size) or s
end)

for name in ("find rfind index rindex"):gmatch("%a+") do
  strings[name] = define("sub start? end?", function(s, needle, start, stop)
    local is_empty, backwards = expect(needle, "str", "the text to find").size == 0, name:find("^r") ~= nil
    local part, skipped = window(s, start, stop)
    local parts = part and (is_empty and { backwards and part or needle, needle } or split(part, needle, 1, backwards))
    if parts and #parts == 2 then
      return skipped + text.length(parts[1])
    end
    return name:find("find") and -1 or limits.fail("the string does not hold what '%s' seeks", name)
  end)
end

strings.count = define("sub start? end?", function(s, needle, start, stop)
  local bytes, part = text.bytes(expect(needle, "str", "the text to count")), window(s, start, stop)
  if not part then
    return 0
  end
  return bytes == "" and text.length(part) + 1 or #cut(text.bytes(part), bytes, math.huge) - 1
end)

for case in ("lower upper"):gmatch("%a+") do
  strings[case] = define("", function(s)
    return unicode.to_case(s, case)
  end)

  strings["is" .. case] = define("", function(s)
    local other = unicode.to_case(s, case == "lower" and "upper" or "lower")
    return values.equal(s, unicode.to_case(s, case)) and not values.equal(s, other)
  end)
end

strings.title = define("", unicode.title)

strings.capitalize = define("", function(s)
  return unicode.change_case(s, function(previous)
    return previous and "lower" or "title"
  end)
end)

for name, categories in pairs({ isalpha = "^L", isalnum = "^[LN]", isdigit = "^Nd", isdecimal = "^Nd" }) do
  strings[name] = define("", function(s)
    for character in text.bytes(s):gmatch(text.CHARACTER) do
      limits.spend(4)
      if not unicode.category(character):find(categories) then
        return false
      end
    end
    return s.size > 0
  end)
end

strings.isspace = define("", function(s)
  return s.size > 0 and text.skip(text.bytes(s), text.SPACES, 1) > s.size
end)

function strings.format(_, s, arguments, named)
  return formatting.braces(s, arguments, named)
end

return strings
