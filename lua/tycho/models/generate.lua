-- The token loop. The tokens, their positions and the sampling stay on the device, so a step is one graph, and the
-- host reads each token while the next one is being computed.
local Cache = require("tycho.models.cache")
local Hooks = require("tycho.models.hooks")
local Pass = require("tycho.models.pass")
local Replies = require("tycho.models.replies")
local Sampler = require("tycho.models.sampler")
local checks = require("tycho.checks")
local generation = require("tycho.models.generation")
local recompute = require("tycho.models.recompute")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

local generate = {}

--- What the parts of one call share.
---@class tycho.Generation
---@field prompts tycho.Prompts
---@field options tycho.GenerateOptions
---@field replies tycho.Replies
---@field hooks? tycho.Hooks
---@field last_places integer[] the last position in the cache that a step may write, for each sequence
---@field capacity integer
---@field cache tycho.Cache
---@field check_cache fun()

--- The pass for a decoding step, and a function that moves each sequence on by one token. A sequence that reaches the
--- context before the others stays on the slot after its last entry, so that it can run beside them.
---@param run tycho.Generation
---@return tycho.Pass pass
---@return fun() advance
local function stepping_pass(run)
  local model, replies = run.prompts.model, run.replies
  local firsts, lasts = { {}, {}, {} }, { {}, {}, {} }
  local function set(columns, i, place)
    local position = math.min(place, model.context - 1)
    columns[1][i], columns[2][i], columns[3][i] = position, (i - 1) * run.cache.capacity + place, place + 1
  end
  for i, place in ipairs(run.last_places) do
    set(firsts, i, replies.list[i].length - 1)
    set(lasts, i, place)
  end
  local counters, limits = tycho.array(firsts, "int64"), tycho.array(lasts, "int64")
  local pass = Pass.new({
    network = model.network,
    cache = run.cache,
    hooks = run.hooks,
    positions = counters:select(0, 0):reshape({ -1, 1 }),
    slots = counters:select(0, 1),
    length = counters:select(0, 2),
  })
  return pass, function()
    counters:add(1, { out = counters })
    if replies.fewest < replies.most then -- otherwise no counter reaches its limit, and a step has one kernel less
      counters:minimum(limits, { out = counters })
    end
  end
end

--- Runs each prompt once, and gives each of its choices a copy of its row of the cache. Call it in a scope.
---@param run tycho.Generation
---@return tycho.DeviceArray logits {sequences, 1, vocabulary}
local function prefill(run)
  recompute.before_prompts(run)
  local logits = run.prompts:logits(run.cache, run.hooks, true)
  if #run.replies.list == run.cache.batch then
    return logits
  end
  local rows = {}
  for i, reply in ipairs(run.replies.list) do
    rows[i] = reply.prompt - 1
  end
  run.cache:commit(run.prompts.starts, run.prompts.ids)
  run.check_cache = run.cache:reorder(rows):claim(run.prompts.call, run.capacity, run.hooks)
  return logits:take(rows)
end

--- Captures a step. An error from Lua code that a graph cannot hold gets the remedy added.
---@param call string
---@param step function
---@return tycho.Graph
local function record(call, step)
  local recorded, result = pcall(tycho.capture, step)
  local problem = not recorded and type(result) == "string" and result or ""
  local remedy = "; with `graph = false` the Lua code runs at each step, and is not recorded"
  if problem:find("a function that does not yield", 1, true) then
    checks.fail("unsupported", call, "a hook that yields cannot be captured%s", remedy)
  end
  return scopes.resume(recorded, problem:find("cannot be captured", 1, true) and problem .. remedy or result)
end

--- Steps until every reply has ended and, for the caller's cache, has been through the model. The first draw has been
--- queued.
---@param run tycho.Generation
---@param sampler tycho.Sampler
---@param step function queues one
---@param lead integer how many steps are queued beyond the one whose tokens the host waits for
local function loop(run, sampler, step, lead)
  local stream, replies, queued = tycho.current_stream(), run.replies, 1
  local function queue_next()
    recompute.before_step(run, queued)
    step()
    queued = queued + 1
  end
  for taken = 1, replies.most do
    while queued < math.min(taken + lead, replies.most) do
      queue_next()
      sampler.mailbox:send(queued, stream)
    end
    local going_on = replies:add(sampler:receive(taken))
    run.check_cache()
    if not going_on then
      if run.options.cache and queued == taken then
        queue_next()
      end
      break
    end
  end
end

--- Call it in a scope.
---@param run tycho.Generation
local function decode(run)
  local options, logits = run.options, tycho.scope(prefill, run)
  local pass, advance = stepping_pass(run)
  local alternatives = options.logprobs == true and 0 or options.logprobs or nil
  local sampler = Sampler.new(run.replies.list, {
    length = pass.length:reshape({ -1, 1 }) --[[@as tycho.DeviceArray]],
    capacity = run.capacity,
    alternatives = alternatives --[[@as integer?]],
    may_force = run.hooks and run.hooks:reaches("logits"),
  })
  local function step()
    tycho.scope(function()
      advance()
      sampler:remember(pass.positions)
      sampler:draw(pass:logits(pass:hidden(sampler.tokens)))
    end)
  end

  tycho.scope(sampler.draw, sampler, logits)
  sampler.mailbox:send(1, tycho.current_stream())
  logits:free()
  -- Lua code must not see a step that is then dropped, so without a graph nothing runs ahead.
  if options.graph == false or run.hooks and not options.graph or run.replies.most <= 1 then
    loop(run, sampler, step, 0)
  else
    tycho.with(record(run.prompts.call, step), function(graph)
      loop(run, sampler, function()
        graph:launch()
      end, 1)
    end)
  end
end

---@param prompts tycho.Prompts
---@param options tycho.GenerateOptions
---@return any ... the text, the ids, the reason, and what `logprobs` asks for
function generate.run(prompts, options)
  local call, model = prompts.call, prompts.model
  if options.cache and (options.choices or 1) > 1 then
    checks.fail("argument", call, "choices cannot share a cache; fork it, and give the prompt once for each row")
  elseif type(options.logprobs) == "number" and options.logprobs > model.vocabulary then
    checks.fail("argument", call, "logprobs must be at most %d, the model's vocabulary", model.vocabulary)
  end
  local replies = Replies.new(prompts, generation.request(call, model, options), options, scopes.current())
  local run = { prompts = prompts, options = options, replies = replies, hooks = Hooks.new(call, options.hooks) }
  run.last_places, run.capacity = {}, prompts.room
  local unfed = options.cache and 0 or 1 -- a reply's last token goes through the model only for the caller's cache
  for i, reply in ipairs(replies.list) do
    run.last_places[i] = reply.length + math.max(math.min(reply.budget, replies.most - 1) - unfed, 0)
    run.capacity = math.max(run.capacity, run.last_places[i] + 1)
  end
  local function run_with(cache)
    run.cache, run.check_cache = cache, cache:claim(call, run.capacity, run.hooks)
    tycho.scope(decode, run)
  end
  if options.cache then
    run_with(options.cache)
  else
    tycho.with(Cache.new(model, #prompts.ids, run.capacity), run_with)
  end
  local results = replies:results() -- before the cache's lengths change, since it can fail for lack of memory
  if options.cache then
    options.cache:commit(prompts.starts, replies:added_ids())
  end
  return unpack(results, 1, results.n)
end

return generate
