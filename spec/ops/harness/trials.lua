-- Runs a case on random arguments, and keeps what went in and came out for reference.py to judge.
local arguments = require("spec.ops.harness.arguments")
local json = require("dkjson")
local new_draw = require("spec.ops.harness.draw")
local placed = require("spec.support.placed")

local Trials = {}
Trials.__index = Trials

local function pack(...)
  return { n = select("#", ...), ... }
end

function Trials:keep(array)
  local bytes = array:bytes()
  local entry = { dtype = array.dtype, shape = { unpack(array.shape) }, offset = self.size, nbytes = #bytes }
  self.chunks[#self.chunks + 1], self.size = bytes, self.size + #bytes
  return entry
end

function Trials:keep_all(results)
  local entries = {}
  for i = 1, #results do
    entries[i] = self:keep(results[i])
  end
  return entries
end

-- The same call with `out`: arrays with random strides, between guard bytes.
local function call_with_out(case, d, drawn, given, results)
  local guarded, arrays = {}, {}
  for i = 1, #results do
    guarded[i] = placed.new(results[i].dtype, results[i].shape, { layout = d:layout() })
    arrays[i] = guarded[i].array
  end
  local position = arguments.find_options(case, drawn) or math.max(drawn.n, #case.operands) + 1
  given[position] = given[position] or {}
  given[position].out = #arrays == 1 and arrays[1] or arrays
  case.call(unpack(given, 1, position))
  for _, each in ipairs(guarded) do
    each:fetch()
  end
  return arrays
end

function Trials:run_once(case, seed)
  local d, inputs = new_draw(seed), {}
  local drawn = pack(case.draw(d))
  local given = arguments.map(drawn, function(description)
    inputs[description] = self:keep(description.placed.array)
    inputs[description].bytes = self.chunks[#self.chunks]
    return description.placed.array
  end)
  local results = { case.call(unpack(given, 1, drawn.n)) }
  results = type(results[1]) == "table" and results[1] or results
  local runs = { self:keep_all(results) }
  runs[2] = case.out and self:keep_all(call_with_out(case, d, drawn, given, results)) or nil

  for description, entry in pairs(inputs) do
    description.placed:fetch()
    local is_target = case.writes and description == drawn[1]
    assert(is_target or description.placed.array:bytes() == entry.bytes, "an input was changed")
    entry.bytes = nil
  end
  local named = arguments.encode(arguments.by_name(case, drawn), function(description)
    return inputs[description]
  end)
  return { seed = seed, arguments = named, runs = runs }
end

function Trials:run(case, first_seed, count)
  local record = { trials = {} }
  for field in ("name numpy dtype ulps scale rules operands"):gmatch("%S+") do
    record[field] = case[field]
  end
  for seed = first_seed, first_seed + count - 1 do
    local ok, trial = pcall(self.run_once, self, case, seed)
    table.insert(record.trials, ok and trial or { seed = seed, failure = tostring(trial) })
  end
  table.insert(self.cases, record)
end

--- A line of JSON, then the arrays' bytes.
function Trials:text()
  return json.encode(self.cases) .. "\n" .. table.concat(self.chunks)
end

return function()
  return setmetatable({ cases = {}, chunks = {}, size = 0 }, Trials)
end
