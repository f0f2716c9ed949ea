-- One plan gives the same bits wherever and whenever it runs.
local child = require("spec.support.child")
local expect = require("spec.support.expect")
local files = require("spec.io.files")
local stall = require("spec.support.stall")
local tycho = require("tycho")

-- A long k and a small result invite algorithms that split the sum, and so use a workspace.
local SET_UP = [[
  local tycho = require("tycho")
  local dtype = ...
  local plan = tycho.GemmPlan({ m = 16, n = 64, k = 4096, dtype = dtype, out_dtype = "float32", trans_b = true })
  local a, b = tycho.randn({ 16, 4096 }, dtype, { seed = 1 }), tycho.randn({ 64, 4096 }, dtype, { seed = 2 })
]]
local set_up = assert(loadstring(SET_UP .. "return plan, a, b"))

local function hungriest(plan)
  local found = plan:algorithms()[1]
  for _, algorithm in ipairs(plan:algorithms()) do
    found = algorithm.workspace >= found.workspace and algorithm or found
  end
  return found.id
end

-- Calls `fn(plan, a, b, bits, dtype)` with the library's choice and with the largest workspace.
local function for_each_plan(fn)
  expect.sweep({ dtype = { "float16", "float8_e4m3" }, chosen = { false, true } }, function(case)
    local plan, a, b = set_up(case.dtype)
    plan:set_algorithm(case.chosen and hungriest(plan) or nil)
    local bits, before = plan:run(a, b):bytes(), plan:info()
    fn(plan, a, b, bits, case.dtype)
    assert.same(before, plan:info())
  end)
end

local function blank()
  return tycho.zeros({ 16, 64 })
end

describe("a plan keeps its bits and asks no heuristics", function()
  after_each(files.clean_up)

  it("with memory nearly full", function()
    finally(function()
      tycho.memory.set_limit(nil)
    end)
    for_each_plan(function(plan, a, b, bits)
      local out, ballast = blank(), {}
      tycho.memory.set_limit(tycho.memory.stats().in_use + 48 * 2 ^ 20)
      repeat
        local ok, block = pcall(tycho.DeviceArray.raw, 2 ^ 21)
        ballast[#ballast + 1] = ok and block or nil
      until not ok
      -- The run gets no more room than it needs, and until then must fail rather than change its algorithm.
      while true do
        local ok, problem = pcall(plan.run, plan, a, b, { out = out })
        if ok then
          break
        end
        assert(problem:find("tycho: memory: ") and #ballast > 0, problem)
        table.remove(ballast):free()
      end
      tycho.memory.set_limit(nil)
      expect.bytes(bits, out:bytes())
    end)
  end)

  it("after saving and loading, here and in another process", function()
    local path, result = files.scratch("tuning.json"), files.scratch("out.npy")
    for_each_plan(function(plan, a, b, bits, dtype)
      plan:save_tuning(path)
      local again = set_up(dtype)
      assert(again:load_tuning(path))
      local queries = again:info().heuristic_queries
      expect.bytes(bits, again:run(a, b):bytes())
      assert.equal(queries, again:info().heuristic_queries)
      local rest = ("assert(plan:load_tuning(%q)) tycho.save(%q, plan:run(a, b))"):format(path, result)
      assert.equal("", child.output(SET_UP:gsub("%.%.%.", ("%q"):format(dtype)) .. rest))
      expect.bytes(bits, tycho.load(result):bytes())
    end)
  end)

  it("from two streams at once", function()
    for_each_plan(function(plan, a, b, bits)
      local streams, outs = { tycho.Stream(), tycho.Stream() }, {}
      for i = 1, 8 do
        outs[i] = blank()
      end
      stall.settled()
      stall.briefly(streams[1])
      streams[2]:wait(streams[1])
      for i, out in ipairs(outs) do
        plan:run(a, b, { out = out, stream = streams[i % 2 + 1] })
      end
      for _, out in ipairs(outs) do
        expect.bytes(bits, out:bytes())
      end
    end)
  end)

  it("inside a graph", function()
    for_each_plan(function(plan, a, b, bits)
      local captured, out = tycho.capture(function()
        return plan:run(a, b)
      end)
      local bound, bound_out = plan:bind(a, b, { out = blank() })
      captured:launch()
      bound:launch()
      expect.bytes(bits, out:bytes())
      expect.bytes(bits, bound_out:bytes())
    end)
  end)
end)

describe("a capture", function()
  it("takes a product of a new shape", function()
    expect.sweep({ dtype = { "float16", "float8_e4m3", "int8" } }, function(case)
      local a, b = tycho.full({ 3, 112 }, 2, case.dtype), tycho.full({ 28, 112 }, 3, case.dtype)
      local graph, out = tycho.capture(function()
        return a:matmul(b, { trans_b = true })
      end)
      graph:launch()
      assert.same(tycho.full({ 3, 28 }, 672):table(), out:table())
    end)
  end)

  it("reads a product's scales afresh at each launch", function()
    local a, b = tycho.full({ 1, 16 }, 1, "float8_e4m3"), tycho.full({ 4, 16 }, 1, "float8_e4m3")
    local plan = tycho.GemmPlan({ m = 1, n = 4, k = 16, dtype = a.dtype, out_dtype = a.dtype, trans_b = true })
    local scale = tycho.array(1)
    local graph, out = plan:bind(a, b, { scale_a = scale, scale_b = scale, scale_out = scale })
    for _, value in ipairs({ 2, 0.5 }) do
      scale:fill(value)
      graph:launch()
      assert.equal(16 * value ^ 3, out:table()[1][4])
    end
  end)

  it("keeps the algorithm that it recorded, and refuses tuning", function()
    local plan, a, b = set_up("float16")
    local bits = plan:run(a, b):bytes()
    local graph, out = plan:bind(a, b)
    expect.refused("unsupported", "tuning", tycho.capture, function()
      plan:autotune()
    end)
    assert.is_false(plan:info().tuned)
    plan:set_algorithm(hungriest(plan)):free()
    graph:launch()
    expect.bytes(bits, out:bytes())
  end)
end)
