-- Runs a Lua command within this process, since each new one takes a second to open a GPU.
local script = {}

---@param file file*
---@return string
local function contents(file)
  file:seek("set")
  local text = file:read("*a")
  file:close()
  return text
end

--- Like `luajit path ...`. An error that the script does not handle is raised.
---@param path string
---@param ... string
---@return string stdout
---@return integer status
---@return string stderr
function script.run(path, ...)
  local stdout, stderr, exit, undo = assert(io.tmpfile()), assert(io.tmpfile()), { status = 0 }, {}
  local function replace(owner, key, value)
    undo[#undo + 1], owner[key] = { owner = owner, key = key, value = owner[key] }, value
  end
  replace(_G, "arg", { [0] = path, ... })
  replace(package.loaded, "argparse", nil) -- it keeps the `arg` of the time when it was loaded
  replace(package, "path", package.path)
  replace(io, "stdout", stdout)
  replace(io, "stderr", stderr)
  replace(_G, "print", function(line)
    stdout:write(line, "\n")
  end)
  replace(os, "exit", function(status)
    exit.status = status
    error(exit)
  end)
  local ended, problem = pcall(dofile, path)
  for _, entry in ipairs(undo) do
    entry.owner[entry.key] = entry.value
  end
  jit.flush() -- A trace can hold a closure, and with it a model, past the leak check.
  if not ended and problem ~= exit then
    error(problem, 0)
  end
  return contents(stdout), exit.status, contents(stderr)
end

return script
