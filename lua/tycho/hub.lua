-- `require("tycho.hub")`: from the name of a model to a folder with its checkpoint, or to a GGUF file. This file
-- decides which files that takes; hub/cache.lua keeps them, and hub/remote.lua gets them.
local Cache = require("tycho.hub.cache")
local Progress = require("tycho.hub.progress")
local Remote = require("tycho.hub.remote")
local Retries = require("tycho.hub.retries")
local base = require("tycho.hub.base")
local checks = require("tycho.checks")
local core = require("tycho.core")
local files = require("tycho.hub.files")
local gguf = require("tycho.hub.gguf")
local interrupts = require("tycho.interrupts")
local json = require("tycho.json")
local layout = require("tycho.hub.layout")
local pairs = require("tycho.pairs")
local settings = require("tycho.hub.settings")

require("tycho") -- which teaches the core to blame the script's line, and not one of these files

local fail = base.fail

local hub = {}

local CONFIG, WEIGHTS = layout.CONFIG, layout.WEIGHTS
local TOKENIZER = "tokenizer.json"
local OPTIONAL = {
  TOKENIZER, "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "generation_config.json",
  layout.ADAPTER, "chat_template.jinja", "chat_template.json", "additional_chat_templates/tool_use.jinja",
}
local DEEPEST_FOLDER = 2 -- in which a GGUF model is looked for
local PICKLES = { "pytorch_model.bin", "pytorch_model.bin.index.json" }

--- The hub's own rule. Whatever breaks it is taken for a path.
---@param text string
---@return boolean
local function is_name(text)
  local owner, model = text:match("^([^/]*)/([^/]*)$")
  if owner then
    return is_name(owner) and is_name(model)
  end
  return text:find("^[%w_][%w_.-]*$") ~= nil and not (text:find("[.-]$") or text:find("%.%.") or text:find("%-%-"))
end

---@param index_path string
---@return string[]
local function shards_of(index_path)
  local weight_map, shards, seen = json.load(index_path, { object = true }).weight_map, {}, {}
  for _, shard in pairs(type(weight_map) == "table" and weight_map or {}) do
    if not Cache.stays_inside(shard) then
      fail("io", "%s: the shard '%s' is not a file of the repository", index_path, shard)
    end
    shards[#shards + 1] = not seen[shard] and shard or nil
    seen[shard] = true
  end
  if #shards == 0 then
    fail("io", "%s: it has no weight_map that lists shards", index_path)
  end
  table.sort(shards)
  return shards
end

--- The files that may hold the weights. A config that cannot be read is for its loader to explain.
---@param config_path string
---@return string[]
local function weight_files(config_path)
  local _, config = base.try(json.load, config_path)
  local names, problem = layout.weight_files(type(config) == "table" and config or {})
  return names or fail("io", "%s: %s", config_path, problem)
end

--- The first file that a model cannot do without, and for which `has` is false.
---@param snapshot string
---@param has fun(file: string): boolean
---@return string?
local function first_missing(snapshot, has)
  if not has(CONFIG) then
    return CONFIG
  end
  local candidates = weight_files(snapshot .. "/" .. CONFIG)
  for _, weights in ipairs(candidates) do
    if has(weights) then
      for _, shard in ipairs(layout.is_index(weights) and shards_of(snapshot .. "/" .. weights) or {}) do
        if not has(shard) then
          return shard
        end
      end
      return nil
    end
  end
  return candidates[1]
end

--- Brings a file into the cache, unless it is there. False if the hub has no such file, and then whether that is sure.
---@param cache tycho.hub.Cache
---@param remote tycho.hub.Remote
---@param commit string
---@param file string
---@return boolean found, boolean? certainly_absent
local function fetch(cache, remote, commit, file)
  if cache:has(commit, file) then
    return true
  end
  local found, certainly_absent = remote:find(commit, file)
  if found then
    cache:add(found, function(partial)
      remote:download(found, partial)
    end)
  elseif certainly_absent then
    cache:mark_absent(commit, file)
  end
  return found ~= nil, certainly_absent
end

---@param cache tycho.hub.Cache
---@param remote tycho.hub.Remote
---@param commit string
---@param is_cached boolean whether the model is, so that the files that the cache knows as absent are left out
local function fetch_optional(cache, remote, commit, is_cached)
  local doubtful = {}
  for _, file in ipairs(OPTIONAL) do
    if not (is_cached and cache:is_absent(commit, file)) then
      local found, certainly_absent = fetch(cache, remote, commit, file)
      doubtful[#doubtful + 1] = not (found or certainly_absent) and file or nil
      if found and file == layout.ADAPTER then
        fetch(cache, remote, commit, layout.ADAPTER_WEIGHTS)
      end
    end
  end
  -- Some mirrors answer so for each file that a model really lacks, which is not worth a note at every load.
  if doubtful[1] == TOKENIZER or doubtful[1] and not is_cached then
    remote.progress:note("Going on without %s of %s: the server answers 404, but does not say that the commit has none",
      table.concat(doubtful, ", "), remote.name)
  end
end

--- A repository without a checkpoint may be one of GGUF files. If it cannot be listed, the first problem stands.
---@param remote tycho.hub.Remote
---@param revision string
---@return nil
local function ask_for_tag(remote, revision)
  remote.patience = Retries.SHORT
  local is_listed, models = base.try(function()
    return gguf.models_among(select(2, remote:list(revision)))
  end)
  if is_listed and models[1] then
    fail("io", "%s: it has GGUF models; choose one by its tag, as in '%s:Q4_K_M': %s", remote.name, remote.name,
      gguf.shown(models))
  end
end

--- Fetches the commit that the revision now stands for.
---@param cache tycho.hub.Cache
---@param remote tycho.hub.Remote
---@param revision string
---@param before_weights? fun(folder: string)
---@return string snapshot
local function download(cache, remote, revision, before_weights)
  local config = remote:find(revision, CONFIG) or ask_for_tag(remote, revision)
    or fail("io", "%s: there is no such folder, and the hub has no %s for it at '%s'%s", remote.name, CONFIG, revision,
      os.getenv("HF_ENDPOINT") and "; is HF_ENDPOINT right?" or "")
  local commit = config.commit
  cache:add(config, function(partial)
    remote:download(config, partial)
  end)
  -- These go first, so that a snapshot with weights has them too.
  fetch_optional(cache, remote, commit, false)
  if before_weights then
    before_weights(cache:snapshot(commit))
  end
  local missing = first_missing(cache:snapshot(commit), function(file)
    return (fetch(cache, remote, commit, file))
  end)
  if missing == WEIGHTS and (remote:find(commit, PICKLES[1]) or remote:find(commit, PICKLES[2])) then
    fail("unsupported", "%s: it has only pickled weights, which can run code; convert them to safetensors", remote.name)
  elseif missing then
    ask_for_tag(remote, commit)
    fail("io", "%s: the hub has no %s for it at '%s'", remote.name, missing, revision)
  end
  cache:set_commit(revision, commit)
  return cache:snapshot(commit)
end

---@param remote tycho.hub.Remote
---@param options tycho.hub.Options
---@return string snapshot
local function resolve_name(remote, options)
  local cache = Cache.new(settings.cache_folder(), remote.name, remote.progress)
  local revision, offline = options.revision or "main", settings.offline_variable()
  local commit = cache:commit_of(revision)
  local missing = commit and first_missing(cache:snapshot(commit), function(file)
    return cache:has(commit, file)
  end)
  if commit and not missing then
    -- Another program may have fetched only the weights. They are of use even if the rest cannot be had now.
    if not offline then
      remote.patience = Retries.SHORT
      local fetched, problem = base.try(fetch_optional, cache, remote, commit, true)
      if not fetched then
        local reason = tostring(problem):match("resolve: (.*)") or problem
        remote.progress:note("Going on without an optional file: %s", reason)
      end
    end
    return cache:snapshot(commit)
  elseif offline then
    fail("io", "%s: there is no such folder, %s is set, and %s lacks its %s at '%s'",
      remote.name, offline, cache.root, missing or CONFIG, revision)
  end
  return download(cache, remote, revision, options.before_weights)
end

--- The first of a GGUF model's files for which `has` is false.
---@param model string
---@param has fun(file: string): boolean
---@return string?
local function missing_shard(model, has)
  for _, shard in ipairs(gguf.shards(model)) do
    if not has(shard) then
      return shard
    end
  end
end

---@param remote tycho.hub.Remote
---@param tag string
---@param options tycho.hub.Options
---@return string path
local function resolve_tag(remote, tag, options)
  local cache = Cache.new(settings.cache_folder(), remote.name, remote.progress)
  local revision, offline = options.revision or "main", settings.offline_variable()
  local commit = cache:commit_of(revision)
  local model, problem = gguf.choose(commit and gguf.models_in(cache:snapshot(commit), DEEPEST_FOLDER) or {}, tag)
  local missing = model and missing_shard(model, function(file)
    return cache:has(commit --[[@as string]], file)
  end)
  if commit and model and not missing then
    return cache:snapshot(commit) .. "/" .. model
  elseif offline then
    fail("io", "%s: there is no such folder, %s is set, and in %s at '%s' %s", remote.name, offline, cache.root,
      revision, problem or ("it lacks " .. missing))
  end
  local names
  commit, names = remote:list(revision)
  model, problem = gguf.choose(gguf.models_among(names), tag)
  local path = cache:snapshot(commit) .. "/" .. (model or fail("io", "%s: %s", remote.name, problem))
  if options.before_weights then
    options.before_weights(path)
  end
  missing = missing_shard(model --[[@as string]], function(file)
    return (fetch(cache, remote, commit, file))
  end)
  if missing then
    fail("io", "%s: the hub has no %s for it at '%s'", remote.name, missing, revision)
  end
  cache:set_commit(revision, commit)
  return path
end

--- Nil if the text may be a name on the hub.
---@param text string
---@param name string the text without its tag
---@param tag string?
---@return string? path
local function resolve_path(text, name, tag)
  local kind = files.kind(text)
  if kind == "folder" or kind and (gguf.has_extension(text) or core.is_gguf(text)) then
    return text
  elseif kind then
    fail("io", "%s: it is a file; give the folder that holds %s and the weights, or a GGUF file", text, CONFIG)
  elseif tag and files.kind(name) == "folder" then
    local model, problem = gguf.choose(gguf.models_in(name, DEEPEST_FOLDER), tag)
    return name .. "/" .. (model or fail("io", "%s: %s", name, problem))
  elseif not tag and gguf.has_extension(text) then
    fail("io", "%s: there is no such file; one on the hub is named as in 'owner/repository:Q4_K_M'", text)
  elseif not is_name(name) then
    fail("io", "%s: there is no such folder", text)
  end
end

---@class tycho.hub.Options
---@field revision? string a branch, a tag or a whole commit hash; "main" by default
---@field quiet? boolean write nothing to stderr
---@field before_weights? fun(path: string) is called before weights are downloaded; an error prevents that

local OPTIONS = {
  before_weights = checks.callback,
  quiet = checks.flag,
  revision = function(value)
    return Cache.stays_inside(value), "a branch, a tag or a commit"
  end,
}

--- A folder or a GGUF file as it is, or the snapshot of a named model in the Hugging Face cache. With a tag, as in
--- "owner/repo:Q4_K_M", the GGUF file in that snapshot or folder. Blocks to download what the cache lacks.
---@param folder_or_name string
---@param options? tycho.hub.Options
---@return string path
function hub.resolve(folder_or_name, options, ...)
  checks.no_more("resolve", 2, ...)
  if type(folder_or_name) ~= "string" or not folder_or_name:find("^%Z+$") then
    core.expected("resolve", "the model", "a folder or a name", folder_or_name)
  end
  options = checks.options("resolve", options, OPTIONS)
  local name, tag = folder_or_name:match("^(.+):([^:]+)$")
  name = name or folder_or_name
  local path = resolve_path(folder_or_name, name, tag)
  if path then
    return path
  end
  local remote = Remote.new(name, Progress.new(options.quiet))
  interrupts.finally(function()
    path = tag and resolve_tag(remote, tag, options) or resolve_name(remote, options)
  end, function()
    remote:close()
  end)
  return path --[[@as string]]
end

return hub
