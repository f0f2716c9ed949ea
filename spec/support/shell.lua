-- Shell commands and whole files, for the specs that start other programs.
local shell = {}

function shell.quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

--- Returns the command's stdout and stderr as one string, then its exit status.
function shell.run(command)
  local pipe = assert(io.popen("(" .. command .. '\n) 2>&1; echo "/$?"'))
  local output, status = pipe:read("*a"):match("^(.*)/(%d+)\n$")
  pipe:close()
  return output, tonumber(status)
end

--- The same for a command that must succeed. Returns its output without the last newline.
function shell.output(command)
  local output, status = shell.run(command)
  assert(status == 0, ("%s\nexited with status %d:\n%s"):format(command, status, output))
  return (output:gsub("\n$", ""))
end

--- Goes before a command. No file that it writes can then grow past that many blocks of 512 bytes, as on a full disk.
function shell.full_disk(blocks)
  return ("trap '' XFSZ; ulimit -f %d; "):format(blocks)
end

--- A new, empty folder, by a path without links.
function shell.new_folder()
  return shell.output('readlink -f "$(mktemp -d)"')
end

--- With all that it holds, read-only files too. It must exist.
function shell.remove_folder(path)
  shell.output(("test -d %s && rm -rf %s"):format(shell.quote(path), shell.quote(path)))
end

--- Within a `describe`: hands `use` a new folder before each spec, and removes it afterwards.
function shell.folder_for_each(use)
  local busted, path = require("busted"), nil
  busted.before_each(function()
    path = shell.new_folder()
    use(path)
  end)
  busted.after_each(function()
    shell.remove_folder(path)
  end)
end

--- The empty string for a file that is missing.
function shell.read(path)
  local file = io.open(path)
  if not file then
    return ""
  end
  local text = file:read("*a")
  file:close()
  return text
end

function shell.write(path, text)
  local file = assert(io.open(path, "w"))
  file:write(text)
  file:close()
end

return shell
