-- The comparison as an SVG picture: a column of bars for each figure, and below them a line for each format's errors.
local svg = require("support.svg")

local WIDTH, LINE, LEFT = 880, 22, 90
local COLUMN, BAR = 195, 125
local CHART_WIDTH, CHART_HEIGHT = 660, 240
local COLORS = { "#666666", "#3572a5", "#2e8b57", "#c4552d", "#8a56ac", "#b8860b", "#c2407f", "#1b9aaa" }
local ON_LEFT, BELOW = 'text-anchor="end" fill="#666"', 'text-anchor="middle" fill="#666"'

local FIGURES = {
  { key = "perplexity", title = "perplexity", format = "%.3f" },
  { key = "divergence", title = "KL divergence (nats)", format = "%.2g" },
  { key = "megabytes", title = "size (MB)", format = "%.4g" },
  { key = "speed", title = "decoding (tokens/s)", format = "%.0f" },
}

---@param row integer
---@return string
local function color_of(row)
  return COLORS[(row - 1) % #COLORS + 1]
end

---@param parts string[]
---@param rows quantization.Row[]
---@param top number
local function add_bars(parts, rows, top)
  for i, row in ipairs(rows) do
    parts[#parts + 1] = svg.text(16, top + i * LINE, row.name)
  end
  for column, figure in ipairs(FIGURES) do
    local x, largest = LEFT + (column - 1) * COLUMN, 1e-30
    for _, row in ipairs(rows) do
      largest = math.max(largest, row[figure.key])
    end
    parts[#parts + 1] = svg.text(x, top, figure.title, 'font-weight="bold"')
    for i, row in ipairs(rows) do
      local y, length = top + i * LINE, BAR * math.max(row[figure.key], 0) / largest
      local bar = '<rect x="%d" y="%g" width="%.1f" height="14" fill="%s"/>'
      parts[#parts + 1] = bar:format(x, y - 7, length, color_of(i))
      parts[#parts + 1] = svg.text(x + length + 5, y, figure.format:format(row[figure.key]))
    end
  end
end

--- The powers of ten around all errors above 0.
---@param rows quantization.Row[]
---@return integer lowest
---@return integer highest
local function decades_of(rows)
  local lowest, highest = -1, 0
  for _, row in ipairs(rows) do
    for _, value in ipairs(row.errors) do
      local decade = value > 0 and value < math.huge and math.floor(math.log10(value)) or -1
      lowest, highest = math.min(lowest, decade), math.max(highest, decade + 1)
    end
  end
  return lowest, highest
end

---@param parts string[]
---@param rows quantization.Row[] the first is the original, which has no error
---@param top number
local function add_errors(parts, rows, top)
  local layers, lowest, highest = #rows[1].errors, decades_of(rows)
  local function x_of(layer)
    return LEFT + CHART_WIDTH * layer / math.max(layers - 1, 1)
  end
  local function y_of(value)
    return top + CHART_HEIGHT * math.min(math.max((highest - math.log10(value)) / (highest - lowest), 0), 1)
  end
  parts[#parts + 1] = svg.text(LEFT, top - LINE, "relative error of each layer's output", 'font-weight="bold"')
  for decade = lowest, highest do
    parts[#parts + 1] = ('<path d="M%d %.1f h%d" stroke="#ddd"/>'):format(LEFT, y_of(10 ^ decade), CHART_WIDTH)
    parts[#parts + 1] = svg.text(LEFT - 8, y_of(10 ^ decade), ("%g"):format(10 ^ decade), ON_LEFT)
  end
  for layer = 0, layers - 1, math.ceil(layers / 16) do
    parts[#parts + 1] = svg.text(x_of(layer), top + CHART_HEIGHT + 14, tostring(layer), BELOW)
  end
  parts[#parts + 1] = svg.text(LEFT + CHART_WIDTH / 2, top + CHART_HEIGHT + 34, "layer", BELOW)
  for i = 2, #rows do
    local points = {}
    for layer, value in ipairs(rows[i].errors) do
      points[layer] = ("%.1f,%.1f"):format(x_of(layer - 1), y_of(value))
    end
    local line = '<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>'
    parts[#parts + 1] = line:format(table.concat(points, " "), color_of(i))
    local key_x, key_y = LEFT + CHART_WIDTH + 20, top + (i - 2) * LINE
    parts[#parts + 1] = line:format(("%d,%g %d,%g"):format(key_x, key_y, key_x + 18, key_y), color_of(i))
    parts[#parts + 1] = svg.text(key_x + 24, key_y, rows[i].name)
  end
end

---@param title string
---@param rows quantization.Row[]
---@return string
local function plot(title, rows)
  local parts, chart_top = { svg.text(16, LINE, title, 'font-size="15"') }, (#rows + 5.5) * LINE
  add_bars(parts, rows, 2.5 * LINE)
  add_errors(parts, rows, chart_top)
  return svg.document(WIDTH, chart_top + CHART_HEIGHT + 2.5 * LINE, parts)
end

return plot
