-- Everything that writes a file, when the disk fills up. The hub's cases are in spec/hub/process_spec.lua.
local child = require("spec.support.child")
local disk = require("spec.process.disk")
local files = require("spec.io.files")
local kernels = require("spec.extend.kernels")
local lfs = require("lfs")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local function sample()
  return tycho.randn({ 300, 1000 }, { seed = 1 })
end

-- Each gives the function that writes a path. The arrays are larger than the buffer of a .npz file.
local WRITERS = {
  ["array.npy"] = function()
    local x = sample()
    return function(path)
      tycho.save(path, x)
    end
  end,
  ["tuning.json"] = function()
    local plan = tycho.GemmPlan({ m = 8, n = 8, k = 8 })
    return function(path)
      plan:save_tuning(path)
    end
  end,
}

for _, name in ipairs({ "arrays.safetensors", "stored.npz", "deflated.npz" }) do
  WRITERS[name] = function()
    local arrays = { a = sample(), b = tycho.arange(3) }
    return function(path)
      tycho.save(path, arrays, { compress = name == "deflated.npz" })
    end
  end
end

for _, name in ipairs({ "timeline.svg", "trace.json" }) do
  WRITERS[name] = function()
    local profile = tycho.profile(sample)
    return function(path)
      profile:save(path)
    end
  end
end

describe("a full disk", function()
  local folder

  before_each(function()
    folder = files.scratch("le café")
    assert(lfs.mkdir(folder))
  end)

  after_each(files.clean_up)

  for name, prepare in pairs(WRITERS) do
    it(("leaves an old %s whole, and no other file"):format(name), function()
      local write, path = prepare(), folder .. "/mon été " .. name
      local function check_refused(bytes)
        local before = files.list(folder)
        local ok, problem = disk.full_after(bytes, write, path)
        assert.is_false(ok)
        assert.matches("^[^\n]+_spec.lua:%d+: tycho: io: ", problem)
        assert.matches(path .. ": cannot write the file: File too large", problem, 1, true)
        assert.same(before, files.list(folder))
      end
      check_refused(0)
      write(path)
      local old = files.read(path)
      for _, bytes in ipairs({ 0, 10, math.floor(#old / 2), #old - 1 }) do
        check_refused(bytes)
        assert.is_true(files.read(path) == old)
      end
      assert.is_true((disk.full_after(#old, write, path)))
    end)
  end

  it("costs a kernel only its entry in the cache", function()
    if not kernels.can_compile then
      return pending("needs a build with CUDA")
    end
    local script = [[
      local config = { source = "__global__ void f() {}", name = "f", signature = "void()" }
      local function is_cached() return require("tycho").Kernel(config).cached end
      print(require("spec.process.disk").full_after(100, is_cached))
      io.stdout:flush()
      os.execute('ls -A "$TYCHO_CACHE_DIR/kernels"')
      print(is_cached(), is_cached())]]
    assert.equal("true\tfalse\nfalse\ttrue\n", child.output(script, { TYCHO_CACHE_DIR = folder }))
  end)

  it("leaves the old plot of gemm_sweep.lua", function()
    local path = folder .. "/mon été.svg"
    shell.write(path, "old")
    local command = "luajit examples/gemm_sweep.lua 2x2x4 -p float32 --svg " .. shell.quote(path)
    local output, status = shell.run(shell.full_disk(1) .. command)
    assert.equal(1, status)
    assert.matches(path .. ": File too large\n", output, 1, true)
    assert.same({ { "mon été.svg" }, "old" }, { files.list(folder), files.read(path) })
  end)
end)
