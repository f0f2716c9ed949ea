local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local shell = require("spec.support.shell")
local tokenizers = require("tycho.tokenizer")
local tycho = require("tycho")

local IDS, KEYS = { 5, 6, 7, 8 }, "model.layers.0.self_attn.k_proj.weight"

local function tensors_in(path)
  local found = {}
  for name, tensor in pairs(tycho.load(path)) do
    found[name] = ("%s %s %s"):format(tensor.dtype, table.concat(tensor.shape, "x"), tensor:bytes())
  end
  return found
end

local function listing(folder)
  return (shell.output(("cd %s && find . -mindepth 1 | LC_ALL=C sort"):format(shell.quote(folder))):gsub("%./", ""))
end

local function contents(folder)
  return listing(folder) .. shell.output(("find %s -type f -exec cksum {} + | sort"):format(shell.quote(folder)))
end

describe("model:save", function()
  after_each(folders.clean_up)

  for _, name in ipairs({ "gpt2", "llama", "gemma2", "gemma3", "gpt_neox", "phi3", "qwen3_moe" }) do
    it("writes the tensors and settings that transformers wrote for " .. name, function()
      local original, saved = folders.fixture(name), folders.empty() .. "/new/mon modèle"
      folders.load(name, {}):save(saved)
      assert.same(tensors_in(original .. "/model.safetensors"), tensors_in(saved .. "/model.safetensors"))
      assert.same({ format = "pt" }, select(2, tycho.load(saved .. "/model.safetensors", { metadata = true })))
      for _, file in ipairs({ "/config.json", "/generation_config.json" }) do
        assert.equal(shell.read(original .. file), shell.read(saved .. file))
      end
    end)
  end

  it("keeps weights that were written or assigned, the dtype, the end tokens and the tokenizer", function()
    local model, saved = folders.load("llama", { dtype = "float16" }), folders.empty()
    model.weights[KEYS] = tycho.randn({ 16, 32 }, "float16", { seed = 1 })
    model.weights["model.norm.weight"]:fill(2)
    model.eos, model.config.note = { 7, 9 }, { text = 'é "x"\n', list = { 0.1, true } }
    model:save(saved)
    local loaded = folders.load(saved, {})
    expect.bytes(model:forward("The star"):bytes(), loaded:forward("The star"):bytes())
    assert.same({ "float16", { 7, 9 }, model.config.note }, { loaded.dtype, loaded.eos, loaded.config.note })
    assert.equal("float32", model.config.dtype)
  end)

  it("writes the files of a tokenizer that was given", function()
    local own, saved = folders.changed("gpt2", {}), folders.empty()
    shell.write(own .. "/chat_template.jinja", "{{ messages[0].content }}")
    shell.output("mkdir " .. shell.quote(own .. "/additional_chat_templates"))
    shell.write(own .. "/additional_chat_templates/tool_use.jinja", "tools")
    folders.load("llama", { tokenizer = tokenizers.load(own) }):save(saved)
    for _, file in ipairs({ "/tokenizer.json", "/chat_template.jinja", "/additional_chat_templates/tool_use.jinja" }) do
      assert.equal(shell.read(own .. file), shell.read(saved .. file))
    end
    local model = folders.load("llama", { tokenizer = tokenizers.load(own .. "/tokenizer.json") })
    expect.refused("unsupported", "the tokenizer's files are not known", model.save, model, saved)
  end)

  it("replaces another checkpoint with its shards and tokenizer, and leaves other files", function()
    local folder, model = folders.changed("llama3", {}), folders.load("qwen3")
    shell.write(folder .. "/tokenizer.json", "of another model")
    model:save(folder)
    assert.equal("config.json\nexpected.safetensors\ngeneration_config.json\nmodel.safetensors", listing(folder))
    folders.agree(model:forward(IDS), folders.load(folder):forward(IDS))
  end)

  it("may replace its own checkpoint again and again, with the tensors that it does not use", function()
    local folder = folders.with_settings("llama3", { num_hidden_layers = 1 })
    local stored = tensors_in(folder .. "/model.safetensors.index.json")
    local model = folders.load(folder, { quiet = true })
    for _ = 1, 2 do
      model:save(folder .. "/.")
      assert.same(stored, tensors_in(folder .. "/model.safetensors"))
    end
  end)

  it("leaves the folder as it was if any step fails", function()
    local folder, model = folders.changed("llama3", {}), folders.load("llama")
    local before, rename, failures = contents(folder), os.rename, 0
    finally(function()
      rawset(os, "rename", rename)
    end)
    repeat
      local left = failures
      rawset(os, "rename", function(from, to)
        left = left - 1
        if left == -1 then
          return nil, "No space left on device"
        end
        return rename(from, to)
      end)
      local is_saved, problem = pcall(model.save, model, folder)
      if not is_saved then
        assert.matches("tycho: io: save: .*cannot replace it: No space left on device", problem)
        assert.equal(before, contents(folder))
        failures = failures + 1
      end
    until is_saved
    assert.is_true(failures >= 8)
    folders.agree(model:forward(IDS), folders.load(folder):forward(IDS))
  end)

  it("leaves no new folder behind if the weights cannot be written", function()
    local parent = folders.empty()
    local script = ('require("tycho.models").load(%q):save(%q)'):format(folders.fixture("llama"), parent .. "/a/b")
    local output = shell.run("trap '' XFSZ; ulimit -f 64; luajit -e " .. shell.quote(script))
    assert.matches("tycho: io: save: .*File too large", output)
    assert.equal("", listing(parent))
  end)

  it("names what is in its way", function()
    local source, folder = folders.changed("llama", {}), folders.empty()
    local model = folders.load(source)
    expect.refused("argument", "the folder must be the path of a folder", model.save, model, "")
    expect.refused("io", "it is a file, not a folder", model.save, model, source .. "/config.json")
    shell.output("mkdir " .. shell.quote(folder .. "/config.json"))
    expect.refused("io", "config.json: cannot replace it: it is a folder", model.save, model, folder)
    model.config.note = print
    expect.refused("argument", "model.config holds a function, which JSON cannot", model.save, model, source)
    model.config.note = nil
    os.remove(source .. "/tokenizer.json")
    expect.refused("io", "no longer has the tokenizer.json", model.save, model, source)
    assert.equal("config.json", listing(folder))
  end)
end)
