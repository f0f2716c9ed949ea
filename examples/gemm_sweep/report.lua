-- The sweep's text: its progress bar, its table and its CSV.
local ffi = require("ffi")

ffi.cdef("int isatty(int descriptor); int access(const char *path, int mode);")

local report = {}

local HAS_TERMINAL, BAR_WIDTH, F_OK = ffi.C.isatty(2) == 1, 30, 0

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

---@param path string
---@param mode openmode
---@param text string
---@return string? problem
local function write(path, mode, text)
  local file, problem = io.open(path, mode)
  if not file then
    return tostring(problem):match(".*: (.*)")
  end
  local _, unwritten = file:write(text)
  local _, unclosed = file:close()
  return unwritten or unclosed
end

--- The old file stays until the new one is whole. Without a text, this only tries whether it could write.
---@param path string
---@param text string?
---@return string? problem
local function replace(path, text)
  if path:find("^/dev/") then
    return write(path, "a", text or "")
  end
  local temporary, exists = path .. ".incomplete", ffi.C.access(path, F_OK) == 0
  local problem = exists and write(path, "a", "") or write(temporary, "w", text or "")
  if text and not problem then
    problem = select(2, os.rename(temporary, path))
  end
  os.remove(temporary)
  return problem
end

--- Fails at once if the file cannot be written.
---@param path string?
---@return fun(text: string)
function report.file_writer(path)
  local function writer(text)
    local problem = path and replace(path, text)
    assert(not problem, ("%s: %s"):format(path, problem))
  end
  writer(nil)
  return writer
end

return report
