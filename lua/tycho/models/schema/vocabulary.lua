-- A tokenizer's tokens as bytes, arranged for finding those that a grammar allows.
--
-- Inside a JSON string nearly all tokens are allowed, too many to match one by one. But those that stay inside differ
-- only in how many characters they add, and in how many tokens their last one still needs. So they form a few classes,
-- which are allowed in bulk. Of those that close the string, only the bytes from the quote on remain to be matched.
local Automaton = require("tycho.models.schema.automaton")
local Trie = require("tycho.models.schema.trie")
local distances = require("tycho.models.schema.distances")
local scalars = require("tycho.models.schema.scalars")

local MOST_KEPT_MASKS, QUOTE = 256, 34

local CHUNK = 4096 -- bytes at a time, within the limit of `unpack`

---@class tycho.TokenClass
---@field characters integer with an unfinished one
---@field distance number the tokens that finish that

---@class tycho.TokenBytes
---@field size integer
---@field texts table<integer, string> by id. An EOS token spells nothing
---@field eos table<integer, true>
---@field eos_ids integer[] those that have a logit
---@field trie tycho.Trie
---@field longest integer the bytes of the longest token
---@field classes tycho.TokenClass[]
---@field closing tycho.Trie the tokens that close a string, from their quote on
---@field before_quote table<integer, integer> how many characters each of those adds
---@field private class_of integer[] by id + 1, and 0 for none
---@field private masks table<string, string>
---@field private mask_count integer
local Vocabulary = {}
Vocabulary.__index = Vocabulary

--- Follows a token that begins within a string.
---@param automaton tycho.Automaton for one character
---@param start tycho.ParseState
---@param text string
---@return integer? characters nil if the token cannot stand there
---@return number? distance
---@return integer? quote where it closes the string
local function follow(automaton, start, text)
  local state, characters = start, 0
  for at = 1, #text do
    local byte = text:byte(at)
    if state == start and byte == QUOTE then
      return characters, 0, at
    end
    local after = state.next[byte] or automaton:step(state, byte)
    if not after then
      return nil
    end
    characters, state = characters + (state == start and 1 or 0), after.may_end and start or after
  end
  return characters, state == start and 0 or state.distance
end

---@private
---@param ids integer[]
function Vocabulary:classify(ids)
  local automaton = Automaton.new(scalars.CHARACTER, distances(scalars.CHARACTER, self.trie))
  local start, numbers, endings, closing = automaton:start(), {}, {}, {}
  for _, id in ipairs(ids) do
    local characters, distance, quote = follow(automaton, start, self.texts[id])
    if quote then
      closing[#closing + 1], endings[id], self.before_quote[id] = id, self.texts[id]:sub(quote), characters
    elseif characters and distance < math.huge then
      local key = distance * self.longest + characters
      if not numbers[key] then
        table.insert(self.classes, { characters = characters, distance = distance })
        numbers[key] = #self.classes
      end
      self.class_of[id + 1] = numbers[key]
    end
  end
  self.closing = Trie.new(endings, closing)
end

---@param tokenizer tycho.Tokenizer which is not kept
---@param size integer
---@param eos_ids integer[]
---@return tycho.TokenBytes
function Vocabulary.new(tokenizer, size, eos_ids)
  local self = setmetatable({ size = size, texts = {}, eos = {}, eos_ids = {}, longest = 0, classes = {},
    before_quote = {}, class_of = {}, masks = {}, mask_count = 0 }, Vocabulary)
  for _, id in ipairs(eos_ids) do
    self.eos[id], self.eos_ids[#self.eos_ids + 1] = true, id < size and id or nil
  end
  local ids = {}
  for id = 0, math.min(size, tokenizer.size) - 1 do
    local text = not self.eos[id] and tokenizer:bytes(id) or ""
    if text ~= "" then
      ids[#ids + 1], self.texts[id], self.longest = id, text, math.max(self.longest, #text)
    end
  end
  for place = 1, 8 * math.ceil(size / 8) do
    self.class_of[place] = 0
  end
  self.trie = Trie.new(self.texts, ids)
  self:classify(ids)
  return self
end

---@private
---@param wanted string
---@return string
function Vocabulary:new_mask(wanted)
  local class_of, bits, bytes, chunks = self.class_of, { [0] = 0 }, {}, {}
  for class = 1, #self.classes do
    bits[class] = wanted:sub(class, class) == "1" and 1 or 0
  end
  for first = 0, #class_of / 8 - 1, CHUNK do
    local count = math.min(CHUNK, #class_of / 8 - first)
    for i = 1, count do
      local byte, last = 0, 8 * (first + i)
      for place = 0, 7 do
        byte = 2 * byte + bits[class_of[last - place]]
      end
      bytes[i] = byte
    end
    chunks[#chunks + 1] = string.char(unpack(bytes, 1, count))
  end
  return table.concat(chunks)
end

--- The tokens of some classes, as a bit mask.
---@param wanted string its character n is "1" for class n
---@return string
function Vocabulary:mask(wanted)
  if not self.masks[wanted] then
    if self.mask_count == MOST_KEPT_MASKS then
      self.masks, self.mask_count = {}, 0
    end
    self.masks[wanted], self.mask_count = self:new_mask(wanted), self.mask_count + 1
  end
  return self.masks[wanted]
end

return Vocabulary
