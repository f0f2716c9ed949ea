-- Laying ranges out in rows, in each of which none overlaps another.
local ipairs = ipairs

local MOST_ROWS = 1024

---@class tycho.RangeRow
---@field title string
---@field bars { range: tycho.Range, span: tycho.Span }[]
---@field free_at number

--- Each goes in the first free row below the range around it.
---@param ranges tycho.Range[]
---@param title string
---@param span_of fun(range: tycho.Range): tycho.Span?
---@return tycho.RangeRow[]
local function pack(ranges, title, span_of)
  local rows, numbers = {}, {}
  for _, range in ipairs(ranges) do
    local span, number = span_of(range), (numbers[range.parent] or 0) + 1
    while span and rows[number] and rows[number].free_at > span.start_ms do
      number = number + 1
    end
    numbers[range] = number
    if span and number <= MOST_ROWS then
      local row = rows[number] or { title = number == 1 and title or ("%s %d"):format(title, number), bars = {} }
      rows[number] = row
      row.bars[#row.bars + 1], row.free_at = { range = range, span = span }, span.start_ms + span.duration_ms
    end
  end
  return rows
end

--- The rows for the time that the host spent in the ranges, and those for the time in which their work ran.
---@param ranges tycho.Range[]
---@return tycho.RangeRow[] host, tycho.RangeRow[] work
local function range_rows(ranges)
  local host = pack(ranges, "ranges", function(range)
    return range
  end)
  local work = pack(ranges, "ranges' work", function(range)
    return range.work
  end)
  return host, work
end

return range_rows
