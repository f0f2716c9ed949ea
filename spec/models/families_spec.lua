-- The expected values are from make_families.py.
local folders = require("spec.models.folders")
local measure = require("spec.models.measure")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local agree, part = folders.agree, folders.part

local FAMILIES = { "gemma2", "gemma3", "gemma3_text", "gpt_neox", "mistral", "mixtral", "phi3", "qwen3", "qwen3_moe" }

for _, name in ipairs(FAMILIES) do
  describe("the family " .. name, function()
    after_each(folders.clean_up)

    it("gives transformers' logits, also through a cache", function()
      local model, expected = folders.load(name), folders.expected(name)
      agree(expected.logits, model:forward(expected.ids))
      agree(expected.continued_logits, model:forward(folders.joined(expected.ids, expected.greedy)):slice(0, -4))
      tycho.with(model:new_cache(), function(cache)
        local rows = {}
        for i, range in ipairs({ { 1, 5 }, { 6, 21 }, { 22, 22 }, { 23, 23 }, { 24, 24 } }) do
          rows[i] = model:forward(part(expected.ids, unpack(range)), { cache = cache })
        end
        agree(expected.logits, tycho.concat(rows))
      end)
    end)

    it("gives its greedy ids, alone and beside another prompt", function()
      local model, expected = folders.load(name), folders.expected(name)
      local options = { max_tokens = 24, ignore_eos = true }
      assert.same(expected.greedy, select(2, model:generate(expected.ids, options)))
      assert.same(expected.greedy, select(2, model:generate({ { 3 }, expected.ids }, options))[2])
    end)

    it("has at most 1.5 times transformers' error in bfloat16, and the same bits in a graph", function()
      local model, expected = folders.load(name, {}), folders.expected(name)
      local ratio = measure.l2_error(model:forward(expected.ids), expected.logits) / expected.bfloat16_error:item()
      assert(ratio > 0.05 and ratio <= 1.5, ("it has %g times the error of transformers"):format(ratio))
      measure.check_graph(model, { part(expected.ids, 1, 14), { 3, 4 } })
    end)

    it("shows a hook transformers' attention pattern", function()
      local model, expected, seen = folders.load(name), folders.expected(name), nil
      local hooks = { [("layers.%d.pattern"):format(expected.pattern_layer:item())] = function(x) seen = x end }
      agree(expected.logits, model:forward(expected.ids, { hooks = hooks }))
      agree(expected.pattern, seen:select(0, 0):slice(1, -2))
    end)
  end)
end

describe("a family", function()
  after_each(folders.clean_up)

  for _, name in ipairs({ "gemma3", "gpt_neox", "mixtral", "qwen3_moe" }) do
    it("loads from the tensors as transformers holds them: " .. name, function()
      local expected, folder = folders.expected(name), folders.changed(name, {})
      assert(os.rename(folder .. "/native.safetensors", folder .. "/model.safetensors"))
      agree(expected.logits, folders.load(folder):forward(expected.ids))
    end)
  end

  it("gives no notice of the vision model beside Gemma 3's text model", function()
    local script = ('require("tycho.models").load(%q)'):format(folders.fixture("gemma3"))
    assert.equal("", shell.output("luajit -e " .. shell.quote(script)))
  end)

  it("with LongRoPE chooses the frequencies for each sequence of a batch", function()
    local model, expected = folders.load("phi3"), folders.expected("phi3")
    local logits = model:forward({ expected.ids, folders.joined(expected.ids, expected.greedy) })
    agree(expected.logits, logits:select(0, 0):slice(0, 0, 24))
    agree(expected.continued_logits, logits:select(0, 1):slice(0, -4))
  end)

  it("with experts follows the router's logits as a hook leaves them", function()
    local model, expected = folders.load("mixtral"), folders.expected("mixtral")
    local hooks = { ["layers.*.router"] = function(x) x:slice(-1, 2):fill(-math.huge) end }
    local before = model:forward(expected.ids, { hooks = hooks })
    for name, weight in pairs(model.weights) do
      if name:find("experts%.[23]%.") then
        weight:fill(0 / 0)
      end
    end
    assert.equal(0, measure.max_error(model:forward(expected.ids, { hooks = hooks }), before))
    assert.is_true(measure.max_error(before, expected.logits) > 0.01)
  end)
end)
