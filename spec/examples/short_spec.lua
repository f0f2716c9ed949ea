-- The short examples. They run in this process, because a child is slow to open a GPU.
local files = require("spec.io.files")
local tycho = require("tycho")

-- What the example prints, with its timings replaced by T.
local function run(name, ...)
  local lines = {}
  local function print(line)
    lines[#lines + 1] = tostring(line):gsub("%d+%.%d+", "T"):gsub("running: %a+", "running: T")
  end
  local globals = setmetatable({ print = print, arg = { ... } }, { __index = _G })
  setfenv(assert(loadfile("examples/" .. name .. ".lua")), globals)()
  return lines
end

describe("the example", function()
  it("plan.lua repeats a plan and a bound plan without asking for an algorithm", function()
    assert.same({
      "plan:run: y = 28, 0 heuristic queries, T us an iteration",
      "plan:bind: y = 156, 0 heuristic queries, T us an iteration",
    }, run("plan"))
  end)

  it("scratch.lua takes no memory from the driver once it is warm", function()
    assert.same({
      "last answers: 7 8 9",
      "driver allocations in the loop: 0",
    }, run("scratch"))
  end)

  it("overlap.lua times both pairs of jobs", function()
    local lines, n = run("overlap"), tycho.device().kind == "cuda" and 4096 or 256
    assert.equal("a copy and a product: one stream T ms, two streams T ms, Tx", lines[1])
    assert.equal("two products: one stream T ms, two streams T ms, Tx", lines[2])
    assert.equal(("uploaded 7; the products are %d and %d"):format(n, n), lines[4])
  end)

  it("timeline.lua profiles its pipeline, and saves the picture and the trace", function()
    finally(files.clean_up)
    local summary = run("timeline", files.scratch("t.svg"), files.scratch("t.json"))[1]
    assert.matches(" 5  upload +upload +[^\n]*examples/timeline.lua:20\n", summary)
    assert.matches(" 1  batch 4", summary)
    assert.matches("^<svg.*>compute</text>", files.read(files.scratch("t.svg")))
    assert.matches('^{"traceEvents":.*"name":"argmax"', files.read(files.scratch("t.json")))
  end)

  it("indexed_copy.lua reads on one stream while another copies", function()
    assert.same({
      "the host is back; the copies are still running: T",
      "the other stream read 3 1 4; the copies are still running: T",
      "a[0, 0:6, 0] = 199 0 198 0 197 0",
    }, run("indexed_copy"))
  end)

  it("polygraphy.lua keeps its buffers once they are large enough", function()
    assert.same({
      "2 rows: the last sum is 22; the input buffer grew",
      "500 rows: the last sum is 7990; the input buffer grew",
      "3 rows: the last sum is 38; the input buffer stayed",
      "200 rows: the last sum is 3190; the input buffer stayed",
    }, run("polygraphy"))
  end)

  it("kernel.lua compiles its kernel, which on a GPU agrees with Tycho's operations", function()
    if not require("spec.extend.kernels").can_compile then
      pending("needs a build with CUDA")
    end
    local outcome = tycho.device().kind == "cuda" and "it agrees with silu(gate) * up" or "launching it needs a GPU"
    assert.same({ "compiled swiglu", outcome }, run("kernel"))
  end)

  it("extension/smooth.lua carries samples from block to block", function()
    assert.same({
      "3 6 9 12 -> 1 3 6 9",
      "0 0 0 3 -> 7 4 0 1",
      "3 3 6 9 -> 2 3 4 6",
      "driver allocations after the first block: 0",
    }, run("extension/smooth", os.getenv("TYCHO_BUILD_DIR") .. "/examples/extension/libsmoother.so"))
  end)
end)
