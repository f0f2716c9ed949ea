-- A call that meets a host without memory has its whole effect, once, or none.
local shell = require("spec.support.shell")

local HOST = os.getenv("TYCHO_BUILD_DIR") .. "/spec/misuse/misuse_host"

local function outcomes(case)
  local seen = {}
  for line in shell.output(shell.quote(HOST) .. " spec/misuse/midway.lua " .. case):gmatch("[^\n]+") do
    seen[line] = true
  end
  return seen
end

describe("when the host is out of memory", function()
  it("a foreign function that returns a state runs once or not at all", function()
    assert.same({ ["worked 2,3,4,4"] = true, ["refused 1,2,3,4"] = true }, outcomes("foreign"))
  end)

  it("a blocking copy is not refused once it has been queued", function()
    local seen = outcomes("copy")
    seen["refused 0,0,0"] = nil
    assert.same({ ["worked 0,1,2"] = true }, seen)
  end)
end)
