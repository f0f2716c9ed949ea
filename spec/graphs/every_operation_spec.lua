-- Every operation under `compile`, with the arguments that the harness draws for it. It runs on other memory than
-- it was recorded with, so this finds an address that src/graph/task.c does not list.
local arguments = require("spec.ops.harness.arguments")
local cases = require("spec.ops.cases")
local expect = require("spec.support.expect")
local new_draw = require("spec.ops.harness.draw")
local tycho = require("tycho")

local TRIALS = tonumber(os.getenv("TYCHO_TEST_TRIALS")) or (tycho.device().kind == "cpu" and 4 or 1)

local function pack(...)
  return { n = select("#", ...), ... }
end

local function bytes_of(call, case, seed)
  local drawn, arrays = pack(case.draw(new_draw(seed))), {}
  local given = arguments.map(drawn, function(description)
    arrays[#arrays + 1] = description.placed.array
    return description.placed.array
  end)
  local results, list = { call(unpack(given, 1, drawn.n)) }, {}
  for i, array in ipairs(type(results[1]) == "table" and results[1] or results) do
    list[i] = { array.dtype, { unpack(array.shape) }, array:bytes() }
  end
  list.target = case.writes and given[1]:bytes()
  return list
end

-- A result whose size depends on values cannot be recorded.
local function is_refusal(problem)
  return problem:find(": counting the %a+ elements cannot be captured") or problem:find("repeat_interleave: reading")
end

describe("a compiled operation", function()
  it("gives the bits of the plain one", function()
    local names, by_name = {}, {}
    for i, case in ipairs(cases) do
      names[i] = ("%s %d"):format(case.name, i)
      by_name[names[i]] = case
    end
    finally(function()
      collectgarbage("restart")
    end)
    expect.sweep({ name = names }, function(choice)
      -- LuaJIT finishes a collection that is near its end even after "stop". A recording that this meets is not kept.
      collectgarbage()
      collectgarbage("stop")
      local case = by_name[choice.name]
      local recordings = 0
      local function call(...)
        recordings = recordings + 1
        return case.call(...)
      end
      tycho.with(tycho.compile(call), function(compiled)
        for seed = 1, TRIALS do
          local ok, actual = pcall(bytes_of, compiled, case, seed)
          assert(ok or is_refusal(actual), actual)
          if ok then
            local expected, before = bytes_of(case.call, case, seed), recordings
            assert(pcall(assert.same, { expected, expected }, { actual, bytes_of(compiled, case, seed) }), seed)
            -- This case gives randint no seed, so each call draws one.
            assert(recordings == before or case.name == "randint", "recorded again for seed " .. seed)
          end
        end
      end)
    end)
  end)
end)
