-- Times the prefill and decoding of SmolLM2-135M in bfloat16 on the CPU, and exits with 1 if a must is missed.
--
--   scripts/run bench/cpu_model.lua [MODEL.gguf]
--
-- The peer is llama.cpp, if `llama-bench` is on the PATH. Without a file it gets random weights.
-- Both sides get OPENBLAS_NUM_THREADS threads, or one for each core.
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local json = require("tycho.json")
local random_gguf = require("gguf.random")
local random_model = require("decode.random_model")
local rate_of = require("decode.rates")
local shell = require("shell")
local timing = require("timing")
local tycho = require("tycho")

local SHAPE = folder .. "/shapes/SmolLM2-135M"
local MUST, AIM = 0.9, 1.2
local LINE = "%-24s %8s %10s %7s %6s %6s  %s"
local ROWS = {
  { title = "prefill of 512", work = { batch = 1, cached = 0, prompt = 512, tokens = 0 }, flags = "-p 512 -n 0" },
  { title = "decoding 128", work = { batch = 1, cached = 0, prompt = 1, tokens = 128 }, flags = "-p 0 -n 128" },
}

---@param command string
---@return string
local function output_of(command)
  local pipe = assert(io.popen(command))
  local text = pipe:read("*a")
  pipe:close()
  return text
end

--- The median of llama-bench's samples, in tokens/s.
---@param path string
---@param threads integer
---@param flags string
---@return number
local function peer_rate(path, threads, flags)
  local command = ("llama-bench -m %s -t %d -ngl 0 -r 3 -o json %s"):format(shell.quoted(path), threads, flags)
  local ran, samples = pcall(function()
    return json.decode(output_of(command))[1].samples_ts
  end)
  assert(ran and samples, command .. " failed")
  return (assert(timing.median(samples)))
end

--- The two sides take turns, row by row.
---@param path string? nil without a peer
---@return boolean met
local function run_rows(path)
  local threads = assert(tonumber(os.getenv("OPENBLAS_NUM_THREADS") or output_of("nproc")))
  local model, met = random_model(SHAPE), true
  print(("Tycho %s on %s, of which it uses %d"):format(tycho.version, tycho.device().name, threads))
  print(LINE:format("SmolLM2-135M, tokens/s", "Tycho", "llama.cpp", "ratio", "must", "aim", "result"))
  for _, row in ipairs(ROWS) do
    local own, theirs = rate_of(model, row.work).tokens, path and peer_rate(path, threads, row.flags)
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
local has_peer = output_of("command -v llama-bench") ~= ""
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
