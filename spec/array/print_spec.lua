local tycho = require("tycho")

local CPU = { device = "cpu" }

local function body(x)
  return (tostring(x):match("^.-%)%s(.*)$"))
end

describe("tostring of an array", function()
  it("keeps a short row on the line of its dtype, shape and device", function()
    assert.equal("DeviceArray(int64, {3}, cpu) [8, 9, 10]", tostring(tycho.arange(8, 11, CPU)))
    local host = tycho.array({ 1.5, 0 / 0, -math.huge }, "float16"):host()
    assert.matches("^HostArray%(float16, {3}, .*%) %[1.5, nan, %-inf%]$", tostring(host))
    assert.matches("^DeviceView%(bool, {}, .*%) true$", tostring(tycho.array(true, "bool"):view()))
    assert.equal("[18446744073709551615]", body(tycho.full(1, 0ULL - 1, "uint64")))
    assert.equal("[]", body(tycho.zeros({ 2 ^ 40, 0 })))
  end)

  -- The expected texts of integers are those of NumPy's array2string(x, 80, separator=", ").
  it("nests rows, with a blank line between matrices", function()
    local x = tycho.arange(0, 16, 2):reshape({ 2, 2, 2 })
    assert.equal("[[[ 0,  2],\n  [ 4,  6]],\n\n [[ 8, 10],\n  [12, 14]]]", body(x))
  end)

  it("lines up decimal points", function()
    assert.equal("[[  1.5 , -20.25],\n [100   ,   0   ]]", body(tycho.array({ { 1.5, -20.25 }, { 100, 0 } })))
  end)

  it("wraps a long row", function()
    assert.equal("[100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115,\n 116, 117]",
      body(tycho.arange(100, 118)))
  end)

  it("shows the ends of each long axis, past 1000 elements", function()
    assert.is_nil(body(tycho.arange(1000)):find("...", 1, true))
    assert.equal("[0, 1, 2, ..., 998, 999, 1000]", body(tycho.arange(1001)))
    assert.equal(table.concat({
      "[[   0,  100,  200, ..., 1700, 1800, 1900],",
      " [   1,  101,  201, ..., 1701, 1801, 1901],",
      " [   2,  102,  202, ..., 1702, 1802, 1902],",
      " ...,",
      " [  97,  197,  297, ..., 1797, 1897, 1997],",
      " [  98,  198,  298, ..., 1798, 1898, 1998],",
      " [  99,  199,  299, ..., 1799, 1899, 1999]]",
    }, "\n"), body(tycho.arange(2000):reshape({ 20, 100 }).T))
    assert.equal("[[   0,    1,    2, ...,  997,  998,  999],\n [1000, 1001, 1002, ..., 1997, 1998, 1999]]",
      body(tycho.arange(2000):reshape({ 2, 1000 })))
  end)

  it("reads only what it shows", function()
    local text = body(tycho.full(1, 7, "uint8"):broadcast_to({ 2 ^ 15, 2 ^ 15, 2 ^ 15 }))
    assert.equal(6 ^ 3, select(2, text:gsub("7", "")))
  end)
end)

describe("a shape", function()
  it("prints its entries, whatever a script has put in it", function()
    local shape = tycho.zeros({ 2, 0, 2 ^ 40 }).shape
    assert.equal("{2, 0, 1099511627776}", tostring(shape))
    shape[2], shape[4] = {}, 5
    assert.equal("{2, ?, 1099511627776, 5}", tostring(shape))
    assert.equal("{}", tostring(tycho.array(1).shape))
  end)

  it("is otherwise a plain table", function()
    local x = tycho.zeros({ 2, 3 })
    assert.same({ 2, 3 }, x.shape)
    assert.same({ 2, nil, 3 }, { #x.shape, x.shape[0], x.shape[2] })
    assert.same({ 2, 3 }, tycho.ones(x.shape).shape)
    assert.same({ 2, 3 }, tycho.array(x.shape):table())
    assert.equal("[2,3]", require("dkjson").encode(x.shape))
  end)
end)

describe("a comparison", function()
  it("prints its verdict and its figures", function()
    local x = tycho.array({ 1, 2, 4 })
    assert.equal("Comparison(close, max_abs 0, max_rel 0, atol 1e-08, rtol 1e-05)", tostring(x:compare(x)))
    assert.equal("Comparison(not close, mismatches 1, max_abs 0.5, max_rel 0.2, worst 1, atol 0, rtol 0.1)",
      tostring(x:compare(tycho.array({ 1, 2.5, 4 }), { atol = 0, rtol = 0.1 })))
  end)
end)
