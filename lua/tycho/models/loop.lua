-- The token loop of `generate`, `chat` and the scheduler. A step is a pass of the model and then a draw. The tokens go
-- from one step to the next on the device, so the host reads each step's results while the next one is being computed.
-- A schema's mask follows from the token before, so there only the pass runs ahead, and the draw is queued behind it
-- once that token has arrived.
local Sampler = require("tycho.models.sampler")

---@class tycho.Step
---@field sequences tycho.Sequence[] those that draw a token, by row
---@field stages? tycho.Stages nil if there are none
---@field is_queued? boolean whole, with its draw
---@field inbox? tycho.HostArray
---@field values? number[] what came in that
---@field delivered? integer how many rows have been

--- What decides the steps: a fixed batch or a scheduler.
---@class tycho.Batch
---@field sampler tycho.Sampler
---@field next_step fun(self: any): tycho.Step? begins to queue a step, if there is work for one
---@field draw fun(self: any, step: tycho.Step) queues the rest of it
---@field reject fun(self: any, sequence: tycho.Sequence, problem: string) no token can be drawn from its logits
---@field deliver fun(self: any, sequence: tycho.Sequence, text: string?) it has a new token

---@class tycho.Loop
---@field steps tycho.Step[] those in flight, the oldest first
---@field event? tycho.Event is done when the oldest is, once `queue` has returned
---@field extending? tycho.Sequence after an error, the one that it left with only a part of a token
---@field private batch tycho.Batch
---@field private depth 1|2 the most steps in flight
---@field private marked? tycho.Step the one that the event is behind
local Loop = {}
Loop.__index = Loop

---@param batch tycho.Batch
---@param depth 1|2
---@param event tycho.Event?
---@return tycho.Loop
function Loop.new(batch, depth, event)
  return setmetatable({ batch = batch, depth = depth, event = event, steps = {} }, Loop)
end

--- Queues as much as may be in flight, on the current stream.
function Loop:queue()
  local steps, batch = self.steps, self.batch
  while true do
    local oldest, latest = steps[1], steps[#steps]
    if self.event and oldest and oldest.is_queued and oldest ~= self.marked then -- nothing is queued behind it yet
      self.event:record()
      self.marked = oldest
    end
    if latest and not latest.is_queued then
      if latest.stages and latest.stages.has_schema and latest ~= oldest then
        return
      elseif latest.stages then
        batch:draw(latest)
        latest.inbox = batch.sampler:send(latest.stages)
      end
      latest.is_queued = true
    else
      local step = #steps < self.depth and batch:next_step()
      if not step then
        return
      end
      steps[#steps + 1] = step
    end
  end
end

--- Whether `collect` would find a step that has ended.
---@return boolean
function Loop:is_ready()
  local step = self.steps[1]
  return step ~= nil and step == self.marked and (step.values ~= nil or self.event:query())
end

--- Waits for the oldest step, and gives its tokens to the sequences that have not ended. `deliver` runs the script's
--- code, which may yield or come here again, so the step itself notes how far this has got.
function Loop:collect()
  local step, batch = self.steps[1], self.batch
  local sequences, stages = step.sequences, step.stages --[[@as tycho.Stages]]
  if not step.values then
    step.delivered, step.values = 0, step.inbox and step.inbox:table() or {}
    for row, sequence in ipairs(sequences) do
      local problem = not sequence.reason and batch.sampler:problem(stages, step.values, row)
      if problem then
        batch:reject(sequence, problem)
      end
    end
  end
  while step == self.steps[1] and step.delivered < #sequences do
    local row = step.delivered + 1
    local sequence = sequences[row]
    step.delivered = row
    if not sequence.reason then
      self.extending = sequence
      local text = sequence:extend(Sampler.read(stages, step.values, row, sequence.needs.alternatives))
      self.extending = nil
      batch:deliver(sequence, text)
    end
  end
  if step == self.steps[1] then
    table.remove(self.steps, 1)
    self.marked = nil
  end
end

--- Forgets the steps in flight.
function Loop:clear()
  self.steps, self.marked, self.extending = {}, nil, nil
end

return Loop
