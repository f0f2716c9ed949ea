-- A profile in Chrome's trace event format. The host and each device are processes, and their rows are threads.
local captions = require("tycho.profile.captions")
local core = require("tycho.core")
local pairs = require("tycho.pairs")
local range_rows = require("tycho.profile.rows")
local text = require("tycho.text")

local assert, ipairs, math, table, tostring = assert, ipairs, math, table, tostring

--- Perfetto counts in nanoseconds, and drops an event that overlaps its neighbour by one.
---@param ms number
---@return number
local function nanoseconds(ms)
  return math.floor(math.max(ms, 0) * 1e6 + 0.5)
end

---@param profile tycho.Profile
---@return string
local function trace(profile)
  local events, ids, count = {}, {}, 0

  local function emit(event)
    event.name = text.printable(event.name)
    for key, value in pairs(event.args) do
      event.args[key] = text.printable(value)
    end
    events[#events + 1] = assert(core.to_json(event), "not enough memory")
  end

  --- Numbers a process, or with `pid` one of its threads, and names it on first sight.
  local function id_of(name, pid)
    local key = (pid or "") .. " " .. name
    if not ids[key] then
      count = count + 1
      ids[key] = count
      local what = pid and "thread_name" or "process_name"
      emit({ ph = "M", name = what, pid = pid or count, tid = count, args = { name = name } })
    end
    return ids[key]
  end

  local function add(span, category, name, row, args)
    local pid = id_of(span.stream and tostring(span.stream.device) or "host")
    local start, stop = nanoseconds(span.start_ms), nanoseconds(span.start_ms + span.duration_ms)
    args.call, args.source, args.range = span.call, span.source, span.range and span.range.name
    local tid, ts, dur = id_of(row, pid), start / 1e3, (stop - start) / 1e3
    emit({ ph = "X", cat = category, name = name, pid = pid, tid = tid, ts = ts, dur = dur, args = args })
  end

  for _, rows in ipairs({ range_rows(profile.ranges) }) do
    for _, row in ipairs(rows) do
      for _, bar in ipairs(row.bars) do
        add(bar.span, "range", bar.range.name, row.title, { device = text.time(bar.range.device_ms) })
      end
    end
  end
  for _, block in ipairs(profile.blocks) do
    add(block, "block", captions.block(block), "blocked", { ["for"] = captions.awaited(block) })
  end
  for _, operation in ipairs(profile.operations) do
    local arrays = text.forms(operation.inputs, operation.outputs)
    add(operation, "operation", operation.name, operation.stream.name, { arrays = arrays })
  end
  for _, wait in ipairs(profile.waits) do
    add(wait, "wait", captions.wait(wait), wait.stream.name, { ["for"] = captions.awaited(wait) })
  end
  return '{"traceEvents":[\n' .. table.concat(events, ",\n") .. "\n]}\n"
end

return trace
