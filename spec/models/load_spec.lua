local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local measure = require("spec.models.measure")
local models = require("tycho.models")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local agree = folders.agree

-- The folder must give the logits of that name, of which some are only the last rows.
local function check_logits(folder, name, key)
  local expected = folders.expected(name)
  local rows = expected[key or "logits"]
  agree(rows, folders.load(folder):forward(expected.ids):slice(0, -rows:dim(0)))
end

local function without(name)
  return {
    tensors = function(tensors)
      tensors[name] = nil
    end,
  }
end

describe("models.load", function()
  after_each(folders.clean_up)

  for _, name in ipairs(folders.NAMES) do
    it("gives transformers' logits for " .. name, function()
      check_logits(name, name)
    end)

    it("stays near them in the half types for " .. name, function()
      local expected = folders.expected(name)
      for _, dtype in ipairs({ "bfloat16", "float16" }) do
        local logits = folders.load(name, { dtype = dtype }):forward(expected.ids)
        local ratio = measure.l2_error(logits, expected.logits) / expected[dtype .. "_error"]:item()
        assert(ratio > 0.1 and ratio <= 1.5, ("%s has %g times the error of transformers"):format(dtype, ratio))
      end
    end)
  end

  it("describes the model, which keeps the checkpoint's dtype", function()
    local model = folders.load("llama3", {})
    assert.same({ "bfloat16", 2, 300, 128, { 0, 2 } },
      { model.dtype, model.layers, model.vocabulary, model.context, model.eos })
    assert.same({ tycho.device(), "llama" }, { model.device, model.config.model_type })
    assert.is_nil(model.tokenizer)
    assert.equal("cpu", folders.load("gpt2", { device = "cpu" }):forward("a").device.kind)
  end)

  it("holds the weights once, under their names and in their shapes, until it is freed", function()
    for _, name in ipairs({ "gpt2", "qwen2" }) do
      local tensors, nbytes = tycho.load(folders.fixture(name) .. "/model.safetensors"), 0
      collectgarbage()
      local before = tycho.memory.stats().in_use
      local model = tycho.scope(folders.load, name)
      local held = tycho.memory.stats().in_use - before
      for key, tensor in pairs(tensors) do
        assert.same(tensor:table(), model.weights[key]:table())
        nbytes = nbytes + tensor.nbytes
      end
      assert.equal(nbytes, model.nbytes)
      assert.is_true(held >= nbytes and held < 1.15 * nbytes)
      model:free()
      assert.equal(before, tycho.memory.stats().in_use)
      expect.refused("argument", "the Model has been freed", model.forward, model, { 1 })
      assert.is_not_nil(next(tensors))
    end
  end)

  it("reads only the tensors that it needs of a file with thousands", function()
    local folder = folders.changed("llama", {
      tensors = function(tensors)
        local unused = tycho.zeros(1024)
        for i = 1, 2100 do
          tensors["unused." .. i] = unused
        end
      end,
    })
    collectgarbage()
    tycho.memory.trim()
    local before, peak = tycho.memory.stats().in_use, nil
    local model = folders.load(folder, {
      quiet = true,
      architecture = function(checkpoint)
        local network = models.architectures.llama(checkpoint)
        peak = tycho.memory.stats().peak - before
        return network
      end,
    })
    assert.is_true(peak < 2 * model.nbytes)
    agree(folders.expected("llama").logits, model:forward(folders.expected("llama").ids))
  end)

  it("computes with the arrays in `weights`", function()
    local model, zeroed = folders.load("llama"), nil
    model.weights["model.layers.1.mlp.up_proj.weight"]:fill(0)
    model:forward({ 1, 2 }, { hooks = { ["layers.1.mlp"] = function(x) zeroed = x:abs():max():item() end } })
    assert.equal(0, zeroed)
  end)

  describe("reads RoPE settings", function()
    local function respelled(name, theta, scaling)
      return folders.changed(name, {
        config = function(config)
          config.rope_theta, config.rope_scaling, config.rope_parameters = theta, scaling, nil
        end,
      })
    end

    it("in both spellings", function()
      check_logits(respelled("llama", 500000), "llama")
      check_logits(respelled("llama", 500000, { type = "linear", factor = 2 }), "llama", "logits_linear_2")
      check_logits(respelled("llama3", 10000, folders.load("llama3").config.rope_parameters), "llama3")
      check_logits(folders.with_settings("llama3", { rope_scaling = {} }), "llama3")
    end)

    it("whose theta matters, and is 10000 unless given", function()
      local expected = folders.expected("llama")
      assert.is_true(measure.max_error(expected.logits:slice(0, -4), expected.logits_theta_10000:slice(0, -4)) > 0.01)
      check_logits(respelled("llama"), "llama", "logits_theta_10000")
      check_logits(folders.with_settings("llama", { rope_parameters = { rope_theta = 1e4 } }),
        "llama", "logits_theta_10000")
    end)

    it("and refuses an unknown type", function()
      expect.refused("unsupported", "the RoPE type 'axial'", models.load, respelled("llama", 1e4, { type = "axial" }))
      local newer = folders.with_settings("qwen2", { rope_parameters = { rope_type = "proportional" } })
      expect.refused("unsupported", "the RoPE type 'proportional'", models.load, newer)
    end)
  end)

  it("takes a tied head from whichever tensor is there, and demands an untied one", function()
    local embeddings = "model.embed_tokens.weight"
    assert.is_nil(folders.load("llama").weights["lm_head.weight"])
    for _, keep_both in ipairs({ false, true }) do
      check_logits(folders.changed("llama", {
        tensors = function(tensors)
          tensors["lm_head.weight"], tensors[embeddings] = tensors[embeddings], keep_both and tensors[embeddings] or nil
        end,
      }), "llama")
    end
    local untied = folders.with_settings("llama", { tie_word_embeddings = false })
    expect.refused("io", "mon modèle: the tensor lm_head.weight is missing", models.load, untied)
  end)

  it("takes tensors without their prefix, beside others, and in several dtypes", function()
    for _, name in ipairs({ "gpt2", "qwen2" }) do
      local folder = folders.changed(name, {
        config = function(config)
          config.dtype = nil
        end,
        tensors = function(tensors)
          local bare = { ["h.0.attn.bias"] = tycho.zeros({ 1, 1, 4, 4 }, "bool") }
          for key, tensor in pairs(tensors) do
            bare[key:match("^%a+%.(.*)")] = key:find("%.1%.") and tensor:cast("float64") or tensor
          end
          return bare
        end,
      })
      check_logits(folder, name)
      assert.equal("float32", folders.load(folder, { quiet = true }).dtype)
    end
    for dtype, message in pairs({ float64 = "'float64' in model.safetensors", int32 = "is int32, not float32" }) do
      local folder = folders.changed("llama", {
        config = function(config)
          config.dtype = nil
        end,
        tensors = function(tensors)
          tensors["model.embed_tokens.weight"] = tensors["model.embed_tokens.weight"]:cast(dtype)
        end,
      })
      expect.refused("unsupported", message, models.load, folder)
    end
    local mixed = folders.changed("llama", {
      tensors = function(tensors)
        tensors["model.norm.weight"] = tensors["model.norm.weight"]:cast("bfloat16")
      end,
    })
    assert.equal("float32", folders.load(mixed, {}).weights["model.norm.weight"].dtype)
  end)

  it("minds a tensor of an unknown dtype only if the model needs it", function()
    local function with_unknown(name)
      local folder = folders.changed("llama", {
        tensors = function(tensors)
          tensors[name] = tycho.zeros(32, "int64")
        end,
      })
      local path = folder .. "/model.safetensors"
      shell.write(path, (shell.read(path):gsub('"I64"', '"C64"', 1)))
      return folder
    end
    local expected = folders.expected("llama")
    agree(expected.logits, folders.load(with_unknown("extra"), { quiet = true }):forward(expected.ids))
    expect.refused("io", "model.norm.weight cannot be read: ", models.load, with_unknown("model.norm.weight"))
  end)

  it("follows GPT-2's scaling by depth", function()
    check_logits(folders.with_settings("gpt2", { scale_attn_by_inverse_layer_idx = true }),
      "gpt2", "logits_scaled_by_layer")
  end)

  it("reads settings with a byte order mark and CRLF", function()
    local folder = folders.changed("llama", {})
    for _, file in ipairs({ "/config.json", "/generation_config.json" }) do
      shell.write(folder .. file, "\239\187\191" .. shell.read(folder .. file):gsub("\n", "\r\n"))
    end
    check_logits(folder, "llama")
  end)

  it("prefers the end tokens of generation_config.json", function()
    local folder = folders.with_settings("qwen2", { eos_token_id = 7 })
    shell.write(folder .. "/generation_config.json", '{"eos_token_id": [5, 6]}')
    assert.same({ 5, 6 }, folders.load(folder).eos)
    os.remove(folder .. "/generation_config.json")
    assert.same({ 7 }, folders.load(folder).eos)
  end)

  it("names a setting that it does not implement", function()
    for _, case in ipairs({
      { "llama", { model_type = "mamba" },
        "the architecture 'mamba' is not implemented; there are gemma2, gemma3, " },
      { "llama", { quantization_config = { load_in_4bit = true } }, "the quant_method 'bitsandbytes'" },
      { "llama", { hidden_act = "prelu" }, "hidden_act 'prelu'" },
      { "llama", { partial_rotary_factor = 0.5 }, "partial_rotary_factor" },
      { "llama", { rope_interleaved = true }, "rope_interleaved" },
      { "llama", { is_causal = false }, "is_causal" },
      { "llama", { sliding_window = 127 }, "a sliding_window of 127 within a context of 128" },
      { "llama", { attention_chunk_size = 8 }, "attention_chunk_size of 8" },
      { "llama", { dtype = "float64" }, "the dtype 'float64' in config.json" },
      { "llama", { per_layer_config = { ["0"] = { rms_norm_eps = 1 } } }, "per_layer_config" },
      { "llama", { configuration_files = { "config.4.0.0.json" } }, "configuration_files" },
      { "qwen2", { layer_types = { "full_attention", "linear_attention" } }, "'linear_attention'" },
      { "qwen2", { sliding_window = 4, layer_types = { "full_attention", "sliding_attention" } }, "'sliding_att" },
      { "mixtral", { layer_types = { "full_attention", "sliding_attention" } }, "'full_attention' among" },
      { "mistral", { attention_chunk_size = 8 }, "attention_chunk_size" },
      { "gemma2", { use_bidirectional_attention = true }, "use_bidirectional_attention" },
      { "gemma3_text", { use_bidirectional_attention = true }, "use_bidirectional_attention" },
      { "gemma3_text", { rope_parameters = { rope_theta = 5 } }, "not given by layer type" },
      { "gemma3", { text_config = { num_kv_shared_layers = 1 } }, "num_kv_shared_layers" },
      { "phi3", { rope_parameters = { partial_rotary_factor = 2 } }, "a partial_rotary_factor of 2" },
      { "gpt2", { sliding_window = 4 }, "sliding_window of 4" },
      { "gpt2", { add_cross_attention = true }, "add_cross_attention" },
    }) do
      expect.refused("unsupported", case[3], models.load, folders.with_settings(case[1], case[2]))
    end
  end)

  it("names what is missing or wrong, and then holds no memory", function()
    local bare, missing = folders.changed("gpt2", {}), "model.layers.1.self_attn.k_proj.bias"
    os.remove(bare .. "/model.safetensors")
    collectgarbage()
    local before = tycho.memory.stats().in_use
    for text, folder in pairs({
      ["the tensor " .. missing .. " is missing"] = folders.changed("qwen2", without(missing)),
      ["is {40, 32}, but config.json asks for {48, 32}"] = folders.with_settings("llama", { intermediate_size = 48 }),
      ["layers.2.input_layernorm.weight is missing"] = folders.with_settings("llama", { num_hidden_layers = 1e9 }),
      ["hidden_size in config.json must be an integer from 1"] = folders.with_settings("llama", { hidden_size = "32" }),
      ["no model.safetensors or model.safetensors.index.json"] = bare,
      ["config.json"] = "spec/models",
    }) do
      expect.refused("io", text, models.load, folder)
      assert.equal(before, tycho.memory.stats().in_use)
    end
  end)

  it("refuses bad options", function()
    local folder = folders.fixture("gpt2")
    expect.refused("argument", "unknown option 'type'; the options are adapter, ",
      models.load, folder, { type = 1 })
    expect.refused("argument", "dtype must be float32, float16 or bfloat16", models.load, folder, { dtype = "int8" })
    expect.refused("argument", "the model must be a folder or a name, got nil", models.load)
    expect.refused("argument", "tokenizer must be a Tokenizer or false", models.load, folder, { tokenizer = {} })
  end)

  it("names what an architecture's result lacks", function()
    local folder = folders.fixture("gpt2")
    expect.refused("argument", "the architecture's result must be a table, got nil",
      models.load, folder, { architecture = function() end })
    local function headless(checkpoint)
      local network = models.architectures.gpt2(checkpoint)
      network.head = nil
      return network
    end
    expect.refused("argument", "the network's head must be a matrix or a function",
      models.load, folder, { architecture = headless })
  end)

  it("refuses a field that a network does not have", function()
    expect.refused("argument", "the network has the unknown field 'scale'; its fields are context, embed, ",
      models.load, folders.fixture("gpt2"), {
        architecture = function(checkpoint)
          local network = models.architectures.gpt2(checkpoint)
          network.scale = 2
          return network
        end,
      })
  end)

  it("says how to do without a tokenizer of another kind", function()
    local folder = folders.changed("llama", {})
    shell.write(folder .. "/tokenizer.json", '{"model": {"type": "Morfessor"}}')
    expect.refused("unsupported", "is not a known type; with `tokenizer = false`", models.load, folder)
    assert.is_nil(folders.load(folder, { tokenizer = false }).tokenizer)
  end)

  it("gives notice of tensors that it does not use, unless it is quiet", function()
    local function written(folder, quiet)
      local script = ('require("tycho.models").load(%q, { quiet = %s })'):format(folder, quiet)
      return shell.output("luajit -e " .. shell.quote(script))
    end
    local folder = folders.changed("llama", {
      tensors = function(tensors)
        tensors["model.layers.0.self_attn.q_proj.bias"] = tycho.zeros(32)
        tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = tycho.zeros(4)
      end,
    })
    shell.write(folder .. "/generation_config.json",
      '{"repetition_penalty": 1.1, "num_beams": 4, "typical_p": 1, "top_k": 20}')
    local start = "tycho: notice: " .. folder .. ": "
    assert.equal(start .. "the model does not use these tensors: model.layers.0.self_attn.q_proj.bias",
      written(folder, false))
    assert.same({ "", "" }, { written(folder, true), written(folders.fixture("llama"), false) })
    assert.equal(20, folders.load(folder, { quiet = true }).generation_config.top_k)
  end)

  it("leaves an architecture a tensor that it took before a layer joined it", function()
    local name, taken = "model.layers.0.self_attn.q_proj.weight", nil
    local stored = tycho.load(folders.fixture("llama") .. "/model.safetensors", { name = name, dtype = "float32" })
    local model = folders.load("llama", {
      dtype = "float32",
      architecture = function(checkpoint)
        taken = checkpoint:tensor(name, stored.shape)
        return models.architectures.llama(checkpoint)
      end,
    })
    assert.same({ stored:bytes(), stored:bytes() }, { taken:bytes(), model.weights[name]:bytes() })
  end)

  it("blames the file for end tokens that are no numbers", function()
    local folder = folders.with_settings("llama", { eos_token_id = "x" })
    for _, ids in ipairs({ '"x"', '[1, "x"]', "[null, 1]", '{"a": 1}', "true" }) do
      shell.write(folder .. "/generation_config.json", ('{"eos_token_id": %s}'):format(ids))
      expect.refused("io", folder .. ": eos_token_id in generation_config.json must be a number", models.load, folder)
    end
    os.remove(folder .. "/generation_config.json")
    expect.refused("io", "eos_token_id in config.json must be a number", models.load, folder)
  end)

  it("runs a changed model file", function()
    local expected = folders.expected("llama")
    local shallow = folders.load("llama", {
      tokenizer = false,
      architecture = function(checkpoint)
        local network = models.architectures.llama(checkpoint)
        network.layers[2] = function(x)
          return x
        end
        return network
      end,
    })
    assert.is_nil(shallow.tokenizer)
    agree(shallow:unembed(expected["layers.0.output"]), shallow:forward(expected.ids))
  end)
end)
