local child = require("spec.support.child")
local refused = require("spec.support.expect").refused
local tycho = require("tycho")

local MiB = 2 ^ 20

local function in_coroutine(fn)
  return coroutine.wrap(fn)()
end

describe("dropped arrays", function()
  after_each(function()
    collectgarbage("restart")
    tycho.memory.set_auto_collect(true)
    collectgarbage()
    for _, pinned in ipairs({ false, true }) do
      tycho.memory.set_limit(nil, { pinned = pinned })
      tycho.memory.trim({ pinned = pinned })
    end
  end)

  local function drop(count)
    for _ = 1, count do
      tycho.DeviceArray(16 * MiB, "uint8")
    end
  end

  -- In a process of its own, because the threshold depends on what earlier collections left alive.
  it("stay under the cap, and without one under the bound", function()
    local output = child.output([[
      local tycho, MiB = require("tycho"), 2 ^ 20
      local strings = {}
      for i = 1, 100000 do strings[i] = "string " .. i end

      local function peak(make, pool, limit, rounds)
        collectgarbage()
        tycho.memory.trim(pool)
        tycho.memory.set_limit(limit, pool)
        for _ = 1, rounds do make(16 * MiB, "uint8") end
        return tycho.memory.stats(pool).peak / MiB
      end

      local count = 10000
      for _, run in ipairs({ peak, function(...) return coroutine.wrap(peak)(...) end }) do
        for _, limit in ipairs({ 256 * MiB, false }) do
          print(run(tycho.DeviceArray, {}, limit or nil, count))
          count = 200
          print(run(tycho.HostArray, { pinned = true }, limit or nil, count))
        end
      end

      local live = tycho.DeviceArray(768 * MiB, "uint8")
      print(peak(tycho.DeviceArray, {}, nil, 200))
      live:free()
      assert(#strings == 100000)
    ]])
    local bounds = { 256, 256, 1024 + 16, 256 + 16, 256, 256, 1024 + 16, 256 + 16, 2 * (768 + 16) + 16 }
    local count = 0
    for peak in output:gmatch("[^\n]+") do
      count = count + 1
      assert.is_true(tonumber(peak) <= bounds[count], output)
    end
    assert.equal(#bounds, count)
  end)

  it("are collected when an operation's output meets the cap", function()
    local x, stream = tycho.zeros(MiB), tycho.Stream()
    tycho.memory.set_limit(32 * MiB)
    collectgarbage("stop")
    in_coroutine(function()
      for _ = 1, 20 do
        x:clone()
        x:cast("int32", { stream = stream })
        tycho.zeros(MiB, { stream = stream })
        tycho.DeviceArray():resize(MiB)
      end
    end)
    assert.is_true(tycho.memory.stats().peak <= 32 * MiB)
  end)

  it("are collected inside a scope", function()
    tycho.memory.set_limit(64 * MiB)
    assert.no_error(function()
      tycho.scope(drop, 100)
    end)
  end)

  it("leave a stopped collector stopped, and a running one running", function()
    tycho.memory.set_limit(64 * MiB)
    drop(20)
    assert.is_true(collectgarbage("isrunning"))
    collectgarbage("stop")
    drop(20)
    assert.is_false(collectgarbage("isrunning"))
  end)

  it("are left to the host after set_auto_collect(false)", function()
    tycho.memory.set_limit(64 * MiB)
    tycho.memory.set_auto_collect(false)
    collectgarbage("stop")
    refused("memory", "limit", drop, 5)
    tycho.memory.set_auto_collect(true)
    assert.no_error(function()
      drop(5)
    end)
  end)

  it("pass the threshold after set_auto_collect(false)", function()
    local before = tycho.memory.stats().in_use
    tycho.memory.set_auto_collect(false)
    collectgarbage("stop")
    drop(80)
    assert.equal(before + 80 * 16 * MiB, tycho.memory.stats().in_use)
  end)

  it("do not cost a collection each while much memory is alive", function()
    local live, collections = tycho.DeviceArray(1100 * MiB, "uint8"), 0
    collectgarbage("stop")
    local watch = setmetatable({}, { __mode = "v" })
    for _ = 1, 40 do
      watch[1] = {}
      drop(1)
      collections = collections + (watch[1] and 0 or 1)
    end
    assert.is_true(collections <= 1)
    live:free()
  end)
end)
