local shell = require("spec.support.shell")

local HOST = os.getenv("TYCHO_BUILD_DIR") .. "/spec/misuse/misuse_host"

describe("a foreign function that returns a state", function()
  it("runs once or not at all when the host is out of memory", function()
    local outcomes = {}
    for line in shell.output(shell.quote(HOST) .. " spec/misuse/one_call.lua"):gmatch("[^\n]+") do
      outcomes[line] = true
    end
    assert.same({ ["worked 2,3,4,4"] = true, ["refused 1,2,3,4"] = true }, outcomes)
  end)
end)
