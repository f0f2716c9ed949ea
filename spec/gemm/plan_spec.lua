local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local tycho = require("tycho")

local refused = expect.refused

local function small_plan(config)
  config = config or {}
  config.m, config.n, config.k = 2, 3, 4
  return tycho.GemmPlan(config)
end

describe("GemmPlan", function()
  it("returns a new array, or the given one", function()
    local plan, a, b = small_plan(), tycho.full({ 2, 4 }, 2), tycho.full({ 4, 3 }, 3)
    local out = plan:run(a, b)
    assert.equal("float32", out.dtype)
    assert.same({ { 24, 24, 24 }, { 24, 24, 24 } }, out:table())
    assert.equal(out, plan:run(a, b, { out = out, alpha = 0.5 }))
    assert.same({ { 12, 12, 12 }, { 12, 12, 12 } }, out:table())
  end)

  it("describes itself, with the defaults filled in", function()
    local info = small_plan({ dtype = "float16", batch = 5, trans_b = true, bias = true, activation = "relu" }):info()
    assert.same({ 2, 3, 4, 5 }, { info.m, info.n, info.k, info.batch })
    assert.same({ "float16", "float16", "float32" }, { info.dtype, info.out_dtype, info.compute })
    assert.same({ false, true, true, "relu" }, { info.trans_a, info.trans_b, info.bias, info.activation })
    assert.matches(tycho.device().kind == "cuda" and "cuBLASLt" or "OpenBLAS", info.library)
    assert.equal("float64", small_plan({ dtype = "float64" }):info().compute)
    assert.is_nil(small_plan():info().batch)
  end)

  it("runs the selected algorithm, and still serves misaligned operands", function()
    expect.sweep({ dtype = gemm.dtypes }, function(config)
      local dtype = config.dtype
      local plan = gemm.plan({ dtype = dtype, bias = true })
      local algorithms, ids = plan:algorithms(), {}
      for i, algorithm in ipairs(algorithms) do
        assert.equal(i - 1, algorithm.id)
        ids[i] = algorithm.id
      end
      expect.sweep({ id = ids }, function(case)
        assert.equal(plan, plan:set_algorithm(case.id))
        gemm.check({ dtype = dtype, bias = true }, plan)
        assert.same(algorithms[case.id + 1], plan:info().algorithm)
        gemm.check({ dtype = dtype, bias = true, a_layout = "offset_1", out_layout = "padded" }, plan)
      end)
      plan:free()
    end)
  end)

  it("serves its usual operands before and after other layouts, and after a new choice", function()
    local plan = gemm.plan({ dtype = "float32" })
    gemm.check({ dtype = "float32" }, plan)
    gemm.check({ dtype = "float32", a_layout = "padded", out_layout = "padded" }, plan)
    gemm.check({ dtype = "float32" }, plan)
    plan:set_algorithm(0)
    gemm.check({ dtype = "float32" }, plan)
  end)

  it("returns to the library's choice", function()
    local plan = gemm.plan({ dtype = "float16" })
    local first = plan:info().algorithm
    plan:set_algorithm(#plan:algorithms() - 1):set_algorithm(nil)
    assert.same(first, plan:info().algorithm)
  end)

  it("neither allocates nor asks the heuristics after the first run of each alignment", function()
    expect.sweep({ dtype = gemm.dtypes }, function(case)
      local plan = gemm.plan({ dtype = case.dtype, bias = true, activation = "relu" })
      local a, b = gemm.operand(case.dtype, { 24, 32 }, nil, 1), gemm.operand(case.dtype, { 32, 40 }, nil, 2)
      local shifted = gemm.operand(case.dtype, { 24, 32 }, "offset_1", 1)
      local options = { out = tycho.DeviceArray({ 24, 40 }, case.dtype), bias = tycho.zeros(40, case.dtype) }
      local function run_both()
        plan:run(shifted.array, b.array, options)
        plan:run(a.array, b.array, options)
      end
      run_both()
      local first = options.out:bytes()
      local queries, allocations = plan:info().heuristic_queries, tycho.memory.stats().driver_allocations
      assert.is_true(queries > 0)
      for _ = 1, 10 do
        run_both()
      end
      assert.equal(allocations, tycho.memory.stats().driver_allocations)
      assert.equal(queries, plan:info().heuristic_queries)
      expect.bytes(first, options.out:bytes())
      plan:free()
    end)
  end)

  it("may write over an operand, also through a view by address", function()
    local size = 512
    local plan = tycho.GemmPlan({ m = size, n = size, k = size })
    local expected = tycho.full({ size, size }, 6 * size):bytes()
    expect.sweep({ target = { 1, 2 }, by_address = { false, true } }, function(case)
      local operands = { tycho.full({ size, size }, 2), tycho.full({ size, size }, 3) }
      local out = operands[case.target]
      if case.by_address then
        out = tycho.DeviceView(out.ptr, out.shape, "float32", { writable = true })
      end
      expect.bytes(expected, plan:run(operands[1], operands[2], { out = out }):bytes())
    end)
    local ones, out = tycho.full({ size, size }, 1), tycho.full({ size, size }, 5 * size)
    plan = tycho.GemmPlan({ m = size, n = size, k = size, bias = true })
    expect.bytes(expected, plan:run(ones, ones, { bias = out:select(0, 0), out = out }):bytes())
  end)

  it("refuses a bad configuration", function()
    refused("argument", "k is missing", tycho.GemmPlan, { m = 1, n = 1 })
    expect.sweep({ key = { "m", "n", "k", "batch" }, value = { -1, 1.5, 0 / 0, "12" } }, function(case)
      local config = { m = 1, n = 1, k = 1 }
      config[case.key] = case.value
      refused("argument", case.key .. " must", tycho.GemmPlan, config)
    end)
    refused("unsupported", "2^31", tycho.GemmPlan, { m = 2 ^ 31, n = 1, k = 1 })
    refused("argument", "too large", tycho.GemmPlan, { m = 2 ^ 30, n = 2 ^ 30, k = 1 })
    refused("argument", "transpose_a", small_plan, { transpose_a = true })
    refused("argument", "gelu_tanh", small_plan, { activation = "gelu" })
    refused("argument", "true or false", small_plan, { bias = 1 })
    refused("argument", "float17", small_plan, { dtype = "float17" })
    refused("unsupported", "int32", small_plan, { dtype = "int32" })
    refused("unsupported", "int8", small_plan, { out_dtype = "int8" })
    refused("unsupported", "got float64", small_plan, { dtype = "float16", compute = "float64" })
    refused("unsupported", "got tf32", small_plan, { dtype = "float64", compute = "tf32" })
    refused("unsupported", "compute", small_plan, { dtype = "float64", compute = "float32" })
  end)

  it("refuses a bad run, and leaves out as it was", function()
    local plan, biased = small_plan(), small_plan({ bias = true })
    local a, b, out = tycho.zeros({ 2, 4 }), tycho.zeros({ 4, 3 }), tycho.full({ 2, 3 }, 7)
    local function refuses(text, which, left, right, options)
      options.out = options.out or out
      refused("argument", text, which.run, which, left, right, options)
    end
    refuses("a must have the shape {2, 4}, got {4, 3}", plan, b, b, {})
    refuses("b must have the shape {4, 3}, got {1, 4, 3}", plan, a, b:reshape({ 1, 4, 3 }), {})
    refuses("a must have the shape {5, 2, 4}", small_plan({ batch = 5 }), tycho.zeros({ 4, 2, 4 }), b, {})
    refuses("b must be float32, got float16", plan, a, b:cast("float16"), {})
    refuses("b must be an array, got nil", plan, a, nil, {})
    refuses("a is a host array", plan, a:host(), b, {})
    refuses("out is a host array", plan, a, b, { out = out:host() })
    refuses("out must be float32 {2, 3}, got float32 {3, 2}", plan, a, b, { out = out:transpose() })
    refuses("got float64", plan, a, b, { out = out:cast("float64") })
    refuses("read-only", plan, a, b, { out = out:view() })
    refuses("made without one", plan, a, b, { bias = tycho.zeros(3) })
    refuses("the run has none", biased, a, b, {})
    refuses("bias must have the shape {3}, got {2}", biased, a, b, { bias = tycho.zeros(2) })
    refuses("bias must be float32", biased, a, b, { bias = tycho.zeros(3, "int32") })
    refuses("c must broadcast", plan, a, b, { c = a })
    refuses("c must be float32", plan, a, b, { c = out:cast("float16") })
    refuses("c, which is missing", plan, a, b, { beta = 1 })
    refuses("alpha must be a number", plan, a, b, { alpha = "2" })
    refuses("unknown option 'activation'", plan, a, b, { activation = "relu" })
    assert.same({ { 7, 7, 7 }, { 7, 7, 7 } }, out:table())
  end)

  it("refuses an algorithm that it does not offer", function()
    local plan = small_plan()
    for _, id in ipairs({ #plan:algorithms(), -1, 0.5, "0" }) do
      refused("argument", "got", plan.set_algorithm, plan, id)
    end
  end)

  it("is an error to use once freed", function()
    local plan = small_plan()
    plan:free()
    plan:free()
    refused("argument", "freed", plan.run, plan, tycho.zeros({ 2, 4 }), tycho.zeros({ 4, 3 }))
    for _, method in ipairs({ "info", "algorithms", "set_algorithm", "autotune", "save_tuning", "load_tuning" }) do
      refused("argument", "freed", plan[method], plan)
    end
  end)
end)
