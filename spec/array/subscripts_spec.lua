-- What the harness, which checks the values of `at` and `set` against NumPy, cannot see.
local expect = require("spec.support.expect")
local tycho = require("tycho")

local refused = expect.refused

local function counting(shape)
  return tycho.arange(require("spec.support.model").count(shape)):reshape(shape)
end

describe("at", function()
  it("gives a view with a handle of its own, unless there is an array among the entries", function()
    local x = counting({ 2, 3 })
    x:at(1, "::2"):fill(9)
    x:at({ 0 }):fill(7)
    x:at("..."):free()
    x:at():free()
    assert.same({ { 0, 1, 2 }, { 9, 4, 9 } }, x:table())
  end)

  it("takes a slice as a table, or with spaces and bounds of any size", function()
    local x = counting({ 6 })
    assert.same({ 4, 2 }, x:at({ start = -2, stop = 0, step = -2 }):table())
    assert.same({ 6 }, x:at({}).shape)
    assert.same({ 1, 3, 5 }, x:at(" +1 : 99999999999999999999 : 2 "):table())
  end)

  it("never lets an empty list overwrite the array", function()
    local x = counting({ 3 })
    refused("argument", "may be a slice or a list", x.set, x, {}, 7)
    refused("argument", "an entry before the value", x.set, x, x:lt(0), {})
    assert.same({ 0, 1, 2 }, x:table())
  end)

  it("takes an empty table as its options, and refuses one that could as well be a slice", function()
    local x = counting({ 2, 3 })
    assert.equal(5, x:at(1, 2, {}):item())
    assert.same({ 4, 5 }, x:at(x:gt(3), {}):table())
    assert.same({ 3, 4, 5 }, x:at(1, "...", {}):table())
    assert.same({ 3, 4, 5 }, x:at("...", 1, {}, { out = tycho.zeros(3, x.dtype) }):table())
    refused("argument", "may be a slice or the options", x.at, x, "...", 1, {})
  end)

  it("takes nested lists, and lists of booleans", function()
    local x = counting({ 2, 3 })
    assert.same({ { 0, 2 }, { 3, 5 } }, x:at({ { 0 }, { 1 } }, { 0, -1 }):table())
    assert.same({ { 0, 2 }, { 3, 5 } }, x:at(":", { true, false, true }):table())
  end)

  it("counts an integer as an index when it places the indexed axes", function()
    local x = counting({ 2, 3, 4 })
    assert.same({ 5, 3 }, x:at(0, ":", { 0, 1, 2, 3, 0 }).shape)
    assert.same({ 2, 5 }, x:at(":", 0, { 0, 1, 2, 3, 0 }).shape)
    assert.same({ 5, 2 }, x:at(":", 0, "...", { 0, 1, 2, 3, 0 }).shape)
  end)

  it("says what is wrong with an entry", function()
    local x = counting({ 2, 3 })
    for text, entries in pairs({
      ["position 3 is out of range for axis 1 of the shape {2, 3}"] = { 0, 3 },
      ["position -3 is out of range for axis 0"] = { { 0, -3 } },
      ["the entries index 3 axes"] = { 0, 0, 0 },
      ['only one entry may be "..."'] = { "...", "..." },
      ['got the string "1"'] = { "1" },
      ['got the string "1:2:3:4"'] = { "1:2:3:4" },
      ['got the string "0.5:"'] = { "0.5:" },
      ["must not be 0"] = { "::0" },
      ["unknown option 'last'"] = { { last = 1 }, 0 },
      ["must be an integer, got 0.5"] = { 0.5 },
      ["got boolean"] = { true },
      ["only integers or only booleans"] = { { 0, true } },
      ["an integer dtype or bool, got float32"] = { tycho.zeros(1) },
      ["a mask of the shape {3} does not match"] = { tycho.ones(3, "bool") },
      ["must broadcast together, got {2} and {3}"] = { { 0, 1 }, { 0, 1, 2 } },
    }) do
      assert.matches("argument: at: ", refused("argument", text, x.at, x, unpack(entries)))
    end
    refused("argument", "got nil", x.at, x, nil, 0)
    refused("argument", "axis of length 0", tycho.at, tycho.zeros(0), tycho.zeros(1, "int32"))
  end)

  it("reports an entry of an array that is out of range for its own axis", function()
    local x = counting({ 2, 3 })
    for index, axis in pairs({ [3] = 3, [-4] = 3 }) do
      local y = x:at(tycho.array({ 0 }, "int8"), tycho.array({ index }, "int32"))
      refused("argument", ("index %d is out of range for an axis of length %d"):format(index, axis), y.table, y)
    end
    x.device:synchronize()
  end)

  it("reads an index afresh at each launch of a graph, and refuses a mask there", function()
    local x, index = counting({ 2, 3 }), tycho.array({ 0 }, "int64")
    local graph, y = tycho.capture(x.at, x, { 1 }, index)
    index:fill(-1)
    graph()
    assert.same({ 5 }, y:table())
    refused("unsupported", "at: ", tycho.capture, x.at, x, x:gt(0))
  end)
end)

describe("set", function()
  it("reads a value that overlaps its target first", function()
    local x = counting({ 4 })
    assert.equal(x, x:set("1:", x:at(":-1")))
    assert.same({ 0, 0, 1, 2 }, x:table())
    assert.same({ 2, 1, 0, 0 }, x:set({ 3, 2, 1, 0 }, x):table())
    assert.same({ 9, 8, 7, 0 }, x:set(x:at(":3"), { 7, 8, 9 }):table())
  end)

  it("lets the last of many duplicates win", function()
    local positions = tycho.arange(6000)
    local x = tycho.zeros({ 2, 3 }, "int64"):set(positions % 2, positions % 3, positions)
    assert.same({ { 5994, 5998, 5996 }, { 5997, 5995, 5999 } }, x:table())
  end)

  it("takes a value with surplus leading axes of length 1", function()
    local value = tycho.array({ { { 7, 8 } } })
    assert.same({ 7, 8, 7, 8 }, counting({ 4 }):set(":2", value):set({ 2, 3 }, value):table())
  end)

  it("can be captured with a mask and a number", function()
    local x = counting({ 4 })
    local graph = tycho.capture(function()
      x:set(x:gt(1), -1)
    end)
    x:set(0, 5)
    graph()
    assert.same({ -1, 1, -1, -1 }, x:table())
  end)

  it("changes nothing when it refuses", function()
    local x = counting({ 3 }):cast("uint8")
    for _, entry in ipairs({ ":", { 0, 1, 2 }, x:ge(0) }) do
      refused("argument", "set: ", x.set, x, entry, 256)
      refused("argument", "set: ", x.set, x, entry, 0.5)
      refused("argument", "set: cannot broadcast {2} to {3}", x.set, x, entry, { 1, 2 })
      refused("argument", "read-only", x.set, x:view(), entry, 1)
    end
    refused("argument", "the value must be", x.set, x)
    assert.same({ 0, 1, 2 }, x:table())
  end)
end)

describe("brackets", function()
  it("are an error that names at and set, for any key but a string", function()
    local x = counting({ 3 })
    for _, key in ipairs({ 0, true, {}, x:gt(0) }) do
      refused("argument", "x:at(...)", function()
        return x[key], nil
      end)
      refused("argument", "x:set(..., value)", function()
        x[key] = 1
      end)
    end
    assert.is_nil(x.unknown)
  end)
end)
