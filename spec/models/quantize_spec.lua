-- The option `quantize`, and changing a quantised model.
-- A GPU compiles kernels for each layout, so only a few cases run there.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local it_on_cpu = require("spec.support.it_on_cpu")
local json = require("dkjson")
local measure = require("spec.models.measure")
local models = require("tycho.models")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local IDS, AT = { 3, 14, 15, 9, 26, 5 }, "model.layers.0."
local KEYS, DOWN, TOKENS = AT .. "self_attn.k_proj.weight", AT .. "mlp.down_proj.weight", "model.embed_tokens.weight"

local function load(name, quantize, adapter)
  return folders.load(name, { dtype = "float32", quantize = quantize, adapter = adapter })
end

--- A folder with a Llama of random weights in bfloat16.
local function random_llama(config)
  local folder, tensors, hidden = folders.empty(), {}, config.hidden_size
  local function add(name, shape)
    tensors[name .. ".weight"] = tycho.randn(shape, "bfloat16", { seed = #name })
  end
  tycho.scope(function()
    add("model.embed_tokens", { config.vocab_size, hidden })
    add("model.norm", { hidden })
    for layer = 0, config.num_hidden_layers - 1 do
      local at = ("model.layers.%d."):format(layer)
      for name in ("self_attn.q self_attn.k self_attn.v self_attn.o mlp.gate mlp.up mlp.down"):gmatch("%S+") do
        add(at .. name .. "_proj", { hidden, hidden })
      end
      add(at .. "input_layernorm", { hidden })
      add(at .. "post_attention_layernorm", { hidden })
    end
    tycho.save(folder .. "/model.safetensors", tensors)
  end)
  config.model_type, config.tie_word_embeddings, config.intermediate_size = "llama", true, hidden
  shell.write(folder .. "/config.json", json.encode(config))
  return folder
end

describe("models.load with quantize", function()
  after_each(folders.clean_up)

  for name, format in pairs({
    gemma2 = "float8", gemma3 = "int8", gpt2 = "int4", gpt_neox = "int8", llama = "int4", mixtral = "int4",
    phi3 = "float8", qwen2 = "int4", qwen3_moe = "int8",
  }) do
    it_on_cpu(("gives %s the logits of its weights in %s"):format(name, format), function()
      local model, twin, count = load(name, format), load(name), 0
      for key, weight in pairs(model.weights) do
        if getmetatable(weight) == "QuantizedArray" then
          local is_transposed = key:find("%.c_")
          local original = is_transposed and twin.weights[key].T:contiguous() or twin.weights[key]
          local values = tycho.quantize(original, weight.format):dequantize()
          expect.bytes(values:bytes(), weight:dequantize():bytes())
          twin.weights[key], count = is_transposed and values.T or values, count + 1
        else
          assert.is_true(weight.ndim == 1 or key:find("%.gate%.weight$") ~= nil or key:find("wpe") ~= nil, key)
        end
      end
      assert.is_true(count > 4)
      folders.agree(twin:forward(IDS), model:forward(IDS))
      local options = { max_tokens = 6, ignore_eos = true }
      assert.same(select(2, twin:generate(IDS, options)), (select(2, model:generate(IDS, options))))
      assert.near(twin:score({ IDS }, { { 1, 2 } })[1], model:score({ IDS }, { { 1, 2 } })[1], 1e-3)
      assert.is_true(model:compare(twin, IDS).ok)
    end)
  end

  it_on_cpu("quantises experts that the file has stacked", function()
    local folder = folders.changed("qwen3_moe", {
      tensors = function(tensors)
        for key in pairs(tycho.load(folders.fixture("qwen3_moe") .. "/model.safetensors")) do
          local at, gates, downs = key:match("^(.*experts%.)0%.down_proj"), {}, {}
          while at and tensors[("%s%d.down_proj.weight"):format(at, #downs)] do
            local form = at .. #downs .. ".%s_proj.weight"
            gates[#gates + 1] = tycho.concat({ tensors[form:format("gate")], tensors[form:format("up")] })
            downs[#downs + 1] = tensors[form:format("down")]
          end
          if at then
            tensors[at .. "gate_up_proj"], tensors[at .. "down_proj"] = tycho.stack(gates), tycho.stack(downs)
          end
        end
      end,
    })
    local model = folders.load(folder, { dtype = "float32", quantize = "int4", quiet = true })
    expect.bytes(load("qwen3_moe", "int4"):forward(IDS):bytes(), model:forward(IDS):bytes())
  end)

  it_on_cpu("follows the options, and gives the head more bits than int4 unless told otherwise", function()
    local function formats(name, quantize)
      local weights = load(name, quantize).weights
      return { getmetatable(weights[KEYS]) == "QuantizedArray" and weights[KEYS].format, weights[TOKENS].format,
        (weights["lm_head.weight"] or {}).format }
    end
    assert.same({ "int4", "int8" }, formats("llama", "int4"))
    assert.same({ "int4", "int4", "int8" }, formats("llama3", "int4"))
    assert.same({ false, "int4", "int4" }, formats("llama3", { format = "int4", head = "int4", except = "*.k_proj.*" }))
    local weights = load("llama3", { format = "float8", group = 32, activations = "float8" }).weights
    assert.same({ 32, "float8" }, { weights[DOWN].layout.group, weights[DOWN].layout.activations })
    assert.not_equal("float8", weights["lm_head.weight"].layout.activations)
  end)

  it_on_cpu("rounds a quantised checkpoint again only to fewer bits", function()
    local folder = folders.fixture("quantized/gptq_v1")
    local stored, plain, model = load(folder), load(folder, false), load(folder, "int4")
    expect.bytes(stored.weights[KEYS]:dequantize():bytes(), model.weights[KEYS]:dequantize():bytes())
    local rounded = tycho.quantize(plain.weights[DOWN], "int4")
    expect.bytes(rounded:dequantize():bytes(), model.weights[DOWN]:dequantize():bytes())
    assert.same({ "int8", "int4" }, { stored.weights[DOWN].format, model.weights[TOKENS].format })
    assert.is_nil(model.weights[DOWN .. "_order"])
  end)

  it_on_cpu("refuses wrong options", function()
    for message, quantize in pairs({
      ["quantize must be int4, int8, float8, a table or false"] = "int3",
      ["group must be a multiple of 32, or 0"] = { format = "int4", group = 24 },
      ["the group of quantize needs a format"] = { group = 32 },
      ["unknown option 'bits'"] = { bits = 4 },
      ["except has 'lm_head', but the model has no such weight"] = { format = "int4", except = { "lm_head" } },
    }) do
      expect.refused("argument", message, load, "llama", quantize)
    end
  end)

  it("needs little more memory than the result, although the embeddings alone are larger in 16 bits", function()
    local sizes = { vocab_size = 2 ^ 14, hidden_size = 256, num_attention_heads = 4, num_hidden_layers = 8 }
    local folder, peak = random_llama(sizes), nil
    local function architecture(checkpoint)
      local network = models.architectures.llama(checkpoint)
      peak = tycho.memory.stats().peak
      return network
    end
    collectgarbage()
    tycho.memory.trim()
    local before = tycho.memory.stats().in_use
    local model = folders.load(folder, { quantize = "int4", architecture = architecture })
    assert.is_true(model.nbytes < 2 * sizes.vocab_size * sizes.hidden_size)
    assert.is_true(peak - before < 1.15 * model.nbytes, (peak - before) / model.nbytes)
    local tokens = tycho.load(folder .. "/model.safetensors", { name = TOKENS })
    expect.bytes(tycho.quantize(tokens, "int8"):dequantize():bytes(), model.weights[TOKENS]:dequantize():bytes())
  end)

  it_on_cpu("gives an architecture floats where it asks for a tensor", function()
    local folder, seen = folders.fixture("quantized/gptq_v1"), {}
    local model = folders.load(folder, {
      dtype = "float32",
      architecture = function(checkpoint)
        seen[KEYS] = checkpoint:tensor(KEYS, { 32, 64 }):bytes()
        local network = models.architectures.llama(checkpoint)
        seen[DOWN] = checkpoint:tensor(DOWN, { 64, 64 }):bytes()
        return network
      end,
    })
    local plain = load(folder, false)
    assert.same({ [KEYS] = plain.weights[KEYS]:bytes(), [DOWN] = plain.weights[DOWN]:bytes() }, seen)
    folders.agree(plain:forward(IDS), model:forward(IDS))
    model.weights[DOWN] = model.weights[DOWN]:clone()
    expect.refused("unsupported", "could leave a stale copy", model.forward, model, IDS)
  end)
end)

describe("a quantised model", function()
  after_each(folders.clean_up)

  it("continues from a cache, and lets hooks change it", function()
    local model = load("llama", "int4")
    local cache, whole = model:new_cache(), model:forward(IDS)
    model:forward(folders.part(IDS, 1, 4), { cache = cache })
    folders.agree(whole:slice(0, 4), model:forward(folders.part(IDS, 5, 6), { cache = cache }))
    local silenced = model:forward(IDS, { hooks = { ["layers.0.neurons"] = function(x) return x * 0 end } })
    model.weights[DOWN]:rows():fill(0)
    folders.agree(silenced, model:forward(IDS))
    measure.check_graph(model, { IDS, { 1, 2 } })
  end)

  it_on_cpu("takes an assigned QuantizedArray that its layout can hold, until the old one is put back", function()
    for _, case in ipairs({ { "int4", "int4" }, { "int8", "int4" }, { "float8", "float8" } }) do
      local model, floats = load("llama", case[1]), load("llama", { format = case[1], except = KEYS })
      local before, original = model:forward(IDS), model.weights[KEYS]
      local values = original:dequantize():bytes()
      model.weights[KEYS] = tycho.quantize(tycho.randn({ 16, 32 }, "float32", { seed = 1 }), case[2])
      floats.weights[KEYS] = model.weights[KEYS]:dequantize()
      folders.agree(floats:forward(IDS), model:forward(IDS))
      expect.bytes(values, original:dequantize():bytes())
      model.weights[KEYS] = original
      expect.bytes(before:bytes(), model:forward(IDS):bytes())
    end
  end)

  it_on_cpu("refuses floats and layouts that would have to be rounded", function()
    local model, x = load("llama", "int4"), tycho.ones({ 16, 32 })
    local before = model:forward(IDS):bytes()
    for message, entry in pairs({
      ["must be a QuantizedArray, such as tycho.quantize makes; to assign floats"] = x,
      ["which cannot hold int8 with"] = tycho.quantize(x, "int8"),
      ["which cannot hold float8 with"] = tycho.quantize(x, "float8"),
      ["must be {16, 32} on"] = tycho.quantize(x:slice(0, 1), "int4"),
    }) do
      model.weights[KEYS] = entry
      expect.refused("argument", message, model.forward, model, IDS)
      expect.bytes(before, model:forward(IDS):bytes())
    end
  end)

  for _, name in ipairs({ "gemma2", "gemma3", "gpt2", "gpt_neox", "llama", "mistral" }) do
    it_on_cpu("takes an adapter as its weights in floats would, for " .. name, function()
      local adapter, saved = folders.fixture("adapters/" .. name), folders.empty()
      load(name, "int8"):save(saved)
      local model = load(saved, nil, adapter)
      folders.agree(load(saved, false, adapter):forward(IDS), model:forward(IDS))
      assert.is_true(measure.max_error(load(saved):forward(IDS), model:forward(IDS)) > 0.01)
      assert.is_true(measure.l2_error(load(name, "int8", adapter):forward(IDS), model:forward(IDS)) < 0.1)
      model:save(saved)
      folders.agree(model:forward(IDS), load(saved):forward(IDS))
    end)
  end

  it_on_cpu("keeps a weight quantised under an adapter", function()
    local saved = folders.empty()
    load("llama", "int4"):save(saved)
    local weights = load(saved, nil, folders.fixture("adapters/llama")).weights
    local name = AT .. "self_attn.v_proj.weight"
    assert.same({ "int4", { 1, 32 }, { 16, 1 } },
      { weights[name].format, weights[name .. "_lora_A"].shape, weights[name .. "_lora_B"].shape })
  end)
end)
