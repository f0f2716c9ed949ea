-- The names of the files in a checkpoint's folder, for both downloading and loading.
local layout = {
  CONFIG = "config.json",
  WEIGHTS = "model.safetensors",
  ADAPTER = "adapter_config.json",
  ADAPTER_WEIGHTS = "adapter_model.safetensors",
}

--- Whether that file of weights is the index of several shards.
---@param file string
---@return boolean
function layout.is_index(file)
  return file:find("%.safetensors%.index%.json$") ~= nil
end

--- The files that may hold the weights. The first one that exists counts.
---@param config table config.json
---@return string[]? files
---@return string? problem
function layout.weight_files(config)
  local file = config.transformers_weights
  if file == nil then
    return { layout.WEIGHTS, layout.WEIGHTS .. ".index.json" }
  end
  local is_inside = type(file) == "string" and file:find("^[^/%c]%C*$") and not ("/" .. file):find("/%.%./")
  -- The cache counts the folders in a name. transformers looks for shards at the top, wherever their index is.
  local plain = is_inside and ("/" .. file):gsub("/%.%f[/]", ""):gsub("/+", "/"):sub(2)
  if plain and (plain:find("%.safetensors$") or layout.is_index(plain) and not plain:find("/")) then
    return { plain }
  end
  local problem = "transformers_weights in config.json must name a safetensors file or index in the same folder, got %s"
  return nil, problem:format(file)
end

return layout
