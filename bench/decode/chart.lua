-- The rates as an SVG picture. Each model has a scale of its own, on which the bandwidth's limit is the full width.
local whole = require("decode.report").whole

local WIDTH, MARGIN, LINE = 760, 24, 22
local BARS, BARS_WIDTH, BAR_HEIGHT = 190, 546, 16
local LABEL_ROOM = 180 -- a bar that ends nearer to the limit has its figure inside
local INK, FAINT, RULE, TRACK, LIMIT = "#1f2328", "#59636e", "#d1d9e0", "#f0f2f5", "#c4552d"

local SERIES = {
  { key = "tycho", name = "Tycho", colour = "#2563a8" },
  { key = "compiled", name = "transformers, compiled", colour = "#6b7685" },
  { key = "eager", name = "transformers, eager", colour = "#a9b2bd" },
}

local FRAME = [[
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" role="img"
  font-family="Helvetica, Arial, sans-serif" font-size="13">
<title>%s</title>
<rect x="0.5" y="0.5" width="%d" height="%d" rx="8" fill="white" stroke="%s"/>
%s
</svg>
]]

local ESCAPES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

---@param x number
---@param y number of its middle
---@param content string
---@param colour string
---@param attributes? string
---@return string
local function text(x, y, content, colour, attributes)
  local form = '<text x="%.1f" y="%.1f" fill="%s"%s>%s</text>'
  return form:format(x, y + 4.5, colour, attributes and " " .. attributes or "", (content:gsub("[&<>]", ESCAPES)))
end

---@param y number of its middle
---@param length number
---@param colour string
---@return string
local function bar(y, length, colour)
  local form = '<rect x="%d" y="%g" width="%.1f" height="%d" fill="%s"/>'
  return form:format(BARS, y - BAR_HEIGHT / 2, length, BAR_HEIGHT, colour)
end

---@param parts string[] receives the marks
---@param y number of the heading
---@param name string
---@param figures bench.Figures with Tycho's rate and its share
local function draw_model(parts, y, name, figures)
  local limit = figures.tycho / figures.share
  local scale = BARS_WIDTH / math.max(limit, figures.tycho, figures.compiled or 0, figures.eager or 0)
  local edge = BARS + scale * limit
  parts[#parts + 1] = text(MARGIN, y, name, INK, 'font-size="14" font-weight="bold"')
  parts[#parts + 1] = text(edge, y, "bandwidth limit " .. whole(limit), LIMIT, 'text-anchor="end"')
  for i, series in ipairs(SERIES) do
    local rate, middle, is_ours = figures[series.key], y + i * LINE, series.key == "tycho"
    local length = scale * (rate or 0)
    local label = is_ours and ("%s (%.0f%% of the limit)"):format(whole(rate), 100 * figures.share) or whole(rate)
    parts[#parts + 1] = text(MARGIN, middle, series.name, is_ours and INK or FAINT)
    parts[#parts + 1] = bar(middle, BARS_WIDTH, TRACK)
    parts[#parts + 1] = bar(middle, length, series.colour)
    parts[#parts + 1] = not rate and text(BARS + 6, middle, "not measured", FAINT, 'font-style="italic"')
      or length > BARS_WIDTH - LABEL_ROOM and text(BARS + length - 6, middle, label, "white", 'text-anchor="end"')
      or text(BARS + length + 6, middle, label, INK)
  end
  local line = '<path d="M%.1f %g v%d" stroke="%s" stroke-width="2" stroke-dasharray="5 3"/>'
  parts[#parts + 1] = line:format(edge, y + LINE / 2, #SERIES * LINE, LIMIT)
end

--- It has a background of its own, and so reads the same on a dark page.
---@param card string
---@param rows bench.DecodeRow[] those that stand for their model are drawn
---@param all table<bench.DecodeRow, bench.Figures>
---@return string
local function chart(card, rows, all)
  local title, y = "Decoding one sequence, tokens/s", MARGIN + 6
  local parts = { text(MARGIN, y, title, INK, 'font-size="17" font-weight="bold"') }
  for _, subtitle in ipairs({ card, "Random bfloat16 weights, greedy. Each model has its own scale." }) do
    y = y + LINE
    parts[#parts + 1] = text(MARGIN, y, subtitle, FAINT)
  end
  for _, row in ipairs(rows) do
    if row.title == row.work.model and not row.alone and all[row].tycho then
      draw_model(parts, y + 1.75 * LINE, row.title, all[row])
      y = y + (1.75 + #SERIES) * LINE
    end
  end
  local height = math.ceil(y + BAR_HEIGHT / 2 + MARGIN)
  return FRAME:format(WIDTH, height, WIDTH, height, title, WIDTH - 1, height - 1, RULE, table.concat(parts, "\n"))
end

return chart
