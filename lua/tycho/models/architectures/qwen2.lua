-- Qwen2: Llama with a bias on the queries, keys and values.
local checks = require("tycho.checks")
local llama = require("tycho.models.architectures.llama")

---@type tycho.Architecture
local function qwen2(checkpoint)
  checkpoint:refuse("use_sliding_window", checkpoint.config.use_sliding_window)
  for _, kind in ipairs(checkpoint:setting("layer_types", checks.table, {})) do
    checkpoint:refuse(("'%s' among the layer_types"):format(kind), kind ~= "full_attention")
  end
  return llama(checkpoint, { qkv = true })
end

return qwen2
