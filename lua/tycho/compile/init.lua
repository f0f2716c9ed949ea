-- `compile`: the cache of a function's recordings. src/bind/compile.c looks into it, and calls `record` on a miss.
local checks = require("tycho.checks")
local core = require("tycho.core")
local recording = require("tycho.compile.recording")
local scopes = require("tycho.scopes")
local values = require("tycho.compile.values")

local ipairs, select, unpack = ipairs, select, unpack

-- The fields of a CompiledFunction, and of a recording.
local RECORDINGS, FN, STEPS, KERNELS, LISTING = 1, 3, 4, 5, 6
local PROGRAM, BUILD = 1, 3

local MOST_RECORDINGS = 64

--- Puts a recording first, and drops those that are out of date or were used longest ago.
---@param fields table
---@param latest tycho.Recording
local function remember(fields, latest)
  local list = { latest }
  for _, older in ipairs(fields[RECORDINGS]) do
    if #list < MOST_RECORDINGS and core.program_is_reusable(older[PROGRAM]) then
      list[#list + 1] = older
    else
      core.free_program(older[PROGRAM])
    end
  end
  fields[RECORDINGS] = list
end

---@param used tycho.Recording
---@param is_kept boolean
---@param ... tycho.Array
---@return any ...
local function finish(used, is_kept, ...)
  if not is_kept then
    core.free_program(used[PROGRAM])
  end
  if used[BUILD] then
    return used[BUILD](...)
  end
  return ...
end

--- A recording serves only its own call if the next would differ, or if the function writes to memory that it has both
--- as an argument and as an upvalue. That takes a second run of its Lua code, which must do the same as the first.
---@param fields table
---@param key string
---@param ... any
---@return any ...
local function record(fields, key, ...)
  local fn, arguments = fields[FN], { n = select("#", ...), ... }
  local parts = values.take_apart(arguments)
  local inputs, before = parts.arrays, values.snapshot(parts.plain_tables)
  local latest = recording.new(fn, arguments, parts, inputs, key)
  local is_kept = core.program_accepts(latest[PROGRAM], unpack(inputs))
  if not is_kept then
    local can_repeat = values.is_unchanged(before) and core.program_is_reusable(latest[PROGRAM])
    core.free_program(latest[PROGRAM])
    if not can_repeat then
      checks.fail(
        "unsupported",
        "compile",
        "the function writes to an array that it has both as an argument and through an upvalue; %s",
        "reach it in one way only"
      )
    end
    inputs = {}
    latest = recording.new(fn, arguments, parts, inputs, key)
  end
  fields[STEPS], fields[KERNELS], fields[LISTING] = core.program_info(latest[PROGRAM])
  is_kept = is_kept and fields[RECORDINGS] and values.is_unchanged(before) and core.program_is_reusable(latest[PROGRAM])
  if is_kept then
    remember(fields, latest)
  end
  return finish(latest, is_kept, core.run_program(latest[PROGRAM], unpack(inputs)))
end

--- A function with the same results as `fn`, bit for bit, which runs its work as fused kernels.
---@param fn function
---@return tycho.CompiledFunction
local function compile(fn, ...)
  checks.no_more("compile", 1, ...)
  scopes.check_callable("compile", fn)
  return core.compiled_function({ {}, record, fn, 0, 0, "" })
end

return compile
