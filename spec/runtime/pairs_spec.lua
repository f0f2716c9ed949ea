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

describe("the library's pairs", function()
  it("visits every entry in nested loops that are compiled", function()
    assert.equal("500000", shell.output("luajit -e " .. shell.quote(CHILD)))
  end)
end)
