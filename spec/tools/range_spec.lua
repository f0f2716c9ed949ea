-- Ranges, in a profile and for NVTX.
local child = require("spec.support.child")
local expect = require("spec.support.expect")
local lfs = require("lfs")
local profiles = require("spec.tools.profiles")
local tycho = require("tycho")

local column, stop_of = profiles.column, profiles.stop_of

local function range_names(spans)
  local names = {}
  for i, span in ipairs(spans) do
    names[i] = span.range and span.range.name or "none"
  end
  return names
end

describe("tycho.range", function()
  it("passes arguments, results and errors through", function()
    local problem = {}
    assert.same({ 2, nil, 4 }, { tycho.range("r", select, 2, 1, 2, nil, 4) })
    assert.equal(problem, select(2, pcall(tycho.range, "r", error, problem)))
    expect.refused("argument", "range: the name must be a string, got nil", tycho.range, nil, print)
    expect.refused("argument", "range: fn must be a function, got nil", tycho.range, "r")
  end)

  it("labels the work inside it, and adds up that of the ranges inside it", function()
    local x = tycho.zeros(4)
    local profile = profiles.warm(function()
      tycho.range("outer", function()
        x:fill(1)
        pcall(tycho.range, "inner", function()
          profiles.sleep(5)
          error(x:neg())
        end)
        x:abs()
      end)
      x:fill(2)
    end)
    local outer, inner = unpack(profile.ranges)
    local ms = column(profile.operations, "duration_ms")
    assert.same({ "outer", "inner", "outer", "none" }, range_names(profile.operations))
    assert.is_true(inner.parent == outer and outer.parent == nil)
    assert.near(ms[2], inner.device_ms, 1e-9)
    assert.near(ms[1] + ms[2] + ms[3], outer.device_ms, 1e-9)
    assert.equal(profile.operations[1].start_ms, outer.work.start_ms)
    assert.near(stop_of(profile.operations[3]), stop_of(outer.work), 1e-9)
    assert.is_true(inner.duration_ms >= 5 and 0 <= outer.start_ms and outer.start_ms <= inner.start_ms)
    assert.is_true(stop_of(inner) <= stop_of(outer) and stop_of(outer) <= profile.wall_ms)
  end)

  it("belongs to its coroutine, which may outlive a profile", function()
    local x = tycho.zeros(4)
    local function worker(name)
      return coroutine.wrap(function()
        tycho.range(name, function()
          while coroutine.yield(x:fill(1)) do
            assert.equal(4, x:dim(0))
          end
        end)
      end)
    end
    local a, b = worker("a"), worker("b")
    local first = tycho.range("around", tycho.profile, function()
      a()
      b()
      x:fill(2)
      a(true)
      b(false)
    end)
    assert.same({ "a", "b", "none", "a" }, range_names(first.operations))
    local second = tycho.profile(function()
      tycho.range("c", a, true)
      a(false)
    end)
    assert.same({ "none" }, range_names(second.operations))
    assert.near(first.wall_ms, stop_of(first.ranges[1]), 1e-9)
  end)

  it("surrounds each layer of a model", function()
    local model = require("spec.models.folders").load("gpt2")
    local profile = tycho.profile(function()
      model:forward({ 1, 2, 3 })
    end)
    model:free()
    local attention = {}
    for _, operation in ipairs(profile.operations) do
      attention[#attention + 1] = operation.name == "attention" and operation or nil
    end
    assert.same({ "layers.0", "layers.1" }, range_names(attention))
  end)

  it("reaches an NVTX tool, in any order of ending", function()
    local tool = os.getenv("TYCHO_BUILD_DIR") .. "/spec/libnvtx_tool.so"
    if not lfs.attributes(tool) then
      return pending("needs a build with CUDA")
    end
    local output = child.output([[
      local range = require("tycho").range
      local resume = coroutine.wrap(range)
      resume("größe %s", coroutine.yield)
      pcall(range, "failing", function() error(resume()) end)
    ]], { NVTX_INJECTION64_PATH = tool })
    assert.equal("start 1 größe %s\nstart 2 failing\nend 1\nend 2\n", (output:gsub("800000000000000", "")))
  end)
end)
