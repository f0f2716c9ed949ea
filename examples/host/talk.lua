-- Loads a model and streams its reply while the host's frames go on. MODEL and QUESTION may be set in the environment.
local models = require("tycho.models")

local QUESTION = os.getenv("QUESTION") or "Why does iron rust?"

local loading = models.load_async(os.getenv("MODEL") or "HuggingFaceTB/SmolLM2-135M-Instruct")
local scheduler, request

return function(buffer)
  local model = loading:poll()
  if not model then
    return true
  end
  scheduler = scheduler or model:scheduler({ max_sequences = 1 })
  request = request or scheduler:submit({ { role = "user", content = QUESTION } }, { max_tokens = 40, temperature = 0 })
  scheduler:poll()
  local text = request:read()
  if text ~= "" then
    print(("says %q"):format(text))
  end
  buffer:fill(#request.ids) -- so the host shows how many tokens there are
  return not request.done
end
