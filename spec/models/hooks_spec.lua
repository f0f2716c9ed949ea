local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local tycho = require("tycho")

local agree = folders.agree

describe("hooks", function()
  after_each(folders.clean_up)

  for _, name in ipairs(folders.NAMES) do
    it("see transformers' activations, and may keep them, for " .. name, function()
      local model, expected, saved = folders.load(name), folders.expected(name), {}
      model:forward(expected.ids, { hooks = { ["*"] = function(x, point) saved[point] = x:select(0, 0) end } })
      for _, point in ipairs({ "embeddings", "layers.0.attention", "layers.0.mlp", "layers.0.output",
        "layers.1.attention", "layers.1.mlp", "layers.1.output", "norm", "logits" }) do
        agree(expected[point], saved[point])
      end
      agree(expected.logits, model:unembed(saved["layers.1.output"]))
    end)
  end

  it("come in the model's order, with a batch axis", function()
    local seen = {}
    local function note(x, name)
      seen[#seen + 1] = name .. " " .. table.concat(x.shape, "x")
    end
    folders.load("llama"):forward({ 1, 2, 3 }, { hooks = { ["layers.1.*"] = note, embeddings = note, logits = note } })
    assert.same({
      "embeddings 1x3x32",
      "layers.1.query 1x3x4x8",
      "layers.1.key 1x3x2x8",
      "layers.1.value 1x3x2x8",
      "layers.1.heads 1x3x4x8",
      "layers.1.attention 1x3x32",
      "layers.1.neurons 1x3x40",
      "layers.1.mlp 1x3x32",
      "layers.1.output 1x3x32",
      "logits 1x3x300",
    }, seen)
  end)

  it("reach each projection's input by its name", function()
    for name, width in pairs({ gpt2 = 24, mixtral = 16 }) do
      local model, ids, seen = folders.load(name), { 1, 2, 3 }, {}
      local function note(x, point)
        seen[point] = x
      end
      local hooks = { ["*"] = note, ["*.0.attention_input"] = note, ["*.mlp_input"] = note }
      model:forward(ids, { hooks = hooks })
      local function normed(x, gpt2_name, usual_name)
        if name == "gpt2" then
          local at = "transformer.h.0." .. gpt2_name
          return x:layer_norm(model.weights[at .. ".weight"], model.weights[at .. ".bias"], { eps = 1e-3 })
        end
        return x:rms_norm(model.weights[("model.layers.0.%s_layernorm.weight"):format(usual_name)], { eps = 1e-3 })
      end
      agree(normed(seen.embeddings, "ln_1", "input"), seen["layers.0.attention_input"])
      agree(normed(seen.embeddings + seen["layers.0.attention"], "ln_2", "post_attention"), seen["layers.0.mlp_input"])
      assert.same({ 1, 3, width }, seen["layers.1.mlp_input"].shape)
    end
    local model, expected = folders.load("llama"), folders.expected("llama")
    local function zeros(x)
      return x * 0
    end
    local hooks = { ["layers.1.attention_input"] = zeros, ["layers.1.mlp_input"] = zeros }
    agree(model:unembed(expected["layers.0.output"]), model:forward(expected.ids, { hooks = hooks }))
  end)

  it("replace an attention pattern", function()
    local model, seen = folders.load("llama"), {}
    model:forward({ 1, 2, 3 }, { hooks = {
      ["layers.1.value"] = function(x) seen.values = x end,
      ["layers.1.pattern"] = function(x) return tycho.eye(3):flip(0):broadcast_to(x.shape) end,
      ["layers.1.heads"] = function(x) seen.heads = x end,
    } })
    agree(seen.values:flip(1):repeat_interleave(2, 2), seen.heads)
  end)

  it("see the pattern over a cache, whatever lies past its length, and in a graph", function()
    local model, expected, seen = folders.load("mistral"), folders.expected("mistral"), nil
    local cache, hooks = model:new_cache({ capacity = 30 }), { ["layers.*.pattern"] = function(x) seen = x end }
    cache.keys:fill(0 / 0)
    cache.values:fill(0 / 0)
    model:forward(folders.part(expected.ids, 1, 22), { cache = cache })
    agree(expected.logits:slice(0, 22), model:forward(folders.part(expected.ids, 23), { cache = cache, hooks = hooks }))
    agree(tycho.concat({ expected.pattern, tycho.zeros({ 4, 2, 6 }) }, { axis = 2 }), seen:select(0, 0))
    local options = { max_tokens = 24, ignore_eos = true, hooks = hooks, graph = true }
    assert.same(expected.greedy, select(2, model:generate({ { 3 }, expected.ids }, options))[2])
  end)

  it("patch one run with another's activations, which stay the script's", function()
    local model, expected = folders.load("gpt2"), folders.expected("gpt2")
    local patch, other = expected["layers.0.output"]:reshape({ 1, #expected.ids, -1 }), {}
    for i = 1, #expected.ids do
      other[i] = i
    end
    for _ = 1, 2 do
      agree(expected.logits, model:forward(other, { hooks = { ["layers.0.output"] = function() return patch end } }))
    end
  end)

  it("change an activation in place, or put a strided one into the cache", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local function strided(x)
      return x:permute({ 1, 0, 3, 2 }):contiguous():permute({ 1, 0, 3, 2 })
    end
    local options = { cache = model:new_cache({ batch = 2 }), hooks = { ["layers.*"] = function(x)
      return #x.shape == 4 and strided(x) or nil
    end } }
    agree(expected.logits, model:forward({ expected.ids, { 1 } }, options):select(0, 0))
    local function silence(x)
      x:fill(0):free()
    end
    local logits =
      model:forward(expected.ids, { hooks = { ["layers.1.value"] = silence, ["layers.1.neurons"] = silence } })
    agree(model:unembed(expected["layers.0.output"]), logits)
  end)

  it("run in the caller's scope, and may yield", function()
    local model, kept = folders.load("qwen2"), nil
    local run = coroutine.wrap(function()
      tycho.scope(model.forward, model, { 1 }, { hooks = { norm = function(x)
        kept = x + 1
        coroutine.yield()
      end } })
    end)
    run()
    assert.is_true(kept.nbytes > 0)
    run()
    assert.equal(0, kept.nbytes)
  end)

  it("are refused if they match nothing or return something else, and the cache stays as it was", function()
    local model = folders.load("qwen2")
    local cache = model:new_cache()
    local function refused(text, hooks)
      expect.refused("argument", text, model.forward, model, { 1, 2 }, { cache = cache, hooks = hooks })
    end
    refused("the hook 'layers.2.output' matches no point", { ["layers.2.output"] = tycho.clone })
    refused("there are embeddings, layers.*.attention, layers.*.attention_input, ", { ["layers.%d"] = print })
    refused("the hook at norm must be float32 {1, 2, 48}", { norm = function(x) return x:select(0, 0) end })
    refused("got float16 {1, 2, 48}", { norm = function(x) return x:cast("float16") end })
    refused("the result of the hook at norm must be a DeviceArray, got boolean", { norm = function() return true end })
    refused("the hook 'norm' must be a function", { norm = 1 })
    refused("the name of a hook must be a string", { print })
    assert.has_error(function()
      model:forward({ 1 }, { cache = cache, hooks = { logits = function() error("mine", 0) end } })
    end, "mine")
    assert.same({ 0 }, cache.lengths)
  end)

  it("are checked before the cache grows", function()
    local model = folders.load("qwen2")
    for _, call in ipairs({ model.forward, model.generate }) do
      local cache = model:new_cache({ capacity = 1 })
      local keys = cache.keys
      expect.refused("argument", "must be a function", call, model, { 1, 2 }, { cache = cache, hooks = { norm = 1 } })
      assert.is_true(cache.keys == keys and cache.capacity == 1)
    end
  end)
end)
