-- The settings beside a tokenizer.json, against what make_folders.py recorded from transformers.
local expect = require("spec.support.expect")
local fixtures = require("spec.tokenizer.fixtures")
local json = require("dkjson")
local shell = require("spec.support.shell")
local tokenizer = require("tycho.tokenizer")

local SETTINGS = "tokenizer_config.json"

describe("a tokenizer's folder", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  local function load(files, style, members)
    local content = fixtures.read(style or "gpt2")
    for key, value in pairs(members or {}) do
      content[key] = value
    end
    shell.write(folder .. "/tokenizer.json", json.encode(content))
    for name, text in pairs(files) do
      shell.write(folder .. "/" .. name, text)
    end
    return tokenizer.load(folder)
  end

  for _, case in ipairs(json.decode(shell.read(os.getenv("TYCHO_TEST_FOLDERS") or fixtures.path("folders")))) do
    it("acts as in transformers with " .. case.name, function()
      local subject = load(case.files, case.style, case.members)
      fixtures.check(subject, case.texts, case.cases)
      assert.equal(case.size, subject.size)
      assert.same(case.special_tokens, subject.special_tokens)
    end)
  end

  it("is not read for a file that is loaded by its own path", function()
    assert.equal(901, load({ [SETTINGS] = '\u{FEFF}{"pad_token": "<pad>",\r\n"model_max_length": Infinity}' }).size)
    local alone = tokenizer.load(folder .. "/tokenizer.json")
    assert.same({ 900, {} }, { alone.size, alone.special_tokens, alone.folder })
  end)

  it("is known to its tokenizer by an absolute path", function()
    load({})
    assert.equal(shell.output("realpath " .. shell.quote(folder)), tokenizer.load(folder .. "/.").folder)
  end)

  it("keeps the steps of tokenizer.json, whatever the class", function()
    local subject = load({ [SETTINGS] = '{"tokenizer_class": "GPT2Tokenizer"}' }, "smollm2")
    fixtures.check(subject, fixtures.read("texts"), fixtures.read("smollm2.ids").cases)
  end)

  it("takes Mistral's pattern where transformers heeds fix_mistral_regex", function()
    local vocab = { a = 0, B = 1, aB = 2 }
    for id = 3, 100000 do
      vocab["#" .. id] = id
    end
    local files = { [SETTINGS] = '{"fix_mistral_regex": true}', ["config.json"] = '{"model_type": "mistral"}' }
    assert.same({ 0, 1 }, load(files, "qwen2", { model = { vocab = vocab, merges = { "a B" } } }):encode("aB"))
    shell.write(folder .. "/config.json", '{"model_type": "llama", "transformers_version": "4.57.3"}')
    assert.same({ 2 }, tokenizer.load(folder):encode("aB"))
  end)

  for _, case in ipairs({
    { "unsupported", "'fast_tokenizer_files'", '{"fast_tokenizer_files": ["tokenizer.4.0.json"]}' },
    { "unsupported", "'init_inputs'", '{"init_inputs": [1]}' },
    { "unsupported", "'add_prefix_space' differs", '{"tokenizer_class": "Other", "add_prefix_space": true}' },
    { "io", "it is not valid JSON", "" },
    { "io", "'add_prefix_space' must be true or false", '{"add_prefix_space": "yes"}' },
    { "io", "'eos_token' must hold a string", '{"eos_token": 2}' },
    { "io", "'added_tokens_decoder' must be an object", '{"added_tokens_decoder": [1]}' },
    { "io", "the added token '5' must be an object", '{"added_tokens_decoder": {"5": "<s>"}}' },
    { "io", "token '<s>': the id must be", '{"added_tokens_decoder": {"x": {"content": "<s>"}}}' },
    { "io", "token '<s>': 'lstrip' must be", '{"bos_token": {"content": "<s>", "lstrip": 1}}',
      "special_tokens_map.json" },
    { "io", "token '<s>': the id must be", '{"<s>": -1}', "added_tokens.json" },
  }) do
    local kind, message, text, file = case[1], case[2], case[3], case[4] or SETTINGS
    it(("says %s: %s"):format(file, message), function()
      expect.refused(kind, ("%s/%s: %s"):format(folder, file, message), load, { [file] = text })
    end)
  end

  it("does not take a broken link for a missing file", function()
    shell.output(("ln -s nowhere %s"):format(shell.quote(folder .. "/" .. SETTINGS)))
    expect.refused("io", SETTINGS .. ": cannot open the file", load, {})
  end)
end)
