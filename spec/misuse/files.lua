-- The folder that a sweep works in. A wrong path makes a file of any name, so all of them count.
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { size_t count; char **paths; char rest[64]; } misuse_paths;
  int misuse_glob(const char *pattern, int flags, void *on_error, misuse_paths *found) asm("glob");
  void misuse_globfree(misuse_paths *found) asm("globfree");
  int misuse_mkdir(const char *path, unsigned mode) asm("mkdir");
  int misuse_chdir(const char *path) asm("chdir");
  long misuse_readlink(const char *path, char *target, size_t size) asm("readlink");
]])

local files = { ROOT = debug.getinfo(1, "S").source:match("^@(.*)spec/misuse/") }

local folder

local function glob(pattern)
  local found, paths, GLOB_PERIOD = ffi.new("misuse_paths"), {}, 128
  if ffi.C.misuse_glob(pattern, GLOB_PERIOD, nil, found) == 0 then
    for i = 0, tonumber(found.count) - 1 do
      local path = ffi.string(found.paths[i])
      paths[#paths + 1] = path ~= "." and path ~= ".." and path or nil
    end
    ffi.C.misuse_globfree(found)
  end
  return paths
end

--- Makes the folder, and makes it the current one.
function files.enter(path)
  assert(ffi.C.misuse_mkdir(path, tonumber("700", 8)) == 0 and ffi.C.misuse_chdir(path) == 0, path)
  folder = path
end

--- None in a process that has not entered a folder of its own.
function files.list()
  return folder and glob("*") or {}
end

--- Of those in the folder or among the fixtures. A driver opens others when it likes.
function files.count_open()
  local count, target = 0, ffi.new("char[4096]")
  for _, link in ipairs(glob("/proc/self/fd/*")) do
    local path = ffi.string(target, math.max(0, tonumber(ffi.C.misuse_readlink(link, target, ffi.sizeof(target)))))
    count = count + ((path:find(folder, 1, true) or path:find("/fixtures/", 1, true)) and 1 or 0)
  end
  return count
end

return files
