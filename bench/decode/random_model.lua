-- A model from a folder that has only config.json: each tensor is drawn on the device when its model file asks for it.
local models = require("tycho.models")
local tycho = require("tycho")

local SPREAD = 0.02 -- as transformers initialises these models

---@param name string
---@param shape integer[]
---@param dtype string
---@param seed integer
---@return tycho.DeviceArray
local function draw(name, shape, dtype, seed)
  local tensor = tycho.randn(shape, dtype, { seed = seed })
  tensor:mul(SPREAD, { out = tensor })
  local is_gain = #shape == 1 and name:find("%.weight$")
  if is_gain then
    tensor:add(1, { out = tensor })
  end
  return tensor
end

--- Replaces the checkpoint's files, and leaves the rest of it to work as it does for a real model.
---@param checkpoint table a tycho.Checkpoint, with its private methods
---@return tycho.Network
local function architecture(checkpoint)
  local drawn, dtype = 0, checkpoint.dtype
  checkpoint.source = {
    dtype = dtype,
    names = {},
    get = function(_, name, shape)
      drawn = drawn + 1
      return draw(name, shape, dtype, drawn)
    end,
    row_reader = function(source, name, shape)
      return function(start, stop)
        return source:get(name, { stop - start, unpack(shape, 2) })
      end
    end,
    close = function() end,
  }
  return models.architectures[checkpoint.config.model_type](checkpoint)
end

---@param folder string
---@param dtype? string default: "bfloat16"
---@param quantize? string|table as for `models.load`
---@return tycho.Model
local function random_model(folder, dtype, quantize)
  return models.load(folder, { architecture = architecture, dtype = dtype or "bfloat16", quantize = quantize })
end

return random_model
