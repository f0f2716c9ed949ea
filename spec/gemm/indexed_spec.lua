-- linear_indexed. The harness checks small random calls against NumPy.
local expect = require("spec.support.expect")
local tycho = require("tycho")

--- Small integers, so that every product and sum is exact in every dtype's float32 arithmetic.
local function integers(shape, dtype, seed)
  return tycho.randint(-2, 3, shape, "int8", { seed = seed }):cast(dtype)
end

--- Each expert multiplies every row in float64, and the chosen products are picked out.
local function reference(x, weights, index, scales)
  local rows, top = unpack(index.shape)
  local experts, n, k = unpack(weights.shape)
  local pairs = x.ndim == 2 and x:expand_dims(1):broadcast_to({ rows, top, k }) or x
  local all = pairs:cast("float64"):linear(weights:cast("float64"):reshape({ experts * n, k }))
  local chosen = all:reshape({ rows, top, experts, n }):take_along_axis(index:reshape({ rows, top, 1, 1 }), 2)
  local products = chosen:reshape({ rows, top, n })
  return (scales and (products * scales:expand_dims(2)):sum(1) or products):cast(x.dtype)
end

local SIZES = {
  { rows = 1, top = 8, experts = 16, n = 96, k = 768 },
  { rows = 1, top = 2, experts = 3, n = 40, k = 1096 },
  { rows = 5, top = 3, experts = 4, n = 33, k = 72 },
  { rows = 40, top = 4, experts = 40, n = 24, k = 64 },
  { rows = 333, top = 2, experts = 3, n = 264, k = 136 },
  { rows = 70, top = 1, experts = 2, n = 7, k = 13 },
}

describe("linear_indexed", function()
  it("multiplies each row by the weights that it chose", function()
    local choices = { size = SIZES, dtype = { "float32", "float16", "bfloat16" } }
    choices.form = { "shared", "separate", "summed" }
    expect.sweep(choices, function(case)
      local size = case.size
      local shape = case.form == "shared" and { size.rows, size.k } or { size.rows, size.top, size.k }
      local x, weights = integers(shape, case.dtype, 1), integers({ size.experts, size.n, size.k }, case.dtype, 2)
      local index = tycho.randint(0, size.experts, { size.rows, size.top }, "int64", { seed = 3 })
      local scales = case.form == "summed" and integers(index.shape, "float32", 4) / 4 or nil
      local result, wanted = x:linear_indexed(weights, index, { scales = scales }), reference(x, weights, index, scales)
      assert.same(wanted.shape, result.shape)
      assert.equal(0, result:ne(wanted):count_nonzero():item())
    end)
  end)

  it("follows the index when a graph is launched again", function()
    expect.sweep({ rows = { 1, 100 } }, function(case)
      local x, weights = integers({ case.rows, 64 }, "bfloat16", 1), integers({ 5, 48, 64 }, "bfloat16", 2)
      local index = tycho.zeros({ case.rows, 2 }, "int32")
      local graph, result = tycho.capture(function()
        return x:linear_indexed(weights, index)
      end)
      for seed = 1, 2 do
        index:copy_from(tycho.randint(0, 5, index.shape, "int32", { seed = seed }))
        graph:launch()
        assert.equal(0, result:ne(reference(x, weights, index)):count_nonzero():item())
      end
      graph:free()
    end)
  end)

  it("fails the reads of a result whose index is out of range", function()
    expect.sweep({ rows = { 1, 100 }, k = { 7, 64 }, entry = { -1, 3 }, summed = { false, true } }, function(case)
      local x, weights = tycho.ones({ case.rows, case.k }, "float16"), tycho.ones({ 3, 16, case.k }, "float16")
      local index = tycho.zeros({ case.rows, 2 }, "int32"):set(-1, 1, case.entry)
      local result = x:linear_indexed(weights, index, { scales = case.summed and tycho.ones(index.shape) or nil })
      expect.refused("argument", ("index %d is out of range"):format(case.entry), result.bytes, result)
    end)
  end)

  it("gives zeros for sums of nothing", function()
    local index = tycho.zeros({ 1, 1 }, "int32")
    assert.same({ { { 0, 0 } } }, tycho.ones({ 1, 0 }):linear_indexed(tycho.ones({ 3, 2, 0 }), index):table())
    local none = { scales = tycho.ones({ 1, 0 }) }
    local sums = tycho.ones({ 1, 4 }):linear_indexed(tycho.ones({ 3, 2, 4 }), index:slice(1, 0, 0), none)
    assert.same({ { 0, 0 } }, sums:table())
  end)

  it("refuses shapes that do not fit together", function()
    local x, weights, index = tycho.ones({ 2, 4 }), tycho.ones({ 3, 5, 4 }), tycho.zeros({ 2, 2 }, "int32")
    local call = tycho.linear_indexed
    expect.refused("argument", "{experts, n, k}", call, x, weights:expand_dims(0), index)
    expect.refused("argument", "{..., k} or {..., top, k}", call, tycho.ones({ 3, 4 }), weights, index)
    expect.refused("argument", "the same last axis", call, tycho.ones({ 2, 5 }), weights, index)
    expect.refused("argument", "the shape of the index", call, x, weights, index, { scales = x })
    expect.refused("argument", "axis of length 0", call, x, tycho.ones({ 0, 5, 4 }), index)
  end)
end)
