local shell = require("spec.support.shell")

-- With Lua's own pairs, the LuaJIT of Debian 12 makes about half of the visits. It needs a fresh process to do so.
local CHILD = [[
local pairs, row = require("tycho.pairs"), { 1, 2, 3, 4 }
local rows, visits = { north = row, east = row, south = row, west = row, up = row }, 0
local function leave_the_trace(...)
  for _ = 1, 100 do end
end
for _ = 1, 100000 do
  leave_the_trace()
  for _, entries in pairs(rows) do
    for _ in pairs(entries) do end
    visits = visits + 1
  end
end
print(visits)
]]

-- Whether a trace with `next` in it crashes depends on the registers that are free, so this asks whether there is one.
local RECORDING = [[
local pairs, is_recorded = PAIRS, false
jit.attach(function(_, fn) is_recorded = is_recorded or fn == next end, "record")
for _ = 1, 1000 do
  local step, source = pairs({ a = 1 })
  step(source)
end
print(is_recorded)
]]

describe("the library's pairs", function()
  it("visits every entry in nested loops that are compiled", function()
    assert.equal("500000", shell.output("luajit -e " .. shell.quote(CHILD)))
  end)

  it("keeps `next` out of compiled code", function()
    for source, is_recorded in pairs({ pairs = "true", ['require("tycho.pairs")'] = "false" }) do
      assert.equal(is_recorded, shell.output("luajit -e " .. shell.quote((RECORDING:gsub("PAIRS", source)))))
    end
  end)
end)
