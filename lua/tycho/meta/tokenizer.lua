---@meta tycho.tokenizer

---@class tycho.tokenizer
local tokenizer = {}

--- Loads a tokenizer: BPE, WordPiece, Unigram or WordLevel. Blocks until the file has been read.
---@param path string a GGUF file, a tokenizer.json, or a folder that holds a file of that name
---@return tycho.Tokenizer
function tokenizer.load(path) end

--- Turns text into ids and back. Ids count from 0.
---@class tycho.Tokenizer
---@field size integer the highest id plus 1, counting added tokens
---@field special_tokens table<string, string> by role, such as `eos_token`, as the folder's settings name them
---@field folder? string the absolute path of the folder that it was loaded from
local Tokenizer = {}

---@class tycho.BatchOptions
---@field add_special_tokens? boolean put the post-processor's ids around the text's; default: true
---@field split_special_tokens? boolean|integer[][] read special tokens as text; for one text also in ranges of bytes
---@field offsets? boolean also give the offsets and the type ids; default: true with a pair, and in `encode` also with
--- `split_special_tokens`

---@class tycho.EncodeOptions: tycho.BatchOptions
---@field pair? string a second text

---@param text string valid UTF-8
---@param options? tycho.EncodeOptions
---@return integer[] ids
---@return integer[][] offsets each token's first and last byte, as `string.sub` takes them; in a pair, then its text
---@return integer[] type_ids
function Tokenizer:encode(text, options) end

--- Gives what `encode` gives, as a list for each result.
---@param texts (string|string[])[] texts, or pairs of texts
---@param options? tycho.BatchOptions
---@return integer[][] ids
---@return integer[][][] offsets
---@return integer[][] type_ids
function Tokenizer:encode_batch(texts, options) end

---@class tycho.DecodeOptions
---@field skip_special_tokens? boolean default: false

--- Bytes that make no character become U+FFFD, and an id without a token gives no text.
---@param ids integer[]|tycho.Array
---@param options? tycho.DecodeOptions
---@return string text valid UTF-8
function Tokenizer:decode(ids, options) end

--- Runs the checkpoint's chat template. The caller's text never becomes a special token.
---@param messages table[] such as `{ { role = "user", content = "Hello" } }`
---@param options? tycho.ChatTemplateOptions
---@return integer[] ids
---@return string text
function Tokenizer:apply_chat_template(messages, options) end

---@class tycho.DecoderOptions: tycho.DecodeOptions
---@field after? integer[]|tycho.Array the ids that the stream continues, such as a prompt's

--- Starts decoding one id at a time.
---@param options? tycho.DecoderOptions
---@return tycho.Decoder
function Tokenizer:decoder(options) end

--- The token as the file spells it, such as "Ġthe".
---@param id integer
---@return string?
function Tokenizer:token(id) end

--- The bytes that a token adds in the middle of a text, which may be part of a character. Nil for a special token, or
--- if there is none.
---@param id integer
---@return string?
function Tokenizer:bytes(id) end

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
---@return string text what was still held back, with U+FFFD for an unfinished character
function Decoder:finish() end

--- Closes the handle.
function Decoder:free() end

return tokenizer
