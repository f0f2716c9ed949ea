local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local tycho = require("tycho")

local agree, part = folders.agree, folders.part

describe("model:forward", function()
  after_each(folders.clean_up)

  for _, name in ipairs(folders.NAMES) do
    it("gives the same through a cache that grows, for " .. name, function()
      local model, expected = folders.load(name), folders.expected(name)
      local cache, done = model:new_cache(), 0
      for _, count in ipairs({ 5, 1, 1, 9, 1, #expected.ids - 17 }) do
        local logits = model:forward(part(expected.ids, done + 1, done + count), { cache = cache })
        agree(expected.logits:slice(0, done, done + count), logits)
        done = done + count
        assert.same({ done }, cache.lengths)
      end
    end)

    it("runs prompts of unequal length side by side, for " .. name, function()
      local model, expected = folders.load(name), folders.expected(name)
      local ids, cache = expected.ids, model:new_cache({ batch = 3 })
      local prompts = { part(ids, 1, 3), part(ids, 1, 18), part(ids, 1, 1) }
      for _, options in ipairs({ {}, { cache = cache } }) do
        local logits = model:forward(prompts, options)
        assert.same({ 3, 18, 300 }, logits.shape)
        for i, prompt in ipairs(prompts) do
          agree(expected.logits:slice(0, 0, #prompt), logits:select(0, i - 1):slice(0, 0, #prompt))
        end
      end
      agree(expected.logits:take({ 2, 17, 0 }), model:forward(prompts, { last = true }))
      local more = { part(ids, 4, 20), part(ids, 19, 19), part(ids, 2, 6) }
      agree(expected.logits:take({ 19, 18, 5 }), model:forward(more, { cache = cache, last = true }))
      assert.same({ 20, 19, 6 }, cache.lengths)
    end)
  end

  it("fuses the gate of very many tokens, with the same logits", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local copies = math.ceil(2 ^ 21 / model.config.intermediate_size / 4)
    local ids = tycho.array(part(expected.ids, 1, 4), "int64"):tile({ copies, 1 })
    local profile, logits = tycho.profile(function()
      return model:forward(ids, { last = true })
    end)
    agree(expected.logits:select(0, 3), logits:select(0, -1))
    local names = {}
    for _, operation in ipairs(profile.operations) do
      names[operation.name] = true
    end
    assert.same({ true }, { names["silu+mul"], names.silu })
  end)

  it("takes a text, or an array of ids", function()
    local model = folders.load("llama")
    local ids = model.tokenizer:encode("to be")
    local logits = model:forward(ids)
    assert.same(logits:table(), model:forward("to be"):table())
    assert.same(logits:table(), model:forward(tycho.array(ids, "int32")):table())
    agree(logits:select(0, -1), model:forward("to be", { last = true }))
    agree(logits, model:forward({ "to be", "to" }):select(0, 0))
  end)

  it("puts a tokenizer's first token only at the start of a sequence", function()
    local tokenizer = require("tycho.tokenizer").load("spec/tokenizer/fixtures/llama3.json")
    local model, seen = folders.load("llama", { tokenizer = tokenizer }), {}
    model.vocabulary = tokenizer.size
    local embed, cache = model.network.embed, model:new_cache()
    function model.network.embed(ids, positions)
      seen[#seen + 1] = ids:table()[1]
      return embed(ids:minimum(0), positions)
    end
    model:forward("a", { cache = cache })
    model:forward("a", { cache = cache })
    assert.same({ { tokenizer:id("<|begin_of_text|>"), tokenizer:id("a") }, { tokenizer:id("a") } }, seen)
  end)

  it("fills a cache with very many tokens in several passes, which shrink while memory is short", function()
    local model, expected = folders.load("qwen2"), folders.expected("qwen2")
    local prompts, lasts, layer, widest = {}, {}, model.network.layers[2], 3
    model.network.layers[2] = function(x, pass)
      tycho.DeviceArray(x:dim(1) > widest and 2 ^ 48 or 0)
      return layer(x, pass)
    end
    for i = 1, 240 do
      lasts[i] = i % 24
      prompts[i] = part(expected.ids, 1, lasts[i] + 1)
    end
    agree(expected.logits:take(lasts),
      model:forward(prompts, { cache = model:new_cache({ batch = 240 }), last = true }))
    widest = 0
    local options = { cache = model:new_cache({ batch = 240 }), last = true }
    expect.refused("memory", "DeviceArray", model.forward, model, prompts, options)
  end)

  it("pads a prompt beside one that ends at the context", function()
    local model, expected = folders.load("gpt2"), folders.expected("gpt2")
    local cache, long = model:new_cache({ batch = 2 }), {}
    for i = 1, 127 do
      long[i] = i
    end
    model:forward({ long, part(expected.ids, 1, 1) }, { cache = cache })
    local logits = model:forward({ { 128 }, part(expected.ids, 2) }, { cache = cache, last = true })
    agree(model:forward(folders.joined(long, { 128 }), { last = true }), logits:select(0, 0))
    agree(expected.logits:select(0, -1), logits:select(0, 1))
  end)

  it("queues on the stream that it is given, and leaves only its result", function()
    local model, expected, stream = folders.load("llama"), folders.expected("llama"), tycho.Stream()
    local seen
    collectgarbage()
    collectgarbage("stop")
    finally(function()
      collectgarbage("restart")
    end)
    local before = tycho.memory.stats().in_use
    model:forward(expected.ids):free()
    assert.equal(before, tycho.memory.stats().in_use)
    local hooks = { norm = function() seen = tycho.current_stream() end }
    agree(expected.logits, model:forward(expected.ids, { stream = stream, hooks = hooks }))
    assert.equal(stream, seen)
  end)

  it("refuses bad prompts, and leaves the cache as it was", function()
    local model, long = folders.load("qwen2"), {}
    for i = 1, 129 do
      long[i] = i
    end
    local cache = model:new_cache()
    model:forward({ 1, 2 }, { cache = cache })
    for text, ids in pairs({
      ["the prompt has 127 tokens after 2 cached ones, but the model's context is 128"] = part(long, 1, 127),
      ["each entry of the prompt must be an integer from 0 to 299, got 300"] = { 1, 300 },
      ["got -1"] = { -1 },
      ["got 1.5"] = { 1.5 },
      ["at least one token; to go on from the cache, truncate"] = {},
      ["must be a list from 1"] = { [0] = 4, 5 },
      ["the model has no tokenizer"] = "text",
      ["the prompt must be a string or a list of ids, got 7"] = 7,
      ["the cache has a batch of 1, but the prompts one of 2"] = { { 1 }, { 2 } },
      ["must hold integers in one or two axes, got float32 {1}"] = tycho.array({ 1 }),
      ["got int64 {1, 1, 1}"] = tycho.zeros({ 1, 1, 1 }, "int64"),
      ["a prompt has 1000000 tokens"] = tycho.zeros(1e6, "uint8"),
      ["a list of ids, got Stream"] = tycho.Stream(),
    }) do
      expect.refused("argument", text, model.forward, model, ids, { cache = cache })
    end
    assert.same({ 2 }, cache.lengths)
    expect.refused("argument", "prompt 2 has 129 tokens, but the model's context is 128",
      model.forward, model, { { 1 }, long })
    expect.refused("argument", "each entry of prompt 2 must be", model.forward, model, { { 1 }, { 999 } })
    expect.refused("argument", "got nil", model.forward, model)
    expect.refused("argument", "call a method with a colon", model.forward, { 1 })
    expect.refused("argument", "unknown option 'hook'", model.forward, model, { 1 }, { hook = {} })
    expect.refused("argument", "stream must be a Stream", model.forward, model, { 1 }, { stream = 1 })
    local foreign = { cache = folders.load("llama3"):new_cache() }
    expect.refused("argument", "the cache has 2 layers of 2 x 16 float32", model.forward, model, { 1 }, foreign)
  end)
end)

describe("model:unembed", function()
  after_each(folders.clean_up)

  it("takes a stream, and refuses what is no hidden state", function()
    local model, expected = folders.load("llama"), folders.expected("llama")
    local x = expected["layers.1.output"]
    agree(expected.logits, model:unembed(x, { stream = tycho.Stream() }))
    expect.refused("argument", "unembed: x must be a DeviceArray", model.unembed, model, { 1 })
    expect.refused("argument", "x must be float32 {..., 32} on", model.unembed, model, x:slice(-1, 1))
    expect.refused("argument", "got float16 {..., 32}", model.unembed, model, x:cast("float16"))
  end)
end)

describe("a cache", function()
  local model, expected, ids, cache

  -- Row i has the first lengths[i] ids, so their next one must give the logits of that position.
  local function check_rows(checked, lengths)
    assert.same(lengths, checked.lengths)
    local next_ids = {}
    for i, length in ipairs(lengths) do
      next_ids[i] = { ids[length + 1] }
    end
    agree(expected.logits:take(lengths), model:forward(next_ids, { cache = checked, last = true }))
  end

  before_each(function()
    model, expected = folders.load("llama"), folders.expected("llama")
    ids, cache = expected.ids, model:new_cache({ batch = 2, capacity = 16 })
    model:forward({ part(ids, 1, 4), part(ids, 1, 11) }, { cache = cache }):free()
  end)

  after_each(function()
    cache:free()
    model, expected, cache = nil, nil, nil
    folders.clean_up()
  end)

  it("is two arrays that belong to no scope", function()
    local shape = { 2, 2, 16, 2, 8 }
    assert.same({ shape, shape, 2, 16, 8192 },
      { cache.keys.shape, cache.values.shape, cache.batch, cache.capacity, cache.nbytes })
    tycho.scope(function()
      cache = cache:fork()
    end)
    check_rows(cache, { 4, 11 })
  end)

  it("is truncated, as a whole or by row", function()
    check_rows(cache:truncate(6), { 4, 6 })
    check_rows(cache:truncate({ 0, 3 }), { 0, 3 })
  end)

  it("is forked into a copy of its own", function()
    local fork = cache:fork({ 1, 0, 1 })
    model:forward({ { 9, 9 }, { 9, 9 } }, { cache = cache:truncate(0) })
    check_rows(fork, { 11, 4, 11 })
  end)

  it("is reordered in place, or into another batch", function()
    model:forward({ { 9, 9, 9, 9, 9 }, { ids[12] } }, { cache = cache:truncate({ 0, 11 }) })
    local keys = cache.keys
    assert.equal(keys, cache:reorder({ 1, 0 }).keys)
    check_rows(cache:reorder({ 0, 0, 0 }), { 12, 12, 12 })
  end)

  it("can be rearranged by hand with copy_indexed", function()
    for _, array in ipairs({ cache.keys, cache.values }) do
      array:copy_indexed(array, { axis = 1, dst_index = { 0 }, src_index = { 1 } })
    end
    cache.lengths[1] = 9
    check_rows(cache, { 9, 11 })
  end)

  it("takes no part in a capture, whose graph could not keep its lengths", function()
    for _, work in ipairs({
      function() model:forward({ { 1 }, { 2 } }, { cache = cache }) end,
      function() cache:reorder({ 1, 0 }) end,
      function() cache:fork() end,
    }) do
      expect.refused("unsupported", "work on a cache cannot be captured", tycho.capture, work)
    end
    check_rows(cache, { 4, 11 })
  end)

  it("names lengths that were set wrongly by hand", function()
    cache.lengths[2] = 17
    expect.refused("argument", "the cache's lengths must be an integer from 0 to 16, got 17", cache.fork, cache)
    cache.lengths[2] = nil
    expect.refused("argument", "a batch of 2, but 1 lengths", model.forward, model, { { 1 }, { 2 } }, { cache = cache })
  end)

  it("refuses bad rows and lengths, and use once it is freed", function()
    expect.refused("argument", "each entry of the rows must be an integer from 0 to 1, got 2",
      cache.reorder, cache, { 1, 2 })
    expect.refused("argument", "at least one row", cache.fork, cache, {})
    expect.refused("argument", "the length must be an integer, 0 or more, got -1", cache.truncate, cache, -1)
    expect.refused("argument", "a batch of 2, but there are 1 lengths", cache.truncate, cache, { 1 })
    expect.refused("argument", "batch must be an integer from 1", model.new_cache, model, { batch = 0 })
    check_rows(cache, { 4, 11 })
    cache:free()
    expect.refused("argument", "the Cache has been freed", cache.fork, cache)
    expect.refused("argument", "a Cache that has not been freed", model.forward, model, { 1 }, { cache = cache })
  end)
end)
