-- A GPU compiles kernels for each layout, so only a few cases run there.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local it_on_cpu = require("spec.support.it_on_cpu")
local models = require("tycho.models")
local python = require("spec.support.python")
local saving = require("tycho.models.saving")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local IDS, KEYS = { 3, 14, 15, 9, 26, 5 }, "model.layers.0.self_attn.k_proj.weight"

-- Each is a name, a fixture and the option quantize.
local CASES = {
  { "llama in int4", "llama", "int4" },
  { "llama in float8 with its activations", "llama", { format = "float8", activations = "float8" } },
  { "gemma2 in float8", "gemma2", "float8" },
  { "gemma3 in int8", "gemma3", "int8" },
  { "gpt2 in int4", "gpt2", "int4" },
  { "gpt_neox in int4", "gpt_neox", "int4" },
  { "mixtral in int4", "mixtral", "int4" },
  { "phi3 in int8", "phi3", "int8" },
  { "qwen2 in short groups", "qwen2", { format = "int4", except = "*.v_proj.*" } },
  { "qwen3_moe in int8", "qwen3_moe", "int8" },
}
for _, name in ipairs(folders.QUANTIZED) do
  CASES[#CASES + 1] = { name, "quantized/" .. name }
end

local function load(folder, quantize)
  return folders.load(folder, { dtype = "float32", quantize = quantize })
end

--- The bytes of each weight as floats, with its columns in the inputs' order. Saving may change a name.
local function values_of(model)
  local values = {}
  for name, weight in pairs(model.weights) do
    local order = model.weights[name .. "_order"]
    if getmetatable(weight) == "QuantizedArray" then
      weight = order and weight:dequantize():take(order:argsort(), { axis = 1 }) or weight:dequantize()
      weight = name:find("%.c_") and weight.T or weight
    end
    values[#values + 1] = not name:find("_order$") and (weight + 0):bytes() or nil
  end
  table.sort(values)
  return table.concat(values)
end

--- A model whose matrices are made by `make(floats)`, as another file format might.
local function model_of(fixture, make)
  return folders.load(fixture, {
    dtype = "float32",
    architecture = function(checkpoint)
      local source = checkpoint:tensors()
      local get = source.get
      function source.get(...)
        local tensor = get(...)
        return tensor.ndim == 2 and not select(2, ...):find("%.gate%.") and make(tensor) or tensor
      end
      return models.architectures[checkpoint.config.model_type](checkpoint)
    end,
  })
end

local function random_codes(shape, bits)
  return tycho.randint(0, 2 ^ bits, shape, "uint8", { seed = shape[1] })
end

local function random_scales(shape)
  return (tycho.rand({ shape[1], math.ceil(shape[2] / 16) }, "float32", { seed = 1 }) / 64):cast("float16")
end

-- Each is a fixture, a description without its shape, and whether compressed-tensors holds it.
local LAYOUTS = {
  ["6 bits"] = { "qwen2", function(shape) return { codes = random_codes(shape, 6), bits = 6, zero = 32 } end, true },
  offsets = { "qwen2", function(shape)
    return { codes = random_codes(shape, 4), bits = 4, zero = 0, offsets = random_scales(shape) * -7 }
  end, false },
  ["experts with zeros"] = { "mixtral", function(shape)
    return { codes = random_codes(shape, 4), bits = 4, zeros = random_codes(random_scales(shape).shape, 4) }
  end, true },
}

local function model_in(layout)
  return model_of(layout[1], function(floats)
    local description = layout[2](floats.shape)
    description.shape, description.group, description.scales = floats.shape, 16, random_scales(floats.shape)
    return tycho.QuantizedArray(description)
  end)
end

describe("model:save of a quantised model", function()
  after_each(folders.clean_up)

  local function check_reloaded(model, saved)
    model:save(saved)
    local loaded = load(saved)
    assert.is_true(values_of(model) == values_of(loaded), "the values differ")
    folders.agree(model:forward(IDS), loaded:forward(IDS))
    return loaded
  end

  for _, case in ipairs(CASES) do
    it_on_cpu("keeps every value of " .. case[1], function()
      check_reloaded(load(folders.fixture(case[2]), case[3]), folders.empty())
    end)
  end

  for name, layout in pairs(LAYOUTS) do
    it_on_cpu("keeps every value of a layout with " .. name, function()
      local settings = check_reloaded(model_in(layout), folders.empty()).config.quantization_config
      assert.equal(layout[3] and "compressed-tensors" or nil, (settings or {}).quant_method)
    end)
  end

  it("reloads to the same size, with a tied head once", function()
    local model = load("qwen2", { format = "int4", group = 0 })
    local loaded = check_reloaded(model, folders.empty())
    assert.same({ model.nbytes, "int4" }, { loaded.nbytes, loaded.weights[KEYS].format })
  end)

  it_on_cpu("keeps the activations, and an assigned weight", function()
    local model = load(folders.fixture("quantized/fp8_tensor"))
    model.weights[KEYS] = tycho.quantize(tycho.randn({ 32, 32 }, "float32", { seed = 1 }), "float8")
    local layout = check_reloaded(model, folders.empty()).weights[KEYS].layout
    assert.same({ "float8", 1 / 32 }, { layout.activations, layout.activation_scale })
  end)

  it_on_cpu("writes floats and no quantization_config once the model has none", function()
    local loaded = check_reloaded(load(folders.fixture("quantized/awq"), false), folders.empty())
    assert.is_nil(loaded.config.quantization_config)
  end)

  it_on_cpu("writes shards, also over its own folder, and keeps the layers that it does not use", function()
    local usual, folder = saving.shard_bytes, folders.changed("quantized/awq", {})
    finally(function() saving.shard_bytes = usual end)
    local whole = load(folder, false)
    local model = folders.load(folder, {
      dtype = "float32",
      quiet = true,
      architecture = function(checkpoint)
        local layer = require("tycho.nn").gated_mlp(checkpoint, "model.layers.0.mlp")
        return require("tycho.nn").decoder(checkpoint, function() return layer end)
      end,
    })
    for _, bytes in ipairs({ 10000, 20000, usual }) do
      saving.shard_bytes = bytes
      model:save(folder)
      local listing = shell.output("ls " .. shell.quote(folder))
      assert.equal(bytes == usual, not listing:find("index") and not listing:find("%-of%-"))
      assert.equal(bytes == usual, listing:find("model.safetensors%f[\n%z]") ~= nil)
      expect.bytes(whole:forward(IDS):bytes(), load(folder, false):forward(IDS):bytes())
    end
  end)

  it_on_cpu("writes what transformers loads, with the same logits", function()
    local problem = python.run("spec/models/load_saved.py")
    if problem then
      return pending(problem)
    end
    local root, count = folders.empty(), 0
    local function add(model)
      count = count + 1
      model:save(root .. "/" .. count)
      local precise = load(root .. "/" .. count, { activations = "none" })
      tycho.save(("%s/%d/expected.safetensors"):format(root, count), { logits = precise:forward(IDS) },
        { metadata = { ids = table.concat(IDS, " "), name = model.config.model_type } })
    end
    for _, case in ipairs(CASES) do
      add(load(folders.fixture(case[2]), case[3]))
    end
    for _, name in ipairs({ "gemma3", "gpt_neox", "llama", "qwen3_moe" }) do
      add(folders.load(name, { dtype = "bfloat16", quantize = "float8" }))
    end
    add(folders.load("llama", { dtype = "float16", quantize = "int4" }))
    for _, layout in pairs(LAYOUTS) do
      add(model_in(layout))
    end
    python.run("spec/models/load_saved.py " .. shell.quote(root) .. "/*", true)
  end)
end)
