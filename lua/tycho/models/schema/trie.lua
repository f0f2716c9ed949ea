-- A trie of tokens by their bytes, which is built only as far as it is walked.

local NONE = {}

--- The tokens that share their first `depth` bytes. It is split by the next byte when that is first needed.
---@class tycho.Trie
---@field texts table<integer, string> by id
---@field ids integer[] after the split, only those that end here
---@field depth integer
---@field bytes integer[] that can follow. Only the split sets these two
---@field children table<integer, tycho.Trie>
local Trie = {}
Trie.__index = Trie

---@param texts table<integer, string>
---@param ids integer[]
---@param depth integer?
---@return tycho.Trie
function Trie.new(texts, ids, depth)
  return setmetatable({ texts = texts, ids = ids, depth = depth or 0 }, Trie)
end

--- Returns the trie, with `bytes` and `children`.
---@return tycho.Trie
function Trie:split()
  if self.children then
    return self
  end
  local ending, bytes, children, texts, depth = {}, {}, {}, self.texts, self.depth + 1
  for _, id in ipairs(self.ids) do
    local byte = #texts[id] >= depth and texts[id]:byte(depth)
    if byte and not children[byte] then
      bytes[#bytes + 1], children[byte] = byte, Trie.new(texts, {}, depth)
    end
    local ids = byte and children[byte].ids or ending
    ids[#ids + 1] = id
  end
  self.ids, self.bytes, self.children = ending[1] and ending or NONE, bytes[1] and bytes or NONE,
    bytes[1] and children or NONE
  return self
end

return Trie
