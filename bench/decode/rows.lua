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

---@class bench.DecodeRow
---@field title string
---@field work bench.Workload
---@field must number tokens/s, or a multiple of the rate that `against` names
---@field aim? number
---@field against? bench.DecodeRow|"eager" an earlier row, or transformers on the same work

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

local greedy = { title = LLAMA, work = work(LLAMA), must = 1000, aim = 1150 }

---@type bench.DecodeRow[]
return {
  greedy,
  {
    title = LLAMA .. ", sampled",
    work = work(LLAMA, { temperature = 0.8, top_k = 50, top_p = 0.9 }),
    against = greedy,
    must = 0.95,
  },
  {
    title = LLAMA .. ", 4,096 positions",
    work = work(LLAMA, { cached = 4096 - greedy.work.prompt }),
    against = greedy,
    must = 0.85,
    aim = 0.92,
  },
  { title = LLAMA .. ", batch of 8", work = work(LLAMA, { batch = 8 }), against = greedy, must = 5, aim = 7 },
  {
    title = LLAMA .. ", prefill of 2,048",
    work = work(LLAMA, { prompt = 2048, tokens = 0 }),
    against = "eager",
    must = 1,
    aim = 1.3,
  },
  { title = "Llama-3.1-8B", work = work("Llama-3.1-8B"), must = 170, aim = 195 },
  { title = "SmolLM2-135M", work = work("SmolLM2-135M"), must = 1800, aim = 3000 },
  { title = "GPT-2", work = work("GPT-2"), must = 3000, aim = 5000 },
}
