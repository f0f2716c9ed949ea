-- A profile's summary, trace and picture. Other programs' parsers read the last two.
local expect = require("spec.support.expect")
local files = require("spec.io.files")
local host = require("tycho_host")
local json = require("dkjson")
local python = require("spec.support.python")
local shell = require("spec.support.shell")
local tycho = require("tycho")

-- Each name, and the text that must come of it.
local NAMES = {
  ['</text><script>alert("1")</script> & ]]> %s \\'] = true,
  ["größe 層 😀"] = true,
  ["line\nbreak\27[0m"] = "line?break?[0m",
  ["caf\233"] = "caf?",
  ["\239\191\191"] = "?",
}

-- A real profile, with round times put in: two uploads, a product that waits for the first, and a fill.
local function staged(name)
  local profile = tycho.profile(function() end)
  local a, b = { name = name or "a", device = "cuda:0" }, { name = "b", device = "cuda:0" }
  local range = { name = name or "step", start_ms = 0, duration_ms = 9, device_ms = 8 }
  range.work = { start_ms = 0, duration_ms = 6 }
  local function operation(title, stream, start_ms, duration_ms, dtype)
    local span = { name = title, stream = stream, start_ms = start_ms, duration_ms = duration_ms, range = range }
    span.inputs, span.outputs = { { dtype = "float32", shape = { 2, 3 } } }, { { dtype = dtype, shape = {} } }
    span.source = name or "s.lua:7"
    return span
  end
  local upload = operation("upload", a, 0, 1, "float32")
  profile.operations = {
    upload,
    operation(name or "matmul", b, 1, 4, "bool"),
    operation("upload", a, 1, 1.5, "float32"),
    operation("fill", b, 5, 0.0015, "float32"),
  }
  profile.waits = {
    { stream = b, start_ms = 0, duration_ms = 1, inserted = true, awaited = upload, awaited_stream = a },
  }
  profile.blocks = { { call = name or "item", reason = "wait", start_ms = 2, duration_ms = 8, source = "s.lua:9" } }
  profile.ranges, profile.streams = { range }, { a, b }
  profile.wall_ms, profile.busy_ms, profile.overlap, profile.blocked_ms = 10, 5, 0.3, 8
  return profile
end

-- The complete events, with the names of their processes and threads.
local function events_of(text)
  local names, events = {}, {}
  for _, event in ipairs(assert(json.decode(text)).traceEvents) do
    if event.ph == "M" then
      names[event.name == "process_name" and event.pid or event.pid .. "/" .. event.tid] = event.args.name
    else
      local row = names[event.pid] .. "/" .. names[event.pid .. "/" .. event.tid]
      events[#events + 1] = { event.ph, row, event.name, event.ts, event.dur, event.args }
    end
  end
  return events
end

-- nil where there is no Python.
local function elements_of(profile)
  local picture, parsed = files.scratch("p.svg"), files.scratch("parsed.json")
  profile:save(picture)
  local missing = python.run(("spec/tools/read_svg.py %s %s"):format(shell.quote(picture), shell.quote(parsed)))
  return not missing and json.decode(files.read(parsed)) or nil
end

describe("a profile's summary", function()
  it("adds up like spans, with the longest first", function()
    assert.equal([[
10.0 ms in all: streams were busy for 5.00 ms, and overlapped for 30% of that; the host was blocked for 8.00 ms

 device  count  operation  stream  arrays                     source
4.00 ms      1  matmul     b       float32 {2, 3} -> bool {}  s.lua:7
2.50 ms      2  upload     a       float32 {2, 3} -> {}       s.lua:7
1.50 us      1  fill       b       float32 {2, 3} -> {}       s.lua:7

 waited  count  kind           stream  for          source
1.00 ms      1  inserted wait  b       upload on a

blocked  count  call  for          source
8.00 ms      1  item  queued work  s.lua:9

 device     host  count  range
8.00 ms  9.00 ms      1  step]], tostring(staged()))
  end)

  it("counts the time of a recursive range once", function()
    local profile = staged()
    local outer = profile.ranges[1]
    local other = { name = "other", duration_ms = 3, device_ms = 2, parent = outer }
    profile.ranges = { outer, other, { name = "step", duration_ms = 1, device_ms = 1, parent = other } }
    assert.matches("\n8.00 ms  9.00 ms      2  step\n2.00 ms  3.00 ms      1  other$", tostring(profile))
  end)

  it("says what it leaves out", function()
    local profile = tycho.profile(function()
      for i = 1, 250002 do
        tycho.range("range " .. i % 20, rawequal, 1, 1)
      end
    end)
    assert.equal(250000, #profile.ranges)
    assert.matches("incomplete: the last 2 spans were past the limit.*\nand 5 more$", tostring(profile))
  end)
end)

describe("a profile's trace", function()
  it("has each span on its row, in microseconds", function()
    local function args(arrays)
      return { arrays = "float32 {2, 3} -> " .. arrays, source = "s.lua:7", range = "step" }
    end
    assert.same({
      { "X", "host/ranges", "step", 0, 9000, { device = "8.00 ms" } },
      { "X", "host/ranges' work", "step", 0, 6000, { device = "8.00 ms" } },
      { "X", "host/blocked", "item", 2000, 8000, { call = "item", source = "s.lua:9", ["for"] = "queued work" } },
      { "X", "cuda:0/a", "upload", 0, 1000, args("{}") },
      { "X", "cuda:0/b", "matmul", 1000, 4000, args("bool {}") },
      { "X", "cuda:0/a", "upload", 1000, 1500, args("{}") },
      { "X", "cuda:0/b", "fill", 5000, 1.5, args("{}") },
      { "X", "cuda:0/b", "inserted wait", 0, 1000, { ["for"] = "upload on a" } },
    }, events_of(staged():trace()))
    assert.same({}, events_of(tycho.profile(function() end):trace()))
  end)

  it("gives ranges that overlap or nest rows of their own", function()
    local profile = staged()
    local function range(start_ms, duration_ms, outer)
      return { name = "r", start_ms = start_ms, duration_ms = duration_ms, device_ms = 0, parent = outer }
    end
    local first = range(0, 4)
    profile.ranges = { first, range(1, 1, first), range(1.5, 5), range(3, 1, first), range(4, 1) }
    local rows = require("spec.tools.profiles").column({ unpack(events_of(profile:trace()), 1, 5) }, 2)
    assert.same({ "host/ranges", "host/ranges", "host/ranges 2", "host/ranges 2", "host/ranges 3" }, rows)
  end)

  it("keeps users' names as text", function()
    for name, shown in pairs(NAMES) do
      shown = shown == true and name or shown
      local events = events_of(staged(name):trace())
      assert.same({ shown, shown, shown }, { events[1][3], events[5][3], events[5][6].source })
      assert.equal("cuda:0/" .. shown, events[4][2])
      assert.matches("  " .. shown, tostring(staged(name)), 1, true)
    end
  end)
end)

describe("a profile's picture", function()
  after_each(files.clean_up)

  it("draws each span where the axis puts its times, on its stream's row", function()
    local elements = elements_of(staged())
    if not elements then
      return pending("needs Python")
    end
    local x, y, bars = {}, {}, {}
    for i, element in ipairs(elements) do
      if element.tag == "text" then
        x[element.text], y[element.text] = tonumber(element.x), tonumber(element.y)
      elseif element.tag == "title" then
        bars[element.text:match("^[^:]*")] = elements[i + 1]
      end
    end
    for title, place in pairs({
      ["matmul, 4.00 ms"] = { "1 ms", "5 ms", "b" },
      ["upload, 1.00 ms"] = { "0 ms", "1 ms", "a" },
      ["inserted wait, 1.00 ms"] = { "0 ms", "1 ms", "b" },
      ["item, 8.00 ms"] = { "2 ms", "10 ms", "host blocked" },
      ["step, 6.00 ms"] = { "0 ms", "6 ms", "ranges' work" },
      ["step, 9.00 ms"] = { "0 ms", "9 ms", "ranges" },
    }) do
      local bar = bars[title]
      assert.near(x[place[1]], tonumber(bar.x), 1)
      assert.near(x[place[2]], bar.x + bar.width, 1)
      assert.is_true(tonumber(bar.y) < y[place[3]] and y[place[3]] < bar.y + bar.height, title)
    end
    assert.is_true(tonumber(bars["fill, 1.50 us"].width) > 0.5)
  end)

  it("keeps users' names as text", function()
    for name, shown in pairs(NAMES) do
      local elements, tags, found = elements_of(staged(name)), {}, false
      if not elements then
        return pending("needs Python")
      end
      for _, element in ipairs(elements) do
        tags[element.tag] = true
        found = found or element.tag == "text" and element.text == (shown == true and name or shown)
      end
      assert.is_true(found, name)
      assert.same({ svg = true, g = true, rect = true, text = true, title = true, path = true, circle = true }, tags)
    end
  end)

  it("shows how busy a stream is, in a small file, however many operations there are", function()
    local profile = staged()
    local like_the_first = { __index = profile.operations[1] }
    for i = 1, 50000 do
      profile.operations[i] = setmetatable({ start_ms = i / 5000, duration_ms = 1e-4 }, like_the_first)
    end
    local picture = profile:svg()
    assert.is_true(#picture < 200000)
    -- They take half of the time, so a column inside has half of a bar's height.
    local height = picture:match('<rect x="500.00" y="[%d.]+" width="1.00" height="([%d.]+)"')
    assert.near(10, tonumber(height), 0.3)
  end)
end)

describe("the forms of a profile", function()
  it("work in a restricted state whose globals have gone", function()
    assert.equal("true true true", host.run("all", [[
      local tycho, tostring, globals = assert((...).open(true)), tostring, _G
      for name in pairs(globals) do globals[name] = nil end
      local profile = tycho.profile(function() tycho.range("step", tycho.zeros, 1) end)
      local function shows(text) return tostring(text:find("step") and text:find("fill") and true) end
      return ("%s %s %s"):format(shows(tostring(profile)), shows(profile:trace()), shows(profile:svg()))
    ]]))
  end)
end)

describe("profile:save", function()
  after_each(files.clean_up)

  it("chooses the format by the ending, and names what goes wrong", function()
    local profile, kept = staged(), files.write("kept.txt", "mine")
    profile:save(files.scratch("le café.JSON"))
    assert.equal(profile:trace(), files.read(files.scratch("le café.JSON")))
    for _, path in ipairs({ kept, kept .. "\0.svg" }) do
      expect.refused("argument", "save: the path must end in .json or .svg", profile.save, profile, path)
    end
    assert.equal("mine", files.read(kept))
    expect.refused("io", "none/p.svg: cannot create a file", profile.save, profile, files.scratch("none/p.svg"))
    expect.refused("argument", "call a method with a colon", profile.save, "p.svg")
  end)
end)
