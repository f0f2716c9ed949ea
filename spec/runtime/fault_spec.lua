local child = require("spec.support.child")
local lost = require("spec.runtime.lost")
local shell = require("spec.support.shell")
local stall = require("spec.support.stall")
local testing = require("tycho.busted")

local PRELUDE = [[
  local lost, tycho = require("spec.runtime.lost"), require("tycho")
  io.stdout:setvbuf("no")
  local calls, x = lost.prepare(os.getenv("FOLDER"))
  local function fault(statement)
    local source = "__global__ void f(float *x) { " .. statement .. "; }"
    local kernel = tycho.Kernel({ source = source, name = "f", signature = "void(float*)" })
    kernel:launch({ grid = 1, block = 1 }, x)
  end
  local WILD = "x[1LL << 44] = 1"
]]

describe("a kernel that faults", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  local function run(source)
    testing.needs_gpu()
    if stall.sanitized then
      pending("the sanitizer reports the fault itself")
    end
    return child.run(PRELUDE .. source, { FOLDER = folder })
  end

  for cause, statement in pairs({
    cudaErrorIllegalAddress = "WILD",
    cudaErrorMisalignedAddress = "'*(volatile float *)((char *)x + 1) = 1'",
    cudaErrorLaunchFailure = "'__trap()'",
  }) do
    it("with " .. cause .. " is reported once, and the script ends as after any error", function()
      local output, status = run(("fault(%s) x:table()"):format(statement))
      assert.equal(1, status)
      local first, rest = output:match("^([^\n]*)\n(.*)")
      assert.matches("luajit: stdin:%d+: tycho: device: table: .*faulted on the GPU.*" .. cause .. ".*restart", first)
      assert.equal("stack traceback:\n", (rest:gsub("\t.-\n", "")))
    end)
  end

  it("has every later use of the GPU refused, and leaves the CPU device working", function()
    local output, status = run([[
      fault(WILD)
      assert(not pcall(x.table, x))
      lost.try(calls, "lost to an earlier fault on the GPU (cudaErrorIllegalAddress)")
      calls = nil
      collectgarbage()
      tycho.device("cpu"):use(function()
        print(tycho.full(2 ^ 20, 2):sum():item())
        tycho.memory.trim()
      end)
    ]])
    assert.same({ lost.ALL_REFUSED .. "2097152\n", 0 }, { output, status })
  end)

  for _, first in ipairs({ "product", "launch", "fill", "new_stream" }) do
    it("is named as the cause if " .. first .. " meets it first", function()
      local output, status = run(([[
        fault(WILD)
        os.execute("sleep 1")
        print(pcall(function()
          calls.%s()
          x.device:synchronize()
        end))
      ]]):format(first))
      assert.matches("^false\t[^\n]*tycho: device: [^\n]*cudaErrorIllegalAddress[^\n]*\n$", output)
      assert.equal(0, status)
    end)
  end

  it("ends a script that never waits quietly", function()
    assert.same({ "", 0 }, { run("fault(WILD)") })
  end)
end)
