-- The words of a text, as the keys of a table.

---@param words string
---@return table<string, true>
return function(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end
