-- misuse_host midway.lua CASE: fails each host allocation of a call that could be stopped after it has had an effect,
-- and prints what each attempt has left in its array.
local faults = require("faults")
local tycho = require("tycho")

--- Each returns an array, and the call that changes it with its arguments.
local cases = {}

function cases.foreign()
  local move = tycho.foreign({ name = "memmove", signature = "void*(void* to, const void* from, size_t count)" })
  local bytes = tycho.HostArray(4, "uint8"):copy_from({ 1, 2, 3, 4 })
  return bytes, move, bytes, bytes:slice(0, 1), 3
end

function cases.copy()
  local out = tycho.zeros(3, "int64")
  return out, out.copy_from, out, tycho.arange(3)
end

local function attempt(first, last, array, ...)
  local asked, ok = faults.pcall("host", first, last, ...)
  print((ok and "worked " or "refused ") .. table.concat(array:table(), ","))
  return asked >= first
end

local case = cases[...]
for _, once in ipairs({ true, false }) do
  local first = 1
  while attempt(first, once and first or 2 ^ 30, case()) do
    first = first + 1
  end
end
