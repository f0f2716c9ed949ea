-- a[:, ia, :] = b[:, ib, :] is one kernel on one stream. The host and the other streams go on meanwhile.
--   scripts/run examples/indexed_copy.lua
local tycho = require("tycho")

local LENGTH, REPEATS = 200, 30
local shape = { tycho.device().kind == "cuda" and 128 or 2, LENGTH, 4096 }

local a, b = tycho.zeros(shape, "float16"), tycho.DeviceArray(shape, "float16")
for row = 0, LENGTH - 1 do
  b:select(1, row):fill(row)
end

-- The even rows of `a` get the last rows of `b`. An Index is checked and uploaded once, and not by each call.
local targets, sources = {}, {}
for i = 0, LENGTH / 2 - 1 do
  targets[i + 1], sources[i + 1] = 2 * i, LENGTH - 1 - i
end
local copying, other = tycho.Stream(), tycho.Stream({ priority = -1 })
local options = { axis = 1, dst_index = tycho.Index(targets), src_index = tycho.Index(sources), stream = copying }

--- Reads `b` on the other stream. The copies only read it too, so this need not wait for them.
---@return table
local function peek()
  return b:select(0, 0):select(1, 0):take({ 3, 1, 4 }, { stream = other }):table(other) --[[@as table]]
end

-- Loading a kernel can stall the whole GPU, so both run once beforehand.
a:copy_indexed(b, options)
peek()
copying:synchronize()

for _ = 1, REPEATS do
  a:copy_indexed(b, options)
end
print(("the host is back; the copies are still running: %s"):format(not copying:query()))
local peeked = table.concat(peek(), " ")
print(("the other stream read %s; the copies are still running: %s"):format(peeked, not copying:query()))

-- Reading `a` does depend on the copies, so Tycho makes it wait.
print("a[0, 0:6, 0] = " .. table.concat(a:select(0, 0):select(1, 0):slice(0, 0, 6):table(), " "))
