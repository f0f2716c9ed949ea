-- Times the prefill and decoding of GGUF files on the CPU, and exits with 1 if a must is missed.
--
--   scripts/run bench/cpu_model.lua [MODEL.gguf...]
--
-- Without a file it writes random weights of SmolLM2-135M's shape in several types. The peer is llama.cpp on the same
-- file, if `llama-bench` is on the PATH.
-- Both sides get OPENBLAS_NUM_THREADS threads, or one for each core.
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local llama_cpp = require("llama_cpp")
local models = require("tycho.models")
local random_gguf = require("gguf.random")
local rate_of = require("decode.rates")
local shell = require("shell")
local tycho = require("tycho")

local SHAPE = folder .. "/shapes/SmolLM2-135M"
local TYPES = { "BF16", "Q8_0", "Q4_0", "Q4_K_M" }
local MUST, AIM = 0.9, 1.2
local LINE = "%-44s %8s %10s %7s %6s %6s  %s"
local ROWS = {
  { title = "prefill of 512", work = { batch = 1, cached = 0, prompt = 512, tokens = 0 }, flags = "-p 512 -n 0" },
  { title = "decoding 128", work = { batch = 1, cached = 0, prompt = 1, tokens = 128 }, flags = "-p 0 -n 128" },
}

local THREADS = assert(tonumber(os.getenv("OPENBLAS_NUM_THREADS") or shell.output("nproc")))
local HAS_PEER = llama_cpp.has("llama-bench")

--- The two sides take turns, row by row.
---@param path string
---@param name string
---@return boolean met
local function run_rows(path, name)
  local model, met = models.load(path, { device = "cpu", quiet = true, tokenizer = false }), true
  print(LINE:format(name .. ", tokens/s", "Tycho", "llama.cpp", "ratio", "must", "aim", "result"))
  for _, row in ipairs(ROWS) do
    local own = rate_of(model, row.work).tokens
    local theirs = HAS_PEER and llama_cpp.rate(path, ("-t %d -ngl 0 -dev none %s"):format(THREADS, row.flags))
    local ratio = theirs and own / theirs
    local result = not ratio and "not judged" or ratio < MUST and "MISSED" or ratio < AIM and "met" or "aim met"
    print(LINE:format(row.title, ("%.0f"):format(own), theirs and ("%.0f"):format(theirs) or "-",
      ratio and ("%.2fx"):format(ratio) or "-", MUST .. "x", AIM .. "x", result))
    met = met and result ~= "MISSED"
  end
  model:free()
  return met
end

---@param temporary string
---@return boolean met
local function run_files(temporary)
  local met = true
  print(("Tycho %s on %s, of which it uses %d"):format(tycho.version, tycho.device().name, THREADS))
  for _, path in ipairs(arg) do
    met = run_rows(path, path:match("[^/]*$")) and met
  end
  for _, name in ipairs(arg[1] and {} or TYPES) do
    random_gguf(SHAPE, name, temporary)
    met = run_rows(temporary, name) and met
  end
  return met
end

if (arg[1] or ""):find("^%-") then
  io.stderr:write("usage: scripts/run bench/cpu_model.lua [MODEL.gguf...]\n")
  os.exit(2, true)
end
io.stdout:setvbuf("line")
if not HAS_PEER then
  print("llama-bench is not on the PATH, so Tycho runs alone.")
end
local reserved, cpu = os.tmpname(), tycho.device("cpu")
local temporary = reserved .. ".gguf"
local ran, met = pcall(cpu.use, cpu, run_files, temporary)
os.remove(temporary)
os.remove(reserved)
if not ran then
  io.stderr:write(tostring(met), "\n")
end
os.exit(ran and met and 0 or 1, true)
