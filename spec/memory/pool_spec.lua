local needs_gpu = require("tycho.busted").needs_gpu
local probe = require("tycho_probe")
local refused = require("spec.support.expect").refused
local stall = require("spec.support.stall")
local tycho = require("tycho")

local MiB, GiB = 2 ^ 20, 2 ^ 30

local function resetting(pool)
  return function()
    tycho.memory.set_limit(nil, pool)
    collectgarbage()
    tycho.memory.trim(pool)
  end
end

for _, pinned in ipairs({ false, true }) do
  describe(pinned and "the pinned pool" or "the device pool", function()
    local POOL = { pinned = pinned }

    local function allocate(nbytes)
      return (pinned and tycho.HostArray or tycho.DeviceArray)(nbytes, "uint8")
    end

    local function stats()
      return tycho.memory.stats(POOL)
    end

    before_each(resetting(POOL))
    after_each(resetting(POOL))

    it("finds a gap that fits behind hundreds that do not, rather than grow", function()
      local fitting, others = allocate(6 * 1024), {}
      for i = 1, (2 * MiB - fitting.nbytes) / 4096 do
        others[i] = allocate(4096)
      end
      local before = stats().driver_allocations
      fitting:free()
      for i = 2, #others - 1, 2 do
        others[i]:free()
      end
      allocate(6 * 1024):free()
      assert.equal(before, stats().driver_allocations)
      for _, array in ipairs(others) do
        array:free()
      end
    end)

    it("serves a warm loop of large arrays from its cache, whatever the number of small gaps", function()
      local small = {}
      for i = 1, 16000 do
        small[i] = allocate(512)
      end
      for i = 1, #small, 2 do
        small[i]:free()
      end
      local function iterate()
        local arrays = {}
        for i = 1, 44 do
          arrays[i] = allocate((i <= 4 and 6 or 4) * MiB)
        end
        for _, array in ipairs(arrays) do
          array:free()
        end
        return stats().driver_allocations
      end
      assert.equal(iterate(), iterate())
      for _, array in ipairs(small) do
        array:free()
      end
    end)

    it("counts bytes, objects and the peak", function()
      local before, other = stats(), tycho.memory.stats({ pinned = not pinned })
      local x = allocate(4 * MiB)
      local slice = x:slice(0, 0, 1)
      assert.equal(before.in_use + 4 * MiB, stats().in_use)
      assert.equal(before.live_objects + 2, stats().live_objects)
      assert.equal(other.in_use, tycho.memory.stats({ pinned = not pinned }).in_use)
      x:free()
      assert.equal(before.in_use + 4 * MiB, stats().in_use)
      slice:free()
      assert.same({
        in_use = before.in_use,
        cached = before.cached + 4 * MiB,
        peak = before.in_use + 4 * MiB,
        driver_allocations = before.driver_allocations + 1,
        live_objects = before.live_objects,
      }, stats())
    end)

    it("gives an empty array nothing", function()
      local before = stats()
      local x = allocate(0)
      assert.equal(0, x.ptr)
      assert.same({ before.in_use, before.driver_allocations }, { stats().in_use, stats().driver_allocations })
    end)

    it("serves a repeated round without the driver", function()
      local function round()
        for _, x in ipairs({ allocate(4096000), allocate(16384), allocate(1), allocate(9 * MiB) }) do
          assert.equal(0, x.ptr % 256)
          x:free()
        end
      end
      round()
      local before = stats().driver_allocations
      for _ = 1, 50 do
        round()
      end
      assert.equal(before, stats().driver_allocations)
    end)

    it("splits a large block, and merges it again", function()
      allocate(32 * MiB):free()
      local before = stats().driver_allocations
      local parts = { allocate(8 * MiB), allocate(8 * MiB), allocate(8 * MiB), allocate(8 * MiB) }
      for _, at in ipairs({ 1, 3, 4, 2 }) do
        parts[at]:free()
      end
      allocate(32 * MiB):free()
      assert.equal(before, stats().driver_allocations)
    end)

    it("never hands out the same bytes twice", function()
      local live = {}
      for step = 1, 400 do
        local at = step * 7 % 23 + 1
        if live[at] then
          live[at]:free()
        end
        local x = allocate(step * 104729 % (step % 3 == 0 and 3 * MiB or 5000) + 1)
        live[at] = nil
        for _, other in pairs(live) do
          assert(x.ptr + x.nbytes <= other.ptr or other.ptr + other.nbytes <= x.ptr, "two arrays overlap")
        end
        live[at] = x
      end
    end)

    it("trims what is cached, also behind queued work, and keeps what is in use", function()
      local before, stream = stats().cached, tycho.Stream()
      local kept, dropped = allocate(2 * MiB):fill(3), allocate(4 * MiB)
      stall.briefly(stream)
      dropped:fill(1, { stream = stream }):free()
      tycho.memory.trim(POOL)
      assert.equal(before, stats().cached)
      assert.equal(3, kept:select(0, 2 * MiB - 1):item())
    end)

    it("gives up cached blocks to stay under the cap", function()
      local unit = pinned and 16 * MiB or 256 * MiB
      tycho.memory.set_limit(4 * unit, POOL)
      allocate(2 * unit):free()
      local x = allocate(3 * unit)
      assert.equal(4 * unit, stats().limit)
      assert.is_true(stats().in_use + stats().cached <= 4 * unit)

      local message = refused("memory", ("%d"):format(8 * unit), allocate, 8 * unit)
      assert.matches(("%d"):format(stats().in_use), message)
      assert.matches(("%d"):format(4 * unit), message)
      assert.equal(5, allocate(1):fill(5):item())
      x:free()
    end)

    it("waits for queued work rather than fail at the cap", function()
      local stream = tycho.Stream()
      tycho.memory.set_limit(stats().in_use + stats().cached + 8 * MiB, POOL)
      local x = allocate(8 * MiB)
      stall.briefly(stream)
      x:fill(1, { stream = stream }):free()
      local y = allocate(8 * MiB):fill(2)
      tycho.memory.set_limit(nil, POOL)
      assert.equal(2, stall.settled(y):select(0, 0):item())
    end)

    it("shrinks to a new cap", function()
      allocate(16 * MiB):free()
      tycho.memory.set_limit(8 * MiB, POOL)
      assert.is_true(stats().in_use + stats().cached <= 8 * MiB)
      assert.is_nil(tycho.memory.stats({ pinned = not pinned }).limit)
    end)

    it("leaves an array alone when its resize is refused", function()
      local x = allocate(2):fill(4)
      local ptr = x.ptr
      tycho.memory.set_limit(8 * MiB, POOL)
      refused("memory", "limit", x.resize, x, GiB)
      assert.same({ ptr, { 4, 4 } }, { x.ptr, x:table() })
    end)

    it("resizes an array whose old and new sizes together are over the cap", function()
      local x = allocate(60 * MiB):fill(4)
      tycho.memory.set_limit(stats().in_use + stats().cached + 40 * MiB, POOL)
      local slice = x:slice(0, 0, 1)
      refused("memory", "limit", x.resize, x, 80 * MiB)
      slice:free()
      refused("memory", "limit", x.resize, x, 110 * MiB)
      assert.equal(4, tycho.with(x:select(0, -1), x.item))
      assert.equal(5, tycho.with(x:resize(80 * MiB):fill(5):select(0, -1), x.item))
      assert.is_true(stats().in_use + stats().cached <= stats().limit)
      x:free()
    end)

    describe("keeps its cache in proportion to the peak", function()
      -- Allocates, and queues work on the array without touching many of its pages.
      local function used(nbytes, stream)
        local x = (pinned and tycho.HostArray or tycho.DeviceArray)(math.floor(nbytes), "uint8", { stream = stream })
        x:slice(0, 0, 1):fill(1, { stream = stream }):free()
        return x
      end

      -- Memory that queued work still uses cannot be freed at once, so a busy pool is allowed more.
      local function check_bound(is_busy)
        local peak = stats().peak
        local allowed = is_busy and 2 * peak + (pinned and 256 or 64) * MiB or 1.5 * peak + 8 * MiB
        allowed = allowed + 4 * MiB -- a segment of small arrays, and the rounding of the latest one
        assert(stats().in_use + stats().cached <= allowed, ("%d cached, a peak of %d"):format(stats().cached, peak))
      end

      for _, is_busy in ipairs({ false, true }) do
        it("for an array that grows" .. (is_busy and " behind queued work" or ""), function()
          local x = used(1)
          stall.briefly(tycho.current_stream())
          for step = 1, 60 do
            local longer = used(step * MiB)
            local _ = is_busy or stall.settled()
            x:free()
            x = longer
            check_bound(is_busy)
          end
          x:free()
        end)
      end

      it("for passes over ever longer texts", function()
        for length = 1, 40 do
          tycho.scope(function()
            for _, nbytes in ipairs({ length / 8, length / 2, length ^ 2 / 40, length / 8, 2 * length }) do
              used(nbytes * MiB)
            end
            stall.settled()
          end)
          check_bound(false)
        end
      end)

      it("for temporaries on many busy streams", function()
        local streams = {}
        for i = 1, 64 do
          streams[i] = tycho.Stream()
        end
        stall.briefly(tycho.current_stream())
        for i, stream in ipairs(streams) do
          used(4096, stream:wait(tycho.current_stream())):free()
          assert.is_true(i < #streams or stats().cached <= 4 * MiB)
        end
        for i, stream in ipairs(streams) do
          used((40 - i % 3) * MiB, stream):free()
          check_bound(true)
        end
      end)

      it("and a loop of mixed sizes still comes to rest", function()
        local function round()
          for _, phase in ipairs({ { 100, 3 }, { 1, 300 }, { 7, 40 }, { 200, 0.5 } }) do
            tycho.scope(function()
              for _ = 1, phase[1] do
                allocate(phase[2] * MiB)
              end
            end)
          end
          return stats().driver_allocations
        end
        round()
        local warm = round()
        assert.same({ warm, warm }, { round(), round() })
      end)
    end)

    it("refuses a cap that is no size", function()
      for _, limit in ipairs({ -1, 1.5, 0 / 0, "12" }) do
        refused("argument", "limit", tycho.memory.set_limit, limit, POOL)
      end
      assert.is_nil(stats().limit)
    end)
  end)
end

describe("the device pool", function()
  before_each(function()
    tycho.memory.trim()
  end)

  local function allocate(stream)
    return tycho.DeviceArray(4 * MiB, "uint8", { stream = stream })
  end

  it("reuses a busy block at once on its own stream, and elsewhere only later #async", function()
    local a, b = tycho.Stream(), tycho.Stream()
    local x, spare = stall.settled(allocate(a):fill(0), allocate(b))
    local ptr, other = x.ptr, nil
    stall.during(a, function()
      spare:free()
      x:fill(0, { stream = a }):free()
      other = allocate(b)
      assert.not_equal(ptr, other.ptr)
      x = allocate(a)
      assert.equal(ptr, x.ptr)
      x:free()
    end)
    assert.equal(ptr, allocate(b).ptr)
    other:free()
  end)

  it("orders a reused block whose first user is another stream", function()
    local a, b = tycho.Stream(), tycho.Stream()
    local x = stall.settled(allocate(a):fill(0))
    stall.briefly(a)
    x:fill(1, { stream = a }):free()
    local y = allocate(a):fill(2, { stream = b })
    assert.equal(2, stall.settled(y):select(0, 0):item())
  end)

  it("remembers a block's work through an owner that never used it", function()
    local a, b = tycho.Stream(), tycho.Stream()
    local x = stall.settled(allocate(a):fill(0))
    stall.briefly(a)
    x:fill(1, { stream = a }):free()
    allocate(a):free()
    local y = allocate(b):fill(2, { stream = b })
    assert.equal(2, stall.settled(y):select(0, 0):item())
  end)

  it("orders the streams that it makes share a busy block", function()
    local results = {}
    for i = 1, 8 do
      local stream = tycho.Stream()
      local x = tycho.DeviceArray(64 * MiB, "uint8", { stream = stream })
      local first = x:slice(0, 0, 1):fill(i, { stream = stream })
      stall.briefly(stream)
      results[i] = first:clone({ stream = stream })
      first:free()
      x:free()
    end
    assert.same({ 1, 2, 3, 4, 5, 6, 7, 8 }, tycho.concat(results):table())
  end)

  it("does not let a small array pin a huge segment", function()
    tycho.DeviceArray.raw(512 * MiB):free()
    local small = tycho.DeviceArray.raw(2 * MiB)
    tycho.memory.trim()
    assert.is_true(tycho.memory.stats().cached < 16 * MiB)
    small:free()
  end)

  describe("under a cap", function()
    local held
    before_each(function()
      held = tycho.memory.stats().in_use + tycho.memory.stats().cached
      tycho.memory.set_limit(held + 64 * MiB)
    end)
    after_each(function()
      tycho.memory.set_limit(nil)
    end)

    it("gives up the streams' workspaces rather than fail", function()
      needs_gpu("the CPU's kernels have no workspace")
      tycho.scope(function()
        tycho.zeros(4 * MiB):argmax():item()
      end)
      assert.equal(64 * MiB, tycho.DeviceArray.raw(64 * MiB).nbytes)
    end)

    it("says why cached bytes cannot serve a request", function()
      tycho.DeviceArray.raw(32 * MiB):free()
      local small = tycho.DeviceArray.raw(2 * MiB)
      refused("memory", "in gaps between live arrays", tycho.DeviceArray.raw, 48 * MiB)
      small:free()
    end)
  end)

  it("survives a request that no device can meet", function()
    refused("memory", ("%d"):format(2 ^ 50), tycho.DeviceArray, 2 ^ 50, "uint8")
    assert.equal(5, tycho.full(1, 5):item())
  end)
end)

describe("staging", function()
  local PINNED = { pinned = true }

  before_each(resetting(PINNED))
  after_each(resetting(PINNED))

  it("takes smaller chunks under a small cap", function()
    local text = ("abcdefg"):rep(MiB)
    tycho.memory.set_limit(MiB, PINNED)
    assert.is_true(tycho.DeviceArray.raw(#text):copy_from(text):bytes() == text)
  end)

  it("does not wait for another stream over memory whose work has ended #async", function()
    local held, other, x, y = tycho.Stream(), tycho.Stream(), tycho.zeros(1), tycho.zeros(1)
    local function free_while_busy()
      local large = tycho.HostArray(256 * MiB / 4)
      local first = large:slice(0, 0, 1)
      y:copy_to(first, other)
      first:free()
      large:free()
      other:synchronize()
    end
    stall.rehearsed(held, function()
      free_while_busy() -- so that the next copy reclaims all older staging
      x:copy_from({ 1 }, held)
      free_while_busy()
      assert.equal(2, y:copy_from({ 2 }, other):item(other))
    end)
  end)

  it("stays near 256 MiB over many copies to a busy stream", function()
    local stream, text, x = tycho.Stream(), ("x"):rep(4 * MiB), tycho.DeviceArray.raw(4 * MiB)
    probe.hold(stream, 1000)
    for _ = 1, 100 do
      x:copy_from(text, stream)
    end
    assert.is_true(tycho.memory.stats(PINNED).cached <= 264 * MiB)
  end)
end)
