---@meta tycho.hub.native
-- Private to lua/tycho/hub. A failure of the file system is returned as nil and a message.

---@class tycho.hub.native
local native = {}

--- One that exists is no failure.
---@param path string
---@return boolean?, string?
function native.make_folder(path) end

---@param target string
---@param path string
---@return boolean?, string?
function native.make_link(target, path) end

---@param file file*
---@return boolean?, string?
function native.sync(file) end

--- Empties the file.
---@param file file*
---@return boolean?, string?
function native.truncate(file) end

--- Takes an exclusive `flock`, which closing the file gives up. False if another has it, or the file has lost its name.
---@param file file*
---@param path string
---@return boolean?, string?
function native.try_lock(file, path) end

--- Keeps files and sockets off the descriptors of stdin, stdout and stderr, if the host has closed those.
function native.reserve_descriptors() end

---@return boolean
function native.stderr_is_terminal() end

---@return number seconds
function native.clock() end

--- Sleeps for a hundredth of a second.
function native.nap() end

---@class tycho.hub.Hash
---@field update fun(self: tycho.hub.Hash, bytes: string)
---@field finish fun(self: tycho.hub.Hash): string gives the digest in hexadecimal

---@param algorithm "sha1"|"sha256"
---@return tycho.hub.Hash
function native.Hash(algorithm) end

---@class tycho.hub.Request
---@field url string
---@field head? boolean
---@field range? string such as "100-"
---@field header? string one more line
---@field timeout integer the seconds for which the transfer may stand still
---@field ca_file? string
---@field ca_folder? string

---@class tycho.hub.Response
---@field status integer 0 if no answer came
---@field header_text string
---@field retry_after number in seconds; 0 or less if the server names no time to come
---@field location? string the whole URL that a redirect leads to
---@field problem? string why the transfer failed, in libcurl's words
---@field may_pass? boolean whether that is a failure of the network

---@class tycho.hub.Client
---@field start fun(self: tycho.hub.Client, request: tycho.hub.Request) drops the request before it
---@field step fun(self: tycho.hub.Client): boolean, string whether the request has ended, and the next part of the body
---@field response fun(self: tycho.hub.Client): tycho.hub.Response
---@field close fun(self: tycho.hub.Client)

---@return tycho.hub.Client
function native.Client() end

--- Such as "https://example.com:443". Nil for a text that is no URL.
---@param url string
---@return string?
function native.origin(url) end

return native
