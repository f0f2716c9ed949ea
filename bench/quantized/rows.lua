-- What quantized.lua measures, and its targets. Rows on the same file are neighbours, so that it is loaded once.
local llama_cpp = require("llama_cpp")
local models = require("tycho.models")
local random_model = require("decode.random_model")
local rate_of = require("decode.rates")
local shell = require("shell")
local timing = require("timing")
local tycho = require("tycho")

---@alias bench.QuantizedMeasure fun(subject: bench.QuantizedSubject): number, number? Tycho's figure, and the other's

---@class bench.QuantizedRow
---@field title string
---@field shape string a folder of bench/shapes
---@field mix? string the types of its GGUF file
---@field measure bench.QuantizedMeasure
---@field unit "tokens/s"|"s"|"MiB"
---@field against? string default: llama.cpp
---@field must? number how many times better than the other side Tycho is to be
---@field aim? number
---@field least? number tokens/s, whatever the other side does

local LARGE, SMALL, MIB = "Llama-3.1-8B", "Llama-3.2-1B", 2 ^ 20
local SENTENCE, SENTENCE_TOKENS = "The quickest way to find out what a model does is to", 16

-- Tycho's rates include the prompt and the choice of each token, and those of llama-bench include neither.
local DECODE = { batch = 1, cached = 0, prompt = 1, tokens = 256 }
local BATCH = { batch = 16, cached = 0, prompt = 32, tokens = 128 }
local PREFILL = { batch = 1, cached = 0, prompt = 2048, tokens = 0 }

---@param work bench.Workload
---@param flags string for llama-bench
---@return bench.QuantizedMeasure
local function rate(work, flags)
  return function(subject)
    local own = rate_of(subject:model(), work).tokens
    return own, subject:has_peer("llama-bench") and llama_cpp.rate(subject:file(), "-fa on " .. flags) or nil
  end
end

local decode = rate(DECODE, "-p 0 -n " .. DECODE.tokens)
local prefill = rate(PREFILL, "-n 0 -ub 512,2048 -p " .. PREFILL.prompt)

---@type bench.QuantizedMeasure
local function batch(subject)
  local own = rate_of(subject:model(), BATCH).tokens
  return own, subject:has_peer("llama-batched-bench") and llama_cpp.batch_rate(subject:file(), BATCH) or nil
end

---@type bench.QuantizedMeasure
local function float8_prefill(subject)
  local function with(quantize)
    return tycho.with(random_model(subject.shape, "bfloat16", quantize), function(model)
      return rate_of(model, PREFILL).tokens
    end)
  end
  return with({ format = "float8", activations = "float8" }), with(nil)
end

--- The most that the pool holds from before the load until a short reply has ended, without the cache.
---@type bench.QuantizedMeasure
local function peak_memory(subject)
  local file = assert(io.open(subject:file()))
  local size = assert(file:seek("end"))
  file:close()
  subject:unload()
  local function held()
    local stats = tycho.memory.stats()
    return math.max(stats.peak, stats.in_use + stats.cached)
  end
  local loading
  local function architecture(checkpoint) -- it ends before `load` trims the pool
    local network = models.architectures[checkpoint.config.model_type](checkpoint)
    loading = held()
    return network
  end
  local peak = tycho.with(models.load(subject:file(), { architecture = architecture }), function(model)
    return tycho.with(model:new_cache({ capacity = 256 }), function(cache)
      model:generate(SENTENCE, { max_tokens = 8, ignore_eos = true, cache = cache })
      return math.max(loading, held() - cache.nbytes)
    end)
  end)
  return peak / MIB, size / MIB
end

--- The seconds from starting a command until it prints a line with that pattern.
---@param command string
---@param pattern string
---@return number
local function time_until(command, pattern)
  local start = timing.now()
  local process = assert(io.popen(command))
  local line
  repeat
    line = process:read()
  until not line or line:find(pattern)
  local stop = timing.now()
  process:close()
  assert(line, command .. " failed")
  return (stop - start) / 1e6
end

--- A new process loads the file, which is in the page cache, and gives one token.
---@param is_cold boolean it finds no kernels in the cache
---@return bench.QuantizedMeasure
local function first_token(is_cold)
  return function(subject)
    local words = { subject.bench .. "/models/first_token.lua", subject:file(), tostring(tycho.device()), SENTENCE }
    for i, word in ipairs(words) do
      words[i] = shell.quoted(word)
    end
    local command = "luajit " .. table.concat(words, " ")
    if is_cold then
      command = ('cache=$(mktemp -d) && TYCHO_CACHE_DIR=$cache %s; rm -r "$cache"'):format(command)
    else
      subject:model():generate(SENTENCE, { max_tokens = 1, ignore_eos = true }) -- compiles what it needs
    end
    local own, theirs = time_until(command, "^token"), llama_cpp.first_token_command(subject:file(), SENTENCE_TOKENS)
    return own, subject:has_peer("llama-bench") and time_until(theirs, "avg_ts") or nil
  end
end

---@type bench.QuantizedRow[]
local rows = {}

---@param shape string
---@param mix string?
---@param what string
---@param row table the measure and the targets
local function add(shape, mix, what, row)
  row.title = ("%s, %s%s"):format(shape, mix and mix .. ", " or "", what)
  row.shape, row.mix, row.unit = shape, mix, row.unit or "tokens/s"
  rows[#rows + 1] = row
end

add(LARGE, "Q4_K_M", "memory",
  { measure = peak_memory, unit = "MiB", against = "the file's size", must = 1 / 1.15, aim = 1 / 1.05 })
add(LARGE, "Q4_K_M", "decode", { measure = decode, must = 1.75, aim = 2.05, least = 475 })
add(LARGE, "Q4_K_M", "batch of 16", { measure = batch, must = 2, aim = 3 })
add(LARGE, "Q4_K_M", "prefill of 2,048", { measure = prefill, must = 2.5, aim = 3 })
add(LARGE, "Q4_K_M", "first token", { measure = first_token(false), unit = "s", must = 1, aim = 2 })
add(LARGE, "Q4_K_M", "start, empty kernel cache", { measure = first_token(true), unit = "s" })
add(SMALL, "Q4_K_M", "decode", { measure = decode, must = 2, aim = 2.5, least = 1780 })
add(LARGE, "Q8_0", "decode", { measure = decode, must = 1.35, aim = 1.5, least = 315 })
add(LARGE, nil, "float8, prefill of 2,048", { measure = float8_prefill, against = "bfloat16", must = 1.35, aim = 1.6 })

return rows
