-- A checkpoint that is a GGUF file. It is presented as the Hugging Face checkpoint that it was converted from, so the
-- architectures need not know of it.
local FAMILIES = require("tycho.models.gguf.families")
local GgufFile = require("tycho.models.gguf.file")
local GgufTensors = require("tycho.models.gguf.tensors")
local checks = require("tycho.checks")
local config_of = require("tycho.models.gguf.config")
local core = require("tycho.core")
local encode = require("tycho.json.encode")
local files = require("tycho.hub.files")
local names = require("tycho.hub.gguf")
local pairs = require("tycho.pairs")

local gguf = {}

--- The model in a folder that has no safetensors file.
---@param folder string
---@return string? path
function gguf.find_in(folder)
  for _, name in ipairs(core.list_folder(folder)) do
    if name:find("%.safetensors$") then
      return nil
    end
  end
  local models = names.models_in(folder, files.kind(folder .. "/config.json") and 0 or 1)
  local chosen, problem = names.choose(models)
  return models[1] and folder .. "/" .. (chosen or checks.fail("io", "load", "%s: %s", folder, problem))
end

--- Spares the download of a model whose name says that it has a type which is not implemented. Of several types in a
--- name the last counts, since the others are those of the model that it was made from.
---@param path string
function gguf.refuse_by_name(path)
  local name = path:match("[^/]*$")
  local spaced = ("-" .. name:upper()):gsub("^.*(%W[IT]?Q%d_)", "%1"):gsub("^.*(%WB?F16)%.GGUF$", "%1")
  local kind = spaced:match("%W([IT]Q%d_%w+)") or spaced:match("%W(Q[23]_K)") or spaced:match("%W([MN][XV]FP4)")
  if kind then
    checks.fail("unsupported", "load", "%s: the type %s is not implemented; get the model as Q4_K_M, Q5_K_M, Q6_K or "
      .. "Q8_0", name, kind)
  end
end

--- The files in which transformers keeps a tokenizer.
---@param path string
---@return table<string, string>
local function tokenizer_texts(path)
  local tokenizer = require("tycho.tokenizer").load(path) --[[@as tycho.GgufTokenizer]]
  local settings, templates = tokenizer.special_tokens, tokenizer.gguf_templates or {}
  tokenizer:free()
  settings.tokenizer_class = "PreTrainedTokenizerFast"
  return {
    ["tokenizer.json"] = require("tycho.tokenizer.gguf").translate(path),
    ["tokenizer_config.json"] = encode("save", "the special tokens", settings),
    ["chat_template.jinja"] = templates.default,
    ["additional_chat_templates/tool_use.jinja"] = templates.tool_use,
  }
end

-- By the key under "general.sampling.".
local SAMPLING = { temp = "temperature", top_k = "top_k", top_p = "top_p", min_p = "min_p",
  penalty_repeat = "repetition_penalty" }

--- The converter records these from generation_config.json.
---@param file tycho.GgufFile
---@return table
local function generation_config_of(file)
  local settings = {}
  for key, name in pairs(SAMPLING) do
    settings[name] = file:number("general.sampling." .. key)
  end
  settings.top_k = settings.top_k and math.max(settings.top_k, 0) -- llama.cpp also takes -1 for none
  settings.do_sample = (settings.temperature or 0) > 0 or nil
  return settings
end

--- The metadata does not say which biases and norms a network has, so one that is left out would go unnoticed.
---@param file tycho.GgufFile
---@param unused string[]
local function refuse_unused(file, unused)
  table.sort(unused)
  for _, name in ipairs(unused) do
    if name:find("%.%d+%.") or name:find("^lm_head%.") or name:find("^embed_out%.") then
      file:fail("unsupported", "the architecture '%s' has no place for the tensor %.99s", file.architecture, name)
    end
  end
end

--- Reads only the header.
---@param path string any of its shards
---@return tycho.CheckpointFiles
function gguf.open(path)
  local file = GgufFile.open(names.shards(path)[1])
  local family = FAMILIES[file.architecture]
  if (file.metadata["general.type"] or "model") ~= "model" then
    file:fail("unsupported", "it is no model: its general.type is '%s'", file.metadata["general.type"])
  elseif not family then
    file:fail("unsupported", "the architecture '%s' is not implemented; there are %s", file.architecture,
      checks.names(FAMILIES))
  end
  file:refuse_problems()
  local config, has_tokenizer = config_of(file, family), file.metadata["tokenizer.ggml.tokens"] ~= nil
  local generation_config = generation_config_of(file)
  file.metadata = {} -- the model need not keep its lists
  return {
    path = file.path,
    config = config,
    config_name = "the metadata",
    generation_config = generation_config,
    tensors = function(checkpoint)
      return GgufTensors.open(checkpoint, file, family)
    end,
    refuse_unused = function(unused)
      refuse_unused(file, unused)
    end,
    tokenizer = function()
      return has_tokenizer and require("tycho.tokenizer").load(file.path) or nil
    end,
    texts = function()
      return has_tokenizer and tokenizer_texts(file.path) or {}
    end,
  }
end

return gguf
