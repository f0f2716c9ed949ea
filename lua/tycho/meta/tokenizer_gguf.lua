---@meta tycho.tokenizer.gguf

--- Internal, as is its field.
---@class tycho.GgufTokenizer: tycho.Tokenizer
---@field gguf_templates? table<string, string> the chat templates of the GGUF file that it was loaded from, by name

--- Internal. `tycho.tokenizer` puts it among the loaded modules.
---@class tycho.tokenizer.gguf
local gguf = {}

---@param path string
---@return string text of the tokenizer.json that the GGUF file stands for
function gguf.translate(path) end

return gguf
