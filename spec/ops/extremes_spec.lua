-- Shapes and values that could make a kernel's launch fail, or steer it outside its arrays.
local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local tycho = require("tycho")

local NAN, INFINITY = 0 / 0, math.huge

describe("more rows than the 65,535 blocks of a grid's y or z", function()
  local ROWS, WIDTH, PEAK = 2 ^ 16 + 9, 8, 64

  local function peak_at(row)
    return row % 7
  end

  -- Each row is zeros, but for its peak.
  local function peaks(dtype)
    local places = {}
    for row = 0, ROWS - 1 do
      places[row + 1] = { peak_at(row) }
    end
    return tycho.arange(WIDTH):eq(tycho.array(places, "int64")):cast(dtype) * PEAK
  end

  -- `expected(row, column)` gives each element of `result`, as a matrix with ROWS rows.
  local function check(result, expected, tolerance)
    local values = result:cast("float64"):host()
    local data, width = values:data(), values.nbytes / 8 / ROWS
    assert.is_true(width >= 1)
    for i = 0, ROWS * width - 1 do
      local row, column = math.floor(i / width), i % width
      local near = math.abs(data[i] - expected(row, column)) <= (tolerance or 0)
      if not near then
        error(("row %d, column %d is %g, not %g"):format(row, column, data[i], expected(row, column)))
      end
    end
    values:free()
  end

  local function peak_of(height)
    return function(row, column)
      return column == peak_at(row) and height or 0
    end
  end

  it("are all normalized", function()
    tycho.scope(function()
      local x = peaks("float32")
      check(x:softmax(), peak_of(1), 1e-7)
      check(x:rms_norm(nil, { eps = 0 }), peak_of(math.sqrt(WIDTH)), 1e-6)
    end)
  end)

  it("are all searched", function()
    tycho.scope(function()
      local x = peaks("float32")
      check(x:argmax({ axis = 1 }), peak_at)
      check(select(2, x:topk(1)), peak_at)
      check(x:sample({ top_k = 1, seed = 1 }), peak_at)
    end)
  end)

  it("are all turned", function()
    tycho.scope(function()
      local options = { frequencies = tycho.full(WIDTH / 2, math.pi) }
      check(peaks("float32"):reshape({ ROWS, 1, WIDTH }):rope(tycho.array(1, "int32"), options), peak_of(-PEAK), 1e-4)
    end)
  end)

  -- A lone key gets all the weight. On a GPU these take the kernel for any task, for one query and for many.
  it("all attend, as sequences or as heads", function()
    expect.sweep({
      way = { { "float32", 1 }, { "float16", 1 }, { "bfloat16", 2 } },
      shape = { { ROWS, 1, 1, WIDTH }, { 1, 1, ROWS, WIDTH } },
    }, function(case)
      local dtype, queries = unpack(case.way)
      local v = peaks(dtype):reshape(case.shape)
      local q = tycho.zeros({ case.shape[1], queries, case.shape[3], WIDTH }, dtype)
      check(q:attention(v, v):select(1, -1), peak_of(PEAK))
    end)
  end)
end)

describe("values that are not finite", function()
  -- The lengths lie on each side of where a GPU changes its kernel.
  local LENGTHS, VALUES = { 1, 129, 4097 }, { NAN, INFINITY, -INFINITY }

  it("that fill a row give its first positions", function()
    expect.sweep({ dtype = { "float32", "bfloat16" }, length = LENGTHS, value = VALUES }, function(case)
      local x = tycho.full({ 2, case.length }, case.value, case.dtype)
      assert.same({ 0, 0 }, x:argmax({ axis = 1 }):table())
      assert.same({ 0, 0 }, x:argmin({ axis = 1 }):table())
      for _, options in ipairs({ {}, { top_k = 3 }, { top_k = 200, top_p = 0.5 }, { top_p = 0 } }) do
        assert.same({ 0, 0 }, x:sample(options):table())
      end
      for _, k in ipairs({ 1, math.min(case.length, 128), case.length }) do
        local first = tycho.arange(k):table()
        assert.same({ first, first }, select(2, x:topk(k)):table())
        assert.same({ first, first }, select(2, x:topk(k, { largest = false })):table())
      end
    end)
  end)

  -- A GPU's kernel for one query may give NaN where the exact result is infinite.
  it("among the values of one query spoil only their own column of their own head", function()
    expect.sweep({ dtype = { "float16", "bfloat16" }, keys = { 5, 700 }, value = VALUES }, function(case)
      local k, v = tycho.zeros({ case.keys, 2, 8 }, case.dtype), tycho.full({ case.keys, 2, 8 }, 1, case.dtype)
      v:select(0, 3):select(0, 1):select(0, 5):fill(case.value)
      local out = placed.new(case.dtype, { 1, 2, 8 }, { layout = "padded" })
      tycho.zeros({ 1, 2, 8 }, case.dtype):attention(k, v, { out = out.array })
      local spoiled = out:fetch():get(8 + 6)
      assert.is_true(spoiled == case.value or spoiled ~= spoiled)
      out:check(function(i)
        return i == 8 + 6 and spoiled or 1
      end)
    end)
  end)
end)

describe("attention in half precision", function()
  it("gives zeros without any key", function()
    expect.sweep({ dtype = { "float16", "bfloat16" }, queries = { 1, 3 }, causal = { false, true } }, function(case)
      local q, none = tycho.full({ case.queries, 2, 8 }, 1, case.dtype), tycho.zeros({ 0, 1, 8 }, case.dtype)
      local out = placed.new(case.dtype, q.shape)
      q:attention(none, none, { causal = case.causal, out = out.array })
      out:check(function()
        return 0
      end)
    end)
  end)

  it("reports a length whose low 32 bits alone are in range", function()
    local lengths = { 2 ^ 32 + 1, 1 - 2 ^ 32 }
    expect.sweep({ queries = { 1, 3 }, keys = { 4, 600 }, length = lengths }, function(case)
      local q, v = tycho.zeros({ case.queries, 1, 8 }, "float16"), tycho.full({ case.keys, 1, 8 }, 1, "float16")
      local y, stream = q:attention(v, v, { length = tycho.array(case.length, "int64") }), tycho.current_stream()
      expect.refused("argument", ("%d"):format(case.length), stream.synchronize, stream)
      expect.refused("argument", "out of range", y.table, y)
    end)
  end)
end)
