-- For specs that run under busted: `assert.close`, a leak check, and a way to say that a spec needs a GPU.
-- busted may load this once for each spec file, so loading it again changes nothing.
local busted = require("busted")
local checks = require("tycho.checks")
local luassert = require("luassert")
local pairs = require("tycho.pairs")
local text = require("tycho.text")
local tycho = require("tycho")

local testing = {}

---@alias tycho.Values tycho.Array|tycho.Scalar|table

--- The dtype of the 64-bit FFI integers among the values, if there are any.
---@param values any
---@return tycho.Dtype?
local function long_dtype(values)
  if type(values) == "cdata" then
    return tostring(values):find("U") and "uint64" or "int64"
  end
  local dtype
  for _, entry in ipairs(type(values) == "table" and values or {}) do
    dtype = dtype == "uint64" and dtype or long_dtype(entry) or dtype
  end
  return dtype
end

--- Lua's values become an array beside `other`, in a dtype that holds them exactly.
---@param values tycho.Values
---@param other any
---@return any
local function to_array(values, other)
  if type(values) == "userdata" or type(values) == "nil" then
    return values
  end
  local place = { device = checks.array_class(other) and other.device }
  local floats = tycho.array(values, "float64", place) -- which also refuses what is not safe to walk
  local dtype = long_dtype(values)
  return dtype and tycho.array(values, dtype, place) or floats
end

--- With the fewest digits that tell it from every other value.
---@param value number|ffi.cdata*
---@return string
local function exact_text(value)
  if type(value) == "cdata" then
    return (tostring(value):gsub("U?LL", ""))
  end
  for digits = 15, 16 do
    local figure = ("%." .. digits .. "g"):format(value)
    if tonumber(figure) == value then
      return figure
    end
  end
  return ("%.17g"):format(value)
end

---@param result tycho.Comparison
---@param array tycho.Array
---@return string
local function explain(result, array)
  local count = 1
  for _, dim in ipairs(array.shape) do
    count = count * dim
  end
  local lines = {
    ("%s: %d of %d elements differ by more than atol = %g, rtol = %g"):format(
      result.ok and "expected the values not to be close" or "expected the values to be close",
      result.mismatches, count, result.atol, result.rtol),
  }
  if result.worst then
    local allowed = result.atol + result.rtol * math.abs(tonumber(result.worst_b) --[[@as number]])
    local within = allowed < math.huge and (" within %g"):format(allowed) or ""
    lines[2] = ("the worst is at %s: got %s, expected %s%s"):format(
      text.index(result.worst, array.shape), exact_text(result.worst_a), exact_text(result.worst_b), within)
    lines[3] = ("max_abs = %g, max_rel = %g, nans = %d, infinities = %d"):format(
      result.max_abs, result.max_rel, result.nans, result.infinities)
  end
  return table.concat(lines, "\n")
end

---@param actual tycho.Values
---@param expected tycho.Values
---@param options? tycho.CompareOptions
---@return boolean ok
---@return string explanation
local function judge(actual, expected, options)
  local array = to_array(actual, expected)
  local result = tycho.compare(array, to_array(expected, array), options)
  return result.ok, explain(result, array)
end

-- A wrong call is an error and no verdict, so that it cannot satisfy `is_not`.
luassert:register("assertion", "close", function(state, arguments, level)
  local called, verdict, explanation = pcall(tycho.scope, judge, arguments[1], arguments[2], arguments[3])
  if not called then
    -- Tycho has blamed luassert's line.
    error(tostring(verdict):match("tycho: %a+: .*") or verdict, level + 1)
  end
  local message = arguments[4] or rawget(state, "failure_message")
  state.failure_message = message and tostring(message) .. "\n" .. explanation or explanation
  arguments.n = 0 -- or luassert would format them, to no use
  return verdict
end)

--- The `pending` that ends the running spec. busted offers it only as a global of the spec file's functions.
---@return fun(reason: string)?
local function find_pending()
  local level, frame = 1, debug.getinfo(1, "f")
  while frame do
    local globals = getfenv(frame.func)
    local pending = globals ~= _G and globals.pending
    if pending then
      return pending ~= busted.pending and pending or nil
    end
    level = level + 1
    frame = debug.getinfo(level, "f")
  end
end

--- Skips the rest of the running spec if the current device is the CPU. A GPU that `TYCHO_DEVICE` asks for and
--- that is missing is an error instead.
---@param reason? string added to the report of the skip
function testing.needs_gpu(reason, ...)
  checks.no_more("needs_gpu", 1, ...)
  checks.value("needs_gpu", "the reason", type(reason) == "nil" and "" or reason, checks.string)
  local pending = find_pending() or error("tycho: argument: needs_gpu: call it as a statement inside `it`", 2)
  if tycho.device().kind == "cpu" then
    -- A tail call, so that busted reports the spec's line.
    return pending(reason and "needs a GPU: " .. reason or "needs a GPU")
  end
end

---@return table<string, integer> amounts by what they count
local function usage()
  jit.flush() -- a compiled trace keeps the closures that it calls, and so their upvalues
  collectgarbage()
  collectgarbage() -- for what the finalized objects held
  local amounts = {}
  for _, device in ipairs({ tycho.device(), tycho.device("cpu") }) do
    local own, pinned = tycho.memory.stats({ device = device }), tycho.memory.stats({ device = device, pinned = true })
    amounts[("objects on %s"):format(device)] = own.live_objects
    amounts[("bytes on %s"):format(device)] = own.in_use
    amounts[("pinned bytes on %s"):format(device)] = pinned.in_use
  end
  return amounts
end

--- Fails each spec that leaves more objects or memory alive than it found. It covers the block that calls it: a
--- `describe`, a file or, from a helper, all files.
function testing.check_leaks(...)
  checks.no_more("check_leaks", 0, ...)
  local before, started
  busted.before_each(function()
    before, started = usage(), "the spec"
  end)
  -- busted reports a failed after_each without the name or the line of its spec.
  busted.subscribe({ "test", "start" }, function(spec)
    started = ("%s:%d: '%s'"):format(spec.trace.short_src, spec.trace.currentline, spec.name)
    return nil, true -- or later subscribers are not called
  end)
  busted.after_each(function()
    local leaks = {}
    for what, amount in pairs(before and usage() or {}) do -- no `before` if the device is missing
      leaks[#leaks + 1] = amount > before[what] and ("%s went from %d to %d"):format(what, before[what], amount) or nil
    end
    if #leaks > 0 then
      table.sort(leaks)
      error(started .. " leaked: " .. table.concat(leaks, ", "), 0)
    end
  end)
end

return testing
