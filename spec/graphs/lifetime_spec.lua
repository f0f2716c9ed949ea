-- What a graph holds, and for how long.
local refused = require("spec.support.expect").refused
local stall = require("spec.support.stall")
local tycho = require("tycho")

local MIB = 2 ^ 20

local function in_use()
  collectgarbage()
  collectgarbage()
  return tycho.memory.stats().in_use
end

describe("a graph", function()
  for name, formula in pairs({
    operators = function(x, w)
      return 2 * x + w
    end,
    ["a product"] = function(x, w)
      return tycho.array({ { 2 } }):matmul(x:clone(), { c = w })
    end,
  }) do
    it("of " .. name .. " holds its inputs and temporaries, and takes no memory to launch", function()
      local x, dropped = tycho.array({ { 1, 2, 3 } }), setmetatable({}, { __mode = "v" })
      local w = tycho.array({ 10, 20, 30 })
      local graph, y = tycho.capture(formula, x, w)
      dropped.w, w = w, nil -- luacheck: ignore 311
      local before, fresh = in_use(), {}
      assert.is_nil(dropped.w)
      for i = 1, 64 do
        fresh[i] = tycho.full(3, -1)
      end
      local allocations = tycho.memory.stats().driver_allocations
      for _ = 1, 1000 do
        graph()
      end
      assert.same({ { 12, 24, 36 } }, y:table())
      for _, array in ipairs(fresh) do
        assert.same({ -1, -1, -1 }, array:table())
        array:free()
      end
      assert.same({ before, allocations }, { in_use(), tycho.memory.stats().driver_allocations })
      graph():free()
      x:free()
      assert.same({ { 12, 24, 36 } }, y:cast("int32", { stream = tycho.Stream() }):table())
    end)
  end

  it("keeps memory from being reused while a launch is queued", function()
    local stream, y = tycho.Stream(), tycho.zeros(MIB)
    local x = tycho.full(MIB, 1)
    local graph = tycho.capture(x.clone, x, { out = y })
    stall.briefly(stream)
    graph(stream):free()
    x:free()
    tycho.full(MIB, 2)
    assert.same({ 1, 1 }, y:slice(0, 0, MIB, MIB - 1):table())
  end)

  it("holds lent memory until it is freed and its work has ended", function()
    local memory, owners = stall.settled(tycho.arange(4), setmetatable({}, { __mode = "v" }))
    local graph, y = tycho.capture(function()
      local owner = {}
      owners[1] = owner
      return tycho.DeviceView(memory.ptr, 4, "int64", { owner = owner }):clone()
    end)
    stall.settled(in_use())
    in_use()
    assert.is_table(owners[1])
    graph():free()
    stall.settled()
    in_use()
    assert.is_nil(owners[1])
    assert.same({ 0, 1, 2, 3 }, y:table())
    memory:free()
  end)

  it("shares memory between temporaries that are freed during the capture", function()
    local x = tycho.arange(MIB / 4, "int32")
    local before = in_use()
    local graph, y = tycho.capture(function()
      local y = x:clone()
      for _ = 1, 101 do
        y = tycho.with(y, function(old)
          return tycho.with(old:slice(0, nil, nil, -1), tycho.clone)
        end)
      end
      return y
    end)
    assert.equal(2 * MIB, in_use() - before)
    graph()()
    assert.same({ MIB / 4 - 1, MIB / 4 - 2 }, y:slice(0, 0, 2):table())
  end)

  it("gives no temporary's memory to an array that the script fills itself", function()
    local x = tycho.full(4, 1)
    local graph, input, output = tycho.capture(function()
      x:clone():free()
      local input = tycho.DeviceArray(4)
      return input, input:clone()
    end)
    input:fill(5)
    graph()
    assert.same({ 5, 5, 5, 5 }, output:table())
  end)

  it("gives no dropped input's memory to a temporary", function()
    local w, y = tycho.full(4, 3), tycho.zeros(4)
    local graph = tycho.capture(function()
      w:clone({ out = y })
      w:free()
      y:cast("int32")
    end)
    graph()()
    assert.same({ 3, 3, 3, 3 }, y:table())
  end)

  it("is refused once an array that it captured has moved, but not after a resize in place", function()
    local x, y = tycho.full(4, 1), tycho.zeros(2)
    local part = x:slice(0, 0, 2)
    local graph = tycho.capture(part.clone, part, { out = y })
    x:resize(3)
    local outer = tycho.capture(graph)
    graph()
    assert.same({ 1, 1 }, y:table())
    x:resize(5)
    part:fill(2)
    refused("argument", "resized past its 16 bytes", graph)
    refused("argument", "resized past its 16 bytes", outer)
    assert.same({ 1, 1 }, y:table())
    tycho.capture(part.clone, part, { out = y })()
    assert.same({ 2, 2 }, y:table())
  end)

  it("is refused once freed, and may be freed again", function()
    local x = tycho.zeros(1)
    local graph = tycho.capture(x.fill, x, 1)
    refused("argument", "stream must be a Stream", graph, x)
    graph:free()
    graph:free()
    refused("argument", ": launch: the graph is a freed Graph", graph)
    assert.same({ 0, tycho.device() }, { x:item(), graph.device })
  end)

  it("is collected when its memory is needed, also by a capture", function()
    tycho.memory.trim()
    tycho.memory.set_limit(tycho.memory.stats().in_use + 16 * MIB)
    finally(function()
      tycho.memory.set_limit(nil)
    end)
    local x = tycho.full(MIB, 1)
    for _ = 1, 20 do
      tycho.capture(x.clone, x)()
    end
    local graph, y = tycho.capture(function()
      for _ = 1, 20 do
        x:clone()
      end
      refused("memory", "the limit is", tycho.zeros, 8 * MIB)
      return x:slice(0, -1):clone()
    end)
    graph()
    assert.equal(1, y:item())
  end)

  it("can have tens of thousands of steps and arrays", function()
    local first = tycho.full(1, 7)
    local graph, last = tycho.capture(function()
      local chain = { first }
      for i = 1, 20000 do
        chain[i + 1] = chain[i]:cast(i % 2 == 0 and "float32" or "int16")
      end
      return chain[#chain]
    end)
    graph()
    assert.equal(7, last:item())
  end)
end)

it("a graph computes a result whose address was taken, and keeps it there", function()
  local x, address = tycho.array({ 1, 2 }), nil
  local graph, y = tycho.capture(function()
    address = (x * 2 + 1).ptr
    return -tycho.DeviceView(address, 2, "float32")
  end)
  graph()
  assert.same({ -3, -5 }, y:table())
  assert.same({ 3, 5 }, tycho.DeviceView(address, 2, "float32"):table())
  graph:free()
end)
