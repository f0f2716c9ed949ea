local expect = require("spec.support.expect")
local random = require("spec.support.random")
local tycho = require("tycho")

local function matrix(rows, columns, element)
  local result = {}
  for i = 1, rows do
    result[i] = {}
    for j = 1, columns do
      result[i][j] = element(i, j)
    end
  end
  return result
end

-- The same elements, with the rows along either axis.
local function upload(rows, dtype, axis)
  local x = tycho.array(rows, dtype)
  return axis == 0 and x:transpose():clone() or x
end

local function check(case)
  local generator, axis = random(5), case.axis
  local rows, length, count = unpack(case.sizes)
  local index = matrix(rows, count, function()
    return math.min(generator:integer(0, count) * math.ceil(length / (count + 1)), length - 1)
  end)
  local values = matrix(rows, count, function()
    return generator:integer(-3, 3)
  end)
  local function start(i, j)
    return (i + j) % 5
  end
  local put, added = matrix(rows, length, start), matrix(rows, length, start)
  local x, given = upload(put, case.dtype, axis), upload(values, case.dtype, axis)
  local entries = upload(index, "int32", axis)
  local taken = matrix(rows, count, function(i, j)
    local target = index[i][j] + 1
    put[i][target], added[i][target] = values[i][j], added[i][target] + values[i][j]
    return start(i, target)
  end)
  expect.bytes(upload(taken, case.dtype, axis):bytes(), x:take_along_axis(entries, axis):bytes())
  expect.bytes(upload(put, case.dtype, axis):bytes(), x:clone():put_along_axis(entries, given, axis):bytes())
  expect.bytes(upload(added, case.dtype, axis):bytes(), x:scatter_add(entries, given, axis):bytes())
end

describe("copy_indexed", function()
  it("lets the last of many long rows win", function()
    expect.sweep({ count = { 40, 1500 }, width = { 512, 601 }, dtype = { "int32", "int64" } }, function(case)
      local generator, targets, winners = random(6), {}, {}
      for row = 1, case.count do
        targets[row] = row <= 30 and row - 1 or generator:integer(0, 29)
        winners[targets[row] + 1] = row - 1
      end
      local src = tycho.arange(case.count * case.width, "int32"):reshape({ case.count, case.width })
      local dst = tycho.zeros({ 30, case.width }, "int32")
      dst:copy_indexed(src, { dst_index = tycho.array(targets, case.dtype) })
      expect.bytes(src:take(winners):bytes(), dst:bytes())
    end)
  end)
end)

describe("at and set through one index", function()
  it("take a negative entry and its positive twin for one target", function()
    local sizes = { { 7, 20, 1 }, { 30, 300, 512 }, { 40, 3000, 3 }, { 900, 2000, 1 }, { 30001, 70000, 1 } }
    expect.sweep({ sizes = sizes, dtype = { "int32", "int64" } }, function(case)
      local length, count, width = unpack(case.sizes)
      local generator, entries, positions, winners = random(7), {}, {}, {}
      for i = 1, count do
        entries[i] = i <= length and i - 1 or generator:integer(-length, length - 1)
        positions[i] = entries[i] % length
        winners[positions[i] + 1] = i - 1
      end
      local index = tycho.array(entries, case.dtype)
      local values = tycho.arange(count * width, "int32"):reshape({ count, width })
      local x = tycho.zeros({ length, width }, "int32"):set(index, values)
      expect.bytes(values:take(winners):bytes(), x:bytes())
      expect.bytes(x:take(positions):bytes(), x:at(index):bytes())
      index:select(0, -2):fill(-length - 1)
      local text = ("index %d is out of range for an axis of length %d"):format(-length - 1, length)
      expect.refused("argument", text, x.bytes, x:at(index))
      expect.refused("argument", text, x.bytes, x:set(index, values))
    end)
  end)
end)

describe("repeat_interleave", function()
  it("follows few counts or many", function()
    expect.sweep({ length = { 9, 200, 700 }, most = { 0, 2, 20 } }, function(case)
      local generator, counts, expected = random(10), {}, {}
      for i = 1, case.length do
        counts[i] = generator:integer(0, case.most)
        for _ = 1, counts[i] do
          expected[#expected + 1] = i - 1
        end
      end
      local x = tycho.arange(case.length, "int32")
      assert.same(expected, x:repeat_interleave(tycho.array(counts, "int16")):table())
      counts[5] = -3
      expect.refused("argument", "must not be negative, got -3", x.repeat_interleave, x, counts)
    end)
  end)
end)

describe("put_nd and take_nd", function()
  it("move single elements, few or many", function()
    local cases = { count = { 1, 4096, 4097, 30000 }, dtype = { "int32", "int64" }, entries = { "int16", "int32" } }
    expect.sweep(cases, function(case)
      local generator, rows, columns, taken = random(9), {}, {}, {}
      local expected = matrix(150, 131, function()
        return -1
      end)
      for i = 1, case.count do
        rows[i], columns[i] = generator:integer(-150, 149), generator:integer(-131, 130)
        expected[rows[i] % 150 + 1][columns[i] % 131 + 1] = i - 1
      end
      for i = 1, case.count do
        taken[i] = expected[rows[i] % 150 + 1][columns[i] % 131 + 1]
      end
      local indices = { tycho.array(rows, "int64"), tycho.array(columns, case.entries) }
      local x = tycho.full({ 150, 131 }, -1, case.dtype):put_nd(indices, tycho.arange(case.count, case.dtype))
      assert.same(expected, x:table())
      assert.same(taken, x:take_nd(indices):table())
      indices[2]:select(0, 0):fill(-132)
      local text = "index -132 is out of range for an axis of length 131"
      expect.refused("argument", text, x.bytes, x:take_nd(indices))
      expect.refused("argument", text, x.bytes, x:put_nd(indices, 0))
    end)
  end)

  it("let the last of many values win, through several indices of a strided array", function()
    local count, shape = 60000, { 23, 31, 17 }
    expect.sweep({ dtype = { "float32", "int16", "uint8" }, reversed = { false, true } }, function(case)
      local generator, lists, values, expected = random(4), { {}, {}, {} }, {}, {}
      for i = 1, 23 * 31 * 17 do
        expected[i] = 0
      end
      for i = 1, count do
        local position = 0
        for axis, list in ipairs(lists) do
          list[i] = generator:integer(-shape[axis], shape[axis] - 1)
          position = position * shape[axis] + list[i] % shape[axis]
        end
        values[i], expected[position + 1] = i % 251, i % 251
      end
      local x = tycho.zeros({ 17, 23, 31 }, case.dtype):permute({ 1, 2, 0 })
      x = case.reversed and x:at("...", "::-1") or x
      local indices = { tycho.array(lists[1], "int64"), tycho.array(lists[2], "int32"), tycho.array(lists[3], "int64") }
      values = tycho.array(values, case.dtype)
      assert.same(expected, x:put_nd(indices, values):flatten():table())
      indices[2]:select(0, 777):fill(-32)
      local text = "index -32 is out of range for an axis of length 31"
      expect.refused("argument", text, x.bytes, x:put_nd(indices, values))
    end)
  end)
end)

describe("put_along_axis and scatter_add", function()
  it("move whole rows through one column of entries", function()
    local length, count, width = 45, 700, 130
    local generator, entries, last, sums = random(8), {}, {}, {}
    for i = 1, count do
      local target = i <= length and i or generator:integer(1, length)
      entries[i], last[target], sums[target] = { target - 1 }, { i - 1 }, { (sums[target] or { 0 })[1] + i - 1 }
    end
    local values = tycho.arange(count, "int32"):reshape({ count, 1 }):broadcast_to({ count, width }):clone()
    for name, column in pairs({ put_along_axis = last, scatter_add = sums }) do
      local x = tycho[name](tycho.zeros({ length, width }, "int32"), tycho.array(entries, "int64"), values, 0)
      expect.bytes(tycho.array(column, "int32"):broadcast_to({ length, width }):clone():bytes(), x:bytes())
    end
  end)

  it("let the last of millions of entries win", function()
    local length, count = 5003, 2200000
    local values = tycho.arange(count, "int32")
    local x = tycho.zeros(length, "int32"):put_along_axis(values % length, values)
    local expected = {}
    for i = count - length, count - 1 do
      expected[i % length + 1] = i
    end
    assert.same(expected, x:table())
    local sparse = tycho.zeros({ count / 2, 4 }, "int32")
    sparse:flatten():put_along_axis(values % (count / 2) * 4, values)
    expect.bytes(values:slice(0, count / 2):bytes(), sparse:sum(1):cast("int32"):bytes())
  end)
end)

describe("take_along_axis, put_along_axis and scatter_add", function()
  -- A GPU settles duplicates by looking ahead in a short row, in shared memory, in buckets, in a table or in a
  -- hash table.
  it("handle duplicates for every class of size", function()
    local sizes = { { 40, 9, 12 }, { 3, 5000, 60 }, { 5, 300, 700 }, { 2, 17000, 9000 }, { 3, 9000, 100 } }
    expect.sweep({ sizes = sizes, dtype = { "float32", "int64", "bfloat16", "int8" }, axis = { 0, 1 } }, check)
    expect.sweep({ sizes = { { 333, 50, 401 }, { 130, 300, 401 } }, dtype = { "float32" }, axis = { 0, 1 } }, check)
  end)

  it("return their first array, and take a number", function()
    local x, index = tycho.zeros({ 2, 3 }, "int32"), tycho.array({ { 2, 0, 2 } }, "uint8")
    assert.is_true(rawequal(x, x:scatter_add(index, 4)))
    assert.same({ { 4, 0, 8 }, { 4, 0, 8 } }, x:table())
    assert.is_true(rawequal(x, tycho.put_along_axis(x, tycho.array({ { 1 }, { 2 } }, "int64"), -1, { unique = true })))
    assert.same({ { 4, -1, 8 }, { 4, 0, -1 } }, x:table())
  end)

  it("round a sum of narrow floats once, and wrap a sum of integers", function()
    local index = tycho.zeros(1000, "int32")
    for dtype, sum in pairs({ bfloat16 = 1000, float16 = 1000, float8_e5m2 = 1024, uint8 = 232, int8 = -24 }) do
      assert.same({ sum, 0 }, tycho.zeros(2, dtype):scatter_add(index, 1):table())
    end
    assert.same({ true, false }, tycho.zeros(2, "bool"):scatter_add(index:slice(0, 0, 256), 1):table())
  end)

  it("read the index and the values before they write", function()
    local x = tycho.array({ 1, 2, 0 }, "int64")
    assert.same({ 0, 1, 2 }, x:clone():put_along_axis(x, x):table())
    assert.same({ 2, 0, 1 }, x:take_along_axis(x, { out = x }):table())
    assert.same({ 2, 1, 3 }, x:scatter_add(x, x):table())
  end)

  it("report an entry that is out of range at the next read", function()
    local names = { "take_along_axis", "put_along_axis", "scatter_add" }
    local sizes = { { 4, 3 }, { 40, 100 }, { 20000, 100 } }
    expect.sweep({ name = names, sizes = sizes, dtype = { "float32", "float16" }, bad = { -1, 20000 } }, function(case)
      local length, count = unpack(case.sizes)
      local x, index = tycho.zeros(length, case.dtype), tycho.zeros(count, "int16")
      index:select(0, -2):fill(case.bad)
      local result = x[case.name](x, index, case.name ~= "take_along_axis" and tycho.zeros(count, case.dtype) or nil)
      local text = ("index %d is out of range for an axis of length %d"):format(case.bad, length)
      expect.refused("argument", text, result.table, result)
    end)
  end)

  it("keep the error of a bad index in what they leave alone, as concat does", function()
    local spoilt, first = tycho.zeros(2):take(tycho.array({ 0, 5 }, "int32")), tycho.zeros(1, "int32")
    local parts = { spoilt }
    for i = 2, 120 do
      parts[i] = tycho.zeros(1, i == 118 and "int8" or "float32")
    end
    local results = { tycho.concat(parts), spoilt:clone():put_along_axis(first, 1), spoilt:scatter_add(first, 1) }
    for _, x in ipairs(results) do
      expect.refused("argument", "index 5 is out of range", x.table, x)
    end
  end)

  it("refuse shapes and dtypes that do not fit, and then write nothing", function()
    local x = tycho.zeros({ 2, 3 }, "uint8")
    local function index(...)
      return tycho.zeros({ ... }, "int32")
    end
    local function refused(text, name, ...)
      expect.refused("argument", text, tycho[name], ...)
    end
    refused("as many axes as the array {2, 3}, got {2}", "take_along_axis", x, index(2))
    refused("the array {2, 3} and the index {3, 1} must broadcast", "take_along_axis", x, index(3, 1))
    refused("must have an integer dtype", "take_along_axis", x, tycho.zeros({ 2, 1 }))
    refused("an axis of length 0", "take_along_axis", tycho.zeros({ 2, 0 }), index(2, 1))
    refused("the index must broadcast to the array {1, 3}", "put_along_axis", x:slice(0, 0, 1), index(2, 1), 1)
    refused("to the shape of the index, {2, 1}, got {2, 3}", "scatter_add", x, index(2, 1), x)
    refused("cannot hold", "put_along_axis", x, index(2, 1), 256)
    refused("axis 2 is out of range", "scatter_add", x, index(2, 1), 1, 2)
    assert.same({ { 0, 0, 0 }, { 0, 0, 0 } }, x:table())
  end)
end)
