-- An assignment must give the same model as a checkpoint that was saved with that tensor.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local measure = require("spec.models.measure")
local models = require("tycho.models")
local tycho = require("tycho")

local IDS = { 5, 6, 7, 8 }
local KEYS, NORM = "model.layers.0.self_attn.k_proj.weight", "model.norm.weight"

local function noise(like)
  return tycho.randn(like.shape, { seed = 1 })
end

local function saved_with(fixture, replaced, options)
  local function replace(tensors)
    for name, tensor in pairs(replaced) do
      tensors[name] = tensor
    end
  end
  return folders.load(folders.changed(fixture, { tensors = replace }), options)
end

local function same_logits(expected, model)
  folders.agree(expected:forward(IDS), model:forward(IDS))
end

describe("an assignment to model.weights", function()
  after_each(folders.clean_up)

  for kind, case in pairs({
    plain = { "llama", NORM },
    joined = { "llama", KEYS },
    ["joined bias"] = { "qwen2", "model.layers.1.self_attn.v_proj.bias" },
    transposed = { "gpt2", "transformer.h.0.mlp.c_fc.weight" },
    tied = { "llama", "model.embed_tokens.weight" },
  }) do
    it(("changes a %s weight, until the original is assigned back"):format(kind), function()
      local fixture, name = unpack(case)
      local model = folders.load(fixture)
      local original, before = model.weights[name], model:forward(IDS)
      local values, new = original:table(), noise(original)
      local reference, options = saved_with(fixture, { [name] = new }), { max_tokens = 6, ignore_eos = true }
      assert.is_true(measure.max_error(reference:forward(IDS), before) > 0.01)
      model.weights[name] = new
      assert.same({ reference:generate(IDS, options) }, { model:generate(IDS, options) })
      same_logits(reference, model)
      assert.same({ new, values }, { model.weights[name], original:table() })
      model.weights[name] = original
      expect.bytes(before:bytes(), model:forward(IDS):bytes())
      original:copy_from(new)
      same_logits(reference, model)
    end)
  end

  it("reaches unembed and compare", function()
    local model, reference = folders.load("llama"), folders.load("llama")
    model.weights[NORM] = tycho.zeros(32)
    assert.equal(0, model:unembed(tycho.full(32, 1)):abs():max():item())
    assert.equal("norm", model:compare(reference, IDS).first)
    reference.weights[NORM] = tycho.zeros(32)
    assert.is_nil(model:compare(reference, IDS).first)
  end)

  it("follows later writes to the assigned array", function()
    local model, new = folders.load("llama"), tycho.zeros({ 16, 32 })
    model.weights[KEYS] = new
    model:forward(IDS)
    same_logits(saved_with("llama", { [KEYS] = new:copy_from(noise(new)) }), model)
  end)

  it("may swap two weights, or give a view of the weight itself", function()
    local model, other = folders.load("llama"), KEYS:gsub("%.0%.", ".1.")
    local weights = model.weights
    weights[KEYS], weights[other], weights[NORM] = weights[other], weights[KEYS], weights[NORM]:slice(0, nil, nil, -1)
    local reference = saved_with("llama", { [KEYS] = weights[KEYS], [other] = weights[other], [NORM] = weights[NORM] })
    for _ = 1, 2 do
      same_logits(reference, model)
    end
  end)

  it("holds no more memory once it is undone, and none after free", function()
    local function in_use()
      collectgarbage()
      tycho.device():synchronize()
      return tycho.memory.stats().in_use
    end
    local new = tycho.zeros({ 16, 32 })
    folders.load("llama"):forward(IDS)
    local empty, model = in_use(), folders.load("llama")
    local loaded, original = in_use(), model.weights[KEYS]
    for _, entry in ipairs({ new, original }) do
      model.weights[KEYS] = entry
      model:forward(IDS)
    end
    assert.equal(loaded, in_use())
    model.weights[KEYS] = new
    model:forward(IDS)
    model:free()
    assert.same({ empty, 0, 2048 }, { in_use(), original.nbytes, new.nbytes })
  end)

  it("is part of a captured pass, which leaves other calls alone", function()
    local model, new = folders.load("llama"), tycho.randn(32, { seed = 1 })
    local x, original = tycho.randn({ 2, 32 }, { seed = 2 }), model.weights[NORM]
    local before, result = model:unembed(x), nil
    model.weights[NORM] = new
    tycho.with(tycho.capture(function() result = model:unembed(x) end), function(graph)
      model.weights[NORM] = original
      graph:launch()
      folders.agree(saved_with("llama", { [NORM] = new }):unembed(x), result)
    end)
    expect.bytes(before:bytes(), model:unembed(x):bytes())
  end)

  it("reaches every array and view that an architecture holds under that name", function()
    local options = {
      architecture = function(checkpoint)
        local keys = checkpoint:tensor(KEYS, { 16, 32 }):select(0, 3)
        local network = models.architectures.llama(checkpoint)
        local norm = network.norm
        function network.norm(x)
          return norm(x) * keys
        end
        return network
      end,
    }
    local model, new = folders.load("llama", options), tycho.randn({ 16, 32 }, { seed = 1 })
    model.weights[KEYS] = new
    same_logits(saved_with("llama", { [KEYS] = new }, options), model)
  end)

  it("is refused if the network holds only something computed from the tensor", function()
    local model = folders.load("llama", {
      architecture = function(checkpoint)
        local network, gain = models.architectures.llama(checkpoint), checkpoint:tensor(NORM, { 32 }) + 1
        function network.norm(x)
          return x:rms_norm(gain)
        end
        return network
      end,
    })
    model.weights[NORM] = tycho.zeros(32)
    expect.refused("unsupported", "would change nothing", model.forward, model, IDS)
  end)

  describe("under an architecture that adds an array of its own", function()
    local UP = "model.layers.0.mlp.up_proj"

    local function adding(make, is_early)
      local function architecture(checkpoint)
        local early = is_early and make()
        local network = models.architectures.llama(checkpoint)
        local norm, term = network.norm, early or make(checkpoint)
        function network.norm(x)
          return norm(x) + term
        end
        return network
      end
      return { architecture = architecture }
    end

    local function takes_effect(name, options)
      local model = folders.load("llama", options)
      model.weights[name] = noise(model.weights[name])
      same_logits(saved_with("llama", { [name] = model.weights[name] }, options), model)
    end

    for name, make in pairs({
      [NORM] = function(checkpoint)
        return checkpoint:tensor(NORM, { 32 }) * 2
      end,
      ["model.embed_tokens.weight"] = function(checkpoint)
        return checkpoint:embeddings("model.embed_tokens.weight", { 300, 32 }, true):mean({ axis = 0 })
      end,
      [UP .. ".weight"] = function(checkpoint)
        return checkpoint:linear(32, { { UP, 40 } })(tycho.ones({ 1, 32 })):slice(1, 0, 32)
      end,
    }) do
      it(("is refused for %s, from which that is computed"):format(name), function()
        local model = folders.load("llama", adding(make))
        local before = model:forward(IDS)
        model.weights[name] = noise(model.weights[name])
        expect.refused("unsupported", "could leave a stale copy", model.forward, model, IDS)
        expect.bytes(before:bytes(), model:forward(IDS):bytes())
        takes_effect(KEYS, adding(make))
      end)
    end

    for way, make in pairs({
      ["a Lua number"] = function(gain)
        return gain:select(0, 0):item()
      end,
      ["a Lua table"] = function(gain)
        return gain:table()[1]
      end,
      ["an earlier buffer"] = function(gain, early)
        return gain:clone({ out = early })
      end,
      ["an array kept from an inner scope"] = function(gain)
        local kept
        tycho.scope(function()
          kept = (gain * 2):keep()
        end)
        return kept
      end,
    }) do
      it("is refused for a tensor that went into " .. way, function()
        local early = tycho.zeros(32)
        local options = adding(function(checkpoint)
          return make(checkpoint:tensor(NORM, { 32 }), early)
        end)
        local model = folders.load("llama", options)
        model.weights[NORM] = noise(model.weights[NORM])
        expect.refused("unsupported", "could leave a stale copy", model.forward, model, IDS)
        takes_effect("model.layers.0.input_layernorm.weight", options)
      end)
    end

    it("is refused for a tensor that was read before a layer joined it", function()
      local model = folders.load("llama", {
        architecture = function(checkpoint)
          checkpoint:tensor(KEYS, { 16, 32 }):max():item()
          return models.architectures.llama(checkpoint)
        end,
      })
      model.weights[KEYS] = noise(model.weights[KEYS])
      expect.refused("unsupported", "could leave a stale copy", model.forward, model, IDS)
    end)

    it("takes effect if that is a constant, whenever it was made", function()
      for _, is_early in ipairs({ true, false }) do
        takes_effect(NORM, adding(function() return tycho.ones(32) end, is_early))
      end
    end)
  end)

  it("is refused and undone if it does not fit", function()
    local model, freed = folders.load("llama"), tycho.zeros(32)
    local original, before = model.weights[NORM], model:forward(IDS)
    freed:free()
    local cases = {
      { "must be float32 {32} on " .. tostring(model.device) .. ", got float32 {1}", tycho.zeros(1) },
      { "got float16 {32}", tycho.zeros(32, "float16") },
      { "DeviceArray", tycho.HostArray(32) },
      { "got 0", 0 },
      { "got nil" },
      { "freed", freed },
      model.device.kind ~= "cpu" and { "got float32 {32} on cpu", tycho.zeros(32, { device = "cpu" }) } or nil,
    }
    for _, case in ipairs(cases) do
      model.weights[NORM] = case[2]
      assert.matches(NORM, expect.refused("argument", case[1], model.forward, model, IDS), 1, true)
      assert.equal(original, model.weights[NORM])
    end
    expect.refused("argument", "no weight named 'lm_head.weight'; a head that is tied", function()
      model.weights["lm_head.weight"] = original
    end)
    expect.bytes(before:bytes(), model:forward(IDS):bytes())
  end)

  it("raises once if the array is freed while it is assigned, and keeps its last values", function()
    local model = folders.load("llama")
    tycho.scope(function()
      model.weights[NORM] = tycho.zeros(32)
      model:forward(IDS)
    end)
    expect.refused("argument", "freed", model.forward, model, IDS)
    assert.same({ 0, 0 }, { model.weights[NORM]:abs():max():item(), model:forward(IDS):abs():max():item() })
  end)
end)
