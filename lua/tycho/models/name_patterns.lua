-- Lua patterns for the ways in which scripts and settings pick tensors, layers and points by name.
local name_patterns = {}

local MOST_REPEATS = 3 -- bounds the time that a match can take

--- For a name in which * stands for anything.
---@param name string
---@return string
function name_patterns.of_wildcards(name)
  return "^" .. name:gsub("%*+", "*"):gsub("[^%w*]", "%%%0"):gsub("%*", ".*") .. "$"
end

--- For a regular expression without anchors, groups, choices or counts. Nil for any other.
---@param expression string
---@return string?
function name_patterns.of_expression(expression)
  local pieces, rest, repeats = {}, expression, 0
  while rest ~= "" do
    local atom = rest:match("^\\[%pdw]") or rest:match("^%[%^?[%w_-]+%]") or rest:match("^[%w_.-]")
    if not atom then
      return nil
    end
    local quantifier = rest:match("^[*+?]?", #atom + 1)
    rest, repeats = rest:sub(#atom + #quantifier + 1), repeats + #quantifier
    pieces[#pieces + 1] = (atom == "\\w" and "[%w_]" or atom == "-" and "%-" or atom:gsub("^\\", "%%")) .. quantifier
  end
  return repeats <= MOST_REPEATS and table.concat(pieces) or nil
end

--- The same for an expression that must match the start of a name, as with Python's `re.match`.
---@param expression string
---@return string?
function name_patterns.of_prefix(expression)
  local body, anchor = expression:match("^%^?(.-)(%$?)$")
  local pattern = name_patterns.of_expression(body)
  return pattern and "^" .. pattern .. anchor
end

return name_patterns
