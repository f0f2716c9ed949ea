-- What holds the memory: the report, tracking, and the message when it runs out.
local expect = require("spec.support.expect")
local here = require("spec.tools.profiles").here
local tycho = require("tycho")

-- Other specs may keep arrays, so these use dtypes of their own.
local function groups(options)
  local found = {}
  for _, group in ipairs(tycho.memory.report(options).groups) do
    found[#found + 1] = group.dtype:find("int16") and group or nil
  end
  return found
end

local function group(count, nbytes, dtype, shape, source)
  return { count = count, nbytes = nbytes, dtype = dtype, shape = shape, source = source }
end

describe("tycho.memory.report", function()
  after_each(function()
    tycho.memory.set_tracking(false)
    tycho.memory.set_limit(nil)
  end)

  it("groups like arrays, with the most bytes first, and accounts for all that is in use", function()
    tycho.scope(function()
      local arrays = { tycho.zeros({ 32, 64 }, "int16"), tycho.zeros({}, "int16"), tycho.zeros({ 32, 64 }, "uint16") }
      for i = 1, 3 do
        arrays[3 + i] = tycho.zeros(1000, "int16")
      end
      arrays[7], arrays[8] = arrays[1]:transpose(), tycho.HostArray(256, "int16")
      assert.same({
        group(3, 3 * 2048, "int16", { 1000 }),
        group(1, 4096, "int16", { 32, 64 }),
        group(1, 4096, "uint16", { 32, 64 }),
        group(1, 512, "int16", {}),
      }, groups())
      assert.same({ group(1, 512, "int16", { 256 }) }, groups({ pinned = true }))
      local report, total = tycho.memory.report(), 0
      for _, entry in ipairs(report.groups) do
        total = total + entry.nbytes
      end
      assert.equal(tycho.memory.stats().in_use, total)
      assert.matches("^[%w:]+: [%d.]+ %a+ in use.*\n *6.0 KiB +3  int16 {1000}\n.*set_tracking", tostring(report))
      assert.equal(8, #arrays)
    end)
    assert.same({}, groups())
  end)

  it("shows an array that only a slice or a graph still holds, and follows resizing", function()
    local x, y = tycho.zeros({ 4, 256 }, "int16"), tycho.zeros(256, "uint16")
    local slice, graph = x:select(0, 1), tycho.capture(y.fill, y, 1)
    x:resize({ 2, 256 }):free()
    y:free()
    assert.same({ group(1, 2048, "int16", { 2, 256 }), group(1, 512, "uint16", { 256 }) }, groups())
    slice:free()
    graph:free()
    assert.same({}, groups())
  end)

  it("gives the lines that made arrays while tracking was on", function()
    local early = tycho.zeros(1024, "int16")
    tycho.memory.set_tracking(true)
    local made, line = { early:clone(), early:clone(), tycho.scope(tycho.clone, early) }, here()
    local other, other_line = tycho.DeviceArray(4096, "int16"), here()
    assert.is_false(pcall(tycho.zeros, -1))
    tycho.memory.set_tracking(false)
    local _, late = tycho.profile(function() return early:clone() end)
    assert.same({
      group(1, 8192, "int16", { 4096 }, other_line),
      group(3, 6144, "int16", { 1024 }, line),
      group(2, 4096, "int16", { 1024 }),
    }, groups())
    assert.matches("\n *6.0 KiB +3  int16 {1024} +" .. line .. "\n", tostring(tycho.memory.report()))
    assert.is_true(#made == 3 and other ~= late)
  end)

  it("is summed up in an error for lack of memory", function()
    local square = { 1024, 1024 }
    local kept = { tycho.zeros(square), tycho.zeros(square), tycho.zeros(2 ^ 19, "int16"), tycho.zeros(1) }
    tycho.memory.set_tracking(true)
    local tracked, line = tycho.zeros(2 ^ 19), here()
    tycho.memory.set_limit(2 ^ 24)
    local summary = "; the largest arrays hold 8388608 bytes in 2 x float32 {1024, 1024}, 2097152 bytes in 1 x float32 "
      .. "{524288} from %s, 1048576 bytes in 1 x int16 {524288}, and the others "
    expect.refused("memory", summary:format(line), tycho.zeros, 2 ^ 22)
    assert.is_true(#kept == 4 and tracked.nbytes > 0)
  end)

  it("adds up a line's arrays of different shapes, also in that error", function()
    tycho.memory.set_tracking(true)
    local kept, line = { tycho.zeros(2 ^ 19) }, here(2)
    for rows = 1, 40 do
      kept[#kept + 1] = tycho.zeros({ rows, 1024 })
    end
    local nbytes, report = 40 * 41 / 2 * 4096, tycho.memory.report()
    assert.same({ source = line, count = 40, nbytes = nbytes }, report.sources[1])
    assert.matches("\nand %d+ more, with [%d.]+ MiB\n\n.*\n3.2 MiB +40  " .. line .. "\n", tostring(report))
    tycho.memory.set_limit(2 ^ 24)
    expect.refused("memory", ("hold %d bytes in 40 arrays from %s, "):format(nbytes, line), tycho.zeros, 2 ^ 22)
  end)

  it("refuses bad arguments", function()
    expect.refused("argument", "report: unknown option 'top'", tycho.memory.report, { top = 3 })
    expect.refused("argument", "must be true or false", tycho.memory.set_tracking)
  end)
end)
