-- The adapters and their logits are from make_adapters.py.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local json = require("dkjson")
local measure = require("spec.models.measure")
local models = require("tycho.models")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local function adapter_of(name)
  return folders.fixture("adapters/" .. name)
end

local function check_logits(name, model)
  local expected = tycho.load(adapter_of("expected.safetensors"), { name = name })
  folders.agree(expected, model:forward(folders.expected(name).ids):slice(0, -4))
end

--- A copy of Llama's adapter with these settings too, after `change(tensors)`.
local function changed(settings, change)
  local folder = folders.changed("adapters/llama", {})
  local config = json.decode(shell.read(folder .. "/adapter_config.json"))
  for key, value in pairs(settings) do
    config[key] = value
  end
  shell.write(folder .. "/adapter_config.json", json.encode(config))
  if change then
    tycho.scope(function()
      local tensors = tycho.load(folder .. "/adapter_model.safetensors")
      change(tensors)
      tycho.save(folder .. "/adapter_model.safetensors", tensors)
    end)
  end
  return folder
end

describe("a LoRA adapter", function()
  after_each(folders.clean_up)

  for _, name in ipairs({ "gemma2", "gemma3", "gpt2", "gpt_neox", "llama", "mistral" }) do
    it("gives PEFT's logits for " .. name .. ", also once the model has been saved", function()
      local model, saved = folders.load(name, { dtype = "float32", adapter = adapter_of(name) }), folders.empty()
      check_logits(name, model)
      model:save(saved)
      check_logits(name, folders.load(saved))
    end)
  end

  it("on tied embeddings leaves the head as it was", function()
    local model, saved = folders.load("gemma2", { adapter = adapter_of("gemma2") }), folders.empty()
    expect.bytes(folders.load("gemma2", {}).weights["model.embed_tokens.weight"]:bytes(),
      model.weights["lm_head.weight"]:bytes())
    model:save(saved)
    assert.is_false(json.decode(shell.read(saved .. "/config.json")).tie_word_embeddings)
  end)

  it("fits tensors without their prefix", function()
    local function strip(tensors)
      local bare = {}
      for name, tensor in pairs(tensors) do
        bare[name:gsub("^transformer%.", "")] = tensor
      end
      return bare
    end
    check_logits("gpt2", folders.load(folders.changed("gpt2", { tensors = strip }), { adapter = adapter_of("gpt2") }))
  end)

  it("is rounded once to a half type", function()
    local name, adapter = "model.layers.1.self_attn.o_proj.weight", adapter_of("mistral")
    local exact = folders.load("mistral", { dtype = "float32", adapter = adapter }).weights[name]
    expect.bytes(exact:cast("bfloat16"):bytes(), folders.load("mistral", { adapter = adapter }).weights[name]:bytes())
  end)

  it("applies if it lies beside the weights, unless it is declined", function()
    local folder, expected = folders.changed("llama", {}), folders.expected("llama")
    shell.output(("cp %s/* %s"):format(adapter_of("llama"), shell.quote(folder)))
    local model = folders.load(folder)
    check_logits("llama", model)
    assert.is_true(measure.max_error(model:forward(expected.ids), expected.logits) > 0.01)
    folders.agree(expected.logits, folders.load(folder, { adapter = false }):forward(expected.ids))
    expect.refused("io", "it holds an adapter, which would be applied to the saved weights", model.save, model, folder)
  end)

  it("is refused with a setting that is not implemented", function()
    for message, settings in pairs({
      ["the peft_type 'IA3'"] = { peft_type = "IA3" },
      ["the init_lora_weights 'pissa'"] = { init_lora_weights = "pissa" },
      ["layer_replication in adapter_config.json"] = { layer_replication = { { 0, 1 } } },
      ["target_parameters"] = { target_parameters = { "experts.down_proj" } },
      ["the alpha_pattern '(q|v)_proj'"] = { alpha_pattern = { ["(q|v)_proj"] = 2 } },
    }) do
      expect.refused("unsupported", message, models.load, folders.fixture("llama"), { adapter = changed(settings) })
    end
  end)

  it("is refused if it is damaged or for another model, and then no memory is held", function()
    local at, without_weights = "base_model.model.model.layers.0.self_attn.q_proj.", changed({})
    os.remove(without_weights .. "/adapter_model.safetensors")
    local cases = {
      ["adapter_config.json"] = folders.fixture("llama"),
      ["it has no adapter_model.safetensors"] = without_weights,
      ["lora_alpha in adapter_config.json must be a number, got 3"] = changed({ lora_alpha = "3" }),
      ["do not agree with use_dora"] = changed({ use_dora = true }),
      ["belongs to none of this model's"] = adapter_of("gpt2"),
      ["q_proj lacks one of its two LoRA matrices"] = changed({}, function(tensors)
        tensors[at .. "lora_B.weight"] = nil
      end),
      ["lora_A.weight is float32 {2, 16}, but this model needs floats {rank, 32}"] = changed({}, function(tensors)
        tensors[at .. "lora_A.weight"] = tycho.zeros({ 2, 16 })
      end),
    }
    collectgarbage()
    local before = tycho.memory.stats().in_use
    for message, folder in pairs(cases) do
      expect.refused("io", message, models.load, folders.fixture("llama"), { adapter = folder })
      assert.equal(before, tycho.memory.stats().in_use)
    end
  end)
end)
