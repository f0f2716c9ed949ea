local callee = require("spec.extend.callee")
local needs_gpu = require("tycho.busted").needs_gpu
local tycho = require("tycho")

describe("a profile of a foreign function without a stream parameter", function()
  it("shows the waits that tie the call's stream to the legacy one as inserted", function()
    needs_gpu()
    local stream, x = tycho.Stream(), tycho.zeros(4)
    local profile = tycho.profile(function()
      callee.is_null(x, { stream = stream })
    end)
    assert.is_true(#profile.waits > 0)
    for _, wait in ipairs(profile.waits) do
      assert.is_true(wait.inserted)
    end
  end)
end)
