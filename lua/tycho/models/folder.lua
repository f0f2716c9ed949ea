-- A checkpoint that is a folder as transformers writes it.
local TensorFiles = require("tycho.models.tensor_files")
local files = require("tycho.hub.files")
local json = require("tycho.json")
local layout = require("tycho.hub.layout")

--- Where a checkpoint's settings, tensors and tokenizer come from.
---@class tycho.CheckpointFiles
---@field path string for messages
---@field folder? string holds its other files, such as an adapter
---@field config table as config.json
---@field config_name? string what messages call those settings, if they are not from config.json
---@field generation_config? table as generation_config.json
---@field tensors fun(checkpoint: tycho.Checkpoint): tycho.TensorSource opens the weights
---@field refuse_unused? fun(names: string[]) is told of the tensors that one of Tycho's own architectures has left
---@field tokenizer fun(): tycho.Tokenizer?
---@field texts? fun(): table<string, string> without a folder, the tokenizer's files for `model:save`, by their names

--- Reads only the settings.
---@param folder string
---@return tycho.CheckpointFiles
local function open_folder(folder)
  local generation = folder .. "/generation_config.json"
  return {
    path = folder,
    folder = folder,
    config = json.load(folder .. "/" .. layout.CONFIG, { object = true }),
    generation_config = files.kind(generation) and json.load(generation, { object = true }) or nil,
    tensors = TensorFiles.open,
    tokenizer = function()
      return files.kind(folder .. "/tokenizer.json") and require("tycho.tokenizer").load(folder) or nil
    end,
  }
end

return open_folder
