local expect = require("spec.support.expect")
local ffi = require("ffi")
local model = require("spec.support.model")
local placed = require("spec.support.placed")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local SIZES = reference.one_of_each_size

-- `src` and `dst` name layouts; `host` is "src", "dst" or "both".
local function check_copy(case)
  local function on_host(side)
    return case.host == side or case.host == "both"
  end
  local src = placed.noise(case.dtype, case.shape, { layout = case.src, host = on_host("src") })
  local dst = placed.new(case.dtype, case.dst_shape or case.shape, { layout = case.dst, host = on_host("dst") })
  dst.array:copy_from(src.array, tycho.current_stream())
  dst:check_copy_of(src)
end

local function noise(nbytes)
  local words = ffi.new("int32_t[?]", nbytes / 4 + 1)
  for i = 0, nbytes / 4 do
    words[i] = bit.tobit(i * 0x1F3779B1)
  end
  return ffi.string(words, nbytes)
end

describe("a copy", function()
  it("goes between any two layouts", function()
    expect.sweep({ dtype = SIZES, src = placed.layouts, dst = placed.layouts, shape = { { 3, 19, 48 } } }, check_copy)
  end)

  it("handles every rank up to 8", function()
    local shapes = { {} }
    for rank = 1, 8 do
      shapes[rank + 1] = { unpack({ 3, 2, 4, 2, 3, 2, 2, 5 }, 1, rank) }
    end
    local layouts = { "permuted", "reversed", "padded" }
    expect.sweep({ dtype = { "int16" }, shape = shapes, src = layouts, dst = layouts }, check_copy)
  end)

  it("handles misaligned starts and odd tails", function()
    expect.sweep({
      dtype = SIZES,
      shape = { { 1 }, { 15 }, { 16 }, { 33 }, { 4099 }, { 5, 17 } },
      src = { "contiguous", "offset_1", "offset_4" },
      dst = { "contiguous", "offset_1" },
    }, check_copy)
  end)

  it("transposes ragged tiles, with batch axes", function()
    local shapes = { { 64, 128 }, { 33, 31 }, { 65, 129 }, { 2, 1000 }, { 1000, 3 }, { 2, 3, 70, 45 } }
    expect.sweep({ dtype = SIZES, shape = shapes, src = { "transposed", "permuted" } }, check_copy)
    expect.sweep({ dtype = SIZES, shape = shapes, dst = { "transposed" }, src = { "padded", "reversed" } }, check_copy)
  end)

  it("transposes an axis that is shorter than a tile, as an image's channels are", function()
    local shapes = { { 3, 1100 }, { 1100, 3 }, { 7, 600 }, { 600, 7 }, { 2, 300, 12 }, { 2, 12, 300 }, { 20, 150 } }
    expect.sweep({ dtype = SIZES, shape = shapes, src = { "transposed" } }, check_copy)
  end)

  it("reaches strided pinned memory on either side", function()
    local layouts = { "contiguous", "padded", "reversed", "transposed" }
    expect.sweep({
      dtype = { "uint8", "int32" },
      host = { "src", "dst", "both" },
      src = layouts,
      dst = layouts,
      shape = { { 2, 33, 35 } },
    }, check_copy)
  end)

  it("keeps row-major order between different shapes", function()
    local layouts = { "contiguous", "padded", "permuted" }
    local choices = { dtype = { "int16" }, shape = { { 6, 35 } }, dst_shape = { { 5, 2, 21 } } }
    choices.src, choices.dst, choices.host = layouts, layouts, { false, "src", "dst" }
    expect.sweep(choices, check_copy)
  end)

  it("handles more than 65,535 rows or matrices", function()
    expect.sweep({ dtype = { "uint8" }, shape = { { 66000, 2, 3 } }, src = { "padded", "transposed" } }, check_copy)
  end)

  it("transposes and reverses millions of elements", function()
    local rows, columns = 2053, 2111
    local x = tycho.arange(rows * columns, "int32")
    local transposed, reversed = ffi.new("int32_t[?]", rows * columns), ffi.new("int32_t[?]", rows * columns)
    for i = 0, rows * columns - 1 do
      transposed[i], reversed[i] = i % rows * columns + math.floor(i / rows), rows * columns - 1 - i
    end
    expect.bytes(ffi.string(transposed, x.nbytes), x:reshape({ rows, columns }):transpose():clone():bytes())
    expect.bytes(ffi.string(reversed, x.nbytes), x:slice(0, nil, nil, -1):clone():bytes())
  end)

  it("keeps the bits of every dtype, NaN payloads included", function()
    expect.sweep({ dtype = reference.floats }, function(case)
      local size = reference.formats[case.dtype].size
      local bytes = noise(4096) .. ("\255\253\241\127\253\255\241\255"):rep(16) .. ("\1\124\129\127"):rep(32)
      local x = tycho.DeviceArray({ 2, #bytes / size / 2 }, case.dtype):copy_from(bytes)
      expect.bytes(bytes, x:transpose():clone():transpose():clone():bytes())
    end)
  end)

  it("reads an overlapping source first", function()
    local views = {
      forwards = function(x)
        return x:slice(0, 1), x:slice(0, 0, -1)
      end,
      backwards = function(x)
        return x:slice(0, 0, -7), x:slice(0, 7)
      end,
      reversed = function(x)
        return x, x:slice(0, nil, nil, -1)
      end,
      interleaved = function(x)
        return x:slice(0, 1, nil, 2), x:slice(0, 0, nil, 2)
      end,
      transposed = function(x)
        return x:reshape({ 300, 300 }), x:reshape({ 300, 300 }):permute({ 1, 0 })
      end,
      prefix = function(x)
        return x:reshape({ 300, 300 }):permute({ 1, 0 }), x:slice(0, 5, 50005)
      end,
      itself = function(x)
        return x, x
      end,
    }
    local names = { "forwards", "backwards", "reversed", "interleaved", "transposed", "prefix", "itself" }
    expect.sweep({ views = names, host = { false, true } }, function(case)
      local x = placed.noise("int32", { 90000 }, { host = case.host })
      local to, from = views[case.views](model.flat(90000))
      local moved = {}
      for i, position in ipairs(from.positions) do
        moved[to.positions[i] + 1] = position + 1
      end
      local before = ffi.new("int32_t[?]", 90000)
      ffi.copy(before, x.mirror, 4 * 90000)
      local dst, src = views[case.views](x.array)
      dst:copy_from(src)
      x:check(function(i)
        return before[(moved[i] or i) - 1]
      end)
    end)
  end)

  it("stages more than one chunk", function()
    local bytes = noise(2 * 8 * 2 ^ 20 + 12)
    local x = tycho.DeviceArray(#bytes / 4, "int32"):copy_from(bytes)
    expect.bytes(bytes, x:bytes())
    expect.bytes(bytes, x:host():bytes())
    expect.bytes(bytes, x:to("cpu"):to(tycho.device()):bytes())
    expect.bytes(bytes, x:slice(0, nil, nil, -1):copy_from(bytes):bytes())
  end)

  it("moves any layout to the CPU and back", function()
    expect.sweep({ layout = placed.layouts, host = { false, true } }, function(case)
      local src = placed.noise("int16", { 5, 7, 9 }, { layout = case.layout, host = case.host })
      local dst = placed.new("int16", { 5, 7, 9 }, { layout = case.layout })
      local moved = src.array:to("cpu")
      assert.equal("cpu", moved.device.kind)
      assert.equal(dst.array, moved:to(tycho.device(), { out = dst.array }))
      dst:check_copy_of(src)
    end)
  end)
end)
