-- A scheduler's graphs, by the shapes of their steps. Beyond a bound on their memory, the least recently used go.
local capture_step = require("tycho.models.capture_step")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local tycho = require("tycho")

---@class tycho.Graphs
---@field count integer
---@field nbytes integer
---@field captures integer
---@field private most_bytes number
---@field private is_on boolean without it, the Lua code runs each time
---@field private kept table<string, { graph: tycho.Graph, nbytes: integer, used: integer }>
---@field private launches integer
local Graphs = {}
Graphs.__index = Graphs

-- Small graphs cost the host and the driver more memory than they take from the pool.
local MOST_GRAPHS = 512

-- A step has two graphs, which must not push each other out.
local FEWEST_GRAPHS = 2

---@param most_bytes number
---@param is_on boolean
---@return tycho.Graphs
function Graphs.new(most_bytes, is_on)
  local self = { most_bytes = most_bytes, is_on = is_on, kept = {}, count = 0, nbytes = 0, captures = 0, launches = 0 }
  return setmetatable(self, Graphs)
end

---@private
function Graphs:drop_oldest()
  local oldest = next(self.kept) --[[@as string]]
  for key, entry in pairs(self.kept) do
    oldest = entry.used < self.kept[oldest].used and key or oldest
  end
  local entry = self.kept[oldest]
  self.kept[oldest], self.count, self.nbytes = nil, self.count - 1, self.nbytes - entry.nbytes
  entry.graph:free()
end

--- The closure is made here, and not in `run`, so that a warm step makes none.
---@private
---@param key string
---@param work fun(owner: any, shape: any)
---@param owner any
---@param shape any
function Graphs:capture(key, work, owner, shape)
  local before = tycho.memory.stats().in_use
  local graph = capture_step("poll", function()
    work(owner, shape)
  end)
  local nbytes = math.max(tycho.memory.stats().in_use - before, 0)
  self.kept[key] = { graph = graph, nbytes = nbytes, used = math.huge }
  self.count, self.nbytes, self.captures = self.count + 1, self.nbytes + nbytes, self.captures + 1
  while self.count > MOST_GRAPHS or self.nbytes > self.most_bytes and self.count > FEWEST_GRAPHS do
    self:drop_oldest()
  end
end

--- Queues what `work(owner, shape)` does, which must be the same whenever the key is.
---@param key string
---@param work fun(owner: any, shape: any) runs in a scope
---@param owner any
---@param shape any
function Graphs:run(key, work, owner, shape)
  if not self.is_on then
    return tycho.scope(work, owner, shape)
  elseif not self.kept[key] then
    self:capture(key, work, owner, shape)
  end
  local entry = self.kept[key]
  self.launches = self.launches + 1
  entry.used = self.launches
  entry.graph:launch()
end

function Graphs:clear()
  for key, entry in pairs(self.kept) do
    self.kept[key] = nil
    entry.graph:free()
  end
  self.count, self.nbytes = 0, 0
end

return Graphs
