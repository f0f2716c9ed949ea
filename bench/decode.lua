-- Times decoding on a GPU beside transformers, and exits with 1 if a must is missed or one of Tycho's rows fails.
--
--   scripts/run bench/decode.lua [OPTION...] [PATTERN...]   only the rows whose title has such a text or Lua pattern
--
--   --no-peers           without transformers
--   --deadline SECONDS   the time that transformers gets to compile and warm up
--   --chart FILE         also draws each model's rates, as SVG
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local Transformers = require("decode.transformers")
local all_rows = require("decode.rows")
local chart = require("decode.chart")
local memory = require("decode.memory")
local random_model = require("decode.random_model")
local rate_of = require("decode.rates")
local report = require("decode.report")
local selection = require("selection")
local shell = require("shell")
local timing = require("timing")
local tycho = require("tycho")

local USAGE = "usage: scripts/run bench/decode.lua [--no-peers] [--deadline SECONDS] [--chart FILE] [PATTERN...]"
local USUAL_DEADLINE = 120
local PRODUCTS = "GemmPlan, M = 1"

---@return { no_peers?: boolean, deadline: number, chart?: string, patterns: string[] }
local function parse_arguments()
  local options = { deadline = USUAL_DEADLINE }
  options.patterns = selection.parse(USAGE, {
    ["--no-peers"] = { function() options.no_peers = true end },
    ["--deadline"] = { value = "^%d+$", function(seconds) options.deadline = assert(tonumber(seconds)) end },
    ["--chart"] = { value = "^[^-]", function(path) options.chart = path end },
  })
  return options
end

--- The selected rows, and those that they are judged against.
---@param patterns string[]
---@return bench.DecodeRow[]
local function select_rows(patterns)
  local rows, needed = {}, {}
  for i = #all_rows, 1, -1 do
    local row = all_rows[i]
    if needed[row] or selection.has(patterns, row.title) then
      table.insert(rows, 1, row)
      needed[row.against or row] = true
    end
  end
  return rows
end

--- Only one model is in memory at a time.
---@param rows bench.DecodeRow[]
---@param bandwidth number
---@param show fun(row: bench.DecodeRow, all: table<bench.DecodeRow, bench.Figures>) called after each row
---@return table<bench.DecodeRow, bench.Figures>
local function measure_tycho(rows, bandwidth, show)
  local all, model = {}, nil
  for i, row in ipairs(rows) do
    local ran, rate = pcall(function()
      model = model or random_model(folder .. "/shapes/" .. row.work.model, row.work.dtype)
      return rate_of(model, row.work)
    end)
    all[row] = ran and { tycho = rate.tokens, share = rate.bytes and rate.bytes / bandwidth, notes = {} }
      or { notes = { "Tycho: " .. tostring(rate) } }
    show(row, all)
    local following = rows[i + 1] and rows[i + 1].work or {}
    if model and (following.model ~= row.work.model or following.dtype ~= row.work.dtype) then
      model:free()
      model = nil
    end
  end
  return all
end

---@param bare table
---@param bandwidth number
---@return boolean met
local function run_products(bare, bandwidth)
  local ran, products = pcall(memory.products, bare)
  if not ran then
    print(("\n%s: FAILED: %s"):format(PRODUCTS, products))
  end
  return ran and report.products(PRODUCTS, products, bandwidth)
end

--- Tycho comes first, and has given its memory back before transformers touches the device.
---@param rows bench.DecodeRow[]
---@param bandwidth number
---@param peer bench.Transformers?
---@param deadline number
---@return boolean met
---@return table<bench.DecodeRow, bench.Figures>
local function run_rates(rows, bandwidth, peer, deadline)
  local met = true
  local function show(row, all)
    met = report.rate(row, all) and met
  end
  if not peer then
    report.rates_heading()
    local all = measure_tycho(rows, bandwidth, show)
    return met, all
  end
  io.stderr:write("\n")
  local all = measure_tycho(rows, bandwidth, report.progress)
  collectgarbage()
  tycho.memory.trim()
  io.stderr:write(("transformers compiles and warms up, for at most %d seconds\n"):format(deadline))
  peer:prepare(deadline)
  report.rates_heading()
  for _, row in ipairs(rows) do
    if not row.alone then
      peer:measure(row.work, all[row])
    end
    show(row, all)
  end
  peer:stop()
  return met, all
end

---@param path string
---@param mode "a"|"w"
---@param content string
local function write_file(path, mode, content)
  local file, problem = io.open(path, mode)
  if not (file and file:write(content) and file:close()) then
    shell.quit(1, "The chart cannot be written: " .. (problem or path))
  end
end

local options, start = parse_arguments(), timing.now()
local rows, has_products = select_rows(options.patterns), selection.has(options.patterns, PRODUCTS)
if #rows == 0 and not has_products then
  shell.quit(2, ("No row has '%s' in its title."):format(table.concat(options.patterns, "' or '")))
elseif #rows == 0 and options.chart then
  shell.quit(2, "A chart needs the row of a model.")
end
local device = tycho.device()
if device.kind ~= "cuda" then
  shell.quit(1, ("The benchmark times work on a GPU, and the device is %s."):format(device))
end
if options.chart then
  write_file(options.chart, "a", "") -- fails now rather than minutes later
end
local bare = require("tycho_bare")
bare.use_device(device.index)
local peer = rows[1] and not options.no_peers and Transformers.start(folder .. "/decode/peer.py", device, rows) or nil

io.stdout:setvbuf("line")
local bandwidth = memory.bandwidth(bare)
local card = ("%s, which reads %s GB/s"):format(device.name, report.whole(bandwidth / 1e9))
print(("Tycho %s on %s; %s"):format(tycho.version, card, peer and peer.versions or "no peer"))
local all_met = not has_products or run_products(bare, bandwidth)
if rows[1] then
  local met, all = run_rates(rows, bandwidth, peer, options.deadline)
  all_met = all_met and met
  if options.chart then
    write_file(options.chart, "w", chart(card, rows, all))
  end
end
print(("\n%s after %.0f seconds"):format(all_met and "No must is missed" or "FAILED", (timing.now() - start) / 1e6))
os.exit(all_met and 0 or 1, true)
