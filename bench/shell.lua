-- Running commands of the shell.
local shell = {}

---@param text string
---@return string
function shell.quoted(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

--- Runs a program on one path, and raises if it fails.
---@param program string with its options
---@param path string
function shell.run(program, path)
  local command = program .. " " .. shell.quoted(path)
  local status = os.execute(command)
  assert(status == 0 or status == true, command .. " failed") -- LuaJIT can be built to return either
end

--- What a command prints.
---@param command string
---@return string
function shell.output(command)
  local pipe = assert(io.popen(command))
  local text = pipe:read("*a")
  pipe:close()
  return text
end

---@param status integer
---@param message string for stderr
function shell.quit(status, message)
  io.stderr:write(message, "\n")
  os.exit(status, true)
end

return shell
