-- plan.lua FOLDER JOBS BUSTED_ARGUMENT...: divides a run of busted into runs of one file, or of one part of a file.
--
-- Each run's arguments go into FOLDER/N.arguments, each followed by a zero byte, with the file last. FOLDER/shared
-- lists the numbers of the runs that may overlap, longest first, and FOLDER/alone those that may not.
local dir = require("pl.dir")
local path = require("pl.path")
local utils = require("pl.utils")

local SECONDS_OF_SLOW_FILES = require("spec.support.slow_files")
local SECONDS_A_PART = 12

local folder, jobs, arguments = arg[1], tonumber(arg[2]), { unpack(arg, 3) }

local cli = require("busted.modules.cli")({ standalone = false })
cli:set_name("scripts/test")
local options, problem = cli:parse({ unpack(arguments) })
if not options then
  io.stderr:write(problem, "\n")
  os.exit(2)
end

local function matches_any(name, patterns)
  for _, pattern in ipairs(patterns) do
    if pattern ~= "" and name:find(pattern) then
      return true
    end
  end
  return false
end

local function find_files(root)
  local files = {}
  for _, file in ipairs(path.isdir(root) and (options.recursive and dir.getallfiles or dir.getfiles)(root) or {}) do
    local name = path.basename(file)
    if matches_any(name, options.pattern) and not matches_any(name, options["exclude-pattern"]) then
      files[#files + 1] = path.normpath(file)
    end
  end
  -- busted says what is wrong with a root that is missing or holds no specs.
  return #files > 0 and files or { root }
end

local function remove_last(list, value)
  for i = #list, 1, -1 do
    if list[i] == value then
      return table.remove(list, i)
    end
  end
end

local runs = {}
for _, root in ipairs(options.ROOT) do
  remove_last(arguments, root)
  for _, file in ipairs(find_files(root)) do
    local text = utils.readfile(file) or ""
    -- A file that is not known to be slow goes after those, by its size.
    local seconds = SECONDS_OF_SLOW_FILES[file] or #text * 1e-6
    local parts = math.max(1, math.min(jobs, math.ceil(seconds / SECONDS_A_PART)))
    local has_alone = jobs > 1 and text:find("#alone[%s\"']")
    for part = 1, parts do
      local share = (parts > 1 or has_alone) and ("%d/%d"):format(part, parts)
      runs[#runs + 1] = { list = "shared", file = file, share = share, seconds = seconds / parts }
    end
    if has_alone then
      runs[#runs + 1] = { list = "alone", file = file, share = "alone", seconds = seconds }
    end
  end
end
table.sort(runs, function(a, b)
  return a.seconds > b.seconds
end)

local lists = { shared = {}, alone = {} }
for number, run in ipairs(runs) do
  local words = { unpack(arguments) }
  if run.share then
    table.insert(words, "-Xhelper")
    table.insert(words, "share=" .. run.share)
  end
  table.insert(words, run.file)
  assert(utils.writefile(("%s/%d.arguments"):format(folder, number), table.concat(words, "\0") .. "\0"))
  table.insert(lists[run.list], number .. "\n")
end
for name, numbers in pairs(lists) do
  assert(utils.writefile(folder .. "/" .. name, table.concat(numbers)))
end
