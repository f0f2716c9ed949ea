-- tycho.busted. What depends on busted's own workings runs in a real one, as a user would start it.
local child = require("spec.support.child")
local lfs = require("lfs")
local refused = require("spec.support.expect").refused
local shell = require("spec.support.shell")
local tycho = require("tycho")

local ON_CPU = { TYCHO_DEVICE = "cpu" } -- a child is slow to open a GPU
local HEAD = 'local testing, tycho = require("tycho.busted"), require("tycho") '

local function contains(text, part)
  assert.matches(part, text, 1, true)
end

local function failure_of(assertion, ...)
  local ok, failure = pcall(assertion, ...)
  assert.is_false(ok)
  return tostring(failure)
end

describe("assert.close", function()
  it("names the worst element, its values, the tolerance and how many differ", function()
    local x = tycho.array({ { 1, 2, 3 }, { 4.5, 5, 6.25 } })
    contains(failure_of(assert.close, x, { { 1, 2, 3 }, { 4, 5, 6 } }, { atol = 0.125, rtol = 0.01 }), [[
expected the values to be close: 2 of 6 elements differ by more than atol = 0.125, rtol = 0.01
the worst is at [1, 0]: got 4.5, expected 4 within 0.165
max_abs = 0.5, max_rel = 0.125, nans = 0, infinities = 0]])
    contains(failure_of(assert.close, x, 0 / 0), "[0, 0]: got 1, expected nan\nmax_abs = inf, max_rel = inf, nans = 6")
  end)

  it("takes the second argument as the reference, and Lua's values on either side", function()
    assert.close({ 1 }, tycho.array({ 2 }), { rtol = 0.5 })
    assert.is_not.close(tycho.HostArray(1):fill(2), { 1 }, { rtol = 0.5 })
    assert.close({ true, false }, { 1, 0 })
    assert.close(tycho.zeros(2, { device = "cpu" }), 0)
    assert.close(tycho.zeros(0), {})
    assert.close(0 / 0, 0 / 0, { equal_nan = true })
  end)

  it("does not round the expected values", function()
    local exact = { atol = 0, rtol = 0 }
    contains(failure_of(assert.close, tycho.array(0.1), 0.1, exact), "got 0.10000000149011612, expected 0.1 ")
    assert.is_not.close(tycho.array({ 1 }, "int8"), { 1.25 })
    local long = tycho.array({ -1, 2LL ^ 53 + 1 }, "int64")
    assert.close(long, { -1, 2LL ^ 53 + 1 }, exact)
    contains(failure_of(assert.close, long, { -1, 2LL ^ 53 + 2 }, exact), "9007199254740993, expected 9007199254740994")
    assert.close(tycho.array({ 0ULL - 1, 1 }, "uint64"), { 0ULL - 1, 1LL }, exact)
  end)

  it("explains a failed negation, and keeps the caller's message", function()
    contains(failure_of(assert.is_not.close, { 1, 2 }, { 1, 2 }), "expected the values not to be close: 0 of 2")
    contains(failure_of(assert.is_not.close, {}, {}), "0 of 0")
    contains(failure_of(assert.close, 1, 2, nil, "layer 3"), "layer 3\nexpected the values")
    contains(failure_of(assert.message("layer 4").close, 1, 2), "layer 4\nexpected the values")
  end)

  it("raises for a wrong call, also when negated", function()
    local x = tycho.zeros(2)
    local function not_close(...)
      assert.is_not.close(...)
    end
    refused("argument", "shape, {2}, got {2, 1}", not_close, x, { { 1 }, { 1 } })
    refused("argument", "the reference must be", not_close, x, nil)
    refused("argument", "values[2] must be a number", not_close, x, { 1, "2" })
    refused("argument", "unknown option 'tol'", not_close, x, 1, { tol = 1 })
  end)

  it("frees the arrays that it makes, and no others", function()
    local x = tycho.zeros(2)
    local before = tycho.memory.stats().live_objects
    assert.close(x, { 0, 0 })
    assert.same({ before, 8 }, { tycho.memory.stats().live_objects, x.nbytes })
  end)
end)

describe("under a user's busted", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  -- Returns the report, and its counts of successes, failures, errors and skips.
  local function run(files, arguments, environment)
    for name, source in pairs(files) do
      local file = assert(io.open(folder .. "/" .. name, "w"))
      file:write(source)
      file:close()
    end
    local output = child.run(([[
      assert(require("lfs").chdir(%q))
      arg = { [0] = "busted", "--output=plainTerminal", ".", %s }
      require("busted.runner")({ standalone = false })
    ]]):format(folder, arguments or ""), environment or ON_CPU)
    local counts = output:match("%d+ success%a* / %d+ failures? / %d+ errors? / %d+ pending") or output
    return output, (counts:gsub(" %a+", ""))
  end

  it("the module works as a helper, and blames the user's lines", function()
    local output, counts = run({
      ["a_spec.lua"] = [[
        it("passes", function() assert.close({ 1 }, 1) end)
        it("fails", function()
          assert.close({ 1, 2 }, 1)
        end)
        it("is wrong", function()
          assert.is_not.close({ 1, 2 }, { 1 })
        end)]],
    }, '"--helper=tycho.busted"')
    assert.equal("1 / 1 / 1 / 0", counts)
    contains(output, "\n./a_spec.lua:3: expected the values to be close")
    contains(output, "\n./a_spec.lua:6: tycho: argument: compare: the reference must have")
  end)

  it("several files can require it, and a leak check covers only its own block", function()
    local leaks = 'it("leaks", function() _G.kept = tycho.zeros(4); assert.close(kept, 0) end)'
    local output, counts = run({
      ["a_spec.lua"] = HEAD .. "testing.check_leaks() " .. leaks,
      ["b_spec.lua"] = HEAD .. leaks .. 'it("skips", function() testing.needs_gpu() end)',
      ["c_spec.lua"] = HEAD .. ('describe("x", function() testing.check_leaks() %s end) %s'):format(leaks, leaks),
    })
    assert.equal("4 / 0 / 2 / 1", counts)
    contains(output, "\n./a_spec.lua:1: 'leaks' leaked")
    contains(output, "\n./c_spec.lua:1: 'leaks' leaked")
  end)

  it("the leak check names each kind of leak, and the spec that left it", function()
    local output, counts = run({
      ["helper.lua"] = 'require("tycho.busted").check_leaks()',
      ["a_spec.lua"] = HEAD .. [[
        local kept = {}
        it("drops garbage", function() tycho.zeros(4):sum(); tycho.Stream() end)
        it("keeps an event", function() kept[1] = tycho.Event() end)
        it("keeps an array", function() kept[2] = tycho.zeros(4) end)
        it("keeps pinned memory", function() kept[3] = tycho.HostArray(4) end)
        it("frees what it found", function() kept = nil end)]],
    }, '"--helper=helper.lua"')
    assert.equal("5 / 0 / 3 / 0", counts)
    contains(output, "a_spec.lua:3: 'keeps an event' leaked: objects on cpu went from 0 to 1\n")
    contains(output, "'keeps an array' leaked: bytes on cpu went from 0 to 512, objects on cpu went from 1 to 2\n")
    contains(output, ", pinned bytes on cpu went from 0 to 512\n")
  end)

  local NEEDS_GPU = { ["a_spec.lua"] = HEAD .. 'it("x", function() testing.needs_gpu("for FP8"); error("ran") end)' }

  it("a spec that needs a GPU is skipped on the CPU, with its reason", function()
    local output, counts = run(NEEDS_GPU)
    assert.equal("0 / 0 / 0 / 1", counts)
    contains(output, "\n./a_spec.lua:1: needs a GPU: for FP8")
  end)

  it("such a spec fails if TYCHO_DEVICE asks for a GPU that is missing", function()
    local output, counts = run(NEEDS_GPU, nil, { TYCHO_DEVICE = "cuda", CUDA_VISIBLE_DEVICES = "" })
    assert.equal("0 / 0 / 1 / 0", counts)
    contains(output, "a_spec.lua:1: tycho: device: device: TYCHO_DEVICE")
  end)

  it("needs_gpu is refused where it could skip nothing", function()
    local output, counts = run({ ["a_spec.lua"] = HEAD .. 'describe("x", function() testing.needs_gpu() end)' })
    assert.equal("0 / 0 / 1 / 0", counts)
    contains(output, "a_spec.lua:1: tycho: argument: needs_gpu: call it as a statement inside `it`")
  end)

  it("examples/softmax_spec.lua passes, on the default device", function()
    assert(lfs.link(lfs.currentdir() .. "/examples/softmax_spec.lua", folder .. "/softmax_spec.lua", true))
    local output, counts = run({}, nil, {})
    assert.equal(tycho.device().kind == "cuda" and "3 / 0 / 0 / 0" or "2 / 0 / 0 / 1", counts, output)
  end)
end)
