-- Times `model:score` on multiple-choice items beside transformers, and exits with 1 if it is not 3 times as fast.
--
--   scripts/run bench/score.lua [--no-peers] [--items COUNT] [--shape NAME] [--seed NUMBER]
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local argparse = require("argparse")
local judge = require("judge")
local random_model = require("decode.random_model")
local shell = require("shell")
local timing = require("timing")
local tycho = require("tycho")

local TARGET = { against = "transformers", faster = 3 }
local CHOICES, SAMPLES = 4, 3

local parser = argparse("score.lua", "Times model:score on a model with random weights, beside transformers.")
parser:flag("--no-peers", "Without transformers.")
parser:option("--items", "How many prompts.", "1000", tonumber)
parser:option("--shape", "A folder of bench/shapes.", "Llama-3.2-1B")
parser:option("--seed", "Draws the lengths and the ids.", "1", tonumber)
local options = parser:parse()
local shape = folder .. "/shapes/" .. options.shape

--- Its length is uniform on a logarithmic scale.
---@param shortest integer
---@param longest integer
---@param vocabulary integer
---@return integer[]
local function random_ids(shortest, longest, vocabulary)
  local ids = {}
  for i = 1, shortest * ((longest + 1) / shortest) ^ math.random() do
    ids[i] = math.random(vocabulary) - 1
  end
  return ids
end

--- Lists of pairs, in which each prompt is repeated for its choices.
---@param vocabulary integer
---@return integer[][] prompts
---@return integer[][] continuations
local function draw_items(vocabulary)
  local prompts, continuations = {}, {}
  math.randomseed(options.seed)
  for _ = 1, options.items do
    local prompt = random_ids(20, 400, vocabulary)
    for _ = 1, CHOICES do
      prompts[#prompts + 1], continuations[#continuations + 1] = prompt, random_ids(1, 20, vocabulary)
    end
  end
  return prompts, continuations
end

-- The peer imports its libraries meanwhile, and touches the device only once its input has ended.
local result_path = os.tmpname()
local command = ("python3 %s %s %s >%s"):format(shell.quoted(folder .. "/score.py"), shell.quoted(shape),
  tostring(tycho.device()), shell.quoted(result_path))
local peer = not options.no_peers and assert(io.popen(command, "w"))

local model = random_model(shape)
local prompts, continuations = draw_items(model.vocabulary)
local times, before = {}, tycho.memory.stats().in_use
for i = 0, SAMPLES do -- the first warms up
  times[math.max(i, 1)] = select(2, timing.loop(1, function()
    assert(math.abs(model:score(prompts, continuations)[1]) < math.huge, "the scores are not finite")
  end)) / 1e6
end
local seconds, peak = { tycho = timing.median(times) }, (tycho.memory.stats().peak - before) / 2 ^ 20
io.stdout:setvbuf("line")
print(("%d items with %d choices, %s on %s"):format(options.items, CHOICES, options.shape, tycho.device().name))
print(("Tycho: %.3f s, with a peak of %.0f MiB above the weights"):format(seconds.tycho, peak))
model:free()
tycho.memory.trim()

if peer then
  for i, prompt in ipairs(prompts) do
    peer:write(table.concat(prompt, " "), ";", table.concat(continuations[i], " "), "\n")
  end
  peer:close()
  seconds.transformers = tonumber(io.lines(result_path)() or "")
  print(seconds.transformers and ("transformers: %.3f s"):format(seconds.transformers) or "transformers failed")
end
os.remove(result_path)
local met, verdict = judge(TARGET, seconds)
print((met and "" or "MISSED: ") .. verdict)
os.exit(met and 0 or 1, true)
