-- Matrix products.
local tycho = require("tycho")

---@param way? { stream: tycho.Stream?, bind: boolean?, library: boolean? }
---@return bench.Work
local function small_product(way)
  way = way or {}
  local stream = way.stream
  local x, w = tycho.randn({ 16, 256 }, "float16"), tycho.randn({ 256, 256 }, "float16")
  local y = tycho.DeviceArray({ 16, 256 }, "float16")
  local plan = tycho.GemmPlan({ m = 16, n = 256, k = 256, dtype = "float16", trans_b = true })
  if way.library then
    plan:set_algorithm(1) -- the first after Tycho's own
  end
  local bound = way.bind and plan:bind(x, w, { out = y })
  return {
    run = bound and function()
      bound()
    end or function()
      plan:run(x, w, { out = y, stream = stream })
    end,
    bare = function(bare, calls)
      return bare.small_product(calls, y.ptr, x.ptr, w.ptr)
    end,
    close = function()
      return stream and stream:free()
    end,
  }
end

---@return bench.Work
local function large_product()
  local shape = { 8192, 8192 }
  local x, w, y = tycho.randn(shape, "bfloat16"), tycho.randn(shape, "bfloat16"), tycho.DeviceArray(shape, "bfloat16")
  local plan = tycho.GemmPlan({ m = 8192, n = 8192, k = 8192, dtype = "bfloat16", trans_b = true })
  return {
    run = function()
      plan:run(x, w, { out = y })
    end,
  }
end

--- 2048 rows of bfloat16 through a layer from 2048 to 8192 values, with a bias and GELU.
---@param compute? "tf32"
---@return fun(): bench.Work
local function gelu_layer(compute)
  return function()
    local m, n, k, dtype = 2048, 8192, 2048, "bfloat16"
    local x, w = tycho.randn({ m, k }, dtype), tycho.randn({ n, k }, dtype)
    local options = { out = tycho.DeviceArray({ m, n }, dtype), bias = tycho.randn(n, dtype) }
    local config = { m = m, n = n, k = k, dtype = dtype, trans_b = true, bias = true, activation = "gelu_tanh" }
    config.compute = compute
    local plan = tycho.GemmPlan(config)
    return {
      run = function()
        plan:run(x, w, options)
      end,
    }
  end
end

---@type bench.Case[]
return {
  {
    title = "plan:run 16x256x256, host time",
    name = "small_product",
    host_time = true,
    calls = 200,
    samples = 101,
    targets = { { against = "bare", at_most = 1.10 } },
    prepare = small_product,
  },
  {
    title = "plan:run through cuBLASLt",
    name = "small_product",
    host_time = true,
    calls = 200,
    samples = 101,
    prepare = function()
      return small_product({ library = true })
    end,
  },
  {
    title = "plan:run on one of two streams",
    name = "small_product",
    host_time = true,
    calls = 200,
    samples = 101,
    prepare = function()
      return small_product({ stream = tycho.Stream() })
    end,
  },
  {
    title = "the same plan, bound, host time",
    name = "small_product",
    host_time = true,
    calls = 200,
    samples = 101,
    targets = { { against = "bare", at_most = 0.35 }, { against = "torch", faster = 5 } },
    prepare = function()
      return small_product({ bind = true })
    end,
  },
  {
    title = "8192^3 bfloat16",
    name = "large_product",
    calls = 10,
    samples = 41,
    targets = { { against = "torch", faster = 0.98 } },
    prepare = large_product,
  },
  { title = "GELU layer", name = "gelu_layer", calls = 20, samples = 21, prepare = gelu_layer() },
  { title = "GELU layer, compute tf32", name = "gelu_layer", calls = 20, samples = 21, prepare = gelu_layer("tf32") },
}
