-- Real weights against what record_real.py recorded from transformers. `scripts/test --models` runs this, and
-- downloads the weights unless the Hugging Face cache has them.
local measure = require("spec.models.measure")
local tycho = require("tycho")

for _, short_name in ipairs({ "gpt2", "smollm2", "pythia" }) do
  describe("the real " .. short_name, function()
    local function with_recording(fn)
      local path = ("spec/models/recorded/%s.safetensors"):format(short_name)
      local recorded, metadata = tycho.load(path, { metadata = true })
      measure.with_model(metadata.name, { revision = metadata.revision, dtype = "float32" }, function(model)
        fn(model, recorded, metadata)
      end)
    end

    local function check_logits(what, logits, recorded, n)
      local columns, top = logits:take(recorded.columns, { axis = 1 }), logits:topk(recorded["top." .. n]:dim(1))
      local actual = tycho.concat({ columns, top }, { axis = 1 })
      local expected = tycho.concat({ recorded["logits." .. n], recorded["top." .. n] }, { axis = 1 })
      measure.within(measure.FLOAT32_LIMIT, ("%s, prompt %d %s"):format(short_name, n, what),
        measure.max_error(actual, expected))
    end

    it("gives transformers' logits, singly and in a batch", function()
      with_recording(function(model, recorded)
        local prompts = measure.lists(recorded, "ids")
        local batch = model:forward(prompts)
        for n, ids in ipairs(prompts) do
          check_logits("alone", model:forward(ids), recorded, n)
          check_logits("in a batch", batch:select(0, n - 1):slice(0, 0, #ids), recorded, n)
        end
      end)
    end)

    it("gives transformers' greedy ids, singly and in a batch", function()
      with_recording(measure.check_greedy)
    end)

    it("goes from text to transformers' text", function()
      with_recording(function(model, recorded, metadata)
        for n, ids in ipairs(measure.lists(recorded, "ids")) do
          assert.same(ids, model.tokenizer:encode(metadata["prompt." .. n]))
        end
        local options = { max_tokens = recorded["greedy.1"].size, temperature = 0, ignore_eos = true }
        assert.equal(metadata["text.1"], (model:generate(metadata["prompt.1"], options)))
      end)
    end)
  end)
end
