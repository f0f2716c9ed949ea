-- Specs of one's own, with tycho.busted. docs/guide/testing.md says how to run them.
-- luacheck: std +busted
---@diagnostic disable: undefined-global, undefined-field
local testing = require("tycho.busted")
local tycho = require("tycho")

testing.check_leaks()

describe("softmax", function()
  it("gives known probabilities", function()
    local scores = tycho.array({ { 0, math.log(3) }, { 5, 5 } })
    assert.close(scores:softmax(), { { 0.25, 0.75 }, { 0.5, 0.5 } })
    assert.close(scores:softmax():sum({ axis = -1 }), 1)
  end)

  it("keeps three digits in float16", function()
    local scores = tycho.randn({ 8, 100 }, "float16", { seed = 1 })
    local exact = scores:cast("float64"):softmax()
    assert.close(scores:softmax(), exact, { atol = 1e-7, rtol = 1e-3 })
    assert.is_not.close(scores:softmax(), exact)
  end)

  it("gives the CPU's answer on a GPU", function()
    testing.needs_gpu()
    local scores = tycho.randn({ 8, 100 }, "float32", { seed = 1 })
    assert.close(scores:softmax():to("cpu"), scores:to("cpu"):softmax())
  end)
end)
