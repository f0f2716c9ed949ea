-- What all of the hub's files need: its errors, and its C module. Requiring this fails in a restricted state.
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")

if core.restricted then
  checks.fail("unsupported", "require", "a restricted state has no tycho.hub, which uses files and the network")
end

local base = {}

---@param kind "unsupported"|"io"
---@param format string
---@param ... any
---@return any never
function base.fail(kind, format, ...)
  checks.fail(kind, "resolve", format, ...)
end

--- A `pcall` that passes Ctrl-C on.
---@param fn function
---@param ... any
---@return boolean ok, any result
function base.try(fn, ...)
  local ok, result = pcall(fn, ...)
  if not ok and interrupts.is_one(result) then
    error(result, 0)
  end
  return ok, result
end

--- Loads it on first use, so that a folder or a cached model needs neither libcurl nor OpenSSL.
---@return tycho.hub.native
function base.native()
  local loaded, module = base.try(require, "tycho.hub.native")
  if not loaded then
    base.fail("unsupported", "downloading needs tycho/hub/native.so, libcurl and libcrypto: %s",
      (tostring(module):gsub("%s+", " "):sub(1, 400)))
  end
  return module
end

--- Calls `is_done` until it is true. Each call must be short, since Ctrl-C cannot stop one that blocks in C.
---@param is_done fun(): any
function base.repeat_until(is_done)
  repeat until is_done()
end

-- Nor can it stop a compiled loop.
if jit then
  jit.off(base.repeat_until)
end

return base
