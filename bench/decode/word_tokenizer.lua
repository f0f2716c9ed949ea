-- A tokenizer for a model with random weights, so that its replies have a text in which to look for a stop string.
-- Its first tokens are the visible characters of ASCII, so that it can also spell JSON.
local tokenizer = require("tycho.tokenizer")

local FILE = [[{"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"},
  "model": {"type": "BPE", "merges": [], "vocab": {%s}}}]]

---@param size integer
---@return tycho.Tokenizer
local function word_tokenizer(size)
  local words, path = {}, os.tmpname()
  for id = 0, size - 1 do
    words[id + 1] = ("%q: %d"):format(id < 94 and string.char(33 + id) or ("w%x"):format(id), id)
  end
  local file = assert(io.open(path, "w"))
  assert(file:write(FILE:format(table.concat(words, ", "))) and file:close())
  local loaded, result = pcall(tokenizer.load, path)
  os.remove(path)
  assert(loaded, result)
  return result
end

return word_tokenizer
