-- Files that last as long as one case.
local shell = require("shell")

local scratch = {}

local folder = ""

--- Calls `fn(case)` with a new folder, which is then removed, also after an error.
---@param fn fun(case: bench.Growth): boolean
---@param case bench.Growth
---@return boolean
function scratch.during(fn, case)
  folder = os.tmpname()
  assert(os.remove(folder))
  shell.run("mkdir", folder)
  local ok, result = xpcall(fn, debug.traceback, case)
  shell.run("rm -r", folder)
  if not ok then
    error(result, 0)
  end
  return result
end

---@param name string
---@return string path
function scratch.path(name)
  return folder .. "/" .. name
end

---@param name string
---@param ... string
---@return string path
function scratch.write(name, ...)
  os.remove(scratch.path(name)) -- truncating a file makes some file systems flush it
  local file = assert(io.open(scratch.path(name), "wb"))
  assert(file:write(...))
  assert(file:close())
  return scratch.path(name)
end

--- `item(i)` for each i from 1, with commas between.
---@param count integer
---@param item fun(i: integer): string
---@return string
function scratch.list(count, item)
  local items = {}
  for i = 1, count do
    items[i] = item(i)
  end
  return table.concat(items, ",")
end

return scratch
