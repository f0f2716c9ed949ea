-- Measures language models beside transformers, and exits with 1 if a target is missed or a row fails.
--
--   scripts/run bench/models.lua [--model FOLDER_OR_NAME] [TEXT]   only the rows with TEXT in their title
--
-- Without a model, transformers writes random checkpoints of the sizes of GPT-2 and SmolLM2-135M.
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local Peers = require("peers")
local cell = require("cell")
local measures = require("models.measures")
local timing = require("timing")
local tycho = require("tycho")

local ROW = "%-52s %9s %13s  %s"

local has_model = arg[1] == "--model"
local given, filter, surplus = has_model and arg[2] or nil, unpack(arg, has_model and 3 or 1)
if surplus or (has_model and not given) or (filter or ""):find("^%-") then
  io.stderr:write("usage: scripts/run bench/models.lua [--model FOLDER_OR_NAME] [TEXT]\n")
  os.exit(2, true)
end

local start = timing.now()
local given_folder = given and require("tycho.hub").resolve(given)
local device = tycho.device()
local gpu = device.kind == "cuda" and "cuda:" .. device.index or nil
local peers = Peers.start(folder .. "/models/peer.py")

---@class bench.Row
---@field title string
---@field model string
---@field device string
---@field measure fun(subject: bench.Subject): bench.Result

---@return bench.Row[]
local function list_rows()
  local rows, models = {}, given and { given } or { "GPT-2", "SmolLM2-135M" }
  local function add(what, model, on, measure)
    local title = ("%s: %s, %s"):format(what, model, on)
    if title:find(filter or "", 1, true) then
      rows[#rows + 1] = { title = title, model = model, device = on, measure = measure }
    end
  end
  add("decode float32, tokens/s", models[1], "cpu", measures.decode)
  for _, model in ipairs(models) do
    add("memory, short prompt, MiB", model, gpu or "cpu", measures.peak(8))
    add("memory, long prompt, MiB", model, gpu or "cpu", measures.peak(2048))
  end
  add("memory, 10,000 tokens, MiB", models[1], gpu or "cpu", measures.growth)
  -- These come last, when the others have brought both sides' libraries into the page cache.
  for _, on in ipairs({ "cpu", gpu }) do
    add("first token, seconds", models[1], on, measures.first_token)
  end
  return rows
end

---@param row bench.Row
---@return bench.Result
local function measure(row)
  assert(given or peers:has("transformers"), "without transformers to write a checkpoint, --model is needed")
  local checkpoint = given_folder or peers:ask("checkpoint " .. row.model)
  return row.measure({ checkpoint = checkpoint, device = row.device, peers = peers, scripts = folder .. "/models" })
end

io.stdout:setvbuf("line")
print(("Tycho %s on %s; %s"):format(tycho.version, device.name, peers.versions ~= "" and peers.versions or "no peer"))
print(ROW:format("", "Tycho", "transformers", "target"))
local rows, all_met = list_rows(), true
for _, row in ipairs(rows) do
  local ran, result = pcall(measure, row)
  if ran then
    local verdict = (result.met and "" or "MISSED: ") .. result.verdict
    print(ROW:format(row.title, cell(result.tycho), cell(result.transformers), verdict))
  else
    print(ROW:format(row.title, "-", "-", "FAILED: " .. tostring(result)))
  end
  all_met = all_met and ran and result.met
end
peers:stop()
print(("%d rows in %.0f seconds"):format(#rows, (timing.now() - start) / 1e6))
os.exit(all_met and #rows > 0 and 0 or 1, true)
