-- Writing a result to a file, so that a long run neither ends in a bad path nor leaves half a file.
local ffi = require("ffi")

ffi.cdef("int access(const char *path, int mode);")

local F_OK = 0

---@param path string
---@param mode openmode
---@param text string
---@return string? problem
local function write(path, mode, text)
  local file, problem = io.open(path, mode)
  if not file then
    return tostring(problem):match(".*: (.*)")
  end
  local _, unwritten = file:write(text)
  local _, unclosed = file:close()
  return unwritten or unclosed
end

--- The old file stays until the new one is whole. Without a text, this only tries whether it could write.
---@param path string
---@param text string?
---@return string? problem
local function replace(path, text)
  if path:find("^/dev/") then
    return write(path, "a", text or "")
  end
  local temporary, exists = path .. ".incomplete", ffi.C.access(path, F_OK) == 0
  local problem = exists and write(path, "a", "") or write(temporary, "w", text or "")
  if text and not problem then
    problem = select(2, os.rename(temporary, path))
  end
  os.remove(temporary)
  return problem
end

--- Fails at once if the file cannot be written.
---@param path string?
---@return fun(text: string)
local function file_writer(path)
  local function writer(text)
    local problem = path and replace(path, text)
    assert(not problem, ("%s: %s"):format(path, problem))
  end
  writer(nil)
  return writer
end

return file_writer
