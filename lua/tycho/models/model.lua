-- A loaded model: the calls that scripts make on it.
local Cache = require("tycho.models.cache")
local Checkpoint = require("tycho.models.checkpoint")
local Hooks = require("tycho.models.hooks")
local Pass = require("tycho.models.pass")
local Prompts = require("tycho.models.prompts")
local Scheduler = require("tycho.models.scheduler")
local Weights = require("tycho.models.weights")
local chat = require("tycho.models.chat")
local checks = require("tycho.checks")
local continuations = require("tycho.models.continuations")
local core = require("tycho.core")
local divergence = require("tycho.models.divergence")
local generate = require("tycho.models.generate")
local generation = require("tycho.models.generation")
local pairs = require("tycho.pairs")
local references = require("tycho.models.references")
local scopes = require("tycho.scopes")
local score = require("tycho.models.score")
local templates = require("tycho.chat.templates")
local tycho = require("tycho")

--- What a model remembers of where it came from.
---@class tycho.ModelSource
---@field files tycho.CheckpointFiles
---@field tensors tycho.TensorSource
---@field tokenizer? tycho.Tokenizer the checkpoint's own
---@field transposed table<string, true> as in the checkpoint
---@field tied? tycho.TiedPair likewise
---@field log? tycho.LoadLog likewise
---@field read_early table<string, true> the tensors that the architecture read while it was loading
---@field is_shared? boolean it came from another state, and has no files

---@class tycho.Model
---@field tokenizer? tycho.Tokenizer
---@field config table config.json
---@field generation_config table generation_config.json, or else the generation settings of config.json
---@field weights table<string, tycho.DeviceArray> by their names in the checkpoint
---@field nbytes integer of the weights
---@field dtype tycho.Dtype
---@field device tycho.Device
---@field layers integer
---@field vocabulary integer
---@field hidden_size integer
---@field context integer
---@field eos integer[] the tokens that end a text
---@field network tycho.Network
---@field freed? boolean
---@field private arrays tycho.Scope
---@field source tycho.ModelSource
---@field assignments tycho.Weights
local Model = { __name = "Model" }
Model.__index = Model

---@param network tycho.Network
---@param checkpoint tycho.Checkpoint
---@param tokenizer tycho.Tokenizer?
---@param arrays tycho.Scope
---@return tycho.Model
function Model.new(network, checkpoint, tokenizer, arrays)
  local weights, nbytes = Weights.new(checkpoint.given, checkpoint.origins.read, arrays), 0
  for _, weight in pairs(weights.entries) do
    nbytes = nbytes + weight.nbytes
  end
  local matrix = type(network.head) ~= "function" and network.head --[[@as tycho.DeviceArray]] or nil
  return checks.instance({
    tokenizer = tokenizer,
    config = checkpoint.whole_config,
    generation_config = generation.config_of(checkpoint),
    weights = weights.entries,
    assignments = weights,
    nbytes = nbytes,
    dtype = matrix and matrix.dtype or checkpoint.dtype or "float32",
    device = matrix and matrix.device or tycho.device(),
    layers = #network.layers,
    vocabulary = matrix and matrix:dim(0) or network.vocabulary,
    hidden_size = matrix and matrix:dim(1) or network.hidden_size,
    context = network.context,
    eos = checkpoint:eos(),
    network = network,
    arrays = arrays,
    source = {
      files = checkpoint.files,
      tensors = checkpoint:tensors(),
      tokenizer = checkpoint.tokenizer,
      transposed = checkpoint.transposed,
      tied = checkpoint.tied,
      log = checkpoint.log,
      read_early = checkpoint.origins.read,
    },
  }, Model)
end

---@class tycho.ForwardOptions: tycho.StreamOption
---@field cache? tycho.Cache the ids follow what it holds, and are added to it
---@field hooks? table<string, tycho.Hook>
---@field last? boolean only the logits of each prompt's last position, without that axis

local FORWARD_OPTIONS = { cache = Cache.rule, hooks = checks.table, last = checks.flag, stream = checks.any }

--- Calls `fn` with the model's device current, and the stream if there is one, on the weights as they are assigned.
---@param call string
---@param stream tycho.Stream?
---@param fn function
---@param ... any
---@return any ...
function Model:on(call, stream, fn, ...)
  checks.stream(call, stream, self.device, "the model is on")
  return (stream or self.device):use(Weights.use, self.assignments, call, self.weights, fn, ...)
end

---@param prompts tycho.Prompts
---@param options tycho.ForwardOptions
---@return tycho.DeviceArray
local function forward(prompts, options)
  local cache, hooks = options.cache, Hooks.new("forward", options.hooks)
  if cache then
    cache:claim("forward", prompts.room, hooks)
  end
  local result = tycho.scope(function()
    local logits = prompts:logits(cache, hooks, options.last)
    logits = options.last and logits:select(1, 0) or logits
    return prompts.batched and logits or logits:select(0, 0)
  end)
  if cache then
    cache:commit(prompts.starts, prompts.ids)
  end
  return result
end

--- The float32 logits: {positions, vocabulary}, or {batch, longest, vocabulary} for a list of prompts.
---@param ids tycho.Prompt|tycho.Prompt[]|tycho.Array
---@param options? tycho.ForwardOptions
---@return tycho.DeviceArray
function Model:forward(ids, options, ...)
  checks.method("forward", self, Model, 2, ...)
  options = checks.options("forward", options, FORWARD_OPTIONS)
  local prompts = Prompts.new("forward", self, ids, options.cache)
  return self:on("forward", options.stream, forward, prompts, options)
end

--- The logits that a hidden state {..., hidden} would give if no layer followed it.
---@param x tycho.DeviceArray
---@param options? tycho.StreamOption
---@return tycho.DeviceArray
function Model:unembed(x, options, ...)
  checks.method("unembed", self, Model, 2, ...)
  options = checks.options("unembed", options, { stream = checks.any })
  core.check_open("unembed", x, "DeviceArray", "x")
  local form, shape = "%s {..., %s} on %s", x.shape
  local actual = form:format(x.dtype, shape[#shape] or "", x.device)
  local wanted = form:format(self.dtype, self.hidden_size, self.device)
  if actual ~= wanted then
    checks.fail("argument", "unembed", "x must be %s, got %s", wanted, actual)
  end
  return self:on("unembed", options.stream, tycho.scope, Pass.logits, Pass.new({ network = self.network }), x)
end

--- An empty cache. It grows as needed; `capacity` reserves positions beforehand.
---@param options? { batch?: integer, capacity?: integer }
---@return tycho.Cache
function Model:new_cache(options, ...)
  checks.method("new_cache", self, Model, 1, ...)
  options = checks.options("new_cache", options, { batch = checks.integer(1, 2 ^ 20), capacity = checks.integer(0) })
  return Cache.new(self, options.batch or 1, options.capacity or 0)
end

--- Continues a prompt, or each of a list. Blocks.
---@param prompt tycho.Prompt|tycho.Prompt[]|tycho.Array
---@param options? tycho.GenerateOptions
---@return any text the new text, or a list of them; nil without a tokenizer
---@return any ids the new ids, or a list of lists
---@return any reason "eos", "stop", "max_tokens", "context" or "on_token", or a list of them
---@return any logprobs with that option, the log-probability of each new id
---@return any alternatives if it is a number, the likeliest tokens at each step
function Model:generate(prompt, options, ...)
  checks.method("generate", self, Model, 2, ...)
  options = checks.options("generate", options, generation.OPTIONS)
  local prompts = Prompts.new("generate", self, prompt, options.cache)
  return self:on("generate", options.stream, generate.run, prompts, options)
end

--- Replies to a conversation, or to each of a list, through the checkpoint's chat template. Blocks.
---@param messages table[]|table[][]
---@param options? tycho.ChatOptions
---@return any text, any ids, any reason, any logprobs, any alternatives as from `generate`
function Model:chat(messages, options, ...)
  checks.method("chat", self, Model, 2, ...)
  options = checks.options("chat", options, chat.OPTIONS)
  return self:on("chat", options.stream, generate.run, chat.prompts("chat", self, messages, options), options)
end

--- Generates for many requests at once, without ever waiting for the device.
---@param options? tycho.SchedulerOptions
---@return tycho.Scheduler
function Model:scheduler(options, ...)
  checks.method("scheduler", self, Model, 1, ...)
  return Scheduler.new(self, options)
end

--- Whether the checkpoint has a template for `chat`.
---@return boolean
function Model:has_chat_template(...)
  checks.method("has_chat_template", self, Model, 0, ...)
  return self.tokenizer ~= nil and templates.exist(self.tokenizer)
end

--- How likely the model finds each continuation after its prompt. Blocks.
---@param prompts string|integer[]|(string|integer[])[]
---@param given string|table one continuation for each prompt, or a list of them
---@param options? tycho.ScoreOptions
---@return any sums the log-probability of each continuation, in lists as they were given
---@return any logprobs likewise, a list with that of each token
function Model:score(prompts, given, options, ...)
  checks.method("score", self, Model, 3, ...)
  options = checks.options("score", options, score.OPTIONS)
  core.check_uncaptured("score", "scoring")
  local groups, tree = continuations.read(self, prompts, given)
  return self:on("score", options.stream, score.run, self, groups, tree, options)
end

--- Runs one prompt, and names the first point at which the activations leave those of the reference. Blocks.
---@param reference tycho.Model|string|table<string, tycho.Array> a model, or a file or table of activations
---@param prompt tycho.Prompt|tycho.Array
---@param options? tycho.DivergenceOptions
---@return tycho.Divergence
function Model:compare(reference, prompt, options, ...)
  checks.method("compare", self, Model, 3, ...)
  options = checks.options("compare", options, divergence.OPTIONS)
  core.check_uncaptured("compare", "comparing models")
  local prompts = Prompts.new("compare", self, prompt)
  if #prompts.ids > 1 then
    checks.fail("argument", "compare", "it takes one prompt, got %d", #prompts.ids)
  elseif prompts.embeddings then
    checks.fail("argument", "compare", "it takes text or ids, got embeddings")
  end
  return tycho.with(references.new(reference, prompts), function(opened)
    return self:on("compare", options.stream, divergence.find, prompts, opened, options)
  end)
end

--- Writes a checkpoint that transformers loads. Blocks.
---@param folder string
function Model:save(folder, ...)
  checks.method("save", self, Model, 1, ...)
  checks.value("save", "the folder", folder, Checkpoint.folder_rule)
  core.check_uncaptured("save", "saving a model")
  if core.restricted or self.source.is_shared then
    checks.fail("unsupported", "save", "a model that was shared from another state has no files; save it there")
  end
  local saving = require("tycho.models.saving") -- which a restricted state cannot load
  self:on("save", nil, tycho.scope, saving.save, self, self.source, self.assignments:current(), folder)
end

--- Frees the weights.
function Model:free(...)
  if checks.close(self, Model, ...) then
    self.nbytes = 0
    scopes.close(self.arrays)
  end
end

return Model
