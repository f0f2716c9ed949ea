-- llama.cpp as a peer, through the programs that it has for timing.
local json = require("tycho.json")
local shell = require("shell")
local timing = require("timing")

local llama_cpp = {}

---@param program string
---@return boolean
function llama_cpp.has(program)
  return shell.output("command -v " .. program) ~= ""
end

--- Runs a program on a GGUF file, and gives what `read` finds in its output.
---@param program string
---@param path string
---@param flags string
---@param read fun(output: string): number?
---@return number
local function run(program, path, flags, read)
  local command = ("%s -m %s %s"):format(program, shell.quoted(path), flags)
  local ran, figure = pcall(read, shell.output(command .. " 2> /dev/null"))
  return assert(ran and figure or nil, command .. " failed")
end

--- The median tokens/s of llama-bench's samples. If the flags ask for several settings, the best one counts.
---@param path string
---@param flags string
---@return number
function llama_cpp.rate(path, flags)
  return run("llama-bench", path, "-r 3 -o json " .. flags, function(output)
    local rates = {}
    for i, test in ipairs(json.decode(output)) do
      rates[i] = timing.median(test.samples_ts)
    end
    return math.max(unpack(rates))
  end)
end

--- The generated tokens/s of a batch, in a time that includes its prefill.
---@param path string
---@param work bench.Workload
---@return number
function llama_cpp.batch_rate(path, work)
  local flags = ("-ngl 999 -fa on -c %d -npp %d -ntg %d -npl %d,%d --output-format jsonl"):format(
    work.batch * (work.prompt + work.tokens), work.prompt, work.tokens, work.batch, work.batch)
  return run("llama-batched-bench", path, flags, function(output)
    return work.batch * work.tokens / tonumber(output:match('.*"t": ([%d.]+)')) -- the first run warms up
  end)
end

--- A command that prints a line with "avg_ts" as soon as it has the logits of a short prompt.
---@param path string
---@param prompt integer its length
---@return string
function llama_cpp.first_token_command(path, prompt)
  local form = "llama-bench -m %s -fa on -p %d -n 0 -r 1 --no-warmup -o jsonl 2> /dev/null"
  return form:format(shell.quoted(path), prompt)
end

return llama_cpp
