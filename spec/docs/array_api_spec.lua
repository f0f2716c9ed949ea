-- docs/guide/array-api.md: it names every function of the standard, and its spellings run.
local manual = require("spec.docs.manual")
local python = require("spec.support.python")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local PAGE = "docs/guide/array-api.md"

local function list_of(cell)
  local list = {}
  for span in manual.spans(cell) do
    list[#list + 1] = span
  end
  return list
end

local function variables()
  local x = tycho.array({ { 1, 2, 3 }, { 4, 5, 6 } })
  return { tycho = tycho, select = select, x = x, y = x + 1, v = x:at(0), i = x:cast("int64") % 3, m = x:gt(2) }
end

describe("the table of the array API standard", function()
  local rows = manual.rows(PAGE)

  it("has 133 different functions, which are NumPy's too", function()
    local names, seen = {}, {}
    for _, row in ipairs(rows) do
      for _, name in ipairs(row.title == "standard" and list_of(row[1]) or {}) do
        assert.is_nil(seen[name], name)
        names[#names + 1], seen[name] = name, true
      end
    end
    assert.equal(133, #names)
    local script = table.concat({
      "import importlib.util, sys",
      "importlib.util.find_spec('numpy') or sys.exit(print('NumPy is missing') or 77)",
      "import numpy",
      "getattr(numpy, '__array_api_version__', '') >= '2024.12' or sys.exit(print('NumPy is too old') or 0)",
      "[getattr(numpy, name) for name in sys.argv[1:]]",
    }, "\n")
    local skipped = python.run(("-c %s %s"):format(shell.quote(script), table.concat(names, " ")), python.chosen)
    if skipped then
      pending(skipped)
    end
  end)

  it("gives each a spelling that runs, or a reason", function()
    for _, row in ipairs(rows) do
      local spellings = list_of(row[2])
      if #spellings == 0 then
        assert.is_truthy(row[3]:find("left out: ") or row[3]:find("above"), row[1])
      else
        assert.equal(#list_of(row[1]), #spellings, row[1])
      end
      for _, code in ipairs(spellings) do
        local chunk = assert(loadstring(("\n"):rep(row.line - 1) .. "return " .. code, "@" .. PAGE))
        assert.is_truthy(setfenv(chunk, variables())(), code)
      end
    end
  end)
end)
