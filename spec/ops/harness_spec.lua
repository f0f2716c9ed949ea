-- Every operation against NumPy, on seeded random shapes, strides, dtypes, and empty and non-finite inputs.
-- TYCHO_TEST_TRIALS is the number of calls for each, and TYCHO_TEST_SEED the first one's seed.
local cases = require("spec.ops.cases")
local new_trials = require("spec.ops.harness.trials")
local python = require("spec.support.python")
local shell = require("spec.support.shell")

local TRIALS, SEED = tonumber(os.getenv("TYCHO_TEST_TRIALS")) or 40, tonumber(os.getenv("TYCHO_TEST_SEED")) or 1
local CASES_PER_PROCESS = 6

local function judge(list)
  local trials, path = new_trials(), os.tmpname()
  for _, case in ipairs(list) do
    trials:run(case, SEED, TRIALS)
  end
  shell.write(path, trials:text())
  local ok, outcome = pcall(python.run, "spec/ops/harness/reference.py " .. shell.quote(path), python.chosen)
  os.remove(path)
  return ok, outcome
end

describe("against NumPy", function()
  for first = 1, #cases, CASES_PER_PROCESS do
    local list, names = { unpack(cases, first, math.min(first + CASES_PER_PROCESS - 1, #cases)) }, {}
    for i, case in ipairs(list) do
      names[i] = case.name
    end
    it(table.concat(names, " "), function()
      local ok, outcome = judge(list)
      assert(ok, outcome)
      if outcome then
        pending(outcome)
      end
    end)
  end
end)

describe("the harness", function()
  it("has a case for every operation of the table", function()
    local missing = {}
    for _, row in ipairs(require("scripts.lib.operations")) do
      missing[row.name] = true
    end
    for _, case in ipairs(cases) do
      missing[case.name] = nil
    end
    assert.same({}, missing)
  end)

  local function altered(call)
    for _, case in ipairs(cases) do
      if case.name == "exp" then
        return setmetatable({ call = call }, { __index = case })
      end
    end
  end

  for fault, call in pairs({
    ["differ; at"] = function(x, options) return x:expm1(options) end,
    ["got float64"] = function(x, options) return x:exp():cast("float64", options) end,
    ["an input was changed"] = function(x, options) return x:exp(options), nil, x:fill(1) and nil end,
    ["written outside the array"] = function(x, options)
      local out = options and options.out
      if out and out.nbytes > 0 then
        require("tycho").DeviceView(out.ptr + out.nbytes, 1, "uint8", { writable = true }):fill(0)
        out.device:synchronize()
      end
      return x:exp(options)
    end,
  }) do
    it("reports: " .. fault, function()
      local ok, outcome = judge({ altered(call) })
      if ok and outcome then
        return pending(outcome)
      end
      assert.matches(fault, tostring(outcome), 1, true)
    end)
  end
end)
