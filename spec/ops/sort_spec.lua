local expect = require("spec.support.expect")
local ffi = require("ffi")
local reference = require("spec.support.reference")
local tycho = require("tycho")

-- The elements as doubles, and the array that keeps them alive.
local function doubles(x)
  local host = x:cast("float64"):host()
  return ffi.cast("const double *", host:data()), host
end

local function precedes(a, b)
  return a < b or (a == a and b ~= b)
end

-- Many ties, and among floats both zeros, infinities and NaNs.
local function tied(shape, dtype)
  local x = tycho.randn(shape, { seed = 3 })
  if dtype:find("float") then
    x = (x * 50):cast("int32") / (tycho.randn(shape, { seed = 4 }) * 9):cast("int32")
  else
    x = dtype == "bool" and x:gt(0) or (x * (dtype:find("64") and 2 ^ 40 or 2 ^ 20)):cast("int64")
  end
  return x:cast(dtype)
end

-- Each row of the positions must rise strictly by element and then by position, which leaves one permutation.
local function check_rows(x, values, positions, descending)
  local length, kept = x:dim(-1), positions:dim(-1)
  local elements, first = doubles(x)
  local sorted, second = doubles(values)
  local order, third = doubles(positions)
  for row = 0, x:dim(0) - 1 do
    for i = row * kept, (row + 1) * kept - 1 do
      local position, value = order[i], sorted[i]
      local element = position >= 0 and position < length and elements[row * length + position]
      local right = element and (1 / value == 1 / element and value == element or value ~= value and element ~= element)
      if right and i > row * kept then
        local low, high = sorted[descending and i or i - 1], sorted[descending and i - 1 or i]
        right = precedes(low, high) or not precedes(high, low) and order[i - 1] < position
      end
      if not right then
        error(("row %d is wrong at %d"):format(row, i - row * kept))
      end
    end
  end
  return first, second, third
end

local function check_sort(case)
  local x, options = tied(case.shape, case.dtype), { descending = case.descending }
  check_rows(x, x:sort(options), x:argsort(options), case.descending)
end

describe("sort and argsort", function()
  it("keep equal elements in their order, in both directions", function()
    local x = tycho.array({ { 2, 1, 2 }, { 0, 3, 3 } }, "int8")
    assert.same({ { 1, 2, 2 }, { 0, 3, 3 } }, x:sort():table())
    assert.same({ { 0, 1, 2 }, { 2, 3, 3 } }, x:sort(0):table())
    assert.same({ { 1, 0, 2 }, { 0, 1, 2 } }, x:argsort():table())
    assert.same({ { 0, 2, 1 }, { 1, 2, 0 } }, tycho.argsort(x, { descending = true }):table())
  end)

  -- A GPU has kernels for up to 32 elements, and for most powers of two up to 16,384. It sorts longer rows together.
  it("handle every class of length", function()
    local shapes = { { 3, 16385 }, { 1, 70001 }, { 2, 50000 } }
    for _, length in ipairs({ 1, 32, 33, 128, 129, 256, 257, 1024, 1025, 2048, 2049, 4096, 4097, 8192, 8193, 16384 }) do
      shapes[#shapes + 1] = { length < 300 and 19 or 2, length }
    end
    expect.sweep({ shape = shapes, dtype = { "float32", "float64" }, descending = { false, true } }, check_sort)
    check_sort({ shape = { 20, 16400 }, dtype = "bfloat16" })
  end)

  it("handle every dtype", function()
    local shapes = { { 2, 90 }, { 2, 700 }, { 1, 16400 }, { 2, 16400 } }
    expect.sweep({ shape = shapes, dtype = reference.dtypes, descending = { false, true } }, check_sort)
  end)

  it("put the NaNs of a long vector last, whatever their signs and payloads", function()
    local sets = { {}, { 0x7FC00001 }, { 0xFFC00000 }, { 0xFFFFFFFF, 0x7F800001, 0xFF800001 } }
    expect.sweep({ nans = sets, dtype = { "float32", "float64" } }, function(case)
      local host = tycho.randn(20000, case.dtype, { seed = 5 }):host()
      local words, width = ffi.cast("uint32_t *", host:data()), case.dtype == "float64" and 2 or 1
      for i, bits in ipairs(case.nans) do
        words[i * 1000 * width - 1] = width == 2 and require("bit").bor(bits, 0x7FF00000) % 2 ^ 32 or bits
      end
      local x = host:to(tycho.device())
      expect.bytes(x:sort({ descending = true }):flip(0):bytes(), x:sort():bytes())
    end)
  end)

  it("sort rows in several batches on a GPU", function()
    if tycho.device().kind == "cpu" then
      return pending("needs a GPU")
    end
    expect.sweep({ shape = { { 2, 2 ^ 23 + 5 }, { 2100, 16400 } }, dtype = { "float32" } }, check_sort)
  end)

  it("agree with topk on many rows", function()
    local x = tied({ tycho.device().kind == "cpu" and 40 or 2100, 2048 }, "float32")
    local values, positions = x:topk(300)
    check_rows(x, values, positions, true)
    expect.bytes(x:argsort({ descending = true }):slice(1, 0, 300):bytes(), positions:bytes())
  end)

  it("write into their own input", function()
    local x = tycho.array({ 5, 7, 6 }, "int64")
    assert.same({ 7, 6, 5 }, x:sort({ descending = true, out = x }):table())
    assert.same({ 2, 1, 0 }, x:argsort({ out = x }):table())
  end)

  it("can be captured, and read the array afresh at each launch", function()
    expect.sweep({ shape = { { 3, 100 }, { 2, 9000 }, { 1, 20000 }, { 3, 20000 } } }, function(case)
      local x = tycho.zeros(case.shape)
      local values, positions, best, best_positions
      local graph = tycho.capture(function()
        values, positions = x:sort(), x:argsort()
        best, best_positions = x:topk(math.floor(case.shape[2] / 5))
      end)
      for _, scale in ipairs({ 1, -1 }) do
        x:copy_from(tied(case.shape, "float32") * scale)
        graph:launch()
        check_rows(x, values, positions, false)
        check_rows(x, best, best_positions, true)
      end
      graph:free()
    end)
  end)

  it("refuse a bad axis, and too long a one", function()
    local x = tycho.zeros({ 2, 3 })
    expect.refused("argument", "axis 2 is out of range", x.sort, x, 2)
    expect.refused("argument", "axis", tycho.argsort, tycho.zeros({}))
    expect.refused("argument", "descending", x.sort, x, { descending = 1 })
    expect.refused("unsupported", "at most 2147483647 elements", tycho.sort, tycho.zeros({ 0, 2 ^ 31 }))
  end)
end)

describe("searchsorted", function()
  it("places NaN last, and takes the two zeros as equal", function()
    expect.sweep({ dtype = reference.floats }, function(case)
      local sorted = tycho.array({ -math.huge, 0, -1 / math.huge, 2, math.huge, 0 / 0, 0 / 0 }, case.dtype)
      assert.same({ 0, 1, 1, 3, 4, 5, 5 }, sorted:searchsorted(sorted):table())
      assert.same({ 1, 3, 3, 4, 5, 7, 7 }, sorted:searchsorted(sorted, { side = "right" }):table())
    end)
  end)

  -- A GPU copies a row to shared memory if it fits, and if many values are sought in it.
  it("searches rows of every class of length", function()
    local shapes = { { 1, 5 }, { 3, 1000 }, { 2, 6144 }, { 2, 12288 }, { 1, 12289 } }
    expect.sweep({ shape = shapes, dtype = { "float32", "int64", "int16" }, side = { "left", "right" } }, function(case)
      local rows, length = unpack(case.shape)
      local sorted = (tycho.arange(rows * length):reshape(case.shape) * 2 - 25000):cast(case.dtype)
      local values = tycho.arange(5000) * 11 - 25003
      local below = ((values + 25000 + (case.side == "right" and 2 or 1)) / 2):floor():cast("int64")
      local wanted = (below - tycho.arange(rows):reshape({ rows, 1 }) * length):clamp(0, length)
      expect.bytes(wanted:bytes(), sorted:searchsorted(values:cast(case.dtype), { side = case.side }):bytes())
    end)
  end)

  it("finds the largest value of a dtype", function()
    local sorted = tycho.array({ 0, 255, 255 }, "uint8")
    assert.same({ 1, 3, 3 }, sorted:searchsorted(sorted, { side = "right" }):table())
    local flags = tycho.array({ false, true, true }, "bool")
    assert.same({ 0, 1, 1 }, flags:searchsorted(flags):table())
  end)

  it("takes a number, also one that the dtype cannot hold", function()
    local sorted = tycho.array({ 0, 2, 3, 255 }, "uint8")
    for number, position in pairs({ [-1] = 0, [2] = 1, [2.5] = 2, [255] = 3, [300] = 4 }) do
      assert.equal(position, sorted:searchsorted(number):item())
    end
    assert.same({ { 2 }, { 0 } }, sorted:reshape({ 2, 2 }):searchsorted(2.5):table())
    assert.equal(1, tycho.array({ 2LL ^ 62, 2LL ^ 62 + 1 }, "int64"):searchsorted(2LL ^ 62 + 1):item())
  end)

  it("refuses shapes that do not fit, and an unknown side", function()
    local x = tycho.zeros({ 2, 3 })
    expect.refused("argument", "{2, 3} and the values {3, 3} must broadcast", x.searchsorted, x, tycho.zeros({ 3, 3 }))
    expect.refused("argument", "must have the shape {..., length}", tycho.searchsorted, tycho.zeros({}), 1)
    expect.refused("argument", "side", x.searchsorted, x, 1, { side = "middle" })
  end)
end)

describe("nonzero and unique", function()
  it("take -0 as zero, and each NaN as a value of its own", function()
    local x = tycho.array({ { 0 / 0, -1 / math.huge, 2 }, { 0, 2, 0 / 0 } })
    assert.same({ { 0, 0 }, { 0, 2 }, { 1, 1 }, { 1, 2 } }, x:nonzero():table())
    local values, indices, inverse, counts = x:unique_all()
    expect.bytes(values:bytes(), x:unique():bytes())
    assert.same({ false, false, true, true }, values:ne(values):table())
    assert.same({ { 1, 2, 0, 5 }, { { 2, 0, 1 }, { 0, 1, 3 } }, { 2, 2, 1, 1 } },
      { indices:table(), inverse:table(), counts:table() })
  end)

  it("give the same values with and without positions", function()
    expect.sweep({ dtype = reference.dtypes }, function(case)
      local x = tied({ 20000 }, case.dtype)
      expect.bytes(x:unique_all():bytes(), x:unique():bytes())
    end)
  end)

  -- Up to 2,048 parts are counted, so beyond 2^22 elements each has several tiles.
  it("handle arrays of many parts", function()
    local x = tycho.zeros({ 4200, 1000 }, "bool")
    x:slice(0, 0, nil, 600):slice(1, 5, nil, 2):fill(1)
    local wanted = {}
    for row = 0, 4199, 600 do
      for column = 5, 999, 2 do
        wanted[#wanted + 1] = { row, column }
      end
    end
    assert.same(wanted, x:nonzero():table())
    local values, indices, inverse, counts = x:unique_all()
    assert.same({ { false, true }, { 0, 5 }, { 4200000 - #wanted, #wanted } },
      { values:table(), indices:table(), counts:table() })
    assert.is_true(inverse:compare(x).ok)
  end)

  it("are refused in a capture", function()
    local x = tycho.zeros(3)
    for _, name in ipairs({ "nonzero", "unique", "unique_all" }) do
      local ok, message = pcall(tycho.capture, function()
        x[name](x)
      end)
      assert.is_false(ok)
      assert.matches(name .. ": counting the .* capture", message)
    end
  end)
end)
