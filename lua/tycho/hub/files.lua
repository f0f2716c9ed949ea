-- The hub's work on files. Only what writes needs the C module.
local base = require("tycho.hub.base")
local interrupts = require("tycho.interrupts")

local files = {}

local EACCES, ENOTDIR = 13, 20

--- Raises unless the results, which are like those of `io.open`, mean success. Returns the first.
---@generic T
---@param path string
---@param action string
---@param result T?
---@param message string?
---@return T
function files.check(path, action, result, message)
  if result == nil then
    base.fail("io", "%s: cannot %s: %s", path, action, (tostring(message):gsub("^.*: ", "")))
  end
  return result
end

local check = files.check

--- It may be nil, or closed already.
---@param file file*?
function files.close(file)
  if file and io.type(file) == "file" then
    file:close()
  end
end

--- Follows links, and opens nothing but folders, so a FIFO cannot make it wait.
---@param path string
---@return "folder"|"file"|nil
function files.kind(path)
  local folder, _, code = io.open(path .. "/.")
  if folder then
    folder:close()
    return "folder"
  end
  -- Each of these errors could also be about a folder on the way.
  local parent = path:match("^(.*)/[^/]+/*$") or "."
  if (code == ENOTDIR or code == EACCES) and parent ~= path and files.kind(parent) == "folder" then
    return code == ENOTDIR and "file" or "folder"
  end
end

--- Makes the folders that lead to a file.
---@param path string
local function make_parents(path)
  local parent = path:match("^(.+)/")
  if parent and not files.kind(parent) then
    make_parents(parent)
    check(parent, "make this folder", base.native().make_folder(parent))
  end
end

--- Opens a file to append to, without a buffer, and creates it if need be. Programs that the host starts do not
--- inherit it.
---@param path string
---@return file*
function files.open(path)
  make_parents(path)
  ---@diagnostic disable-next-line: param-type-mismatch -- LuaJIT passes the mode on to fopen, where "e" is O_CLOEXEC
  local file = check(path, "write it", io.open(path, "a+e"))
  file:setvbuf("no")
  return file
end

--- The text of a small file without a byte order mark and the space around it, or nil if it cannot be read.
---@param path string
---@return string?
function files.read_trimmed(path)
  local file = io.open(path)
  if file then
    local text = file:read("*a")
    file:close()
    return text and text:gsub("^\239\187\191", ""):match("^%s*(.-)%s*$")
  end
end

--- Closes a file and renames it once it is on disk, so that not even a power cut leaves a part of it under the new
--- name. If it cannot be written, it is removed: it may have its whole size, but who knows what content.
---@param file file*
---@param from string
---@param to string
---@param ending? string is appended first
function files.publish(file, from, to, ending)
  local written, message = file:write(ending or "")
  local synced ---@type boolean?
  if written then
    synced, message = base.native().sync(file)
  end
  file:close()
  if not synced then
    os.remove(from)
  end
  check(from, "write it", synced, message)
  make_parents(to)
  check(to, "write it", os.rename(from, to))
end

--- Replaces whatever is at `path`.
---@param target string
---@param path string
function files.link(target, path)
  make_parents(path)
  os.remove(path)
  check(path, "make this link", base.native().make_link(target, path))
end

--- Waits for the lock, and calls `fn`.
---@param path string
---@param on_wait function is called again and again while another process has the lock
---@param fn function
function files.with_lock(path, on_wait, fn)
  local native, file = base.native(), nil
  interrupts.finally(function()
    base.repeat_until(function()
      files.close(file)
      file = files.open(path)
      if check(path, "lock it", native.try_lock(file, path)) then
        return true
      end
      on_wait()
      native.nap()
    end)
    fn()
  end, function()
    files.close(file)
  end)
end

return files
