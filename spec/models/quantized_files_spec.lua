-- The checkpoints, their weights' digests and their logits are from make_quantized.py.
-- A GPU compiles kernels for each layout, so only a few cases run there.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local it_on_cpu = require("spec.support.it_on_cpu")
local measure = require("spec.models.measure")
local models = require("tycho.models")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local IDS, AT = { 3, 14, 15, 9, 26, 5 }, "model.layers.0."
local QUERIES, KEYS = AT .. "self_attn.q_proj", AT .. "self_attn.k_proj"
local PRECISE = { dtype = "float32", quantize = { activations = "none" } }

local function with_settings(name, change)
  return folders.changed("quantized/" .. name, { config = function(config) change(config.quantization_config) end })
end

describe("a quantised safetensors checkpoint", function()
  after_each(folders.clean_up)

  for _, name in ipairs(folders.QUANTIZED) do
    local folder, declare = folders.fixture("quantized/" .. name), name == "gptq_experts" and it or it_on_cpu

    declare("has exactly the values that its maker's code gives, in " .. name, function()
      local _, metadata = tycho.load(folder .. "/expected.safetensors", { metadata = true })
      local model, bytes, path = folders.load(folder, { dtype = "float32", quantize = false }), {}, folders.empty()
      for weight in metadata.weights:gmatch("%S+") do
        bytes[#bytes + 1] = (model.weights[weight] + 0):bytes()
      end
      shell.write(path .. "/bytes", table.concat(bytes))
      assert.equal(metadata.sha256, shell.output("sha256sum " .. shell.quote(path .. "/bytes")):match("^%x+"))
    end)

    declare("stays quantised, and has the logits of those values, in " .. name, function()
      local expected, metadata = tycho.load(folder .. "/expected.safetensors", { metadata = true })
      local model = folders.load(folder, PRECISE)
      for weight in metadata.weights:gmatch("%S+") do
        assert.equal("QuantizedArray", getmetatable(model.weights[weight]), weight)
      end
      folders.agree(expected.logits, model:forward(IDS))
    end)

    it_on_cpu("computes in its own dtype, and with the activations that it asks for, in " .. name, function()
      local expected, stored = tycho.load(folder .. "/expected.safetensors"), folders.load(folder, {})
      assert.equal(stored.config.dtype, stored.dtype)
      local distance = measure.l2_error(stored:forward(IDS), expected.logits)
      assert(distance < (name:find("f%a+8") and 0.2 or 0.03), ("the relative error is %g"):format(distance))
    end)
  end

  it_on_cpu("decodes from a graph as it does step by step, when inputs are reordered", function()
    for _, name in ipairs({ "gptq_v1", "gptq_experts" }) do
      measure.check_graph(folders.load(folders.fixture("quantized/" .. name), {}), { IDS, { 1, 2 } })
    end
  end)

  it_on_cpu("says which input each column takes", function()
    local folder = folders.fixture("quantized/ct_actorder")
    local weights, plain = folders.load(folder).weights, folders.load(folder, { dtype = "float32", quantize = false })
    local sorted = plain.weights[KEYS .. ".weight"]:take(weights[KEYS .. ".weight_order"], { axis = 1 })
    expect.bytes(sorted:bytes(), weights[KEYS .. ".weight"]:dequantize():bytes())
  end)

  it_on_cpu("has the activations that it asks for, unless the caller says otherwise", function()
    local function activations(name, layer, quantize)
      local model = folders.load(folders.fixture("quantized/" .. name), { quantize = quantize })
      local layout = model.weights[AT .. layer .. ".weight"].layout
      return { layout.activations or "none", layout.activation_group, layout.activation_scale }
    end
    assert.same({ "float8", 128 }, activations("fp8_block", "mlp.down_proj"))
    assert.same({ "float8", nil, 1 / 32 }, activations("fp8_tensor", "self_attn.k_proj"))
    assert.same({ "float8" }, activations("ct_float8", "self_attn.k_proj"))
    assert.same({ "float8", nil, 1 / 32 }, activations("ct_float8", "self_attn.o_proj"))
    assert.same({ "float8", 128 }, activations("ct_float8", "mlp.down_proj"))
    assert.same({ "none" }, activations("ct_int8", "mlp.down_proj"))
    assert.same({ "none" }, activations("fp8_tensor", "mlp.down_proj", { activations = "none" }))
  end)

  it_on_cpu("loads float8 by channel, and takes no notice of a KV cache's scales", function()
    local folder = folders.changed("quantized/fp8_tensor", {
      config = function(config) config.quantization_config = { quant_method = "fbgemm_fp8" } end,
      tensors = function(tensors)
        tensors[KEYS .. ".weight_scale"] = tensors[KEYS .. ".weight_scale"]:broadcast_to({ 32, 1 })
        tensors[AT .. "self_attn.k_scale"] = tycho.ones(1)
      end,
    })
    local expected = tycho.load(folder .. "/expected.safetensors")
    folders.agree(expected.logits, folders.load(folder, PRECISE):forward(IDS))
  end)

  it_on_cpu("names what is not implemented", function()
    for _, case in ipairs({
      { "awq", { quant_method = "hqq" }, "the quant_method 'hqq'" },
      { "awq", { version = "GEMV" }, "the AWQ version 'GEMV'" },
      { "awq", { zero_point = false }, "AWQ without zero_point" },
      { "gptq_v1", { bits = 3 }, "GPTQ with 3 bits" },
      { "gptq_v1", { checkpoint_format = "marlin" }, "the GPTQ checkpoint_format 'marlin'" },
      { "fp8_block", { fmt = "e5m2" }, "the float8 fmt 'e5m2'" },
      { "ct_int8", { format = "nvfp4-pack-quantized" }, "format 'nvfp4-pack-quantized'" },
      { "ct_int8", { sparsity_config = { format = "sparse-24-bitmask" } }, "sparsity format 'sparse-24-bitmask'" },
      { "ct_int8", { config_groups = { W8A8 = { "Linear" } } }, "the preset scheme 'W8A8'" },
      { "ct_int8", { transform_config = { config_groups = { "v" } } }, "transform_config" },
      { "ct_int8", { config_groups = { a = { weights = { num_bits = 3 } } } }, "the weight type int3" },
      { "ct_int8", { config_groups = { a = { weights = { strategy = "tensor_group" } } } }, "strategy 'tensor_group'" },
    }) do
      expect.refused("unsupported", case[3], models.load, with_settings(case[1], function(settings)
        for key, value in pairs(case[2]) do
          settings[key] = value
        end
      end))
    end
    expect.refused("io", "q_proj.weight is quantised, but config.json has no quantization_config", models.load,
      folders.with_settings("quantized/gptq_v1", { quantization_config = {} }))
    local bare = folders.with_settings("quantized/fp8_block", { quantization_config = {} })
    expect.refused("unsupported", "_scale_inv scales a weight, but no quantization_config", models.load, bare)
    expect.refused("unsupported", "mlp.act.scales scales an activation", models.load, folders.changed("quantized/awq", {
      tensors = function(tensors) tensors[AT .. "mlp.act.scales"] = tycho.ones(64) end,
    }))
  end)

  it_on_cpu("names a tensor that is missing or malformed, and holds no memory afterwards", function()
    local function cut(x) return x:slice(0, 1) end
    collectgarbage()
    local before = tycho.memory.stats().in_use
    for _, case in ipairs({
      { "awq", "qzeros", function() end, "io", "q_proj.qzeros is missing" },
      { "awq", "qzeros", cut, "io", "q_proj.qzeros is {1, 4}, but should be {2, 4}" },
      { "awq", "qweight", function(x) return x:cast("int16") end, "unsupported", "q_proj.qweight is int16" },
      { "awq", "qweight", function(x) return x:slice(0, 32) end, "io", "is {32, 32}, but config.json asks for" },
      { "gptq_v1", "g_idx", function() end, "io", "q_proj.g_idx is missing, and desc_act needs it" },
      { "gptq_v1", "g_idx", function(x) return x * 7 end, "io", "g_idx does not put 32 inputs into each group" },
      { "gptq_v1", "qzeros", function(x) return x:slice(1, 2) end, "unsupported", "q_proj has codes of 2 bits" },
      { "ct_zeros", "weight_zero_point", function() end, "io", "q_proj.weight_zero_point is missing" },
      { "ct_symmetric", "weight_shape", function(x) return -x end, "io", "weight_shape must have sizes above 0" },
      { "ct_symmetric", "weight_scale", function(x) return x:tile({ 1, 4 }) end, "unsupported", "groups of 8 inputs" },
      { "fp8_tensor", "input_scale", function(x) return x * 0 end, "io", "input_scale must be finite and above 0" },
      { "fp8_tensor", "weight", function(x) return x:cast("float8_e5m2") end, "unsupported", "weight is float8_e5m2" },
    }) do
      expect.refused(case[4], case[5], models.load, folders.changed("quantized/" .. case[1], {
        tensors = function(tensors)
          tensors[QUERIES .. "." .. case[2]] = case[3](tensors[QUERIES .. "." .. case[2]])
        end,
      }))
    end
    assert.equal(before, tycho.memory.stats().in_use)
  end)
end)
