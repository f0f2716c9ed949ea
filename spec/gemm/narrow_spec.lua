-- What float8 and int8 products share: their rules, and the copies that fit other views to them.
local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local tycho = require("tycho")

local NARROW = { "float8_e4m3", "int8" }

local function sweep(choices, fn)
  choices.dtype, choices.trans_b = NARROW, { true }
  expect.sweep(choices, fn or gemm.check)
end

local function refuses(text, dtype, changes)
  local config = { m = 16, n = 16, k = 64, dtype = dtype, trans_b = true }
  for key, value in pairs(changes) do
    config[key] = value
  end
  expect.refused("unsupported", text, tycho.GemmPlan, config)
end

describe("a narrow product", function()
  it("names the rule that its sizes or layout break", function()
    refuses("k must be a multiple of 16 for float8_e4m3 operands, got 63", "float8_e4m3", { k = 63 })
    refuses("k must be a multiple of 4 for int8 operands, got 63", "int8", { k = 63 })
    refuses("k must be below 131072 for int8 operands", "int8", { k = 2 ^ 17 })
    refuses("n must be a multiple of 4 for float8_e4m3 operands, got 18", "float8_e4m3", { n = 18 })
    refuses("a must be stored as {m, k}", "float8_e4m3", { trans_a = true })
    refuses("b must be stored as {n, k}, with trans_b = true", "float8_e4m3", { trans_b = false })
  end)

  it("names the rule that its types break", function()
    refuses("must be float8_e4m3, got float8_e5m2 for both", "float8_e5m2", {})
    refuses("can be mixed, got dtype float8_e4m3 and b_dtype int8", "float8_e4m3", { b_dtype = "int8" })
    refuses("can be mixed, got dtype float16 and b_dtype bfloat16", "float16", { b_dtype = "bfloat16" })
    refuses("for float8_e4m3 operands, got float64", "float8_e4m3", { out_dtype = "float64" })
    refuses("for float16 operands, got float8_e4m3", "float16", { out_dtype = "float8_e4m3" })
    refuses("out_dtype must be int32 for int8 operands, got float32", "int8", { out_dtype = "float32" })
    refuses("compute must be int32 for int8 operands, got tf32", "int8", { compute = "tf32" })
    refuses("for float8_e4m3 operands, got int32", "float8_e4m3", { compute = "int32" })
    refuses("relu or none", "int8", { activation = "gelu_tanh" })
    refuses("got uint8", "uint8", {})
  end)

  it("works or names a rule, all through a sweep of sizes and layouts", function()
    local choices = { dtype = NARROW, m = { 1, 5 }, n = { 1, 4, 6, 20 }, k = { 4, 24, 48, 63 } }
    choices.trans_a, choices.trans_b = { false, true }, { false, true }
    expect.sweep(choices, function(case)
      case.mnk = { case.m, case.n, case.k }
      local ok, plan = pcall(gemm.plan, case)
      if ok then
        gemm.check(case, plan)
      else
        assert.matches("tycho: unsupported: GemmPlan: [abkn] must be .*, got ", plan)
      end
    end)
  end)

  it("takes each operand and the output in any layout", function()
    local layouts = { "offset_4", "offset_16", unpack(placed.layouts, 2) }
    sweep({ operand = { "a", "b", "c", "bias", "out" }, layout = layouts }, function(case)
      case[case.operand .. "_layout"], case.c, case.bias = case.layout, case.operand == "c", case.operand == "bias"
      gemm.check(case)
    end)
  end)

  it("runs batches, with or without a shared operand", function()
    sweep({ batch = { 1, 3 }, shared = { false, "a", "b" }, bias = { false, true }, mnk = { { 5, 12, 16 } } })
  end)

  it("matches the reference over random sizes, layouts and terms", function()
    local generator, cases = random(13), {}
    for i = 1, 60 do
      local dtype = generator:pick(NARROW)
      local k = generator:integer(1, 6) * (dtype == "int8" and 4 or 16)
      cases[i] = {
        dtype = dtype,
        out_dtype = dtype ~= "int8" and generator:pick({ "float32", "float16", "bfloat16", "float8_e5m2" }) or nil,
        mnk = { generator:integer(1, 20), 4 * generator:integer(1, 8), k },
        trans_b = true,
        batch = generator:pick({ false, 2 }),
        bias = generator:pick({ false, true }),
        c = generator:pick({ false, true, "out" }),
        alpha = generator:pick({ 1, -2 }),
        activation = generator:pick({ false, "relu" }),
      }
      for _, name in ipairs({ "a", "b", "c", "bias", "out" }) do
        cases[i][name .. "_layout"] = generator:pick(placed.layouts)
      end
    end
    expect.sweep({ case = cases }, function(choice)
      gemm.check(choice.case)
    end)
  end)

  it("goes through matmul with the option or with a transposed view", function()
    expect.sweep({ dtype = NARROW }, function(case)
      local a, b = tycho.full({ 2, 3, 16 }, 2, case.dtype), tycho.full({ 4, 16 }, 3, case.dtype)
      local row = { 96, 96, 96, 96 }
      assert.same({ { row, row, row }, { row, row, row } }, a:matmul(b, { trans_b = true }):table())
      assert.same(row, a:select(0, 0):select(0, 0):matmul(b:transpose()):table())
    end)
    local x = tycho.zeros({ 16, 16 }, "float8_e4m3")
    expect.refused("unsupported", "b must be stored as {n, k}", tycho.matmul, x, x)
  end)

  it("keeps apart matmul's plans for the two types of b", function()
    local a = tycho.full({ 1, 16 }, 1, "float8_e4m3")
    for _, dtype in ipairs({ "float8_e4m3", "float8_e5m2" }) do
      assert.same({ { 48, 48, 48, 48 } }, a:matmul(tycho.full({ 4, 16 }, 3, dtype), { trans_b = true }):table())
    end
  end)
end)
