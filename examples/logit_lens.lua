-- The logit lens: what the model would say next if it ended after each layer.
package.path = arg[0]:gsub("[^/]*$", "", 1) .. "?.lua;" .. package.path

local argparse = require("argparse")
local command = require("support.command")
local models = require("tycho.models")

local parser = argparse("logit_lens.lua", "Prints each layer's likeliest next tokens, with their probabilities.")
parser:argument("model", "A folder, or a name on the Hugging Face hub.")
parser:argument("prompt", "The text whose next token is sought.")

---@param args table
local function main(args)
  local model = models.load(args.model)
  local function show(hidden, name)
    local chances, ids = model:unembed(hidden:select(0, 0):select(0, -1)):softmax():topk(3)
    local line, listed = ("%-17s"):format(name), chances:table()
    for i, id in ipairs(ids:table()) do
      local quoted = ("%q"):format(model.tokenizer:decode({ id })):gsub("\n", "n")
      line = line .. ("  %5.1f%% %-14s"):format(100 * listed[i], quoted)
    end
    command.write(line:gsub(" +$", ""), "\n")
  end
  model:forward(args.prompt, { hooks = { ["layers.*.output"] = show }, last = true })
end

command.run(main, parser:parse())
