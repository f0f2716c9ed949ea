local core = require("tycho.core")
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local measure = require("spec.models.measure")
local tycho = require("tycho")

local joined, part = folders.joined, folders.part

local function new_ids(model, prompt, options)
  return (select(2, model:generate(prompt, options)))
end

describe("model:generate", function()
  after_each(folders.clean_up)

  for _, name in ipairs(folders.NAMES) do
    it("gives transformers' greedy tokens, alone, with hooks and in a batch, for " .. name, function()
      local model, expected = folders.load(name), folders.expected(name)
      local ids, greedy = expected.ids, expected.greedy
      assert.same(greedy, new_ids(model, ids, { max_tokens = 24, ignore_eos = true }))
      assert.same(greedy,
        new_ids(model, ids, { max_tokens = 24, ignore_eos = true, hooks = { norm = function() end } }))
      local prompts = { joined(ids, part(greedy, 1, 3)), ids, joined(ids, part(greedy, 1, 14)) }
      local replies = new_ids(model, prompts, { max_tokens = 10, ignore_eos = true })
      assert.same({ part(greedy, 4, 13), part(greedy, 1, 10), part(greedy, 15, 24) }, replies)
    end)

    it("leaves the same bits in a bfloat16 cache from its graph as from single calls, for " .. name, function()
      local ids = folders.expected(name).ids
      measure.check_graph(folders.load(name, { dtype = "bfloat16" }), { ids, part(ids, 1, 3), part(ids, 2, 5) })
    end)
  end

  it("gives a text one BOS, whether or not it begins with its own", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local text, bos = "The star in the north is brighter than the others.", "<|begin_of_text|>"
    local cache = model:new_cache({ batch = 3 })
    local replies = new_ids(model, { text, bos .. text, bos }, { max_tokens = 2, ignore_eos = true, cache = cache })
    assert.same({ part(expected.greedy, 1, 2), part(expected.greedy, 1, 2) }, part(replies, 1, 2))
    assert.same({ #expected.ids + 2, #expected.ids + 2, 3 }, cache.lengths)
    assert.equal(#expected.ids + 1, model:forward(text .. bos):dim(0))
  end)

  it("streams whole characters, which make up the text", function()
    local model, pieces, streamed = folders.load("llama"), {}, {}
    local spelled = model.tokenizer:encode("é世🙂", { add_special_tokens = false })
    local text, ids = model:generate("to be", {
      max_tokens = #spelled - 1,
      hooks = { logits = function(x) x:select(-1, spelled[#streamed + 1]):fill(1e4) end },
      on_token = function(piece, id, prompt)
        pieces[#pieces + 1], streamed[#streamed + 1] = piece, id
        assert.equal(1, prompt)
      end,
    })
    assert.same({ "", "é", "", "", "世", "", "", "\239\191\189" }, pieces)
    assert.same({ table.concat(pieces), streamed, part(spelled, 1, #spelled - 1) }, { text, ids, ids })
    assert.equal("", (model:generate("to be", {
      hooks = { logits = function(x) x:select(-1, spelled[1]):fill(1e4) end },
      on_token = function() return false end,
    })))
  end)

  it("ends each reply at its own end token, which is among the ids but not in the text", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local greedy = expected.greedy
    model.eos = { greedy[3], greedy[9] }
    local prompts = { expected.ids, joined(expected.ids, part(greedy, 1, 3)),
      joined(expected.ids, part(greedy, 1, 17)) }
    local texts, ids, reasons = model:generate(prompts, { max_tokens = 7 })
    assert.same({ part(greedy, 1, 3), part(greedy, 4, 9), part(greedy, 18, 24) }, ids)
    assert.same({ "eos", "eos", "max_tokens" }, reasons)
    assert.same({ model.tokenizer:decode(part(greedy, 1, 2)), model.tokenizer:decode(ids[3]) }, { texts[1], texts[3] })
    assert.same(part(greedy, 1, 5), new_ids(model, expected.ids, { max_tokens = 5, ignore_eos = true }))
  end)

  it("ends where on_token says so, and gives no text without a tokenizer", function()
    local model, expected, calls = folders.load("qwen2"), folders.expected("qwen2"), 0
    local function second_is_last()
      calls = calls + 1
      return calls < 2
    end
    assert.same({ nil, part(expected.greedy, 1, 2), "on_token" },
      { model:generate(expected.ids, { on_token = second_is_last }) })
  end)

  it("ends a reply at the context, while a shorter one goes on", function()
    local model, expected, long = folders.load("gpt2"), folders.expected("gpt2"), {}
    for i = 1, 128 do
      long[i] = i
    end
    local cache, nearly = model:new_cache({ batch = 3 }), part(long, 1, 125)
    local _, ids, reasons =
      model:generate({ nearly, expected.ids, long }, { max_tokens = 24, ignore_eos = true, cache = cache })
    assert.same({ 3, expected.greedy, {}, { "context", "max_tokens", "context" } },
      { #ids[1], ids[2], ids[3], reasons })
    assert.same({ 128, #expected.ids + 24, 128 }, cache.lengths)
    local whole = model:forward(joined(nearly, ids[1]))
    assert.same(ids[1], whole:slice(0, 124, 127):argmax({ axis = -1 }):table())
    local all_but_last = cache:fork({ 0 }):truncate(127)
    folders.agree(whole:select(0, -1), model:forward({ ids[1][3] }, { cache = all_but_last, last = true }))
    assert.equal(128 - #expected.ids, #new_ids(model, expected.ids, { max_tokens = math.huge, ignore_eos = true }))
    expect.refused("argument", "129 tokens, but the model's context is 128", model.generate, model, joined(long, { 1 }))
  end)

  for _, hooks in ipairs({ false, { norm = function() end } }) do
    it("leaves whole replies in a cache, however they end" .. (hooks and ", with hooks" or ""), function()
      local model, expected = folders.load("llama3"), folders.expected("llama3")
      local cache, greedy = model:new_cache(), expected.greedy
      local function continued(prompt, options)
        options.cache, options.hooks = cache, hooks or nil
        return new_ids(model, prompt, options)
      end
      assert.same({}, continued(part(expected.ids, 1, 10), { max_tokens = 0 }))
      assert.same({ greedy[1] }, continued(part(expected.ids, 11), { max_tokens = 1 }))
      model.eos = { greedy[6] }
      assert.same(part(greedy, 3, 6), continued({ greedy[2] }, {}))
      model.eos = {}
      assert.same({ greedy[8] }, continued({ greedy[7] }, { on_token = function() return false end }))
      assert.same(part(greedy, 10, 14), continued({ greedy[9] }, { max_tokens = 5 }))
      assert.same({ #expected.ids + 14 }, cache.lengths)
      folders.agree(model:forward(joined(expected.ids, part(greedy, 1, 15)), { last = true }),
        model:forward({ greedy[15] }, { cache = cache, last = true }))
    end)
  end

  it("leaves whole replies of unequal length in a cache", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local cache, greedy = model:new_cache({ batch = 2 }), expected.greedy
    model.eos = { greedy[3] }
    local prompts = { expected.ids, joined(expected.ids, part(greedy, 1, 17)) }
    local replies = new_ids(model, prompts, { max_tokens = 6, cache = cache })
    assert.same({ part(greedy, 1, 3), part(greedy, 18, 23) }, replies)
    local whole = { joined(expected.ids, part(greedy, 1, 4)), joined(expected.ids, greedy) }
    folders.agree(model:forward(whole, { last = true }),
      model:forward({ { greedy[4] }, { greedy[24] } }, { cache = cache, last = true }))
  end)

  it("fills a cache to its capacity without replacing its arrays", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local cache = model:new_cache({ capacity = #expected.ids + 5 })
    local keys = cache.keys
    model:generate(expected.ids, { cache = cache, max_tokens = 5, ignore_eos = true })
    assert.equal(keys, cache.keys)
    local next_id = model:forward({ expected.greedy[6] }, { cache = cache, last = true }):argmax():item()
    assert.equal(expected.greedy[7], next_id)
  end)

  it("stops once on_token or a hook has changed its cache", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    for _, change in ipairs({
      function(cache) model:forward({ 1, 2 }, { cache = cache }) end,
      function(cache) cache:truncate(0) end,
      function(cache) cache:reorder({ 0 }) end,
      function(cache) cache:free() end,
    }) do
      local cache
      local function interfere()
        change(cache)
      end
      for _, options in ipairs({ { on_token = interfere }, { hooks = { ["layers.0.key"] = interfere } } }) do
        cache = model:new_cache()
        options.cache = cache
        expect.refused("argument", "generate: the cache was changed", model.generate, model, expected.ids, options)
      end
    end
  end)

  it("gives up its cache when its coroutine is abandoned", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local cache = model:new_cache()
    coroutine.wrap(model.generate)(model, { 1, 2 }, { cache = cache, on_token = coroutine.yield })
    assert.same(expected.greedy, new_ids(model, expected.ids, { cache = cache, max_tokens = 24, ignore_eos = true }))
  end)

  it("draws by its seed, from the tokens that top_k allows", function()
    local model, ids = folders.load("llama"), folders.expected("llama").ids
    local options = { max_tokens = 40, ignore_eos = true, temperature = 5, top_k = 3, seed = 1 }
    local drawn, twins = new_ids(model, ids, options), new_ids(model, { ids, ids }, options)
    assert.same(drawn, twins[1])
    assert.are_not.same(drawn, twins[2])
    local _, allowed = model:forward(joined(ids, drawn)):slice(0, #ids - 1, -1):topk(3)
    local ranks = {}
    for i, best in ipairs(allowed:table()) do
      ranks[assert(({ [best[1]] = 1, [best[2]] = 2, [best[3]] = 3 })[drawn[i]])] = true
    end
    assert.same({ true, true, true }, ranks)
    options.hooks = { norm = function() end }
    assert.same(drawn, new_ids(model, ids, options))
    options.seed = 2
    assert.are_not.same(drawn, new_ids(model, ids, options))
  end)

  it("draws anew at every step, and at temperature 1 if only a filter is given", function()
    local model = folders.load("qwen2")
    model.weights["model.norm.weight"]:fill(0)
    local seen, distinct = {}, 0
    for _, id in ipairs(new_ids(model, { 1 }, { max_tokens = 30, top_p = 0.9, seed = 3, ignore_eos = true })) do
      distinct, seen[id] = distinct + (seen[id] and 0 or 1), true
    end
    assert.is_true(distinct > 20)
  end)

  it("runs the model's Lua code only for the prompt and the capture, and launches once a token", function()
    local model, passes, launches = folders.load("llama"), 0, 0
    local embed, launch = model.network.embed, core.methods.Graph.launch
    function model.network.embed(...)
      passes = passes + 1
      return embed(...)
    end
    function core.methods.Graph.launch(...)
      launches = launches + 1
      return launch(...)
    end
    finally(function()
      core.methods.Graph.launch = launch
    end)
    local delivered = 0
    local function at_most_one_ahead()
      delivered = delivered + 1
      assert.is_true(launches <= delivered)
    end
    model:generate({ 1, 2 }, { max_tokens = 21, ignore_eos = true, on_token = at_most_one_ahead })
    assert.same({ 2, 20 }, { passes, launches })
  end)

  it("leaves nothing behind, also after an error in on_token", function()
    local model = folders.load("gpt2")
    collectgarbage()
    collectgarbage("stop")
    finally(function()
      collectgarbage("restart")
    end)
    local function held()
      tycho.device():synchronize()
      return tycho.memory.stats().in_use
    end
    local before = held()
    model:generate("to be", { max_tokens = 8 })
    assert.has_error(function()
      model:generate("to be", { on_token = function() error("mine", 0) end })
    end, "mine")
    assert.equal(before, held())
  end)

  it("serves as a coroutine, beside another on its own stream", function()
    local model, expected = folders.load("qwen2"), folders.expected("qwen2")
    local function tokens(stream)
      return coroutine.wrap(function()
        model:generate(expected.ids, { max_tokens = 24, stream = stream, on_token = coroutine.yield })
      end)
    end
    local first, second = tokens(), tokens(tycho.Stream())
    for _, id in ipairs(expected.greedy) do
      assert.same({ id, id }, { (select(2, first())), (select(2, second())) })
    end
    first()
    second()
  end)

  it("refuses bad options", function()
    local model = folders.load("gpt2")
    for text, options in pairs({
      ["unknown option 'max_new_tokens'"] = { max_new_tokens = 1 },
      ["max_tokens must be an integer, 0 or more, got 1.5"] = { max_tokens = 1.5 },
      ["temperature must be finite and 0 or more, got -1"] = { temperature = -1 },
      ["top_p must be from 0 to 1, got 90"] = { top_p = 90 },
      ["on_token must be a function"] = { on_token = true },
      ["the options must be a table"] = 20,
    }) do
      expect.refused("argument", "generate: " .. text, model.generate, model, "a", options)
    end
    expect.refused("argument", "at least one token", model.generate, model, "")
    model.eos = 5
    expect.refused("argument", "model.eos must be a list, got 5", model.generate, model, "a")
  end)
end)
