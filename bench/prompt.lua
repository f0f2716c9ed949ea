-- The prompts of the benchmarks of models.

--- The ids that the Python peers use too.
---@param length integer
---@param sequence? integer its place in a batch, from 0
---@return integer[]
local function prompt_of(length, sequence)
  local ids = {}
  for i = 1, length do
    ids[i] = (i + (sequence or 0)) % 100
  end
  return ids
end

return prompt_of
