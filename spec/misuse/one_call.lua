-- misuse_host one_call.lua: fails each allocation of a foreign call that returns a state. The function must then have
-- run once if the call worked, and not at all if it was refused.
local faults = require("faults")
local tycho = require("tycho")

local move = tycho.foreign({ name = "memmove", signature = "void*(void* to, const void* from, size_t count)" })

for _, once in ipairs({ true, false }) do
  local first, asked = 0, 0
  while asked >= first do
    first = first + 1
    local bytes = tycho.HostArray(4, "uint8"):copy_from({ 1, 2, 3, 4 })
    local tail, ok = bytes:slice(0, 1), nil
    asked, ok = faults.pcall("host", first, once and first or 2 ^ 30, move, bytes, tail, 3)
    print((ok and "worked " or "refused ") .. table.concat(bytes:table(), ","))
  end
end
