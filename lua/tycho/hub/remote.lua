-- One model's repository on the hub: what its answers mean. Whatever becomes a part of a path is checked here.
local Cache = require("tycho.hub.cache")
local curl = require("tycho.hub.curl")
local settings = require("tycho.hub.settings")
local system = require("tycho.hub.system")

local fail = system.fail

---@class tycho.hub.File
---@field name string
---@field commit string
---@field etag string
---@field size integer

---@class tycho.hub.Remote
---@field name string
---@field private quiet boolean?
local Remote = {}
Remote.__index = Remote

---@param name string
---@param quiet boolean?
---@return tycho.hub.Remote
function Remote.new(name, quiet)
  return setmetatable({ name = name, quiet = quiet }, Remote)
end

--- Writes a line to stderr, unless the caller asked for quiet.
---@param format string
---@param ... any
function Remote:report(format, ...)
  if not self.quiet then
    io.stderr:write(format:format(...), "\n")
  end
end

---@param character string
---@return string
local function percent(character)
  return ("%%%02X"):format(character:byte())
end

---@private
---@param revision string
---@param file string
---@return string
function Remote:url(revision, file)
  return ("%s/%s/resolve/%s/%s"):format(
    settings.endpoint(), self.name, revision:gsub("[^%w_.-]", percent), (file:gsub("[^%w_./-]", percent)))
end

--- A header of the first answer that has it. The hub describes a large file as it redirects to its storage.
---@param response tycho.hub.Response
---@param name string
---@return string?
local function first_header(response, name)
  for _, headers in ipairs(response.headers) do
    if headers[name] then
      return headers[name]
    end
  end
end

---@private
---@param response tycho.hub.Response
---@param file string
function Remote:refuse(response, file)
  local status, remark = response.status, first_header(response, "x-error-message")
  local answer = ("HTTP %d%s"):format(status, remark and ": " .. remark:sub(1, 200) or "")
  if status == 401 or status == 403 then
    -- The hub gives strangers the same answer for a private model as for none.
    fail("io", "%s: there is no such folder, and on the hub it is gated, private or missing; %s (%s)", self.name,
      settings.token() and "check the name, and that your token has been granted access"
        or "check the name, or ask for access and set HF_TOKEN", answer)
  elseif status == 404 and first_header(response, "x-error-code") then
    fail("io", "%s: there is no such folder, and the hub has no such model or revision (%s)", self.name, answer)
  end
  fail("io", "%s: cannot get %s from the hub: %s", self.name, file, status < 400 and response.problem or answer)
end

--- Nil if the revision has no such file.
---@param revision string
---@param file string
---@return tycho.hub.File?
function Remote:find(revision, file)
  local response = curl.head(self:url(revision, file))
  local lacking = first_header(response, "x-error-code") or "EntryNotFound" -- mirrors do not say what they lack
  if response.status == 404 and lacking == "EntryNotFound" and not first_header(response, "x-linked-etag") then
    return nil
  elseif response.status ~= 200 or response.problem then
    self:refuse(response, file)
  end
  local last = response.headers[#response.headers]
  local commit = first_header(response, "x-repo-commit")
  local etag = (first_header(response, "x-linked-etag") or last.etag or ""):gsub("^W/", ""):match('^"?(%w[%w_-]*)"?$')
  local size = tonumber((first_header(response, "x-linked-size") or last["content-length"] or ""):match("^%d+$"))
  if not (Cache.is_commit(commit) and etag and size) then
    fail("io", "%s: the answer for %s lacks a valid commit, ETag or size; is HF_ENDPOINT a hub?", self.name, file)
  elseif Cache.is_commit(revision) and commit ~= revision then
    fail("io", "%s: the hub offers %s of commit %s, not of %s", self.name, file, commit, revision)
  end
  return { name = file, commit = commit, etag = etag, size = size }
end

--- Completes the file at `path`, which may hold the start of it.
---@param file tycho.hub.File
---@param path string
function Remote:download(file, path)
  if system.size(path) > file.size then
    system.write(path, "")
  end
  if system.size(path) == file.size then
    return
  end
  local amount = file.size < 1e6 and file.size .. " bytes" or ("%.0f MB"):format(file.size / 1e6)
  self:report("Downloading %s of %s (%s)", file.name, self.name, amount)
  local url = self:url(file.commit, file.name)
  local response = curl.resume(url, path, self.quiet)
  if response.cannot_resume then
    system.write(path, "")
    response = curl.resume(url, path, self.quiet)
  end
  local size = system.size(path)
  if response.status >= 400 then
    self:refuse(response, file.name)
  elseif response.cannot_write then
    fail("io", "%s: cannot write more than %d of the %d bytes of %s; is the disk full? Try again to go on",
      path, size, file.size, file.name)
  elseif response.problem or size ~= file.size then
    fail("io", "%s: got %d bytes of %s, which has %d%s; try again to go on", self.name, size, file.name, file.size,
      response.problem and " (" .. response.problem .. ")" or "")
  end
end

return Remote
