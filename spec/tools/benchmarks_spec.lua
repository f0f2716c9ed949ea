-- The benchmarks need a GPU or a peer. These are the parts of them that lean on Tycho's internals.
local random_model = require("bench.decode.random_model")
local shell = require("spec.support.shell")

describe("the decoding benchmark", function()
  local folder
  shell.folder_for_each(function(path)
    folder = path
  end)

  for _, family in ipairs({ "gpt2", "llama" }) do
    it("draws the weights of " .. family .. " from a config alone", function()
      shell.write(folder .. "/config.json", shell.read(("spec/models/fixtures/%s/config.json"):format(family)))
      local model = random_model(folder)
      local _, ids = model:generate({ 1, 2 }, { max_tokens = 3, ignore_eos = true })
      assert.equal(3, #ids)
      model:free()
    end)
  end
end)
