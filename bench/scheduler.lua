-- Times the scheduler on models with random weights, and exits with 1 if a must is missed or a row fails. The CPU runs
-- the rows that it can, on SmolLM2-135M's shape.
--
--   scripts/run bench/scheduler.lua [OPTION...] [PATTERN...]   only the rows whose title has such a text or Lua pattern
--
--   --brief            times a sample of the long rows, and says which
--   --warm             does only what warms up, which fills the kernel cache
--   --set NAME=VALUE   an option for every scheduler, such as page_size=64 or batch_invariant=true
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../?.lua;%s"):format(folder, folder, package.path)

local random_model = require("decode.random_model")
local rows = require("scheduler.rows")
local selection = require("selection")
local shell = require("shell")
local timing = require("timing")
local tycho = require("tycho")

local USAGE = "usage: scripts/run bench/scheduler.lua [--brief] [--warm] [--set NAME=VALUE] [PATTERN...]"
local ROW = "%-44s %10s %8s %8s  %-7s %s"

---@return bench.SchedulerRun
---@return string[] patterns
local function parse_arguments()
  local run = { options = {} }
  return run, selection.parse(USAGE, {
    ["--brief"] = { function() run.brief = true end },
    ["--warm"] = { function() run.warm = true end },
    ["--set"] = { value = "^[%w_]+=.", function(setting)
      local name, value = setting:match("^([%w_]+)=(.*)")
      run.options[name] = tonumber(value) or value == "true"
    end },
  })
end

---@param row bench.SchedulerRow
---@param figure number
---@return string
local function verdict(row, figure)
  local sign = row.is_time and -1 or 1
  return not row.must and "" or sign * figure < sign * row.must and "MISSED"
    or row.aim and sign * figure >= sign * row.aim and "aim" or "must"
end

---@param row bench.SchedulerRow
---@param figure number?
---@return string
local function shown(row, figure)
  return figure and row.format:format(figure) or "-"
end

local run, patterns = parse_arguments()
local device, start = tycho.device(), timing.now()
local model, loaded, all_met, count = nil, nil, true, 0
io.stdout:setvbuf("line")
print(("Tycho %s on %s"):format(tycho.version, device.name))
print(ROW:format("work", "Tycho", "must", "aim", "", ""))
for _, row in ipairs(rows(device.kind)) do
  if selection.has(patterns, row.title) then
    local ran, figure, note = pcall(function()
      local wanted = row.model .. tostring(row.quantize)
      if loaded ~= wanted then -- only one model is in memory at a time
        loaded = model and model:free()
        model, loaded = random_model(folder .. "/shapes/" .. row.model, nil, row.quantize), wanted
      end
      return row.measure(assert(model), run)
    end)
    local judged = not ran and "FAILED" or figure and verdict(row, figure) or ""
    print(ROW:format(row.title, shown(row, ran and figure or nil), shown(row, row.must), shown(row, row.aim), judged,
      ran and (note or "") or figure))
    all_met, count = all_met and judged ~= "FAILED" and judged ~= "MISSED", count + 1
  end
end
if count == 0 then
  shell.quit(2, ("No row for this device has '%s' in its title."):format(table.concat(patterns, "' or '")))
end
print(("%s after %.0f seconds"):format(all_met and "No must is missed" or "FAILED", (timing.now() - start) / 1e6))
os.exit(all_met and 0 or 1, true)
