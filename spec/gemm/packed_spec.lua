-- Float32 products at the edges of the tiles, panels and blocks of the CPU's `packed` algorithm.
local child = require("spec.support.child")
local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local it_on_cpu = require("spec.support.it_on_cpu")
local tycho = require("tycho")

local function choose_packed(plan)
  for _, algorithm in ipairs(plan:algorithms()) do
    if algorithm.name == "packed" then
      return plan:set_algorithm(algorithm.id)
    end
  end
  error("the plan has no packed algorithm")
end

local function sweep(choices)
  choices.dtype = { "float32" }
  expect.sweep(choices, function(case)
    tycho.with(gemm.plan(case), function(plan)
      gemm.check(case, choose_packed(plan))
    end)
  end)
end

describe("a packed product", function()
  it_on_cpu("takes any number of rows and columns, in every layout", function()
    local sizes = {}
    for i = 1, 14 do
      sizes[i] = { i, 5 * i - 4, 3 + i % 5 }
    end
    sweep({ mnk = sizes, trans_a = { false, true }, trans_b = { false, true } })
  end)

  it_on_cpu("is right across blocks", function()
    sweep({ mnk = { { 7, 19, 515 }, { 2, 531, 9 }, { 401, 3, 5 } }, trans_b = { false, true }, alpha = { -0.3 } })
  end)

  it_on_cpu("runs batches with gaps between the rows", function()
    local padded = { "padded" }
    sweep({
      mnk = { { 7, 21, 10 } },
      batch = { 3 },
      shared = { false, "a", "b" },
      a_layout = padded,
      b_layout = padded,
      out_layout = padded,
    })
  end)

  it_on_cpu("gives the same bits on any number of threads", function()
    local source = [[
      local it_on_cpu = require("spec.support.it_on_cpu")
local tycho = require("tycho")
      for _, size in ipairs({ { 1, 203, 70, 300 }, { 1, 1, 777, 300 }, { 5, 13, 33, 300 } }) do
        local batch, m, n, k = unpack(size)
        local plan = tycho.GemmPlan({ batch = batch, m = m, n = n, k = k })
        for _, algorithm in ipairs(plan:algorithms()) do
          if algorithm.name == "packed" then
            local a = tycho.randn({ batch, m, k }, "float32", { seed = 1 })
            local b = tycho.randn({ k, n }, "float32", { seed = 2 })
            io.write(plan:set_algorithm(algorithm.id):run(a, b):bytes())
          end
        end
      end
    ]]
    local alone = child.output(source, { OPENBLAS_NUM_THREADS = "1" })
    assert.equal(4 * (203 * 70 + 777 + 5 * 13 * 33), #alone)
    expect.bytes(alone, child.output(source, { OPENBLAS_NUM_THREADS = "3" }))
  end)
end)
