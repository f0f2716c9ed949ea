-- `require("tycho.hub")`: from the name of a model to a folder with its checkpoint. This file decides which files that
-- takes; hub/cache.lua keeps them, and hub/remote.lua gets them.
local Cache = require("tycho.hub.cache")
local Remote = require("tycho.hub.remote")
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local settings = require("tycho.hub.settings")
local system = require("tycho.hub.system")

require("tycho") -- which teaches the core to blame the script's line, and not one of these files

local fail = system.fail

local hub = {}

local CONFIG, WEIGHTS, INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
local OPTIONAL = { "tokenizer.json", "generation_config.json" }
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
  local weight_map, shards, seen = core.read_json(index_path).weight_map, {}, {}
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

--- The first file that a model cannot do without, and for which `has` is false.
---@param snapshot string
---@param has fun(file: string): boolean
---@return string?
local function first_missing(snapshot, has)
  if not has(CONFIG) then
    return CONFIG
  elseif has(WEIGHTS) then
    return nil
  elseif not has(INDEX) then
    return WEIGHTS
  end
  for _, shard in ipairs(shards_of(snapshot .. "/" .. INDEX)) do
    if not has(shard) then
      return shard
    end
  end
end

--- Brings a file into the cache, unless it is there. False if the commit has no such file.
---@param cache tycho.hub.Cache
---@param remote tycho.hub.Remote
---@param commit string
---@param file string
---@return boolean
local function fetch(cache, remote, commit, file)
  if cache:has(commit, file) or cache:is_absent(commit, file) then
    return cache:has(commit, file)
  end
  local found = remote:find(commit, file)
  if found then
    cache:add(found, function(path)
      remote:download(found, path)
    end)
  else
    cache:mark_absent(commit, file)
  end
  return found ~= nil
end

---@param cache tycho.hub.Cache
---@param remote tycho.hub.Remote
---@param commit string
local function fetch_optional(cache, remote, commit)
  for _, file in ipairs(OPTIONAL) do
    fetch(cache, remote, commit, file)
  end
end

--- Fetches the commit that the revision now stands for.
---@param cache tycho.hub.Cache
---@param remote tycho.hub.Remote
---@param revision string
---@param before_weights? fun(folder: string)
---@return string snapshot
local function download(cache, remote, revision, before_weights)
  local config = remote:find(revision, CONFIG)
  if not config then
    fail("io", "%s: there is no such folder, and the hub has no %s for it at '%s'", remote.name, CONFIG, revision)
  end
  local commit = (config --[[@as tycho.hub.File]]).commit
  -- These go first, so that a snapshot with weights has them too.
  fetch_optional(cache, remote, commit)
  if before_weights and fetch(cache, remote, commit, CONFIG) then
    before_weights(cache:snapshot(commit))
  end
  local missing = first_missing(cache:snapshot(commit), function(file)
    return fetch(cache, remote, commit, file)
  end)
  if missing == WEIGHTS and (remote:find(commit, PICKLES[1]) or remote:find(commit, PICKLES[2])) then
    fail("unsupported", "%s: it has only pickled weights, which can run code; convert them to safetensors", remote.name)
  elseif missing then
    fail("io", "%s: the hub has no %s for it at '%s'", remote.name, missing, revision)
  end
  cache:set_commit(revision, commit)
  return cache:snapshot(commit)
end

---@param name string
---@param options tycho.hub.Options
---@return string snapshot
local function resolve_name(name, options)
  local cache, remote = Cache.new(settings.cache_folder(), name), Remote.new(name, options.quiet)
  local revision = options.revision or "main"
  local commit = cache:commit_of(revision)
  local missing = commit and first_missing(cache:snapshot(commit), function(file)
    return cache:has(commit, file)
  end)
  if commit and not missing then
    -- Another program may have fetched only the weights. They are of use even if the rest cannot be had now.
    if not settings.is_offline() then
      local fetched, problem = pcall(fetch_optional, cache, remote, commit)
      if interrupts.is_one(problem) then
        error(problem, 0)
      elseif not fetched then
        remote:report("Going on without an optional file: %s", tostring(problem):match("resolve: (.*)") or problem)
      end
    end
    return cache:snapshot(commit)
  elseif settings.is_offline() then
    fail("io", "%s: there is no such folder, HF_HUB_OFFLINE is set, and %s lacks its %s at '%s'",
      name, cache.root, missing or CONFIG, revision)
  end
  return download(cache, remote, revision, options.before_weights)
end

---@class tycho.hub.Options
---@field revision? string a branch, a tag or a whole commit hash; "main" by default
---@field quiet? boolean write nothing to stderr
---@field before_weights? fun(folder: string) is called before weights are downloaded; an error prevents that

local OPTIONS = {
  before_weights = checks.callback,
  quiet = checks.flag,
  revision = function(value)
    return Cache.stays_inside(value), "a branch, a tag or a commit"
  end,
}

--- A folder as it is, or the snapshot of a named model in the Hugging Face cache. Blocks to download what that lacks.
---@param folder_or_name string
---@param options? tycho.hub.Options
---@return string folder
function hub.resolve(folder_or_name, options)
  if type(folder_or_name) ~= "string" or not folder_or_name:find("^%Z+$") then
    core.expected("resolve", "the model", "a folder or a name", folder_or_name)
  end
  options = checks.options("resolve", options, OPTIONS)
  if system.exists(folder_or_name .. "/") then
    return folder_or_name
  elseif system.exists(folder_or_name) then
    fail("io", "%s: it is a file; give the folder that holds %s and the weights", folder_or_name, CONFIG)
  elseif not is_name(folder_or_name) then
    fail("io", "%s: there is no such folder", folder_or_name)
  end
  return resolve_name(folder_or_name, options)
end

return hub
