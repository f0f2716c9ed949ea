-- Indices that a launch finds out of range.
local expect = require("spec.support.expect")
local indexed = require("spec.support.indexed")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local function out_of_range(value)
  return ("index %.0f is out of range for an axis of length 5"):format(value)
end

describe("a bad index in a graph", function()
  it("skips its row, touches nothing else, and fails the next wait of that launch alone", function()
    expect.sweep({ value = { 5, -1, -6, 2 ^ 32 + 1 }, side = { "dst_index", "src_index" } }, function(case)
      local guarded, src = tycho.zeros(19, "int64"), tycho.array({ 10, 11, 12, 13, 14 }, "int64")
      local index = tycho.array({ 4, 3, case.value, 1, 0 }, "int64")
      local graph = tycho.capture(function()
        guarded:fill(7):slice(0, 7, 12):copy_indexed(src, { [case.side] = index })
      end)
      graph()
      indexed.faults(out_of_range(case.value))
      assert.same({ 7, 7, 7, 7, 7, 7, 7, 14, 13, 7, 11, 10, 7, 7, 7, 7, 7, 7, 7 }, indexed.unchecked(guarded):table())
      assert.same({ 4, 3, case.value, 1, 0 }, index:table())
      index:select(0, 2):fill(2)
      graph():free()
      assert.same({ 14, 13, 12, 11, 10 }, guarded:slice(0, 7, 12):table())
    end)
  end)

  it("makes one error with those of other graphs, of included ones and of queued work", function()
    tycho.device():synchronize()
    local x = tycho.arange(5)
    local first, second = tycho.capture(x.take, x, tycho.array({ 6 }, "int32")), tycho.array({ 7 }, "int32")
    local inner = tycho.capture(x.take, x, second)
    local outer = tycho.capture(function()
      inner():free()
      x:take(second)
    end)
    first()
    outer():free()
    x:take(second)
    indexed.faults(out_of_range(6))
  end)

  it("makes one error for a wait that covers several streams", function()
    local x, bad, device = tycho.arange(5), tycho.array({ 5 }, "int32"), tycho.device()
    local one, other = tycho.Stream(), tycho.Stream()
    tycho.capture(x.take, x, bad)(one)
    x:take(bad, { stream = other })
    expect.refused("argument", out_of_range(5), device.synchronize, device)
    one:synchronize()
    other:synchronize()
  end)

  it("outlives its stream, and fails none of the streams that are made later", function()
    local x, stream, others = tycho.arange(5), tycho.Stream(), {}
    local graph, y = tycho.capture(x.take, x, tycho.array({ 5 }, "int32"))
    graph(stream)
    stream:free()
    tycho.memory.trim() -- waits for the launch, and reports nothing
    for i = 1, 64 do
      others[i] = tycho.Stream()
    end
    for _, other in ipairs(others) do
      tycho.zeros(1, { stream = other })
      other:synchronize()
    end
    expect.refused("argument", out_of_range(5), y.item, y)
  end)

  it("belongs to the launch that met it, however many are queued", function()
    local x, index, results = tycho.arange(5), tycho.zeros(1, "int32"), {}
    local graph, y = tycho.capture(x.take, x, index)
    stall.briefly(tycho.current_stream())
    for i = 1, 40 do
      index:fill(i % 3 == 0 and 10 + i or i % 5)
      graph()
      results[i] = y:clone()
    end
    for i = 40, 1, -1 do
      if i % 3 == 0 then
        expect.refused("argument", out_of_range(10 + i), y.item, results[i])
      else
        assert.equal(i % 5, results[i]:item())
      end
    end
  end)

  it("spoils only the steps that use its result, also in a graph that includes one twice", function()
    local x, index, good = tycho.arange(5), tycho.zeros(1, "int32"), tycho.array({ 2 }, "int32")
    local inner, taken, other = tycho.capture(function()
      return x:take(index) + 1, x:take(good) + 1
    end)
    local outer, first, second = tycho.capture(function()
      index:fill(7)
      inner()
      local copy = taken:clone()
      index:fill(3)
      inner()
      return copy, taken:clone()
    end)
    outer()
    assert.same({ 4, 4, 3 }, { second:item(), taken:item(), other:item() })
    expect.refused("argument", out_of_range(7), first.item, first)
  end)

  it("passes from a graph's input to the results that depend on it, and not through reused temporaries", function()
    local x, a, b = tycho.arange(5), tycho.zeros(1, "int64"), tycho.zeros(1, "int64")
    local graph, from_a, from_b = tycho.capture(function()
      local function chain(y)
        for _ = 1, 12 do
          y = tycho.scope(tycho.add, y, 1)
        end
        return y
      end
      return tycho.scope(chain, a), tycho.scope(chain, b)
    end)
    x:take(tycho.array({ 5 }, "int32"), { out = a })
    graph()
    assert.equal(12, from_b:item())
    expect.refused("argument", out_of_range(5), from_a.item, from_a)
    a:fill(1)
    graph()
    assert.equal(13, from_a:item())
  end)

  it("is found among more steps than one page of slots holds", function()
    local x, indices, results = tycho.arange(5), tycho.zeros(600, "int32"), {}
    local graph = tycho.capture(function()
      for i = 1, 600 do
        results[i] = x:take(indices:select(0, i - 1))
      end
    end)
    indices:select(0, 499):fill(9)
    graph()
    assert.same({ 0, 0, 0 }, { results[1]:item(), results[499]:item(), results[501]:item() })
    expect.refused("argument", out_of_range(9), results[500].item, results[500])
  end)

  it("costs a loop that feeds itself no wait, and no memory that grows with its length #async", function()
    local x, state, stream = tycho.array({ 1, 2, 0 }, "int32"), tycho.zeros(1, "int32"), tycho.current_stream()
    local graph = tycho.capture(function()
      x:take(state:clone(), { out = state })
    end)
    stall.rehearsed(stream, function()
      for _ = 1, 30 do
        graph()
      end
    end)
    local before = tycho.memory.stats({ pinned = true }).driver_allocations
    for _ = 1, 90000 do -- more slots than a segment holds
      graph()
    end
    assert.same({ 0, before }, { state:item(), tycho.memory.stats({ pinned = true }).driver_allocations })
  end)

  it("is reported by reading a pinned result", function()
    local x, bad, stream = tycho.full(5, 3), tycho.array({ 1, 5 }, "int32"), tycho.Stream()
    local graph, y = tycho.capture(function()
      return x:take(bad):host(tycho.current_stream())
    end)
    graph(stream)
    expect.refused("argument", out_of_range(5), y.table, y)
    stream:synchronize()
  end)
end)
