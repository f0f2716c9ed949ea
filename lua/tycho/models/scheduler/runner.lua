-- The device's side of a scheduler: the paged cache, and the two graphs of a step. The first runs the layers on packed
-- tokens, and the second the head and the draw. One upload of integers tells both what to do, so that graphs differ
-- only in their shapes.
local Cache = require("tycho.models.cache")
local Graphs = require("tycho.models.scheduler.graphs")
local Pass = require("tycho.models.pass")
local Sampler = require("tycho.models.sampler")
local Seats = require("tycho.models.seats")
local shapes = require("tycho.models.scheduler.shapes")
local tycho = require("tycho")

--- A step's sizes with their padding, and where the fields of its upload start.
---@class tycho.StepShape
---@field key string
---@field sequences integer
---@field tokens integer
---@field keys integer
---@field is_packed boolean otherwise each sequence has one token
---@field at table<string, integer>
---@field values integer[] the upload

---@class tycho.ScheduledStep: tycho.Step
---@field keys integer
---@field has_prompts boolean

---@class tycho.RunnerOptions
---@field seats integer
---@field chunk integer
---@field page_count integer
---@field page_size integer
---@field context integer
---@field graph boolean
---@field graph_bytes number

---@class tycho.Runner
---@field cache tycho.Cache its one row is all the pages, end to end
---@field sampler tycho.Sampler
---@field graphs tycho.Graphs
---@field private model tycho.Model
---@field private options tycho.RunnerOptions
---@field private seats tycho.Seats with one more, for padding
---@field private padding table stands for the sequence of such a row
---@field private input tycho.DeviceArray
---@field private hidden tycho.DeviceArray {seats, 1, hidden}: the last layer's output for each sequence's last token
---@field private shapes table<string, tycho.StepShape>
local Runner = {}
Runner.__index = Runner

--- The fields of the upload, in order, with their sizes. The draw reads the first two, so those never move. A token
--- that the host has not seen yet is copied from row `sources[i]` of the latest draw to `ids[targets[i]]`. Where there
--- is nothing to copy, the target is the spare last entry.
---@param seats integer
---@param sequences integer
---@param tokens integer
---@param is_packed boolean
---@return table<string, integer> at
---@return integer size
local function lay_out(seats, sequences, tokens, is_packed)
  local at, size = {}, 0
  local function add(name, count)
    at[name], size = size, size + count
  end
  add("length", seats)
  add("seats", seats)
  add("sources", sequences)
  add("targets", sequences)
  add("ids", tokens + 1)
  for _, name in ipairs(is_packed and { "totals", "offsets" } or { "positions", "slots" }) do
    add(name, name == "offsets" and sequences + 1 or sequences)
  end
  return at, size
end

--- Call it in a scope.
---@param model tycho.Model
---@param options tycho.RunnerOptions
---@return tycho.Runner
function Runner.new(model, options)
  local count, seats = options.seats, Seats.new(options.seats + 1)
  local _, largest = lay_out(count, count, shapes.tokens(count + options.chunk), true) -- no decoding step is larger
  seats:declare("pages", math.ceil(options.context / options.page_size), "int32")
  return setmetatable({
    model = model,
    options = options,
    seats = seats,
    shapes = {},
    padding = { seat = count, start = 0, cached = 0, total = 0, ids = {}, pages = { 0 } },
    graphs = Graphs.new(options.graph_bytes, options.graph),
    input = tycho.zeros(largest, "int64"),
    hidden = tycho.zeros({ count, 1, model.hidden_size }, model.dtype),
    sampler = Sampler.new({ seats = seats, rows = count, capacity = options.context, vocabulary = model.vocabulary }),
    cache = Cache.new(model, 1, (options.page_count + 1) * options.page_size),
  }, Runner)
end

--- As a cache's method, for a pass.
---@param number integer
---@return tycho.Array keys {pages, page_size, kv_heads, head_size}
---@return tycho.Array values
function Runner:layer(number)
  local keys, values = self.cache:layer(number)
  local shape = { self.options.page_count + 1, self.options.page_size, keys:dim(2), keys:dim(3) }
  return keys:reshape(shape), values:reshape(shape)
end

---@private
---@param rows tycho.ScheduledSequence[]
---@return tycho.StepShape
function Runner:shape_of(rows)
  local options, tokens, longest = self.options, 0, 0
  for _, sequence in ipairs(rows) do
    tokens, longest = tokens + sequence.cached - sequence.start, math.max(longest, sequence.total)
  end
  local is_packed = tokens > #rows
  local sequences = math.min(is_packed and shapes.sequences(#rows) or shapes.rows(#rows), options.seats)
  local keys = math.min(shapes.keys(longest, self.model.device), options.context)
  tokens = is_packed and shapes.tokens(tokens) or sequences
  local key = ("%d %d %d"):format(sequences, is_packed and tokens or 0, keys)
  if not self.shapes[key] then
    local values, at, size = {}, lay_out(options.seats, sequences, tokens, is_packed)
    for i = 1, size do
      values[i] = 0
    end
    self.shapes[key] = {
      key = key, sequences = sequences, tokens = tokens, keys = keys, is_packed = is_packed, at = at, values = values,
    }
  end
  return self.shapes[key]
end

--- Fills in the upload. Padding has no keys to see, and writes its own to page 0.
---@private
---@param shape tycho.StepShape
---@param rows tycho.ScheduledSequence[]
function Runner:describe(shape, rows)
  local values, at, page_size, token = shape.values, shape.at, self.options.page_size, 0
  for row = 1, shape.sequences do
    local sequence, source, target = rows[row] or self.padding, 0, shape.tokens
    for position = sequence.start, sequence.cached - 1 do
      token = token + 1
      values[at.ids + token] = sequence.ids[position + 1] or 0
    end
    if sequence.cached > #sequence.ids then
      source, target = sequence.row, token - 1
    end
    values[at.length + row], values[at.seats + row] = sequence.cached, sequence.seat
    values[at.sources + row], values[at.targets + row] = source, target
    if shape.is_packed then
      values[at.offsets + row + 1], values[at.totals + row] = token, sequence.total
    else
      local page = sequence.pages[math.floor(sequence.start / page_size) + 1]
      values[at.positions + row], values[at.slots + row] = sequence.start, page * page_size + sequence.start % page_size
    end
  end
  for padding = token + 1, shape.tokens do
    values[at.ids + padding] = 0
  end
end

--- Gives a packed pass what differs by token. The device works that out, since a long upload would hold up the host.
---@param pass tycho.Pass
---@param totals tycho.DeviceArray {sequences}
---@param tokens integer
---@param page_size integer
local function locate_tokens(pass, totals, tokens, page_size)
  local token, ends = tycho.arange(tokens), pass.offsets:slice(0, 1)
  local ended = tycho.searchsorted(ends, token, { side = "right" })
  local is_real, row = ended:lt(ends.size), ended:minimum(ends.size - 1)
  local position = tycho.where(is_real, (pass.length - ends):take(row) + token, 0)
  local page = pass.pages:flatten():take(row * pass.pages:dim(1) + position:floor_divide(page_size)):cast("int64")
  pass.slots = tycho.where(is_real, page * page_size + position % page_size, 0) --[[@as tycho.DeviceArray]]
  pass.positions = position:expand_dims(0) --[[@as tycho.DeviceArray]]
  pass.totals = totals:take(row):expand_dims(0) --[[@as tycho.DeviceArray]]
end

--- The work of the first graph.
---@private
---@param shape tycho.StepShape
function Runner:run_layers(shape)
  local sequences, tokens = shape.sequences, shape.tokens
  local function field(name, count)
    return shape.at[name] and self.input:slice(0, shape.at[name], shape.at[name] + count)
  end
  local moves = { src_index = field("sources", sequences), dst_index = field("targets", sequences), unique = true }
  field("ids", tokens + 1):copy_indexed(self.sampler.tokens:flatten(), moves)
  local pass = Pass.new({
    network = self.model.network,
    cache = self --[[@as tycho.Cache]],
    pages = self.seats:rows("pages", field("seats", sequences), math.ceil(shape.keys / self.options.page_size)),
    length = field("length", sequences),
    offsets = field("offsets", sequences + 1),
  })
  local ids, out = field("ids", tokens), self.hidden:slice(0, 0, sequences)
  if shape.is_packed then
    locate_tokens(pass, field("totals", sequences), tokens, self.options.page_size)
    pass:hidden(ids:expand_dims(0)):select(0, 0):take(pass.offsets:slice(0, 1) - 1, { out = out:select(1, 0) })
  else
    pass.positions, pass.slots = field("positions", tokens):expand_dims(1), field("slots", tokens)
    pass:hidden(ids:expand_dims(1)):clone({ out = out })
  end
end

--- The work of the second.
---@private
---@param step tycho.ScheduledStep
function Runner:run_head(step)
  local stages, seats = step.stages --[[@as tycho.Stages]], self.options.seats
  local logits = Pass.new({ network = self.model.network }):logits(self.hidden:slice(0, 0, stages.rows))
  local length = self.input:slice(0, 0, stages.rows)
  self.sampler:draw(stages, logits, length, self.input:slice(0, seats, seats + stages.rows), step.keys)
end

---@param sequence tycho.ScheduledSequence
---@return integer[]
local function page_numbers(sequence)
  return table.move(sequence.pages, 1, #sequence.pages, 1, {})
end

---@param sequence tycho.ScheduledSequence
---@return number
local function pages_version(sequence)
  return sequence.pages_version
end

--- Queues the layers of a step.
---@param rows tycho.ScheduledSequence[] the planner's. It becomes the step's list of those that draw
---@return tycho.ScheduledStep
function Runner:begin_step(rows)
  local shape, last = self:shape_of(rows), rows[#rows]
  self.seats:update("pages", rows, page_numbers, nil, pages_version)
  self:describe(shape, rows)
  self.input:copy_from(shape.values, tycho.current_stream())
  self.graphs:run(shape.key, self.run_layers, self, shape)

  rows[#rows] = last.cached == last.total and last or nil
  for row, sequence in ipairs(rows) do
    sequence.row, sequence.total = row - 1, sequence.total + 1
  end
  local stages = rows[1] and self.sampler:stages(rows, math.min(shapes.rows(#rows), self.options.seats))
  return { sequences = rows, stages = stages, keys = shape.keys, has_prompts = shape.is_packed }
end

--- Queues the rest of it.
---@param step tycho.ScheduledStep
function Runner:draw(step)
  local stages = step.stages --[[@as tycho.Stages]]
  self.sampler:load(stages, step.sequences)
  self.graphs:run(stages.history and stages.key .. " " .. step.keys or stages.key, self.run_head, self, step)
end

return Runner
