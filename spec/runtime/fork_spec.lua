local child = require("spec.support.child")
local lost = require("spec.runtime.lost")
local shell = require("spec.support.shell")

-- `in_child(fn)` forks, runs `fn` there, closes the state and exits as a script does. It prints the wait status.
local PRELUDE = [[
  local ffi, lost, tycho = require("ffi"), require("spec.runtime.lost"), require("tycho")
  ffi.cdef("int fork(void); int waitpid(int, int *, int); unsigned alarm(unsigned);")
  io.stdout:setvbuf("no")
  ffi.C.alarm(120)
  local function in_child(fn)
    local pid, status = ffi.C.fork(), ffi.new("int[1]", -1)
    if pid == 0 then
      ffi.C.alarm(60)
      fn()
      os.exit(0, true)
    end
    ffi.C.waitpid(pid, status, 0)
    print("status " .. status[0])
  end
]]

describe("a process that forks", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  local function run(source, environment)
    environment = environment or {}
    environment.FOLDER = folder
    -- What belongs to the parent's threads stays allocated in a child.
    environment.ASAN_OPTIONS = (os.getenv("ASAN_OPTIONS") or "") .. ":detect_leaks=0"
    return child.output(PRELUDE .. source, environment)
  end

  it("before its first use of a device, has one in the child and in the parent", function()
    local output = run([[
      local function work()
        print(tycho.full({ 2, 2 }, 3):matmul(tycho.full({ 2, 2 }, 5)):sum():item())
      end
      in_child(work)
      work()
    ]])
    assert.equal("120\nstatus 0\n120\n", output)
  end)

  it("after it, has a child that is refused every use and ends cleanly, and goes on itself", function()
    local output = run([[
      local calls, x = lost.prepare(os.getenv("FOLDER"))
      in_child(function()
        lost.try(calls, "was forked after")
        print(x.dtype, x:select(0, 1).nbytes, x:free(), tycho.memory.stats().live_objects > 0)
        calls = nil
        collectgarbage()
      end)
      for _, call in pairs(calls) do
        call()
      end
      print(x:fill(2):sum():item())
    ]])
    assert.equal(lost.ALL_REFUSED .. "float32\t256\tnil\ttrue\nstatus 0\n8192\n", output)
  end)

  it("keeps the CPU device from a child too, which might reach pinned memory through it", function()
    local output = run([[
      local host = tycho.zeros(4):host()
      in_child(function()
        print((select(2, pcall(host.to, host, "cpu")):match("tycho: device: .*(was forked)")))
      end)
    ]])
    assert.equal("was forked\nstatus 0\n", output)
  end)

  it("in the middle of products on several threads, finishes them", function()
    local output = run([[
      local x, y = tycho.full({ 512, 512 }, 1), tycho.DeviceArray({ 512, 512 })
      for _ = 1, 5 do
        for _ = 1, 4 do
          x:matmul(x, { out = y })
        end
        os.execute("sleep 0.002")
        in_child(function() end)
      end
      print(y:min():item(), y:max():item())
    ]], { TYCHO_DEVICE = "cpu", OPENBLAS_NUM_THREADS = "2" })
    assert.equal(("status 0\n"):rep(5) .. "512\t512\n", output)
  end)

  it("to run a command is not affected", function()
    local output = run([[
      local x = tycho.full(4, 2)
      os.execute("true")
      io.popen("true"):close()
      print(x:sum():item())
    ]])
    assert.equal("8\n", output)
  end)
end)
