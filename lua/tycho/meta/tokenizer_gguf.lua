---@meta tycho.tokenizer.gguf

--- Internal. `tycho.tokenizer` puts it among the loaded modules.
---@class tycho.tokenizer.gguf
local gguf = {}

---@param path string
---@return string text of the tokenizer.json that the GGUF file stands for
function gguf.translate(path) end

return gguf
