local ffi = require("ffi")
local probe = require("tycho_probe")
local refused = require("spec.support.expect").refused
local tycho = require("tycho")

local function drop_with_finalizer(fn)
  getmetatable(newproxy(true)).__gc = fn
end

-- Calls `fn` with the collector set to finish a whole cycle, and so to run `finalizer`, at its next step.
local function with_finalizer_due(finalizer, fn)
  local multiplier = collectgarbage("setstepmul", 0)
  collectgarbage("stop")
  drop_with_finalizer(finalizer)
  collectgarbage("restart")
  local ok, result = pcall(fn)
  collectgarbage("setstepmul", multiplier)
  return ok, result
end

describe("a script's finalizer in the middle of a call", function()
  local COUNT, VALUE = 64, 7

  -- Each returns a string of the bytes that it found.
  local CALLS = {
    bytes = function(x)
      return x:bytes()
    end,
    table = function(x)
      return string.char(unpack(x:table()))
    end,
    clone = function(x)
      return x:clone():bytes()
    end,
    host = function(x)
      return x:host():bytes()
    end,
    slice = function(x)
      return x:slice(0, 0):bytes()
    end,
    copy_to = function(x, buffer)
      return ffi.string(x:copy_to(buffer), x.nbytes)
    end,
    fill = function(x)
      return x:fill(7LL):bytes()
    end,
    touch = function(x, _, stream, declaration)
      stream:touch(declaration)
      return x:bytes()
    end,
  }

  local MEDDLERS = {
    frees = function(x)
      x:free()
    end,
    shrinks = function(x)
      x:resize(2)
    end,
    grows = function(x)
      x:resize(4 * COUNT):fill(VALUE)
    end,
  }

  for verb, meddle in pairs(MEDDLERS) do
    it(verb .. " the array, and the call gives its values or an error", function()
      for name, call in pairs(CALLS) do
        local x, buffer, stream = tycho.full(COUNT, VALUE, "uint8"), ffi.new("uint8_t[256]"), tycho.current_stream()
        local declaration, meddled = { reads = { x } }, false
        local ok, result = with_finalizer_due(function()
          meddled = true
          meddle(x)
        end, function()
          return call(x, buffer, stream, declaration)
        end)
        assert.is_true(meddled, name)
        if ok then
          assert.same({ string.char(VALUE):rep(#result):byte(1, -1) }, { result:byte(1, -1) }, name)
        else
          assert.matches("tycho: argument: ", result)
        end
      end
    end)
  end
end)

describe("a script's finalizer", function()
  it("can make and use objects", function()
    local value
    drop_with_finalizer(function()
      value = tycho.full(1, 3, { stream = tycho.Stream() }):item()
    end)
    collectgarbage()
    assert.equal(3, value)
  end)

  it("can revive an array that was collected with it, which is then collected again", function()
    for _, freed in ipairs({ false, true }) do
      local before, rescued = tycho.memory.stats().live_objects, {}
      local function drop()
        local box = {}
        drop_with_finalizer(function()
          rescued.array = box.array
        end)
        box.array = tycho.zeros(1)
        return freed and box.array:free()
      end
      collectgarbage("stop")
      drop()
      collectgarbage("restart")
      collectgarbage()
      refused("argument", "freed", rescued.array.item, rescued.array)
      for round = 1, 3 do
        rescued.array:free()
        rescued.array:resize(1):fill(round)
        collectgarbage()
        assert.equal(round, rescued.array:item())
      end
      rescued.array = nil
      collectgarbage()
      assert.equal(before, tycho.memory.stats().live_objects)
    end
  end)
end)

describe("a release that fails during collection", function()
  it("raises nothing, and is reported once by a later call", function()
    local x, box = tycho.zeros(1), { tycho.Event() }
    probe.fail_next_event_release(tycho.device())
    table.remove(box)
    assert.no_error(collectgarbage)
    refused("device", "injected failure", x.fill, x, 1)
    assert.equal(0, x:item())
    assert.equal(2, x:fill(2):item())
  end)
end)
