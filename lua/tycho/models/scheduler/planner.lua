-- Continuous batching: which sequences run, and which of their tokens make up the next step. It knows no device.
--
-- Sequences start in the order of their arrival, once there is a seat and there are pages for all their tokens. Each
-- step has one token of every sequence that is decoding, and then a chunk of the prompts. If the pages run out, the
-- sequence that started last gives up its own and waits again. What is left of them by then is reused, and the rest
-- is computed anew. The oldest sequence always fits, so every one ends.
local Pages = require("tycho.models.scheduler.pages")
local Queue = require("tycho.models.scheduler.queue")
local shapes = require("tycho.models.scheduler.shapes")

---@class tycho.ScheduledSequence: tycho.Sequence
---@field request tycho.RequestState
---@field arrival integer
---@field total integer its tokens, with those that steps in flight will draw
---@field pages? tycho.PageList while it runs
---@field pages_version integer changes with that list
---@field start integer the first position of its latest step
---@field cached integer the position after the last
---@field is_long boolean whether it has LongRoPE's long frequencies
---@field row integer its place in its latest draw, from 0

---@class tycho.PlannerOptions
---@field seats integer
---@field chunk integer the most tokens of prompts in a step
---@field page_count integer
---@field page_size integer
---@field switch number the length past which cached entries no longer hold
---@field edits tycho.Edits
---@field counts tycho.SchedulerStats which it adds to

---@class tycho.Planner
---@field waiting tycho.Queue
---@field running tycho.ScheduledSequence[] in the order in which they started
---@field pages tycho.Pages
---@field most_running integer these two may be lowered
---@field chunk integer
---@field private options tycho.PlannerOptions
---@field private free_seats integer[]
---@field private weights_version? integer of the published pages
local Planner = {}
Planner.__index = Planner

local tickets = 0

---@return integer
local function new_ticket()
  tickets = tickets + 1
  return tickets
end

---@param options tycho.PlannerOptions
---@return tycho.Planner
function Planner.new(options)
  local self = { options = options, most_running = options.seats, chunk = options.chunk, running = {}, free_seats = {} }
  self.waiting, self.pages = Queue.new(), Pages.new(options.page_count, options.page_size)
  for i = 1, options.seats do
    self.free_seats[i] = options.seats - i
  end
  return setmetatable(self, Planner)
end

--- No step in flight may have the sequence.
---@param sequence tycho.ScheduledSequence
function Planner:add(sequence)
  sequence.total, sequence.pages = #sequence.ids, nil
  self.waiting:push_last(sequence)
end

---@private
---@param sequence tycho.ScheduledSequence
function Planner:publish(sequence)
  self.pages:publish(sequence.pages, sequence.ids, math.min(sequence.cached, #sequence.ids))
end

--- Its pages and its seat can be given out at once, since later steps run after those in flight.
---@param sequence tycho.ScheduledSequence
function Planner:remove(sequence)
  self.waiting:remove(sequence)
  if sequence.pages then
    self:publish(sequence)
    self.pages:release(sequence.pages)
    sequence.pages, self.free_seats[#self.free_seats + 1] = nil, sequence.seat
    local place = 1
    while self.running[place] ~= sequence do
      place = place + 1
    end
    table.remove(self.running, place)
  end
end

---@private
---@param sequence tycho.ScheduledSequence
function Planner:preempt(sequence)
  self:remove(sequence)
  self.waiting:push_first(sequence)
  self.options.counts.preemptions = self.options.counts.preemptions + 1
end

---@param sequence tycho.ScheduledSequence
---@return boolean
local function has_work(sequence)
  return not sequence.reason and sequence.total < sequence.length + sequence.budget
end

---@private
---@param sequence tycho.ScheduledSequence
function Planner:grow(sequence)
  self.pages:grow(sequence.pages)
  sequence.pages_version = new_ticket()
end

--- Gives each running sequence a page for its next token.
---@private
---@return integer decoding how many have only that token to compute
function Planner:make_room()
  local running, pages, place, decoding = self.running, self.pages, 1, 0
  while running[place] do
    local sequence = running[place]
    if not has_work(sequence) then
      place = place + 1
    elseif sequence.total > self.options.switch and not sequence.is_long then
      self:preempt(sequence)
    elseif sequence.total <= (#sequence.pages + sequence.pages.promised) * pages.size then
      place, decoding = place + 1, decoding + (sequence.total - sequence.cached == 1 and 1 or 0)
    elseif pages:available() > 0 then
      self:grow(sequence)
    else
      self:preempt(running[#running])
    end
  end
  return decoding
end

--- Starts the first waiting sequence if it can. That leaves a page for each of the others to grow by.
---@private
---@param is_first boolean of this step
---@return tycho.ScheduledSequence?
function Planner:admit(is_first)
  local sequence, running, counts = self.waiting:first(), self.running, self.options.counts
  if not sequence or #running >= self.most_running or sequence.total > #sequence.ids then
    return nil
  end
  local version = is_first and self.options.edits:version() or self.weights_version
  if version ~= self.weights_version then
    self.pages:forget()
    self.weights_version = version
  end
  sequence.is_long = sequence.total > self.options.switch
  sequence.pages = self.pages:acquire(sequence.ids, sequence.is_long, #running)
  if sequence.pages then
    self.waiting:remove(sequence)
    sequence.seat, sequence.ticket, sequence.pages_version = table.remove(self.free_seats), new_ticket(), new_ticket()
    sequence.cached = sequence.pages.published * self.pages.size
    running[#running + 1], counts.reused_tokens = sequence, counts.reused_tokens + sequence.cached
    return sequence
  end
end

--- The sequences of the next step, each with its `start` and `cached` set. Only the last can stop short of its `total`.
---@return tycho.ScheduledSequence[]
function Planner:plan()
  local room = shapes.room(self:make_room(), self.chunk)
  local rows, place, started = {}, 1, #self.running
  while room > 0 do
    local sequence = self.running[place] or self:admit(place == started + 1)
    if not sequence then
      break
    elseif has_work(sequence) then
      sequence.start, sequence.cached = sequence.cached, math.min(sequence.total, sequence.cached + room)
      rows[#rows + 1], room = sequence, room - (sequence.cached - sequence.start)
      while #sequence.pages * self.pages.size < sequence.cached do
        self:grow(sequence)
      end
      self:publish(sequence) -- a layer writes all its entries before it attends, so this very step can share them
    end
    place = place + 1
  end
  return rows
end

return Planner
