-- Picking the rows of a benchmark by their titles.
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

return selection
