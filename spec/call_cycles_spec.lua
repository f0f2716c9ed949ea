-- No C files of the library call each other in a circle, so each folder can be read from the bottom up.
-- The symbols of the build's objects show who calls whom, so the CUDA backend is checked in a build that has it.
local shell = require("spec.support.shell")

-- `{ [source] = { [source that defines something it uses] = true } }`, for the objects of one library.
local function calls_of(listing)
  local defined, used, calls = {}, {}, {}
  for source, symbol, kind in listing:gmatch("%.dir/(src/%S+)%.o: (%S+) (%u)") do
    calls[source] = calls[source] or {}
    if kind == "U" then
      table.insert(used, { source, symbol })
    elseif kind == "T" then
      defined[symbol] = source
    end
  end
  for _, use in ipairs(used) do
    local source, callee = use[1], defined[use[2]]
    if callee then
      calls[source][callee] = true
    end
  end
  return calls
end

local function reaches(calls, goal, source, seen)
  for callee in pairs(seen[source] and {} or calls[source]) do
    seen[source] = true
    if callee == goal or reaches(calls, goal, callee, seen) then
      return true
    end
  end
  return false
end

local function on_a_cycle(calls)
  local sources = {}
  for source in pairs(calls) do
    sources[#sources + 1] = reaches(calls, source, source, {}) and source or nil
  end
  table.sort(sources)
  return sources
end

-- Leaves out the objects of files that have since been moved or deleted.
local function symbols_of_build()
  local objects = {}
  local command = "find %s/CMakeFiles -path '*/tycho*.dir/src/*.c.o'"
  for object in shell.output(command:format(shell.quote(os.getenv("TYCHO_BUILD_DIR")))):gmatch("[^\n]+") do
    local source = io.open(object:match("%.dir/(src/.*)%.o$"))
    objects[#objects + 1] = source and source:close() and shell.quote(object) or nil
  end
  return shell.output("nm --print-file-name --portability --extern-only " .. table.concat(objects, " "))
end

describe("the calls among the library's files", function()
  it("form no cycle", function()
    local calls = calls_of(symbols_of_build())
    assert.is_true(calls["src/core/submit.c"]["src/core/uses.c"])
    assert.same({}, on_a_cycle(calls))
  end)

  it("would be refused with one", function()
    local listing = [[
      t.dir/src/a.c.o: a T 0 1
      t.dir/src/a.c.o: b U
      t.dir/src/b.c.o: b T 0 1
      t.dir/src/b.c.o: a U
      t.dir/src/c.c.o: a U]]
    assert.same({ "src/a.c", "src/b.c" }, on_a_cycle(calls_of(listing)))
  end)
end)
