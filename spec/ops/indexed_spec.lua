-- What copy_indexed and take compute.
local expect = require("spec.support.expect")
local ffi = require("ffi")
local indexed = require("spec.support.indexed")
local model = require("spec.support.model")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local INTEGERS = { "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64" }
local FORMS = { "table", "Index", "table", "Index", unpack(INTEGERS) }

local function seeds(count)
  return model.flat(count).positions
end

local function random_shape(generator, rank)
  local shape = {}
  for i = 1, rank do
    shape[i] = generator:pick(rank > 3 and { 1, 2, 2, 3 } or { 1, 2, 3, 5, 8, 16, 33 })
  end
  if rank > 0 and generator:integer(1, 12) == 1 then
    shape[generator:integer(1, rank)] = 0
  end
  return shape
end

describe("copy_indexed", function()
  it("matches the reference over random shapes, strides, dtypes and forms of index", function()
    expect.sweep({ seed = seeds(300) }, function(case)
      local generator = random(case.seed)
      local shape = random_shape(generator, generator:pick({ 1, 2, 2, 3, 3, 3, 5, 8 }))
      local axis, sides = generator:integer(-#shape, #shape - 1), generator:pick({ "to", "from", "both" })
      local count = generator:pick({ 0, 1, 2, 3, 5, 9, 32, 33, 35 })
      local length, dst_length = generator:integer(1, 9), generator:integer(1, 9)
      shape[axis % #shape + 1] = length
      indexed.check({
        dtype = generator:pick(reference.one_of_each_size),
        shape = shape,
        axis = axis,
        dst_length = dst_length,
        to = sides ~= "from" and indexed.draw(generator, count, dst_length) or nil,
        from = sides ~= "to" and indexed.draw(generator, count, length) or nil,
        to_form = generator:pick(FORMS),
        from_form = generator:pick(FORMS),
        dst = generator:pick(placed.layouts),
        src = generator:pick(placed.layouts),
        index = generator:pick({ "contiguous", "stepped", "reversed" }),
      })
    end)
  end)

  -- On a GPU the alignment picks the word, and the form and the count pick how duplicates are settled.
  it("moves words of every width, with every way to settle duplicates", function()
    expect.sweep({
      layout = { "contiguous", "offset_1", "offset_2", "offset_4" },
      row = { 24, 48 },
      pairs = { { 7, "Index" }, { 7, "int32" }, { 600, "int32" } },
    }, function(case)
      local generator, count = random(1), case.pairs[1]
      indexed.check({
        dtype = "uint8", shape = { 2, 11, case.row }, axis = 1, dst_length = 6, dst = case.layout,
        to = indexed.draw(generator, count, 6), to_form = case.pairs[2], from = indexed.draw(generator, count, 11),
      })
    end)
  end)

  it("reaches the end of rows of any length", function()
    local rows = { 1, 2, 16, 18, 31, 32, 33, 62, 64, 66, 127, 129, 130, 2500 }
    expect.sweep({ row = rows, src = { "contiguous", "offset_1" }, axis = { 1, 2 } }, function(case)
      case.dtype, case.shape = "int64", case.axis == 1 and { 2, 3, case.row } or { 2, case.row, 3 }
      case.dst_length, case.to, case.from = 4, { 3, 0 }, { 1, 2 }
      indexed.check(case)
    end)
  end)

  it("moves the odd ends of long aligned rows", function()
    local rows, pitch, used = 70, 16400, 16391
    local src, wanted = ffi.new("uint8_t[?]", rows * pitch), ffi.new("uint8_t[?]", rows * pitch)
    for i = 0, rows * pitch - 1 do
      src[i] = 1 + i % 251
    end
    local to = indexed.draw(random(2), rows, rows)
    for pair, target in ipairs(to) do
      ffi.copy(wanted + target * pitch, src + (pair - 1) * pitch, used)
    end
    local a, b = tycho.zeros({ rows, pitch }, "uint8"), tycho.DeviceArray({ rows, pitch }, "uint8"):copy_from(src)
    a:slice(1, 0, used):copy_indexed(b:slice(1, 0, used), { dst_index = tycho.array(to, "int16") })
    expect.bytes(ffi.string(wanted, rows * pitch), a:bytes())
  end)

  it("lets the last duplicate win, among few indices and many", function()
    expect.sweep({
      count = { 2, 32, 33, 255, 257, 512, 513, 5000 },
      dst_length = { 1, 300, 6000 },
      to_form = indexed.forms,
    }, function(case)
      case.dtype, case.shape, case.axis = "int32", { case.count }, 0
      case.to = indexed.draw(random(case.count), case.count, case.dst_length)
      indexed.check(case)
    end)
  end)

  it("settles duplicates without memory in proportion to the axis", function()
    local dst, targets = tycho.zeros(2 ^ 24, "uint8"), {}
    for i = 1, 2000 do
      targets[i] = i % 1000 * 2 ^ 14
    end
    local src, index = tycho.arange(2000):cast("uint8"), tycho.array(targets, "int32")
    tycho.with(tycho.Stream(), function(stream)
      tycho.memory.trim()
      local before = tycho.memory.stats()
      dst:copy_indexed(src, { dst_index = index, stream = stream })
      local after = tycho.memory.stats()
      assert.is_true(after.in_use + after.cached - before.in_use - before.cached <= 2 ^ 21)
    end)
    assert.same({ 1999 % 256, 1000 % 256, 1001 % 256 }, dst:take({ 0, 2 ^ 14, 2 ^ 15 }):table())
  end)

  it("takes the promise of unique targets", function()
    expect.sweep({ count = { 5, 700 }, to_form = indexed.forms }, function(case)
      case.dtype, case.shape, case.axis, case.dst_length, case.unique = "int16", { 1, 8 }, 0, 800, true
      case.to = indexed.draw_distinct(random(3), case.count, 800)
      indexed.check(case)
    end)
  end)

  it("writes only elements of the rivals when that promise is false", function()
    expect.sweep({ form = indexed.forms }, function(case)
      local dst = placed.new("int32", { 3, 40 }, { sentinel = -1 })
      local src = tycho.arange(80, "int32"):reshape({ 2, 40 })
      dst.array:copy_indexed(src, { dst_index = indexed.index({ 1, 1 }, case.form), unique = true })
      dst:check(function(i)
        if i <= 40 or i > 80 then
          return -1
        end
        return dst:get(i) < 40 and i - 41 or i - 1
      end)
    end)
  end)

  it("keeps the bits of every dtype", function()
    expect.sweep({ dtype = reference.dtypes }, function(case)
      local size = reference.formats[case.dtype].size
      local a, b = ("\255\253\241\127\1\124\129\255"):rep(size), ("\0\1\0\0\1\1\0\1"):rep(size)
      local x = tycho.DeviceArray({ 2, 8 }, case.dtype):copy_from(a .. b)
      expect.bytes(b .. a .. a, x:take({ 1, 0, 0 }):bytes())
    end)
  end)

  it("reaches pinned memory on either side, and as an index", function()
    expect.sweep({ host = { "src", "dst" }, src = { "contiguous", "transposed" } }, function(case)
      case.dtype, case.shape, case.axis, case.dst_length = "int32", { 5, 12 }, 0, 4
      case.to, case.from = { 3, 1, 3 }, { 0, 4, 2 }
      indexed.check(case)
    end)
    local index = tycho.HostArray(2, "int32"):copy_from({ 2, 0 })
    assert.same({ 2, 0 }, tycho.arange(3):take(index):table())
    assert.matches("^HostArray", tostring(tycho.arange(3):host():take({ 1 })))
  end)

  it("reads an overlapping source first", function()
    local views = {
      itself = function(x)
        return x, x
      end,
      shifted = function(x)
        return x:slice(0, 1), x:slice(0, 0, -1)
      end,
      transposed = function(x)
        return x, x:permute({ 1, 0 })
      end,
    }
    expect.sweep({
      views = { "itself", "shifted", "transposed" },
      sides = { "to", "from", "both" },
      form = indexed.forms,
      axis = { 0, 1 },
    }, function(case)
      local x, generator = placed.noise("int32", { 24, 24 }, {}), random(4)
      local dst, src = views[case.views](x.array)
      local dst_model, src_model = views[case.views](model.flat(x.count):reshape({ 24, 24 }))
      local length = dst:dim(case.axis)
      local to = case.sides ~= "from" and indexed.draw(generator, length, length) or nil
      local from = case.sides ~= "to" and indexed.draw(generator, length, length) or nil
      local wanted = {}
      for i = 1, x.count do
        wanted[i] = x:get(i)
      end
      for target, source in pairs(indexed.moves(dst.shape, src.shape, case.axis, to, from)) do
        wanted[dst_model.positions[target] + 1] = x:get(src_model.positions[source] + 1)
      end
      dst:copy_indexed(src, {
        axis = case.axis,
        dst_index = to and indexed.index(to, case.form),
        src_index = from and indexed.index(from, case.form),
      })
      x:check(function(i)
        return wanted[i]
      end)
    end)
  end)

  it("reads an index that lies inside dst first", function()
    local count = 3000
    local reversed = tycho.arange(count):slice(0, nil, nil, -1)
    local x = reversed:clone()
    x:copy_indexed(tycho.arange(2 * count):slice(0, count), { dst_index = x })
    assert.same(tycho.arange(2 * count):slice(0, -1, count - 1, -1):table(), x:table())
    x:copy_from(reversed)
    assert.same(tycho.arange(count):table(), x:take(x, { out = x }):table())
  end)

  it("needs a temporary only where rows may overlap, and then only for those selected", function()
    local a, b = tycho.zeros({ 4, 64, 1024 }), tycho.zeros({ 4, 64, 1024 })
    local low, high, mixed = tycho.Index({ 3, 0 }), tycho.Index({ 60, 63 }), tycho.array({ 0, 63 }, "int32")
    local function temporary(src, dst_index, src_index)
      tycho.memory.trim()
      local before = tycho.memory.stats().peak
      a:copy_indexed(src, { axis = 1, dst_index = dst_index, src_index = src_index })
      return tycho.memory.stats().peak - before
    end
    collectgarbage()
    assert.same({ 0, 0, 0 }, { temporary(b, low, low), temporary(b, mixed, mixed), temporary(a, low, high) })
    assert.equal(4 * 2 * 1024 * 4, temporary(a, low, mixed))
  end)
end)

describe("take", function()
  it("matches the reference for indices of any rank, with and without out", function()
    expect.sweep({ seed = seeds(150) }, function(case)
      local generator = random(1000 + case.seed)
      local shape = random_shape(generator, generator:integer(1, 3))
      local axis, index_shape = generator:integer(0, #shape - 1), {}
      for i = 1, generator:integer(0, 3) do
        index_shape[i] = generator:pick({ 0, 1, 2, 2, 3, 3, 4, 7 })
      end
      shape[axis + 1] = generator:integer(1, 9)
      local from = indexed.draw(generator, model.count(index_shape), shape[axis + 1])
      local index = indexed.index(from, generator:pick(INTEGERS), generator:pick(placed.layouts), index_shape)
      if #from > 0 and case.seed % 3 == 0 then
        index = index:table()
      end
      local dtype = generator:pick(reference.one_of_each_size)
      local out_shape = indexed.replace_axis(shape, axis, index_shape)
      local x = placed.noise(dtype, shape, { layout = generator:pick(placed.layouts) })
      local out = placed.new(dtype, out_shape, { layout = generator:pick(placed.layouts) })
      assert.equal(out.array, x.array:take(index, { axis = axis, out = out.array }))
      local moves = indexed.moves(indexed.replace_axis(shape, axis, { #from }), shape, axis, nil, from)
      out:check(function(i)
        return x:get(moves[i])
      end)
      local fresh = tycho.take(x.array, index, { axis = axis - #shape })
      assert.same(out_shape, fresh.shape)
      expect.bytes(out.array:bytes(), fresh:bytes())
    end)
  end)

  it("goes along the first axis unless told, and drops it for a number", function()
    local x = tycho.arange(6):reshape({ 3, 2 })
    assert.same({ { 4, 5 }, { 4, 5 }, { 0, 1 } }, x:take(tycho.Index({ 2, 2, 0 })):table())
    assert.same({ 2, 3 }, x:take(1):table())
    assert.same({ 0, 2 }, x:take({}).shape)
    assert.same({ 0, 2 }, x:slice(0, 0, 0):take(tycho.Index({})).shape)
  end)
end)
