-- The bounds on a template, which comes with a download and may be hostile, and the errors that name its line.
--
-- Time is counted in steps, so that the same input meets the same limit on every machine. Every loop of the
-- interpreter spends steps in proportion to its work, and the heap is measured as they pass.
local checks = require("tycho.checks")
local interrupts = require("tycho.interrupts")

local collectgarbage = collectgarbage

local MIB = 2 ^ 20
local BYTES_PER_STEP, STEPS_PER_CHECK = 16, 2 ^ 16
local MAX_DEPTH = 1000

---@class tycho.jinja.Origin
---@field call string the public call, for messages
---@field name string such as a file's path
---@field kind "io"|"argument" the kind of error that a mistake of syntax is

---@class tycho.jinja.Run
---@field origin tycho.jinja.Origin
---@field line integer
---@field depth integer
---@field steps number
---@field next_check number
---@field max_steps number
---@field max_text number
---@field max_memory number
---@field first_memory number

---@class tycho.jinja.limits
---@field run tycho.jinja.Run the one in progress
local limits = {}

---@return number bytes
local function heap_size()
  return collectgarbage("count") * 1024
end

--- Calls `fn` under limits that grow with the input.
---@param origin tycho.jinja.Origin
---@param input_size number in bytes
---@param fn function
---@return any ... what `fn` returns
function limits.apply(origin, input_size, fn)
  return interrupts.with_field(limits, "run", {
    origin = origin,
    line = 1,
    depth = 0,
    steps = 0,
    next_check = STEPS_PER_CHECK,
    max_steps = 2e7 + 16 * input_size,
    max_text = 16 * MIB + 8 * input_size,
    max_memory = 128 * MIB + 64 * input_size,
    first_memory = heap_size(),
  }, fn)
end

---@param kind "argument"|"unsupported"|"io"
---@param format string
---@param ... any
---@return any never
local function raise(kind, format, ...)
  local run = limits.run
  return checks.fail(kind, run.origin.call, "%s, line %d: %s", run.origin.name, run.line, format:format(...))
end

--- Raises for what Python would refuse while it renders.
---@param format string
---@param ... any
---@return any never
function limits.fail(format, ...)
  return raise("argument", format, ...)
end

--- Raises for a mistake of syntax.
---@param format string
---@param ... any
---@return any never
function limits.malformed(format, ...)
  return raise(limits.run.origin.kind, format, ...)
end

--- Raises for a part of Jinja or Python that is left out.
---@param format string names it
---@param ... any
---@return any never
function limits.unsupported(format, ...)
  return raise("unsupported", format .. " is not implemented", ...)
end

---@param format string what went past its limit
---@param ... any
function limits.exceeded(format, ...)
  raise("unsupported", format .. ", which is the limit", ...)
end

-- Garbage may take as much again as the limit, so that full collections stay rare.
---@param run tycho.jinja.Run
local function check(run)
  run.next_check = run.steps + STEPS_PER_CHECK
  if run.steps > run.max_steps then
    limits.exceeded("the template takes more than %d steps", run.max_steps)
  elseif heap_size() - run.first_memory > 2 * run.max_memory then
    collectgarbage()
    if heap_size() - run.first_memory > run.max_memory then
      limits.exceeded("the template holds more than %d MiB", run.max_memory / MIB)
    end
  end
end

---@param steps number
function limits.spend(steps)
  local run = limits.run
  run.steps = run.steps + steps
  if run.steps > run.next_check then
    check(run)
  end
end

--- Spends the steps for copying or searching that many bytes.
---@param size number
function limits.spend_bytes(size)
  limits.spend(1 + size / BYTES_PER_STEP)
end

--- Raises if a string may not have that many bytes.
---@param size number
function limits.check_text(size)
  if size > limits.run.max_text then
    limits.exceeded("the template makes a text of more than %d bytes", limits.run.max_text)
  end
end

--- Spends a step, and calls `fn` one level deeper. All recursion goes through here.
---@param fn function
---@param a any
---@param b any
---@param c any
---@return any
function limits.nested(fn, a, b, c)
  local run = limits.run
  run.depth = run.depth + 1
  if run.depth > MAX_DEPTH then
    limits.exceeded("the template nests more than %d levels deep", MAX_DEPTH)
  end
  limits.spend(1)
  local result = fn(a, b, c)
  run.depth = run.depth - 1
  return result
end

return limits
