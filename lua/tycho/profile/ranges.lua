-- `tycho.range`: labels for regions of a script, which a profile collects.
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local scopes = require("tycho.scopes")

local ipairs, math, pcall = ipairs, math, pcall

local ranges = {}

-- The field of a coroutine's context that holds `{ id }`, which src/bind/context.c reads.
local RANGE = 3
local MOST_RANGES = 250000

---@class tycho.Range: tycho.Span
---@field name string
---@field parent? tycho.Range the one around it
---@field device_ms number of the operations that were queued inside it
---@field work? tycho.Span from the start of the first of those to the end of the last

--- The ranges of one profile. Ids count on through all profiles, since a coroutine can stay in a range for longer.
---@class tycho.RangeCollection
---@field ids_before integer
---@field list table[]
---@field dropped integer

---@type { collection: tycho.RangeCollection? }
local current = {}
local last_id = 0

---@param collection tycho.RangeCollection
---@param name string
---@param outer table? the coroutine's `{ id }`
---@return table? range
---@return table? inner its `{ id }` inside the range
local function add(collection, name, outer)
  local list = collection.list
  if #list == MOST_RANGES then
    collection.dropped = collection.dropped + 1
    return nil, outer
  end
  last_id = collection.ids_before + #list + 1
  list[#list + 1] = { name = name, parent = outer and outer[1] or 0, device_ms = 0, start_ms = core.clock_ms() }
  return list[#list], { last_id }
end

---@param mark string
---@param range table?
---@param ... any
---@return any ...
local function leave(mark, range, ...)
  if range and not range.duration_ms then
    range.duration_ms = core.clock_ms() - range.start_ms
  end
  core.end_range(mark)
  return scopes.resume(...)
end

--- Calls `fn`, and labels that time and the work that it queues, in a profile and for NVTX tools.
---@param name string
---@param fn function
---@param ... any passed to `fn`
---@return any ... what `fn` returns
function ranges.range(name, fn, ...)
  scopes.check_callable("range", fn)
  local mark = core.begin_range(name)
  if not current.collection then
    return leave(mark, nil, interrupts.pcall(fn, ...))
  end
  local context = core.context()
  local range, inner = add(current.collection, name, context[RANGE])
  return leave(mark, range, pcall(interrupts.with_field, context, RANGE, inner, fn, ...))
end

---@return tycho.RangeCollection
function ranges.collection()
  return { ids_before = last_id, list = {}, dropped = 0 }
end

---@param collection tycho.RangeCollection gets the ranges that begin while `fn` runs
---@param fn function
function ranges.collect(collection, fn)
  interrupts.with_field(current, "collection", collection, fn)
end

---@param range tycho.Range?
---@param work tycho.Span?
---@param device_ms number
local function add_work(range, work, device_ms)
  if not (range and work) then
    return
  end
  local before = range.work or work
  local start = math.min(before.start_ms, work.start_ms)
  local stop = math.max(before.start_ms + before.duration_ms, work.start_ms + work.duration_ms)
  range.work, range.device_ms = { start_ms = start, duration_ms = stop - start }, range.device_ms + device_ms
end

--- Puts the ranges on the recording's clock, and in the place of their ids. One that is still open ends with it.
---@param collection tycho.RangeCollection
---@param recording table
function ranges.attach(collection, recording)
  local list = collection.list
  for _, spans in ipairs({ recording.operations, recording.waits, recording.blocks }) do
    for _, span in ipairs(spans) do
      span.range = list[span.range - collection.ids_before]
    end
  end
  for _, operation in ipairs(recording.operations) do
    add_work(operation.range, operation, operation.duration_ms)
  end
  for i = #list, 1, -1 do
    local range = list[i]
    range.parent, range.start_ms = list[range.parent - collection.ids_before], range.start_ms - recording.clock_ms
    range.duration_ms = range.duration_ms or (recording.wall_ms - range.start_ms)
    add_work(range.parent, range.work, range.device_ms)
  end
  recording.ranges, recording.dropped = list, recording.dropped + collection.dropped
end

return ranges
