-- A profile as a picture: the host's ranges and blocks, a row for each stream, and the work of the ranges.
local captions = require("tycho.profile.captions")
local range_rows = require("tycho.profile.rows")
local text = require("tycho.text")

local ipairs, math, table = ipairs, math, table

local WIDTH, LEFT, RIGHT, TOP = 960, 120, 936, 58
local ROW, BAR, CHARACTER = 26, 20, 7.2
local NARROWEST, GAP, LOWEST = 3, 0.75, 2 -- of bars
local MOST_RANGE_ROWS = 16

local COLORS = { "#3572a5", "#d9822b", "#3c8d5a", "#8e5fb0", "#2a9aa5", "#a6761d", "#c4558f", "#5a6b7d" }
local RANGE, BLOCK, WAIT = "#dde5f0", "#f3c9c4", "#e6e6e6"

local ESCAPES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

---@param content string
---@return string
local function escaped(content)
  return (text.printable(content):gsub("[&<>]", ESCAPES))
end

--- Cut to the room. Characters of three bytes or more may be twice as wide.
---@param x number
---@param y number of its middle
---@param content string
---@param room number
---@param attributes? string
---@return string
local function label(x, y, content, room, attributes)
  local kept, left = "", room / CHARACTER
  for character in text.printable(content):gmatch(".[\128-\191]*") do
    left = left - (#character > 2 and 2 or 1)
    if left < 0 then
      kept = text.width(kept) > 3 and kept:gsub("[^\128-\191][\128-\191]*$", "\226\128\166") or ""
      break
    end
    kept = kept .. character
  end
  return kept == "" and "" or ('<text x="%.1f" y="%g"%s>%s</text>'):format(x, y + 4, attributes or "", escaped(kept))
end

---@class tycho.Picture
---@field parts string[]
---@field scale number pixels a millisecond
---@field rows integer so far
---@field columns table<number, table> by their place
---@field column_list table[]

---@param picture tycho.Picture
---@param ms number
---@return number
local function x_of(picture, ms)
  return math.min(LEFT + math.max(ms, 0) * picture.scale, RIGHT)
end

---@param picture tycho.Picture
---@param title string
---@return number y of its middle
local function add_row(picture, title)
  local y = TOP + ROW * (picture.rows + 0.5)
  picture.rows = picture.rows + 1
  table.insert(picture.parts, label(LEFT - 8, y, title, LEFT - 12, ' text-anchor="end"'))
  return y
end

---@class tycho.Look
---@field name string
---@field detail string
---@field fill string
---@field ink? string

local BAR_FORM = '<g><title>%s</title><rect x="%.2f" y="%.1f" width="%.2f" height="%.1f" fill="%s"/>%s</g>'

---@param span table
---@param look tycho.Look
---@return string
local function tip_of(span, look)
  local tip = ("%s, %s: %s"):format(look.name, text.time(span.duration_ms), look.detail)
  return escaped(tip .. (span.source and ", at " .. span.source or ""))
end

--- Spans that are too narrow for a bar add up in the pixel columns of their row. The longest gives one its look.
---@param picture tycho.Picture
---@param span table
---@param y number
---@param look tycho.Look
local function add_bar(picture, span, y, look)
  local from, to = x_of(picture, span.start_ms), x_of(picture, span.start_ms + span.duration_ms)
  if to - from >= NARROWEST then
    local width = to - from - GAP
    local name = label(from + 4, y, look.name, width - 6, look.ink and (' fill="%s"'):format(look.ink))
    table.insert(picture.parts, BAR_FORM:format(tip_of(span, look), from, y - BAR / 2, width, BAR, look.fill, name))
    return
  end
  for x = math.floor(from), math.floor(to) do
    local key = y * WIDTH + x
    local column = picture.columns[key] or { x = x, y = y, share = 0, span = span, look = look }
    picture.column_list[#picture.column_list + 1] = not picture.columns[key] and column or nil
    picture.columns[key], column.share = column, column.share + math.min(to, x + 1) - math.max(from, x)
    if span.duration_ms > column.span.duration_ms then
      column.span, column.look = span, look
    end
  end
end

--- Each is as high as it is busy.
---@param picture tycho.Picture
local function draw_columns(picture)
  for _, column in ipairs(picture.column_list) do
    local height, look = math.max(math.min(column.share, 1) * BAR, LOWEST), column.look
    local y = column.y + BAR / 2 - height
    table.insert(picture.parts, BAR_FORM:format(tip_of(column.span, look), column.x, y, 1, height, look.fill, ""))
  end
end

---@param picture tycho.Picture
---@param rows tycho.RangeRow[]
local function draw_ranges(picture, rows)
  for number, row in ipairs(rows) do
    if number > MOST_RANGE_ROWS then
      add_row(picture, ("%d more rows"):format(#rows - MOST_RANGE_ROWS))
      break
    end
    local y = add_row(picture, number == 1 and row.title or "")
    for _, bar in ipairs(row.bars) do
      local detail = "its operations took " .. text.time(bar.range.device_ms)
      add_bar(picture, bar.span, y, { name = bar.range.name, detail = detail, fill = RANGE })
    end
  end
end

--- The names of the operations, by their total time. Those past the last colour share it.
---@param operations tycho.Operation[]
---@return string[] names, table<string, string> colors
local function choose_colors(operations)
  local names, totals, colors = {}, {}, {}
  for _, operation in ipairs(operations) do
    names[#names + 1] = not totals[operation.name] and operation.name or nil
    totals[operation.name] = (totals[operation.name] or 0) + operation.duration_ms
  end
  table.sort(names, function(a, b)
    return totals[a] > totals[b]
  end)
  for i, name in ipairs(names) do
    colors[name] = COLORS[math.min(i, #COLORS)]
  end
  return names, colors
end

--- A line leads from the end of an awaited operation to the end of the wait.
---@param picture tycho.Picture
---@param profile tycho.Profile
---@param colors table<string, string>
local function draw_streams(picture, profile, colors)
  local y_of, lines = {}, {}
  for _, stream in ipairs(profile.streams) do
    y_of[stream] = add_row(picture, stream.name)
  end
  for _, wait in ipairs(profile.waits) do
    local y, awaited = y_of[wait.stream], wait.awaited
    local look = { name = captions.wait(wait), detail = "for " .. captions.awaited(wait), fill = WAIT, ink = "#555" }
    local is_wide = wait.duration_ms * picture.scale >= NARROWEST
    -- Narrow waits would count towards how busy a column looks.
    if is_wide then
      add_bar(picture, wait, y, look)
    end
    if is_wide and awaited then
      local from = x_of(picture, awaited.start_ms + awaited.duration_ms)
      local to = x_of(picture, wait.start_ms + wait.duration_ms)
      local line = '<path d="M%.2f %g L%.2f %g" stroke="#222"/><circle cx="%.2f" cy="%g" r="2.5" fill="#222"/>'
      lines[#lines + 1] = line:format(from, y_of[awaited.stream], to, y, to, y)
    end
  end
  for _, operation in ipairs(profile.operations) do
    local detail = text.forms(operation.inputs, operation.outputs)
    local look = { name = operation.name, detail = detail, fill = colors[operation.name], ink = "white" }
    add_bar(picture, operation, y_of[operation.stream], look)
  end
  table.insert(picture.parts, table.concat(lines, "\n"))
end

--- Up to ten steps of 1, 2 or 5 times a power of ten.
---@param picture tycho.Picture
---@param wall_ms number
---@return string
local function axis(picture, wall_ms)
  local power, parts = 10 ^ math.floor(math.log10(wall_ms / 2)), {}
  local step = power * (wall_ms / power <= 4 and 0.5 or wall_ms / power <= 10 and 1 or 2)
  for i = 0, math.floor(wall_ms / step) do
    local x = x_of(picture, i * step)
    local caption = wall_ms < 1 and ("%g us"):format(i * step * 1e3) or ("%g ms"):format(i * step)
    parts[#parts + 1] = ('<path d="M%.1f %d v%d" stroke="#ddd"/>'):format(x, TOP, picture.rows * ROW)
      .. label(x, TOP - 10, caption, WIDTH, ' text-anchor="middle" fill="#666"')
  end
  return table.concat(parts, "\n")
end

---@param names string[]
---@param y number
---@return string
local function legend(names, y)
  local parts, room = {}, (RIGHT - LEFT) / #COLORS
  for i = 1, math.min(#names, #COLORS) do
    local x, name = LEFT + (i - 1) * room, i == #COLORS and #names > i and "others" or names[i]
    parts[i] = ('<rect x="%g" y="%g" width="10" height="10" fill="%s"/>'):format(x, y - 5, COLORS[i])
      .. label(x + 13, y, name, room - 14)
  end
  return table.concat(parts, "\n")
end

---@param profile tycho.Profile
---@return string
local function svg(profile)
  local wall_ms = math.max(profile.wall_ms, 1e-3)
  local picture = { parts = {}, scale = (RIGHT - LEFT) / wall_ms, rows = 0, columns = {}, column_list = {} }
  local names, colors = choose_colors(profile.operations)
  local host_rows, work_rows = range_rows(profile.ranges)
  draw_ranges(picture, host_rows)
  local y = add_row(picture, "host blocked")
  for _, block in ipairs(profile.blocks) do
    local look = { name = captions.block(block), detail = "for " .. captions.awaited(block), fill = BLOCK }
    add_bar(picture, block, y, look)
  end
  draw_streams(picture, profile, colors)
  draw_ranges(picture, work_rows)
  draw_columns(picture)
  local height = TOP + (picture.rows + 1.5) * ROW
  local headline, warning = captions.headline(profile):match("([^\n]*)\n?(.*)")
  return table.concat({
    '<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="12" fill="#222"',
    ('  width="%d" height="%d" viewBox="0 0 %d %d">'):format(WIDTH, height, WIDTH, height),
    '<rect width="100%" height="100%" fill="white"/>',
    label(16, 14, headline, 2 * WIDTH) .. label(16, 30, warning, WIDTH, ' fill="#b3261e"'),
    axis(picture, wall_ms),
    table.concat(picture.parts, "\n"),
    legend(names, height - 0.75 * ROW),
    "</svg>\n",
  }, "\n")
end

return svg
