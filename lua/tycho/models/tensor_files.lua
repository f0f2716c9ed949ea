-- Finding and reading the safetensors files of a checkpoint.
local json = require("tycho.json")
local layout = require("tycho.hub.layout")
local pairs = require("tycho.pairs")
local scopes = require("tycho.scopes")
local settings = require("tycho.models.settings")
local tycho = require("tycho")

--- Where a checkpoint gets its tensors.
---@class tycho.TensorSource
---@field dtype? string that of the floats which `get` gives
---@field names table<string, true> of all its tensors
---@field get fun(self, name: string, shape: integer[], transposed?: boolean): tycho.Weight?, string?, table? a tensor
--- on the current device; else nil, and the problem if it is there. The other arguments say what the caller expects. A
--- QuantizedArray is always {..., outputs, inputs}, and may come with tycho.WeightExtras
---@field row_reader? fun(self, name: string, shape: integer[]): tycho.RowReader? in place of `get`, if the tensor has
--- that shape and is stored in floats
---@field read fun(self, name: string): tycho.DeviceArray reads a tensor anew, onto the CPU and as it is stored
---@field move_to? fun(self, path: string) says that `read` now finds them, as they should be, in that file
---@field untie? fun(self, name: string, head: string, shape: integer[]) is told of a head that may be tied
---@field has_untied? boolean it has given that head a tensor of its own
---@field close fun(self, kept: table<string, any>) frees the tensors that it holds, except those

--- `get` loads a whole shard, which is several times quicker than loading each of its tensors by itself. It loads no
--- other, so that the next one can reuse the memory of the tensors that have been joined meanwhile. Where
--- tensors are quantised or repacked, a shard would be too much spare memory, and it loads one at a time.
---@class tycho.TensorFiles: tycho.TensorSource
---@field private path string
---@field private entries table<string, table> from `list_arrays`, by name
---@field private is_frugal boolean
---@field private shards table<string, string> the path of each tensor's file
---@field private is_whole table<string, boolean> by a shard's path, whether it is loaded whole; nil until it is used
---@field private loaded table<string, tycho.DeviceArray>
---@field private scope? tycho.Scope
local TensorFiles = {}
TensorFiles.__index = TensorFiles

-- The pool rounds each allocation up, which would add a third to a file with thousands of small experts.
local MOST_TENSORS_AT_ONCE = 2048

---@param checkpoint tycho.Checkpoint
---@return string
local function find(checkpoint)
  local files, problem = layout.weight_files(checkpoint.whole_config)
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
---@param index table
---@param entries table[] from `list_arrays`
---@return string?
local function stored_dtype(checkpoint, file, index, entries)
  local first, dtype
  for _, entry in ipairs(entries) do
    local place = (index.weight_map[entry.name] or "") .. "\0" .. entry.name
    local is_code = checkpoint.packing and (entry.dtype or ""):find("^float8")
    if (entry.dtype or ""):find("float") and not is_code and (not first or place < first) then
      first, dtype = place, entry.dtype
    end
  end
  return settings.dtype(checkpoint, index.metadata, file) or settings.dtype(checkpoint, { dtype = dtype }, file)
end

--- Reads only the headers. The tensors decide the dtype if nothing else has.
---@param checkpoint tycho.Checkpoint
---@return tycho.TensorFiles
function TensorFiles.open(checkpoint)
  local file, folder = find(checkpoint), checkpoint.folder
  local path = folder .. "/" .. file
  local self = { path = path, names = {}, entries = {}, shards = {}, is_whole = {}, loaded = {} }
  local entries = tycho.list_arrays(path)
  local index = layout.is_index(file) and json.load(path, { object = true }) or { weight_map = {} }
  for _, entry in ipairs(entries) do
    local name = entry.name or checkpoint:fail("io", "%s holds one array, which has no name", file)
    self.names[name], self.entries[name] = true, entry
    self.shards[name] = folder .. "/" .. (index.weight_map[name] or file)
  end
  self.scope, self.is_frugal = checkpoint.scope, checkpoint.packing ~= nil or checkpoint.conversion:is_active()
  self.dtype = checkpoint.dtype or stored_dtype(checkpoint, file, index, entries)
  return setmetatable(self, TensorFiles)
end

--- A tensor of a dtype that Tycho lacks does no harm unless the architecture asks for it.
---@private
---@param shard string
---@return boolean
function TensorFiles:can_load_whole(shard)
  local entries = tycho.list_arrays(shard)
  for _, entry in ipairs(entries) do
    if entry.problem or self.shards[entry.name] ~= shard then
      return false
    end
  end
  return #entries <= MOST_TENSORS_AT_ONCE
end

---@private
---@param name string
function TensorFiles:load(name)
  local shard = self.shards[name]
  if self.is_whole[shard] == nil then
    self.is_whole[shard] = not self.is_frugal and self:can_load_whole(shard)
  end
  if not self.is_whole[shard] then
    self.loaded[name] = tycho.load(shard, { name = name, dtype = self.dtype }) --[[@as tycho.DeviceArray]]
    return
  end
  for each, tensor in pairs(tycho.load(shard, { dtype = self.dtype }) --[[@as table]]) do
    self.loaded[each] = self.loaded[each] or tensor
  end
end

---@param name string
---@return tycho.DeviceArray?
---@return string? problem
function TensorFiles:get(name)
  local entry = self.entries[name]
  if not entry or entry.problem then
    return nil, entry and entry.problem
  end
  if not self.loaded[name] then
    scopes.run_in(self.scope or scopes.current(), self.load, self, name)
  end
  return self.loaded[name]
end

--- Like `get`, but in the tensor's own dtype, and the caller's to free.
---@param name string
---@return tycho.DeviceArray?
---@return string? problem
function TensorFiles:stored(name)
  local entry = self.entries[name]
  if not entry or entry.problem then
    return nil, entry and entry.problem
  end
  return (tycho.load(self.shards[name], { name = name })) --[[@as tycho.DeviceArray]]
end

---@param name string
---@param shape integer[]
---@return tycho.RowReader?
function TensorFiles:row_reader(name, shape)
  local entry = self.entries[name] or {}
  if (entry.dtype or ""):find("float") and table.concat(entry.shape, " ") == table.concat(shape, " ") then
    return function(start, stop)
      return tycho.load(self.shards[name], { name = name, rows = { start, stop }, dtype = self.dtype })
    end
  end
end

---@param name string
---@return tycho.DeviceArray
function TensorFiles:read(name)
  return tycho.load(self.path, { name = name, device = "cpu" }) --[[@as tycho.DeviceArray]]
end

---@param path string
function TensorFiles:move_to(path)
  self.path = path
end

---@param kept table<string, any>
function TensorFiles:close(kept)
  for name, tensor in pairs(self.loaded) do
    if not kept[name] then
      tensor:free()
    end
  end
  self.loaded, self.scope = {}, nil
end

return TensorFiles
