-- lua/tycho/meta, which describes to editors the part of the API that is written in C, against the live API.
local core = require("tycho.core")
local manual = require("spec.docs.manual")
local owners = require("spec.docs.owners")

-- The set of annotated names, then that of their owners.
local function annotated()
  local names, known = {}, {}
  for _, path in ipairs(manual.files("lua/tycho/meta/*.lua")) do
    local class, variables = nil, {}
    for line in io.lines(path) do
      class = line:match("^%-%-%-@class tycho%.([%w.]+)") or class
      local variable = line:match("^local ([%w_]+) = {}")
      if variable then
        variables[variable] = class
      end
      local holder, member = line:gsub("^function ", ""):match("^([%w_]+)[.:]([%w_]+) ?[(=]")
      local field = line:match("^%-%-%-@field ([%w_]+)")
      local owner = owners.of_class(field and class or variables[holder])
      if owner then
        known[owner], names[owner .. "." .. (field or member)] = true, true
      end
    end
  end
  names["tycho.memory"] = nil
  return names, known
end

describe("the annotations", function()
  it("have every name that is written in C, under its class", function()
    local names, known = annotated()
    local expected = {}
    for name in pairs(owners.names()) do
      local owner, member = name:match("^(.*)%.(.*)$")
      expected[name] = known[owner] and (owner ~= "tycho" or core.api[member]) and true or nil
    end
    assert.is_true(expected["tycho.add"] and expected["stream.ptr"])
    assert.same({}, manual.lacking(expected, names))
  end)

  it("have nothing that is gone", function()
    assert.same({}, manual.lacking((annotated()), owners.names()))
  end)
end)
