-- Allocating, transferring and loading.
local tycho = require("tycho")

local MIB = 2 ^ 20

---@return bench.Work
local function temporaries()
  local a, b, c = { 4, 1, 20, 20, 20, 32 }, { 4, 32, 32 }, { 4, 20, 20, 20, 20, 32 }
  local function run()
    local x, y, z = tycho.DeviceArray(a), tycho.DeviceArray(b), tycho.DeviceArray(c)
    local sum = x.ptr + y.ptr + z.ptr
    x:free()
    y:free()
    z:free()
    return sum
  end
  run()
  local before = tycho.memory.stats().driver_allocations
  return {
    run = run,
    bare = function(bare, calls)
      return bare.temporaries(calls, 4096000, 16384, 81920000)
    end,
    check = function()
      local count = tycho.memory.stats().driver_allocations - before
      return count == 0, count .. " driver allocations"
    end,
  }
end

---@param upload boolean
---@return fun(): bench.Work
local function pinned_copy(upload)
  return function()
    local device, stream = tycho.randn(32 * MIB / 4), tycho.current_stream()
    local host = device:host()
    local dst, src = upload and device or host, upload and host or device
    return {
      run = function()
        dst:copy_from(src, stream)
      end,
      bare = function(bare, calls)
        return bare.copy(calls, dst.ptr, src.ptr, src.nbytes)
      end,
    }
  end
end

--- 2 GiB in tensors of 8 and 32 MiB, as in a language model. Both sides start with empty memory pools.
---@return bench.Work
local function load()
  local base = os.tmpname()
  local path, loaded = base .. ".safetensors", {}
  tycho.scope(function()
    local tensors = {}
    for layer = 1, 16 do
      for part = 1, 7 do
        tensors[("layers.%d.%d"):format(layer, part)] = tycho.randn({ part <= 4 and 2048 or 8192, 2048 }, "bfloat16")
      end
    end
    tycho.save(path, tensors)
  end)
  local function unload()
    for _, tensor in pairs(loaded) do
      tensor:free()
    end
    tycho.memory.trim()
    tycho.memory.trim({ pinned = true })
  end
  return {
    argument = path,
    before = unload,
    run = function()
      loaded = tycho.load(path)
    end,
    check = function()
      local pinned = tycho.memory.stats({ pinned = true })
      local staging = pinned.in_use + pinned.cached
      return staging < 256 * MIB, ("%.0f MiB of staging"):format(staging / MIB)
    end,
    close = function()
      unload()
      os.remove(path)
      os.remove(base)
    end,
  }
end

---@type bench.Case[]
return {
  {
    title = "three temporaries, host time",
    name = "temporaries",
    host_time = true,
    calls = 2000,
    samples = 31,
    targets = { { against = "torch", faster = 8 } },
    prepare = temporaries,
  },
  {
    title = "32 MiB pinned upload",
    name = "upload",
    calls = 10,
    samples = 21,
    targets = { { against = "bare", at_most = 1.05 } },
    prepare = pinned_copy(true),
  },
  {
    title = "32 MiB pinned download",
    name = "download",
    calls = 10,
    samples = 21,
    targets = { { against = "bare", at_most = 1.05 } },
    prepare = pinned_copy(false),
  },
  {
    title = "load 2 GiB of safetensors",
    name = "load",
    calls = 1,
    samples = 5,
    targets = { { against = "torch", faster = 1 } },
    prepare = load,
  },
}
