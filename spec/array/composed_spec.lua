-- The operations that are written in Lua must behave like those written in C.
local expect = require("spec.support.expect")
local tycho = require("tycho")

local refused = expect.refused

-- Each takes a float32 {2, 3} and options, and makes temporaries.
local CALLS = {
  flatten = function(x, options) return x:permute({ 1, 0 }):flatten(options), nil end,
  repeat_interleave = function(x, options) return x:repeat_interleave(2, options), nil end,
  diff = function(x, options) return x:diff(options), nil end,
  at = function(x, options) return x:at("::-1", { 2, 0 }, options), nil end,
  linear = function(x, options) return x:linear(x, options), nil end,
  einsum = function(x, options) return tycho.einsum("ij,kj,kl->li", x, x, x, options), nil end,
}

local function sample()
  return tycho.arange(6, "float32"):reshape({ 2, 3 })
end

local function in_use()
  return tycho.memory.stats().in_use
end

for name, call in pairs(CALLS) do
  describe(name .. ", which is composed,", function()
    it("names itself and the script's line in the errors of the calls that it makes", function()
      local message = refused("argument", name .. ": out must be", call, sample(), { out = tycho.zeros(7) })
      assert.matches("^[^:]*composed_spec.lua:" .. debug.getinfo(call).linedefined .. ":", message)
      refused("argument", name .. ": unknown option 'unheard_of'", call, sample(), { unheard_of = 1 })
    end)

    it("gives a new row-major array, and frees its temporaries at once, also when it fails", function()
      local x, wrong = sample(), tycho.zeros(7)
      local expected = call(x, { stream = tycho.current_stream() })
      assert.same(tycho.zeros_like(expected).strides, expected.strides)
      assert.is_true(expected.allocated_nbytes > 0)
      collectgarbage()
      collectgarbage("stop")
      finally(function()
        collectgarbage("restart")
      end)
      local before = in_use()
      call(x, { stream = tycho.current_stream() }):free()
      assert.is_false(pcall(call, x, { out = wrong }))
      assert.equal(before, in_use())
    end)

    it("queues all its work on the given stream", function()
      local x, stream = sample(), tycho.Stream({ name = "given" })
      local profile = tycho.profile(function()
        call(x, { stream = stream })
      end)
      assert.equal(1, #profile.streams)
      assert.equal("given", profile.streams[1].name)
    end)

    it("can be captured, and belongs to a scope", function()
      local x, inner = sample(), nil
      local options = { stream = tycho.current_stream() }
      local graph, result = tycho.capture(call, x, options)
      x:mul(x, { out = x })
      graph()
      tycho.scope(function()
        inner = call(x, options)
        assert.same(inner:table(), result:table())
      end)
      assert.equal(0, inner.size)
    end)
  end)
end

describe("a composed operation", function()
  it("counts its arguments, and notices a dot in place of a colon", function()
    local x = sample()
    refused("argument", "unstack: expected at most 1 arguments, got 2", x.unstack, x, 0, 0)
    refused("argument", "unstack: expected at most 2 arguments, got 3", tycho.unstack, x, 0, 0)
    refused("argument", "call a method with a colon", x.flatten, 0)
    x:free()
    refused("argument", "split: the array is a freed DeviceArray", x.split, x, 1)
  end)

  it("keeps a HostArray's kind", function()
    local x = sample():host()
    for _, result in ipairs({ x:at({ 1 }), x:flatten(), x:repeat_interleave({ 1, 2 }, 0), tycho.ones_like(x) }) do
      assert.equal("HostArray", getmetatable(result))
    end
  end)
end)

describe("shapes", function()
  it("take any number of differences of an empty array in one step", function()
    assert.same({ 0, 2 ^ 39 }, tycho.zeros({ 0, 2 ^ 40 }):diff({ n = 2 ^ 39 }).shape)
  end)

  it("give views where NumPy does, and broadcast ones are read-only", function()
    local x = tycho.zeros({ 2, 2 })
    local views = {
      x.T, x:flip(), x:squeeze(), x:expand_dims(), x:flatten(), x:moveaxis(0, 1), x:diagonal(), x:unstack()[2],
      x:split(2)[1], tycho.einsum("ii->i", x), tycho.einsum("ij->ji", x),
    }
    for i, view in ipairs(views) do
      view:fill(i)
      assert.equal(i, x:max():item())
    end
    for _, view in ipairs({ x:broadcast_to({ 2, 2 }), tycho.meshgrid({ x:at(0) })[1] }) do
      refused("argument", "read-only", view.fill, view, 0)
    end
  end)

  it("repeat by few counts or many, into short results or long ones", function()
    for _, case in ipairs({ { 0, 0 }, { 3, 0 }, { 2, 32767 }, { 2, 32768 }, { 4096, 5 }, { 4097, 5 } }) do
      local length, last, counts, wanted = case[1], case[2], {}, {}
      for i = 1, length do
        counts[i] = i == length and last or i % 3
        for _ = 1, counts[i] do
          wanted[#wanted + 1] = i - 1
        end
      end
      assert.same(wanted, tycho.arange(length):repeat_interleave(tycho.array(counts, "int32")):table())
    end
  end)

  it("reach eight axes, and refuse a ninth", function()
    local x = tycho.arange(2):reshape({ 1, 1, 1, 1, 1, 1, 1, 2 })
    assert.same({ 0, 0, 1, 1 }, x:repeat_interleave(2, -1):flatten():table())
    assert.equal(2 ^ 9, x:tile({ 2, 2, 2, 2, 2, 2, 2, 2 }).size)
    refused("argument", "at most 8", x.expand_dims, x, 0)
    refused("argument", "stack: ", tycho.stack, { x })
  end)

  it("say what is wrong", function()
    local x = sample()
    refused("argument", "axis 1 of the shape {2, 3} must have length 1", x.squeeze, x, 1)
    refused("argument", "axis 0 appears twice", x.flip, x, { 0, -2 })
    refused("argument", "cannot broadcast {2, 3} to {3, 3}", x.broadcast_to, x, { 3, 3 })
    refused("argument", "one shape, got {2, 3} and {3, 2}", tycho.stack, { x, x.T })
    refused("argument", "length 3 into 2 equal parts", x.split, x, 2, 1)
    refused("argument", "must not be negative", x.repeat_interleave, x, { 1, -1 }, 0)
    refused("argument", "expected one count, or 3 of them", x.repeat_interleave, x, { 1, 2 }, 1)
    refused("argument", "too large", x.tile, x, { 2 ^ 53, 2 ^ 53 })
    refused("argument", "0 or more", x.pad, x, -1)
    refused("argument", "a pair for each of 2 axes, got 3", x.pad, x, { { 1 }, { 1 }, { 1 } })
    refused("argument", "only a constant can pad it", x.pad, x:at(":0"), 1, { mode = "edge" })
    refused("argument", "an axis for each shift", x.roll, x, { 1, 2, 3 }, { axis = { 0, 1 } })
    refused("argument", "{..., rows, columns}", x.tril, x:at(0))
  end)

  it("may write over their input", function()
    local x = sample()
    assert.same({ { 5, 0, 1 }, { 2, 3, 4 } }, x:roll(1, { out = x }):table())
    assert.same({ { 0, 0, 1 }, { 0, 0, 4 } }, x:triu({ k = 1, out = x }):table())
  end)

  it("write rows that are no whole number of vectors, in arrays of millions", function()
    local rows, columns = 1031, 1027
    local x = tycho.arange(rows * 1028, "int32"):reshape({ rows, 1028 }):at(":", { stop = columns })
    local out = tycho.zeros({ rows, 1028 }, "int32"):at(":", { stop = columns })
    local below = tycho.arange(columns):le(tycho.arange(rows):expand_dims(1) - 2)
    assert.is_true(x:tril({ k = -2, out = out }):compare(tycho.where(below, x, 0), { rtol = 0 }).ok)
    local rolled = tycho.concat({ x:at(":", "-5:"), x:at(":", ":-5") }, 1)
    assert.is_true(x:roll(5, 1):compare(rolled, { rtol = 0 }).ok)
  end)
end)

describe("einsum", function()
  it("multiplies a chain in an order that keeps its products small", function()
    local a, v = tycho.ones({ 2 ^ 20, 2 }), tycho.ones(2 ^ 20)
    assert.equal(2 ^ 21, tycho.einsum("ij,kj,k->i", a, a, v):max():item()) -- the first two would give 4 TiB
  end)

  it("multiplies batches of matrices whatever the order of their axes and of the operands", function()
    local function numbered(shape, dtype)
      local x = tycho.zeros(shape, dtype)
      return x + (tycho.arange(x.size) % 7):cast(dtype):reshape(shape)
    end
    for _, case in ipairs({
      { "bqhd,bkhd->bhqk", { 1, 5, 2, 3 }, { 1, 4, 2, 3 } },
      { "bqhd,bkhd->bhqk", { 2, 5, 2, 3 }, { 2, 4, 2, 3 } },
      { "bhqd,bhkd->bhkq", { 2, 3, 3, 3 }, { 2, 3, 3, 3 } },
      { "bij,bjk->bik", { 1, 2, 3 }, { 4, 3, 2 } },
      { "bij,bjk->bik", { 0, 2, 3 }, { 0, 3, 2 } },
      { "ij,jk->ki", { 2, 3 }, { 3, 4 } },
      { "ij,jk->ik", { 2, 3 }, { 1, 4 } },
      { "ij,ik->ik", { 3, 3 }, { 3, 3 } },
      { "...ij,...jk->...ik", { 2, 2, 3 }, { 2, 3, 4 } },
      { "...ij,...jk->...ik", { 2, 3 }, { 2, 3, 4 } },
    }) do
      -- Integers are multiplied and summed elementwise.
      local wanted = tycho.einsum(case[1], numbered(case[2], "int32"), numbered(case[3], "int32"))
      local got = tycho.einsum(case[1], numbered(case[2], "float32"), numbered(case[3], "float32"))
      assert.same({ wanted.shape, wanted.strides, wanted:table() }, { got.shape, got.strides, got:table() })
    end
  end)

  it("takes hundreds of operands", function()
    local operands = {}
    for i = 1, 300 do
      operands[i] = tycho.array({ 1, i % 100 == 0 and 2 or 1 })
    end
    assert.equal(9, tycho.einsum(("i,"):rep(299) .. "i", unpack(operands)):item())
  end)

  it("sums a long product of integers in pieces", function()
    local a = tycho.ones({ 64, 5000 }, "int32")
    assert.same({ 5000 }, tycho.einsum("ik,jk", a, a):unique():table())
  end)

  it("serves one equation with other lengths, strides and dtypes, and checks the lengths each time", function()
    local function check(wanted, a, b)
      local got = tycho.einsum("ijk,jk->i", a, b)
      assert.same({ b.dtype, wanted }, { got.dtype, got:table() })
    end
    local x, w = tycho.array({ { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } }), tycho.array({ { 1, 0 }, { 2, 0 } })
    check({ 7, 19 }, x, w)
    check({ 7, 10 }, x.T, w)
    check({ 20, 20, 20 }, tycho.ones({ 3, 4, 5 }), tycho.ones({ 4, 5 }))
    check({ 4, 12 }, x, w:slice(0, 0, 1))
    check({ 7, 19 }, x:cast("int32"), w:cast("int32"))
    check({ 7, 19 }, x:cast("int32"), w)
    refused("argument", "'k' has the lengths 2 and 3", tycho.einsum, "ijk,jk->i", x, tycho.ones({ 2, 3 }))
    check({ 7, 19 }, x, w)
  end)

  it("keeps a bounded number of equations", function()
    local x = tycho.ones(1)
    local function run(first, last)
      for i = first, last do
        tycho.einsum((" "):rep(i % 100) .. "i" .. (" "):rep(i / 100), x):free()
      end
      collectgarbage()
      collectgarbage()
      return collectgarbage("count")
    end
    local before = run(1, 600)
    assert.is_true(run(601, 6000) - before < 1000)
  end)

  it("says what is wrong", function()
    local x = sample()
    for equation, text in pairs({
      ["ij,jk"] = "the equation has 2 operands, got 1",
      ["i"] = "names 1 axes of operand 1, which has the shape {2, 3}",
      ["ii"] = "'i' has the lengths 2 and 3",
      ["ij->k"] = "the output's 'k' is in no operand",
      ["ij->ii"] = "the output's 'i' appears twice",
      ["i1"] = "letters and at most one '...'",
      ["...i..."] = "letters and at most one '...'",
      ["ij->i->j"] = "letters and at most one '...'",
    }) do
      refused("argument", text, tycho.einsum, equation, x)
    end
    refused("argument", "'j' has the lengths 3 and 2", tycho.einsum, "ij,jk", x, x)
  end)
end)

describe("dtypes", function()
  -- From NumPy's finfo and iinfo, and the OCP's specification of 8-bit floats.
  it("know their limits", function()
    local function float(bits, max, eps, smallest_normal)
      return { kind = "float", bits = bits, min = -max, max = max, eps = eps, smallest_normal = smallest_normal }
    end
    assert.same(float(16, 65504, 2 ^ -10, 2 ^ -14), tycho.dtype_info("float16"))
    assert.same(float(8, 448, 0.125, 2 ^ -6), tycho.dtype_info("float8_e4m3"))
    assert.same(float(64, 1.7976931348623157e308, 2 ^ -52, 2 ^ -1022), tycho.dtype_info("float64"))
    assert.same({ kind = "signed", bits = 8, min = -128, max = 127 }, tycho.dtype_info("int8"))
    assert.equal("18446744073709551615ULL", tostring(tycho.dtype_info("uint64").max))
  end)

  it("promote as the operations do", function()
    assert.equal("float32", tycho.result_type("int64", tycho.zeros(1, "float16"), "bfloat16"))
    assert.equal("int16", tycho.result_type("uint8", "int8"))
  end)
end)
