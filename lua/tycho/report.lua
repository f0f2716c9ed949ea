-- `tycho.memory.report`: what holds a pool's memory.
local checks = require("tycho.checks")
local core = require("tycho.core")
local text = require("tycho.text")

local tostring = tostring

local MOST_ROWS = 12

--- The live arrays that were made with one dtype and shape, by one line.
---@class tycho.ArrayGroup: tycho.Form
---@field count integer
---@field nbytes integer of them all, as `in_use` counts them
---@field source? string such as "script.lua:12", if they were tracked

--- All the live arrays that one line made.
---@class tycho.SourceTotal
---@field source string
---@field count integer
---@field nbytes integer

---@class tycho.MemoryReport: tycho.MemoryStats
---@field groups tycho.ArrayGroup[] with the most bytes first
---@field sources tycho.SourceTotal[] likewise
---@field device tycho.Device
---@field pinned boolean
local Report = { __name = "MemoryReport" }

---@param titles string[] after those of the bytes and the count
---@param rows (tycho.ArrayGroup|tycho.SourceTotal)[]
---@return string
local function table_of(titles, rows)
  local rest = 0
  for i = MOST_ROWS + 1, #rows do
    rest = rest + rows[i].nbytes
  end
  return text.table({ ">bytes", ">count", titles[1], titles[2] }, rows, MOST_ROWS, function(row)
    local cells = { text.bytes(row.nbytes), ("%d"):format(row.count), row.dtype and text.forms({ row }) }
    cells[#cells + 1] = row.source
    return cells
  end) .. (rest > 0 and ", with " .. text.bytes(rest) or "")
end

---@return string
function Report:__tostring()
  checks.open("tostring", self, Report)
  local pool = tostring(self.device) .. (self.pinned and ", pinned" or "")
  local in_use, cached, peak = text.bytes(self.in_use), text.bytes(self.cached), text.bytes(self.peak)
  local limit = self.limit and ", a limit of " .. text.bytes(self.limit) or ""
  local title = ("%s: %s in use, %s cached, a peak of %s%s"):format(pool, in_use, cached, peak, limit)
  if #self.groups == 0 then
    return title
  elseif #self.sources == 0 then
    local advice = "With tycho.memory.set_tracking(true), new arrays note the lines that make them."
    return ("%s\n\n%s\n\n%s"):format(title, table_of({ "array" }, self.groups), advice)
  end
  local groups, sources = table_of({ "array", "source" }, self.groups), table_of({ "source" }, self.sources)
  return ("%s\n\n%s\n\n%s"):format(title, groups, sources)
end

--- The state of one pool, and the arrays that hold its memory. It collects no garbage.
---@param options? tycho.PoolOptions
---@return tycho.MemoryReport
local function report(options, ...)
  checks.no_more("report", 1, ...)
  checks.libraries("report")
  return checks.instance(core.census(options), Report)
end

return report
