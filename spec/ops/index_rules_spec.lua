-- Index, bad indices, and how indexed copies behave among streams and graphs.
local expect = require("spec.support.expect")
local indexed = require("spec.support.indexed")
local needs_gpu = require("tycho.busted").needs_gpu
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local function refused(text, ...)
  expect.refused("argument", text, ...)
end

local function out_of_range(value, length)
  return ("index %s is out of range for an axis of length %d"):format(value, length)
end

-- Short lists travel with the kernel's arguments and long ones through memory, so specs try both.
local REPEATS = { 1, 20 }

local function repeated(list, times)
  local result = {}
  for i = 1, #list * times do
    result[i] = list[(i - 1) % #list + 1]
  end
  return result
end

describe("an Index", function()
  it("has a device and a length, and counts as one live object", function()
    collectgarbage()
    local before = tycho.memory.stats().live_objects
    local index = tycho.Index({ 4, 0, 4 })
    assert.same({ 3, 3, before + 1 }, { index.length, #index, tycho.memory.stats().live_objects })
    assert.equal(tycho.device(), index.device)
    assert.matches(("Index(%s)"):format(tycho.device()), tostring(index), 1, true)
    index:free()
    index:free()
    assert.same({ 0, before }, { #index, tycho.memory.stats().live_objects })
    assert.equal(tycho.device(), index.device)
    assert.matches("Index(freed)", tostring(index), 1, true)
    refused("the index is a freed Index", tycho.take, tycho.arange(5), index)
  end)

  it("serves as source and as target, for any axis that is long enough", function()
    local values = { 2, 0, 2 }
    local index = tycho.Index(values)
    values[1] = 1
    assert.same({ 2, 0, 2 }, tycho.arange(3):take(index):table())
    assert.same({ 1, 9, 2, 9 }, tycho.full(4, 9, "int64"):copy_indexed(tycho.arange(3), { dst_index = index }):table())
    refused(out_of_range(2, 2), tycho.take, tycho.arange(2), index)
  end)

  it("is uploaded before another stream uses it", function()
    local stream, values = tycho.Stream(), repeated({ 2, 1 }, 20)
    stall.briefly(stream)
    assert.same(values, tycho.arange(3):take(tycho.Index(values, { stream = stream })):table())
  end)

  it("is a flat list of integers from 0 on", function()
    refused("index -1 is out of range", tycho.Index, { 0, -1 })
    refused("1.5", tycho.Index, { 1.5 })
    refused("index[1]", tycho.Index, { 0 / 0 })
    refused("index[2] must be a number", tycho.Index, { 0, "1" })
    refused("without holes or named keys", tycho.Index, { [0] = 1, 2 })
    refused("a flat list", tycho.Index, { { 0 } })
    refused("must be a table of integers, got 3", tycho.Index, 3)
    refused("unknown option 'unique'", tycho.Index, { 0 }, { unique = true })
  end)

  it("stays on its device", function()
    needs_gpu()
    refused("is an Index on cpu", tycho.take, tycho.arange(3), tycho.Index({ 0 }, { device = "cpu" }))
    refused("is on cpu", tycho.take, tycho.arange(3), tycho.arange(1, { device = "cpu" }))
  end)
end)

describe("an indexed copy", function()
  it("refuses what does not fit, and changes nothing", function()
    local dst, src = placed.new("int32", { 5, 3 }, { sentinel = 7 }), tycho.zeros({ 4, 3 }, "int32")
    local function refuses(text, options, other_src, other_dst)
      refused(text, tycho.copy_indexed, other_dst or dst.array, other_src or src, options)
    end
    local both = { dst_index = { 0 }, src_index = { 0 } }
    refuses("expected dst_index, src_index or both", nil)
    refuses("dst_index has length 2, but src_index has length 1", { dst_index = { 0, 1 }, src_index = { 0 } })
    refuses("dst_index has length 1, but the source's axis has length 4", { dst_index = { 0 } })
    refuses("the destination's axis has length 5, but src_index has length 1", { src_index = { 0 } })
    refuses("dst_index must have one axis, got the shape {1, 1}", { dst_index = { { 0 } }, src_index = { 0 } })
    refuses("src_index must have one axis, got the shape {}", { dst_index = { 0 }, src_index = 0 })
    refuses("src_index must have an integer dtype, got float32", { src_index = tycho.zeros(5) })
    refuses("src_index must have an integer dtype, got bool", { src_index = tycho.zeros(5, "bool") })
    refuses("dst_index must be a table, an Index or an integer array, got Event", { dst_index = tycho.Event() })
    refuses("axis 2 is out of range", { axis = 2, dst_index = { 0 } })
    refuses("{5, 3} and the source {4, 3} must differ only along axis 1", { axis = -1, dst_index = { 0, 1, 2 } })
    refuses("must differ only along axis 0", both, tycho.zeros(4, "int32"))
    refuses("must differ only along axis 0", both, tycho.zeros({}, "int32"))
    refuses("convert it with `cast`", both, tycho.zeros({ 4, 3 }))
    refuses("the destination is a read-only view", both, src, dst.array:view())
    refuses("unique must be true or false", { dst_index = { 0, 1, 2, 3 }, unique = 1 })
    refuses("unknown option 'out'", { out = src })
    refused("got nil", tycho.take, src)
    refused("out must be int32 {1, 3}, got int32 {5, 3}", tycho.take, src, { 0 }, { out = dst.array })
    refused("axis 0 is out of range", tycho.take, tycho.zeros({}), { 0 })
    refused("the result needs 9", tycho.take, src, tycho.zeros({ 1, 1, 1, 1, 1, 1, 1, 1 }, "int8"))
    refused("for an axis of length 0", tycho.take, src:slice(0, 0, 0), tycho.arange(1))
    dst:check(function()
      return 7
    end)
  end)

  it("takes no boolean for a position, wherever it stands", function()
    local x = tycho.arange(3)
    for at, list in ipairs({ { false, 2, 2 }, { 2, true, 0 }, { 0, 1, false } }) do
      local complaint = ("[%d] must be a number, got boolean"):format(at)
      refused("index" .. complaint, tycho.Index, list)
      refused("index[2][1]" .. complaint, x.take, x, { { { 0, 1, 2 } }, { list } })
      refused("src_index" .. complaint, x.copy_indexed, x, x, { src_index = list })
    end
  end)

  it("orders itself after the writers of its source and its indices, without blocking", function()
    local writer, stream = tycho.Stream(), tycho.Stream()
    local src, dst = tycho.zeros({ 4, 8 }, "int32"), tycho.zeros({ 4, 8 }, "int32")
    local indices = { dst_index = tycho.zeros(1, "int32"), src_index = tycho.zeros(1, "int32") }
    local options = { dst_index = indices.dst_index, src_index = indices.src_index, stream = stream }
    for _, late in ipairs({ src, indices.dst_index, indices.src_index }) do
      local function run()
        late:fill(2, { stream = writer })
        dst:copy_indexed(src, options)
      end
      stall.settled(run())
      for _, x in ipairs({ src, dst, indices.dst_index, indices.src_index }) do
        x:fill(0)
      end
      stall.settled(src:select(0, 0):fill(1), src:select(0, 2):fill(3))
      stall.during(writer, run)
      local wanted = late == src and { 2, 0, 0, 0 } or late == indices.dst_index and { 0, 0, 1, 0 } or { 3, 0, 0, 0 }
      assert.same(wanted, dst:select(1, -1):table())
    end
  end)

  it("has read its index before another stream rewrites it, or its memory is reused", function()
    expect.sweep({ form = indexed.forms, times = REPEATS }, function(case)
      local stream, x = tycho.Stream(), tycho.arange(5)
      local index = indexed.index(repeated({ 4, 1 }, case.times), case.form)
      stall.briefly(stream)
      local y = x:take(index, { stream = stream })
      if case.form == "table" then
        index[1] = 0
      elseif case.form == "Index" then
        index:free()
      else
        index:fill(0)
      end
      tycho.Index(repeated({ 0, 0 }, case.times)):free()
      assert.same(repeated({ 4, 1 }, case.times), y:table())
    end)
  end)

  it("holds up neither the host nor a stream that works on other rows", function()
    if stall.sanitized then
      pending("compute-sanitizer runs kernels one at a time, even those of different streams")
    end
    expect.sweep({ form = { "table", "Index" } }, function(case)
      local slow, fast = tycho.Stream(), tycho.Stream()
      local x, rows = tycho.zeros({ 4, 8 }, "int32"), tycho.full({ 2, 8 }, 5, "int32")
      local low, high = indexed.index({ 1, 0 }, case.form), indexed.index({ 3, 3 }, case.form)
      stall.rehearsed(slow, function()
        x:copy_indexed(rows, { dst_index = low, stream = slow })
        x:copy_indexed(rows, { dst_index = high, stream = fast })
        fast:synchronize()
      end)
      assert.same({ 5, 5, 0, 5 }, x:select(1, 0):table())
    end)
  end)
end)

describe("an index out of range", function()
  local BAD = { 5, -1, -6, 2 ^ 32 + 1 }

  it("fails the call if it is in a table or an Index", function()
    expect.sweep({ value = BAD, side = { "dst_index", "src_index" } }, function(case)
      local dst, src = placed.new("int32", { 5, 3 }, { sentinel = 7 }), tycho.zeros({ 5, 3 }, "int32")
      local list, text = { 0, 1, case.value, 3, 4 }, out_of_range(("%.0f"):format(case.value), 5)
      refused(text, tycho.copy_indexed, dst.array, src, { [case.side] = list })
      refused(text, tycho.take, src, list, { out = dst.array })
      if case.value >= 0 then
        refused(text, tycho.copy_indexed, dst.array, src, { [case.side] = tycho.Index(list) })
      end
      dst:check(function()
        return 7
      end)
    end)
  end)

  it("is skipped in an array, and fails the next wait once", function()
    expect.sweep({ value = BAD, side = { "to", "from" }, axis = { 0, 1 }, unique = { false, true } }, function(case)
      case.dtype, case.shape, case.dst_length, case.dst = "int32", { 5, 5 }, 5, "padded"
      case[case.side], case[case.side .. "_form"] = { 4, case.value, 0 }, "int64"
      case.fault = out_of_range(("%.0f"):format(case.value), 5)
      indexed.check(case)
    end)
  end)

  it("is named exactly, in every dtype, and stays as it was", function()
    local extremes = {
      int8 = -128, int16 = -32768, int32 = -2 ^ 31, int64 = -0x7FFFFFFFFFFFFFFFLL - 1,
      uint8 = 255, uint16 = 65535, uint32 = 2 ^ 32 - 1, uint64 = 0xFFFFFFFFFFFFFFFFULL,
    }
    for dtype, value in pairs(extremes) do
      local index = tycho.array({ 1, value }, dtype)
      local bytes = index:bytes()
      local y = tycho.arange(5):take(index)
      indexed.faults(out_of_range(tostring(value):match("^-?%d+"), 5))
      assert.same({ 1, 0 }, indexed.unchecked(y):table())
      expect.bytes(bytes, index:bytes())
    end
  end)

  it("does not beat an earlier duplicate", function()
    expect.sweep({ count = { 40, 900 }, to_form = indexed.forms }, function(case)
      local generator = random(case.count)
      case.dtype, case.shape, case.axis, case.dst_length, case.from_form = "int16", { 50, 8 }, 0, 7, "int32"
      case.to, case.from = indexed.draw(generator, case.count, 7), indexed.draw(generator, case.count, 50)
      for i = case.count / 2, case.count do
        case.from[i] = 50
      end
      case.fault = out_of_range(50, 50)
      indexed.check(case)
    end)
  end)

  it("is skipped when the source overlaps", function()
    local x = tycho.arange(4)
    x:copy_indexed(x, { dst_index = { 0, 0, 2, 3 }, src_index = tycho.array({ 3, 4, 4, 0 }, "int8") })
    indexed.faults(out_of_range(4, 4))
    assert.same({ 3, 1, 2, 0 }, indexed.unchecked(x):table())
  end)

  it("gives zeros in a new result of take, and leaves out alone", function()
    local x, index = tycho.full({ 3, 200 }, 1), tycho.array({ 0, 3 }, "int32")
    tycho.full({ 2, 200 }, 7):free()
    local fresh, out = x:take(index), x:take(index, { out = tycho.full({ 2, 200 }, 7) })
    indexed.faults(out_of_range(3, 3))
    assert.same(tycho.zeros(200):table(), indexed.unchecked(fresh):select(0, 1):table())
    assert.same(tycho.full(200, 7):table(), indexed.unchecked(out):select(0, 1):table())
  end)

  it("is reported by its own stream, or by reading the result", function()
    local stream, x, index = tycho.Stream(), tycho.arange(5), tycho.full(10000, 9, "int32")
    x:take(index, { stream = stream })
    tycho.current_stream():synchronize()
    indexed.faults(out_of_range(9, 5), stream)
    local y = x:take(index:slice(0, 0, 1))
    refused(out_of_range(9, 5), y.item, y)
    refused(out_of_range(9, 5), y.item, y)
    tycho.device():synchronize()
  end)
end)

describe("a captured indexed copy", function()
  it("reads device indices afresh at each launch", function()
    expect.sweep({ count = { 3, 600 } }, function(case)
      local to, from = tycho.zeros(case.count, "int32"), tycho.zeros(case.count, "int64")
      local src, dst = tycho.arange(20):reshape({ 10, 2 }), tycho.zeros({ 6, 2 }, "int64")
      local graph, taken = tycho.capture(function()
        dst:fill(-1):copy_indexed(src, { dst_index = to, src_index = from })
        return src:take(from)
      end)
      for seed = 1, 3 do
        local generator, wanted = random(seed), { -1, -1, -1, -1, -1, -1 }
        local targets, sources = indexed.draw(generator, case.count, 6), indexed.draw(generator, case.count, 10)
        to:copy_from(targets)
        from:copy_from(sources)
        graph()
        for i, target in ipairs(targets) do
          sources[i] = 2 * sources[i]
          wanted[target + 1] = sources[i]
        end
        assert.same(wanted, dst:select(1, 0):table())
        assert.same(sources, taken:select(1, 0):table())
      end
      graph:free()
    end)
  end)

  it("keeps a table, an Index that is freed, and its staged rows", function()
    expect.sweep({ form = { "table", "Index" }, times = REPEATS }, function(case)
      local x = tycho.arange(3)
      local to = indexed.index(repeated({ 0, 0, 1, 2 }, case.times), case.form)
      local from = indexed.index(repeated({ 0, 1, 2, 0 }, case.times), case.form)
      local graph, taken = tycho.capture(function()
        return x:copy_indexed(x, { dst_index = to, src_index = from }):take(from)
      end)
      if case.form == "Index" then
        to:free()
        from:free()
      end
      for _, wanted in ipairs({ { 1, 2, 0, 1 }, { 2, 0, 1, 2 } }) do
        local others = { tycho.Index(repeated({ 1 }, 80)), tycho.Index(repeated({ 2 }, 80)) }
        graph()
        assert.same(repeated(wanted, case.times), taken:table())
        others[1]:free()
        others[2]:free()
      end
      graph:free()
    end)
  end)

  it("reports a fault on the stream of the launch that met it", function()
    local stream, x, index = tycho.Stream(), tycho.arange(5), tycho.zeros(1, "int32")
    local graph, y = tycho.capture(function()
      return x:take(index)
    end)
    for _, value in ipairs({ 5, 3, -1, 4 }) do
      index:fill(value)
      graph:launch(stream)
      if value == 5 or value == -1 then
        indexed.faults(out_of_range(value, 5), stream)
      else
        stream:synchronize()
        assert.equal(value, y:item())
      end
    end
    graph:free()
  end)
end)
