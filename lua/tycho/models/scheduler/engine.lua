-- What a scheduler does: it runs the token loop on the planner's steps, ends requests, and recovers from errors.
--
-- A sequence's tokens on the host are all that is needed to go on with it. So after an error or an interrupt, wherever
-- that struck, the engine drops the steps in flight and its whole plan, and lets every sequence start again.
local Loop = require("tycho.models.loop")
local Planner = require("tycho.models.scheduler.planner")
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local pairs = require("tycho.pairs")
local scopes = require("tycho.scopes")
local waiting = require("tycho.waiting")

---@class tycho.EngineParts
---@field model tycho.Model
---@field limits tycho.PlannerOptions
---@field runner tycho.Runner
---@field stream tycho.Stream
---@field event tycho.Event
---@field scope tycho.Scope holds the runner's arrays

---@class tycho.Engine: tycho.EngineParts, tycho.Batch
---@field planner tycho.Planner
---@field private loop tycho.Loop
---@field private live table<tycho.ScheduledSequence, true> those that have not ended
---@field private arrivals integer
---@field private relief? integer the step at which the limits that an error has lowered are lifted
---@field private descriptor? integer once the script has asked for it
---@field private is_overridden? boolean the descriptor does not follow the event
---@field package is_sound boolean false from an error until the plan has been made anew
---@field private has_done_enough boolean this poll has queued a step with prompts, which takes the host longest
---@field private is_busy boolean the plan is being changed
---@field package late tycho.RequestState[] those that a finalizer has cancelled meanwhile
---@field private is_closed boolean
local Engine = {}
Engine.__index = Engine

local STEPS_IN_FLIGHT, SMALLEST_CHUNK, STEPS_UNTIL_RELIEF = 2, 16, 1024

---@param problem any
---@param kind string
---@return boolean
local function is_of_kind(problem, kind)
  return type(problem) == "string" and problem:find(("tycho: %s: "):format(kind), 1, true) ~= nil
end

--- Ctrl-C and a lack of memory in Lua are no request's fault, so they go to whoever called.
---@param problem any
---@return boolean
local function is_callers(problem)
  return problem == "not enough memory" or interrupts.is_one(problem) or is_of_kind(problem, "interrupted")
end

--- What a call raises, if anything.
---@param fn function
---@param ... any
---@return any
local function error_of(fn, ...)
  local ok, problem = pcall(fn, ...)
  if not ok and is_callers(problem) then
    error(problem, 0)
  end
  return not ok and problem or nil
end

---@param self tycho.EngineParts
---@return tycho.Engine
function Engine.new(self)
  ---@cast self tycho.Engine
  self.sampler, self.planner, self.live, self.arrivals = self.runner.sampler, Planner.new(self.limits), {}, 0
  self.loop, self.is_sound, self.is_closed = Loop.new(self, STEPS_IN_FLIGHT, self.event), true, false
  self.is_busy, self.late, self.has_done_enough = false, {}, false
  return setmetatable(self, Engine)
end

---@return boolean
function Engine:has_work()
  local planner = self.planner
  local is_busy = self.loop.steps[1] ~= nil or planner.running[1] ~= nil or planner.waiting.count > 0
  return not self.is_closed and (is_busy or not self.is_sound)
end

--- Makes the descriptor readable exactly when a poll would do something.
---@private
---@param has_news boolean? whether there is work that no poll has seen
function Engine:signal(has_news)
  if not self.descriptor or self.is_closed then
    return
  end
  local follows_event = self.loop.steps[1] and self.is_sound and not has_news
  if self.is_overridden or not follows_event then
    core.set_readable(self.event, false) -- an edge-triggered loop needs the change
  end
  if not follows_event then
    core.set_readable(self.event, self:has_work())
  elseif self.is_overridden then
    self.descriptor = self.event.fd
  end
  self.is_overridden = not follows_event
end

---@return integer?
function Engine:fd()
  if not self.descriptor then
    self.descriptor = self.event.fd
    self:signal(self.planner.waiting.count > 0)
  end
  return self.descriptor
end

--- Takes back what a sequence that has ended holds.
---@private
---@param sequence tycho.ScheduledSequence
function Engine:retire(sequence)
  local request = sequence.request
  self.live[sequence] = nil
  self.planner:remove(sequence)
  for i = #request.sequences, 1, -1 do
    if self.live[request.sequences[i]] then
      return
    end
  end
  request.engine, request.on_token = false, nil
end

---@package
---@param request tycho.RequestState
---@param reason "cancelled"|"error"
---@param problem any
function Engine:finish(request, reason, problem)
  if reason == "error" then
    request.error = problem
  end
  for _, sequence in ipairs(request.sequences) do
    sequence.reason = reason == "error" and reason or sequence.reason or reason
    self:retire(sequence)
  end
end

---@package
function Engine:start_again()
  local sequences, planner = {}, Planner.new(self.limits)
  for sequence in pairs(self.live) do
    sequence.pages, sequences[#sequences + 1] = nil, sequence
  end
  table.sort(sequences, function(a, b)
    return a.arrival < b.arrival
  end)
  self.loop:clear()
  self.planner = planner
  for _, sequence in ipairs(sequences) do
    if sequence.reason then
      self:retire(sequence)
    else
      planner:add(sequence)
    end
  end
  self.is_sound = true
end

--- A step has failed, and nothing says whose fault that is. So it is tried again at half the size, and a request fails
--- only once it has failed alone.
---@private
---@param problem any
function Engine:recover(problem)
  local failed, lacks_memory = self.planner, is_of_kind(problem, "memory")
  local suspect = failed.running[1] or failed.waiting:first()
  self:start_again()
  if lacks_memory then
    self.runner.graphs:clear()
  end
  if #failed.running > 1 or lacks_memory and failed.chunk > SMALLEST_CHUNK then
    self.planner.most_running = math.max(math.ceil(#failed.running / 2), 1)
    self.planner.chunk = lacks_memory and math.ceil(failed.chunk / 2) or failed.chunk
    self.relief = self.limits.counts.steps + STEPS_UNTIL_RELIEF
  elseif suspect and not suspect.reason then
    self:finish(suspect.request, "error", problem)
  end
end

---@param self tycho.Engine
---@param method function
---@param ... any
local function call_when_sound(self, method, ...)
  if not self.is_sound then
    self:start_again()
  end
  method(self, ...)
  while self.late[1] do
    self:finish(table.remove(self.late), "cancelled")
  end
end

--- Calls a method that changes the plan.
---@private
---@param method function
---@param request tycho.RequestState? passed to it. With one, an error is the caller's
---@param ... any
function Engine:guard(method, request, ...)
  self.is_busy = true
  local ok, problem = pcall(call_when_sound, self, method, request, ...)
  self.is_busy = false
  if ok or self.is_closed then
    return
  end
  self.is_sound = false
  self:signal()
  local torn = self.loop.extending --[[@as tycho.ScheduledSequence?]]
  if torn then
    self:finish(torn.request, "error", problem)
  end
  if request or is_callers(problem) then
    error(problem, 0)
  elseif not torn then
    self:recover(problem)
    self:signal()
  end
end

---@private
---@param request tycho.RequestState
function Engine:enter(request)
  for _, sequence in ipairs(request.sequences) do
    if not sequence.reason then
      self.arrivals, request.engine = self.arrivals + 1, self
      sequence.request, sequence.arrival = request, self.arrivals
      self.live[sequence] = true
      self.planner:add(sequence)
    end
  end
  self:signal(true)
end

---@param request tycho.RequestState
function Engine:submit(request)
  local ok, problem = pcall(self.guard, self, self.enter, request)
  for i = 1, ok and 0 or #request.sequences do
    request.sequences[i].reason = "cancelled"
  end
  scopes.resume(ok, problem)
end

---@param request tycho.RequestState
function Engine:cancel(request)
  if self.is_busy then
    for _, sequence in ipairs(request.sequences) do
      sequence.reason = sequence.reason or "cancelled"
    end
    return table.insert(self.late, request)
  end
  self:guard(self.finish, request, "cancelled")
  if not self.loop.steps[1] then
    self:signal()
  end
end

---@return tycho.ScheduledStep?
function Engine:next_step()
  local planner, counts = self.planner, self.limits.counts
  if self.relief and (counts.steps >= self.relief or not self:has_work()) then
    planner.most_running, planner.chunk, self.relief = self.limits.seats, self.limits.chunk, nil
  end
  local rows = self.has_done_enough and {} or planner:plan()
  for _, sequence in ipairs(rows) do
    counts.computed_tokens = counts.computed_tokens + sequence.cached - sequence.start
  end
  counts.steps = counts.steps + math.min(#rows, 1)
  local step = rows[1] and self.runner:begin_step(rows)
  self.has_done_enough = self.has_done_enough or step and step.has_prompts or false
  return step
end

---@param step tycho.ScheduledStep
function Engine:draw(step)
  self.runner:draw(step)
end

---@param sequence tycho.ScheduledSequence
---@param problem string
function Engine:reject(sequence, problem)
  local message = error_of(sequence.refuse_logits, sequence, "poll", self.model.dtype, problem)
  self:finish(sequence.request, "error", message)
end

--- The sequence is retired before its callback runs, which may never return if it yields.
---@param sequence tycho.ScheduledSequence
---@param text string?
function Engine:deliver(sequence, text)
  local request, counts = sequence.request, self.limits.counts
  local on_token = request.on_token
  counts.generated_tokens = counts.generated_tokens + 1
  if sequence.reason then
    self:retire(sequence)
  end
  if on_token then
    self.is_busy = false
    local ok, problem = pcall(sequence.announce, sequence, on_token, text)
    self.is_busy = true
    if not ok and is_callers(problem) then
      error(problem, 0)
    elseif not ok then
      self:finish(request, "error", problem)
    elseif sequence.reason then
      self:retire(sequence)
    end
  end
end

--- Whether the latest poll stopped before it had queued all that it could.
---@private
---@return boolean
function Engine:has_left_work()
  return self.has_done_enough and #self.loop.steps < STEPS_IN_FLIGHT
end

--- Each step that has ended is replaced at once. Their number is bounded, since on a quick model there is always one.
---@private
function Engine:turn()
  local loop = self.loop
  self.has_done_enough = false
  for _ = 1, STEPS_IN_FLIGHT do
    local is_ready = loop:is_ready()
    if is_ready then
      if self.descriptor and core.can_yield() then
        self:signal(true) -- a callback may suspend this poll, and then an edge-triggered loop needs another edge
      end
      loop:collect()
    end
    if self.is_closed then
      return
    elseif self.model.freed then
      self:start_again()
      for sequence in pairs(self.live) do
        self:finish(sequence.request, "error", error_of(checks.fail, "argument", "poll", "the Model has been freed"))
      end
    elseif is_ready or #loop.steps < STEPS_IN_FLIGHT and self:has_work() then
      self.stream:use(scopes.run_in, self.scope, loop.queue, loop)
    end
    if not is_ready or self.has_done_enough then
      break
    end
  end
  self:signal(self:has_left_work())
end

---@return boolean has_work
function Engine:poll()
  self:guard(self.turn)
  return self:has_work()
end

--- Waits until a poll would make progress, or in place of that yields once.
---@param yields boolean
function Engine:wait(yields)
  if yields then
    waiting.pause(self.event)
  elseif self.loop.steps[1] and not self:has_left_work() then
    error_of(self.event.synchronize, self.event) -- the next poll meets a failure of the device again
  end
end

--- Cancels every request, and frees what the device holds. Steps in flight still run. It needs no memory.
function Engine:close()
  self.is_closed = true
  for sequence in pairs(self.live) do
    sequence.reason, sequence.request.engine = sequence.reason or "cancelled", false
  end
  self.runner.graphs:clear()
  self.runner.cache:free()
  scopes.close(self.scope)
  self.event:free()
end

return Engine
