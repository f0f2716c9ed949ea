-- An index that only the device can check: its error belongs to the data.
local expect = require("spec.support.expect")
local random = require("spec.support.random")
local shell = require("spec.support.shell")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local function take(position, options)
  return tycho.array({ 10, 20 }):take(tycho.array({ position }, "int32"), options)
end

local function raises(position, fn, ...)
  expect.refused("argument", ("index %d is out of range for an axis of length 2"):format(position), fn, ...)
end

local function is_spoiled(array)
  local ok, message = pcall(array.bytes, array)
  assert(ok or message:find("is out of range", 1, true), message)
  return not ok
end

describe("the error of a bad index", function()
  after_each(function()
    pcall(tycho.device().synchronize, tycho.device())
  end)

  it("reaches each of many results on one stream with its own entry, and none of the others", function()
    local results = {}
    stall.briefly(tycho.current_stream())
    for i = 1, 100 do
      results[i] = take(i % 2 == 0 and i or 1)
    end
    for i = 100, 1, -1 do
      if i % 2 == 0 then
        raises(i, results[i].item, results[i])
      else
        assert.equal(20, results[i]:item())
      end
    end
    tycho.device():synchronize()
  end)

  for _, ended in ipairs({ false, true }) do
    it("follows what is computed from the result " .. (ended and "later" or "at once"), function()
      local stream = tycho.Stream()
      stall.briefly(tycho.current_stream())
      local y = take(5)
      if ended then
        raises(5, tycho.device().synchronize, tycho.device())
      end
      for _, derived in ipairs({
        y:view({ 4 }, "uint8"),
        y:cast("float16", { stream = stream }),
        tycho.concat({ take(0), y }):sum(),
        y:reshape({ 1, 1 }):matmul(tycho.full({ 1, 3 }, 1)),
        y:to("cpu") + 1,
        y:to("cpu"):to(tycho.device()),
        y:host(stream),
        tycho.array({ 1, 2 }):take(y:cast("int32")),
        (take(1) + y:add(1, { stream = stream })):add(take(0), { stream = stream }),
      }) do
        raises(5, derived.bytes, derived)
        raises(5, derived.bytes, derived)
      end
    end)
  end

  it("is raised by every way of reading", function()
    local y, folder = take(5), shell.new_folder()
    finally(function()
      shell.remove_folder(folder)
    end)
    for _, read in ipairs({ y.item, y.table, y.bytes, y.host, y.to_dlpack }) do
      raises(5, read, y)
    end
    raises(5, y.to_dlpack, take(5), { stream = tycho.Stream() })
    raises(5, y.compare, y, take(1))
    raises(5, y.compare, take(1), y)
    raises(5, y.copy_from, tycho.HostArray(1), y)
    for _, name in ipairs({ "y.npy", "y.npz", "y.safetensors" }) do
      raises(5, tycho.save, folder .. "/" .. name, name == "y.npy" and y or { a = take(1), y = y })
    end
    assert.equal("", shell.output("ls -A " .. shell.quote(folder)))
  end)

  it("passes through declared work, which never clears it", function()
    local stream, y, other = tycho.current_stream(), take(5), tycho.zeros(1)
    stream:touch({ reads = y, writes = other })
    raises(5, other.item, other)
    stream:touch({ writes = y })
    raises(5, y.item, y)
  end)

  it("stops a function on the host, and passes through a queued one, but not into its state", function()
    local open = tycho.foreign({ name = "tmpfile", signature = "void*()", destructor = "fclose" })
    local write = tycho.foreign({ name = "fwrite", signature = "size_t(const float* x, size_t a, size_t b, void* f)" })
    local copy = tycho.foreign({ name = "memcpy", signature = "void(float* dst, const float* src, size_t count)" })
    local file, bad, copied = open(), take(5):host(tycho.current_stream()), tycho.HostArray(1)
    raises(5, copy, copied, bad, 4)
    copy:enqueue(copied, bad, 4)
    raises(5, copied.item, copied)
    write:enqueue(bad, 4, 1, file)
    assert.equal(1, write(take(1):host(), 4, 1, file))
    file:free()
  end)

  it("ends when the data is overwritten, in any way", function()
    local good = tycho.array({ 20 })
    for _, overwrite in ipairs({
      function(y) y:fill(20) end,
      function(y) y:copy_from({ 20 }) end,
      function(y) y:copy_from(good) end,
      function(y) take(1, { out = y }) end,
      function(y) good:mul(1, { out = y }) end,
    }) do
      for _, y in ipairs({ take(5), take(5):host(tycho.current_stream()) }) do
        overwrite(y)
        assert.equal(20, y:item())
      end
    end
  end)

  it("stays through work that keeps some of the data", function()
    local y = tycho.concat({ take(5), take(1), take(1) })
    y:copy_indexed(tycho.zeros(1), { dst_index = tycho.array({ 1 }, "int32") })
    raises(5, y.table, y:slice(0, 0, 1))
    local z = take(6)
    raises(6, z.item, z:add(1, { out = z }))
  end)

  it("is met, and kept, by the other operations that take an index array", function()
    local bad, good = tycho.array({ 5 }, "int32"), tycho.array({ 1 }, "int32")
    for _, name in ipairs({ "put_along_axis", "scatter_add", "set" }) do
      local x = tycho.zeros(2)
      raises(5, x.table, x[name](x, bad, 1))
      raises(5, x.table, x[name](x, good, 1))
      assert.same({ 0, 1 }, x[name](x:fill(0), good, 1):table())
    end
    for _, name in ipairs({ "take_along_axis", "at" }) do
      local x = tycho.array({ 10, 20 })
      local spoiled, sound = x[name](x, bad), x[name](x, good)
      assert.equal(20, sound:item())
      raises(5, x.item, spoiled)
    end
  end)

  it("does not pass to the next array in the same memory", function()
    take(5):free()
    assert.equal(4, #tycho.DeviceArray(1):bytes())
  end)

  it("keeps to the rows and columns that it was written to", function()
    local ROWS, COLUMNS, generator = 6, 7, random(1)
    local x, bad, spoiled = tycho.zeros({ ROWS, COLUMNS }), take(5), {}
    -- A random block of x, and the numbers of its elements.
    local function draw()
      local top, left = generator:integer(0, ROWS - 1), generator:integer(0, COLUMNS - 1)
      local bottom, right = generator:integer(top + 1, ROWS), generator:integer(left + 1, COLUMNS)
      local block, elements = x:slice(0, top, bottom):slice(1, left, right), {}
      for row = top, bottom - 1 do
        for column = left, right - 1 do
          elements[#elements + 1] = row * COLUMNS + column
        end
      end
      return generator:integer(0, 1) == 0 and block or block:transpose():slice(1, nil, nil, -1), elements
    end
    for step = 1, 1000 do
      tycho.scope(function()
        local block, elements = draw()
        local spoils = generator:integer(0, 3) == 0
        local _ = spoils and block:add(bad, { out = block }) or block:fill(0)
        for _, element in ipairs(elements) do
          spoiled[element] = spoils
        end
        block, elements = draw()
        local expected = false
        for _, element in ipairs(elements) do
          expected = expected or spoiled[element] or false
        end
        assert.equal(expected, is_spoiled(block), "at step " .. step)
      end)
    end
  end)

  it("keeps to its row of an array that is filled row by row", function()
    local x, spoiled = tycho.zeros({ 50, 1 }), {}
    stall.briefly(tycho.current_stream())
    for row = 0, 49 do
      take(row % 7 == 3 and 5 or 1, { out = x:select(0, row) })
    end
    x:select(0, 10):fill(0)
    for row = 0, 49 do
      spoiled[#spoiled + 1] = is_spoiled(x:select(0, row) + 1) and row or nil
    end
    assert.same({ 3, 17, 24, 31, 38, 45 }, spoiled)
  end)

  it("is reported once by a synchronize, also when its result has gone, but not after a read", function()
    local stream = tycho.Stream()
    for position = 2, 200 do
      take(position, { stream = stream }):free()
    end
    raises(2, stream.synchronize, stream)
    stream:synchronize()
    local y = take(7, { stream = stream })
    raises(7, y.item, y)
    stream:synchronize()
  end)

  it("is reported by an event after its work, but not by one before, nor by timing", function()
    local before = tycho.Event():record()
    take(5):free()
    local after = tycho.Event():record()
    assert.is_true(before:elapsed_ms(after) >= 0)
    before:synchronize()
    raises(5, after.synchronize, after)
  end)
end)
