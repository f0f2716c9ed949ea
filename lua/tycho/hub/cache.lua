-- One model's part of the Hugging Face cache, in the layout and under the locks of huggingface_hub:
--
--   models--OWNER--MODEL/blobs/ETAG               a file's content
--                        snapshots/COMMIT/FILE    a link to it
--                        .no_exist/COMMIT/FILE    says that the commit has no such file
--                        refs/REVISION            the commit of a branch or tag
--   .locks/models--OWNER--MODEL/ETAG.lock
--
-- Content is renamed into place when it is whole and verified, so readers need no lock. Until then it has a name that
-- only Tycho uses: another program's partial file may have holes.
local Partial = require("tycho.hub.partial")
local files = require("tycho.hub.files")
local interrupts = require("tycho.interrupts")

local PARTIAL = ".tycho.incomplete"

---@class tycho.hub.Cache
---@field root string
---@field private folder string
---@field private locks string
---@field private progress tycho.hub.Progress
local Cache = {}
Cache.__index = Cache

--- Whether it is a relative path that cannot lead out of its folder.
---@param path any
---@return boolean
function Cache.stays_inside(path)
  return type(path) == "string" and not path:find("%c") and not ("/" .. path .. "/"):find("/%.?%.?/")
end

---@param text string?
---@return boolean
function Cache.is_commit(text)
  return text ~= nil and #text == 40 and not text:find("[^0-9a-f]")
end

---@param root string
---@param name string
---@param progress tycho.hub.Progress
---@return tycho.hub.Cache
function Cache.new(root, name, progress)
  local entry = "models--" .. name:gsub("/", "--")
  local folder, locks = root .. "/" .. entry, root .. "/.locks/" .. entry
  return setmetatable({ root = root, folder = folder, locks = locks, progress = progress }, Cache)
end

--- The commit that a revision stood for at its last download.
---@param revision string
---@return string?
function Cache:commit_of(revision)
  local commit = Cache.is_commit(revision) and revision or files.read_trimmed(self.folder .. "/refs/" .. revision)
  return Cache.is_commit(commit) and commit or nil
end

---@param revision string
---@param commit string
function Cache:set_commit(revision, commit)
  if self:commit_of(revision) ~= commit then
    files.with_lock(self.locks .. "/refs.lock", function() end, function()
      local partial = self.folder .. "/blobs/refs" .. PARTIAL
      os.remove(partial)
      files.publish(files.open(partial), partial, self.folder .. "/refs/" .. revision, commit)
    end)
  end
end

---@param commit string
---@return string
function Cache:snapshot(commit)
  return self.folder .. "/snapshots/" .. commit
end

---@param commit string
---@param file string
---@return boolean
function Cache:has(commit, file)
  return files.kind(self:snapshot(commit) .. "/" .. file) ~= nil
end

---@private
---@param commit string
---@param file string
---@return string
function Cache:absence_marker(commit, file)
  return ("%s/.no_exist/%s/%s"):format(self.folder, commit, file)
end

---@param commit string
---@param file string
---@return boolean
function Cache:is_absent(commit, file)
  return files.kind(self:absence_marker(commit, file)) ~= nil
end

--- transformers believes this for ever, and never asks the hub again.
---@param commit string
---@param file string
function Cache:mark_absent(commit, file)
  files.open(self:absence_marker(commit, file)):close()
end

---@param path string
---@param file tycho.hub.File
---@return boolean
local function is_blob_of(path, file)
  local blob, right = nil, false
  interrupts.finally(function()
    blob = io.open(path)
    right = blob ~= nil and blob:seek("end") == (file.size or blob:seek("end")) and Partial.has_content(blob, file.etag)
  end, function()
    files.close(blob)
  end)
  return right
end

--- Puts a file into its snapshot. If the content is new, `complete` must finish and verify the partial file.
---@param file tycho.hub.File
---@param complete fun(partial: tycho.hub.Partial)
function Cache:add(file, complete)
  local blob, waited = self.folder .. "/blobs/" .. file.etag, false
  local function on_wait()
    if not waited then
      waited = true
      self.progress:note("Waiting for another process, which is downloading %s", file.name)
    end
  end
  files.with_lock(self.locks .. "/" .. file.etag .. ".lock", on_wait, function()
    if self:has(file.commit, file.name) then
      return
    elseif not is_blob_of(blob, file) then
      Partial.with(blob .. PARTIAL, blob, file.etag, complete)
    end
    os.remove(self:absence_marker(file.commit, file.name))
    local depth = 2 + select(2, file.name:gsub("/", ""))
    files.link(("../"):rep(depth) .. "blobs/" .. file.etag, self:snapshot(file.commit) .. "/" .. file.name)
  end)
end

return Cache
