-- Speculative decoding. A small model guesses a few tokens, and the large one checks them all in one pass. The text is
-- what the large model gives by greedy decoding.
package.path = arg[0]:gsub("[^/]*$", "", 1) .. "?.lua;" .. package.path

local argparse = require("argparse")
local command = require("support.command")
local models = require("tycho.models")
local tycho = require("tycho")

local parser = argparse("speculative.lua", "Continues a prompt greedily, with the guesses of a smaller model.")
parser:argument("model", "A folder, or a name on the Hugging Face hub, such as openai-community/gpt2.")
parser:argument("draft", "A smaller model with the same tokenizer, such as distilbert/distilgpt2.")
parser:argument("prompt", "The text to continue.")
parser:option("--guesses", "How many tokens the smaller model guesses at a time.", "4", tonumber)
parser:option("--tokens", "How many tokens to add. One that ends a text counts like any other.", "64", tonumber)

--- Runs the ids that the cache lacks, and gives the likeliest token after each of the last `count`.
---@param model tycho.Model
---@param cache tycho.Cache
---@param ids integer[]
---@param count integer
---@return integer[]
local function predict(model, cache, ids, count)
  local new = {}
  for i = cache.lengths[1] + 1, #ids do
    new[#new + 1] = ids[i]
  end
  return tycho.scope(function()
    return model:forward(new, { cache = cache }):slice(0, -count):argmax(-1):table()
  end)
end

---@param args table
local function main(args)
  assert(args.guesses >= 1 and args.guesses % 1 == 0, "--guesses must be an integer, 1 or more")
  assert(args.tokens >= 1 and args.tokens % 1 == 0, "--tokens must be an integer, 1 or more")
  local model, draft = models.load(args.model), models.load(args.draft, { tokenizer = false })
  assert(model.tokenizer, "the model has no tokenizer.json")
  assert(model.vocabulary == draft.vocabulary, "the two models must have the same vocabulary")
  local ids, cache, draft_cache = model.tokenizer:encode(args.prompt), model:new_cache(), draft:new_cache()
  local length, context, passes = #ids + args.tokens, math.min(model.context, draft.context), 0
  assert(length <= context, ("the prompt and --tokens must fit in %d"):format(context))
  local before = model.tokenizer:decode(ids)

  while #ids < length do
    local certain, guesses = #ids, math.min(args.guesses, length - #ids - 1)
    for _ = 1, guesses do
      ids[#ids + 1] = predict(draft, draft_cache, ids, 1)[1]
    end
    local choices, right = predict(model, cache, ids, guesses + 1), 0
    while right < guesses and ids[certain + right + 1] == choices[right + 1] do
      right = right + 1
    end
    -- The model's own choice follows the right guesses. The wrong ones leave the list and both caches.
    for i = 1, guesses + 1 do
      ids[certain + i] = i <= right + 1 and choices[i] or nil
    end
    cache:truncate(#ids - 1)
    draft_cache:truncate(#ids - 1)
    passes = passes + 1
  end
  command.write(args.prompt, model.tokenizer:decode(ids):sub(#before + 1), "\n")
  io.stderr:write(("%d tokens in %d passes of the large model\n"):format(args.tokens, passes))
end

command.run(main, parser:parse())
