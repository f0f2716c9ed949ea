-- A Scheduler: generation for many requests at once, inside a host's loop. These are the calls that scripts make on it.
local Cache = require("tycho.models.cache")
local Edits = require("tycho.models.scheduler.edits")
local Engine = require("tycho.models.scheduler.engine")
local Prompts = require("tycho.models.prompts")
local Request = require("tycho.models.scheduler.request")
local Runner = require("tycho.models.scheduler.runner")
local Sequence = require("tycho.models.sequence")
local chat = require("tycho.models.chat")
local checks = require("tycho.checks")
local core = require("tycho.core")
local generation = require("tycho.models.generation")
local pairs = require("tycho.pairs")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

---@class tycho.SchedulerOptions: tycho.StreamOption
---@field max_sequences? integer how many run at once; default: 64
---@field max_waiting? integer how many may wait before `submit` refuses; default: 16,384
---@field cache_bytes? number default: what the sequences can fill, up to 4 GiB on a GPU and 1 GiB on the CPU
---@field graph_bytes? number the most memory that graphs keep; default: 4 GiB on a GPU and 512 MiB on the CPU
---@field chunk_tokens? integer the most tokens of prompts in one step; default: 2,048 on a GPU and 256 on the CPU
---@field page_size? integer in tokens
---@field batch_invariant? boolean
---@field graph? boolean default: true

---@class tycho.SchedulerStats
---@field waiting integer sequences
---@field running integer
---@field steps integer these five count from the start
---@field computed_tokens integer
---@field reused_tokens integer
---@field generated_tokens integer
---@field preemptions integer
---@field cache_bytes integer
---@field cache_tokens integer how many the cache can hold
---@field used_tokens integer how many the running sequences' pages can
---@field graphs integer
---@field graph_bytes integer
---@field captures integer

---@class tycho.Scheduler
---@field fd integer readable when a `poll` would make progress; -1 once freed
---@field context integer the most tokens of a prompt with its reply
---@field batch_invariant boolean
---@field freed? boolean
local Scheduler = { __name = "Scheduler" }

-- The key under which a scheduler has what is its own: `engine`, `max_waiting` and `owns_stream`.
local STATE = {}

local OPTIONS = {
  batch_invariant = checks.flag,
  cache_bytes = checks.amount,
  chunk_tokens = checks.integer(1, 2 ^ 20),
  graph = checks.flag,
  graph_bytes = checks.amount,
  max_sequences = checks.integer(1, 2 ^ 16),
  max_waiting = checks.integer(1),
  page_size = checks.integer(1, 2 ^ 12),
  stream = checks.any,
}

local DEFAULTS = {
  cpu = { cache_bytes = 2 ^ 30, graph_bytes = 2 ^ 29, chunk_tokens = 256, page_size = 16, batch_invariant = true },
  cuda = { cache_bytes = 2 ^ 32, graph_bytes = 2 ^ 32, chunk_tokens = 2048, page_size = 32, batch_invariant = false },
}
local USUAL_MAX_SEQUENCES, USUAL_MAX_WAITING = 64, 16384

-- The options of `generate` that cannot differ between the sequences of a step.
local NOT_FOR_ONE_REQUEST = {
  await = "call the request's `await`",
  cache = "the scheduler has its own, and reuses the prefixes in it",
  graph = "give it to the scheduler",
  hooks = "they would see other requests' tokens; use `generate`",
  stream = "give it to the scheduler",
}

---@param model tycho.Model
---@param options tycho.SchedulerOptions
---@return table limits for the planner and the runner
local function limits_of(model, options)
  local defaults = DEFAULTS[model.device.kind]
  local seats, page_size = options.max_sequences or USUAL_MAX_SEQUENCES, options.page_size or defaults.page_size
  local page_bytes, fillable = Cache.position_bytes(model) * page_size, seats * math.ceil(model.context / page_size)
  local page_count = page_bytes > 0 and math.floor((options.cache_bytes or defaults.cache_bytes) / page_bytes) - 1
  page_count = page_count and options.cache_bytes and page_count or math.min(page_count or fillable, fillable)
  if page_count < 1 then
    checks.fail("argument", "scheduler", "cache_bytes must be at least %.0f, for two pages of %d tokens",
      2 * page_bytes, page_size)
  end
  return {
    seats = seats,
    chunk = options.chunk_tokens or defaults.chunk_tokens,
    page_size = page_size,
    page_count = page_count,
    context = math.min(model.context, page_count * page_size),
    switch = model.network.recompute_past or math.huge,
    graph = options.graph ~= false,
    graph_bytes = options.graph_bytes or defaults.graph_bytes,
    edits = Edits.new(model),
    counts = { steps = 0, computed_tokens = 0, reused_tokens = 0, generated_tokens = 0, preemptions = 0 },
  }
end

---@param device tycho.Device
---@param options tycho.SchedulerOptions
---@return tycho.Stream
local function stream_of(device, options)
  local stream, is_invariant = options.stream, options.batch_invariant
  checks.stream("scheduler", stream, device, "the model is on")
  if stream and is_invariant ~= nil and is_invariant ~= stream.batch_invariant then
    checks.fail("argument", "scheduler", "batch_invariant is %s, but that of the stream is not", tostring(is_invariant))
  elseif is_invariant == nil then
    is_invariant = DEFAULTS[device.kind].batch_invariant
  end
  return stream or tycho.Stream({ name = "scheduler", device = device, batch_invariant = is_invariant })
end

---@param model tycho.Model
---@param given any
---@return tycho.Scheduler
function Scheduler.new(model, given)
  local options = checks.options("scheduler", given, OPTIONS)
  core.check_uncaptured("scheduler", "making a scheduler")
  local limits, stream, scope = limits_of(model, options), stream_of(model.device, options), scopes.new()
  local engine = Engine.new({
    model = model,
    limits = limits,
    stream = stream,
    scope = scope,
    event = tycho.Event({ device = model.device }),
    runner = stream:use(scopes.run_in, scope, Runner.new, model, limits),
  })
  local state = { engine = engine, max_waiting = options.max_waiting or USUAL_MAX_WAITING }
  state.owns_stream = not options.stream
  local fields = { [STATE] = state, context = limits.context, batch_invariant = stream.batch_invariant }
  return checks.instance(fields, Scheduler)
end

--- The descriptor is opened when it is first asked for.
---@param key any
---@return any
function Scheduler:__index(key)
  if key == "fd" and checks.class_of(self) == Scheduler then
    return self.freed and -1 or self[STATE].engine:fd()
  end
  return Scheduler[key]
end

---@param prompt any
---@return boolean
local function is_conversation(prompt)
  local first = type(prompt) == "table" and rawget(prompt, 1)
  return type(first) == "table" and type(rawget(first, 1)) ~= "number"
end

---@param model tycho.Model
---@param prompt any
---@param options tycho.ChatOptions
---@param context integer
---@return tycho.Prompts
local function read_prompt(model, prompt, options, context)
  local prompts = is_conversation(prompt) and chat.prompts("submit", model, prompt, options)
    or Prompts.new("submit", model, prompt)
  if prompts.batched then
    checks.fail("argument", "submit", "a request has one prompt, got a list of them; submit each")
  elseif prompts.embeddings then
    checks.fail("unsupported", "submit", "a scheduler takes text, ids or messages, got embeddings; use `generate`")
  elseif prompts.longest > context then
    checks.fail("argument", "submit", "the prompt has %d tokens, but the scheduler's cache holds %d; raise cache_bytes",
      prompts.longest, context)
  end
  return prompts
end

--- Adds a request, which later polls work on.
---@param prompt string|integer[]|tycho.Array|table[] a prompt as for `generate`, or messages as for `chat`
---@param options? tycho.ChatOptions
---@return tycho.Request
function Scheduler:submit(prompt, options, ...)
  checks.method("submit", self, Scheduler, 2, ...)
  core.check_uncaptured("submit", "a request")
  local engine, most = self[STATE].engine, self[STATE].max_waiting
  options = checks.options("submit", options, is_conversation(prompt) and chat.OPTIONS or generation.OPTIONS)
  for name, remedy in pairs(NOT_FOR_ONE_REQUEST) do
    if options[name] ~= nil then
      checks.fail("argument", "submit", "a request cannot have the option %s: %s", name, remedy)
    end
  end
  local queued, choices = engine.planner.waiting.count, options.choices or 1
  if engine.model.freed then
    checks.fail("argument", "submit", "the Model has been freed")
  elseif choices > most then
    checks.fail("argument", "submit", "choices must be at most %d, the scheduler's max_waiting", most)
  elseif queued + choices > most then
    checks.fail("memory", "submit", "the queue is full: %d sequences are waiting, and max_waiting is %d", queued, most)
  end
  local context = engine.limits.context
  local sequences = Sequence.list(read_prompt(engine.model, prompt, options, context), options, context)
  local state = { sequences = sequences, on_token = options.on_token, read = {} }
  local request = Request.new(state)
  engine.limits.edits:apply("submit", engine.stream)
  checks.open("submit", self, Scheduler) -- a template's function may have freed it
  engine:submit(state)
  return request
end

--- Collects the steps that have ended, and queues more. It never waits for the device.
---@return boolean has_work whether any remains
function Scheduler:poll(...)
  checks.method("poll", self, Scheduler, 0, ...)
  core.check_uncaptured("poll", "polling")
  return self[STATE].engine:poll()
end

--- Polls until no work remains. Blocks.
function Scheduler:run(...)
  checks.method("run", self, Scheduler, 0, ...)
  core.check_uncaptured("run", "waiting")
  local engine = self[STATE].engine
  while engine:poll() do
    engine:wait(false)
  end
end

---@return tycho.SchedulerStats
function Scheduler:stats(...)
  checks.method("stats", self, Scheduler, 0, ...)
  local engine = self[STATE].engine
  local planner, pages, graphs = engine.planner, engine.planner.pages, engine.runner.graphs
  local stats = {
    waiting = planner.waiting.count,
    running = #planner.running,
    cache_bytes = engine.runner.cache.nbytes,
    cache_tokens = pages.count * pages.size,
    used_tokens = (pages.count - pages:available()) * pages.size,
    graphs = graphs.count,
    graph_bytes = graphs.nbytes,
    captures = graphs.captures,
  }
  for name, count in pairs(engine.limits.counts) do
    stats[name] = count
  end
  return stats
end

--- Cancels every request, and frees the cache and the graphs. It never waits.
function Scheduler:free(...)
  if checks.close(self, Scheduler, ...) then
    local state = self[STATE]
    state.engine:close()
    if state.owns_stream then
      state.engine.stream:free()
    end
    state.engine = nil
  end
end

return Scheduler
