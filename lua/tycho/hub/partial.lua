-- A file that is being downloaded, and the check of its content against the ETag that the hub gave.
--
-- The ETag of a large file is the SHA-256 of its content. That of a small one is its name in git: the SHA-1 of "blob",
-- its size and its content. Some mirrors give the plain SHA-1, and some an ETag that is no hash.
local base = require("tycho.hub.base")
local files = require("tycho.hub.files")
local interrupts = require("tycho.interrupts")

local READ_BYTES = 2 ^ 20

---@class tycho.hub.Partial
---@field path string
---@field size integer
---@field package file file*
---@field private etag string
---@field private hash tycho.hub.Hash? the SHA-256 of all that it holds, while that is kept up as the bytes arrive
local Partial = {}
Partial.__index = Partial

---@param etag string
---@return "sha1"|"sha256"|nil
function Partial.algorithm_of(etag)
  return not etag:find("%X") and (#etag == 64 and "sha256" or #etag == 40 and "sha1") or nil
end

---@param file file*
---@param algorithm "sha1"|"sha256"
---@param prefix string
---@return string
local function digest_of(file, algorithm, prefix)
  local hash = base.native().Hash(algorithm)
  hash:update(prefix)
  file:seek("set")
  base.repeat_until(function()
    local bytes = file:read(READ_BYTES)
    hash:update(bytes or "")
    return not bytes
  end)
  return hash:finish()
end

--- Whether the file has that content, as far as the ETag can tell.
---@param file file*
---@param etag string
---@return boolean
function Partial.has_content(file, etag)
  local algorithm, expected = Partial.algorithm_of(etag), etag:lower()
  return not algorithm
    or algorithm == "sha1" and digest_of(file, algorithm, ("blob %d"):format(file:seek("end")) .. "\0") == expected
    or digest_of(file, algorithm, "") == expected
end

--- Calls `complete` with the file at `path`, which may hold the start of the content, and then moves it to `target`.
---@param path string
---@param target string
---@param etag string
---@param complete fun(partial: tycho.hub.Partial) raises unless it has made the file whole and verified it
function Partial.with(path, target, etag, complete)
  local self = setmetatable({ path = path, etag = etag }, Partial)
  interrupts.finally(function()
    self.file = files.open(path)
    self.size = self.file:seek("end")
    if self.size == 0 then
      self:restart()
    end
    complete(self)
    files.publish(self.file, path, target)
  end, function()
    files.close(self.file)
    if self.size == 0 then
      os.remove(path)
    end
  end)
end

--- Throws away what it holds.
function Partial:restart()
  files.check(self.path, "write it", base.native().truncate(self.file))
  self.size = self.file:seek("end")
  self.hash = Partial.algorithm_of(self.etag) == "sha256" and base.native().Hash("sha256") or nil
end

--- What has been written stays if the rest cannot be.
---@param bytes string
function Partial:append(bytes)
  local written, message = self.file:write(bytes)
  self.size = self.file:seek("end")
  if not written then
    base.fail("io", "%s: cannot write more than %d bytes: %s; is the disk full? Try again to go on",
      self.path, self.size, message)
  elseif self.hash then
    self.hash:update(bytes)
  end
end

--- Whether it has the right content. If not, it starts again from nothing.
---@return boolean
function Partial:verify()
  local right
  if self.hash then
    right = self.hash:finish() == self.etag:lower()
  else
    right = Partial.has_content(self.file, self.etag)
  end
  if not right then
    self:restart()
  end
  return right
end

return Partial
