-- The sweep as an SVG picture: for each shape and precision, a bar for its speed and a dot for its error.
local report = require("gemm_sweep.report")
local svg = require("support.svg")

local WIDTH, LINE = 800, 20
local BARS, BARS_WIDTH = 130, 280
local DOTS, DECADE = 490, 32
local DECADES = 8 -- from 1e-8 to 1. A smaller error sits at the left end

local text = svg.text

---@param shape sweep.Shape
---@param y number
---@return string
local function heading(shape, y)
  local parts = { text(16, y, shape.name, 'font-weight="bold"') }
  for decade = 0, DECADES, 2 do
    local label = decade == DECADES and "1" or ("1e%d"):format(decade - DECADES)
    parts[#parts + 1] = text(DOTS + decade * DECADE, y, label, 'text-anchor="middle" fill="#666"')
  end
  return table.concat(parts, "\n")
end

---@param row sweep.Row
---@param y number
---@param fastest number TFLOP/s among the rows of its shape
---@return string
local function marks(row, y, fastest)
  if row.reason then
    return text(BARS, y, row.reason, 'fill="#666" font-style="italic"')
  end
  local length = BARS_WIDTH * row.tflops / fastest
  local x = DOTS + DECADE * math.min(math.max(math.log10(row.error) + DECADES, 0), DECADES)
  return table.concat({
    ('<rect x="%d" y="%g" width="%.1f" height="14" fill="#3572a5"/>'):format(BARS, y - 7, length),
    text(BARS + length + 6, y, report.figure(row.tflops)),
    ('<path d="M%d %g H%.1f" stroke="#ccc"/>'):format(DOTS, y, x),
    ('<circle cx="%.1f" cy="%g" r="4" fill="#c4552d"/>'):format(x, y),
    text(x + 8, y, ("%.1e"):format(row.error)),
  }, "\n")
end

---@param title string
---@param rows sweep.Row[]
---@return string
local function plot(title, rows)
  local fastest = {}
  for _, row in ipairs(rows) do
    fastest[row.shape] = math.max(fastest[row.shape] or 0, row.tflops or 0)
  end
  local y, shape = 2.5 * LINE, nil
  local parts = {
    text(16, LINE, title, 'font-size="15"'),
    text(BARS, y, "TFLOP/s", 'fill="#3572a5"'),
    text(DOTS, y, "relative error against float64", 'fill="#c4552d"'),
  }
  for _, row in ipairs(rows) do
    if row.shape ~= shape then
      y, shape = y + 1.5 * LINE, row.shape
      parts[#parts + 1] = heading(shape, y)
    end
    y = y + LINE
    parts[#parts + 1] = text(28, y, row.precision) .. "\n" .. marks(row, y, fastest[shape])
  end
  return svg.document(WIDTH, y + LINE, parts)
end

return plot
