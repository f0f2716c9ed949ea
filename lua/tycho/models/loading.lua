-- `models.load_async`: another thread loads the model in a Lua state of its own, and hands over a snapshot.
local checks = require("tycho.checks")
local core = require("tycho.core")
local snapshots = require("tycho.models.snapshot")
local waiting = require("tycho.waiting")

local WAIT_MS = 20 -- between two chances for Ctrl-C

---@class tycho.Loading
---@field fd integer readable once `poll` would give the model or raise; -1 once freed
---@field freed? boolean
---@field private worker userdata
---@field private holder userdata
---@field private finish fun(receive: fun(): tycho.Snapshot): tycho.Model
---@field private model? tycho.Model
local Loading = { __name = "Loading" }
Loading.__index = Loading

--- Raises the other state's error at the script's line.
---@param problem any
local function raise_again(problem)
  local kind, message = tostring(problem):match("tycho: (%a+): [%w_.]+: (.*)")
  core.raise("load_async", kind or "memory", message or tostring(problem))
end

---@param name string
---@param options tycho.ModelOptions checked; its device is an id
---@param reopen fun(path: string): tycho.CheckpointFiles
---@return tycho.Loading
function Loading.start(name, options, reopen)
  local tokenizer = options.tokenizer
  if tokenizer then
    options.tokenizer = false
  end
  local worker, holder, fd = core.start_worker({ "tycho.models.background", { name, options } })
  local function finish(receive)
    local model = snapshots.restore(receive, reopen)
    model.tokenizer = model.tokenizer or tokenizer or nil
    return model
  end
  return checks.instance({ worker = worker, holder = holder, fd = fd, finish = finish }, Loading)
end

--- The model, or nil while it is loading. Raises if the load has failed.
---@return tycho.Model?
function Loading:poll(...)
  checks.method("poll", self, Loading, 0, ...)
  core.check_uncaptured("poll", "polling")
  if not self.model and core.worker_is_done(self.worker, 0) then
    self.model = self.finish(function()
      local has_loaded, snapshot = core.worker_result(self.worker)
      return has_loaded and snapshot or raise_again(snapshot)
    end)
    core.close_worker(self.worker)
  end
  return self.model
end

--- Blocks until `poll` would give the model or raise.
function Loading:synchronize(...)
  checks.method("synchronize", self, Loading, 0, ...)
  repeat until self.model or core.worker_is_done(self.worker, WAIT_MS)
end

--- Yields until the model is there. Outside a coroutine it blocks.
---@return tycho.Model
function Loading:await(...)
  checks.method("await", self, Loading, 0, ...)
  while not self:poll() do
    if core.can_yield() then
      waiting.pause(self --[[@as tycho.Event]]) -- it has `fd` and `synchronize` as well
    else
      self:synchronize()
    end
  end
  return self.model
end

--- Stops a load that is under way, and does not wait for that. A model that `poll` has given stays.
function Loading:free(...)
  if checks.close(self, Loading, ...) then
    self.fd, self.model = -1, nil
    core.close_worker(self.worker)
    core.close_worker(self.holder)
  end
end

return Loading
