-- On CUDA, aligned row-major arrays take a flat kernel with a tail. Other layouts go by vectors where their rows
-- allow it, and by elements otherwise. The rarer dtypes share the kernels of their working dtype.
local elementwise = require("spec.support.elementwise")
local expect = require("spec.support.expect")
local ffi = require("ffi")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local TYPED = { "float64", "float32", "float16", "bfloat16", "int32", "int64", "int16", "int8", "uint8" }
local ONE_OF_EACH_FORM = { "neg", "sub", "lt", "clamp", "where" }

-- `describe_operand(i)` gives a shape and a layout, or nothing for a number.
local function check(generator, name, dtype, shape, out_layout, describe_operand)
  local operands = {}
  for i = 1, elementwise.arity(name) do
    local own, own_shape, layout = elementwise.operand_dtype(name, dtype, i), describe_operand(i)
    if own_shape then
      operands[i] = elementwise.operand(generator, own, own_shape, { layout = layout })
    else
      repeat
        operands[i] = elementwise.draw(generator, own)
      until name ~= "pow" or operands[i] >= 0
    end
  end
  local out = placed.new(elementwise.result_dtype(name, dtype), shape, { layout = out_layout })
  elementwise.check(name, dtype, operands, out)
end

local function random_shape(generator)
  local shape = {}
  for axis = 1, generator:integer(0, 4) do
    shape[axis] = generator:pick({ 1, 2, 3, 3, 5, 8 })
  end
  if #shape > 0 and generator:unit() < 0.1 then
    shape[generator:integer(1, #shape)] = 0
  end
  return shape
end

local function shape_that_broadcasts(generator, shape)
  local own = { unpack(shape, generator:integer(1, #shape + 1)) }
  for axis = 1, #own do
    own[axis] = generator:unit() < 0.3 and 1 or own[axis]
  end
  return own
end

describe("elementwise operations", function()
  it("are right over random shapes, strides and numbers", function()
    local generator = random(1)
    for _, dtype in ipairs(reference.dtypes) do
      expect.sweep({ dtype = { dtype }, name = elementwise.names(dtype), round = { 1, 2 } }, function(case)
        local shape, whole = random_shape(generator), generator:integer(1, elementwise.arity(case.name))
        check(generator, case.name, dtype, shape, generator:pick(placed.layouts), function(i)
          if i == whole or generator:unit() < 0.7 then
            return i == whole and shape or shape_that_broadcasts(generator, shape), generator:pick(placed.layouts)
          end
        end)
      end)
    end
  end)

  it("are right in every lane, both flat and by rows", function()
    local generator = random(2)
    for _, dtype in ipairs(TYPED) do
      local choices = { dtype = { dtype }, name = elementwise.names(dtype), layout = { "contiguous", "padded_16" } }
      expect.sweep(choices, function(case)
        local shape = case.layout == "contiguous" and { 67 } or { 3, 16 }
        check(generator, case.name, dtype, shape, case.layout, function()
          return shape, case.layout
        end)
      end)
    end
  end)

  it("cover flat arrays of any length, with their tails", function()
    local generator, dtypes = random(3), { "float64", "float32", "float16" }
    local counts = { 0, 1, 2, 7, 8, 9, 1025, 4096, 8207 }
    expect.sweep({ dtype = dtypes, name = ONE_OF_EACH_FORM, count = counts }, function(case)
      check(generator, case.name, case.dtype, { case.count }, "contiguous", function()
        return { case.count }
      end)
    end)
  end)

  it("take a number or a misaligned array in each place", function()
    local generator, oddities = random(4), { "number", "offset_1", "offset_2", "offset_4" }
    expect.sweep({ dtype = TYPED, name = ONE_OF_EACH_FORM, place = { 0, 1, 2, 3 }, odd = oddities }, function(case)
      local is_number = case.odd == "number"
      if case.place > elementwise.arity(case.name) or is_number and (case.place == 0 or case.name == "neg") then
        return
      end
      check(generator, case.name, case.dtype, { 27 }, case.place == 0 and case.odd or nil, function(i)
        if i ~= case.place or not is_number then
          return { 27 }, i == case.place and case.odd or nil
        end
      end)
    end)
  end)

  it("broadcast rows, columns and single elements in each place", function()
    local generator, shapes = random(5), { { 16 }, { 5, 1 }, { 3, 1, 16 }, {} }
    local names = { "sub", "lt", "clamp", "where" }
    expect.sweep({ dtype = TYPED, name = names, place = { 1, 2, 3 }, shape = shapes }, function(case)
      if case.place <= elementwise.arity(case.name) then
        check(generator, case.name, case.dtype, { 3, 5, 16 }, "contiguous", function(i)
          local is_number = i == 3 and case.place == 1
          return i == case.place and case.shape or not is_number and { 3, 5, 16 } or nil
        end)
      end
    end)
  end)

  it("cover strided arrays of several blocks", function()
    local generator = random(6)
    expect.sweep({ dtype = { "float32", "bfloat16", "uint8" }, layout = placed.layouts }, function(case)
      check(generator, "maximum", case.dtype, { 17, 264 }, "contiguous", function(i)
        return i == 1 and { 17, 264 } or { 264 }, case.layout
      end)
    end)
  end)

  it("cover many short rows", function()
    local generator, shapes = random(9), { { 3 }, { 700, 1 }, { 2, 1, 3 } }
    expect.sweep({ dtype = { "float32", "int16" }, shape = shapes, layout = placed.layouts }, function(case)
      check(generator, "sub", case.dtype, { 2, 700, 3 }, case.layout, function(i)
        return i == 1 and { 2, 700, 3 } or case.shape, case.layout
      end)
    end)
  end)

  it("broadcast over eight axes", function()
    check(random(7), "sub", "float32", { 2, 3, 2, 2, 3, 2, 2, 4 }, "contiguous", function(i)
      return i == 1 and { 2, 1, 2, 1, 3, 1, 2, 1 } or { 3, 1, 2, 1, 2, 1, 4 }
    end)
  end)

  it("split a million elements into vectors and the ends of their rows", function()
    local rows, pitch, columns = 3, 2 ^ 19, 2 ^ 19 - 3
    local x, expected = tycho.arange(rows * pitch, "int32"), ffi.new("int32_t[?]", rows * pitch)
    for i = 0, rows * pitch - 1 do
      expected[i] = i % pitch < columns and i - math.floor(i / pitch) or i
    end
    local part = x:reshape({ rows, pitch }):slice(1, 0, columns)
    part:sub(tycho.arange(rows, "int32"):reshape({ rows, 1 }), { out = part })
    expect.bytes(ffi.string(expected, x.nbytes), x:bytes())
  end)
end)

describe("the out of an elementwise operation", function()
  it("may be any of the operands", function()
    local generator, layouts = random(8), { "contiguous", "padded_16", "reversed" }
    expect.sweep({ dtype = { "float16", "int32", "bool" }, layout = layouts, place = { 2, 3 } }, function(case)
      local operands = {}
      for i, dtype in ipairs({ "bool", case.dtype, case.dtype }) do
        operands[i] = elementwise.operand(generator, dtype, { 33, 40 }, { layout = case.layout })
      end
      elementwise.check("where", case.dtype, operands, operands[case.place])
    end)
  end)

  it("needs no temporary in place", function()
    local x = tycho.zeros({ 64, 64 })
    local part = x:slice(1, 1)
    tycho.memory.trim()
    local peak = tycho.memory.stats().peak
    x:add(1, { out = x }):add(x, { out = x })
    part:mul(part, { out = part })
    assert.equal(peak, tycho.memory.stats().peak)
    assert.same({ 2, 4, 4 }, x:select(0, -1):slice(0, 0, 3):table())
    x:add(x:transpose(), { out = x })
    assert.is_true(tycho.memory.stats().peak > peak)
  end)

  it("may overlap the operands in any way", function()
    local N = 96
    local CUTS = {
      ahead = function(x) return x:slice(0, 0, -1), x:slice(0, 1) end,
      behind = function(x) return x:slice(0, 1), x:slice(0, 0, -1) end,
      reversed = function(x) return x:slice(0, nil, nil, -1), x end,
      transposed = function(x) return x:transpose(), x end,
      first_row = function(x) return x:select(0, 0), x end,
      first_element = function(x) return x:slice(0, 0, 1):slice(1, 0, 1), x end,
    }
    expect.sweep({ cut = { "ahead", "behind", "reversed", "transposed", "first_row", "first_element" } }, function(case)
      local operand, out = CUTS[case.cut]((tycho.arange(N * N, "float32") + 1):reshape({ N, N }))
      local expected = tycho.add(out:clone(), operand:clone()):bytes()
      expect.bytes(expected, tycho.add(out, operand, { out = out }):bytes())
    end)
  end)

  it("may overlap an operand of another dtype", function()
    local x = tycho.arange(5000, "int32")
    local expected = x:lt(2000):bytes()
    local mask = tycho.DeviceView(x.ptr, 5000, "bool", { owner = x, writable = true })
    expect.bytes(expected, x:lt(2000, { out = mask }):bytes())
    expected = mask:cast("int32"):bytes()
    expect.bytes(expected, mask:where(1, 0, { out = x }):bytes())
  end)
end)
