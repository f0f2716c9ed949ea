-- A profile's streams: their names, how long they were busy, and how much of that they shared.
local ipairs, math, table = ipairs, math, table

---@class tycho.ProfiledStream
---@field name string unlike that of any other in the profile
---@field device tycho.Device
---@field busy_ms number

--- Lists the streams as they first appear, and tells those of one name apart.
---@param profile tycho.Profile
local function list_streams(profile)
  local streams, taken, repeats, unnamed = {}, {}, {}, 0
  local function add(stream)
    if not stream or stream.busy_ms then
      return
    end
    unnamed = unnamed + (stream.name and 0 or 1)
    local name = stream.name or ("stream %d"):format(unnamed)
    stream.name = name
    while taken[stream.name] do
      repeats[name] = (repeats[name] or 1) + 1
      stream.name = ("%s #%d"):format(name, repeats[name])
    end
    streams[#streams + 1], taken[stream.name], stream.busy_ms = stream, true, 0
  end
  ---@type table[][]
  local lists = { profile.operations, profile.waits, profile.blocks }
  for _, spans in ipairs(lists) do
    for _, span in ipairs(spans) do
      add(span.stream)
      add(span.awaited_stream)
    end
  end
  profile.streams = streams
end

--- Sweeps over the starts and ends of the operations. Those of a stream can nest, through a foreign function.
---@param profile tycho.Profile
local function measure_overlap(profile)
  local times, ends_at, busy_ms, shared_ms = {}, {}, 0, 0
  for _, operation in ipairs(profile.operations) do
    local stream, stop = operation.stream, operation.start_ms + operation.duration_ms
    local start = math.max(operation.start_ms, ends_at[stream] or operation.start_ms)
    if stop > start then
      stream.busy_ms, ends_at[stream] = stream.busy_ms + stop - start, stop
      times[#times + 1], times[#times + 2] = { start, 1 }, { stop, -1 }
    end
  end
  table.sort(times, function(a, b)
    return a[1] < b[1]
  end)
  local active = 0
  for i = 1, #times - 1 do
    active = active + times[i][2]
    local length = times[i + 1][1] - times[i][1]
    busy_ms, shared_ms = busy_ms + (active > 0 and length or 0), shared_ms + (active > 1 and length or 0)
  end
  profile.busy_ms, profile.overlap = busy_ms, busy_ms > 0 and shared_ms / busy_ms or 0
end

--- Sets `streams`, `busy_ms` and `overlap`.
---@param profile tycho.Profile
local function survey(profile)
  list_streams(profile)
  measure_overlap(profile)
end

return survey
