-- Beam search. Each beam is a row of the cache, so choosing the survivors is one `reorder`.
package.path = arg[0]:gsub("[^/]*$", "", 1) .. "?.lua;" .. package.path

local argparse = require("argparse")
local command = require("support.command")
local models = require("tycho.models")
local tycho = require("tycho")

local parser = argparse("beam_search.lua", "Prints the likeliest continuations, with their log probabilities.")
parser:argument("model", "A folder, or a name on the Hugging Face hub.")
parser:argument("prompt", "The text to continue.")
parser:option("--beams", "How many continuations to follow.", "4", tonumber)
parser:option("--tokens", "How many tokens to add. One that ends a text counts like any other.", "20", tonumber)

---@alias Beam { ids: integer[], score: number }

--- The `width` best ways to add one token to the beams, and the rows that those come from.
---@param beams Beam[]
---@param logits tycho.DeviceArray {beams, vocabulary}
---@param width integer
---@return Beam[] beams
---@return integer[] rows
local function extend(beams, logits, width)
  local scores, vocabulary = {}, logits:dim(1)
  for i, beam in ipairs(beams) do
    scores[i] = { beam.score }
  end
  local best, places = (logits:log_softmax() + tycho.array(scores)):reshape(-1):topk(width)
  local longer, rows, totals = {}, {}, best:table()
  for i, place in ipairs(places:table()) do
    rows[i] = math.floor(place / vocabulary)
    longer[i] = { ids = { unpack(beams[rows[i] + 1].ids) }, score = totals[i] }
    table.insert(longer[i].ids, place % vocabulary)
  end
  return longer, rows
end

---@param args table
local function main(args)
  assert(args.beams >= 1 and args.beams % 1 == 0, "--beams must be an integer, 1 or more")
  assert(args.tokens >= 1 and args.tokens % 1 == 0, "--tokens must be an integer, 1 or more")
  local model = models.load(args.model)
  assert(model.tokenizer, "the model has no tokenizer.json")
  local cache, inputs, beams = model:new_cache(), { args.prompt }, { { ids = {}, score = 0 } }
  for step = 1, args.tokens do
    tycho.scope(function()
      local rows
      beams, rows = extend(beams, model:forward(inputs, { cache = cache, last = true }), args.beams)
      cache:reorder(rows)
    end)
    local length = cache.lengths[1] + args.tokens - step + 1
    assert(length <= model.context, ("the prompt and --tokens must fit in %d"):format(model.context))
    assert(beams[1].score > -math.huge, ("at step %d the logits are not finite"):format(step))
    for i, beam in ipairs(beams) do
      inputs[i] = { beam.ids[step] }
    end
  end
  for _, beam in ipairs(beams) do
    command.write(("%8.3f  %q"):format(beam.score, model.tokenizer:decode(beam.ids)):gsub("\n", "n"), "\n")
  end
end

command.run(main, parser:parse())
