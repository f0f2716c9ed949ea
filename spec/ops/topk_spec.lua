local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local rows = require("spec.support.rows")
local tycho = require("tycho")

-- The places of a row's elements, from the best on. Equal ones share a bucket, and there are few buckets.
local function ranking(elements, largest)
  local buckets, keys = {}, {}
  for j, element in ipairs(elements) do
    local key = element == element and tonumber(element) or math.huge
    if not buckets[key] then
      buckets[key], keys[#keys + 1] = {}, key
    end
    table.insert(buckets[key], j)
  end
  table.sort(keys)
  local places = {}
  for i = 1, #keys do
    for _, j in ipairs(buckets[keys[largest and #keys + 1 - i or i]]) do
      places[#places + 1] = j
    end
  end
  return places
end

-- The values thin out towards both ends, so the best lie anywhere and are often tied. A few floats are NaN.
local function check_topk(case)
  local format, generator, axis = reference.formats[case.dtype], random(11), case.axis or -1
  local along = rows.new(case.shape, axis)
  local x = placed.new(case.dtype, case.shape, {
    layout = case.layout,
    host = case.host,
    values = function()
      local unit = generator:unit()
      if format.mantissa_bits and generator:unit() * along.length < 1 then
        return 0 / 0
      end
      return math.floor(6 * math.log(unit / (1 - unit))) + (format.min == 0 and case.dtype ~= "bool" and 100 or 0)
    end,
  })
  for _, largest in ipairs({ true, false }) do
    local elements, places = {}, {}
    for row = 1, along.count do
      elements[row] = along:read(x, row)
      places[row] = ranking(elements[row], largest)
    end
    for _, k in ipairs(case.ks) do
      local shape, options = { unpack(case.shape) }, { layout = case.out_layout, host = case.host }
      shape[axis % #shape + 1] = k
      local values, indices = placed.new(case.dtype, shape, options), placed.new("int64", shape, { host = case.host })
      local chosen = rows.new(shape, axis)
      x.array:topk(k, { axis = case.axis, largest = largest, out = { values.array, indices.array } })
      indices:check(function(i)
        local row, rank = chosen:locate(i)
        return places[row][rank] - 1
      end)
      values:check(function(i)
        local row, rank = chosen:locate(i)
        return elements[row][places[row][rank]]
      end)
    end
  end
end

local function check_cut(case)
  case.ks = case.cut.ks
  check_topk(rows.with_cut(case))
end

local function tables(values, indices)
  return { values:table(), indices:table() }
end

describe("topk", function()
  it("returns the best values and their int64 positions", function()
    local x = tycho.array({ { 3, 9, 3 }, { 7, 2, 8 } }, "int8")
    local values, indices = tycho.topk(x, 2)
    assert.same({ "int8", "int64" }, { values.dtype, indices.dtype })
    assert.same({ { { 9, 3 }, { 8, 7 } }, { { 1, 0 }, { 2, 0 } } }, tables(values, indices))
    assert.same({ { { 3, 2, 3 } }, { { 0, 1, 0 } } }, tables(x:topk(1, { axis = 0, largest = false })))
    assert.same({ 2, 0 }, x:topk(0).shape)
    local first, second = x:topk(2, { out = { values, indices } })
    assert.is_true(rawequal(first, values) and rawequal(second, indices))
  end)

  it("handles seeded random shapes, layouts, dtypes and k", function()
    local generator = random(2)
    expect.sweep({ case = rows.random_cases(120, reference.dtypes, 0) }, function(drawn)
      local case = drawn.case
      case.ks = { generator:integer(0, rows.new(case.shape, case.axis or -1).length) }
      check_topk(case)
    end)
    check_topk({ dtype = "float32", shape = { 5, 40 }, ks = { 3 }, host = true })
  end)

  it("handles every dtype", function()
    expect.sweep({ dtype = reference.dtypes, shape = { { 1, 16400 } }, ks = { { 7, 130 } } }, check_topk)
  end)

  -- A GPU selects up to 128 elements from tiles of 4,096 or 2,048. For more it sorts, after a radix selection if
  -- the row is long and k is at most a quarter of it.
  it("handles every class of length and k", function()
    local cuts = {
      { { 601, 3 }, ks = { 1, 3 } },
      { { 70, 64 }, ks = { 1, 2, 8 } },
      { { 100, 37 }, 0, ks = { 1, 5 } },
      { { 3, 129 }, ks = { 128, 129 } },
      { { 3, 2048 }, 1, "reversed", ks = { 1, 64, 700 } },
      { { 2, 2049 }, ks = { 130, 2049 } },
      { { 4097, 3 }, 0, ks = { 4, 128, 129 } },
      { { 2, 16400 }, 1, "stepped", ks = { 2047, 4101, 16400 } },
    }
    expect.sweep({ dtype = { "float32", "int64" }, cut = cuts }, check_cut)
    check_topk({ dtype = "bfloat16", shape = { 150001 }, ks = { 1, 64, 128, 1000, 17000 } })
  end)

  it("handles rows that are sorted, constant, or best at a regular distance", function()
    expect.sweep({ k = { 50, 300 } }, function(case)
      local x = tycho.arange(20480, "int32")
      local first = tycho.arange(case.k):table()
      assert.same({ first, first }, tables(x:topk(case.k, { largest = false })))
      assert.same(first, select(2, x:slice(0, nil, nil, -1):topk(case.k)):table())
      assert.same(first, select(2, x:fill(-2 ^ 31):topk(case.k)):table())
      x:reshape({ -1, 64 }):select(1, 0):fill(1)
      assert.same(tycho.arange(64 * case.k):slice(0, 0, nil, 64):table(), select(2, x:topk(case.k)):table())
    end)
  end)

  it("puts NaN above infinity, and takes the two zeros as equal", function()
    expect.sweep({ dtype = reference.floats }, function(case)
      local x = tycho.array({ -1 / math.huge, math.huge, 0 / 0, 0, -math.huge, -(0 / 0) }, case.dtype)
      assert.same({ 2, 5, 1, 0, 3, 4 }, select(2, x:topk(6)):table())
      assert.same({ 4, 0, 3, 1, 2, 5 }, select(2, x:topk(6, { largest = false })):table())
    end)
  end)

  it("tells apart neighbours that float64 would merge", function()
    local x = tycho.array({ 2LL ^ 62, -2LL ^ 63, 2LL ^ 62 + 1, -2LL ^ 63 + 1 }, "int64")
    assert.same({ 2, 0, 3, 1 }, select(2, x:topk(4)):table())
    assert.same({ 0, 2, 1, 3 }, select(2, x:view({ 4 }, "uint64"):topk(4, { largest = false })):table())
  end)

  it("writes into its own input", function()
    local x, other = tycho.array({ 5, 7, 6 }, "int64"), tycho.zeros(3, "int64")
    assert.same({ { 7, 6, 5 }, { 1, 2, 0 } }, tables(x:topk(3, { out = { x, other } })))
    assert.same({ { 5, 6, 7 }, { 2, 1, 0 } }, tables(x:topk(3, { largest = false, out = { other, x } })))
  end)

  it("refuses a bad k, axis or out, and then writes nothing", function()
    local x = tycho.zeros({ 2, 3 }, "int64")
    local out, freed = tycho.full({ 2, 2 }, 7, "int64"), tycho.zeros({ 2, 2 }, "int64")
    freed:free()
    expect.refused("argument", "k must be from 0 to 3, the length of axis 1, got 4", x.topk, x, 4)
    expect.refused("argument", "got -1", x.topk, x, -1)
    expect.refused("argument", "k must be an integer", x.topk, x, 1.5)
    expect.refused("argument", "k must be an integer", x.topk, x)
    expect.refused("argument", "axis", x.topk, x, 1, { axis = 2 })
    expect.refused("argument", "largest", x.topk, x, 1, { largest = 0 })
    for _, bad in ipairs({ out, { out }, { out, out, out }, { values = out, indices = out } }) do
      expect.refused("argument", "a list of 2 arrays", x.topk, x, 2, { out = bad })
    end
    expect.refused("argument", "out[2] must be an array", x.topk, x, 2, { out = { out, 1 } })
    expect.refused("argument", "out[2]", x.topk, x, 2, { out = { out, freed } })
    expect.refused("argument", "out must be int64 {2, 2}", x.topk, x, 2, { out = { out, tycho.zeros({ 2, 2 }) } })
    expect.refused("argument", "one twice", x.topk, x, 2, { out = { out, out } })
    expect.refused("argument", "overlap", x.topk, x, 2, { out = { out, out:transpose() } })
    assert.same({ { 7, 7 }, { 7, 7 } }, out:table())
  end)

  it("leaves nothing behind when only the values fit in memory", function()
    local x = tycho.zeros(2 ^ 21, "uint8")
    local before = tycho.memory.stats()
    tycho.memory.set_limit(before.in_use + 4 * x.nbytes)
    local ok, failure = pcall(x.topk, x, 2 ^ 21)
    tycho.memory.set_limit(before.limit)
    assert.is_false(ok)
    assert.matches("tycho: memory: ", failure)
  end)
end)
