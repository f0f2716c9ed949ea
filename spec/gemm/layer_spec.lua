-- Products against a weight of shape {n, k}, for which the CPU has kernels of its own.
local child = require("spec.support.child")
local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local it_on_cpu = require("spec.support.it_on_cpu")
local tycho = require("tycho")

local DTYPES = { "float32", "float16", "bfloat16" }
local on_cpu = tycho.device().kind == "cpu"

-- The GPU's many algorithms have their own specs.
local function with_each_kernel(plan, fn)
  if on_cpu then
    return gemm.with_each_algorithm(plan, fn)
  end
  fn()
end

-- A float32 result hides no error of the sums in its rounding.
local function sweep(choices)
  choices.dtype, choices.trans_b, choices.out_dtype = DTYPES, { true }, choices.out_dtype or { "float32" }
  expect.sweep(choices, function(case)
    tycho.with(gemm.plan(case), function(plan)
      with_each_kernel(plan, function()
        gemm.check(case, plan)
      end)
    end)
  end)
end

local function sizes(count, size_at)
  local list = {}
  for i = 1, count do
    list[i] = size_at(i)
  end
  return list
end

describe("a layer's product", function()
  it("takes any number of rows and columns", function()
    sweep({
      mnk = sizes(13, function(i)
        return { i, 1 + i * 4 % 9, 37 }
      end),
    })
  end)

  it("takes any k", function()
    sweep({
      mnk = sizes(33, function(k)
        return { 2, 5, k }
      end),
    })
  end)

  it("is right where it is divided among threads and into blocks of rows", function()
    sweep({ mnk = { { 1, 301, 259 }, { 29, 9, 6007 }, { 301, 3, 259 } } })
  end)

  it("reads and writes rows with gaps between them", function()
    local padded = { "padded" }
    sweep({ mnk = { { 7, 10, 21 }, { 7, 2, 22 } }, a_layout = padded, b_layout = padded, out_layout = padded })
  end)

  it("runs batches, with or without a shared operand", function()
    sweep({ mnk = { { 3, 6, 19 }, { 6, 2, 20 } }, batch = { 3 }, shared = { false, "a", "b" }, alpha = { -0.3 } })
  end)

  it("takes every term", function()
    sweep({
      mnk = { { 3, 1401, 17 } },
      bias = { true },
      c = { true },
      activation = { false, "gelu_tanh" },
      out_dtype = { "float32", "bfloat16" },
    })
  end)

  it("serves other layouts after a kernel was chosen", function()
    sweep({ mnk = { { 3, 6, 19 } }, a_layout = { "contiguous", "transposed" }, b_layout = { "transposed", "stepped" } })
  end)

  it("keeps a NaN or an infinity to its own row and column", function()
    expect.sweep({ dtype = DTYPES, at = { 0, 18 } }, function(case)
      local a, b = tycho.full({ 3, 19 }, 1, case.dtype), tycho.full({ 5, 19 }, 1, case.dtype)
      a:select(0, 1):select(0, case.at):fill(0 / 0)
      b:select(0, 0):select(0, case.at):fill(-math.huge)
      b:select(0, 3):select(0, case.at):fill(0 / 0)
      tycho.with(tycho.GemmPlan({ m = 3, n = 5, k = 19, dtype = case.dtype, trans_b = true }), function(plan)
        with_each_kernel(plan, function()
          local rows = plan:run(a, b):table()
          for i, row in ipairs(rows) do
            rows[i] = table.concat(row, " ")
          end
          assert.same({ "-inf 19 19 nan 19", "nan nan nan nan nan", "-inf 19 19 nan 19" }, rows)
        end)
      end)
    end)
  end)

  it("reads subnormal float16 weights", function()
    local a, b = tycho.full({ 1, 20 }, 2, "float16"), tycho.full({ 4, 20 }, -3 * 2 ^ -24, "float16")
    local config = { m = 1, n = 4, k = 20, dtype = "float16", out_dtype = "float32", trans_b = true }
    tycho.with(tycho.GemmPlan(config), function(plan)
      with_each_kernel(plan, function()
        assert.equal(-120 * 2 ^ -24, plan:run(a, b):table()[1][4])
      end)
    end)
  end)
end)

describe("a layer's product on the CPU", function()
  it_on_cpu("makes no float32 copy of a half weight", function()
    expect.sweep({ dtype = { "float16", "bfloat16" }, m = { 1, 300 } }, function(case)
      local x, weight = tycho.zeros({ case.m, 1024 }, case.dtype), tycho.zeros({ 1024, 1024 }, case.dtype)
      local out = tycho.DeviceArray({ case.m, 1024 })
      tycho.memory.trim()
      local before = tycho.memory.stats().peak
      x:matmul(weight, { trans_b = true, out_dtype = "float32", out = out })
      assert.is_true(tycho.memory.stats().peak - before < 2 * weight.nbytes)
    end)
  end)

  it_on_cpu("gives a row the same bits alone and among others", function()
    expect.sweep({ dtype = DTYPES }, function(case)
      local x, weight = tycho.randn({ 8, 203 }, case.dtype), tycho.randn({ 50, 203 }, case.dtype)
      local options = { trans_b = true, out_dtype = "float32" }
      local together = x:matmul(weight, options)
      for row = 0, 7 do
        expect.bytes(together:select(0, row):bytes(), x:slice(0, row, row + 1):matmul(weight, options):bytes())
      end
    end)
  end)

  it_on_cpu("gives the same bits on any number of threads", function()
    local source = [[
      local tycho = require("tycho")
      for _, dtype in ipairs({ "float32", "bfloat16" }) do
        local x, weight = tycho.randn({ 7, 515 }, dtype, { seed = 1 }), tycho.randn({ 999, 515 }, dtype, { seed = 2 })
        io.write(x:matmul(weight, { trans_b = true, out_dtype = "float32", activation = "gelu_tanh" }):bytes())
      end
    ]]
    local alone = child.output(source, { OPENBLAS_NUM_THREADS = "1" })
    assert.equal(2 * 7 * 999 * 4, #alone)
    expect.bytes(alone, child.output(source, { OPENBLAS_NUM_THREADS = "3" }))
  end)
end)
