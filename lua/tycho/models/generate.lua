-- The token loop. The tokens, their positions and the sampling stay on the device, so a step is one graph, and the
-- host reads each token while the next one is being computed.
local Cache = require("tycho.models.cache")
local Hooks = require("tycho.models.hooks")
local Pass = require("tycho.models.pass")
local Replies = require("tycho.models.replies")
local Sampler = require("tycho.models.sampler")
local checks = require("tycho.checks")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

local generate = {}

---@class tycho.GenerateOptions: tycho.StreamOption
---@field max_tokens? integer default: 128
---@field temperature? number default: 0, which is greedy; 1 with `top_k` or `top_p`
---@field top_k? integer
---@field top_p? number
---@field seed? integer
---@field ignore_eos? boolean
---@field on_token? fun(text: string?, id: integer, prompt: integer): any returning false ends that prompt's reply
---@field cache? tycho.Cache
---@field hooks? table<string, tycho.Hook>

generate.OPTIONS = {
  cache = Cache.rule,
  hooks = checks.table,
  ignore_eos = checks.flag,
  max_tokens = function(value)
    return checks.integer(0)(value == math.huge and 0 or value)
  end,
  on_token = checks.callback,
  seed = checks.integer(0),
  stream = checks.any,
  temperature = checks.amount,
  top_k = checks.integer(0),
  top_p = function(value)
    return type(value) == "number" and value >= 0 and value <= 1, "from 0 to 1"
  end,
}

--- The pass for a decoding step, and a function that moves each sequence on by one token. A sequence that reaches the
--- context before the others stays on the slot after its last entry, so that it can run beside them.
---@param prompts tycho.Prompts
---@param replies tycho.Replies
---@param cache tycho.Cache
---@param hooks tycho.Hooks?
---@return tycho.Pass pass
---@return fun() advance
local function stepping_pass(prompts, replies, cache, hooks)
  local firsts, lasts = { {}, {}, {} }, { {}, {}, {} }
  local function set(columns, i, place)
    local position = math.min(place, prompts.model.context - 1)
    columns[1][i], columns[2][i], columns[3][i] = position, (i - 1) * cache.capacity + place, place + 1
  end
  for i, place in ipairs(replies.last_places) do
    set(firsts, i, prompts.ends[i] - 1)
    set(lasts, i, place)
  end
  local counters, limits = tycho.array(firsts, "int64"), tycho.array(lasts, "int64")
  local pass = Pass.new({
    network = prompts.model.network,
    cache = cache,
    hooks = hooks,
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

--- Prefills, and then steps until every reply has ended and, for the caller's cache, has been through the model.
--- Call it in a scope.
---@param prompts tycho.Prompts
---@param options tycho.GenerateOptions
---@param replies tycho.Replies
---@param cache tycho.Cache
---@param hooks tycho.Hooks?
---@param check_cache fun()
local function decode(prompts, options, replies, cache, hooks, check_cache)
  local stream = tycho.current_stream()
  local pass, advance = stepping_pass(prompts, replies, cache, hooks)
  local sampler = Sampler.new(prompts, options, pass.length, hooks ~= nil)
  local function step()
    tycho.scope(function()
      advance()
      sampler:draw(pass:logits(pass:hidden(sampler.tokens)))
    end)
  end

  -- Hooks must not see a step that is then dropped, so with them nothing runs ahead.
  local function loop(next_step, lead)
    local queued = 1
    for taken = 1, replies.most do
      while queued < math.min(taken + lead, replies.most) do
        queued = queued + 1
        next_step()
        sampler:send(queued, stream)
      end
      local going_on = replies:add(sampler:receive(taken, replies))
      check_cache()
      if not going_on then
        if options.cache and queued == taken then
          next_step()
        end
        break
      end
    end
  end

  tycho.scope(function()
    sampler:draw(prompts:logits(cache, hooks, true))
    sampler:send(1, stream)
  end)
  if hooks or replies.most <= 1 then
    loop(step, 0)
  else
    tycho.with(tycho.capture(step), function(graph)
      loop(function()
        graph:launch()
      end, 1)
    end)
  end
end

---@param prompts tycho.Prompts
---@param options tycho.GenerateOptions
---@return any text, any ids, any reason
function generate.run(prompts, options)
  local replies = Replies.new(prompts, options, scopes.current())
  local hooks, capacity = Hooks.new("generate", options.hooks), prompts.room
  for _, place in ipairs(replies.last_places) do
    capacity = math.max(capacity, place + 1)
  end
  local function run(cache)
    tycho.scope(decode, prompts, options, replies, cache, hooks, cache:claim("generate", capacity, hooks))
  end
  if not options.cache then
    tycho.with(Cache.new(prompts.model, #prompts.ids, capacity), run)
    return replies:results()
  end
  run(options.cache)
  local text, ids, reason = replies:results() -- first, since it can fail for lack of memory
  options.cache.lengths = replies:lengths()
  return text, ids, reason
end

return generate
