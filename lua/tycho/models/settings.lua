-- The settings of config.json that transformers heeds in every architecture.
local checks = require("tycho.checks")
local next = require("tycho.next")

local settings = {}

-- By PyTorch's names.
local DTYPES = { bfloat16 = "bfloat16", float = "float32", float16 = "float16", float32 = "float32", half = "float16" }

-- Each changes the result unless it is left out, false, 0 or empty.
local UNIMPLEMENTED = {
  "configuration_files",
  "is_encoder_decoder",
  "num_kv_shared_layers",
  "per_layer_config",
}

-- By layer type, the setting that limits how far back a query sees.
local WINDOWS = { sliding_attention = "sliding_window", chunked_attention = "attention_chunk_size" }

---@param checkpoint tycho.Checkpoint
function settings.refuse_unimplemented(checkpoint)
  for _, key in ipairs(UNIMPLEMENTED) do
    local value = checkpoint.config[key]
    checkpoint:refuse(key, value and value ~= 0 and (type(value) ~= "table" or next(value)))
  end
  checkpoint:refuse("is_causal", checkpoint.config.is_causal == false)
end

--- The dtype in which a file asks for the model to run, whatever that of the stored tensors.
---@param checkpoint tycho.Checkpoint
---@param within any the object that may name it
---@param file string
---@return string?
function settings.dtype(checkpoint, within, file)
  local name = type(within) == "table" and (within.dtype or within.torch_dtype)
  name = type(name) == "table" and name[""] or name -- in a table by module, that of the whole model
  if not name then
    return nil
  end
  local message = "the dtype '%s' in %s is not implemented; give the option dtype as float32, float16 or bfloat16"
  return DTYPES[name] or checkpoint:fail("unsupported", message, name, file)
end

--- A window matters only if a layer uses it and it is shorter than the context.
---@param checkpoint tycho.Checkpoint
---@param context integer
---@param layer_type string? that of the layers if there is no `layer_types`
function settings.refuse_windows(checkpoint, context, layer_type)
  local config = checkpoint.config
  layer_type = layer_type
    or config.sliding_window and "sliding_attention"
    or config.attention_chunk_size and "chunked_attention"
    or "full_attention"
  for _, kind in ipairs(checkpoint:setting("layer_types", checks.table, { layer_type })) do
    if kind ~= "full_attention" then
      local key = WINDOWS[kind]
      checkpoint:refuse(("'%s' among the layer_types"):format(kind), not key)
      local window = checkpoint:number(key)
      checkpoint:refuse(("a %s of %.0f within a context of %d"):format(key, window, context), window < context)
    end
  end
end

return settings
