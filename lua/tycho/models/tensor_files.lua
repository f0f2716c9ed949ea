-- Finding and reading the safetensors files of a checkpoint.
local core = require("tycho.core")
local layout = require("tycho.hub.layout")
local settings = require("tycho.models.settings")
local tycho = require("tycho")

local tensor_files = {}

---@param checkpoint tycho.Checkpoint
---@return string
local function find(checkpoint)
  local files, problem = layout.weight_files(checkpoint.config)
  for _, file in ipairs(files or checkpoint:fail("io", "%s", problem)) do
    if checkpoint:has_file(file) then
      return file
    end
  end
  return checkpoint:fail("io", "it has no %s; only safetensors weights load", table.concat(files or {}, " or "))
end

--- As in transformers: the dtype that the index names, or else that of the first shard's first float tensor, by name.
---@param checkpoint tycho.Checkpoint
---@param file string
---@param entries table[] from `list_arrays`
---@return string?
local function stored_dtype(checkpoint, file, entries)
  local index = layout.is_index(file) and core.read_json(checkpoint.folder .. "/" .. file) or { weight_map = {} }
  local first, dtype
  for _, entry in ipairs(entries) do
    local place = (index.weight_map[entry.name] or "") .. "\0" .. entry.name
    if (entry.dtype or ""):find("float") and (not first or place < first) then
      first, dtype = place, entry.dtype
    end
  end
  return settings.dtype(checkpoint, index.metadata, file) or settings.dtype(checkpoint, { dtype = dtype }, file)
end

--- Loads the tensors in the checkpoint's dtype, which they decide if nothing else has. One of a dtype that Tycho lacks
--- does no harm unless the architecture asks for it.
---@param checkpoint tycho.Checkpoint
---@return table<string, tycho.DeviceArray> tensors
---@return table<string, string> problems by the names of the others
---@return string? dtype
function tensor_files.load(checkpoint)
  local file = find(checkpoint)
  local path = checkpoint.folder .. "/" .. file
  local entries, tensors, problems = tycho.list_arrays(path), {}, {}
  local dtype = checkpoint.dtype or stored_dtype(checkpoint, file, entries)
  for _, entry in ipairs(entries) do
    problems[entry.name] = entry.problem
  end
  if not next(problems) then
    return tycho.load(path, { dtype = dtype }) --[[@as table]], problems, dtype
  end
  for _, entry in ipairs(entries) do
    tensors[entry.name] = not entry.problem and tycho.load(path, { name = entry.name, dtype = dtype }) or nil
  end
  return tensors, problems, dtype
end

return tensor_files
