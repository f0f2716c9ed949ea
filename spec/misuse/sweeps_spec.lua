-- TYCHO_TEST_MISUSE=full leaves nothing out of the sweeps. TYCHO_TEST_CALLS is a pattern for the names to sweep, and
-- has each call printed before it is made.
local shell = require("spec.support.shell")

local HOST = os.getenv("TYCHO_BUILD_DIR") .. "/spec/misuse/misuse_host"
local EXTENT, PATTERN = os.getenv("TYCHO_TEST_MISUSE") or "quick", os.getenv("TYCHO_TEST_CALLS")

-- Each sweep is several specs, so that they can run at the same time.
local PARTS = 4

--- Runs a part of a sweep in a process of its own, which must meet each of those cases.
local function sweep(name, part, cases)
  local folder = shell.new_folder()
  local command = "HF_HUB_OFFLINE=1 HF_HUB_CACHE=%s %s spec/misuse/run.lua %s %s %s %d/%d %s"
  local output, status = shell.run(command:format(shell.quote(folder), shell.quote(HOST), name,
    shell.quote(folder .. "/work"), shell.quote(EXTENT), part, PARTS, PATTERN and shell.quote(PATTERN) or ""))
  shell.remove_folder(folder)
  local faults = {}
  for line in output:gmatch("FAULT [^\n]*") do
    faults[#faults + 1] = #faults < 40 and line or nil
  end
  local report = "%s\nit exited with status %d after:\n%s"
  assert(status == 0, report:format(table.concat(faults, "\n"), status, output:sub(-8000)))
  for _, case in ipairs(PATTERN and {} or cases) do
    assert.matches("\n" .. case .. ": %d+\n", output)
  end
end

describe("every public name", function()
  it("has a valid call for the sweeps to start from", function()
    local names, missing = require("spec.misuse.names"), {}
    for name in pairs(names) do
      missing[name] = true
    end
    for _, entry in ipairs(require("spec.misuse.calls")) do
      assert.is_not_nil(names[entry.name], entry.name)
      missing[entry.name] = nil
    end
    assert.same({}, missing)
  end)

  for part = 1, PARTS do
    describe(("in part %d of %d"):format(part, PARTS), function()
      it("takes wrong arguments, or refuses them and changes nothing", function()
        sweep("arguments", part, { "worked", "refused" })
      end)

      it("outlasts a failure of each allocation, or reports it and changes nothing", function()
        sweep("allocations", part, { "host", "driver", "lua", "limit" })
      end)

      it("outlasts a finalizer that meddles with its arguments", function()
        sweep("finalizers", part, { "meddled" })
      end)
    end)
  end
end)

describe("a new process", function()
  it("outlasts a failure of each of its first allocations", function()
    local command = "TYCHO_DEVICE=cpu CUDA_VISIBLE_DEVICES= %s spec/misuse/first_use.lua %d %d"
    for _, once in ipairs({ true, false }) do
      local first = 1
      while tonumber(shell.output(command:format(shell.quote(HOST), first, once and first or 2 ^ 30))) >= first do
        first = first + (EXTENT == "full" and 1 or 1 + math.floor(first / 8))
      end
      assert.is_true(first > 20)
    end
  end)
end)

describe("tycho.busted", function()
  local testing = require("tycho.busted")
  local values, world = require("spec.misuse.values"), require("spec.misuse.world")

  it("gives a verdict or an error for any argument of assert.close", function()
    for position = 1, 3 do
      for _, value in ipairs(values) do
        local w = world.new()
        local arguments = { w.x, w.x, {} }
        arguments[position] = value.get(w)
        local ok, problem = pcall(assert.close, unpack(arguments, 1, 3))
        problem = ok or type(problem) == "table" and problem.message or problem
        assert(ok or problem:find("tycho: %l+: ") or problem:find("expected the values to be close"),
          ("%d = %s: %s"):format(position, value.label, tostring(problem)))
        world.close(w)
      end
    end
  end)

  it("refuses wrong arguments of its other functions", function()
    local function problem_of(fn, ...)
      return tostring(select(2, pcall(fn, ...)))
    end
    for _, value in ipairs(values) do
      local w = world.new()
      local given = value.get(w)
      if type(given) ~= "nil" then
        assert.matches("tycho: argument: ", problem_of(testing.check_leaks, given))
        assert.matches("tycho: argument: ", problem_of(testing.needs_gpu, "a reason", given))
      end
      if type(given) ~= "nil" and type(given) ~= "string" then
        assert.matches("tycho: argument: ", problem_of(testing.needs_gpu, given))
      end
      world.close(w)
    end
    local functions = {}
    for name in pairs(testing) do
      functions[name] = true
    end
    assert.same({ check_leaks = true, needs_gpu = true }, functions)
  end)
end)
