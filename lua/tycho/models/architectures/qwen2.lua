-- Qwen2: Llama with a bias on the queries, keys and values.
local checks = require("tycho.checks")
local llama = require("tycho.models.architectures.llama")

local DEFAULTS = {
  intermediate_size = 22016,
  max_position_embeddings = 32768,
  sliding_window = 4096,
  vocab_size = 151936,
}

---@type tycho.Architecture
local function qwen2(checkpoint)
  checkpoint:set_defaults(DEFAULTS)
  -- A missing num_key_value_heads means 32 and a null means all heads, but both read as nil.
  if checkpoint:size("num_attention_heads", 32) % 32 == 0 then
    checkpoint:set_defaults({ num_key_value_heads = 32 })
  end
  local full_layers = checkpoint:setting("max_window_layers", checks.number, 28)
  local slides = checkpoint:flag("use_sliding_window", false) and checkpoint:size("num_hidden_layers", 32) > full_layers
  return llama(checkpoint, { qkv = true }, slides and "sliding_attention" or "full_attention")
end

return qwen2
