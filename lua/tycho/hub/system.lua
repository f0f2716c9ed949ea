-- The hub's work on files. Every other file of the hub requires this one before it does anything.
local checks = require("tycho.checks")
local core = require("tycho.core")

if core.restricted then
  checks.fail("unsupported", "require", "a restricted state has no tycho.hub, which reads files and runs programs")
end

local ffi = require("ffi")
local interrupts = require("tycho.interrupts")

local system = {}

---@param kind "unsupported"|"io"
---@param format string
---@param ... any
---@return any never
function system.fail(kind, format, ...)
  checks.fail(kind, "resolve", format, ...)
end

-- Under names of their own, since the script may declare the same functions in another way.
ffi.cdef([[
  int tycho_hub_access(const char *path, int mode) __asm__("access");
  int tycho_hub_fileno(void *file) __asm__("fileno");
  int tycho_hub_flock(int descriptor, int operation) __asm__("flock");
  int tycho_hub_fsync(int descriptor) __asm__("fsync");
  int tycho_hub_mkdir(const char *path, unsigned mode) __asm__("mkdir");
  int tycho_hub_symlink(const char *target, const char *path) __asm__("symlink");
  int tycho_hub_usleep(unsigned microseconds) __asm__("usleep");
  const char *tycho_hub_strerror(int code) __asm__("strerror");
]])

local C = ffi.C
local F_OK, LOCK_EX, LOCK_NB, ALL_PERMISSIONS = 0, 2, 4, tonumber("777", 8)
local EWOULDBLOCK, EEXIST = 11, 17
local POLL_MICROSECONDS = 4000

---@param succeeded any
---@param action string
---@param path string
---@param code? integer default: errno
local function check(succeeded, action, path, code)
  if not succeeded then
    system.fail("io", "%s: cannot %s: %s", path, action, ffi.string(C.tycho_hub_strerror(code or ffi.errno())))
  end
end

system.check = check

---@type fun(file: file*): integer
system.descriptor = C.tycho_hub_fileno

--- It may be closed already.
---@param file file*
function system.close(file)
  if io.type(file) == "file" then
    file:close()
  end
end

--- Polls, since Ctrl-C stops neither a call that blocks nor a compiled loop.
---@param is_done fun(): boolean
function system.wait_until(is_done)
  while not is_done() do
    C.tycho_hub_usleep(POLL_MICROSECONDS)
  end
end

if jit then
  jit.off(system.wait_until)
end

--- Follows links. With a slash at its end, only a folder counts.
---@param path string
---@return boolean
function system.exists(path)
  return C.tycho_hub_access(path, F_OK) == 0
end

--- Makes the folders that lead to a file.
---@param path string
local function make_parents(path)
  local parent = path:match("^(.+)/")
  if parent and not system.exists(parent) then
    make_parents(parent)
    check(C.tycho_hub_mkdir(parent, ALL_PERMISSIONS) == 0 or ffi.errno() == EEXIST, "make this folder", parent)
  end
end

---@param path string
---@param mode openmode
---@return file*
local function create(path, mode)
  make_parents(path)
  local file = io.open(path, mode)
  check(file, "write it", path)
  return file --[[@as file*]]
end

--- The text of a small file without a byte order mark and the space around it, or nil if it cannot be read.
---@param path string
---@return string?
function system.read_trimmed(path)
  local file = io.open(path)
  if file then
    local text = file:read("*a")
    file:close()
    return text and text:gsub("^\239\187\191", ""):match("^%s*(.-)%s*$")
  end
end

--- Leaves no file if it fails.
---@param path string
---@param text string
function system.write(path, text)
  local file = create(path, "w")
  file:write(text)
  local closed, _, code = file:close()
  if not closed then
    os.remove(path)
  end
  check(closed, "write it", path, code)
end

--- Creates the file if it is missing.
---@param path string
---@return integer
function system.size(path)
  local file = create(path, "a")
  local size = file:seek("end")
  file:close()
  return size
end

--- Renames a file once it is on disk, so that not even a power cut leaves a part of it under the new name.
---@param from string
---@param to string
function system.publish(from, to)
  local file = create(from, "a")
  local synced, code = C.tycho_hub_fsync(system.descriptor(file)) == 0, ffi.errno()
  file:close()
  if not synced then
    os.remove(from) -- it has its whole size, but who knows what content
  end
  check(synced, "write it", from, code)
  make_parents(to)
  check(os.rename(from, to), "write it", to)
end

--- Replaces whatever is at `path`.
---@param target string
---@param path string
function system.link(target, path)
  make_parents(path)
  os.remove(path)
  check(C.tycho_hub_symlink(target, path) == 0, "make this link", path)
end

--- Waits for the lock, and calls `fn`. Programs that `fn` starts share the lock, so it lasts while one of them still
--- writes, even if this process is killed.
---@param path string
---@param fn function
function system.with_lock(path, fn)
  local file = create(path, "a")
  interrupts.finally(function()
    system.wait_until(function()
      local locked = C.tycho_hub_flock(system.descriptor(file), LOCK_EX + LOCK_NB) == 0
      check(locked or ffi.errno() == EWOULDBLOCK, "lock it", path)
      return locked
    end)
    fn()
  end, function()
    system.close(file)
  end)
end

return system
