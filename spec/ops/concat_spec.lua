local expect = require("spec.support.expect")
local indexed = require("spec.support.indexed")
local model = require("spec.support.model")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local stall = require("spec.support.stall")
local tycho = require("tycho")

describe("concat", function()
  it("matches the reference over random shapes, strides and dtypes", function()
    expect.sweep({ seed = model.flat(100).positions }, function(case)
      local generator, shape = random(case.seed), {}
      for i = 1, generator:integer(1, 4) do
        shape[i] = generator:pick({ 0, 1, 1, 2, 2, 3, 3, 4, 5, 8 })
      end
      local axis, dtype = generator:integer(0, #shape - 1), generator:pick(reference.one_of_each_size)
      local parts, arrays, total = {}, {}, 0
      for i = 1, generator:integer(1, 4) do
        local length = generator:integer(0, 5)
        parts[i] = placed.new(dtype, indexed.replace_axis(shape, axis, { length }), {
          layout = generator:pick(placed.layouts),
          values = function()
            return generator:integer(0, 254)
          end,
        })
        arrays[i], total = parts[i].array, total + length
      end
      local blocks, wanted = model.count({ unpack(shape, 1, axis) }), {}
      for block = 0, blocks - 1 do
        for _, part in ipairs(parts) do
          for i = 1, part.count / blocks do
            wanted[#wanted + 1] = part:get(block * part.count / blocks + i)
          end
        end
      end
      shape[axis + 1] = total
      local out = placed.new(dtype, shape, { layout = generator:pick(placed.layouts) })
      assert.equal(out.array, tycho.concat(arrays, { axis = axis, out = out.array }))
      out:check(function(i)
        return wanted[i]
      end)
      local fresh = tycho.concat(arrays, { axis = axis - #shape })
      assert.same(shape, fresh.shape)
      expect.bytes(out.array:bytes(), fresh:bytes())
    end)
  end)

  it("reads all its arrays before it writes an out that overlaps them", function()
    local x, parts, wanted = tycho.arange(40), {}, {}
    for i = 1, 40 do
      parts[i], wanted[i] = x:slice(0, 40 - i, 41 - i), 40 - i
    end
    assert.same(wanted, tycho.concat(parts, { out = x }):table())
    local y = tycho.arange(4)
    assert.same({ 0, 1, 0, 1 }, tycho.concat({ y:slice(0, 0, 2), y:slice(0, 0, 2) }, { out = y }):table())
    assert.same({ 0, 1, 0, 0 }, tycho.concat({ y:slice(0, 0, 3), tycho.arange(1) }, { out = y }):table())
  end)

  it("promotes mixed dtypes", function()
    local bytes, flags = tycho.array({ -1, 2 }, "int8"), tycho.array({ true }, "bool")
    local joined = tycho.concat({ flags, bytes, tycho.array({ 200 }, "uint8") })
    assert.same({ "int16", { 1, -1, 2, 200 } }, { joined.dtype, joined:table() })
    joined = tycho.concat({ bytes, tycho.array({ 0.5 }, "float16"), tycho.zeros(0, "bfloat16") })
    assert.same({ "float32", { -1, 2, 0.5 } }, { joined.dtype, joined:table() })
  end)

  -- A launch takes up to 112 arrays, and moves words of up to 16 bytes.
  it("joins many arrays, of any alignment", function()
    expect.sweep({ count = { 8, 9, 112, 300 }, unit = { 1, 2, 4, 8, 16, 1100 }, rows = { 1, 3, 70 } }, function(case)
      local widths, total, parts = {}, 0, {}
      for i = 1, case.count do
        widths[i] = case.unit * (i < 20 and 1 + i % 3 or i % 16 == 0 and 0 or 1)
        total = total + widths[i]
      end
      if total * case.rows > 2 ^ 22 then
        return
      end
      local whole, start = (tycho.arange(total * case.rows) * 7):cast("uint8"):reshape({ case.rows, total }), 0
      for i, width in ipairs(widths) do
        local part = whole:slice(1, start, start + width)
        parts[i], start = i % 2 == 0 and part or part:clone(), start + width
      end
      expect.bytes(whole:bytes(), tycho.concat(parts, { axis = 1 }):bytes())
    end)
  end)

  it("waits for the stream that writes an array", function()
    local writer, x = tycho.Stream(), tycho.zeros(2)
    stall.briefly(writer)
    x:fill(3, { stream = writer })
    assert.same({ 0, 3, 3 }, tycho.concat({ tycho.zeros(1), x }):table())
  end)

  it("refuses arrays that do not fit together", function()
    local x, freed = tycho.zeros({ 2, 3 }), tycho.zeros({ 2, 3 })
    freed:free()
    local function refused(text, ...)
      expect.refused("argument", text, tycho.concat, ...)
    end
    refused("at least one array", {})
    refused("must be a list without holes or named keys, got DeviceArray", x)
    refused("must be a list without holes or named keys", { x, axis = 1 })
    refused("arrays[2] must be an array, got 1", { x, 1 })
    refused("arrays[1] is a freed DeviceArray", { freed, x })
    refused("arrays[3] is a freed DeviceArray", { x, x, freed })
    refused("only along axis 0, got {2, 3} and {2, 4}", { x, tycho.zeros({ 2, 4 }) })
    refused("only along axis 1, got {2, 3} and {2}", { x, tycho.zeros(2) }, { axis = 1 })
    refused("axis 0 is out of range", { tycho.zeros({}) })
    refused("out must be float32 {4, 3}", { x, x }, { out = x })
    local long = tycho.DeviceArray({ 2 ^ 52, 0 }, "uint8")
    refused("too large", { long, long })
  end)
end)
