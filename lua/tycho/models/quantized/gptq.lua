-- GPTQ checkpoints: `qweight` {words of inputs, outputs}, `qzeros` {groups, words of outputs}, `scales`
-- {groups, outputs} and `g_idx` {inputs}.
local StoredLayer = require("tycho.models.quantized.stored_layer")
local checks = require("tycho.checks")

-- A word with 1 in each field, by the fields' bits.
local ONES = { [4] = 0x11111111, [8] = 0x01010101 }

--- The first format stores each zero less 1. A zero of 0 then borrows from the next, so whole words are corrected.
---@param layer tycho.StoredLayer
---@param scales tycho.DeviceArray
---@param is_first_format boolean
---@return table fields of a description: `zero` if all are in the middle, which takes no memory, or else `zeros`
---@return integer bits
local function read_zeros(layer, scales, is_first_format)
  local words = layer:get("qzeros", StoredLayer.INT32, { scales:dim(0), -1 })
  local bits = layer:bits(scales:dim(1), words:dim(1))
  local unsigned, middle = (words:cast("int64") + (is_first_format and ONES[bits] or 0)) % 2 ^ 32, 2 ^ (bits - 1)
  if unsigned:eq(middle * ONES[bits]):all():item() then
    return { zero = middle }, bits
  end
  return { zeros = { array = unsigned:cast("uint32"), bits = bits, rows = bits, columns = 32 * words:dim(1) } }, bits
end

---@param checkpoint tycho.Checkpoint
---@param settings table
---@return tycho.Packing
local function gptq(checkpoint, settings)
  local key = settings.checkpoint_format and "checkpoint_format" or "format"
  local format = checkpoint:setting(key, checks.string, settings.is_marlin_format and "marlin" or "gptq", settings)
  local usual_bits = checkpoint:setting("bits", checks.integer(1), nil, settings)
  local usual_group = checkpoint:setting("group_size", checks.integer(-1), 128, settings)
  format = format:lower()
  checkpoint:refuse(("the GPTQ %s '%s'"):format(key, format), format ~= "gptq" and format ~= "gptq_v2")
  checkpoint:refuse(("GPTQ with %d bits"):format(usual_bits), not ONES[usual_bits])
  checkpoint:refuse("GPTQ with a rotation", settings.rotation)
  checkpoint:refuse("GPTQ with an adapter", settings.adapter)

  local function describe(layer)
    local scales = layer:get("scales", StoredLayer.FLOATS, { -1, -1 })
    local outputs = scales:dim(1)
    local description, bits = read_zeros(layer, scales, format == "gptq")
    local codes = layer:get("qweight", StoredLayer.INT32, { -1, outputs })
    local inputs = codes:dim(0) * 32 / bits
    if settings.desc_act and scales:dim(0) > 1 and not layer:has("g_idx") then
      layer:fail("io", ".g_idx is missing, and desc_act needs it")
    end
    description.shape, description.group = { outputs, inputs }, layer:group(inputs, scales:dim(0), usual_group)
    description.codes = { array = codes, bits = bits, rows = 32, columns = { { 32 / bits, bits }, 32 * outputs } }
    description.scales, description.column_groups = scales:transpose(), "g_idx"
    return description
  end
  return { markers = { "qweight" }, parts = { "g_idx", "qzeros", "scales" }, describe = describe }
end

return gptq
