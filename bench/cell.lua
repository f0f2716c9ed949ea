-- A figure as the tables of run.lua and models.lua show it.

---@param figure number?
---@return string
local function cell(figure)
  return figure and (figure < 100 and "%.2f" or "%.0f"):format(figure) or "-"
end

return cell
