-- The options of `generate`, and a checkpoint's settings, against what record_generation.py recorded.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local json = require("dkjson")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local recorded = json.decode(shell.read("spec/models/recorded/generation.json"))
local prompts, part = recorded.prompts, folders.part

local function new_ids(model, prompt, options)
  return (select(2, model:generate(prompt, options)))
end

local function with_generation_config(settings)
  local folder = folders.changed("llama", {})
  settings.eos_token_id = settings.eos_token_id or 0
  shell.write(folder .. "/generation_config.json", json.encode(settings))
  return folder
end

local function assert_all_near(expected, actual)
  assert.equal(#expected, #actual)
  for i, value in ipairs(expected) do
    assert.near(value, actual[i], 1e-4)
  end
end

describe("generate, with a checkpoint's settings,", function()
  after_each(folders.clean_up)

  for _, case in ipairs(recorded.checkpoints) do
    it("gives transformers' tokens for " .. json.encode(case.settings):gsub("#", ""), function()
      local folder = case.in_config and folders.with_settings("llama", case.settings)
        or with_generation_config(case.settings)
      if case.in_config then
        os.remove(folder .. "/generation_config.json")
      end
      local model = folders.load(folder)
      assert.same(case.replies, new_ids(model, prompts, { max_tokens = 40 }))
      assert.same(case.replies[1], new_ids(model, prompts[1], { max_tokens = 40, graph = false }))
      local cache = model:new_cache()
      model:forward(part(prompts[1], 1, #prompts[1] - 1), { cache = cache })
      local rest = new_ids(model, part(prompts[1], #prompts[1]), { max_tokens = 40, cache = cache })
      assert.same(case.replies[1], rest)
    end)
  end

  it("draws from the tokens that transformers' filters keep", function()
    local model = folders.load("llama")
    for _, case in ipairs(recorded.filters) do
      model.generation_config = case.settings
      local options = { temperature = case.settings.temperature or 1, choices = 1000, max_tokens = 1, seed = 1 }
      assert.same(case.ids, tycho.array(new_ids(model, prompts[2], options), "int64"):unique():table())
    end
    model.generation_config = { min_p = 0.1, typical_p = 0.9, epsilon_cutoff = 0.01, eta_cutoff = 0.3 }
    local options = { top_k = 60, top_p = 0.8, choices = 2, max_tokens = 8, seed = 1 }
    local in_graph = new_ids(model, prompts[2], options)
    options.graph = false
    assert.same(in_graph, new_ids(model, prompts[2], options))
  end)

  it("refuses one that would change the logits and is not implemented, and ignores a choice of search", function()
    local model = folders.load("llama")
    local expected = new_ids(model, { 1 }, { max_tokens = 3 })
    model.generation_config = { num_beams = 4, guidance_scale = 1, top_h = 0.5, watermarking_config = {} }
    assert.same(expected, new_ids(model, { 1 }, { max_tokens = 3 }))
    expect.refused("unsupported", "model.generation_config.top_h = nil", model.generate, model, { 1 }, { top_k = 5 })
    model.generation_config = { guidance_scale = 2 }
    expect.refused("unsupported", "guidance_scale is not implemented", model.generate, model, { 1 })
  end)

  it("ignores those of config.json if there is a generation_config.json", function()
    local model = folders.load(folders.with_settings("llama", { repetition_penalty = 5 }))
    assert.same(folders.expected("llama").greedy, new_ids(model, prompts[1], { max_tokens = 24, ignore_eos = true }))
  end)

  it("stays greedy, and once it samples takes what the caller leaves out from them", function()
    local own = { do_sample = true, temperature = 4, top_k = 6, top_p = 0.9, min_p = 0.5, repetition_penalty = 1.1 }
    local model, plain = folders.load(with_generation_config(own)), folders.load("llama")
    local function same(given, meant)
      given.max_tokens, given.seed, meant.max_tokens, meant.seed = 30, 1, 30, 1
      assert.same(new_ids(plain, prompts[1], meant), new_ids(model, prompts[1], given))
    end
    same({}, { repetition_penalty = 1.1 })
    same({ repetition_penalty = 1 }, {})
    same({ temperature = 0, top_k = 9 }, { repetition_penalty = 1.1 })
    same({ top_k = 9 }, { temperature = 4, top_k = 9, top_p = 0.9, min_p = 0.5, repetition_penalty = 1.1 })
    same({ temperature = 9, top_p = 1 }, { temperature = 9, top_k = 6, min_p = 0.5, repetition_penalty = 1.1 })
  end)

  it("names a bad one, unless an option takes its place or it goes unused", function()
    local model = folders.load(with_generation_config({ repetition_penalty = "high", top_p = 7 }))
    local text = "model.generation_config.repetition_penalty must be finite and above 0"
    expect.refused("argument", text, model.generate, model, { 1 })
    assert.equal(2, #new_ids(model, { 1 }, { repetition_penalty = 1, max_tokens = 2 }))
    model.generation_config = { suppress_tokens = { 300 } }
    expect.refused("argument", "suppress_tokens must be a list of the model's ids", model.generate, model, { 1 })
  end)
end)

describe("generate's options", function()
  after_each(folders.clean_up)

  it("apply penalties and biases as transformers does", function()
    local model = folders.load("llama")
    for _, case in ipairs(recorded.options) do
      local options = { max_tokens = 40 }
      for name, value in pairs(case.options) do
        options[name] = name == "logit_bias" and { [value[1][1]] = value[1][2], [value[2][1]] = value[2][2] } or value
      end
      assert.same(case.replies, new_ids(model, prompts, options))
    end
  end)

  it("penalize the tokens of a cache, through its turns, forks and cuts", function()
    local model, case = folders.load("llama"), recorded.checkpoints[1]
    local cache, prompt, length = model:new_cache({ batch = 2 }), prompts[1], #prompts[1]
    local options = { max_tokens = 9, repetition_penalty = case.settings.repetition_penalty, cache = cache }
    model:forward({ { 5, 6 }, part(prompt, 1, 4) }, { cache = cache })
    local growing = part(prompt, 5)
    function options.on_token(_, id)
      table.insert(growing, id)
    end
    assert.same(part(case.replies[1], 1, 9), new_ids(model, { { 7 }, growing }, options)[2])
    assert.same(folders.joined(prompt, part(case.replies[1], 1, 9)), cache.ids[2])
    options.cache, options.max_tokens = cache:reorder({ 1, 0 }):fork({ 0 }):truncate(length + 4), 35
    assert.same(part(case.replies[1], 6), new_ids(model, { case.replies[1][5] }, options))
  end)

  it("give the log-probabilities of the model itself, with the likeliest tokens", function()
    local model, expected = folders.load("llama"), recorded.logprobs
    local options = { max_tokens = 8, repetition_penalty = 1.5, logprobs = 3 }
    local _, ids, _, logprobs, alternatives = model:generate({ prompts[2], prompts[1] }, options)
    assert.same(expected.ids, ids[2])
    assert_all_near(expected.chosen, logprobs[2])
    for step, best in ipairs(alternatives[2]) do
      assert.same(expected.best_ids[step], { best[1].id, best[2].id, best[3].id })
      assert_all_near(expected.best[step], { best[1].logprob, best[2].logprob, best[3].logprob })
    end
    options = { max_tokens = 8, temperature = 3, min_p = 0.1, logit_bias = { [9] = 9 }, logprobs = true }
    _, ids, _, logprobs = model:generate(prompts[1], options)
    assert_all_near(select(2, model:score(prompts[1], ids)), logprobs)
    assert.equal(4, select("#", model:generate(prompts[1], options)))
    assert.equal(3, select("#", model:generate(prompts[1], { max_tokens = 1, logprobs = false })))
  end)

  it("draw only tokens that min_p keeps, and at temperature 1 if it stands alone", function()
    local model = folders.load("llama")
    local ids = new_ids(model, prompts[1], { max_tokens = 40, ignore_eos = true, min_p = 0.3, seed = 1 })
    local logits = model:forward(folders.joined(prompts[1], ids)):slice(0, #prompts[1] - 1, -1)
    local drawn = logits:take_along_axis(tycho.array(ids, "int64"):reshape({ -1, 1 })):flatten()
    local least = (drawn - logits:max(-1)):min():item()
    assert.is_true(least < 0 and least >= math.log(0.3) - 1e-4)
  end)

  it("give each choice a reply of its own, from one pass over its prompt", function()
    local model, streamed, rows = folders.load("llama"), { { {}, {}, {} }, { {}, {}, {} } }, {}
    local options = { max_tokens = 12, ignore_eos = true, temperature = 2, seed = 5, presence_penalty = 1 }
    local one, two = prompts[1], prompts[2]
    local apart = new_ids(model, { one, one, one, two, two, two }, options)
    options.choices, options.logprobs = 3, true
    options.hooks = { embeddings = function(x) rows[#rows + 1] = x:dim(0) end }
    function options.on_token(_, id, prompt, choice)
      table.insert(streamed[prompt][choice], id)
    end
    local texts, ids, reasons, logprobs = model:generate({ one, two }, options)
    assert.same({ part(apart, 1, 3), part(apart, 4, 6) }, ids)
    assert.are_not.same(ids[1][1], ids[1][2])
    assert.same({ ids, { 2, 6 }, "max_tokens", 12 }, { streamed, part(rows, 1, 2), reasons[2][3], #logprobs[2][3] })
    assert.equal(model.tokenizer:decode(ids[2][3]), texts[2][3])
    options.choices, options.hooks, options.on_token = 1, nil, nil
    assert.same({ apart[1] }, new_ids(model, one, options))
  end)

  it("are refused if they are wrong", function()
    local model = folders.load("llama")
    for text, options in pairs({
      ["min_p must be from 0 to 1, got 2"] = { min_p = 2 },
      ["repetition_penalty must be finite and above 0, got 0"] = { repetition_penalty = 0 },
      ["presence_penalty must be a finite number"] = { presence_penalty = math.huge },
      ["each key of logit_bias must be an integer from 0 to 299"] = { logit_bias = { the = 1 } },
      ["each value of logit_bias must be a finite number or -math.huge"] = { logit_bias = { [3] = 0 / 0 } },
      ["stop must be a text that is not empty, or a list of them"] = { stop = { "a", "" } },
      ["choices must be an integer from 1"] = { choices = 0 },
      ["choices cannot share a cache"] = { choices = 2, cache = model:new_cache() },
      ["logprobs must be at most 300"] = { logprobs = 301 },
      ["graph must be true or false"] = { graph = 1 },
    }) do
      expect.refused("argument", "generate: " .. text, model.generate, model, "a", options)
    end
    model = folders.load("qwen2")
    expect.refused("argument", "no tokenizer, so it cannot look for stop", model.generate, model, { 1 }, { stop = "a" })
  end)
end)

describe("generate's stop strings", function()
  after_each(folders.clean_up)

  -- The model is made to say the text, a token at a time.
  local function say(model, text, options)
    local ids, pieces = model.tokenizer:encode(text, { add_special_tokens = false }), {}
    options.max_tokens = #ids
    options.hooks = { logits = function(x) x:select(-1, ids[#pieces + 1]):fill(1e4) end }
    function options.on_token(piece)
      pieces[#pieces + 1] = piece
    end
    local reply, new, reason = model:generate("to be", options)
    assert.equal(reply, table.concat(pieces))
    return reply, reason, model.tokenizer:decode(new), pieces
  end

  it("end the text before them wherever the tokens divide them, and never stream", function()
    local model, text = folders.load("llama"), "the star, the 世界 in the north"
    for first in text:gmatch("()[^\128-\191]") do
      local stop = text:match("^.[\128-\191]*.?[\128-\191]*.?[\128-\191]*.?[\128-\191]*", first)
      local reply, reason, said = say(model, text, { stop = { "never", stop } })
      assert.same({ text:sub(1, text:find(stop, 1, true) - 1), "stop" }, { reply, reason })
      assert.truthy(said:find(stop, 1, true))
    end
  end)

  it("hold back only what may begin one, and release it when the reply ends", function()
    local model = folders.load("llama")
    local reply, reason, _, pieces = say(model, "##%###%#", { stop = "###!" })
    assert.same({ "##%###%#", "max_tokens", { "", "", "##%", "", "", "", "###%", "#" } }, { reply, reason, pieces })
    assert.equal("#", (say(model, "####!#", { stop = "###!" })))
    model.eos = { model.tokenizer:id("!") }
    assert.same({ "##", "eos" }, part({ say(model, "##!#", { stop = "##%" }) }, 1, 2))
  end)

  it("come from the checkpoint unless they are given, and end one reply of a batch", function()
    local model = folders.load(with_generation_config({ stop_strings = { "%" } }))
    assert.same({ "#", "#%#" }, { (say(model, "#%#", {})), (say(model, "#%#", { stop = {} })) })
    local whole = model:generate(prompts, { max_tokens = 20, stop = {} })
    local stop = whole[1]:match("%l%l+")
    local texts, _, reasons = model:generate(prompts, { max_tokens = 20, stop = stop })
    for i, text in ipairs(whole) do
      local first = text:find(stop, 1, true)
      assert.same({ text:sub(1, (first or 0) - 1), first ~= nil }, { texts[i], reasons[i] == "stop" })
    end
  end)
end)

describe("generate's graph option", function()
  after_each(folders.clean_up)

  local function steered(model, graph)
    local direction, calls = tycho.randn(32, { seed = 1 }), 0
    local function steer(x)
      calls = calls + 1
      return x + direction
    end
    local options = { max_tokens = 20, ignore_eos = true, graph = graph, hooks = { ["layers.0.output"] = steer } }
    return new_ids(model, prompts, options), calls
  end

  it("records a hook once, with the same tokens as when it runs at each step", function()
    local model = folders.load("llama")
    local ids, calls = steered(model, nil)
    assert.are_not.same(ids, new_ids(model, prompts, { max_tokens = 20, ignore_eos = true }))
    assert.same({ { ids, 20 }, { ids, 2 }, 20 }, { { steered(model, false) }, { steered(model, true) }, calls })
  end)

  it("records no more steps for a hook that changes nothing", function()
    local model, capture, steps = folders.load("llama"), tycho.capture, {}
    finally(function()
      tycho.capture = capture
    end)
    function tycho.capture(step)
      local graph = capture(step)
      steps[#steps + 1] = graph:info().steps
      return graph
    end
    model:generate(prompts, { max_tokens = 2 })
    model:generate(prompts, { max_tokens = 2, graph = true, hooks = { ["layers.*"] = function() end } })
    assert.equal(assert(steps[1]), steps[2])
  end)

  it("lets a recorded hook force a token", function()
    local model = folders.load("llama")
    local hooks = { logits = function(x) x:select(-1, 9):fill(math.huge) end }
    local _, ids, _, logprobs = model:generate({ 1 }, { max_tokens = 3, hooks = hooks, graph = true, logprobs = true })
    assert.same({ { 9, 9, 9 }, { 0, 0, 0 } }, { ids, logprobs })
  end)

  it("names the remedy for code that cannot be recorded, which then runs", function()
    local model = folders.load("llama")
    local function refused(options)
      return expect.refused("unsupported", "with `graph = false`", model.generate, model, { 1 }, options)
    end
    local function read(x)
      x:sum():item()
    end
    assert.matches("generation_spec.lua", refused({ hooks = { norm = read }, graph = true }))
    local resume = coroutine.wrap(refused)
    resume({ hooks = { norm = function() coroutine.yield() end }, graph = true })
    assert.matches("a hook that yields", resume())
    local expected, norm = new_ids(model, { 1 }, { max_tokens = 4 }), model.network.norm
    function model.network.norm(x)
      return read(x) or norm(x)
    end
    refused({})
    assert.same(expected, new_ids(model, { 1 }, { max_tokens = 4, graph = false }))
  end)
end)

describe("a prompt of embeddings", function()
  after_each(folders.clean_up)

  it("gives what transformers gives for inputs_embeds", function()
    local vectors = (tycho.arange(5 * 32, "float32"):sin() * 0.3):reshape({ 5, 32 })
    local options = { max_tokens = 40, repetition_penalty = 1.5 }
    assert.same(recorded.from_embeddings, new_ids(folders.load("llama"), vectors, options))
  end)

  for name, key in pairs({ llama = "model.embed_tokens.weight", gpt2 = "transformer.wte.weight" }) do
    it("stands for ids, alone and in batches, for " .. name, function()
      local model, ids = folders.load(name), folders.expected(name).ids
      local vectors, options = model.weights[key]:take(ids), { max_tokens = 6 }
      folders.agree(model:forward(ids), model:forward(vectors:cast("float64")))
      folders.agree(model:forward({ ids, ids }), model:forward(tycho.stack({ vectors, vectors })))
      assert.same(new_ids(model, { part(ids, 1, 3), ids }, options),
        new_ids(model, { vectors:slice(0, 0, 3), vectors }, options))
    end)
  end

  it("is refused if it does not fit", function()
    local model = folders.load("llama")
    for text, prompt in pairs({
      ["the embeddings of the prompt must be floats in the shape {tokens, 32}"] = tycho.zeros({ 2, 31 }),
      ["with at least one token"] = tycho.zeros({ 0, 32 }),
      ["the prompt has 500 tokens, but the model's context is 128"] = tycho.zeros({ 500, 32 }),
      ["prompt 2 must be a DeviceArray"] = { tycho.zeros({ 2, 32 }), "a" },
    }) do
      expect.refused("argument", text, model.generate, model, prompt)
    end
  end)
end)

describe("generate, past the length at which LongRoPE switches,", function()
  after_each(folders.clean_up)

  it("gives the tokens of uncached passes, from any prompt and without a graph", function()
    local model, expected = folders.load("phi3"), folders.expected("phi3")
    local switch, all = model.network.recompute_past, folders.joined(expected.ids, expected.greedy)
    local embedded = model.weights["model.embed_tokens.weight"]:take(part(all, 1, switch - 3))
    local prompts_near = { part(all, 1, switch - 1), part(all, 1, switch), part(all, 1, switch + 1) }
    for _, graph in ipairs({ true, false }) do
      local options = { max_tokens = 6, ignore_eos = true, graph = graph }
      assert.same(part(all, switch - 2, switch + 3), new_ids(model, embedded, options))
      for i, reply in ipairs(new_ids(model, prompts_near, options)) do
        assert.same(part(all, switch + i - 1, switch + i + 4), reply)
      end
    end
  end)

  it("also computes again what a cache held, whether the prompt or the reply passes it", function()
    local model, expected = folders.load("phi3"), folders.expected("phi3")
    local switch, all = model.network.recompute_past, folders.joined(expected.ids, expected.greedy)
    local cache, rests = model:new_cache({ batch = 2 }), { part(all, 21, switch - 1), part(all, 21, switch + 2) }
    model:forward({ part(all, 1, 20), part(all, 1, 20) }, { cache = cache })
    model:generate(rests, { max_tokens = 3, ignore_eos = true, cache = cache })
    local logits = model:forward({ part(all, switch + 3), part(all, switch + 6) }, { cache = cache, last = true })
    folders.agree(expected.continued_logits:take({ 3, 3 }), logits)
  end)
end)

describe("model:chat", function()
  after_each(folders.clean_up)

  local function load(settings)
    local folder = with_generation_config(settings)
    local config = { chat_template = recorded.template, bos_token = "<|begin_of_text|>" }
    shell.write(folder .. "/tokenizer_config.json", json.encode(config))
    return folders.load(folder)
  end

  local function reply(model, messages, options)
    return (select(2, model:chat(messages, options)))
  end

  it("gives transformers' replies, alone, in a batch, and with tools and variables", function()
    local model, chats = load({ max_new_tokens = 40 }), recorded.chats
    assert.same(chats[1].reply, reply(model, chats[1].messages))
    assert.same({ chats[1].reply, chats[2].reply }, reply(model, { chats[1].messages, chats[2].messages }))
    local options = { tools = { { name = "clock" } }, variables = { speaker = "keeper" } }
    assert.same(chats[3].reply, reply(model, chats[3].messages, options))
  end)

  it("computes only what a cache lacks of the conversation", function()
    local model, chats, fed = load({ max_new_tokens = 40, repetition_penalty = 1.2 }), recorded.chats, nil
    local cache, hooks = model:new_cache(), { embeddings = function(x) fed = fed or x:dim(1) end }
    local function fed_for(messages)
      fed = nil
      assert.same(reply(model, messages), reply(model, messages, { cache = cache, hooks = hooks }))
      return fed, #model.tokenizer:apply_chat_template(messages, { add_generation_prompt = true })
    end
    local first, first_length = fed_for(chats[1].messages)
    local second, second_length = fed_for(chats[2].messages)
    assert.same({ first_length, 1 }, { first, (fed_for(chats[1].messages)) })
    assert.is_true(second <= second_length - first_length)
    local both = { chats[2].messages, chats[1].messages }
    assert.same(reply(model, both), reply(model, both, { cache = cache:reorder({ 0, 0 }) }))
  end)

  it("samples as the checkpoint says, unless the options differ", function()
    local model, chat = load({ do_sample = true, temperature = 3, top_k = 5 }), recorded.chats[1]
    local ids = model.tokenizer:apply_chat_template(chat.messages, { add_generation_prompt = true })
    local drawn = reply(model, chat.messages, { max_tokens = 40, seed = 2 })
    assert.same(new_ids(model, ids, { max_tokens = 40, seed = 2, temperature = 3 }), drawn)
    assert.are_not.same(chat.reply, drawn)
    assert.same(chat.reply, reply(model, chat.messages, { max_tokens = 40, temperature = 0 }))
  end)

  it("refuses what is no conversation, and a model that has no template", function()
    local model, messages = load({}), recorded.chats[1].messages
    expect.refused("argument", "chat: the messages must be a list", model.chat, model, "Hello")
    expect.refused("argument", "got messages; `chat` takes those", model.generate, model, messages)
    expect.refused("argument", "chat: there must be at least one message", model.chat, model, {})
    expect.refused("argument", "chat: top_p must be", model.chat, model, messages, { top_p = 2 })
    expect.refused("unsupported", "template", model.chat, folders.load("llama"), messages)
    expect.refused("argument", "no tokenizer", model.chat, folders.load("qwen2"), messages)
  end)
end)
