-- The examples that run language models, against what spec/models/record_examples.py recorded from transformers.
local json = require("tycho.json")
local script = require("spec.support.script")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local MODEL = "spec/models/fixtures/gpt2"
local recorded = json.load("spec/models/recorded/examples.json")

describe("the example", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  local function run(example, ...)
    return script.run("examples/" .. example .. ".lua", ...)
  end

  local function check_refused(message, stdout, status, stderr)
    assert.same({ "", 1 }, { stdout, status })
    assert.matches(message, stderr, 1, true)
    assert.not_matches("traceback", stderr)
  end

  -- `line` has pairs of a number and a Lua string.
  local function check_scored(expected, tolerance, line)
    local count = 0
    for score, quoted in line:gsub('\\[\\"]', { ["\\\\"] = "\\092", ['\\"'] = "\\034" }):gmatch('(%S+%d)%%? +(%b"")') do
      count = count + 1
      assert.equal(expected[count].text, loadstring("return " .. quoted)())
      assert.near(expected[count].score, tonumber(score), tolerance)
    end
    assert.equal(#expected, count)
  end

  local function perplexity_of(text, ...)
    shell.write(folder .. "/un été.txt", text)
    return run("perplexity", MODEL, folder .. "/un été.txt", ...)
  end

  it("generate.lua prints the prompt and its continuation, and the rate apart from them", function()
    local stdout, status, stderr = run("generate", MODEL, recorded.prompt, "--max-tokens", "12", "--ignore-eos")
    assert.same({ recorded.prompt .. recorded.greedy .. "\n", 0 }, { stdout, status })
    assert.matches("^12 tokens in float32 on .*, ended by max_tokens; .* [%d.]+ tokens/s\n$", stderr)
  end)

  it("generate.lua answers through a chat template, unless it is told not to", function()
    shell.output(("cp -r %s %s/chatty"):format(MODEL, shell.quote(folder)))
    shell.write(folder .. "/chatty/chat_template.jinja", "The star {{ messages[0].content }}")
    local options = { "--max-tokens", "12", "--ignore-eos" }
    assert.equal(recorded.greedy .. "\n", (run("generate", folder .. "/chatty", "in the north", unpack(options))))
    assert.equal(recorded.prompt .. recorded.greedy .. "\n",
      (run("generate", folder .. "/chatty", recorded.prompt, "--raw", unpack(options))))
  end)

  it("speculative.lua gives the greedy text, whether the guesses are right always, at times or seldom", function()
    local tensors = tycho.load(MODEL .. "/model.safetensors")
    local weight = tensors["transformer.h.1.mlp.c_proj.weight"]
    weight:mul(0.5, { out = weight })
    shell.output(("cp -r %s %s/similar"):format(MODEL, shell.quote(folder)))
    tycho.save(folder .. "/similar/model.safetensors", tensors)
    local passes = {}
    for i, draft in ipairs({ MODEL, folder .. "/similar", "spec/models/fixtures/llama" }) do
      local stdout, status, stderr = run("speculative", MODEL, draft, recorded.prompt, "--tokens", "12")
      assert.same({ recorded.prompt .. recorded.greedy .. "\n", 0 }, { stdout, status })
      passes[i] = tonumber(stderr:match("^12 tokens in (%d+) passes"))
    end
    assert.is_true(passes[1] == 3 and passes[1] < passes[2] and passes[2] < passes[3], table.concat(passes, " "))
  end)

  it("quantization.lua measures and plots each format, and a checkpoint that is quantised already", function()
    local text, saved, picture = folder .. "/text.txt", folder .. "/tiny-saved", folder .. "/formats.svg"
    shell.write(text, recorded.prompt:rep(3, " "))
    tycho.with(require("tycho.models").load(MODEL, { quantize = "int8" }), function(model) model:save(saved) end)
    local stdout, status = run("quantization", MODEL, text, "--svg", picture, "--also", saved)
    local rows, names = {}, {}
    for name, perplexity, divergence, size in stdout:gmatch("\n(%S+) +(%S+) +(%S+) +(%S+)") do
      names[#names + 1], rows[name] = name, { tonumber(perplexity), tonumber(divergence), tonumber(size) }
    end
    assert.same({ { "float32", "int8", "float8", "int4", "saved" }, 0 }, { names, status })
    assert.near(1, rows.float32[1] / run("perplexity", MODEL, text):match("[%d.]+"), 1e-4)
    assert.is_true(rows.float32[2] == 0 and 0 < rows.int8[2] and rows.int8[2] < rows.int4[2])
    assert.near(rows.int8[2], rows.saved[2], rows.int8[2] / 20)
    assert.is_true(rows.int4[3] < rows.int8[3] and rows.int8[3] < rows.float32[3])
    assert.equal(8, select(2, shell.read(picture):gsub("<polyline", "")))
  end)

  it("generate.lua explains itself, and its refusals", function()
    assert.matches("^Usage: generate.lua .*%-%-top%-p", (run("generate", "--help")))
    check_refused("missing argument 'prompt'", run("generate", MODEL))
    check_refused("./missing: there is no such folder", run("generate", "./missing", "a"))
    check_refused("top_p must be from 0 to 1, got 90", run("generate", MODEL, "a", "--top-p", "90"))
  end)

  for _, expected in ipairs(recorded.perplexities) do
    it(("perplexity.lua agrees with transformers in windows of %d"):format(expected.window), function()
      local stdout = perplexity_of(recorded.text, "--window", tostring(expected.window))
      local value, tokens = stdout:match("^perplexity (%S+) over (%d+) tokens\n$")
      assert.near(expected.value, tonumber(value), 1e-4 * expected.value)
      assert.equal(expected.tokens, tonumber(tokens))
    end)
  end

  it("perplexity.lua reads a text that Windows saved, and names what is wrong with others", function()
    local windows = "\239\187\191" .. recorded.text:gsub("\n", "\r\n")
    local value = perplexity_of(windows):match("^perplexity (%S+)")
    assert.near(recorded.perplexities[1].value, tonumber(value), 1e-4 * recorded.perplexities[1].value)
    check_refused("as UTF-16 does", perplexity_of("\255\254a\0b\0"))
    check_refused("UTF-8", perplexity_of("caf\233 noir"))
    check_refused("at least two tokens", perplexity_of(""))
  end)

  it("beam_search.lua finds transformers' beams", function()
    check_scored(recorded.beams, 1e-3, run("beam_search", MODEL, recorded.prompt, "--beams", "3", "--tokens", "8"))
  end)

  it("beam_search.lua refuses bad numbers before it starts", function()
    check_refused("--beams must be an integer", run("beam_search", MODEL, "a", "--beams", "0"))
    check_refused("--tokens must be an integer", run("beam_search", MODEL, "a", "--tokens", "nan"))
    check_refused("must fit in 128", run("beam_search", MODEL, "a", "--tokens", "128"))
  end)

  it("logit_lens.lua shows what each layer of transformers would say", function()
    local stdout = run("logit_lens", MODEL, recorded.prompt)
    local first, second = stdout:match("^layers.0.output(.*)\nlayers.1.output(.*)\n$")
    check_scored(recorded.lens[1], 0.06, first)
    check_scored(recorded.lens[2], 0.06, second)
  end)
end)
