-- On a GPU, the GEMV takes these products. It compiles a kernel for each layout, dtype and power of two of rows, and
-- another for rows of more than 1,024 columns, so the cases share their kernels where they can.
local World = require("spec.support.world")
local coded = require("spec.support.coded_weights")
local expect = require("spec.support.expect")
local tycho = require("tycho")

local function check_each(cases)
  for _, case in ipairs(cases) do
    local choices = { layout = { case[1] }, dtype = { case[2] }, m = case.m, n = case.n or { 41 }, k = case.k,
      size = case.size }
    expect.sweep(choices, coded.check_product)
  end
end

describe("a product of few rows with quantised weights", function()
  it("has any number of columns and any length", function()
    check_each({
      { "Q4_K", "bfloat16", m = { 1 }, n = { 1, 9, 41 }, k = { 1032, 2048, 2304, 10496 } },
      { "Q8_0", "float16", m = { 1 }, n = { 7, 16 }, k = { 8, 32, 576, 1056, 5152 } },
    })
  end)

  it("has more tiles than a GPU has room for", function()
    check_each({ { "Q4_K", "bfloat16", m = { 1 }, n = { 40009 }, k = { 1280 } } })
  end)

  it("takes each width of code, kind of scale and number of rows", function()
    check_each({
      { "Q4_K with Q6_K", "bfloat16", m = { 1 }, k = { 2304 } },
      { "Q5_0", "float32", m = { 2 }, k = { 896 } },
      { "AWQ", "float16", m = { 3, 4 }, k = { 1152 } },
      { "float8 by row", "bfloat16", m = { 1 }, k = { 2304 } },
      { "int4 by 512", "float32", m = { 8 }, k = { 2304 } },
    })
  end)

  it("takes activations near the ends of their dtype's range", function()
    check_each({
      { "Q8_0", "float16", m = { 1 }, k = { 576 }, size = { 65000, 1e-4 } },
      { "Q4_K", "bfloat16", m = { 1 }, k = { 2048 }, size = { 1e30, 1e-25 } },
    })
  end)

  it("picks experts, and sums their products", function()
    local experts, n, k, chosen, scales = 6, 24, 768, { 4, 0, 5 }, { 0.5, -2, 0.125 }
    local weights, x = coded.new("Q6_K", experts * n, k), coded.inputs(#chosen, k, "bfloat16")
    local stack, index = weights.array:reshape({ experts, n, k }), tycho.array({ chosen }, "int32")
    local inputs, terms = tycho.array({ x }, "bfloat16"), {}
    local each = inputs:linear_indexed(stack, index):table()[1]
    for i, expert in ipairs(chosen) do
      weights:check(each[i], { { x = x[i], first = expert * n } }, "bfloat16")
      terms[i] = { x = x[i], first = expert * n, scale = scales[i] }
    end
    local summed = inputs:linear_indexed(stack, index, { scales = tycho.array({ scales }, "float32") })
    weights:check(summed:table()[1], terms, "bfloat16")
  end)

  it("gives the same bits in a graph, with a norm, a gate and a residual #racecheck", function()
    local width, inner = 1280, 2304
    for _, case in ipairs({ { "Q4_K", "bfloat16", 1 }, { "AWQ", "float16", 3 } }) do
      local up, down = coded.new(case[1], 2 * inner, width).array, coded.new(case[1], width, inner).array
      local kernels = World.same_as_eager(case[2], function(world)
        local x, norm = world:values(case[3], width), world:norm(width)
        return function()
          local y = world:keep(world:keep(norm(x)):linear(up))
          x:add(world:keep(y:slice(1, 0, inner):silu() * y:slice(1, inner)):linear(down), { out = x })
        end
      end)
      assert(tycho.device().kind ~= "cuda" or kernels == 2, kernels)
    end
  end)
end)
