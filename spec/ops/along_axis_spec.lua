-- What holds for every operation along an axis.
local expect = require("spec.support.expect")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local NAMES = {
  "sum", "mean", "prod", "var", "logsumexp", "vector_norm", "any", "max", "min", "argmax", "argmin", "cumsum",
  "softmax", "log_softmax", "topk",
}

-- Returns the list of outputs, which can be passed back as `outputs`.
local function run(name, x, stream, outputs)
  if name == "topk" then
    return { x:topk(2, { stream = stream, out = outputs }) }
  end
  return { x[name](x, { axis = -1, stream = stream, out = outputs and outputs[1] }) }
end

-- From the last output on, so that reading the first cannot hide that another was not waited for.
local function bytes(outputs)
  local parts = {}
  for i = #outputs, 1, -1 do
    parts[#parts + 1] = outputs[i]:bytes()
  end
  return table.concat(parts)
end

describe("an operation along an axis", function()
  it("waits for its input, and is waited for by those who overwrite that or read its outputs", function()
    local writer, worker = tycho.Stream(), tycho.Stream()
    expect.sweep({ name = NAMES }, function(case)
      local source, x = tycho.randn({ 2, 30000 }, "float32", { seed = 1 }), tycho.zeros({ 2, 30000 })
      local expected, outputs = bytes(run(case.name, source)), stall.settled(run(case.name, x, worker))
      stall.briefly(writer)
      x:copy_from(source, writer)
      run(case.name, x, worker, outputs)
      x:fill(0)
      expect.bytes(expected, bytes(outputs))
    end)
  end)

  it("does not block the host", function()
    local stream, x = tycho.Stream(), tycho.zeros({ 2, 30000 })
    local outputs = {}
    stall.rehearsed(stream, function()
      for _, name in ipairs(NAMES) do
        outputs[name] = run(name, x, stream, outputs[name])
      end
    end)
  end)

  it("gives the same bits on every run", function()
    local x = tycho.randn(100003, "float32", { seed = 2 })
    expect.sweep({ name = NAMES }, function(case)
      local first = bytes(run(case.name, x))
      for _ = 1, 3 do
        expect.bytes(first, bytes(run(case.name, x)))
      end
    end)
  end)

  it("can be captured, and replayed on other values", function()
    expect.sweep({ name = NAMES }, function(case)
      local x = tycho.zeros({ 2, 30000 })
      local graph, outputs = tycho.capture(function()
        return run(case.name, x)
      end)
      for seed = 1, 2 do
        tycho.randn(x.shape, "float32", { seed = seed }):clone({ out = x })
        graph:launch()
        expect.bytes(bytes(run(case.name, x)), bytes(outputs))
      end
      graph:free()
    end)
  end)

  it("stores NaN without its payload", function()
    local choices = {
      name = { "sum", "mean", "prod", "var", "vector_norm", "max", "min", "cumsum", "softmax", "log_softmax", "topk" },
    }
    choices.types = { { "float32", "int32" }, { "float64", "int64" } }
    expect.sweep(choices, function(case)
      local dtype, word = unpack(case.types)
      local result = run(case.name, tycho.full(2, -1, word):view({ 2 }, dtype))[1]
      local nan = dtype == "float32" and "\0\0\192\127" or "\0\0\0\0\0\0\248\127"
      expect.bytes(nan:rep(result.nbytes / #nan), result:bytes())
    end)
  end)

  it("gives HostArrays for a HostArray, and refuses a freed array", function()
    expect.sweep({ name = NAMES }, function(case)
      local x = tycho.zeros(3):host()
      for _, output in ipairs(run(case.name, x)) do
        assert.is_not_nil(output:data())
      end
      x:free()
      expect.refused("argument", "freed", run, case.name, x)
    end)
  end)
end)
