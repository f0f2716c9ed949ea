local refused = require("spec.support.expect").refused
local stall = require("spec.support.stall")
local tycho = require("tycho")

local function is_open(array)
  return array.ptr ~= 0
end

describe("tycho.scope", function()
  it("frees every kind of array that is made inside, and nothing else", function()
    local outside, made, stream = tycho.zeros({ 2, 2 }), nil, nil
    tycho.scope(function()
      stream = tycho.Stream()
      made = {
        tycho.DeviceArray(1),
        tycho.HostArray(1),
        tycho.array({ 1 }),
        outside:clone(),
        outside:host(),
        outside:slice(0, 1),
        outside:view(),
        outside:matmul(outside),
      }
      outside:clone():cast("float32", { out = outside })
      outside:resize(100)
    end)
    for i, array in ipairs(made) do
      assert.is_false(is_open(array), "array " .. i)
    end
    assert.is_true(is_open(outside))
    assert.not_equal(0, stream.ptr)
  end)

  it("passes arguments and results, nils included", function()
    assert.equal(3, select("#", tycho.scope(function(...)
      return ...
    end, nil, 2, nil)))
  end)

  it("spares what is returned, also in nested and cyclic tables and as a key", function()
    local _, direct, tree = tycho.scope(function()
      local result = { list = { { tycho.zeros(1) } }, set = { [tycho.zeros(1)] = true } }
      result.self = result
      return nil, tycho.zeros(1), result
    end)
    assert.is_true(is_open(direct) and is_open(tree.list[1][1]) and is_open(next(tree.set)))
  end)

  it("passes what is returned to the enclosing scope, and what is kept to none", function()
    local returned, kept, both
    tycho.scope(function()
      returned, both = tycho.scope(function()
        kept = tycho.zeros(1):keep()
        return tycho.zeros(1), tycho.zeros(1):keep()
      end)
      assert.is_true(is_open(returned))
    end)
    assert.same({ false, true, true }, { is_open(returned), is_open(kept), is_open(both) })
  end)

  it("does not adopt an outer array that an inner scope returns", function()
    local x = tycho.zeros(1)
    tycho.scope(function()
      tycho.scope(function()
        return x
      end)
    end)
    assert.is_true(is_open(x))
  end)

  it("leaves the storage to a returned slice and to queued work", function()
    local stream = tycho.Stream()
    local slice = tycho.scope(function()
      local x = tycho.array({ 1, 2, 3 })
      stall.briefly(stream)
      return x:clone({ stream = stream }):slice(0, 1)
    end)
    tycho.zeros(3)
    assert.same({ 2, 3 }, slice:table())
  end)

  it("frees after an error, which passes through unchanged", function()
    local problem = {}
    local _, raised = pcall(tycho.scope, function()
      problem.array = tycho.zeros(1)
      error(problem)
    end)
    assert.equal(problem, raised)
    assert.is_false(is_open(problem.array))
  end)

  it("belongs to its coroutine, across yields", function()
    local task = coroutine.wrap(tycho.scope)
    local inside = task(function()
      coroutine.yield(tycho.zeros(1))
    end)
    local meanwhile, from_other = tycho.zeros(1), nil
    tycho.scope(function()
      from_other = coroutine.wrap(function()
        return tycho.zeros(1)
      end)()
    end)
    assert.is_true(is_open(inside))
    task()
    assert.same({ false, true, true }, { is_open(inside), is_open(meanwhile), is_open(from_other) })
  end)

  it("needs a function", function()
    refused("argument", "a function", tycho.scope, {})
  end)
end)

describe("tycho.with", function()
  it("returns the results, then has freed the object", function()
    local x = tycho.full(1, 3)
    assert.same({ 3, "more" }, { tycho.with(x, function(given)
      return given:item(), "more"
    end) })
    assert.is_false(is_open(x))
  end)

  it("frees after an error", function()
    local stream = tycho.Stream()
    assert.equal(stream, select(2, pcall(tycho.with, stream, error)))
    assert.equal(0, stream.ptr)
  end)

  it("keeps the object across a yield", function()
    local x, task = tycho.zeros(1), coroutine.wrap(tycho.with)
    task(x, coroutine.yield)
    assert.is_true(is_open(x))
    task()
    assert.is_false(is_open(x))
  end)

  it("frees nothing when it is refused", function()
    local x = tycho.zeros(1)
    refused("argument", "free", tycho.with, 3, print)
    refused("argument", "a function", tycho.with, x, nil)
    assert.is_true(is_open(x))
  end)
end)
