-- What the thread of `models.load_async` runs. It has a stream of its own, so that the host's work does not queue
-- behind the load.
local models = require("tycho.models")
local snapshots = require("tycho.models.snapshot")
local tycho = require("tycho")

---@param job { [1]: string, [2]: tycho.ModelOptions }
---@return tycho.Snapshot
return function(job)
  local stream = tycho.Stream({ name = "load", device = job[2].device })
  local model = stream:use(models.load, job[1], job[2])
  stream:synchronize()
  stream:free()
  return snapshots.take(model)
end
