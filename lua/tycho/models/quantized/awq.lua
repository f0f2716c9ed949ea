-- AWQ checkpoints: `qweight` {inputs, outputs / 8}, `qzeros` {groups, outputs / 8} and `scales` {groups, outputs}.
local StoredLayer = require("tycho.models.quantized.stored_layer")
local checks = require("tycho.checks")

-- The nibbles of a word hold the outputs 0, 2, 4, 6, 1, 3, 5 and 7.
local OUTPUT_STRIDES = { { 2, 16 }, { 4, 4 }, 32 }

---@param checkpoint tycho.Checkpoint
---@param settings table
---@return tycho.Packing
local function awq(checkpoint, settings)
  local version = checkpoint:setting(settings.version and "version" or "format", checks.string, "gemm", settings)
  local bits = checkpoint:setting("bits", checks.integer(1), 4, settings)
  local usual_group = checkpoint:setting("group_size", checks.integer(-1), 128, settings)
  checkpoint:refuse(("the AWQ version '%s'"):format(version), version:lower() ~= "gemm")
  checkpoint:refuse("the AWQ backend 'llm-awq'", settings.backend == "llm-awq")
  checkpoint:refuse(("AWQ with %d bits"):format(bits), bits ~= 4)
  checkpoint:refuse("AWQ without zero_point", settings.zero_point == false)

  local function describe(layer)
    local codes = layer:get("qweight", StoredLayer.INT32, { -1, -1 })
    local inputs, outputs = codes:dim(0), 8 * codes:dim(1)
    local scales = layer:get("scales", StoredLayer.FLOATS, { -1, outputs })
    local zeros = layer:get("qzeros", StoredLayer.INT32, { scales:dim(0), outputs / 8 })
    return {
      shape = { outputs, inputs },
      group = layer:group(inputs, scales:dim(0), usual_group),
      codes = { array = codes, bits = 4, rows = OUTPUT_STRIDES, columns = 4 * outputs },
      zeros = { array = zeros, bits = 4, rows = OUTPUT_STRIDES, columns = 4 * outputs },
      scales = scales:transpose(),
    }
  end
  return { markers = { "qweight" }, parts = { "qzeros", "scales" }, describe = describe }
end

return awq
