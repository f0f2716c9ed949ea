-- Float8 checkpoints: `weight` in E4M3, times `weight_scale` or `weight_scale_inv` by tensor, channel or block.
local ACTIVATION_GROUP = require("tycho.models.quantized.conversion").ACTIVATION_GROUP
local checks = require("tycho.checks")

---@type tycho.Rule
local function is_block(value)
  local size = checks.integer(1)
  return value == nil or type(value) == "table" and #value == 2 and size(value[1]) and size(value[2]), "two sizes"
end

---@param checkpoint tycho.Checkpoint
---@param settings table
---@return tycho.Packing
local function float8(checkpoint, settings)
  local scheme = checkpoint:setting("activation_scheme", checks.string, "dynamic", settings):lower()
  local format = checkpoint:setting("fmt", checks.string, "e4m3", settings)
  local block = checkpoint:setting("weight_block_size", is_block, nil, settings)
  checkpoint:refuse(("the activation_scheme '%s'"):format(scheme), scheme ~= "dynamic" and scheme ~= "static")
  checkpoint:refuse(("the float8 fmt '%s'"):format(format), format ~= "e4m3")

  local function describe(layer)
    local codes = layer:get("weight", { float8_e4m3 = true }, { -1, -1 })
    local part = layer:has("weight_scale_inv") and "weight_scale_inv" or "weight_scale" -- both multiply
    local scales, group = layer:scales(part, codes.shape, block or part == "weight_scale_inv" and { 128, 128 } or nil)
    local description = { shape = codes.shape, group = group, codes = codes, scales = scales, activations = "float8" }
    if scheme == "static" then
      local named = layer:has("activation_scale") and "activation_scale" or "input_scale"
      description.activation_scale = layer:activation_scale(named)
    elseif block or group > 0 then
      description.activation_group = ACTIVATION_GROUP
    end
    return description
  end
  local parts = { "activation_scale", "input_scale", "input_scale_ub", "output_scale" }
  return { markers = { "weight_scale", "weight_scale_inv" }, parts = parts, describe = describe }
end

return float8
