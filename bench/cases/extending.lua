-- Kernels and C functions of the user's own, and starting up.
local shell = require("shell")
local tycho = require("tycho")

local SOURCE = [[
  __global__ void scale(float *out, const float *x, int64_t n, float scale) {
    int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < n) out[i] = scale * x[i];
  }
]]
local SIGNATURE = "void(float* out, const float* x, int64_t n, float scale)"

---@return bench.Work
local function kernel_launch()
  local kernel = tycho.Kernel({ source = SOURCE, name = "scale", signature = SIGNATURE })
  local out, x = tycho.DeviceArray(4096), tycho.randn(4096)
  return {
    run = function()
      kernel:launch({ grid = 16, block = 256 }, out, x, 4096, 2)
    end,
    bare = function(bare, calls)
      return bare.kernel(calls, out.ptr, x.ptr)
    end,
  }
end

--- A function that does nothing, with two arrays and two numbers.
---@param title string
---@param way { stream: boolean?, host: boolean?, second_stream: boolean? }
---@return bench.Case
local function foreign_call(title, way)
  local function prepare()
    local nothing = tycho.foreign({
      library = package.searchpath("tycho_bare", package.cpath),
      name = "bare_do_nothing",
      signature = way.stream and SIGNATURE:gsub("%)", ", stream)") or SIGNATURE,
    })
    local make = way.host and tycho.HostArray or tycho.DeviceArray
    local out, x, stream = make(4096), make(4096), way.second_stream and tycho.Stream()
    return {
      run = function()
        nothing(out, x, 4096, 2)
      end,
      close = function()
        return stream and stream:free()
      end,
    }
  end
  return {
    title = title .. ", host time",
    name = "foreign",
    host_time = true,
    calls = 2000,
    samples = 101,
    targets = not way.second_stream and { { under = 0.5 } } or nil,
    prepare = prepare,
  }
end

--- Each sample is a new LuaJIT, which runs `setup` and then times `work`.
---@param setup string
---@param work string
---@return fun(): bench.Work
local function in_new_process(setup, work)
  local script = ([[
    package.path = %q
    local now = require("timing").now
    %s
    local start = now()
    %s
    print(now() - start)
  ]]):format(package.path, setup, work)
  local function sample()
    local pipe = assert(io.popen("luajit -e " .. shell.quoted(script)))
    local time = pipe:read("*n")
    pipe:close()
    return (assert(time, "the process failed"))
  end
  return function()
    return { sample = sample }
  end
end

---@param cache boolean
---@return fun(): bench.Work
local function first_kernel(cache)
  local make = 'tycho.Kernel({ source = %q, name = "scale", signature = %q, cache = %s })'
  return in_new_process('local tycho = require("tycho") tycho.zeros(1):item()', make:format(SOURCE, SIGNATURE, cache))
end

---@type bench.Case[]
return {
  {
    title = "kernel:launch, host time",
    name = "kernel_launch",
    host_time = true,
    calls = 200,
    samples = 101,
    targets = { { against = "bare", at_most = 1.15 } },
    prepare = kernel_launch,
  },
  foreign_call("foreign launcher", { stream = true }),
  foreign_call("foreign, no stream", {}),
  foreign_call("foreign on the host", { host = true }),
  foreign_call("foreign, two streams", { stream = true, second_stream = true }),
  {
    title = "start: a cached kernel",
    name = "start",
    calls = 1,
    samples = 5,
    targets = { { under = 20000 } },
    prepare = first_kernel(true),
  },
  { title = "start: a compiled kernel", name = "start", calls = 1, samples = 3, prepare = first_kernel(false) },
  {
    title = "start: require",
    name = "start",
    calls = 1,
    samples = 21,
    targets = { { under = 30000 } },
    prepare = in_new_process("", 'require("tycho")'),
  },
}
