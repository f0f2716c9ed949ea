-- Replaces several files of a folder together. If anything fails, the folder is left as it was.
local checks = require("tycho.checks")
local files = require("tycho.hub.files")
local interrupts = require("tycho.interrupts")
local json = require("tycho.json")
local native = require("tycho.hub.base").native
local pairs = require("tycho.pairs")

---@param path string
---@param action string
---@param result any
---@param message string?
local function check(path, action, result, message)
  if not result then
    checks.fail("io", "save", "%s: cannot %s: %s", path, action, (tostring(message):gsub("^.*: ", "")))
  end
end

--- Makes a folder and those that lead to it.
---@param path string
---@param made string[] gets those that were missing, the outermost first
local function make_folder(path, made)
  local kind, parent = files.kind(path), path:match("^(.*[^/])/+[^/]+/*$")
  check(path, "save into it", kind ~= "file", "it is a file, not a folder")
  if not kind then
    if parent then
      make_folder(parent, made)
    end
    made[#made + 1] = path
    check(path, "make this folder", native().make_folder(path))
  end
end

--- All new files are written under hidden names first, in the order of their names. Then the old ones are moved aside,
--- and the new ones into place.
---@param folder string
---@param writers table<string, fun(path: string)|false> by each file's name; false removes it
local function replace_files(folder, writers)
  local token, made, moves, is_complete = tostring(writers):match("%x+$") .. "-" .. os.time(), {}, {}, false
  local function path_of(name, state)
    return folder .. "/" .. (state and (".%s-%s-%s"):format(state, token, (name:gsub("/", "-"))) or name)
  end
  local function move(from, to, path)
    moves[#moves + 1] = { from, to } -- first, so that no move goes unrecorded
    check(path, "replace it", os.rename(from, to))
  end

  interrupts.finally(function()
    make_folder(folder, made)
    for _, name in ipairs(json.keys(writers)) do
      local write = writers[name]
      check(path_of(name), "replace it", files.kind(path_of(name)) ~= "folder", "it is a folder")
      if write then
        make_folder(path_of(name):match("^(.*)/"), made)
        write(path_of(name, "new"))
      end
    end
    for name, write in pairs(writers) do
      if files.kind(path_of(name)) then
        move(path_of(name), path_of(name, "old"), path_of(name))
      end
      if write then
        move(path_of(name, "new"), path_of(name), path_of(name))
      end
    end
    is_complete = true
  end, function()
    while not is_complete and #moves > 0 do
      local from, to = unpack(moves[#moves])
      if not files.kind(from) then -- or it never took place, or has been undone
        os.rename(to, from)
      end
      moves[#moves] = nil
    end
    for name in pairs(writers) do
      os.remove(path_of(name, is_complete and "old" or "new"))
    end
    for i = is_complete and 0 or #made, 1, -1 do
      os.remove(made[i])
    end
  end)
end

return replace_files
