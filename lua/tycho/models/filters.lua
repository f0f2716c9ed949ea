-- The sampling filters that `sample` lacks: `typical_p` and the two cutoffs. As in transformers, each sees the
-- distribution that the filters before it leave, so with one of them `top_k`, `top_p` and `min_p` are applied here too.
local tycho = require("tycho")

local filters = {}

---@alias tycho.Filter fun(logprobs: tycho.Array, setting: tycho.Array): tycho.Array which tokens it removes

local ALONG_ROWS = { axis = -1, keepdims = true }

---@param logprobs tycho.Array
---@return tycho.Array
local function entropy(logprobs)
  return -tycho.where(logprobs:eq(-math.huge), 0, logprobs * logprobs:exp()):sum(ALONG_ROWS)
end

--- The tokens that are left over once those of the lowest cost hold that much of the probability.
---@param logprobs tycho.Array
---@param costs tycho.Array
---@param mass tycho.Array
---@return tycho.Array
local function beyond_mass(logprobs, costs, mass)
  local order = costs:argsort()
  local last = logprobs:take_along_axis(order):exp():cumsum(-1):lt(mass):sum(ALONG_ROWS):minimum(costs:dim(-1) - 1)
  return costs:gt(costs:take_along_axis(order:take_along_axis(last))):logical_and(mass:lt(1))
end

--- The tokens whose probability is below the cutoff, except for the likeliest.
---@type tycho.Filter
local function below(logprobs, cutoff)
  return logprobs:lt(cutoff:log():minimum(logprobs:max(ALONG_ROWS)))
end

---@type { [1]: string, [2]: tycho.Filter }[]
local IN_ORDER = {
  { "top_k", function(logprobs, k)
    local count = logprobs:dim(-1)
    return logprobs:lt(logprobs:sort():take_along_axis(tycho.where(k:gt(0), count - k, 0):maximum(0)))
  end },
  { "top_p", function(logprobs, mass)
    return beyond_mass(logprobs, -logprobs, mass)
  end },
  { "min_p", function(logprobs, share)
    return below(logprobs, share * logprobs:max(ALONG_ROWS):exp())
  end },
  { "typical_p", function(logprobs, mass)
    return beyond_mass(logprobs, (logprobs + entropy(logprobs)):abs(), mass)
  end },
  { "epsilon_cutoff", below },
  { "eta_cutoff", function(logprobs, eta)
    return below(logprobs, eta:minimum(eta:sqrt() * (-entropy(logprobs)):exp()))
  end },
}

--- Call it in a scope.
---@param logits tycho.DeviceArray {batch, 1, vocabulary}
---@param temperature tycho.DeviceArray {batch, 1}
---@param settings table<string, tycho.DeviceArray> {batch, 1}, for each filter that some sequence has
---@return tycho.DeviceArray logits with -infinity for the tokens that are removed
function filters.apply(logits, temperature, settings)
  for _, filter in ipairs(IN_ORDER) do
    local setting = settings[filter[1]]
    if setting then
      local scaled = logits / temperature:expand_dims(2)
      local removed = filter[2](scaled - scaled:logsumexp(ALONG_ROWS), setting:expand_dims(2))
      logits = tycho.where(removed, -math.huge, logits) --[[@as tycho.DeviceArray]]
    end
  end
  return logits
end

return filters
