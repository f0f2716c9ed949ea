-- Times the prefill and decoding of SmolLM2-135M in bfloat16 on the CPU, and exits with 1 if a must is missed.
--
--   scripts/run bench/cpu_model.lua [MODEL.gguf]
--
-- The peer is llama.cpp, if `llama-bench` is on the PATH. Without a file it gets random weights.
-- Both sides get OPENBLAS_NUM_THREADS threads, or one for each core.
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local llama_cpp = require("llama_cpp")
local random_gguf = require("gguf.random")
local random_model = require("decode.random_model")
local rate_of = require("decode.rates")
local shell = require("shell")
local tycho = require("tycho")

local SHAPE = folder .. "/shapes/SmolLM2-135M"
local MUST, AIM = 0.9, 1.2
local LINE = "%-24s %8s %10s %7s %6s %6s  %s"
local ROWS = {
  { title = "prefill of 512", work = { batch = 1, cached = 0, prompt = 512, tokens = 0 }, flags = "-p 512 -n 0" },
  { title = "decoding 128", work = { batch = 1, cached = 0, prompt = 1, tokens = 128 }, flags = "-p 0 -n 128" },
}

--- The two sides take turns, row by row.
---@param path string? nil without a peer
---@return boolean met
local function run_rows(path)
  local threads = assert(tonumber(os.getenv("OPENBLAS_NUM_THREADS") or shell.output("nproc")))
  local model, met = random_model(SHAPE), true
  print(("Tycho %s on %s, of which it uses %d"):format(tycho.version, tycho.device().name, threads))
  print(LINE:format("SmolLM2-135M, tokens/s", "Tycho", "llama.cpp", "ratio", "must", "aim", "result"))
  for _, row in ipairs(ROWS) do
    local own = rate_of(model, row.work).tokens
    local theirs = path and llama_cpp.rate(path, ("-t %d -ngl 0 %s"):format(threads, row.flags))
    local ratio = theirs and own / theirs
    local result = not ratio and "not judged" or ratio < MUST and "MISSED" or ratio < AIM and "met" or "aim met"
    print(LINE:format(row.title, ("%.0f"):format(own), theirs and ("%.0f"):format(theirs) or "-",
      ratio and ("%.2fx"):format(ratio) or "-", MUST .. "x", AIM .. "x", result))
    met = met and result ~= "MISSED"
  end
  model:free()
  return met
end

if #arg > 1 or (arg[1] or ""):find("^%-") then
  io.stderr:write("usage: scripts/run bench/cpu_model.lua [MODEL.gguf]\n")
  os.exit(2, true)
end
io.stdout:setvbuf("line")
local has_peer = llama_cpp.has("llama-bench")
if not has_peer then
  print("llama-bench is not on the PATH, so Tycho runs alone.")
end
local temporary = has_peer and not arg[1] and os.tmpname() or nil
local ran, met = pcall(function()
  if temporary then
    random_gguf(SHAPE, "BF16", temporary)
  end
  return tycho.device("cpu"):use(run_rows, temporary or has_peer and arg[1] or nil)
end)
if temporary then
  os.remove(temporary)
end
if not ran then
  io.stderr:write(tostring(met), "\n")
end
os.exit(ran and met and 0 or 1, true)
