-- The tensors of a GGUF file, under their names in transformers and as it arranges them.
local is_quantized = require("tycho.models.replacement").is_quantized
local pairs = require("tycho.pairs")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

--- How to make one tensor.
---@class tycho.GgufRecipe
---@field kind string its name in the file, without the layer and the ending
---@field layer? string
---@field parts string[] its name in the file; for the experts, those of the gate and of the other half
---@field share? integer which of QKV it is, if the file has those three as one tensor

--- A layer's tensors are loaded together, which keeps the readers busy. More at once would add to the peak of memory,
--- since most are then joined into new arrays. Tensors that are to be quantised are loaded one at a time.
---@class tycho.GgufTensors: tycho.TensorSource
---@field private file tycho.GgufFile
---@field private family tycho.GgufFamily
---@field private config table
---@field private scope? tycho.Scope
---@field private recipes table<string, tycho.GgufRecipe>
---@field private pending table<string, string[]> by layer, the names in the file that have not been loaded
---@field private loaded table<string, any> by their names in the file
local GgufTensors = {}
GgufTensors.__index = GgufTensors

local QKV = { "attn_q", "attn_k", "attn_v" }

--- That of the matrices. Quantised ones compute as most checkpoints do, in bfloat16.
---@param file tycho.GgufFile
---@param family tycho.GgufFamily
---@return string
local function usual_dtype(file, family)
  local dtype = "float32"
  for _, entry in ipairs(file.list) do
    if entry.quantization or entry.dtype == "bfloat16" then
      return "bfloat16"
    end
    dtype = entry.dtype == "float16" and (family.needs_range and "bfloat16" or "float16") or dtype
  end
  return dtype
end

--- A tensor that the family lacks keeps its name, for the notice of those that are not used.
---@private
---@param name string
function GgufTensors:add(name)
  local family, stem, ending = self.family, name:match("^(.*)(%.%a+)$")
  local layer, kind = (stem or ""):match("^blk%.(%d%d?%d?%d?%d?%d?%d?)%.(.*)$")
  local is_fused = kind == "attn_qkv" and not family.layer_names[kind]
  for share, each in ipairs(is_fused and QKV or { kind or stem or name }) do
    local recipe = { kind = each, layer = layer, parts = { name }, share = is_fused and share or nil }
    local own = layer and family.layer_names[each]
    own = own and family.layer:format(tonumber(layer)) .. own or family.names[stem]
    if own and layer and share == 1 and not self:is_shifted(recipe) then
      self.pending[layer] = self.pending[layer] or {}
      table.insert(self.pending[layer], name)
    end
    local is_stacked = own and own:find("%.experts%.") and ending == ".weight"
    recipe.parts[2] = is_stacked and kind == "ffn_gate_exps" and name:gsub("_gate_", "_up_") or nil
    own = is_stacked and own or own and own .. ending or name
    if not (is_stacked and kind == "ffn_up_exps") then
      self.names[own], self.recipes[own] = true, recipe
    end
  end
end

---@param checkpoint tycho.Checkpoint
---@param file tycho.GgufFile
---@param family tycho.GgufFamily
---@return tycho.GgufTensors
function GgufTensors.open(checkpoint, file, family)
  local self = setmetatable({ file = file, family = family, config = checkpoint.whole_config, scope = checkpoint.scope,
    names = {}, recipes = {}, pending = {}, loaded = {} }, GgufTensors)
  self.dtype = checkpoint.dtype or usual_dtype(file, family)
  for _, entry in ipairs(file.list) do
    if not entry.name:find("^rope_f[%w_]+%.weight$") then
      self:add(entry.name)
    end
  end
  self.pending = checkpoint.conversion:is_active() and {} or self.pending
  return self
end

--- Whether 1 was added to it. That is taken off in float32, where it cost no bits that matter.
---@private
---@param recipe tycho.GgufRecipe
---@return boolean
function GgufTensors:is_shifted(recipe)
  return self.family.norms_plus_one == true and recipe.kind:find("_norm$") ~= nil
end

---@private
---@param layer string?
function GgufTensors:load_layer(layer)
  local names = self.pending[layer]
  if layer and names then
    self.pending[layer] = nil
    for name, tensor in pairs(tycho.load(self.file.path, { names = names, dtype = self.dtype }) --[[@as table]]) do
      self.loaded[name] = tensor
    end
  end
end

--- Frees `old`.
---@generic T
---@param old any
---@param new T
---@return T
local function replace(old, new)
  old:free()
  return new
end

--- The rows as an array {outer, a, b, inner}, with the middle axes swapped. Rows of another number are left as they
--- are, for the check of the shape to refuse.
---@param tensor any
---@param outer integer
---@param a integer
---@param b integer
---@param inner integer
---@return any
local function reordered(tensor, outer, a, b, inner)
  if tensor.size == 0 or a % 1 ~= 0 or tensor.shape[1] ~= outer * a * b * inner then
    return tensor
  end
  return replace(tensor, tycho.scope(function()
    local rows = is_quantized(tensor) and tensor:rows() or tensor
    rows = rows:reshape({ outer, a, b, -1 }):transpose(1, 2):contiguous():reshape(rows.shape)
    return is_quantized(tensor) and tensor:with_rows(rows) or rows
  end))
end

--- Each expert's gate, and then its other rows.
---@param gate any
---@param up any
---@return any
local function side_by_side(gate, up)
  if is_quantized(gate) ~= is_quantized(up) then
    gate = is_quantized(gate) and replace(gate, gate:dequantize()) or gate
    up = is_quantized(up) and replace(up, up:dequantize()) or up
  end
  return replace(gate, replace(up, tycho.concat({ gate, up }, { axis = 1 })))
end

--- Where the rows of q, k and v start in one tensor of all three, and where they end.
---@param config table
---@return integer[]
local function qkv_bounds(config)
  local queries, keys = config.num_attention_heads * config.head_dim, config.num_key_value_heads * config.head_dim
  return { 0, queries, queries + keys, queries + 2 * keys }
end

--- Leaves the tensor in the current scope.
---@private
---@param recipe tycho.GgufRecipe
---@param dtype string
---@param transposed? boolean
---@return any
function GgufTensors:make(recipe, dtype, transposed)
  local is_shifted, share, parts = self:is_shifted(recipe), recipe.share, {}
  self:load_layer(recipe.layer)
  for i, name in ipairs(recipe.parts) do
    parts[i] = self.loaded[name]
      or tycho.load(self.file.path, { name = name, dtype = is_shifted and "float32" or dtype })
    self.loaded[name] = nil
  end
  local tensor, rows = parts[2] and side_by_side(parts[1], parts[2]) or parts[1], (self.family.rows or {})[recipe.kind]
  if share then
    local whole, bounds = tensor, qkv_bounds(self.config)
    tensor = whole:slice(0, bounds[share], bounds[share + 1])
    if share < #QKV and self.scope then
      self.loaded[recipe.parts[1]] = whole -- for the next share
    else
      whole:free()
    end
  end
  if is_shifted then
    return replace(tensor, tycho.scope(function()
      return ((is_quantized(tensor) and tensor:dequantize() or tensor) - 1):cast(dtype)
    end))
  elseif transposed and tensor.ndim == 2 and not is_quantized(tensor) then
    return replace(tensor, tensor:transpose())
  end
  return rows and reordered(tensor, rows(self.config)) or tensor
end

--- Why the file's tensors do not fit the recipe.
---@private
---@param recipe tycho.GgufRecipe
---@return string?
function GgufTensors:problem_of(recipe)
  local gate, up = self.file.entries[recipe.parts[1]], self.file.entries[recipe.parts[2]]
  local is_paired = up and #gate.shape == 3 and table.concat(gate.shape, " ") == table.concat(up.shape, " ")
  if recipe.parts[2] and not (is_paired and gate.dtype:find("float") and up.dtype:find("float")) then
    return ("%s and %s must be stacks of matrices of one shape"):format(unpack(recipe.parts))
  end
  local rows = recipe.share and qkv_bounds(self.config)[#QKV + 1]
  if rows and self.file.entries[recipe.parts[1]].shape[1] ~= rows then
    return ("%s must have %d rows"):format(recipe.parts[1], rows)
  end
end

---@param name string
---@param _ integer[]
---@param transposed? boolean
---@return any
---@return string? problem
function GgufTensors:get(name, _, transposed)
  local recipe = self.recipes[name]
  local problem = recipe and self:problem_of(recipe)
  if not recipe or problem then
    return nil, problem
  end
  return scopes.run_in(self.scope or scopes.current(), self.make, self, recipe, self.dtype, transposed)
end

--- In float32, which holds the values of every type.
---@param name string
---@return tycho.DeviceArray
function GgufTensors:read(name)
  local recipe = self.recipes[name]
  local problem = self:problem_of(recipe)
  if problem then
    self.file:fail("io", "%s", problem)
  end
  return tycho.device("cpu"):use(tycho.scope, function()
    local tensor = self:make(recipe, "float32")
    tensor = is_quantized(tensor) and tensor:dequantize() or tensor
    return self.family.transposes and recipe.layer and tensor.ndim == 2 and tensor:transpose() or tensor
  end)
end

function GgufTensors:close()
  for _, tensor in pairs(self.loaded) do
    tensor:free()
  end
  self.loaded, self.pending, self.scope = {}, {}, nil
end

return GgufTensors
