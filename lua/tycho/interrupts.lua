-- Cleaning up in a way that Ctrl-C cannot skip.
--
-- `luajit` turns Ctrl-C into one error, which a hook raises between any two instructions. Most often that is the first
-- one after a call into C, and so after `pcall(fn)` if `fn` ends with such a call. These functions therefore clean up
-- inside the `pcall`, and again if it fails.
local error, pcall, type = error, pcall, type

local interrupts = {}

--- Whether an error is that of Ctrl-C, which must be passed on as it is.
---@param problem any
---@return boolean
function interrupts.is_one(problem)
  return type(problem) == "string" and problem:find("interrupted!$") ~= nil
end

---@param ... any
---@return any ...
local function pass(...)
  return ...
end

---@param fn function
---@param ... any
---@return any ...
local function call_and_stay(fn, ...)
  return pass(fn(...))
end

--- A `pcall` that also catches an interrupt of the last call in `fn`. It leaves a gap of a few instructions, so it is
--- for a cleanup that must not run twice, and whose loss does little harm.
---@param fn function
---@param ... any
---@return boolean ok, any ...
function interrupts.pcall(fn, ...)
  return pcall(call_and_stay, fn, ...)
end

---@param holder table
---@param key any
---@param value any
---@param ... any
---@return any ...
local function set_and_pass(holder, key, value, ...)
  holder[key] = value
  return ...
end

---@param holder table
---@param key any
---@param before any
---@param value any
---@param fn function
---@param ... any
---@return any ...
local function call_with_field(holder, key, before, value, fn, ...)
  holder[key] = value
  return set_and_pass(holder, key, before, fn(...))
end

---@param holder table
---@param key any
---@param before any
---@param ok boolean
---@param ... any
---@return any ...
local function restore_if_failed(holder, key, before, ok, ...)
  if not ok then
    holder[key] = before
    error((...), 0)
  end
  return ...
end

--- Calls `fn` while `holder[key]` is `value`. It makes no garbage.
---@param holder table
---@param key any
---@param value any
---@param fn function
---@param ... any passed to `fn`
---@return any ... what `fn` returns
function interrupts.with_field(holder, key, value, fn, ...)
  local before = holder[key]
  return restore_if_failed(holder, key, before, pcall(call_with_field, holder, key, before, value, fn, ...))
end

--- Calls `fn`, and then `clean_up` whatever happens.
---@param fn function
---@param clean_up function may run twice
function interrupts.finally(fn, clean_up)
  local ok, problem = pcall(function()
    fn()
    clean_up()
  end)
  if not ok then
    clean_up()
    error(problem, 0)
  end
end

--- Makes a change of several steps. Once it has begun, an interrupt is raised only after the last.
---@param steps function[] each may run twice in a row
function interrupts.complete(steps)
  local done = 0
  local function go_on()
    while done < #steps do
      steps[done + 1]()
      done = done + 1
    end
  end
  interrupts.finally(go_on, go_on)
end

return interrupts
