-- Products at the edges of the tiles, panels and blocks of the CPU's `packed` algorithms.
local child = require("spec.support.child")
local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local it_on_cpu = require("spec.support.it_on_cpu")
local tycho = require("tycho")

local function with_each_packed(config, fn)
  tycho.with(config.mnk and gemm.plan(config) or tycho.GemmPlan(config), function(plan)
    local count = 0
    for _, algorithm in ipairs(plan:algorithms()) do
      if algorithm.name:find("^packed") then
        count = count + 1
        fn(plan:set_algorithm(algorithm.id))
      end
    end
    assert(count > 0, "the plan has no packed algorithm")
  end)
end

local function sweep(choices)
  choices.dtype, choices.out_dtype = { "float32", "float16", "bfloat16" }, { "float32" }
  expect.sweep(choices, function(case)
    with_each_packed(case, function(plan)
      gemm.check(case, plan)
    end)
  end)
end

describe("a packed product", function()
  it_on_cpu("takes any number of rows and columns, in every layout", function()
    local sizes = {}
    for i = 1, 14 do
      sizes[i] = { i, 5 * i - 4, 3 + i * 5 % 17 }
    end
    sweep({ mnk = sizes, trans_a = { false, true }, trans_b = { false, true } })
  end)

  it_on_cpu("is right across blocks", function()
    local sizes = { { 7, 19, 515 }, { 2, 17, 534 }, { 2, 531, 9 }, { 401, 3, 5 } }
    sweep({ mnk = sizes, trans_b = { false, true }, alpha = { -0.3 } })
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

  it_on_cpu("keeps subnormal operands and sums in bfloat16", function()
    local m, n, k = 9, 70, 40
    local a, b = tycho.full({ m, k }, 2 ^ -20, "bfloat16"), tycho.full({ n, k }, 2 ^ 20, "bfloat16")
    local rows, columns = { [2] = 2 ^ -130, [8] = 2 ^ -70 }, { [1] = 2 ^ -70, [67] = -2 ^ -128, [70] = math.huge }
    for array, values in pairs({ [a] = rows, [b] = columns }) do
      for position, value in pairs(values) do
        array:select(0, position - 1):fill(value)
      end
    end
    local wanted = {}
    for i = 1, m do
      wanted[i] = {}
      for j = 1, n do
        wanted[i][j] = k * (rows[i] or 2 ^ -20) * (columns[j] or 2 ^ 20)
      end
    end
    wanted = tycho.array(wanted, "float32"):table()
    with_each_packed({ m = m, n = n, k = k, dtype = "bfloat16", out_dtype = "float32", trans_b = true }, function(plan)
      assert.same(wanted, plan:run(a, b):table())
    end)
  end)

  it_on_cpu("gives a row the same bits beside a tiny one", function()
    local a, b = tycho.randn({ 6, 300 }, "bfloat16"), tycho.randn({ 40, 300 }, "bfloat16")
    local beside_tiny = a:clone()
    beside_tiny:select(0, 5):fill(2 ^ -130)
    local config = { m = 6, n = 40, k = 300, dtype = "bfloat16", out_dtype = "float32", trans_b = true }
    with_each_packed(config, function(plan)
      expect.bytes(plan:run(a, b):slice(0, 0, 5):bytes(), plan:run(beside_tiny, b):slice(0, 0, 5):bytes())
    end)
  end)

  it_on_cpu("is exact in int8", function()
    expect.sweep({ mnk = { { 1, 1, 4 }, { 13, 83, 52 }, { 7, 275, 1028 } } }, function(case)
      local m, n, k = unpack(case.mnk)
      local a, b = tycho.randint(-128, 128, { m, k }), tycho.randint(-128, 128, { n, k })
      local wanted = a:cast("float64"):matmul(b:cast("float64"), { trans_b = true }):cast("int32")
      expect.bytes(wanted:bytes(), a:cast("int8"):matmul(b:cast("int8"), { trans_b = true }):bytes())
    end)
  end)

  it_on_cpu("gives the same bits on any number of threads", function()
    local source = [[
      local tycho = require("tycho")
      for _, size in ipairs({ { 1, 203, 70, 300 }, { 1, 1, 777, 300 }, { 5, 13, 33, 300 } }) do
        local batch, m, n, k = unpack(size)
        for _, dtype in ipairs({ "float32", "bfloat16" }) do
          local trans_b = dtype == "bfloat16"
          local plan = tycho.GemmPlan({
            batch = batch, m = m, n = n, k = k, dtype = dtype, out_dtype = "float32", trans_b = trans_b,
          })
          local a = tycho.randn({ batch, m, k }, dtype, { seed = 1 })
          local b = tycho.randn(trans_b and { n, k } or { k, n }, dtype, { seed = 2 })
          for _, algorithm in ipairs(plan:algorithms()) do
            if algorithm.name:find("^packed") then
              io.write(plan:set_algorithm(algorithm.id):run(a, b):bytes())
            end
          end
        end
      end
    ]]
    local alone = child.output(source, { OPENBLAS_NUM_THREADS = "1" })
    assert.is_true(#alone >= 2 * 4 * (203 * 70 + 777 + 5 * 13 * 33))
    expect.bytes(alone, child.output(source, { OPENBLAS_NUM_THREADS = "3" }))
  end)
end)
