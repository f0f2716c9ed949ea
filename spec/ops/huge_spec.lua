local indexed = require("spec.support.indexed")
local needs_gpu = require("tycho.busted").needs_gpu
local tycho = require("tycho")

local COUNT = 2 ^ 32 + 8

-- Runs `fn` on a GPU, with no cached memory before it or after.
local function on_gpu(fn)
  return function()
    needs_gpu("16 GiB")
    tycho.memory.trim()
    tycho.scope(fn)
    tycho.memory.trim()
  end
end

local function last(x, count)
  return x:slice(0, -count):table()
end

local function ends(x)
  return { x:select(0, 0):item(), unpack(x:slice(0, -2):table()) }
end

describe("past 2^32 elements #alone", function()
  it("fill and argmax reach the end", on_gpu(function()
    local x = tycho.full(COUNT, 3, "uint8")
    assert.same({ 3, 3, 3 }, last(x, 3))
    x:fill(0):select(0, -1):fill(1)
    assert.equal(2 ^ 32 + 7, x:argmax():item())
    assert.same({ 0, COUNT / 2 - 1 }, x:reshape({ 2, -1 }):argmax({ axis = 1 }):table())
    x:slice(0, 0, nil, 2):fill(2)
    assert.same({ 2, 0, 2, 1 }, last(x, 4))
  end))

  it("elementwise operations reach the end", on_gpu(function()
    local count = 2 ^ 32 + 24
    local x, mask = tycho.full(count + 1, 1, "float16"), tycho.DeviceArray(count + 1, "bool")
    x:select(0, -1):fill(5)
    assert.same({ 2, 2, 6 }, ends(x:add(1, { out = x })))
    assert.same({ 4, 4, 12 }, ends(x:mul(tycho.array(2, "float16"), { out = x })))
    assert.same({ true, false, false }, ends(x:slice(0, nil, nil, -1):gt(4, { out = mask })))
    assert.same({ false, true, true }, ends(mask:eq(false, { out = mask })))
    local rows = x:slice(0, 0, count):reshape({ -1, 8 })
    rows:add(tycho.arange(8, "float16"), { out = rows })
    assert.same({ 4, 11, 12 }, ends(x))
    assert.same({ 11, 4, 5 }, x:slice(0, 2 ^ 32 - 1, 2 ^ 32 + 2):table())
  end))

  it("reductions reach the end", on_gpu(function()
    local x = tycho.zeros(COUNT, "uint8")
    x:select(0, -1):fill(1)
    assert.same({ 1, 1 / COUNT, 1, 0 }, { x:sum():item(), x:mean():item(), x:max():item(), x:min():item() })
    assert.same({ 0, 0, 0, 1 }, x:reshape({ -1, 4 }):sum({ axis = 0 }):table())
    assert.same({ 0, 1 }, last(x:reshape({ -1, 8 }):max({ axis = 1 }), 2))
    assert.same({ 0, 1 }, last(x:reshape({ 2, -1 }):max({ axis = 0 }), 2))
    x:fill(255):select(0, -2):fill(254)
    assert.equal(255 * COUNT - 1, x:reshape({ -1, 24 }):transpose():sum():item())
    assert.equal(2 ^ 32 + 6, x:argmin():item())
  end))

  it("topk reaches the end", on_gpu(function()
    local x = tycho.zeros(COUNT, "uint8")
    x:slice(0, -2):copy_from({ 1, 2 })
    for _, k in ipairs({ 3, 129 }) do
      local values, indices = x:topk(k)
      assert.same({ 2, 1, 0 }, values:slice(0, 0, 3):table())
      assert.same({ 2 ^ 32 + 7, 2 ^ 32 + 6, 0 }, indices:slice(0, 0, 3):table())
    end
  end))

  it("softmax reaches the end", on_gpu(function()
    local x = tycho.zeros(COUNT, "bfloat16")
    for _, shape in ipairs({ { -1 }, { -1, 8 } }) do
      x:fill(-math.huge):slice(0, -2):fill(5)
      local rows = x:reshape(shape)
      rows:softmax({ out = rows })
      assert.same({ 0, 0.5, 0.5 }, last(x, 3))
    end
  end))

  it("copy and cast reach the end", on_gpu(function()
    local x, y = tycho.zeros(COUNT, "uint8"), tycho.full(COUNT, 9, "uint8")
    x:slice(0, -3):copy_from({ 1, 2, 3 })
    assert.same({ 0, 1, 2, 3 }, last(y:copy_from(x), 4))
    y:copy_from(x:slice(0, nil, nil, -1))
    assert.same({ 3, 2, 1, 0 }, y:slice(0, 0, 4):table())
    assert.same({ 0, 0, 0, 0 }, last(y, 4))
    y:copy_from(x:reshape({ -1, 24 }):transpose())
    assert.same({ 0, 3 }, last(y, 2))
    assert.same({ 0, 1, 2, 3 }, last(x:cast("int8"), 4))
  end))

  it("a product reaches its last row", on_gpu(function()
    local m, n = 2 ^ 16 + 8, 2 ^ 16
    local a, b = tycho.full({ m, 8 }, 1, "float16"), tycho.full({ 8, n }, 1, "float16")
    a:select(0, -1):fill(2)
    b:select(1, -1):fill(3)
    assert.same({ { 8, 24 }, { 16, 48 } }, last(tycho.matmul(a, b):slice(1, -2), 2))
  end))
end)

describe("past 2^31 elements #alone", function()
  -- Row r holds r + 1, and ends in r + 101.
  local function marked_rows(count, length)
    local x = tycho.DeviceArray({ count, length }, "uint8")
    for row = 0, count - 1 do
      x:select(0, row):fill(row + 1):select(0, -1):fill(row + 101)
    end
    return x
  end

  -- Odd rows go byte by byte, which takes several launches.
  it("a gather reaches its last row", on_gpu(function()
    for _, length in ipairs({ 2 ^ 29 + 16, 2 ^ 29 + 1 }) do
      local y = marked_rows(3, length):take(tycho.array({ 2, 0, 1, 1, 2 }, "int32"))
      assert.same({ { 3, 103 }, { 1, 101 }, { 2, 102 }, { 2, 102 }, { 3, 103 } }, y:slice(1, -2):table())
      assert.same({ length - 1, length - 1 }, y:slice(0, -2):argmax({ axis = 1 }):table())
      y:free()
    end
  end))

  it("one row can be that long, and its bad index is reported once", on_gpu(function()
    local length = 2 ^ 31 + 3
    local x, y = marked_rows(1, length), tycho.zeros({ 2, length }, "uint8")
    y:copy_indexed(x, { dst_index = tycho.array({ 1, 1 }, "int8"), src_index = tycho.array({ 0, 1 }, "int8") })
    indexed.faults("index 1 is out of range for an axis of length 1")
    local bare = tycho.DeviceView(y.ptr, y.shape, y.dtype) -- which can be read in spite of the bad index
    local samples = bare:take({ 0, 2 ^ 30, 2 ^ 30 + 1, length - 1 }, { axis = 1 })
    assert.same({ { 0, 0, 0, 0 }, { 1, 1, 1, 101 } }, samples:table())
    y:free()
  end))

  it("an index reaches the end of an axis", on_gpu(function()
    local x, final = tycho.zeros(2 ^ 32 + 8, "uint8"), 2 ^ 32 + 7
    for value, form in ipairs(indexed.forms) do
      local values = tycho.array({ 9, 8, value }, "uint8")
      x:copy_indexed(values, { dst_index = indexed.index({ final, 7, final }, form) })
      assert.same({ 8, value }, { x:select(0, 7):item(), x:select(0, -1):item() })
      assert.same({ value, 0 }, x:take(indexed.index({ final, final - 1 }, form)):table())
    end
  end))
end)

describe("on 2^28 elements", function()
  it("a sum counts each of them once", on_gpu(function()
    local count = 2 ^ 28 - 3
    local expected = tycho.array((0LL + count) * (count - 1) / 2, "int64")
    assert.equal(expected:bytes(), tycho.arange(count, "int32"):sum():bytes())
  end))

  it("float32 sums stay accurate", on_gpu(function()
    local x = tycho.full(2 ^ 28, 0.1)
    local tenth = x:select(0, 0):item()
    assert.near(tenth, x:mean():item(), 2 ^ -20 * tenth)
    assert.near(tenth, x:reshape({ -1, 64 }):sum({ axis = 0 }):min():item() / 2 ^ 22, 2 ^ -20 * tenth)
    assert.near(1, tycho.randn(2 ^ 28, "float32", { seed = 1 }):softmax():sum():item(), 2 ^ -17)
  end))
end)
