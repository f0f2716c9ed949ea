-- One model's repository on the hub: what its answers mean. Whatever becomes a part of a path is checked here.
local Cache = require("tycho.hub.cache")
local Http = require("tycho.hub.http")
local Partial = require("tycho.hub.partial")
local Retries = require("tycho.hub.retries")
local base = require("tycho.hub.base")
local json = require("tycho.json")
local settings = require("tycho.hub.settings")

local fail = base.fail

local LONGEST_ETAG, LONGEST_LISTING = 128, 2 ^ 25

---@class tycho.hub.File
---@field name string
---@field commit string
---@field etag string
---@field size integer? the hub need not give it if the ETag is a hash

---@class tycho.hub.Remote
---@field name string
---@field patience tycho.hub.Patience
---@field progress tycho.hub.Progress
---@field private http tycho.hub.Http
local Remote = {}
Remote.__index = Remote

---@param name string
---@param progress tycho.hub.Progress
---@return tycho.hub.Remote
function Remote.new(name, progress)
  return setmetatable({ name = name, progress = progress, patience = Retries.LONG, http = Http.new() }, Remote)
end

function Remote:close()
  self.http:close()
  self.progress:end_bar()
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

---@private
---@param answer tycho.hub.Answer
---@param file string
---@return string
function Remote:failure(answer, file)
  local status, remark, wait = answer.status, answer.headers["x-error-message"], Retries.wait_asked_for(answer)
  local words = ("HTTP %d%s"):format(status, remark and ": " .. remark:sub(1, 200) or "")
  if (status == 401 or status == 403) and answer.from_hub then
    -- The hub gives strangers the same answer for a private model as for none.
    local advice = settings.token() and "check the name, and that your token has been granted access"
      or settings.withholds_token() and "HF_HUB_DISABLE_IMPLICIT_TOKEN keeps your token back"
      or "check the name, or ask for access and set HF_TOKEN"
    return ("%s: there is no such folder, and on the hub it is gated, private or missing; %s (%s)"):format(
      self.name, advice, words)
  elseif status == 404 and answer.headers["x-error-code"] then
    return ("%s: there is no such folder, and the hub has no such model or revision (%s)"):format(self.name, words)
  end
  return ("%s: cannot get %s from the hub: %s%s"):format(self.name, file, status < 400 and answer.problem or words,
    wait > 0 and ("; it asks for a wait of %.0f s"):format(wait) or "")
end

---@param text string?
---@return integer?
local function count_in(text)
  return text and #text <= 15 and tonumber(text:match("^%d+$")) or nil
end

--- Asks for a file's headers. The hub describes a large file as it redirects to its storage, which may allow only GET,
--- so this stops there. Returns the last answer, and each header's first value on the way.
---@private
---@param url string
---@return tycho.hub.Answer, table<string, string>
function Remote:describe(url)
  local facts = {}
  local function gather(answer)
    for _, name in ipairs({ "x-repo-commit", "x-linked-etag", "x-linked-size" }) do
      facts[name] = facts[name] or answer.headers[name]
    end
  end
  local answer = self.http:request(url, {
    head = true,
    follows = function(redirect)
      gather(redirect)
      if redirect.stays_on_hub then
        return not (facts["x-linked-etag"] and facts["x-linked-size"])
      end
      -- A mirror may pass the whole question on to the hub.
      return not (facts["x-repo-commit"] and (facts["x-linked-etag"] or redirect.headers.etag))
    end,
  })
  gather(answer)
  return answer, facts
end

--- Nil if the revision seems to have no such file. The second result then says whether that is certain: the hub itself
--- has said so of that very commit. A mirror, a proxy or a mistyped endpoint may answer 404 for other reasons.
---@param revision string
---@param file string
---@return tycho.hub.File?, boolean?
function Remote:find(revision, file)
  local retries = Retries.new(self.patience, self.progress)
  local answer, facts
  repeat
    answer, facts = self:describe(self:url(revision, file))
  until not (Retries.may_pass(answer) and retries:wait(answer, self:failure(answer, file)))

  local headers, code = answer.headers, answer.headers["x-error-code"]
  if answer.status == 404 and (code or "EntryNotFound") == "EntryNotFound" and not facts["x-linked-etag"] then
    return nil, code ~= nil and answer.from_hub and headers["x-repo-commit"] == revision
  elseif answer.problem or answer.status ~= 200 and not answer.location then
    fail("io", "%s", self:failure(answer, file))
  end
  local commit = facts["x-repo-commit"]
  local etag = (facts["x-linked-etag"] or headers.etag or ""):gsub("^W/", ""):match('^"?(%w[%w_-]*)"?$')
  local size = count_in(facts["x-linked-size"] or not answer.location and headers["content-length"] or nil)
  if not (Cache.is_commit(commit) and etag and #etag <= LONGEST_ETAG and (size or Partial.algorithm_of(etag))) then
    fail("io", "%s: the answer for %s lacks a valid commit, ETag or size; is HF_ENDPOINT a hub?", self.name, file)
  elseif Cache.is_commit(revision) and commit ~= revision then
    fail("io", "%s: the hub offers %s of commit %s, not of %s", self.name, file, commit, revision)
  end
  return { name = file, commit = commit, etag = etag, size = size }
end

--- The commit that a revision stands for, and the names of all its files.
---@param revision string
---@return string commit
---@return string[] files
function Remote:list(revision)
  local url = ("%s/api/models/%s/revision/%s"):format(
    settings.endpoint(), self.name, (revision:gsub("[^%w_.-]", percent)))
  local retries, what = Retries.new(self.patience, self.progress), "the list of files"
  local answer, pieces, size
  local function receive(bytes)
    pieces[#pieces + 1], size = bytes, size + #bytes
    return size <= LONGEST_LISTING
  end
  repeat
    pieces, size = {}, 0
    answer = self.http:request(url, { receive = receive })
  until size > LONGEST_LISTING or not (Retries.may_pass(answer) and retries:wait(answer, self:failure(answer, what)))
  if size > LONGEST_LISTING then
    fail("io", "%s: %s is longer than the limit of %d bytes", self.name, what, LONGEST_LISTING)
  elseif answer.problem or answer.status ~= 200 then
    fail("io", "%s", self:failure(answer, what))
  end
  local _, info = base.try(json.decode, table.concat(pieces))
  local commit = type(info) == "table" and type(info.siblings) == "table" and type(info.sha) == "string" and info.sha
  if not Cache.is_commit(commit or nil) then
    fail("io", "%s: the answer for %s lacks a valid commit or files; is HF_ENDPOINT a hub?", self.name, what)
  elseif Cache.is_commit(revision) and commit ~= revision then
    fail("io", "%s: the hub offers %s of commit %s, not of %s", self.name, what, commit, revision)
  end
  local names = {}
  for _, sibling in ipairs(info.siblings) do
    local name = type(sibling) == "table" and sibling.rfilename
    names[#names + 1] = Cache.stays_inside(name) and name or nil
  end
  return commit --[[@as string]], names
end

--- Asks once for what the partial file lacks.
---@private
---@param file tycho.hub.File
---@param partial tycho.hub.Partial
---@return tycho.hub.Answer
function Remote:receive_rest(file, partial)
  local total, begun = file.size, false
  return self.http:request(self:url(file.commit, file.name), {
    range = partial.size > 0 and ("%d-"):format(partial.size) or nil,
    receive = function(bytes, answer)
      if not begun then
        -- A server without ranges sends the whole file.
        local range = answer.headers["content-range"] or ""
        local start = answer.status ~= 206 and 0 or count_in(range:match("^bytes (%d+)%-"))
        if start ~= partial.size then
          partial:restart()
        end
        if start ~= partial.size then
          return false
        end
        local length = count_in(answer.headers["content-length"])
        begun, total = true, total or length and partial.size + length
      end
      partial:append(bytes)
      self.progress:bar(partial.size, total)
      return partial.size <= (total or math.huge)
    end,
  })
end

--- One try at making the partial file whole. If it fails, returns why, the answer, and whether another may succeed.
---@private
---@param file tycho.hub.File
---@param partial tycho.hub.Partial
---@return string? failure, tycho.hub.Answer, boolean?
function Remote:try_download(file, partial)
  local answer = self:receive_rest(file, partial)
  local size, succeeded = partial.size, answer.status == 200 or answer.status == 206
  if answer.status == 416 and size > 0 then
    partial:restart()
    return self:try_download(file, partial)
  elseif not succeeded then
    return self:failure(answer, file.name), answer, Retries.may_pass(answer)
  elseif size == file.size or not (file.size or answer.problem) then
    return nil, answer
  elseif size > (file.size or math.huge) then
    partial:restart()
    return ("%s: got more than the %d bytes of %s"):format(self.name, file.size, file.name), answer, false
  end
  return ("%s: got only %d bytes of %s%s; try again to go on"):format(self.name, size, file.name,
    answer.problem and " (" .. answer.problem .. ")" or ""), answer, answer.may_pass ~= false
end

--- Gives the partial file its whole size.
---@private
---@param file tycho.hub.File
---@param partial tycho.hub.Partial
function Remote:fill(file, partial)
  local retries, furthest = Retries.new(self.patience, self.progress), partial.size
  while partial.size ~= file.size do
    local failure, answer, may_pass = self:try_download(file, partial)
    if not failure then
      break
    elseif partial.size > furthest then
      furthest = partial.size
      retries:reset()
    end
    if not (may_pass and retries:wait(answer, failure)) then
      fail("io", "%s", failure)
    end
  end
  self.progress:end_bar()
end

--- Completes the partial file, which may hold the start of the content, and verifies it.
---@param file tycho.hub.File
---@param partial tycho.hub.Partial
function Remote:download(file, partial)
  local size = file.size
  if size and partial.size > size then
    partial:restart()
  end
  local amount = not size and "" or size < 1e6 and (" (%d bytes)"):format(size) or (" (%.0f MB)"):format(size / 1e6)
  -- The first try may have built on a damaged start, or have been damaged on its way.
  for _, again in ipairs({ "", " again, since its hash was wrong" }) do
    self.progress:note("Downloading %s of %s%s%s", file.name, self.name, amount, again)
    self:fill(file, partial)
    if partial:verify() then
      return
    end
  end
  fail("io", "%s: twice, %s arrived without the hash %s that the hub gives for it; none of it was kept",
    self.name, file.name, file.etag)
end

return Remote
