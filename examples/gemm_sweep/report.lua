-- The sweep's text: its progress bar, its table and its CSV.
local ffi = require("ffi")

ffi.cdef("int isatty(int descriptor);")

local report = {}

local HAS_TERMINAL, BAR_WIDTH = ffi.C.isatty(2) == 1, 30

---@param done integer
---@param total integer
---@param label string
function report.progress(done, total, label)
  if HAS_TERMINAL then
    local filled = math.floor(BAR_WIDTH * done / total)
    local bar = ("#"):rep(filled) .. (" "):rep(BAR_WIDTH - filled)
    io.stderr:write(("\r[%s] %d/%d %s\27[K"):format(bar, done, total, label))
  end
end

function report.end_progress()
  io.stderr:write(HAS_TERMINAL and "\r\27[K" or "")
end

--- Three significant digits, without an exponent.
---@param value number
---@return string
function report.figure(value)
  local decimals = math.min(math.max(2 - math.floor(math.log10(value)), 0), 12)
  return ("%." .. decimals .. "f"):format(value)
end

---@param rows sweep.Row[]
---@return string
function report.table(rows)
  local width = #"shape"
  for _, row in ipairs(rows) do
    width = math.max(width, #row.shape.name)
  end
  local function line(shape, precision, rest)
    return ("%s%s  %-11s  %s\n"):format(shape, (" "):rep(width - #shape), precision, rest)
  end
  local figures = "%9s %9s %8s"
  local lines = { line("shape", "precision", figures:format("ms", "TFLOP/s", "error")) }
  for _, row in ipairs(rows) do
    local rest = row.reason
      or figures:format(report.figure(row.ms), report.figure(row.tflops), ("%.1e"):format(row.error))
    lines[#lines + 1] = line(row.shape.name, row.precision, rest)
  end
  return table.concat(lines)
end

---@param rows sweep.Row[]
---@return string
function report.csv(rows)
  local lines = { "m,n,k,precision,ms,tflops,error,reason\n" }
  for _, row in ipairs(rows) do
    local rest = row.reason and (',,,"%s"'):format((row.reason:gsub('"', '""')))
      or ("%.6g,%.6g,%.6g,"):format(row.ms, row.tflops, row.error)
    lines[#lines + 1] = ("%s,%s,%s\n"):format(row.shape.name:gsub("x", ","), row.precision, rest)
  end
  return table.concat(lines)
end

return report
