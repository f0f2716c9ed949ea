-- Times quantised models on a GPU beside llama.cpp, and exits with 1 if a must is missed or one of Tycho's rows fails.
--
--   scripts/run bench/quantized.lua [OPTION...] [PATTERN...]   only the rows whose title has such a text or Lua pattern
--
--   --files FOLDER   keeps the GGUF files of random weights there, and uses those that it finds; they take 15 GB
--   --no-peers       without llama.cpp
--
-- The peers are `llama-bench` and, for the batch, `llama-batched-bench`, each if it is on the PATH.
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local all_rows = require("quantized.rows")
local llama_cpp = require("llama_cpp")
local selection = require("selection")
local shell = require("shell")
local subject_of = require("quantized.subject")
local tycho = require("tycho")

local USAGE = "usage: scripts/run bench/quantized.lua [--files FOLDER] [--no-peers] [PATTERN...]"
local LINE = "%-48s %-8s %8s %8s %7s %6s %6s  %s"

---@return { files?: string, no_peers?: boolean, patterns: string[] }
local function parse_arguments()
  local options = {}
  options.patterns = selection.parse(USAGE, {
    ["--no-peers"] = { function() options.no_peers = true end },
    ["--files"] = { value = "^[^-]", function(path) options.files = path end },
  })
  return options
end

--- How many times better Tycho is than the other side, and what that means for the row.
---@param row bench.QuantizedRow
---@param own number
---@param other number?
---@return number? ratio
---@return string result
local function judge(row, own, other)
  local ratio = other and (row.unit == "tokens/s" and own / other or other / own)
  if own < (row.least or 0) or ratio and ratio < (row.must or 0) then
    return ratio, "MISSED"
  end
  return ratio, not (ratio and row.must) and "not judged" or ratio < row.aim and "met" or "aim met"
end

---@param row bench.QuantizedRow
---@param subject bench.QuantizedSubject
---@return boolean met
local function run_row(row, subject)
  local ran, own, other = pcall(row.measure, subject)
  if not ran then
    print(LINE:format(row.title, row.unit, "-", "-", "-", "-", "-", "FAILED: " .. tostring(own)))
    return false
  end
  local function shown(figure, form)
    return figure and form:format(figure) or "-"
  end
  local form, ratio, result = row.unit == "s" and "%.2f" or "%.0f", judge(row, own, other)
  print(LINE:format(row.title, row.unit, shown(own, form), shown(other, form), shown(ratio, "%.2fx"),
    shown(row.must, "%.3gx"), shown(row.aim, "%.3gx"), result .. "; against " .. (row.against or "llama.cpp")))
  return result ~= "MISSED"
end

local options, rows = parse_arguments(), {}
for _, row in ipairs(all_rows) do
  rows[#rows + 1] = selection.has(options.patterns, row.title) and row or nil
end
if #rows == 0 then
  shell.quit(2, ("No row has '%s' in its title."):format(table.concat(options.patterns, "' or '")))
end
local device = tycho.device()
if device.kind ~= "cuda" then
  shell.quit(1, ("The benchmark times work on a GPU, and the device is %s."):format(device))
end

io.stdout:setvbuf("line")
print(("Tycho %s on %s"):format(tycho.version, device.name))
for _, program in ipairs(options.no_peers and {} or { "llama-bench", "llama-batched-bench" }) do
  if not llama_cpp.has(program) then
    print(program .. " is not on the PATH, so its rows are not judged.")
  end
end
print(LINE:format("", "", "Tycho", "other", "gain", "must", "aim", "result"))
local met, subject = true, nil
for i, row in ipairs(rows) do
  subject = subject or subject_of(folder, row.shape, row.mix, options)
  met = run_row(row, subject) and met
  if not rows[i + 1] or rows[i + 1].shape ~= row.shape or rows[i + 1].mix ~= row.mix then
    subject:close()
    subject = nil
  end
end
os.exit(met and 0 or 1, true)
