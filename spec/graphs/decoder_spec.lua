-- The kernels of a decoding step. Without a GPU, gpu_model.c says what the passes would make of the step for one.
local models = require("tycho.models")
local tycho = require("tycho")

-- The kernels of the step that `generate` captures, and without a GPU a letter for each one's link.
local function step_of(fixture, options)
  local model = models.load("spec/models/fixtures/" .. fixture, { dtype = "bfloat16" })
  local capture, listing, links = tycho.capture, nil, nil
  tycho.capture = function(step)
    local graph = capture(step)
    if graph.device.kind == "cpu" then
      listing, links = require("tycho_gpu_model")(step)
    else
      listing = tostring(graph:info())
    end
    return graph
  end
  local ok, problem = pcall(model.generate, model, { 1, 2, 3 }, options or { max_tokens = 3 })
  model:free()
  tycho.capture = capture
  assert(ok, problem)
  local kernels = {}
  for line in listing:gmatch("%d+: ([^\n]+)") do
    kernels[#kernels + 1] = line
  end
  return kernels, links
end

-- The draw, and the two kernels that put its token and its logit into the mailbox, which holds float32.
local ENDING = { "sample", "cast", "take_along_axis" }

-- The fixtures have two layers. The head follows them, and then only the ending.
local function check_layers(kernels, first, layer, head)
  for i = 0, 2 * #layer - 1 do
    assert.equal(layer[i % #layer + 1], kernels[first + i])
  end
  assert.equal(head, kernels[first + 2 * #layer])
  assert.same(ENDING, { unpack(kernels, first + 2 * #layer + 1) })
end

describe("a decoding step on a GPU", function()
  it("has five kernels for each layer of Llama, which all overlap", function()
    local kernels, links = step_of("llama3")
    check_layers(kernels, 3, {
      "rms_norm, matmul, rope, copy_indexed, copy_indexed",
      "attention",
      "matmul, add",
      "rms_norm, matmul, silu, mul",
      "matmul, add",
    }, "rms_norm, matmul")
    assert.is_true(not links or links:sub(4, 13) == ("a"):rep(10), links)
  end)

  it("has five kernels for each layer of GPT-2", function()
    local kernels = step_of("gpt2")
    check_layers(kernels, 5, {
      "layer_norm, matmul, copy_indexed, copy_indexed",
      "attention",
      "matmul, add",
      "layer_norm, matmul, gelu_tanh",
      "matmul, add",
    }, "layer_norm, matmul")
  end)

  it("gives the norms around Gemma's residual to the next product, and those of its heads to their own", function()
    local around = "rms_norm, add, rms_norm, matmul"
    local layer = { "attention", "matmul", around .. ", gelu_tanh, mul", "matmul", around .. ", rms_norm, rms_norm" }
    assert.matches(table.concat(layer, "\n"), table.concat(step_of("gemma3"), "\n"), 1, true)
  end)

  it("has one more for a recorded hook that steers a layer, and still overlaps", function()
    for name, steer in pairs({
      add = function(x)
        return x + 1
      end,
      ["mul, add"] = function(x)
        return x + x:slice(-1, 0, 1) * 0.5
      end,
    }) do
      local hooks = { ["layers.0.output"] = steer }
      local kernels, links = step_of("llama3", { max_tokens = 3, graph = true, hooks = hooks })
      assert.same({ 14 + #ENDING, name }, { #kernels, kernels[8] })
      assert.is_true(not links or links:sub(4, 14) == ("a"):rep(11), links)
    end
  end)
end)
