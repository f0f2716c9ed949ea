local shell = require("spec.support.shell")

describe("what follows from the table of operations", function()
  for path, text in pairs(require("scripts.lib.generated")) do
    it("is up to date in " .. path, function()
      assert(shell.read(path) == text, path .. " is stale; run scripts/generate")
    end)
  end
end)
