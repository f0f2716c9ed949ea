local child = require("spec.support.child")
local ffi = require("ffi")
local refused = require("spec.support.expect").refused
local stall = require("spec.support.stall")
local tycho = require("tycho")

local COUNT = 1024

local function collect()
  collectgarbage()
  collectgarbage()
end

local function assert_all(value, array)
  local wrong = 0
  for _, element in ipairs(array:table()) do
    wrong = wrong + (element == value and 0 or 1)
  end
  assert.equal(0, wrong, "elements that are not " .. value)
end

-- Enough allocations to be given any block of that size that was freed too early.
local function overwrite_free_memory(make)
  local arrays = {}
  for i = 1, 8 do
    arrays[i] = make()
  end
  return stall.settled(arrays)
end

-- Each ends the life of `box.array`.
local DISPOSALS = {
  freed = function(box)
    box.array:free()
  end,
  collected = function(box)
    box.array = nil
    collect()
  end,
}

for _, how in ipairs({ "freed", "collected" }) do
  local dispose = DISPOSALS[how]

  describe("an array that is " .. how, function()
    for _, destroy_first in ipairs({ false, true }) do
      it("is still read by another stream" .. (destroy_first and ", when its own is gone" or ""), function()
        local a, b, y = tycho.Stream(), tycho.Stream(), tycho.zeros(COUNT)
        local box = { array = tycho.full(COUNT, 1, { stream = a }) }
        b:wait(a)
        stall.briefly(b)
        y:copy_from(box.array, b)
        if destroy_first then
          a:free()
          a = tycho.Stream()
        end
        dispose(box)
        overwrite_free_memory(function()
          return tycho.full(COUNT, 2, { stream = a })
        end)
        assert_all(1, y)
      end)
    end

    it("is still read by two unordered streams", function()
      local a, b = tycho.Stream(), tycho.Stream()
      local box, y, z = stall.settled({ array = tycho.full(COUNT, 1) }, tycho.zeros(COUNT), tycho.zeros(COUNT))
      stall.briefly(a)
      y:copy_from(box.array, a)
      z:copy_from(box.array, b)
      dispose(box)
      overwrite_free_memory(function()
        return tycho.full(COUNT, 2, { stream = b })
      end)
      assert_all(1, y)
    end)

    it("is still the pinned source of an upload", function()
      local stream, x = tycho.Stream(), tycho.zeros(COUNT)
      local box, nines = stall.settled({ array = tycho.HostArray(COUNT):fill(7) }, tycho.full(COUNT, 9):bytes())
      stall.briefly(stream)
      x:copy_from(box.array, stream)
      dispose(box)
      overwrite_free_memory(function()
        local host = tycho.HostArray(COUNT, { stream = stream })
        ffi.copy(ffi.cast("void *", host.ptr), nines, #nines)
        return host
      end)
      assert_all(7, x)
    end)

    it("is still the pinned target of a download", function()
      local stream, x, nines = tycho.Stream(), tycho.full(COUNT, 7), tycho.full(COUNT, 9):bytes()
      local box = { array = tycho.HostArray(COUNT) }
      stall.briefly(stream)
      x:copy_to(box.array, stream)
      dispose(box)
      local successors = overwrite_free_memory(function()
        return tycho.HostArray(COUNT):copy_from(nines)
      end)
      for _, host in ipairs(successors) do
        assert_all(9, host)
      end
    end)

    it("lives on in a slice", function()
      local box = { array = tycho.full(COUNT, 1) }
      local slice = box.array:slice(0, 10, 20)
      dispose(box)
      overwrite_free_memory(function()
        return tycho.full(COUNT, 2)
      end)
      assert_all(1, slice)
    end)
  end)
end

describe("queued work survives", function()
  it("the string that it uploads", function()
    local stream, x, y = tycho.Stream(), tycho.zeros(COUNT, "uint8"), tycho.zeros(COUNT, "uint8")
    stall.briefly(stream)
    x:copy_from(("\7"):rep(x.nbytes), stream)
    collect()
    y:copy_from(("\9"):rep(y.nbytes), stream)
    assert_all(7, x)
    assert_all(9, y)
  end)

  it("a change to the FFI array that it uploads", function()
    local stream, x, source = tycho.Stream(), tycho.zeros(COUNT, "uint8"), ffi.new("uint8_t[?]", COUNT, 7)
    stall.briefly(stream)
    x:copy_from(source, stream)
    ffi.fill(source, COUNT, 9)
    assert_all(7, x)
  end)

  it("a resize that moves its source", function()
    local stream, x, y = stall.settled(tycho.Stream(), tycho.full(COUNT, 1), tycho.zeros(COUNT))
    stall.briefly(stream)
    y:copy_from(x, stream)
    x:resize(4 * COUNT)
    overwrite_free_memory(function()
      return tycho.full(COUNT, 2)
    end)
    assert_all(1, y)
  end)

  it("its plan, its operands and its stream", function()
    local stream, plan = tycho.Stream(), tycho.GemmPlan({ m = 1, n = 1, k = 2 })
    local a, b = tycho.array({ { 1, 2 } }), tycho.array({ { 3 }, { 4 } })
    stall.briefly(stream)
    local product = plan:run(a, b, { stream = stream })
    for _, object in ipairs({ plan, a, b, stream }) do
      object:free()
    end
    overwrite_free_memory(function()
      return tycho.zeros(2)
    end)
    assert.equal(11, product:item())
  end)
end)

describe("a finalizer does not wait for the queued work of", function()
  for _, dropped in ipairs({ "stream", "event", "array", "pinned" }) do
    it("its " .. dropped .. " #async", function()
      if dropped == "stream" and stall.sanitized then
        pending("compute-sanitizer itself waits for a stream that is destroyed")
      end
      local held = tycho.Stream()
      local box = { stream = tycho.Stream(), event = tycho.Event() }
      box.array, box.pinned = tycho.zeros(4), tycho.HostArray(4)
      box.array:copy_to(box.pinned, box.stream)
      stall.settled()
      stall.during(held, function()
        box.stream:wait(held)
        box.array:copy_to(box.pinned, box.stream)
        box.event:record(box.stream)
        box[dropped] = nil
        collect()
      end)
    end)
  end
end)

describe("a DeviceView", function()
  it("keeps an array alive as its owner, and shares its order", function()
    local stream, x = tycho.Stream(), stall.settled(tycho.zeros(COUNT))
    local view = tycho.DeviceView(x.ptr + 4, 2, "float32", { owner = x })
    stall.briefly(stream)
    x:fill(1, { stream = stream }):free()
    assert.same({ 1, 1 }, view:table())
    overwrite_free_memory(function()
      return tycho.full(COUNT, 2)
    end)
    assert.same({ 1, 1 }, view:table())
  end)

  it("keeps any other owner for as long as a slice or queued work needs it #async", function()
    local stream, memory, watch = tycho.Stream(), tycho.zeros(4), setmetatable({}, { __mode = "v" })
    local function make_slice()
      local owner = {}
      watch.owner = owner
      return tycho.DeviceView(memory.ptr, 4, "float32", { owner = owner, writable = true }):slice(0, 2)
    end
    local slice = stall.settled(make_slice())
    stall.settled(slice:fill(1))
    collect()
    assert.is_not_nil(watch.owner)
    stall.during(stream, function()
      slice:fill(5, { stream = stream }):free()
      collect()
      assert.is_not_nil(watch.owner)
    end)
    collect()
    assert.is_nil(watch.owner)
    assert.same({ 0, 0, 5, 5 }, memory:table())
  end)

  it("finishes its queued work before a closing state finalizes the owner", function()
    assert.equal("idle: true", child.output([[
      local tycho = require("tycho")
      stream, memory, owner = tycho.Stream(), tycho.zeros(4), newproxy(true)
      getmetatable(owner).__gc = function() io.write("idle: ", tostring(stream:query())) end
      view = tycho.DeviceView(memory.ptr, 4, "float32", { owner = owner, writable = true }):fill(0)
      require("tycho_probe").hold(stream, 200)
      view:fill(1, { stream = stream })
    ]]))
  end)

  it("cannot write through a read-only owner", function()
    local x = tycho.zeros(4)
    refused("argument", "writable owner", tycho.DeviceView, x.ptr, 4, "float32", { owner = x:view(), writable = true })
  end)

  it("does not keep the owner of a view that was refused", function()
    local watch = setmetatable({}, { __mode = "k" })
    local function try()
      local owner = {}
      watch[owner] = true
      refused("argument", "pointer", tycho.DeviceView, 0, 4, "float32", { owner = owner })
    end
    try()
    stall.settled()
    collect()
    assert.is_nil(next(watch))
  end)
end)
