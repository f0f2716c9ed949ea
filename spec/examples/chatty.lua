-- A tiny model with a chat template and a long context, in a folder. Returns its path, and the model.
local models = require("tycho.models")
local shell = require("spec.support.shell")

return function(folder)
  local path = folder .. "/model"
  shell.output(("cp -r spec/models/fixtures/llama %s"):format(shell.quote(path)))
  shell.write(path .. "/chat_template.jinja", "{% for message in messages %}{{ message.content }} {% endfor %}")
  local config = shell.read(path .. "/config.json")
  shell.write(path .. "/config.json", (config:gsub('("max_position_embeddings": )%d+', "%132768")))
  return path, models.load(path)
end
