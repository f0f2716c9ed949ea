-- Picking the rows of a benchmark by their titles, from its command line.
local shell = require("shell")

local selection = {}

--- Whether the title has one of the patterns, as a text or as a Lua pattern.
---@param patterns string[] none selects all
---@param title string
---@return boolean
function selection.has(patterns, title)
  for _, pattern in ipairs(patterns) do
    local is_valid, found = pcall(string.find, title, pattern)
    if is_valid and found or title:find(pattern, 1, true) then
      return true
    end
  end
  return #patterns == 0
end

--- Reads the options, and returns the other words as patterns. It quits with the usage on a wrong option.
---@param usage string
---@param options table<string, { value?: string, [1]: fun(value: string) }> `value` is the pattern of the word that
--- the option takes, if any
---@return string[] patterns
function selection.parse(usage, options)
  local patterns, words = {}, { unpack(arg) }
  while words[1] do
    local word = table.remove(words, 1)
    local option = options[word]
    if option and (not option.value or (words[1] or ""):find(option.value)) then
      option[1](option.value and table.remove(words, 1) or "")
    elseif word:find("^%-") then
      shell.quit(2, usage)
    else
      table.insert(patterns, word)
    end
  end
  return patterns
end

return selection
