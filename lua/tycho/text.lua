-- Figures, shapes and tables as text, for reports.
local core = require("tycho.core")

local ipairs, table = ipairs, table

local text = {}

--- Control characters become "?", and so do all the bytes past ASCII of what is not UTF-8. XML has no U+FFFE or U+FFFF.
---@param name string
---@return string
function text.printable(name)
  if not name:find("[^ -~]") then
    return name
  end
  local plain = name:gsub("%c", "?"):gsub("\194[\128-\159]", "?"):gsub("\239\191[\190\191]", "?")
  return core.to_json(plain) and plain or (plain:gsub("[\128-\255]", "?"))
end

--- The unit in which a time has three digits, and what writes any time in that unit, with as many decimals.
---@param ms number
---@return string unit
---@return fun(ms: number): string figure
function text.time_unit(ms)
  local unit, scale = "us", 1e3
  if ms >= 0.9995 then
    unit, scale = "ms", 1
  end
  local form = ms * scale >= 99.95 and "%.0f" or ms * scale >= 9.995 and "%.1f" or "%.2f"
  return unit, function(other)
    return form:format(other * scale)
  end
end

--- Three digits, and a unit.
---@param ms number
---@return string
function text.time(ms)
  local unit, figure = text.time_unit(ms)
  return figure(ms) .. " " .. unit
end

---@param nbytes number
---@return string
function text.bytes(nbytes)
  for power, unit in ipairs({ "GiB", "MiB", "KiB" }) do
    local size = 1024 ^ (4 - power)
    if nbytes >= size then
      return ("%.1f %s"):format(nbytes / size, unit)
    end
  end
  return ("%d B"):format(nbytes)
end

--- The dtype and shape of an array.
---@class tycho.Form
---@field dtype tycho.Dtype
---@field shape integer[]

--- Such as "float32 {2, 3} {3} -> bool {2, 3}", where a dtype holds until the next.
---@param inputs (tycho.Form|tycho.Array)[]
---@param outputs? tycho.Form[]
---@return string
function text.forms(inputs, outputs)
  local words, dtype = {}, nil
  for side, forms in ipairs({ inputs, outputs }) do
    for i, form in ipairs(forms) do
      local sizes = {}
      for axis, size in ipairs(form.shape) do
        sizes[axis] = ("%d"):format(size)
      end
      words[#words + 1] = side == 2 and i == 1 and "->" or nil
      words[#words + 1] = form.dtype ~= dtype and form.dtype or nil
      words[#words + 1], dtype = "{" .. table.concat(sizes, ", ") .. "}", form.dtype
    end
  end
  return table.concat(words, " ")
end

--- An element's position on each axis, such as "[1, 0]".
---@param position integer row-major
---@param shape integer[]
---@return string
function text.index(position, shape)
  local index = {}
  for axis = #shape, 1, -1 do
    local entry = position % shape[axis]
    table.insert(index, 1, ("%d"):format(entry))
    position = (position - entry) / shape[axis]
  end
  return "[" .. table.concat(index, ", ") .. "]"
end

--- In characters.
---@param cell string
---@return integer
function text.width(cell)
  return #cell:gsub("[\128-\191]", "")
end

--- Lines up the cells of the first rows under their titles, and says how many rows are left out, at the very end.
---@param titles string[] one that begins with ">" is aligned to the right
---@param rows any[]
---@param most integer
---@param cells_of fun(row: any): string[]
---@return string
function text.table(titles, rows, most, cells_of)
  local grid, widths, lines = { {} }, {}, {}
  for column, title in ipairs(titles) do
    grid[1][column] = title:gsub("^>", "")
  end
  for i = 1, #rows < most and #rows or most do
    grid[i + 1] = cells_of(rows[i])
  end
  for _, cells in ipairs(grid) do
    for column, cell in ipairs(cells) do
      cells[column] = text.printable(cell)
      local width = text.width(cells[column])
      widths[column] = width > (widths[column] or -1) and width or widths[column]
    end
  end
  for i, cells in ipairs(grid) do
    for column, cell in ipairs(cells) do
      local padding = (" "):rep(widths[column] - text.width(cell))
      cells[column] = titles[column]:find("^>") and padding .. cell or cell .. padding
    end
    lines[i] = table.concat(cells, "  "):gsub(" +$", "")
  end
  lines[#lines + 1] = #rows > most and ("and %d more"):format(#rows - most) or nil
  return table.concat(lines, "\n")
end

return text
