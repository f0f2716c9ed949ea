-- `generate` and `chat`: the token loop on a fixed batch. Each sequence keeps its row of an ordinary cache from start
-- to end, which is what hooks and the caller's own cache see. The positions advance on the device, so after the
-- prompts a step is one launch of one graph.
local Cache = require("tycho.models.cache")
local Hooks = require("tycho.models.hooks")
local Loop = require("tycho.models.loop")
local Pass = require("tycho.models.pass")
local Sampler = require("tycho.models.sampler")
local Seats = require("tycho.models.seats")
local Sequence = require("tycho.models.sequence")
local capture_step = require("tycho.models.capture_step")
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local pairs = require("tycho.pairs")
local recompute = require("tycho.models.recompute")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

local generate = {}

---@class tycho.FixedBatch: tycho.Batch
---@field prompts tycho.Prompts
---@field options tycho.GenerateOptions
---@field sequences tycho.Sequence[]
---@field hooks? tycho.Hooks
---@field cache tycho.Cache
---@field package scope? tycho.Scope the caller's, where `on_token` runs
---@field package most integer the largest budget
---@field package fewest integer the smallest
---@field package last_places integer[] the last position in the cache that a step may write, for each sequence
---@field package capacity integer
---@field package check_cache fun()
---@field package counters tycho.DeviceArray {3, sequences}: the position, slot and length of the latest token
---@field package limits tycho.DeviceArray the most that those may be
---@field package pass tycho.Pass
---@field package stages tycho.Stages
---@field package logits? tycho.DeviceArray those that wait for their draw: the prompts', and with a schema each step's
---@field package steps integer how many have been begun
---@field package is_captured boolean
---@field package graphs table<function, tycho.Graph>
local FixedBatch = {}
FixedBatch.__index = FixedBatch

--- Runs each prompt once, and gives each of its choices a copy of its row of the cache. Call it in a scope.
---@return tycho.DeviceArray logits {sequences, 1, vocabulary}
function FixedBatch:prefill()
  recompute.before_prompts(self)
  local logits = self.prompts:logits(self.cache, self.hooks, true)
  if #self.sequences == self.cache.batch then
    return logits
  end
  local rows = {}
  for i, sequence in ipairs(self.sequences) do
    rows[i] = sequence.prompt - 1
  end
  self.cache:commit(self.prompts.starts, self.prompts.ids)
  self.check_cache = self.cache:reorder(rows):claim(self.prompts.call, self.capacity, self.hooks)
  return logits:take(rows)
end

--- Makes the arrays of the steps. A sequence that reaches the context before the others stays on the slot after its
--- last entry, so that it can run beside them. Call it in a scope.
function FixedBatch:prepare()
  local model, count = self.prompts.model, #self.sequences
  local firsts, lasts = { {}, {}, {} }, { {}, {}, {} }
  local function set(columns, i, place)
    local position = math.min(place, model.context - 1)
    columns[1][i], columns[2][i], columns[3][i] = position, (i - 1) * self.cache.capacity + place, place + 1
  end
  for i, place in ipairs(self.last_places) do
    set(firsts, i, self.sequences[i].length - 1)
    set(lasts, i, place)
  end
  self.counters, self.limits = tycho.array(firsts, "int64"), tycho.array(lasts, "int64")
  self.pass = Pass.new({
    network = model.network,
    cache = self.cache,
    hooks = self.hooks,
    positions = self.counters:select(0, 0):reshape({ -1, 1 }),
    slots = self.counters:select(0, 1),
    length = self.counters:select(0, 2),
  })
  self.sampler = Sampler.new({
    seats = Seats.new(count),
    rows = count,
    capacity = self.capacity,
    vocabulary = model.vocabulary,
    may_force = self.hooks and self.hooks:reaches("logits"),
  })
  self.stages = self.sampler:stages(self.sequences, count)
  self.sampler:load(self.stages, self.sequences)
end

--- Moves each sequence on by the token that it has drawn. Call it in a scope.
---@return tycho.DeviceArray logits
function FixedBatch:forward()
  local counters = self.counters
  counters:add(1, { out = counters })
  if self.fewest < self.most then -- otherwise no counter reaches its limit, and a step has one kernel less
    counters:minimum(self.limits, { out = counters })
  end
  return self.pass:logits(self.pass:hidden(self.sampler.tokens))
end

--- Call it in a scope.
function FixedBatch:forward_to_logits()
  self:forward():clone({ out = self.logits })
end

--- Call it in a scope.
function FixedBatch:draw_from_logits()
  self.sampler:draw(self.stages, self.logits, self.pass.length)
end

--- Call it in a scope.
function FixedBatch:forward_and_draw()
  self.sampler:draw(self.stages, self:forward(), self.pass.length)
end

--- Queues the work of one of the methods above.
---@param method function
function FixedBatch:run(method)
  if not self.is_captured then
    return tycho.scope(method, self)
  end
  self.graphs[method] = self.graphs[method] or capture_step(self.prompts.call, function()
    method(self)
  end)
  self.graphs[method]:launch()
end

---@return tycho.Step
function FixedBatch:begin_step()
  if self.steps > 0 then
    recompute.before_step(self, self.steps)
    self:run(self.stages.has_schema and self.forward_to_logits or self.forward_and_draw)
  end
  self.steps = self.steps + 1
  return { sequences = self.sequences, stages = self.stages }
end

---@return tycho.Step?
function FixedBatch:next_step()
  return self.steps < self.most and self:begin_step() or nil
end

function FixedBatch:draw()
  if self.stages.has_schema then
    self.sampler:load(self.stages, self.sequences)
    self:run(self.draw_from_logits)
  elseif self.logits then
    tycho.scope(self.draw_from_logits, self)
    self.logits:free()
    self.logits = nil
  end
end

---@param sequence tycho.Sequence
---@param problem string
function FixedBatch:reject(sequence, problem)
  sequence:refuse_logits(self.prompts.call, self.prompts.model.dtype, problem, self.prompts.batched)
end

---@param sequence tycho.Sequence
---@param text string?
function FixedBatch:deliver(sequence, text)
  if self.options.on_token then
    scopes.run_in(self.scope, sequence.announce, sequence, self.options.on_token, text)
  end
end

---@return boolean
function FixedBatch:goes_on()
  for _, sequence in ipairs(self.sequences) do
    if not sequence.reason then
      return true
    end
  end
  return false
end

--- Steps until every reply has ended and, for the caller's cache, has been through the model. Call it in a scope.
---@param event tycho.Event? to await
function FixedBatch:decode(event)
  self.logits = tycho.scope(self.prefill, self)
  self:prepare()
  self.logits = self.stages.has_schema and self.logits:clone() or self.logits -- they may be a hook's own array
  -- Lua code must not see a step that is then dropped, so without a graph nothing runs ahead.
  local loop = Loop.new(self, self.is_captured and 2 or 1, event)
  while self:goes_on() do
    loop:queue()
    if event then
      event:await()
      self.check_cache()
    end
    loop:collect()
    self.check_cache()
  end
  if self.options.cache and self.most > 0 and not loop.steps[1] then
    self:begin_step()
  end
end

---@param prompts tycho.Prompts
---@param options tycho.GenerateOptions
---@return tycho.FixedBatch
local function new_batch(prompts, options)
  local sequences, scope = Sequence.list(prompts, options, prompts.model.context), scopes.current()
  local self = { prompts = prompts, options = options, sequences = sequences, scope = scope, steps = 0, graphs = {} }
  self.hooks = Hooks.new(prompts.call, options.hooks)
  self.most, self.fewest, self.last_places, self.capacity = 0, math.huge, {}, prompts.room
  for i, sequence in ipairs(sequences) do
    sequence.seat, sequence.ticket = i - 1, i
    self.most, self.fewest = math.max(self.most, sequence.budget), math.min(self.fewest, sequence.budget)
  end
  local unfed = options.cache and 0 or 1 -- a reply's last token goes through the model only for the caller's cache
  for i, sequence in ipairs(sequences) do
    self.last_places[i] = sequence.length + math.max(math.min(sequence.budget, self.most - 1) - unfed, 0)
    self.capacity = math.max(self.capacity, self.last_places[i] + 1)
  end
  self.is_captured = self.most > 1 and (options.graph or options.graph == nil and not self.hooks)
  return setmetatable(self, FixedBatch)
end

---@param prompts tycho.Prompts
---@param options tycho.GenerateOptions
---@return any ... the text, the ids, the reason, and what `logprobs` asks for
function generate.run(prompts, options)
  if options.cache and (options.choices or 1) > 1 then
    local message = "choices cannot share a cache; fork it, and give the prompt once for each row"
    checks.fail("argument", prompts.call, message)
  end
  local batch, event = new_batch(prompts, options), options.await and core.can_yield() and tycho.Event() or nil
  interrupts.finally(function()
    batch.cache = options.cache or Cache.new(prompts.model, #prompts.ids, batch.capacity)
    batch.check_cache = batch.cache:claim(prompts.call, batch.capacity, batch.hooks)
    tycho.scope(batch.decode, batch, event)
  end, function()
    for _, graph in pairs(batch.graphs) do
      graph:free()
    end
    if event then
      event:free()
    end
    if batch.cache and not options.cache then
      batch.cache:free()
    end
  end)
  -- The results come before the cache's lengths change, since they can fail for lack of memory.
  local results = Sequence.results(batch.sequences, prompts.batched)
  if options.cache then
    local added = {}
    for i, sequence in ipairs(batch.sequences) do
      added[i] = table.move(sequence.ids, prompts.starts[i] + 1, #sequence.ids, 1, {})
    end
    options.cache:commit(prompts.starts, added)
  end
  return unpack(results, 1, results.n)
end

return generate
