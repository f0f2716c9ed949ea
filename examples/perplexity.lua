-- The perplexity of a text file. Windows overlap by half, so that a token is judged with what came before it.
package.path = arg[0]:gsub("[^/]*$", "", 1) .. "?.lua;" .. package.path

local argparse = require("argparse")
local command = require("support.command")
local models = require("tycho.models")
local tycho = require("tycho")

local parser = argparse("perplexity.lua", "Measures how well a language model predicts a text.")
parser:argument("model", "A folder, or a name on the Hugging Face hub.")
parser:argument("file", "A text in UTF-8. A byte order mark is dropped, and every line ends in one newline.")
parser:option("--window", "Tokens in a pass, up to the model's context.", "1024", tonumber)
parser:option("--dtype", "float32, float16 or bfloat16. The default is the checkpoint's.")

--- The sum of log p over the tokens `first` to `last`, given those from `start` on.
---@param model tycho.Model
---@param ids integer[]
---@param start integer
---@param first integer
---@param last integer
---@return number
local function log_likelihood(model, ids, start, first, last)
  local window, targets = {}, {}
  for i = start, last - 1 do
    window[#window + 1] = ids[i]
  end
  for i = first, last do
    targets[#targets + 1] = (i - start - 1) * model.vocabulary + ids[i]
  end
  local logits = model:forward(window)
  return logits:log_softmax({ out = logits }):reshape(-1):take(targets):sum():item() --[[@as number]]
end

---@param args table
local function main(args)
  assert(args.window >= 2 and args.window % 1 == 0, "--window must be an integer, 2 or more")
  local text, model = command.read_text(args.file), models.load(args.model, { dtype = args.dtype })
  local ids = assert(model.tokenizer, "the model has no tokenizer.json"):encode(text)
  assert(#ids >= 2, args.file .. " must have at least two tokens")
  local window, total, judged = math.min(args.window, model.context), 0, 1
  while judged < #ids do
    local start = judged == 1 and 1 or judged - math.floor(window / 2) + 1
    local last = math.min(start + window, #ids)
    total, judged = total + tycho.scope(log_likelihood, model, ids, start, judged + 1, last), last
  end
  command.write(("perplexity %.6g over %d tokens\n"):format(math.exp(-total / (#ids - 1)), #ids - 1))
end

command.run(main, parser:parse())
