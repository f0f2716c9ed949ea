local expect = require("spec.support.expect")
local files = require("spec.io.files")
local folders = require("spec.models.folders")
local llama = require("tycho.models").architectures.llama
local tycho = require("tycho")

local SAVED = folders.fixture("llama") .. "/expected.safetensors"
local IDS = { 5, 6, 7, 8 }

local function names_of(result)
  local names = {}
  for i, point in ipairs(result.points) do
    names[i] = point.name
  end
  return names
end

-- The fixture with one tensor 1% too large.
local function faulty(tensor)
  return folders.load(folders.changed("llama", {
    tensors = function(tensors)
      tensors[tensor] = tensors[tensor] * 1.01
    end,
  }))
end

-- The fixture with `change(x, pass)` after each layer.
local function extended(change)
  local function architecture(checkpoint)
    local network = llama(checkpoint)
    for i, layer in ipairs(network.layers) do
      network.layers[i] = function(x, pass)
        return change(layer(x, pass), pass)
      end
    end
    return network
  end
  return folders.load("llama", { architecture = architecture })
end

describe("model:compare", function()
  after_each(folders.clean_up)

  for _, name in ipairs(folders.NAMES) do
    it("finds nothing against transformers' activations, in any dtype, for " .. name, function()
      local ids, path = folders.expected(name).ids, folders.fixture(name) .. "/expected.safetensors"
      for _, dtype in ipairs({ "float32", "float16", "bfloat16" }) do
        local result = folders.load(name, { dtype = dtype }):compare(path, ids)
        assert.same({ true, 9 }, { result.ok, #result.points }, tostring(result))
        assert.matches("\nNot compared: %d+ of the reference's names.*\nNo point diverges%.$", tostring(result))
      end
    end)
  end

  for tensor, first in pairs({
    ["model.embed_tokens.weight"] = "embeddings",
    ["model.layers.0.self_attn.v_proj.weight"] = "layers.0.value",
    ["model.layers.1.self_attn.o_proj.weight"] = "layers.1.attention",
    ["model.layers.1.mlp.up_proj.weight"] = "layers.1.neurons",
    ["model.norm.weight"] = "norm",
  }) do
    it(("names %s for a fault in %s"):format(first, tensor), function()
      local result = faulty(tensor):compare(folders.load("llama"), IDS)
      assert.same({ false, first, tonumber(first:match("%d")) }, { result.ok, result.first, result.layer })
      assert.equal(19, #result.points)
      for _, point in ipairs(result.points) do
        assert.near(point.name == first and 0.01 or 0, point.error, 1e-6) -- each of these is linear in its tensor
        if point.name == first then
          break
        end
      end
    end)
  end

  it("names the faulty layer against a file of either format, or a table", function()
    local model, expected = faulty("model.layers.1.mlp.down_proj.weight"), tycho.load(SAVED)
    finally(files.clean_up)
    tycho.save(files.scratch("saved.npz"), expected, { compress = true })
    local on_host = { ["layers.1.mlp"] = expected["layers.1.mlp"]:to("cpu"):host() }
    for _, reference in ipairs({ SAVED, files.scratch("saved.npz"), expected, on_host }) do
      local result = model:compare(reference, expected.ids, { stream = tycho.Stream() })
      assert.same({ "layers.1.mlp", 1 }, { result.first, result.layer })
    end
    assert.is_true(model:compare(SAVED, expected.ids, { tolerance = 0.05 }).ok)
  end)

  it("points to the worst element, and takes a NaN for a divergence", function()
    for _, value in ipairs({ 1000, 0 / 0, math.huge }) do
      local model = extended(function(x, pass)
        if pass.layer == 1 and x:dim(1) > 2 then
          x:select(1, 2):select(1, 17):fill(value)
        end
        return x
      end)
      local result = model:compare(folders.load("llama"), IDS)
      assert.equal("layers.1.output", result.first)
      assert.matches(("At [0, 2, 17] it has %g, and"):format(value), tostring(result), 1, true)
    end
  end)

  it("judges a model by the less precise of the two", function()
    local exact, half = folders.load("llama"), folders.load("llama", { dtype = "bfloat16", device = "cpu" })
    assert.is_true(exact:compare(half, IDS).ok)
    assert.is_true(half:compare(exact, IDS).ok)
    assert.equal("embeddings", exact:compare(half, IDS, { tolerance = 1e-4 }).first)
  end)

  it("passes over the points that only one side has", function()
    local plain, longer = folders.load("llama"), extended(function(x, pass)
      return pass:hook("extra", x)
    end)
    local result = plain:compare(longer, IDS)
    assert.same({ true, 19, { "layers.0.extra", "layers.1.extra" } }, { result.ok, #result.points, result.unused })
    assert.same(names_of(result), names_of(longer:compare(plain, IDS)))
  end)

  it("measures a large point of any shape, piece by piece", function()
    local function model_with(last)
      return extended(function(x, pass)
        for name, shape in pairs({ flat = { 10 ^ 6 }, rows = { 1, 1000, 1000 }, square = { 1000, 1000 } }) do
          local ones = tycho.full(shape, 1)
          ones:reshape(-1):slice(0, -1):fill(last)
          pass:hook(name, ones)
        end
        return x
      end)
    end
    local result = model_with(4):compare(model_with(1), IDS, { points = { "*0.flat", "*0.rows", "*0.square" } })
    assert.equal(3, #result.points)
    for _, point in ipairs(result.points) do
      assert.near(3 / 1000, point.error, 1e-15)
      assert.equal(10 ^ 6 - 1, point.worst)
    end
  end)

  it("leaves out an infinity that both sides have", function()
    local function model_with(scores)
      return extended(function(x, pass)
        pass:hook("scores", tycho.array(scores))
        return x
      end)
    end
    local reference, options = model_with({ 3, 4, -math.huge }), { points = "*.scores" }
    assert.equal(0.1, model_with({ 3, 4.5, -math.huge }):compare(reference, IDS, options).points[1].error)
    assert.equal(math.huge, model_with({ 3, 4, 0 }):compare(reference, IDS, options).points[1].error)
  end)

  it("takes a choice of points, and other names for them", function()
    local model, expected = folders.load("llama"), tycho.load(SAVED)
    local result = model:compare(model, IDS, { points = { "*.output", "layers.1.o*", "logits" } })
    assert.same({ "layers.0.output", "layers.1.output", "logits" }, names_of(result))
    result = model:compare({ ["model.layers.1"] = expected["layers.1.output"] }, expected.ids, {
      rename = function(point)
        return point:find("output$") and "model." .. point:match("(.*)%.")
      end,
    })
    assert.same({ true, { "layers.1.output" } }, { result.ok, names_of(result) })
  end)

  it("holds no more memory for a deeper model", function()
    local function peak(depth)
      local model = folders.load("llama", {
        architecture = function(checkpoint)
          local network = llama(checkpoint)
          for i = 3, depth do
            network.layers[i] = network.layers[1]
          end
          return network
        end,
      })
      collectgarbage()
      collectgarbage("stop")
      tycho.memory.trim()
      local before = tycho.memory.stats().in_use
      assert.equal(8 * depth + 3, #model:compare(model, IDS).points)
      collectgarbage("restart")
      assert.equal(before, tycho.memory.stats().in_use)
      return tycho.memory.stats().peak - before
    end
    assert.equal(peak(3), peak(30))
  end)

  it("frees what the other model holds when it fails midway", function()
    local model, other = folders.load("llama"), folders.load("llama")
    local function rename(point)
      return point == "layers.1.heads" and error("stop", 0) or point
    end
    collectgarbage()
    local before = tycho.memory.stats().in_use
    assert.same({ false, "stop" }, { pcall(model.compare, model, other, IDS, { rename = rename }) })
    assert.equal(before, tycho.memory.stats().in_use)
  end)

  it("refuses what it cannot compare", function()
    local model, freed = folders.load("llama"), folders.load("llama")
    freed:free()
    local function refused(text, ...)
      expect.refused("argument", text, model.compare, model, ...)
    end
    refused("the reference's 'embeddings' is {", SAVED, IDS)
    refused("has none of the points '*'; its names are like 'h.0'", { ["h.0"] = tycho.zeros(1) }, IDS)
    refused("none of the points 'logits'", { norm = tycho.zeros({ 4, 32 }) }, IDS, { points = { "norm", "logits" } })
    refused("the result of rename must be a string", model, IDS, { rename = string.len })
    refused("both layers.0.mlp and a later layers.1.mlp stand for the reference's 'layers.0.mlp'", model, IDS, {
      rename = function(point)
        return (point:gsub("1.mlp", "0.mlp"))
      end,
    })
    expect.refused("argument", "both layers.0.mlp and a later layers.0.mlp", model.compare, extended(function(x, pass)
      return pass:hook("mlp", x)
    end), model, IDS)
    refused("must be a float", { embeddings = tycho.zeros({ 4, 32 }, "int32") }, IDS)
    refused("the activation 'norm' must be a DeviceArray", { norm = 1 }, IDS)
    refused("a Model, a path or a table of arrays", nil, IDS)
    refused("the Model has been freed", freed, IDS)
    refused("it takes one prompt, got 2", model, { IDS, IDS })
    refused("'layer.0.mlp' matches no point", model, IDS, { points = { "norm", "layer.0.mlp" } })
    refused("tolerance must be finite and 0 or more", model, IDS, { tolerance = -1 })
    refused("different orders", model, IDS, {
      rename = function(point)
        return ({ ["layers.0.output"] = "layers.1.output", ["layers.1.output"] = "layers.0.output" })[point] or ""
      end,
    })
    expect.refused("io", "activations need names", model.compare, model, "spec/io/fixtures/float32.npy", IDS)
  end)
end)
