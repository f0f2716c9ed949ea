-- The files are from llama.cpp's converter, and their logits from transformers: see make_gguf.py.
-- A GPU compiles kernels for each layout and each network, so only a few cases run there.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local it_on_cpu = require("spec.support.it_on_cpu")
local models = require("tycho.models")
local shell = require("spec.support.shell")
local tycho = require("tycho")
local writer = require("bench.gguf.writer")

package.path = "bench/?.lua;" .. package.path
local random_gguf = require("gguf.random")

local FAMILIES = "gemma2 gemma3_text gpt2 gpt_neox llama3 mistral mixtral phi3 qwen2 qwen3 qwen3_moe"
local SMALL = { model_type = "llama", vocab_size = 300, hidden_size = 256, intermediate_size = 256,
  num_hidden_layers = 2, num_attention_heads = 4, num_key_value_heads = 2, max_position_embeddings = 64 }

local function fixture(name)
  return folders.fixture("gguf/" .. name .. ".gguf")
end

--- A file's metadata, and its tensors in floats, for the writer.
local function contents(path, kind)
  return tycho.scope(function()
    local arrays, metadata = tycho.load(path, { metadata = true })
    local tensors = {}
    for i, entry in ipairs(tycho.list_arrays(path)) do
      local array = entry.quantization and arrays[entry.name]:dequantize() or arrays[entry.name]
      local own = array.ndim > 1 and kind or "F32"
      local data = array:cast(({ F32 = "float32", F16 = "float16", BF16 = "bfloat16" })[own]):bytes()
      tensors[i] = { name = entry.name, shape = entry.shape, type = own, data = data }
    end
    return metadata, tensors
  end)
end

--- A copy in floats, with these keys too, after `change(tensors)`.
local function changed(path, keys, change, kind)
  local metadata, tensors = contents(path, kind)
  for key, value in pairs(keys or {}) do
    metadata[key] = value ~= "" and value or nil
  end
  if change then
    change(tensors)
  end
  return writer.write(folders.empty() .. "/modèle.gguf", metadata, tensors)
end

--- A copy in which each layer's tensors of those kinds are one, as the converter's options to fuse them leave it.
local function fused(path, kind, ...)
  local metadata, tensors = contents(path)
  local by_name, kinds, kept = {}, { ... }, {}
  for _, tensor in ipairs(tensors) do
    by_name[tensor.name] = tensor
  end
  for _, tensor in ipairs(tensors) do
    local layer, ending = tensor.name:match("^(blk%.%d+%.)" .. kinds[1] .. "(%.%a+)$")
    if layer then
      local whole = { name = layer .. kind .. ending, shape = { unpack(tensor.shape) }, type = "F32", data = "" }
      local axis, count = #whole.shape == 3 and 2 or 1, #whole.shape == 3 and whole.shape[1] or 1
      kept[#kept + 1], whole.shape[axis] = whole, 0
      for expert = 0, count - 1 do
        for _, each in ipairs(kinds) do
          local part = by_name[layer .. each .. ending]
          local size = #part.data / count
          whole.data, part.is_fused = whole.data .. part.data:sub(expert * size + 1, (expert + 1) * size), true
          whole.shape[axis] = whole.shape[axis] + (expert == 0 and part.shape[axis] or 0)
        end
      end
    end
  end
  for _, tensor in ipairs(tensors) do
    kept[#kept + 1] = not tensor.is_fused and tensor or nil
  end
  return writer.write(folders.empty() .. "/model.gguf", metadata, kept)
end

local function gives_logits(name, model)
  local expected = tycho.load(folders.fixture("gguf/expected.safetensors"))
  local ids = expected.ids:table()
  local short, long = model:forward(folders.part(ids, 1, 24)), model:forward(ids)
  folders.agree(expected[name], tycho.concat({ short:slice(0, -2), long:slice(0, -2) }))
end

describe("a GGUF model", function()
  after_each(folders.clean_up)

  for name in FAMILIES:gmatch("%S+") do
    it_on_cpu("gives transformers' logits in Q8_0, in floats, and when it is saved: " .. name, function()
      gives_logits(name, folders.load(fixture(name)))
      local model, folder = folders.load(changed(fixture(name))), folders.empty()
      gives_logits(name, model)
      model:save(folder)
      gives_logits(name, folders.load(folder))
    end)
  end

  for name, kinds in pairs({
    llama3 = { "attn_qkv", "attn_q", "attn_k", "attn_v" },
    qwen2 = { "attn_qkv", "attn_q", "attn_k", "attn_v" },
    qwen3_moe = { "ffn_gate_up_exps", "ffn_gate_exps", "ffn_up_exps" },
  }) do
    it_on_cpu(("gives those logits with a fused %s, in %s"):format(kinds[1], name), function()
      gives_logits(name, folders.load(fused(fixture(name), unpack(kinds))))
    end)
  end

  it_on_cpu("saves the tensors that an architecture has left out as transformers has them", function()
    local function without_weights()
      local same, head = tycho.clone, tycho.ones({ 64, 32 })
      return { embed = same, layers = { same }, norm = same, head = head, kv_heads = 1, head_size = 8, context = 8 }
    end
    for _, name in ipairs({ "gemma2", "gpt2", "llama3", "mixtral" }) do
      local folder, options = folders.empty(), { dtype = "float32", quiet = true, architecture = without_weights }
      folders.load(fixture(name), options):save(folder)
      gives_logits(name, folders.load(folder))
    end
  end)

  it_on_cpu("ends at the markers of turns, and at </s> unless that is text", function()
    for kind, expected in pairs({ [1] = { 0, 2, 3 }, [3] = { 0, 1, 2, 3 }, [4] = { 0, 2, 3 } }) do
      assert.same(expected, folders.load(changed(fixture("qwen3"), {
        ["tokenizer.ggml.tokens"] = { "a", "</s>", "<end_of_turn>", "<｜end▁of▁sentence｜>" },
        ["tokenizer.ggml.token_type"] = { 1, kind, kind, kind },
        ["tokenizer.ggml.eos_token_id"] = 0,
      }), { tokenizer = false }).eos)
    end
  end)

  it_on_cpu("computes in its matrices' dtype, or in bfloat16 if they are quantised or float16 overflows", function()
    for _, case in ipairs({
      { fixture("qwen3"), "bfloat16" }, { changed(fixture("qwen3")), "float32" },
      { changed(fixture("qwen3"), {}, nil, "F16"), "float16" },
      { changed(fixture("gemma2"), {}, nil, "F16"), "bfloat16" },
    }) do
      assert.equal(case[2], folders.load(case[1], {}).dtype)
    end
  end)

  it_on_cpu("is saved with the floats and nulls that transformers insists on", function()
    local folder = folders.empty()
    folders.load(fixture("gemma2")):save(folder)
    assert.matches('"pad_token_id": null,.*"attn_logit_softcapping": 2%.0,', shell.read(folder .. "/config.json"))
  end)

  it_on_cpu("keeps the bits of Gemma's small norm weights, which the file has plus one", function()
    local model = folders.load(changed(fixture("gemma2"), {}, function(tensors)
      for _, tensor in ipairs(tensors) do
        tensor.data = tensor.name == "output_norm.weight" and writer.bytes("float", 1 + 2 ^ -12) or tensor.data
      end
    end), { dtype = "bfloat16" })
    assert.equal(2 ^ -12, model.weights["model.norm.weight"]:max():item())
  end)

  it("in Q4_K_M stays quantised, and gives the logits of its values", function()
    local path, ids = random_gguf(SMALL, "Q4_K_M", folders.empty() .. "/model.gguf"), { 5, 299, 17, 3, 100 }
    local model = folders.load(path)
    folders.agree(folders.load(changed(path)):forward(ids), model:forward(ids))
    for name, weight in pairs(model.weights) do
      assert.equal(weight.ndim > 1, weight.format ~= nil, name)
    end
  end)

  it_on_cpu("chats with its tokenizer and template, which a saved copy has too", function()
    local path = changed(random_gguf(SMALL, "F32", folders.empty() .. "/model.gguf"), {
      ["tokenizer.chat_template"] = "{{ bos_token }}{{ messages[0].content }}<|eot_id|>",
      ["tokenizer.ggml.eos_token_id"] = 298,
      ["general.sampling.top_p"] = 0.9,
    })
    local model, folder, messages = folders.load(path), folders.empty(), { { role = "user", content = "ab" } }
    assert.same({ { 298, 299 }, { top_p = 0.9 } }, { model.eos, model.generation_config })
    local _, expected = model:generate({ 298, 257, 299 }, { max_tokens = 4 })
    model:save(folder)
    for _, each in ipairs({ model, folders.load(folder) }) do
      assert.same(expected, select(2, each:chat(messages, { max_tokens = 4 })))
    end
  end)

  it_on_cpu("reads the kinds of RoPE scaling, and a window", function()
    local function config(keys, change)
      return folders.load(changed(fixture("mistral"), keys, change)).config
    end
    local scaling = "llama.rope.scaling."
    assert.same({ rope_type = "linear", factor = 2.1, rope_theta = 1e4 },
      config({ [scaling .. "type"] = "linear", [scaling .. "factor"] = 2.1 }).rope_parameters)
    assert.same(
      { rope_type = "yarn", factor = 4, original_max_position_embeddings = 32, beta_fast = 16, rope_theta = 1e4 },
      config({ [scaling .. "type"] = "yarn", [scaling .. "factor"] = 4, [scaling .. "original_context_length"] = 32,
        [scaling .. "yarn_beta_fast"] = 16 }).rope_parameters)
    local sharper = config({ [scaling .. "type"] = "yarn", [scaling .. "factor"] = 4, [scaling .. "attn_factor"] = 2 })
    assert.near(2.2772589, sharper.rope_parameters.attention_factor, 1e-7) -- 2 * (1 + 0.1 * ln 4)
    local divisors = tycho.array({ 1, 1, 2.6945297, 8 }, "float32"):bytes() -- Llama 3.1's, for a head of 8
    local listed = config({ ["llama.rope.freq_base"] = 5e5 }, function(list)
      table.insert(list, { name = "rope_freqs.weight", shape = { 4 }, type = "F32", data = divisors })
    end)
    assert.same({ rope_type = "llama3", factor = 8, low_freq_factor = 1, high_freq_factor = 4,
      original_max_position_embeddings = 8192, rope_theta = 5e5 }, listed.rope_parameters)
    local windowed = config({ ["llama.attention.sliding_window"] = 10 })
    assert.same({ "mistral", 10 }, { windowed.model_type, windowed.sliding_window })
  end)

  it_on_cpu("takes settings that change nothing, and is saved without a tokenizer that it cannot read", function()
    local folder, model = folders.empty(), folders.load(changed(fixture("qwen2"), {
      ["general.sampling.top_k"] = { kind = "int32_t", value = -1 },
      ["qwen2.attention.sliding_window"] = 2 ^ 20,
      ["qwen2.logit_scale"] = 1,
      ["tokenizer.ggml.tokens"] = { "a" },
    }), { tokenizer = false })
    assert.same({ top_k = 0 }, model.generation_config)
    model:save(folder)
    gives_logits("qwen2", folders.load(folder))
    assert.is_nil(folders.load(changed(fixture("gemma3_text"), { ["gemma3.final_logit_softcapping"] = 0 })).config
      .final_logit_softcapping)
  end)

  it_on_cpu("is quantised while it loads as a folder is", function()
    local path, folder, options = changed(fixture("llama3")), folders.empty(), { quantize = "int4" }
    folders.load(path):save(folder)
    expect.bytes(folders.load(folder, options):forward({ 1, 2 }):bytes(),
      folders.load(path, options):forward({ 1, 2 }):bytes())
  end)

  it_on_cpu("is found in its shards, in a folder, and there by its tag", function()
    local folder, metadata, tensors = folders.empty(), contents(fixture("qwen3"))
    local shard, first = folder .. "/m-F32-%05d-of-00002.gguf", { table.remove(tensors, 5), table.remove(tensors) }
    metadata["split.count"] = 2
    writer.write(shard:format(1), metadata, first)
    writer.write(shard:format(2), { ["split.no"] = 1, ["split.count"] = 2 }, tensors)
    shell.write(folder .. "/mmproj-F32.gguf", "")
    shell.write(folder .. "/config.json", "{}")
    for _, path in ipairs({ shard:format(1), shard:format(2), folder }) do
      gives_logits("qwen3", folders.load(path))
    end
    shell.write(folder .. "/m.q8_0.GGUF", shell.read(fixture("qwen2")))
    gives_logits("qwen2", folders.load(folder .. ":Q8_0"))
    expect.refused("io", "several GGUF models; choose one by adding its tag, as in ':Q4_K_M': "
      .. "m-F32-00001-of-00002.gguf, m.q8_0.GGUF", models.load, folder)
  end)

  it_on_cpu("is refused with its cause", function()
    local function refused(kind, cause, keys, change)
      local message = expect.refused(kind, cause, models.load, changed(fixture("mixtral"), keys, change))
      assert.matches("modèle.gguf: ", message, 1, true)
    end
    local function editing(name, key, value)
      return function(tensors)
        for _, tensor in ipairs(tensors) do
          tensor[key] = tensor.name == name and value or tensor[key]
        end
      end
    end
    refused("unsupported", "the architecture 'mamba' is not implemented; there are gemma2,",
      { ["general.architecture"] = "mamba" })
    refused("unsupported", "it is no model: its general.type is 'adapter'", { ["general.type"] = "adapter" })
    refused("unsupported", "the RoPE scaling 'new' is not implemented", { ["llama.rope.scaling.type"] = "new" })
    refused("unsupported", "attn_factor with default RoPE", { ["llama.rope.scaling.attn_factor"] = 2 })
    for key, value in pairs({ final_logit_softcapping = 30, ["attention.scale"] = 0.5, residual_scale = 0.25 }) do
      refused("unsupported", ("llama.%s of %g is not implemented"):format(key, value), { ["llama." .. key] = value })
    end
    expect.refused("unsupported", "qwen2.attention.sliding_window of 4 is not", models.load,
      changed(fixture("qwen2"), { ["qwen2.attention.sliding_window"] = 4 }))
    refused("io", "longrope, but it has no tensor", { ["llama.rope.scaling.type"] = "longrope" })
    for name, shown in pairs({ ["blk.0.attn_q.bias"] = "model.layers.0.self_attn.q_proj.bias",
      ["output.bias"] = "lm_head.bias", ["blk.0.ffn_up_shexp.weight"] = "blk.0.ffn_up_shexp.weight" }) do
      refused("unsupported", "'llama' has no place for the tensor " .. shown, {}, function(tensors)
        table.insert(tensors, { name = name, shape = { 32 }, type = "F32", data = "ones" })
      end)
    end
    refused("io", "blk.0.attn_qkv.weight must have 64 rows", {}, editing("blk.0.attn_q.weight", "name",
      "blk.0.attn_qkv.weight"))
    refused("unsupported", "tensor 'output.weight': the type number 77 is not", {},
      editing("output.weight", "type", 77))
    refused("io", "llama.block_count in the metadata must be an integer", { ["llama.block_count"] = "" })
    refused("io", "got a list", { ["llama.attention.head_count_kv"] = { 2, 2 } })
    refused("io", "it has 2000000000 layers, but only", { ["llama.block_count"] = 2e9 })
    refused("io", "it has no matrix token_embd.weight", {}, editing("token_embd.weight", "name", "other"))
    refused("io", "self_attn.v_proj.weight is missing", {}, editing("blk.0.attn_v.weight", "name", "other"))
    refused("io", "self_attn.q_proj.weight is {31, 32}, but the metadata asks", {},
      editing("blk.0.attn_q.weight", "shape", { 31, 32 }))
    refused("io", "must be stacks of matrices of one shape", {}, editing("blk.0.ffn_up_exps.weight", "name", "other"))
    expect.refused("io", "missing.gguf: there is no such file", models.load, "missing.gguf")
  end)
end)
