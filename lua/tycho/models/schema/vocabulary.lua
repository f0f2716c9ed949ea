-- A tokenizer's tokens as bytes, arranged for finding those that a grammar allows.
--
-- Nearly all tokens are *plain*: whole characters that need no escape in a JSON string. Inside a string only their
-- length matters, so they are allowed in bulk and only the others are matched byte by byte.
local scalars = require("tycho.models.schema.scalars")

local MOST_KEPT_SETS = 32

--- The tokens that share their first `depth` bytes. It is split by the next byte when that is first needed.
---@class tycho.Trie
---@field ids integer[] after the split, only those that end here
---@field depth integer
---@field bytes? integer[] that can follow
---@field children? table<integer, tycho.Trie>

---@class tycho.TokenBytes
---@field size integer
---@field texts table<integer, string> by id
---@field plain tycho.Trie
---@field others tycho.Trie
---@field longest integer the characters of the longest plain token
---@field longest_bytes integer of any token
---@field scratch integer[] for building a mask
---@field private by_length integer[][] the plain tokens
---@field private sets table<string, integer[]>
---@field private set_count integer
local Vocabulary = {}
Vocabulary.__index = Vocabulary

local MULTIBYTE = {}
for i, sets in ipairs(scalars.MULTIBYTE) do
  MULTIBYTE[i] = "[" .. table.concat(sets, "][") .. "]"
end

--- The characters of a plain token, or nil for any other.
---@param text string
---@return integer?
local function plain_length(text)
  local is_ascii = true
  for i = 1, #text do
    local byte = text:byte(i)
    if byte < 32 or byte == 34 or byte == 92 then
      return nil
    end
    is_ascii = is_ascii and byte < 128
  end
  if is_ascii then
    return #text
  end
  for _, pattern in ipairs(MULTIBYTE) do
    text = text:gsub(pattern, ".")
  end
  return not text:find("[\128-\255]") and #text or nil
end

---@param tokenizer tycho.Tokenizer
---@param size integer
---@return tycho.TokenBytes
function Vocabulary.new(tokenizer, size)
  local texts, plain, others, by_length, longest_bytes = {}, {}, {}, {}, 0
  for id = 0, math.min(size, tokenizer.size) - 1 do
    local text = tokenizer:bytes(id)
    if text and text ~= "" then
      local length = plain_length(text)
      texts[id], longest_bytes = text, math.max(longest_bytes, #text)
      table.insert(length and plain or others, id)
      for shorter = #by_length + 1, length or 0 do
        by_length[shorter] = {}
      end
      if length then
        table.insert(by_length[length], id)
      end
    end
  end
  return setmetatable({
    size = size, texts = texts, plain = { ids = plain, depth = 0 }, others = { ids = others, depth = 0 },
    longest = #by_length, longest_bytes = longest_bytes, scratch = {}, by_length = by_length, sets = {}, set_count = 0,
  }, Vocabulary)
end

--- Returns the trie, with `bytes` and `children`.
---@param trie tycho.Trie
---@return tycho.Trie
function Vocabulary:split(trie)
  if not trie.children then
    local ending, bytes, children, texts, depth = {}, {}, {}, self.texts, trie.depth + 1
    for _, id in ipairs(trie.ids) do
      local byte = #texts[id] >= depth and texts[id]:byte(depth)
      if byte and not children[byte] then
        bytes[#bytes + 1], children[byte] = byte, { ids = {}, depth = depth }
      end
      local ids = byte and children[byte].ids or ending
      ids[#ids + 1] = id
    end
    trie.ids, trie.bytes, trie.children = ending, bytes, children
  end
  return trie
end

--- The plain tokens of some lengths, as the bytes of a bit mask. The caller must not change them.
---@param lengths string its character n is "1" if tokens of n characters are wanted
---@return integer[]
function Vocabulary:plain_bits(lengths)
  if not self.sets[lengths] then
    local bits = {}
    for i = 1, math.ceil(self.size / 8) do
      bits[i] = 0
    end
    for length in lengths:gmatch("()1") do
      for _, id in ipairs(self.by_length[length]) do
        local at = math.floor(id / 8) + 1
        bits[at] = bits[at] + 2 ^ (id % 8)
      end
    end
    if self.set_count == MOST_KEPT_SETS then
      self.sets, self.set_count = {}, 0
    end
    self.sets[lengths], self.set_count = bits, self.set_count + 1
  end
  return self.sets[lengths]
end

return Vocabulary
