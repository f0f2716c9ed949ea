-- Qwen2: Llama with a bias on the queries, keys and values.
local checks = require("tycho.checks")
local llama = require("tycho.models.architectures.llama")

local DEFAULTS = {
  intermediate_size = 22016,
  max_position_embeddings = 32768,
  num_key_value_heads = 32,
  sliding_window = 4096,
  vocab_size = 151936,
}

---@type tycho.Architecture
local function qwen2(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  local full_layers = checkpoint:setting("max_window_layers", checks.number, 28)
  local slides = checkpoint:flag("use_sliding_window", false) and checkpoint:size("num_hidden_layers", 32) > full_layers
  slides = slides and checkpoint:setting("sliding_window", checks.any) ~= nil
  return llama(checkpoint, { qkv = true }, slides and "sliding_attention" or "full_attention")
end

return qwen2
