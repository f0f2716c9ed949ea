local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local DTYPES = { "float32", "float16", "bfloat16" }

local function float32(value)
  return reference.convert("float32", value)
end

-- A pair is a complex number, which is multiplied by exp(i * angle). Only `case.pairs` of them turn.
local function check_rope(case)
  local generator, sequences, tokens, heads, size = random(7), unpack(case.shape)
  local x = placed.new(case.dtype, case.shape, {
    layout = case.layout,
    values = function()
      return generator:signed()
    end,
  })
  local positions = placed.new(case.index_dtype or "int64", { sequences, tokens }, {
    layout = case.layout,
    values = function()
      return generator:integer(0, case.index_dtype == "uint8" and 255 or 131071)
    end,
  })
  local pairs_turned, frequencies = case.pairs or size / 2, {}
  for pair = 1, pairs_turned do
    frequencies[pair] = float32(case.pairs and generator:unit() or 500000 ^ (-2 * (pair - 1) / size))
  end
  local exact = {}
  for head = 0, sequences * tokens * heads - 1 do
    local position = tonumber(positions:get(math.floor(head / heads) + 1))
    for i = head * size + 1, (head + 1) * size do
      exact[i] = x:get(i)
    end
    for pair, frequency in ipairs(frequencies) do
      local re = head * size + (case.interleaved and 2 * pair - 1 or pair)
      local im, angle = re + (case.interleaved and 1 or pairs_turned), float32(position * frequency)
      exact[re] = x:get(re) * math.cos(angle) - x:get(im) * math.sin(angle)
      exact[im] = x:get(re) * math.sin(angle) + x:get(im) * math.cos(angle)
    end
  end
  for _, out in ipairs({ placed.new(case.dtype, case.shape, { layout = case.out_layout }), x }) do
    x.array:rope(positions.array, {
      theta = not case.pairs and 500000 or nil,
      frequencies = case.pairs and tycho.array(frequencies),
      interleaved = case.interleaved,
      out = out.array,
    })
    out:check(function(i)
      local slack = 8 * 2 ^ -24
      return exact[i], slack + reference.rounding_error(case.dtype, math.abs(exact[i]) + slack)
    end)
  end
end

describe("rope", function()
  it("gives a long sequence the bits of its parts", function()
    local choices = { dtype = { "bfloat16", "float32" }, interleaved = { false, true }, pairs = { 32, 8, 6 } }
    expect.sweep(choices, function(case)
      local x, positions = tycho.randn({ 3400, 11, 64 }, case.dtype, { seed = 1 }):slice(1, 1), tycho.arange(3400)
      local options = { interleaved = case.interleaved, frequencies = tycho.linspace(1, 0.01, case.pairs, "float32") }
      local tail = x:slice(0, -5):rope(positions:slice(0, -5), options)
      expect.bytes(tail:bytes(), x:rope(positions, options):slice(0, -5):bytes())
    end)
  end)

  it("pairs the halves of a head, or neighbours", function()
    local x, quarter_turn = tycho.array({ { { 1, 2, 3, 4 } } }), tycho.full(2, math.pi / 2)
    local one = tycho.array(1, "int32")
    assert.close({ { { -3, -4, 1, 2 } } }, tycho.rope(x, one, { frequencies = quarter_turn }), { atol = 1e-6 })
    assert.close({ { { -2, 1, -4, 3 } } }, x:rope(one, { frequencies = quarter_turn, interleaved = true }),
      { atol = 1e-6 })
  end)

  it("counts each sequence's tokens from 0, with a theta of 10000", function()
    local y = tycho.full({ 2, 3, 1, 4 }, 1):rope():table()
    for position = 0, 2 do
      local fast, slow = position, position / 100
      local expected = {
        math.cos(fast) - math.sin(fast),
        math.cos(slow) - math.sin(slow),
        math.cos(fast) + math.sin(fast),
        math.cos(slow) + math.sin(slow),
      }
      assert.close(tycho.array({ expected, expected }), { y[1][position + 1][1], y[2][position + 1][1] },
        { atol = 1e-6 })
    end
  end)

  it("handles both pairings, all layouts, and far positions", function()
    local shapes = { { 2, 5, 3, 64 }, { 1, 1, 7, 2 }, { 3, 2, 1, 256 }, { 2, 0, 3, 4 } }
    expect.sweep({ dtype = DTYPES, interleaved = { false, true }, shape = shapes }, check_rope)
    expect.sweep({
      dtype = { "float32", "bfloat16" },
      shape = { { 2, 3, 2, 6 } },
      layout = placed.layouts,
      out_layout = { "padded", "transposed" },
      index_dtype = { "uint8", "int32" },
    }, check_rope)
  end)

  it("turns as many pairs as there are frequencies, and copies the rest", function()
    expect.sweep({ dtype = DTYPES, interleaved = { false, true }, pairs = { 0, 3, 8 }, shape = { { 2, 3, 2, 16 } } },
      check_rope)
  end)

  it("gives every sequence the same positions, and undoes itself with negative ones", function()
    local x, positions = tycho.randn({ 3, 4, 2, 8 }, { seed = 1 }), tycho.arange(4)
    assert.same(x:rope():table(), x:rope(positions):table())
    assert.close(x, x:rope():rope(-positions), { atol = 1e-6 })
  end)

  it("reads the positions at each launch of a graph", function()
    local x, position = tycho.array({ { { 1, 0 } } }), tycho.zeros(1, "int32")
    local graph, y = tycho.capture(tycho.rope, x, position)
    position:fill(2)
    graph()
    assert.close({ { { math.cos(2), math.sin(2) } } }, y)
  end)

  it("refuses what is no head, position or frequency", function()
    local x = tycho.zeros({ 3, 2, 4 })
    expect.refused("argument", "{..., tokens, heads, size}, got {3, 4}", tycho.rope, tycho.zeros({ 3, 4 }))
    expect.refused("argument", "must be even, got 3", tycho.rope, tycho.zeros({ 1, 1, 3 }))
    expect.refused("argument", "positions must have an integer dtype, got float32", x.rope, x, tycho.zeros(3))
    expect.refused("argument", "positions must broadcast to {3}, got {2}", x.rope, x, tycho.arange(2))
    expect.refused("argument", "positions must be an array, got table", x.rope, x, { 0, 1, 2 })
    expect.refused("argument", "theta must be finite and above 0, got 0", x.rope, x, { theta = 0 })
    expect.refused("argument", "not both", x.rope, x, { theta = 10, frequencies = tycho.zeros(2) })
    for _, frequencies in ipairs({ tycho.zeros(3), tycho.zeros(2, "float16"), tycho.zeros({}) }) do
      expect.refused("argument", "frequencies must be float32 {2} or shorter", x.rope, x, { frequencies = frequencies })
    end
  end)
end)
