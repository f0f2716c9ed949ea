-- What a scheduler's requests get. scheduler_host_spec.lua has how it lives in a host's loop.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local it_on_cpu = require("spec.support.it_on_cpu")
local json = require("dkjson")
local shell = require("spec.support.shell")
local soak = require("bench.scheduler.soak")
local tycho = require("tycho")

local joined, part = folders.joined, folders.part
local recorded = json.decode(shell.read("spec/models/recorded/generation.json"))

-- A token of the fixtures takes 256 bytes of a cache.
local function small(tokens, options)
  options = options or {}
  options.page_size, options.cache_bytes = 4, (tokens + 4) * 256
  return options
end

local function exactly(count)
  return { max_tokens = count, ignore_eos = true }
end

local function ids_of(requests)
  local ids = {}
  for i, request in ipairs(requests) do
    assert.same({ true }, { request.done, request.error })
    ids[i] = request.ids
  end
  return ids
end

local function reply(scheduler, prompt, options)
  return (select(2, scheduler:submit(prompt, options):await()))
end

describe("a scheduler", function()
  after_each(folders.clean_up)

  for _, name in ipairs({ "gpt2", "llama", "gemma3_text", "mistral", "mixtral", "phi3" }) do
    local declare = name == "llama" and it or it_on_cpu -- a GPU compiles kernels for each family and shape
    declare("gives transformers' greedy tokens to requests that arrive at different times, for " .. name, function()
      local model, expected = folders.load(name), folders.expected(name)
      local scheduler = model:scheduler({ max_sequences = 3, chunk_tokens = 16, page_size = 4 })
      local requests, wanted = {}, {}
      for i, known in ipairs({ 0, 9, 0, 2, 5 }) do
        wanted[i] = part(expected.greedy, known + 1)
        requests[i] = scheduler:submit(joined(expected.ids, part(expected.greedy, 1, known)), exactly(#wanted[i]))
        scheduler:poll()
      end
      scheduler:run()
      assert.same(wanted, ids_of(requests))
      scheduler:free()
    end)
  end

  it_on_cpu("applies each request's own options, and the settings that the checkpoint had at its submission", function()
    local model, requests, wanted = folders.load("llama"), {}, {}
    local scheduler, eos = model:scheduler({ max_sequences = 8 }), model.eos
    for _, case in ipairs(recorded.checkpoints) do
      local ends = case.settings.eos_token_id
      model.generation_config, model.eos = case.settings, type(ends) == "table" and ends or ends and { ends } or eos
      for i, prompt in ipairs(recorded.prompts) do
        requests[#requests + 1], wanted[#wanted + 1] = scheduler:submit(prompt, { max_tokens = 40 }), case.replies[i]
      end
    end
    scheduler:run()
    assert.same(wanted, ids_of(requests))
  end)

  it("gives generate's results for seeds, filters, stops, choices and log-probabilities, side by side", function()
    local model, prompt, pending = folders.load("llama"), recorded.prompts[1], {}
    local stream = tycho.Stream({ batch_invariant = true })
    local scheduler = model:scheduler({ stream = stream })
    for _, case in ipairs({
      { { temperature = 2, top_k = 5, seed = 1, choices = 3, logprobs = 2 } },
      { { top_k = 9, top_p = 0.8, seed = 2 }, { typical_p = 0.7, eta_cutoff = 0.01 } },
      { { top_p = 0.9, min_p = 0.05, presence_penalty = 1, seed = 3, logprobs = true } },
      { { stop = "e", logit_bias = { [5] = 3 } } },
      { { max_tokens = 0 } },
    }) do
      local options = case[1]
      model.generation_config, options.max_tokens = case[2] or {}, options.max_tokens or 12
      local request = scheduler:submit(prompt, options)
      options.stream = stream
      pending[request] = { model:generate(prompt, options) }
    end
    for request, results in pairs(pending) do
      assert.same(results, { request:await() })
      assert.same(results, { request.text, request.ids, request.reason, request.logprobs, request.alternatives })
    end
  end)

  for name, dtype in pairs({ llama = "bfloat16", gemma3_text = "float32", qwen3_moe = "bfloat16" }) do
    local declare = name == "llama" and it or it_on_cpu
    declare("gives the same bits in company, in any chunks and after a reused prefix, for " .. name, function()
      local model, prompt = folders.load(name, { dtype = dtype }), folders.expected(name).ids
      local options = { max_tokens = 12, ignore_eos = true, temperature = 1.5, seed = 4, logprobs = 2 }
      local alone = { model:scheduler({ batch_invariant = true }):submit(prompt, options):await() }
      local scheduler = model:scheduler({ batch_invariant = true, chunk_tokens = 7, page_size = 8 })
      for i = 1, 10 do
        scheduler:submit({ i, 2 * i }, { max_tokens = 2 * i, ignore_eos = true })
      end
      assert.same(alone, { scheduler:submit(prompt, options):await() })
      assert.same(alone, { scheduler:submit(prompt, options):await() })
      assert.is_true(scheduler:stats().reused_tokens > 0)
    end)
  end

  it("draws differently for requests without a seed", function()
    local scheduler, options = folders.load("llama"):scheduler(), { temperature = 9, ignore_eos = true }
    assert.are_not.same(reply(scheduler, { 1 }, options), reply(scheduler, { 1 }, options))
  end)

  it("takes messages, with the template's options", function()
    local scheduler, chat = folders.load("llama"):scheduler(), recorded.chats[1]
    local options = { max_tokens = 40, template = "{% set bos_token = '<|begin_of_text|>' %}" .. recorded.template }
    assert.same(chat.reply, reply(scheduler, chat.messages, options))
  end)

  it("computes a shared prefix once, also for requests of one step and for a reply", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local scheduler, prompt = model:scheduler({ page_size = 4 }), joined(expected.ids, part(expected.greedy, 1, 2))
    local shared = #prompt - 1 - (#prompt - 1) % 4
    local requests = { scheduler:submit(prompt, exactly(12)), scheduler:submit(prompt, exactly(1)) }
    scheduler:run()
    assert.same({ part(expected.greedy, 3, 14), { expected.greedy[3] } }, ids_of(requests))
    local stats = scheduler:stats()
    assert.same({ shared, 2 * #prompt - shared + 11 }, { stats.reused_tokens, stats.computed_tokens })
    local longer = joined(expected.ids, part(expected.greedy, 1, 14))
    assert.same(part(expected.greedy, 15), reply(scheduler, longer, exactly(10)))
    assert.is_true(scheduler:stats().reused_tokens >= shared + #longer - 4)
  end)

  it_on_cpu("reuses no prefix from before a write or an assignment to the weights", function()
    local model, name = folders.load("llama"), "model.layers.0.self_attn.k_proj.weight"
    local scheduler, prompt, original = model:scheduler({ page_size = 4 }), recorded.prompts[1], model.weights[name]
    local other = original * -3
    local function reused_after(change)
      reply(scheduler, prompt, exactly(1))
      change()
      local before = scheduler:stats().reused_tokens
      local ids, reused = reply(scheduler, prompt, exactly(8)), scheduler:stats().reused_tokens - before
      assert.same(select(2, model:generate(prompt, exactly(8))), ids)
      return reused > 0
    end
    assert.is_false(reused_after(function() original:mul(5, { out = original }) end))
    assert.is_false(reused_after(function() model.weights[name] = other end))
    assert.is_true(reused_after(function() end))
    assert.is_false(reused_after(function() other:fill(0) end))
    assert.is_false(reused_after(function() model.weights[name] = original end))
    local before, request = scheduler:stats().reused_tokens, scheduler:submit(prompt, exactly(1))
    original:fill(0)
    request:await()
    assert.equal(before, scheduler:stats().reused_tokens)
    model.weights[name] = tycho.zeros(1)
    expect.refused("argument", "submit: model.weights", scheduler.submit, scheduler, prompt)
  end)

  it("loses no request in a cache that is too small, and stays within it", function()
    local model, requests, wanted = folders.load("llama"), {}, {}
    local scheduler = model:scheduler(small(48, { batch_invariant = true }))
    for i = 1, 6 do
      local options = { max_tokens = 30, ignore_eos = true, temperature = 2, seed = i, repetition_penalty = 1.5 }
      wanted[i] = reply(scheduler, { i, 7 }, options)
    end
    for i = 1, 6 do
      local options = { max_tokens = 30, ignore_eos = true, temperature = 2, seed = i, repetition_penalty = 1.5 }
      requests[i] = scheduler:submit({ i, 7 }, options)
    end
    scheduler:run()
    assert.same(wanted, ids_of(requests))
    local stats = scheduler:stats()
    assert.is_true(stats.preemptions > 0)
    assert.same({ 52 * 256, 48, 0 }, { stats.cache_bytes, stats.cache_tokens, stats.used_tokens })
    local _, ids, reason = scheduler:submit({ 1, 2 }, exactly(math.huge)):await()
    assert.same({ 48, 46, "context" }, { scheduler.context, #ids, reason })
    local long = joined(ids, { 1, 2, 3 })
    expect.refused("argument", "49 tokens, but the scheduler's cache holds 48", scheduler.submit, scheduler, long)
  end)

  it_on_cpu("keeps its graphs between requests, within graph_bytes, and can do without", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local keeping, captures = model:scheduler(), {}
    for i = 1, 2 do
      reply(keeping, { i, 2, 3 }, exactly(4))
      captures[i] = keeping:stats().captures
    end
    assert.same({ 3, 3 }, captures)
    for graphs, options in pairs({ [2] = { graph_bytes = 0 }, [0] = { graph = false } }) do
      local scheduler = model:scheduler(options)
      assert.same(expected.greedy, reply(scheduler, expected.ids, exactly(24)))
      assert.equal(graphs, scheduler:stats().graphs)
    end
  end)

  it("refuses at once when its queue is full, and takes requests again once there is room", function()
    local scheduler = folders.load("llama"):scheduler({ max_waiting = 3 })
    local first = scheduler:submit({ 1 }, { choices = 2 })
    scheduler:submit({ 1 })
    expect.refused("memory", "submit: the queue is full: 3 sequences", scheduler.submit, scheduler, { 1 })
    first:cancel()
    scheduler:submit({ 1 }, { choices = 2 })
    scheduler:poll()
    scheduler:submit({ 1 }, { choices = 3 })
    scheduler:free()
  end)

  it("refuses bad options and prompts", function()
    local model = folders.load("llama")
    local scheduler = model:scheduler()
    expect.refused("argument", "cache_bytes must be at least 2048", model.scheduler, model, small(3))
    local at_odds = { stream = tycho.Stream(), batch_invariant = true }
    expect.refused("argument", "that of the stream is not", model.scheduler, model, at_odds)
    for text, arguments in pairs({
      ["a request has one prompt"] = { { { 1 }, { 2 } } },
      ["the prompt must have at least one token"] = { {} },
      ["a request cannot have the option hooks"] = { "a", { hooks = {} } },
      ["unknown option 'tools'"] = { "a", { tools = {} } },
    }) do
      expect.refused("argument", "submit: " .. text, scheduler.submit, scheduler, unpack(arguments))
    end
    expect.refused("unsupported", "got embeddings", scheduler.submit, scheduler, tycho.zeros({ 2, 32 }))
    assert.is_false(scheduler:poll())
  end)

  it_on_cpu("passes a short soak", function()
    local report = soak(folders.load("llama"), 200, 1)
    assert.is_nil(report.problem)
    for _, count in ipairs({ "cancelled", "failed", "refused", "preemptions", "reused_tokens" }) do
      assert.is_true(report[count] > 0, count)
    end
  end)
end)

describe("one request's failure", function()
  local model, expected

  before_each(function()
    model, expected = folders.load("gpt2"), folders.expected("gpt2")
  end)

  after_each(function()
    expected = nil
    folders.clean_up()
  end)

  local function fails_alone(prompt, options, scheduler_options)
    local scheduler = model:scheduler(scheduler_options)
    local before, bad = scheduler:submit(expected.ids, exactly(24)), scheduler:submit(prompt, options)
    local after = scheduler:submit(expected.ids, exactly(24))
    scheduler:run()
    assert.same({ expected.greedy, expected.greedy }, ids_of({ before, after }))
    assert.same({ true, "error" }, { bad.done, bad.reason })
    return bad
  end

  it_on_cpu("touches no other if it is its callback's, whatever that raises", function()
    local problem = {}
    local bad = fails_alone({ 1 }, { on_token = function() error(problem) end })
    assert.same({ true, 1 }, { rawequal(problem, bad.error), #bad.ids })
  end)

  it("touches no other if its logits are NaN, nor one that gets its pages", function()
    local position = #expected.ids + 24
    model.weights["transformer.wpe.weight"]:slice(0, position):fill(0 / 0)
    local prompt = joined(expected.greedy, expected.ids)
    local options = { page_size = 4, cache_bytes = (2 * position + 8) * 512 }
    local bad = fails_alone(prompt, exactly(9), options)
    assert.matches("tycho: argument: poll: at step 2 the logits hold NaN", bad.error)
  end)

  it_on_cpu("touches no other if it makes the model's code raise", function()
    local embed = model.network.embed
    function model.network.embed(ids, positions)
      assert(not ids:eq(299):any():item(), "a bad token")
      return embed(ids, positions)
    end
    assert.matches("a bad token", fails_alone({ 1, 299 }, {}, { graph = false }).error)
  end)

  it_on_cpu("is avoided by smaller steps if memory runs out", function()
    local embed = model.network.embed
    function model.network.embed(ids, positions)
      return ids.size > 16 and tycho.zeros(2 ^ 50) or embed(ids, positions)
    end
    assert.same(expected.greedy, reply(model:scheduler(), expected.ids, exactly(24)))
  end)
end)

describe("a schema", function()
  after_each(folders.clean_up)

  local SCHEMA = {
    type = "object",
    properties = { name = { type = "string", maxLength = 6 }, legs = { type = "integer", minimum = 0, maximum = 8 } },
    required = { "name", "legs" },
  }

  local function check_fits(text)
    local value, after = json.decode(text)
    assert.same({ "string", true, #text + 1 }, { type(value.name), value.legs >= 0 and value.legs <= 8, after })
  end

  it("holds in generate, with or without a graph, for a batch, choices and a cache, and in chat", function()
    local model, options = folders.load("llama"), { schema = SCHEMA, max_tokens = 60, temperature = 2, seed = 1 }
    local texts, ids, reasons = model:generate({ "a", "the star" }, options)
    assert.same({ "eos", "eos" }, reasons)
    options.graph, options.cache = false, model:new_cache({ batch = 2 })
    assert.same(ids, select(2, model:generate({ "a", "the star" }, options)))
    options.graph, options.cache, options.choices, options.template = nil, nil, 2, "{{ messages[0].content }}"
    for _, text in ipairs(joined(texts, (model:chat({ { role = "user", content = "a" } }, options)))) do
      check_fits(text)
    end
    expect.refused("argument", "cannot go with stop", model.generate, model, "a", { schema = SCHEMA, stop = "a" })
    assert.equal("null", (model:generate("a", { schema = { type = "null" }, stop = {} })))
  end)

  it_on_cpu("keeps each row's mask right once the device has had to drop old ones", function()
    local masks, logits = require("tycho.models.masks").new(3, 1024), tycho.zeros({ 3, 1, 1024 })
    local function allowing(id)
      local mask = ("\0"):rep(id / 8) .. string.char(2 ^ (id % 8)) .. ("\0"):rep(127 - math.floor(id / 8))
      return { matcher = { mask = function() return mask end } }
    end
    for step = 1, 600 do
      masks:load({ allowing(1000), allowing(step % 400) }, 3)
      assert.same({ { 1000 }, { step % 400 }, { 0 } }, tycho.scope(masks.apply, masks, logits):argmax(-1):table())
    end
  end)

  it("holds in a scheduler, and changes nothing for the requests beside it", function()
    local model, expected, banned = folders.load("llama"), folders.expected("llama"), {}
    for id = 0, model.vocabulary - 1 do
      banned[id] = -math.huge
    end
    local scheduler, requests = model:scheduler(), {}
    for i = 1, 3 do
      requests[i] = scheduler:submit("a", { schema = SCHEMA, max_tokens = 20 * i + 5, temperature = 2, seed = i })
    end
    local free, empty = scheduler:submit(expected.ids, exactly(24)), scheduler:submit("a", { logit_bias = banned })
    scheduler:run()
    assert.same({ expected.greedy, "error" }, { free.ids, empty.reason })
    for _, request in ipairs(requests) do
      check_fits(request.text)
    end
  end)
end)
