-- A template's strings, which know which of their bytes came from its input. This is taint tracking: whatever cuts,
-- joins or rewrites a string does the same to its mask.
--
-- A concatenation is a rope, which is flattened when its bytes are first needed. So a template that appends each
-- message to one variable takes linear time.
local limits = require("tycho.jinja.limits")

local ipairs, math, string, table, type = ipairs, math, string, table, type

---@class tycho.jinja.Text
---@field kind "str"
---@field size integer in bytes
---@field bytes? string valid UTF-8. A rope has none yet, and lists its pieces instead
---@field mask? boolean|string whether all the bytes are input, or a "1" or "0" for each
---@field starts? integer[]|false where each character starts, once that is known; false for ASCII
---@field markup? boolean marked by the filter `safe`
---@field [integer] tycho.jinja.Text

local text = {}

--- A Lua pattern for one character, and one for a character outside ASCII.
text.CHARACTER, text.WIDE_CHARACTER = "[^\128-\191][\128-\191]*", "[\194-\244][\128-\191]*"

---@param bytes string
---@param mask? boolean|string by default the bytes are the template's own
---@return tycho.jinja.Text
function text.new(bytes, mask)
  return { kind = "str", size = #bytes, bytes = bytes, mask = mask or false }
end

--- Makes the list itself the concatenation of its pieces.
---@param pieces tycho.jinja.Text[]
---@return tycho.jinja.Text
function text.join(pieces)
  local size = 0
  for i = 1, #pieces do
    size = size + pieces[i].size
  end
  limits.check_text(size)
  local rope = pieces --[[@as tycho.jinja.Text]]
  rope.kind, rope.size = "str", size
  return rope
end

---@param rope tycho.jinja.Text
local function flatten(rope)
  limits.spend_bytes(rope.size)
  local pending, top, bytes, masks, count = { rope }, 1, {}, {}, 0
  while top > 0 do
    local piece = pending[top]
    top = top - 1
    limits.spend(1)
    if piece.bytes then
      local mask = piece.mask
      count = count + 1
      bytes[count], masks[count] = piece.bytes, mask == true and ("1"):rep(piece.size) or mask or ("0"):rep(piece.size)
    else
      for i = #piece, 1, -1 do
        top = top + 1
        pending[top] = piece[i]
      end
    end
  end
  local mask = table.concat(masks)
  rope.bytes, rope.mask = table.concat(bytes), mask:find("1", 1, true) and mask or false
  for i = #rope, 1, -1 do
    rope[i] = nil
  end
end

---@param s tycho.jinja.Text
---@return string
function text.bytes(s)
  if not s.bytes then
    flatten(s)
  end
  return s.bytes
end

--- The bytes, for a caller that goes through all of them.
---@param s tycho.jinja.Text
---@return string
function text.scan(s)
  limits.spend_bytes(s.size)
  return text.bytes(s)
end

--- The bytes from `first` to `last`, which count from 1.
---@param s tycho.jinja.Text
---@param first integer
---@param last? integer
---@return tycho.jinja.Text
function text.sub(s, first, last)
  local bytes, mask = text.bytes(s):sub(first, last), s.mask
  limits.spend_bytes(#bytes + 32)
  return text.new(bytes, type(mask) == "string" and mask:sub(first, last) or mask)
end

---@param s tycho.jinja.Text
---@param count integer
---@return tycho.jinja.Text
function text.repeated(s, count)
  count = s.size > 0 and math.max(count, 0) or 0
  limits.check_text(s.size * count)
  limits.spend_bytes(s.size * count)
  local bytes, mask = text.bytes(s), s.mask
  return text.new(bytes:rep(count), type(mask) == "string" and mask:rep(count) or mask)
end

--- Other bytes in the place of a text. They are input if any of its own are.
---@param s tycho.jinja.Text
---@param bytes string
---@return tycho.jinja.Text
function text.derive(s, bytes)
  text.bytes(s)
  local mask = s.mask
  return text.new(bytes, mask == true or type(mask) == "string" and mask:find("1", 1, true) ~= nil)
end

--- Like `gsub` with a function, which also gets the position of the match.
---@param s tycho.jinja.Text
---@param pattern string matches at least one byte, and never backtracks
---@param replace fun(match: string, position: integer): string?
---@return tycho.jinja.Text
function text.rewrite(s, pattern, replace)
  local bytes, pieces, kept = text.scan(s), {}, 1
  local first, last = bytes:find(pattern)
  while first and last do
    limits.spend(4)
    local replacement = replace(bytes:sub(first, last), first)
    if replacement then
      pieces[#pieces + 1] = first > kept and text.sub(s, kept, first - 1) or nil
      pieces[#pieces + 1], kept = text.derive(text.sub(s, first, last), replacement), last + 1
    end
    first, last = bytes:find(pattern, last + 1)
  end
  pieces[#pieces + 1] = text.sub(s, kept)
  return text.join(pieces)
end

--- The position of the first `needle` at or after `from`. Lua's own search may take the product of the two lengths,
--- so it is given only the needle's start.
---@param bytes string
---@param needle string
---@param from integer
---@return integer?
function text.find(bytes, needle, from)
  local start = needle:sub(1, 16)
  while from <= #bytes - #needle + 1 do
    local found = bytes:find(start, from, true)
    limits.spend_bytes((found or #bytes) - from + #needle)
    if not found or start == needle or bytes:sub(found, found + #needle - 1) == needle then
      return found
    end
    from = found + 1
  end
  return nil
end

--- The byte at which each character starts, and then the one past the end. False if each byte is a character.
---@param s tycho.jinja.Text
---@return integer[]|false
local function starts_of(s)
  if s.starts == nil then
    local starts = text.scan(s):find("[\128-\255]") ~= nil and {}
    if starts then
      for position in s.bytes:gmatch("()[^\128-\191]") do
        limits.spend(1)
        starts[#starts + 1] = position
      end
      starts[#starts + 1] = s.size + 1
    end
    s.starts = starts
  end
  return s.starts
end

--- In characters.
---@param s tycho.jinja.Text
---@return integer
function text.length(s)
  local starts = starts_of(s)
  return starts and #starts - 1 or s.size
end

--- The characters from `start` up to `stop`, which count from 0 and lie within the text.
---@param s tycho.jinja.Text
---@param start integer
---@param stop integer
---@return tycho.jinja.Text
function text.slice(s, start, stop)
  local starts = starts_of(s)
  return text.sub(s, starts and starts[start + 1] or start + 1, starts and starts[stop + 1] - 1 or stop)
end

---@param code integer a code point
---@return string
function text.encode(code)
  if code < 0x80 then
    return string.char(code)
  end
  local tail, room = "", 0x40
  while code >= room do
    tail, code, room = string.char(0x80 + code % 0x40) .. tail, math.floor(code / 0x40), room / 2
  end
  return string.char(0x100 - 2 * room + code) .. tail
end

---@param character string
---@return integer code
function text.decode(character)
  local code = character:byte() % (#character == 1 and 0x80 or 2 ^ (7 - #character))
  for i = 2, #character do
    code = code * 0x40 + character:byte(i) % 0x40
  end
  return code
end

--- The characters that Python takes for white space.
---@type table<string, true>
text.SPACES = {}
for _, range in ipairs({
  { 0x09, 0x0D }, { 0x1C, 0x20 }, { 0x85 }, { 0xA0 }, { 0x1680 }, { 0x2000, 0x200A }, { 0x2028, 0x2029 }, { 0x202F },
  { 0x205F }, { 0x3000 },
}) do
  for code = range[1], range[2] or range[1] do
    text.SPACES[text.encode(code)] = true
  end
end

--- The first position, from `first` on, whose character is not in the set.
---@param bytes string
---@param set table<string, true>
---@param first integer
---@return integer
function text.skip(bytes, set, first)
  local character = bytes:match(text.CHARACTER, first)
  while set[character] do
    limits.spend(1)
    first = first + #character
    character = bytes:match(text.CHARACTER, first)
  end
  return first
end

--- The character that ends at a position.
---@param bytes string
---@param last integer 1 or more
---@return string
function text.character_before(bytes, last)
  local first = last
  while bytes:byte(first) >= 0x80 and bytes:byte(first) < 0xC0 do
    first = first - 1
  end
  return bytes:sub(first, last)
end

--- How many bytes remain without the characters of the set at the end.
---@param bytes string
---@param set table<string, true>
---@return integer
function text.skip_back(bytes, set)
  local last = #bytes
  while last > 0 and set[text.character_before(bytes, last)] do
    limits.spend(1)
    last = last - #text.character_before(bytes, last)
  end
  return last
end

--- The runs of bytes that came from the input, as `string.sub` takes them.
---@param s tycho.jinja.Text
---@return [integer, integer][]
function text.input_ranges(s)
  local whole, ranges = text.join({ s }), {}
  flatten(whole)
  local mask = whole.mask or "" --[[@as string]]
  local first = mask:find("1", 1, true)
  while first do
    limits.spend(1)
    local past = mask:find("0", first, true) or #mask + 1
    ranges[#ranges + 1], first = { first, past - 1 }, mask:find("1", past, true)
  end
  return ranges
end

return text
