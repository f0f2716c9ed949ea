-- `model:save`: a checkpoint with the model's weights as they are now, and the files that it was loaded with.
local checks = require("tycho.checks")
local core = require("tycho.core")
local encode = require("tycho.json.encode")
local export = require("tycho.models.quantized.export")
local files = require("tycho.hub.files")
local json = require("tycho.json")
local layout = require("tycho.hub.layout")
local layouts = require("tycho.json.layouts")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local replace_files = require("tycho.models.replace_files")
local replacement = require("tycho.models.replacement")
local tycho = require("tycho")

local saving = {}

saving.shard_bytes = 2 ^ 31 -- a quantised model is converted in host memory, a shard at a time

local INDEX = layout.WEIGHTS .. ".index.json"
local PROCESSOR_FILES = { "preprocessor_config.json", "processor_config.json" }
local TOKENIZER_FILES = {
  "added_tokens.json",
  "chat_template.jinja",
  "chat_template.json",
  "merges.txt",
  "special_tokens_map.json",
  "tokenizer.json",
  "tokenizer.model",
  "tokenizer_config.json",
  "vocab.json",
  "additional_chat_templates/tool_use.jinja",
}

--- A shallow copy of a JSON object, which is written as that would be.
---@param object table
---@return table
local function copy_of(object)
  local copy = {}
  for key, value in pairs(object) do
    copy[key] = value
  end
  layouts.keys[copy], layouts.spellings[copy] = layouts.keys[object] or {}, layouts.spellings[object]
  return copy
end

---@param config table
---@param model tycho.Model
---@param is_untied boolean?
---@return table
local function updated_config(config, model, is_untied)
  config = copy_of(config)
  config.dtype, config.torch_dtype = model.dtype, config.torch_dtype and model.dtype
  config.transformers_weights, config.quantization_config = nil, nil
  if is_untied then
    config.tie_word_embeddings = false
  end
  return config
end

---@param model tycho.Model
---@param is_untied boolean?
---@param quantization table?
---@return table<string, string|false> texts by the names of their files
local function settings_of(model, is_untied, quantization)
  local config = updated_config(checks.value("save", "model.config", model.config, checks.table), model, is_untied)
  if type(config.text_config) == "table" then
    config.text_config = updated_config(config.text_config, model, is_untied)
  end
  config.quantization_config = quantization
  local generation = copy_of(checks.value("save", "model.generation_config", model.generation_config, checks.table))
  local eos = checks.list("save", "model.eos", model.eos, checks.integer(0))
  local stored = generation.eos_token_id or config.eos_token_id
  if table.concat(eos, " ") ~= table.concat(type(stored) == "table" and stored or { stored }, " ") then
    (next(generation) and generation or config).eos_token_id = eos
  end
  if next(generation) and generation.eos_token_id == nil then -- transformers reads only this file, if it is there
    generation.eos_token_id = config.eos_token_id
  end
  return {
    [layout.CONFIG] = encode("save", "model.config", config),
    ["generation_config.json"] = next(generation) ~= nil and encode("save", "model.generation_config", generation),
  }
end

---@param path string
---@return string? bytes nil if there is no such file
local function read_file(path)
  if files.kind(path) then
    local file, problem = io.open(path, "rb")
    local bytes = file and file:read("*a")
    files.close(file)
    return bytes or checks.fail("io", "save", "%s: cannot read it: %s", path, (tostring(problem):gsub("^.*: ", "")))
  end
end

--- Adds the files that are copied as they are, and false for those that the model has none of.
---@param texts table<string, string|false>
---@param model tycho.Model
---@param source tycho.ModelSource
local function add_copies(texts, model, source)
  local tokenizer, folder = model.tokenizer, source.files.folder
  if tokenizer and tokenizer ~= source.tokenizer then
    if not tokenizer.folder then
      checks.fail("unsupported", "save", "the tokenizer's files are not known; load it from a folder, not a file")
    end
    folder = tokenizer.folder --[[@as string]]
  end
  local made = tokenizer and not folder and source.files.texts and source.files.texts() or {}
  for names, from in pairs({ [TOKENIZER_FILES] = folder or false, [PROCESSOR_FILES] = source.files.folder or false }) do
    for _, name in ipairs(names) do
      texts[name] = from and read_file(from .. "/" .. name) or made[name] or false
    end
  end
  if tokenizer and not texts["tokenizer.json"] then
    checks.fail("io", "save", "%s no longer has the tokenizer.json that is to be copied", folder or source.files.path)
  end
end

--- The index and the shards of the checkpoint that is being replaced.
---@param folder string
---@return string[]
local function older_shards(folder)
  local names = { INDEX }
  if files.kind(folder .. "/" .. INDEX) == "file" then
    local shards = json.load(folder .. "/" .. INDEX, { object = true }).weight_map
    for _, shard in pairs(type(shards) == "table" and shards or {}) do
      names[#names + 1] = type(shard) == "string" and shard:match("^[^/%c]+%.safetensors$") or nil
    end
  end
  return names
end

---@param weights tycho.SavedWeight[]
---@param most_bytes number
---@return tycho.SavedWeight[][]
local function shards_of(weights, most_bytes)
  local shards, bytes = { {} }, 0
  for _, weight in ipairs(weights) do
    if bytes > 0 and bytes + weight.nbytes > most_bytes then
      shards[#shards + 1], bytes = {}, 0
    end
    table.insert(shards[#shards], weight)
    bytes = bytes + weight.nbytes
  end
  return shards
end

--- Call it in a scope.
---@param path string
---@param shard tycho.SavedWeight[]
---@return table<string, integer> sizes of its tensors
local function write_shard(path, shard)
  local tensors, sizes = {}, {}
  for _, weight in ipairs(shard) do
    for name, tensor in pairs(tycho.scope(weight.make)) do
      tensors[name], sizes[name] = tensor, tensor.nbytes
    end
  end
  tycho.save(path, tensors, { metadata = { format = "pt" } })
  return sizes
end

--- Adds the writers of one file of weights, or of shards and their index.
---@param writers table<string, fun(path: string)|false>
---@param shards tycho.SavedWeight[][]
---@return string name of the file that leads to all tensors
local function add_weights(writers, shards)
  local index = { metadata = { total_size = 0 }, weight_map = {} }
  for i, shard in ipairs(shards) do
    local file = #shards == 1 and layout.WEIGHTS or ("model-%05d-of-%05d.safetensors"):format(i, #shards)
    writers[file] = function(path)
      for name, nbytes in pairs(tycho.scope(write_shard, path, shard)) do
        index.weight_map[name], index.metadata.total_size = file, index.metadata.total_size + nbytes
      end
    end
  end
  if #shards == 1 then
    return layout.WEIGHTS
  end
  writers[layout.WEIGHTS] = false
  writers[INDEX] = function(path) -- its name comes after those of the shards, and so it is written after them
    core.save_text(path, encode("save", "the index", index))
  end
  return INDEX
end

--- Call it in a scope.
---@param model tycho.Model
---@param source tycho.ModelSource
---@param tensors table<string, tycho.Weight> those that the model holds; the others are read from the source
---@param folder string
function saving.save(model, source, tensors, folder)
  if files.kind(folder .. "/" .. layout.ADAPTER) then
    checks.fail("io", "save", "%s: it holds an adapter, which would be applied to the saved weights", folder)
  end
  local most_bytes = math.huge
  for _, tensor in pairs(tensors) do
    most_bytes = replacement.is_quantized(tensor) and saving.shard_bytes or most_bytes
  end
  for name in pairs(source.tensors.names) do
    tensors[name] = tensors[name] or source.tensors:read(name)
  end
  local weights, quantization, is_untied = export(tensors, source)
  local texts = settings_of(model, is_untied or source.tensors.has_untied, quantization)
  local writers, replaces_source = {}, false
  add_copies(texts, model, source)

  for _, name in ipairs(older_shards(folder)) do
    writers[name] = false
  end
  for name, text in pairs(texts) do
    writers[name] = text and function(path)
      core.save_text(path, text)
    end
  end
  local own, file = source.files.folder, add_weights(writers, shards_of(weights, most_bytes))
  local write = writers[file]
  writers[file] = function(path)
    write(path)
    replaces_source = own ~= nil and files.kind(own .. path:match("/[^/]*$")) ~= nil
  end
  replace_files(folder, writers)
  if replaces_source then
    source.tensors:move_to(own .. "/" .. file)
  end
end

return saving
