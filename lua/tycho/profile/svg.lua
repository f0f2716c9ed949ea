-- A profile as a picture: the host's ranges and blocks, a row for each stream, and the work of the ranges.
local captions = require("tycho.profile.captions")
local range_rows = require("tycho.profile.rows")
local text = require("tycho.text")

local ipairs, math, table = ipairs, math, table

local WIDTH, LEFT, RIGHT, TOP = 960, 120, 936, 56
local ROW, BAR, CHARACTER = 26, 20, 7.2
local FINEST = 0.75 -- the narrowest bar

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
---@field drawn table<string, number> where the last bar of each row and colour ends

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

--- A bar that one of its colour would hide is left out, which bounds the size of the file.
---@param picture tycho.Picture
---@param span table
---@param y number
---@param look { name: string, detail: string, fill: string, ink: string? }
---@return boolean drawn
local function add_bar(picture, span, y, look)
  local from, to, key = x_of(picture, span.start_ms), x_of(picture, span.start_ms + span.duration_ms), y .. look.fill
  if to - from < FINEST and to <= (picture.drawn[key] or 0) then
    return false
  end
  local width = math.max(to - from - FINEST, FINEST)
  picture.drawn[key] = from + width + FINEST
  local tip = ("%s, %s: %s"):format(look.name, text.time(span.duration_ms), look.detail)
  local bar = '<g><title>%s</title><rect x="%.2f" y="%g" width="%.2f" height="%d" fill="%s"/>%s</g>'
  local name = label(from + 4, y, look.name, width - 6, look.ink and (' fill="%s"'):format(look.ink))
  tip = escaped(tip .. (span.source and ", at " .. span.source or ""))
  table.insert(picture.parts, bar:format(tip, from, y - BAR / 2, width, BAR, look.fill, name))
  return true
end

---@param picture tycho.Picture
---@param rows tycho.RangeRow[]
local function draw_ranges(picture, rows)
  for number, row in ipairs(rows) do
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

--- A line leads from the end of an awaited operation to the end of the wait, where there is room to see it.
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
    if add_bar(picture, wait, y, look) and awaited and wait.duration_ms * picture.scale > CHARACTER then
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
  local picture = { parts = {}, scale = (RIGHT - LEFT) / wall_ms, rows = 0, drawn = {} }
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
  local height = TOP + (picture.rows + 1.5) * ROW
  return table.concat({
    '<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="12" fill="#222"',
    ('  width="%d" height="%d" viewBox="0 0 %d %d">'):format(WIDTH, height, WIDTH, height),
    '<rect width="100%" height="100%" fill="white"/>',
    label(16, 18, captions.headline(profile), 2 * WIDTH),
    axis(picture, wall_ms),
    table.concat(picture.parts, "\n"),
    legend(names, height - 0.75 * ROW),
    "</svg>\n",
  }, "\n")
end

return svg
