-- The expected values are from record_settings.py.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local json = require("dkjson")
local models = require("tycho.models")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local RECORDED = folders.fixture("settings.safetensors")

local function edited(case)
  return folders.changed(case.fixture, {
    config = function(config)
      for _, key in ipairs(case.drop or {}) do
        config[key] = nil
      end
      for key, value in pairs(case.set or {}) do
        config[key] = value
      end
    end,
  })
end

describe("the settings of config.json", function()
  after_each(folders.clean_up)

  for name, case in pairs(json.decode(shell.read(folders.fixture("settings.json")), 1, json.null)) do
    it("give transformers' logits with " .. name, function()
      local model, ids = folders.load(edited(case), { dtype = "float32", quiet = true }), {}
      for i = 1, case.length do
        ids[i] = 7 * (i - 1) % model.vocabulary
      end
      folders.agree(tycho.load(RECORDED, { name = name }), model:forward(ids, { last = true }))
    end)
  end

  it("name transformers' activations", function()
    local recorded, count = tycho.load(RECORDED), 0
    folders.load("gpt2", {
      architecture = function(checkpoint)
        for key, values in pairs(recorded) do
          local name = key:match("^activation (.*)")
          if name then
            local activation, points = checkpoint:activation("absent", name), recorded.points
            local worst = ((activation(points) - values):abs() / (values:abs() + 1)):max():item()
            assert(worst < 1e-6, ("%s errs by %g"):format(name, worst))
            assert.equal("bfloat16", activation(points:cast("bfloat16")).dtype)
            count = count + 1
          end
        end
        return models.architectures.gpt2(checkpoint)
      end,
    })
    assert.equal(22, count)
  end)

  it("stretch the context only if max_position_embeddings is still the original one", function()
    local function context(scaling)
      return folders.load(folders.with_settings("llama", { rope_parameters = scaling })).context
    end
    assert.equal(320, context({ rope_type = "linear", factor = 2.5 }))
    assert.equal(128, context({ rope_type = "linear", factor = 4, original_max_position_embeddings = 32 }))
    assert.equal(128, context({ rope_type = "linear", factor = 0.5 }))
    assert.equal(128, context({ rope_type = "dynamic", factor = 4 }))
    assert.equal(400, context({ rope_type = "yarn", factor = 4, original_max_position_embeddings = 100 }))
    assert.same({ 128, 128 }, { folders.load("gemma3_text").context, folders.load("phi3").context })
  end)

  it("may give RoPE for each layer type, if the layers agree", function()
    local own = { rope_type = "linear", factor = 2, rope_theta = 50 }
    local by_type = { full_attention = own, sliding_attention = { rope_theta = 7 } }
    local function folder(settings, kinds)
      return folders.with_settings("llama", { rope_parameters = settings, layer_types = kinds, sliding_window = 256 })
    end
    local full, mixed = { "full_attention", "full_attention" }, { "full_attention", "sliding_attention" }
    local expected = folders.load(folder(own)):forward({ 5, 6, 7 })
    for settings, kinds in pairs({ [by_type] = full, [{ full_attention = own, sliding_attention = own }] = mixed }) do
      folders.agree(expected, folders.load(folder(settings, kinds)):forward({ 5, 6, 7 }))
    end
    for message, path in pairs({
      ["its own settings for the layer type 'sliding_attention'"] = folder(by_type, mixed),
      ["without settings for the layer type 'full_attention'"] = folder({ sliding_attention = own }, full),
      ["beside general ones"] = folder({ full_attention = own, rope_theta = 9 }, full),
      ["but no layer_types"] = folder(by_type),
    }) do
      expect.refused("unsupported", message, models.load, path)
    end
  end)

  it("leave the dtype to the first tensor by name", function()
    for first, others in pairs({ float16 = "float32", float32 = "bfloat16" }) do
      local folder = folders.changed("gpt2", {
        config = function(config)
          config.dtype = nil
        end,
        tensors = function(tensors)
          for name, tensor in pairs(tensors) do
            tensors[name] = tensor:cast(name == "transformer.h.0.attn.c_attn.bias" and first or others)
          end
          tensors.a = tycho.zeros(1, "int32")
        end,
      })
      assert.equal(first, folders.load(folder, { quiet = true }).dtype)
    end
  end)

  it("choose the dtype, after the caller and before the index and the tensors", function()
    local function dtype(set, options)
      return folders.load(edited({ fixture = "llama3", drop = { "dtype" }, set = set }), options or {}).dtype
    end
    assert.same({ "bfloat16", "float16", "float32", "float16", "float32", "float16" }, {
      dtype({}),
      dtype({ dtype = { [""] = "float16" } }),
      dtype({ dtype = "float32" }),
      dtype({ torch_dtype = "half" }),
      dtype({ dtype = "float32", torch_dtype = "float16" }),
      dtype({ dtype = "float64" }, { dtype = "float16" }),
    })
    local folder = edited({ fixture = "llama3", drop = { "dtype" } })
    local index = folder .. "/model.safetensors.index.json"
    shell.write(index, (shell.read(index):gsub('"metadata": {', '%0 "dtype": "float32",')))
    assert.equal("float32", folders.load(folder, {}).dtype)
  end)

  it("may name the file or index of the weights", function()
    for fixture, file in pairs({ llama = "model.safetensors", llama3 = "model.safetensors.index.json" }) do
      local folder = folders.with_settings(fixture, { transformers_weights = "tuned." .. file })
      expect.refused("io", "it has no tuned." .. file, models.load, folder)
      assert(os.rename(folder .. "/" .. file, folder .. "/tuned." .. file))
      shell.write(folder .. "/model.safetensors", "not these")
      local expected = folders.expected(fixture)
      folders.agree(expected.logits, folders.load(folder):forward(expected.ids))
    end
    for _, file in ipairs({ "../model.safetensors", "/model.safetensors", "a/b.safetensors.index.json", "b.bin", 5 }) do
      expect.refused("io", "transformers_weights in config.json must name a safetensors file",
        models.load, folders.with_settings("llama", { transformers_weights = file }))
    end
  end)
end)
