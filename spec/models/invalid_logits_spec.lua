local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local tycho = require("tycho")

local NAN, part = 0 / 0, folders.part

local SAMPLINGS = { {}, { temperature = 1 }, { top_k = 5 }, { top_p = 0.9 } }

local function options_with(sampling, options)
  for key, value in pairs(sampling) do
    options[key] = value
  end
  options.max_tokens, options.ignore_eos, options.seed = options.max_tokens or 8, true, 1
  return options
end

-- Hooks that call `change(logits)` at that step alone.
local function at_step(step, change)
  local steps = 0
  return {
    logits = function(x)
      steps = steps + 1
      if steps == step then
        change(x)
      end
    end,
  }
end

-- GPT-2, whose logits become NaN from that position on.
local function broken_from(position)
  local model = folders.load("gpt2")
  model.weights["transformer.wpe.weight"]:slice(0, position):fill(NAN)
  return model
end

describe("generate, with logits from which no token can be drawn,", function()
  after_each(folders.clean_up)

  it("names the step at which they turn NaN, after delivering the tokens before it", function()
    local model = broken_from(5)
    for _, sampling in ipairs(SAMPLINGS) do
      for step, prompt in pairs({ [1] = { 1, 2, 3, 4, 5, 6 }, [2] = { 1, 2, 3, 4, 5 }, [5] = { 1, 2 } }) do
        local delivered = 0
        local options = options_with(sampling, { on_token = function() delivered = delivered + 1 end })
        local text = ("generate: at step %d the logits hold NaN"):format(step)
        assert.not_matches("float16", expect.refused("argument", text, model.generate, model, prompt, options))
        assert.equal(step - 1, delivered)
      end
    end
  end)

  it("names the prompt and the cause", function()
    local model = folders.load("llama")
    for cause, change in pairs({
      ["hold NaN"] = function(row) row:select(-1, 299):fill(NAN) end,
      ["hold +infinity"] = function(row) row:slice(-1, 7, 9):fill(math.huge) end,
      ["are all masked"] = function(row) row:fill(-math.huge) end,
    }) do
      expect.sweep({ sampling = SAMPLINGS, step = { 1, 3 } }, function(case)
        local hooks = at_step(case.step, function(x) change(x:select(0, 1)) end)
        expect.refused("argument", ("at step %d the logits of prompt 2 %s"):format(case.step, cause),
          model.generate, model, { { 1 }, { 2, 3 }, { 4 } }, options_with(case.sampling, { hooks = hooks }))
      end)
    end
  end)

  it("suggests another dtype when float16 overflows", function()
    local folder = folders.changed("llama", {
      tensors = function(tensors)
        tensors["model.layers.0.post_attention_layernorm.weight"]:fill(1000)
      end,
    })
    local model = folders.load(folder, { dtype = "float16" })
    expect.refused("argument", 'dtype = "bfloat16" or "float32"', model.generate, model, { 1, 2, 3 })
    local _, ids = folders.load(folder, { dtype = "bfloat16" }):generate({ 1, 2, 3 }, options_with({}, {}))
    assert.equal(8, #ids)
  end)

  it("lets a hook force a token with one +infinity, or by masking the others in a strided array", function()
    local model = folders.load("llama")
    local function masked()
      local logits = tycho.full({ 300, 1, 2 }, -math.huge)
      logits:select(0, 9):fill(0)
      return logits:permute({ 2, 1, 0 })
    end
    for _, sampling in ipairs(SAMPLINGS) do
      for _, hook in ipairs({ function(x) x:select(-1, 9):fill(math.huge) end, masked }) do
        local options = options_with(sampling, { max_tokens = 2, hooks = { logits = hook } })
        assert.same({ { 9, 9 }, { 9, 9 } }, (select(2, model:generate({ { 1 }, { 2 } }, options))))
      end
    end
  end)

  it("does not mind them in a reply that has ended, or in a step that ran ahead", function()
    local expected = folders.expected("gpt2")
    local model, short = broken_from(#expected.ids + 1), part(expected.ids, 1, 2)
    local _, ids = model:generate({ expected.ids, short }, options_with({}, {
      on_token = function(_, id, prompt) return prompt == 2 or id ~= expected.greedy[2] end,
    }))
    assert.same({ part(expected.greedy, 1, 2), 8 }, { ids[1], #ids[2] })
    model.eos = { expected.greedy[2] }
    assert.same(ids[1], (select(2, model:generate(expected.ids, { cache = model:new_cache() }))))
  end)

  it("leaves a cache with the lengths that it had", function()
    local model = broken_from(5)
    local cache = model:new_cache()
    local before = model:forward({ 1, 2 }, { cache = cache, last = true })
    expect.refused("argument", "at step 4", model.generate, model, { 3 }, options_with({}, { cache = cache }))
    assert.same({ 2 }, cache.lengths)
    folders.agree(before, model:forward({ 2 }, { cache = cache:truncate(1), last = true }))
  end)
end)
