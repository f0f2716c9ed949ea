-- A model as plain data and shared arrays, from which another Lua state makes the same model.
--
-- The network's closures cannot go to another state, so its architecture runs again there. Its checkpoint reads
-- nothing: it answers each request for weights from the log of the first load.
local Checkpoint = require("tycho.models.checkpoint")
local Model = require("tycho.models.model")
local checks = require("tycho.checks")
local core = require("tycho.core")
local encode = require("tycho.json.encode")
local json = require("tycho.json")
local networks = require("tycho.models.networks")
local pairs = require("tycho.pairs")
local scopes = require("tycho.scopes")
local templates = require("tycho.chat.templates")
local tycho = require("tycho")

require("tycho.chat") -- which a tokenizer cannot load by itself in a state without `require`

local CALL = "share_model"

local snapshots = {}

--- Everything but `log` and the settings is as in the model or its checkpoint.
---@class tycho.Snapshot
---@field log tycho.LoadLog
---@field generation_config string as JSON
---@field weights table<string, tycho.Weight>
---@field read_early table<string, true>
---@field names table<string, true>
---@field path string
---@field folder? string
---@field dtype string
---@field device string
---@field eos integer[]
---@field has_untied? boolean
---@field transposed table<string, true>
---@field tied? tycho.TiedPair
---@field tokenizer? tycho.Tokenizer
---@field is_own_tokenizer boolean
---@field templates? table<string, tycho.chat.Source>

--- Assignments to `model.weights` take effect first.
---@param model any
---@return tycho.Snapshot
function snapshots.take(model)
  checks.open(CALL, model, Model)
  local source, tokenizer = model.source, model.tokenizer
  if not source.log then
    checks.fail("unsupported", CALL, "only a model of one of Tycho's own architectures can go to another state")
  end
  return {
    log = source.log,
    generation_config = encode(CALL, "model.generation_config", model.generation_config),
    weights = model:on(CALL, nil, model.assignments.current, model.assignments),
    read_early = source.read_early,
    names = source.tensors.names,
    path = source.files.path,
    folder = source.files.folder,
    dtype = source.tensors.dtype,
    device = tostring(model.device),
    eos = model.eos,
    has_untied = source.tensors.has_untied,
    transposed = source.transposed,
    tied = source.tied,
    tokenizer = tokenizer,
    is_own_tokenizer = tokenizer == source.tokenizer,
    templates = tokenizer and templates.export(tokenizer),
  }
end

--- Stands in for the checkpoint's files. Only `model:save` opens the real ones.
---@param snapshot tycho.Snapshot
---@param reopen? fun(path: string): tycho.CheckpointFiles
---@return tycho.CheckpointFiles
local function files_of(snapshot, reopen)
  local real
  local function real_tensors()
    real = real or Checkpoint.open(assert(reopen)(snapshot.path), snapshot.dtype):tensors()
    return real
  end
  local tensors = { dtype = snapshot.dtype, names = snapshot.names, has_untied = snapshot.has_untied }
  function tensors.read(_, name)
    return real_tensors():read(name)
  end
  function tensors.move_to() -- `reopen` will find the new files
    real = nil
  end
  return {
    path = snapshot.path,
    folder = reopen and snapshot.folder,
    config = json.decode(snapshot.log.config),
    generation_config = json.decode(snapshot.generation_config),
    tensors = function() return tensors end,
    tokenizer = function() return snapshot.tokenizer end,
    texts = function()
      local files = assert(reopen)(snapshot.path)
      return files.texts and files.texts() or {}
    end,
  }
end

---@param snapshot tycho.Snapshot
---@param reopen? fun(path: string): tycho.CheckpointFiles
---@param scope tycho.Scope
---@return tycho.Model
local function build(snapshot, reopen, scope)
  local checkpoint = Checkpoint.open(files_of(snapshot, reopen), snapshot.dtype)
  checkpoint.origins:finish()
  checkpoint.origins.read, checkpoint.log, checkpoint.replayed = snapshot.read_early, snapshot.log, 0
  local network = networks.check(require("tycho.models.architectures." .. snapshot.log.family)(checkpoint))
  for name, weight in pairs(snapshot.weights) do
    checkpoint.given[name] = { weight }
  end
  checkpoint.transposed, checkpoint.tied = snapshot.transposed, snapshot.tied
  checkpoint.tokenizer = snapshot.is_own_tokenizer and snapshot.tokenizer or nil
  local model = Model.new(network, checkpoint, snapshot.tokenizer, scope)
  model.eos, model.source.is_shared = snapshot.eos, not reopen
  return model
end

--- The snapshot's arrays join the model, which frees them.
---@param receive fun(): tycho.Snapshot brings it into this state
---@param reopen? fun(path: string): tycho.CheckpointFiles without it the model cannot be saved
---@return tycho.Model
function snapshots.restore(receive, reopen)
  checks.libraries(CALL)
  core.check_uncaptured(CALL, "receiving a model")
  local scope = scopes.new()
  local snapshot = scopes.run_in(scope, receive)
  if snapshot.templates then
    templates.adopt(snapshot.tokenizer, snapshot.templates)
  end
  return tycho.device(snapshot.device):use(scopes.run_in, scope, build, snapshot, reopen, scope)
end

return snapshots
