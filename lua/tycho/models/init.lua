-- `require("tycho.models")`: language models from Hugging Face checkpoints.
local hub = require("tycho.hub")

local Adapter = require("tycho.models.adapter")
local Checkpoint = require("tycho.models.checkpoint")
local Conversion = require("tycho.models.quantized.conversion")
local Loading = require("tycho.models.loading")
local Model = require("tycho.models.model")
local checks = require("tycho.checks")
local encode = require("tycho.json.encode")
local files = require("tycho.hub.files")
local gguf = require("tycho.models.gguf")
local interrupts = require("tycho.interrupts")
local layout = require("tycho.hub.layout")
local networks = require("tycho.models.networks")
local notices = require("tycho.models.notices")
local open_folder = require("tycho.models.folder")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

local models = {}

---@alias tycho.Architecture fun(checkpoint: tycho.Checkpoint): tycho.Network

--- The checks are here, so that the architectures' files, which users copy, need only the public API.
---@param name string
---@param architecture tycho.Architecture
---@return fun(checkpoint: tycho.Checkpoint, ...: any): tycho.Network
local function checked(name, architecture)
  return function(checkpoint, ...)
    checks.no_more(name, 1, ...)
    return architecture(checks.value(name, "the checkpoint", checkpoint, Checkpoint.rule))
  end
end

--- By the `model_type` of config.json.
---@type table<string, tycho.Architecture>
models.architectures = {}

--- The file of each of those.
---@type table<tycho.Architecture, string>
local FAMILIES = {}

local NAMES = "gemma2 gemma3 gemma3_text gpt2 gpt_neox llama mistral mixtral phi3 qwen2 qwen3 qwen3_moe"
for name in NAMES:gmatch("%S+") do
  local family = name:gsub("_text$", "")
  models.architectures[name] = checked(name, require("tycho.models.architectures." .. family))
  FAMILIES[models.architectures[name]] = family
end

---@class tycho.ModelOptions: tycho.DeviceOption
---@field revision? string a branch, a tag or a whole commit hash; default: "main"
---@field quiet? boolean write nothing to stderr
---@field dtype? "float32"|"float16"|"bfloat16" default: the checkpoint's
---@field quantize? tycho.WeightFormat|tycho.QuantizeModelOptions|false false gives floats; default: as it is stored
---@field adapter? string|false a PEFT folder with a LoRA adapter; default: the checkpoint's own, if it holds one
---@field architecture? tycho.Architecture default: the one that config.json names
---@field tokenizer? tycho.Tokenizer|false default: the checkpoint's, if it has one

local OPTIONS = {
  adapter = function(value)
    return value == false or Checkpoint.folder_rule(value), "the path of a folder, or false"
  end,
  architecture = checks.callback,
  device = checks.any,
  dtype = Checkpoint.dtype_rule,
  quantize = Conversion.rule,
  quiet = checks.flag,
  revision = checks.string,
  tokenizer = function(value)
    return value == false or checks.class_of(value) == "Tokenizer", "a Tokenizer or false"
  end,
}

---@param checkpoint tycho.Checkpoint
---@param options tycho.ModelOptions
---@return tycho.Architecture
local function architecture_of(checkpoint, options)
  if options.architecture then
    return options.architecture
  end
  local name = checkpoint:setting("model_type", checks.string)
  return models.architectures[name]
    or checkpoint:fail("unsupported", "the architecture '%s' is not implemented; there are %s", name,
      checks.names(models.architectures))
end

---@param checkpoint tycho.Checkpoint
---@param options tycho.ModelOptions
---@return tycho.Tokenizer?
local function tokenizer_of(checkpoint, options)
  if options.tokenizer ~= nil then
    return options.tokenizer or nil
  end
  local loaded, result = pcall(checkpoint.files.tokenizer)
  if not loaded then
    local hint = interrupts.is_one(result) and "" or "; with `tokenizer = false` the model works on ids"
    error(tostring(result) .. hint, 0)
  end
  return result
end

---@param checkpoint tycho.Checkpoint
---@param options tycho.ModelOptions
---@param arrays tycho.Scope
---@return tycho.Model
local function build(checkpoint, options, arrays)
  local architecture, tokenizer = architecture_of(checkpoint, options), tokenizer_of(checkpoint, options)
  checkpoint.tokenizer = options.tokenizer == nil and tokenizer or nil
  local family = FAMILIES[architecture]
  checkpoint.log = family and { family = family, config = encode("load", layout.CONFIG, checkpoint.whole_config) }
  local network = networks.check(architecture(checkpoint))
  local unused = checkpoint:finish()
  if family and checkpoint.files.refuse_unused then
    checkpoint.files.refuse_unused(unused)
  end
  if not options.quiet then
    notices.write(checkpoint.folder, unused)
  end
  return Model.new(network, checkpoint, tokenizer, arrays)
end

---@param folder_or_name string
---@param options tycho.ModelOptions
---@return tycho.CheckpointFiles
local function open_files(folder_or_name, options)
  local function refuse_early(path)
    if files.kind(path) ~= "folder" then
      return gguf.refuse_by_name(path)
    end
    local checkpoint = Checkpoint.open(open_folder(path), options.dtype)
    architecture_of(checkpoint, options)
    tokenizer_of(checkpoint, options)
  end
  local path = hub.resolve(folder_or_name,
    { revision = options.revision, quiet = options.quiet, before_weights = refuse_early })
  local file = files.kind(path) ~= "folder" and path or gguf.find_in(path)
  return file and gguf.open(file) or open_folder(path)
end

--- Loads the checkpoint in a folder or a GGUF file, or one from the hub. Blocks.
---@param folder_or_name string
---@param options? tycho.ModelOptions
---@return tycho.Model
function models.load(folder_or_name, options, ...)
  checks.no_more("load", 2, ...)
  options = checks.options("load", options, OPTIONS)
  local device, conversion = tycho.device(options.device), Conversion.new(options.quantize)
  local adapter = options.adapter and Adapter.open(options.adapter) -- before any download
  local checkpoint, arrays = Checkpoint.open(open_files(folder_or_name, options), options.dtype), scopes.new()
  if adapter == nil and checkpoint:has_file(layout.ADAPTER) then
    adapter = Adapter.open(checkpoint.folder)
  end
  checkpoint.adapter, checkpoint.conversion, checkpoint.scope = adapter or nil, conversion, arrays
  local built, result = pcall(device.use, device, scopes.run_in, arrays, build, checkpoint, options, arrays)
  if not built then
    scopes.close(arrays)
    error(result, 0)
  end
  -- The matrices that were joined have left as much memory behind, in blocks that little else can use.
  tycho.memory.trim({ device = device })
  return result
end

--- Starts the same load on another thread, and returns at once.
---@param folder_or_name string
---@param options? tycho.ModelOptions
---@return tycho.Loading
function models.load_async(folder_or_name, options, ...)
  checks.no_more("load_async", 2, ...)
  checks.value("load_async", "the folder or name", folder_or_name, checks.string)
  options = checks.options("load_async", options, OPTIONS)
  if options.architecture then
    checks.fail("unsupported", "load_async", "the option architecture cannot go to another thread; use `load`")
  end
  Conversion.new(options.quantize) -- which checks it
  options.device = tostring(tycho.device(options.device))
  return Loading.start(folder_or_name, options, function(path)
    return open_files(path, { quiet = true, tokenizer = false })
  end)
end

return models
