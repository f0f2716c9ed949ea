---@meta tycho.tokenizer.characters

--- Internal. It is there once `tycho.tokenizer` has been loaded.
---@class tycho.tokenizer.characters
local characters = {}

---@param code integer a code point
---@return string category such as "Lu"
---@return string lower
---@return string upper
---@return string title
function characters.describe(code) end

---@param text string
---@return boolean
function characters.is_utf8(text) end

return characters
