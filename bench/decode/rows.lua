-- The work on models that decode.lua times, and its targets.

--- `batch` sequences, each of which has `cached` positions before the call and gets `prompt` more. With no `tokens` to
--- generate, the work is the prefill alone.
---@class bench.Workload
---@field model string a folder of bench/shapes
---@field batch integer
---@field cached integer
---@field prompt integer
---@field tokens integer
---@field temperature? number
---@field top_k? integer
---@field top_p? number
---@field dtype? string default: "bfloat16"
---@field hooked? boolean a recorded hook adds a vector to one layer's output
---@field options? table further ones for `generate`

---@class bench.DecodeRow
---@field title string
---@field work bench.Workload
---@field must number tokens/s, or a multiple of the rate that `against` names
---@field aim? number
---@field against? bench.DecodeRow|"eager"|"compiled"|"bandwidth" an earlier row, transformers, or the card's limit
---@field alone? boolean transformers does not run it, since all its models must fit the device together

local LLAMA = "Llama-3.2-1B"

---@param model string
---@param changes? table
---@return bench.Workload
local function work(model, changes)
  local workload = { model = model, batch = 1, cached = 0, prompt = 32, tokens = 256 }
  for key, value in pairs(changes or {}) do
    workload[key] = value
  end
  return workload
end

---@type bench.DecodeRow[]
local rows = {}

---@param title string
---@param workload bench.Workload
---@param row table the targets
---@return bench.DecodeRow
local function add(title, workload, row)
  row.title, row.work = title, workload
  rows[#rows + 1] = row
  return row
end

---@param what string
---@param changes table
---@param targets table
---@return bench.DecodeRow
local function add_llama(what, changes, targets)
  return add(LLAMA .. ", " .. what, work(LLAMA, changes), targets)
end

local greedy = add(LLAMA, work(LLAMA), { must = 1030, aim = 1150 })
add_llama("sampled", { temperature = 0.8, top_k = 50, top_p = 0.9 }, { against = greedy, must = 0.95 })
local options = { repetition_penalty = 1.1, min_p = 0.05, stop = "The end.", logprobs = true }
add_llama("four options", { options = options }, { against = greedy, must = 0.95, alone = true })
add_llama("recorded hook", { hooked = true }, { against = greedy, must = 0.93, aim = 0.98, alone = true })
add_llama("4,096 positions", { cached = 4096 - greedy.work.prompt }, { against = greedy, must = 0.85, aim = 0.92 })

-- A larger batch must never give fewer tokens.
local smaller = add_llama("batch of 8", { batch = 8 }, { against = greedy, must = 5, aim = 7 })
local BATCH_TARGETS = { [16] = { must = 13000, aim = 15000 }, [64] = { must = 42000, aim = 52000 } }
for _, batch in ipairs({ 9, 16, 17, 32, 33, 64, 65, 128, 256 }) do
  local targets = BATCH_TARGETS[batch] or { against = smaller, must = 1 }
  targets.alone = true
  smaller = add_llama("batch of " .. batch, { batch = batch }, targets)
end

add_llama("prefill of 2,048", { prompt = 2048, tokens = 0 }, { against = "eager", must = 1, aim = 1.3 })
local long = { prompt = 32768, tokens = 0 }
add_llama("prefill of 32,768", long, { must = long.prompt / 0.31, aim = long.prompt / 0.26, alone = true })

add("Llama-3.1-8B", work("Llama-3.1-8B"), { must = 170, aim = 195 })
add("SmolLM2-135M", work("SmolLM2-135M"), { must = 1800, aim = 3000 })
add("GPT-2", work("GPT-2"), { must = 3000, aim = 5000 })
add("GPT-2, float32", work("GPT-2", { dtype = "float32" }), { must = 2400, aim = 3000, alone = true })
for _, model in ipairs({ "Qwen3-0.6B", "Gemma-3-1B" }) do
  add(model, work(model), { against = "compiled", must = 2.5, aim = 4 })
end
for _, model in ipairs({ "Qwen3-8B", "Mistral-7B", "Gemma-3-12B", "Phi-4" }) do
  add(model, work(model), { against = "bandwidth", must = 0.85, aim = 0.91, alone = true })
end
add("Qwen3-30B-A3B", work("Qwen3-30B-A3B"), { must = 280, aim = 400, alone = true })

return rows
