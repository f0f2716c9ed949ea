-- A model from a folder that has only config.json: each tensor is drawn on the device when its model file asks for it.
local models = require("tycho.models")
local tycho = require("tycho")

local DTYPE = "bfloat16"
local SPREAD = 0.02 -- as transformers initialises these models

---@param name string
---@param shape integer[]
---@param seed integer
---@return tycho.DeviceArray
local function draw(name, shape, seed)
  local tensor = tycho.randn(shape, DTYPE, { seed = seed })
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
  local drawn = 0
  checkpoint.source = {
    dtype = DTYPE,
    names = {},
    get = function(_, name, shape)
      drawn = drawn + 1
      return draw(name, shape, drawn)
    end,
    close = function() end,
  }
  return models.architectures[checkpoint.config.model_type](checkpoint)
end

---@param folder string
---@return tycho.Model
local function random_model(folder)
  return models.load(folder, { architecture = architecture, dtype = DTYPE })
end

return random_model
