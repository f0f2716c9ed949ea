-- TYCHO_TEST_STEPS and TYCHO_TEST_SEED choose one longer program in place of the usual ones.
local child = require("spec.support.child")
local run_program = require("spec.streams.program.init")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local chosen_seed, chosen_steps = tonumber(os.getenv("TYCHO_TEST_SEED")), tonumber(os.getenv("TYCHO_TEST_STEPS"))
local STEPS = chosen_steps or 3000
local SEEDS = (chosen_seed or chosen_steps) and { chosen_seed or 1 } or { 1, 2, 3, 4 }

-- The bytes that the pools hold once they are trimmed. Unlike the check after each spec, this sees dead storage.
local function held()
  jit.flush()
  collectgarbage()
  collectgarbage()
  tycho.device():synchronize()
  local bytes = {}
  for i, pinned in ipairs({ false, true }) do
    tycho.memory.trim({ pinned = pinned })
    local stats = tycho.memory.stats({ pinned = pinned })
    bytes[i] = stats.in_use + stats.cached
  end
  return bytes
end

describe("a random program over several streams and coroutines", function()
  for _, seed in ipairs(SEEDS) do
    it(("of %d steps from seed %d agrees with a sequential model, and leaks nothing"):format(STEPS, seed), function()
      local before = held()
      assert.is_true(run_program(seed, STEPS) > STEPS / 5)
      assert.same(before, held())
    end)
  end

  it("differs from the model once the automatic waits are taken out", function()
    if stall.sanitized then
      pending("the sanitizer runs one kernel at a time")
    end
    local source = [[
      if os.getenv("DROP") == "yes" then
        require("tycho_probe").drop_waits(require("tycho").device())
      end
      print(pcall(require("spec.streams.program.init"), 1, 3000, true))
    ]]
    assert.matches("^true\t", child.output(source, { DROP = "no" }))
    assert.matches("^false\tseed 1, step %d+: an array differs from the model", (child.run(source, { DROP = "yes" })))
  end)
end)
