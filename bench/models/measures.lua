-- What the rows of models.lua measure, and their targets.
local shell = require("shell")
local judge = require("judge")
local models = require("tycho.models")
local prompt_of = require("prompt")
local timing = require("timing")
local tycho = require("tycho")

---@class bench.Subject
---@field checkpoint string its folder
---@field device string as both Tycho and PyTorch spell it
---@field peers bench.Peers
---@field scripts string the folder of this file

---@class bench.Result
---@field tycho number
---@field transformers? number
---@field met boolean
---@field verdict string

local measures = {}

local MIB = 2 ^ 20
local PROMPT_TOKENS, NEW_TOKENS = 8, 64
local SENTENCE = "The quickest way to find out what a model does is to"

--- Calls `fn` with the only model in memory.
---@param subject bench.Subject
---@param dtype? "float32"
---@param fn fun(model: tycho.Model): bench.Result
---@return bench.Result
local function with_model(subject, dtype, fn)
  return tycho.with(models.load(subject.checkpoint, { dtype = dtype, device = subject.device }), fn)
end

--- The median microseconds of each contestant. They take turns, for 5 rounds or until those have taken `seconds`.
---@param subject bench.Subject
---@param seconds number
---@param ours fun(): number
---@param theirs fun(): number?
---@return table<string, number?>
local function take_turns(subject, seconds, ours, theirs)
  local our_times, their_times, start = {}, {}, timing.now()
  repeat
    our_times[#our_times + 1] = ours()
    their_times[#our_times] = subject.peers:has("transformers") and theirs() or nil
  until #our_times == 5 or timing.now() - start > seconds * 1e6
  return { tycho = timing.median(our_times), transformers = timing.median(their_times) }
end

--- Greedy decoding of one short prompt in float32. The whole call counts, with its prefill and its capture.
---@param subject bench.Subject
---@return bench.Result
function measures.decode(subject)
  return with_model(subject, "float32", function(model)
    local function ours()
      local start = timing.now()
      local _, ids = model:generate(prompt_of(PROMPT_TOKENS), { max_tokens = NEW_TOKENS, ignore_eos = true })
      assert(#ids == NEW_TOKENS, "the reply ended early")
      return timing.now() - start
    end
    local function theirs()
      local words = { "decode", PROMPT_TOKENS, NEW_TOKENS, model.dtype, subject.device, subject.checkpoint }
      return tonumber(subject.peers:ask(table.concat(words, " ")))
    end
    take_turns(subject, 0, ours, theirs) -- warms up
    local times = take_turns(subject, 10, ours, theirs)
    local met, verdict = judge({ against = "transformers", faster = 1 }, times)
    local theirs_a_second = times.transformers and NEW_TOKENS * 1e6 / times.transformers
    return { tycho = NEW_TOKENS * 1e6 / times.tycho, transformers = theirs_a_second, met = met, verdict = verdict }
  end)
end

--- The microseconds from starting a command to its first line of output.
---@param words string[]
---@return number
local function time_to_first_line(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = shell.quoted(word)
  end
  local start = timing.now()
  local process = assert(io.popen("exec " .. table.concat(quoted, " ")))
  local line, stop = process:read(), timing.now()
  process:close()
  assert(line and line:find("^token %d+$"), words[2] .. " gave no token")
  return stop - start
end

--- A new process loads the model and its tokenizer, encodes a sentence and generates one token.
---@param subject bench.Subject
---@return bench.Result
function measures.first_token(subject)
  local function starter(program, script)
    return function()
      return time_to_first_line({ program, subject.scripts .. script, subject.checkpoint, subject.device, SENTENCE })
    end
  end
  local ours = starter("luajit", "/first_token.lua")
  ours() -- reads Tycho's files, as starting the peer has read those of transformers
  local times = take_turns(subject, 8, ours, starter("python3", "/first_token.py"))
  local met, verdict = judge({ against = "transformers", faster = 3 }, times)
  local theirs = times.transformers and times.transformers / 1e6
  return { tycho = times.tycho / 1e6, transformers = theirs, met = met, verdict = verdict }
end

---@param model tycho.Model
local function restart_peak(model)
  collectgarbage()
  tycho.memory.trim({ device = model.device })
end

---@param model tycho.Model
---@return number bytes
local function peak_of(model)
  return tycho.memory.stats({ device = model.device }).peak
end

--- The pool's peak during one generation, in the checkpoint's dtype.
---@param length integer of the prompt; it is cut to fit the context
---@return fun(subject: bench.Subject): bench.Result
function measures.peak(length)
  return function(subject)
    return with_model(subject, nil, function(model)
      local prompt = prompt_of(math.min(length, model.context - NEW_TOKENS))
      local needed = tycho.with(model:new_cache({ capacity = #prompt + NEW_TOKENS }), function(cache)
        return model.nbytes + cache.nbytes
      end)
      restart_peak(model)
      model:generate(prompt, { max_tokens = NEW_TOKENS, ignore_eos = true })
      local peak, allowed = peak_of(model), math.max(0.15 * needed, 128 * MIB)
      local form = "%.1f above weights and cache (at most %.0f), for %d tokens"
      local verdict = form:format((peak - needed) / MIB, allowed / MIB, #prompt)
      return { tycho = peak / MIB, met = peak <= needed + allowed, verdict = verdict }
    end)
  end
end

--- The peak after 10,000 tokens must be that of the first generation. A CPU takes them ten prompts at a time.
---@param subject bench.Subject
---@return bench.Result
function measures.growth(subject)
  return with_model(subject, nil, function(model)
    local prompts, tokens = {}, 100
    for i = 1, subject.device == "cpu" and 10 or 1 do
      prompts[i] = prompt_of(PROMPT_TOKENS)
    end
    local generations, first = 10000 / tokens / #prompts, nil
    restart_peak(model)
    for _ = 1, generations do
      local _, ids = model:generate(prompts, { max_tokens = tokens, ignore_eos = true })
      assert(#ids[1] == tokens, "the reply ended early")
      first = first or peak_of(model)
    end
    local last = peak_of(model)
    local verdict = ("%d bytes above the first of %d generations (none)"):format(last - first, generations)
    return { tycho = last / MIB, met = last == first, verdict = verdict }
  end)
end

return measures
