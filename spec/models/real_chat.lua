-- A real conversation against what record_conversation.py recorded from transformers, for `scripts/test --models`.
-- TYCHO_TEST_CHAT_MODEL may name a folder with the model, in place of the Hugging Face cache.
local json = require("dkjson")
local measure = require("spec.models.measure")
local shell = require("spec.support.shell")

local recorded = json.decode(shell.read("spec/models/recorded/conversation.json"))
local folder = os.getenv("TYCHO_TEST_CHAT_MODEL")

describe("the real " .. recorded.name, function()
  it("holds transformers' conversation", function()
    local options = { revision = not folder and recorded.revision or nil, dtype = "float32" }
    measure.with_model(folder or recorded.name, options, function(model)
      local messages = {}
      for _, turn in ipairs(recorded.turns) do
        messages[#messages + 1] = { role = "user", content = turn.question }
        local text, ids = model:chat(messages, turn.options)
        assert.same({ turn.text, turn.ids }, { text, ids })
        messages[#messages + 1] = { role = "assistant", content = text }
      end
    end)
  end)
end)
