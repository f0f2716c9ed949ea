local indexed = require("spec.support.indexed")
local tycho = require("tycho")

describe("past 2^31 elements", function()
  before_each(function()
    tycho.memory.trim()
  end)

  after_each(function()
    tycho.memory.trim()
  end)

  local function on_gpu(name, fn)
    it(name, function()
      if tycho.device().kind ~= "cuda" then
        pending("needs a GPU with 16 GiB")
      end
      tycho.scope(fn)
    end)
  end

  -- Row r holds r + 1, and ends in r + 101.
  local function marked_rows(count, length)
    local x = tycho.DeviceArray({ count, length }, "uint8")
    for row = 0, count - 1 do
      x:select(0, row):fill(row + 1):select(0, -1):fill(row + 101)
    end
    return x
  end

  -- Odd rows go byte by byte, which takes several launches.
  on_gpu("a gather reaches its last row", function()
    for _, length in ipairs({ 2 ^ 29 + 16, 2 ^ 29 + 1 }) do
      local y = marked_rows(3, length):take(tycho.array({ 2, 0, 1, 1, 2 }, "int32"))
      assert.same({ { 3, 103 }, { 1, 101 }, { 2, 102 }, { 2, 102 }, { 3, 103 } }, y:slice(1, -2):table())
      assert.same({ length - 1, length - 1 }, y:slice(0, -2):argmax({ axis = 1 }):table())
      y:free()
    end
  end)

  on_gpu("one row can be that long, and its bad index is reported once", function()
    local length = 2 ^ 31 + 3
    local x, y = marked_rows(1, length), tycho.zeros({ 2, length }, "uint8")
    y:copy_indexed(x, { dst_index = tycho.array({ 1, 1 }, "int8"), src_index = tycho.array({ 0, 1 }, "int8") })
    indexed.faults("index 1 is out of range for an axis of length 1")
    local samples = y:take({ 0, 2 ^ 30, 2 ^ 30 + 1, length - 1 }, { axis = 1 })
    assert.same({ { 0, 0, 0, 0 }, { 1, 1, 1, 101 } }, samples:table())
  end)

  on_gpu("an index reaches the end of an axis", function()
    local x, last = tycho.zeros(2 ^ 32 + 8, "uint8"), 2 ^ 32 + 7
    for value, form in ipairs(indexed.forms) do
      local values = tycho.array({ 9, 8, value }, "uint8")
      x:copy_indexed(values, { dst_index = indexed.index({ last, 7, last }, form) })
      assert.same({ 8, value }, { x:select(0, 7):item(), x:select(0, -1):item() })
      assert.same({ value, 0 }, x:take(indexed.index({ last, last - 1 }, form)):table())
    end
  end)
end)
