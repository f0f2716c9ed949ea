---@meta tycho.tokenizer

---@class tycho.tokenizer
local tokenizer = {}

--- Loads a byte-level BPE tokenizer. Any other kind is an `unsupported` error. Blocks until the file has been read.
---@param path string a tokenizer.json, or a folder that holds a file of that name
---@return tycho.Tokenizer
function tokenizer.load(path) end

--- Turns text into ids and back. Ids count from 0.
---@class tycho.Tokenizer
---@field size integer the highest id plus 1, counting added tokens
local Tokenizer = {}

---@class tycho.EncodeOptions
---@field add_special_tokens? boolean put the post-processor's ids around the text's; default: true
---@field split_special_tokens? boolean|integer[][] read special tokens as text, everywhere or in these ranges of bytes

---@param text string valid UTF-8
---@param options? tycho.EncodeOptions
---@return integer[] ids
function Tokenizer:encode(text, options) end

---@class tycho.DecodeOptions
---@field skip_special_tokens? boolean default: false

--- Bytes that make no character become U+FFFD, and an id without a token gives no text.
---@param ids integer[]
---@param options? tycho.DecodeOptions
---@return string text valid UTF-8
function Tokenizer:decode(ids, options) end

--- Starts decoding one id at a time.
---@param options? tycho.DecodeOptions
---@return tycho.Decoder
function Tokenizer:decoder(options) end

--- The token as the file spells it, such as "Ġthe".
---@param id integer
---@return string?
function Tokenizer:token(id) end

---@param token string as the file spells it
---@return integer?
function Tokenizer:id(token) end

--- Closes the handle. Its decoders go on working.
function Tokenizer:free() end

--- Decodes a stream of ids without splitting a character.
---@class tycho.Decoder
local Decoder = {}

---@param id integer
---@return string text the characters that this id completes, which may be none
function Decoder:push(id) end

--- Ends the stream. The decoder can then start another.
---@return string text U+FFFD if a character is unfinished, else the empty string
function Decoder:finish() end

--- Closes the handle.
function Decoder:free() end

return tokenizer
