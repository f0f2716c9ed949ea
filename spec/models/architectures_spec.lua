-- What an architecture may return and ask of a pass, beyond what the families do.
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local models = require("tycho.models")
local nn = require("tycho.nn")
local tycho = require("tycho")

local agree = folders.agree

local function wrapped(fixture, change)
  local function architecture(checkpoint)
    local network = models.architectures[checkpoint.config.model_type](checkpoint)
    change(network, checkpoint)
    return network
  end
  return folders.load(fixture, { architecture = architecture, dtype = "float32" })
end

local function check_like_fixture(model, fixture)
  local expected = folders.expected(fixture)
  agree(expected.logits, model:forward(expected.ids))
  assert.same(expected.greedy, select(2, model:generate(expected.ids, { max_tokens = 24, ignore_eos = true })))
end

describe("an architecture", function()
  after_each(folders.clean_up)

  it("may use only the checkpoint's methods and the operations", function()
    local function llama(checkpoint)
      local frequencies = checkpoint:rope_frequencies(8)
      local tokens, head = checkpoint:embeddings("model.embed_tokens.weight", { 300, 32 }, true)
      local function norm(name)
        local weight = checkpoint:tensor(name .. ".weight", { 32 })
        return function(x)
          return x:rms_norm(weight, { eps = 1e-3 })
        end
      end
      local layers = {}
      for i = 1, 2 do
        local at = ("model.layers.%d."):format(i - 1)
        local function linear(name, inputs, outputs)
          return checkpoint:linear(inputs, { { at .. name .. "_proj", outputs } })
        end
        local q, k, v = linear("self_attn.q", 32, 32), linear("self_attn.k", 32, 16), linear("self_attn.v", 32, 16)
        local gate, up, down = linear("mlp.gate", 32, 40), linear("mlp.up", 32, 40), linear("mlp.down", 40, 32)
        local first, second = norm(at .. "input_layernorm"), norm(at .. "post_attention_layernorm")
        local out = linear("self_attn.o", 32, 32)
        layers[i] = function(x, pass)
          local y, shape = first(x), { x:dim(0), x:dim(1), -1, 8 }
          local function turned(z)
            return z:reshape(shape):rope(pass.positions, { frequencies = frequencies })
          end
          x = x + out(pass:attend(turned(q(y)), turned(k(y)), v(y):reshape(shape), 8 ^ -0.5))
          y = second(x)
          return x + down(gate(y):silu() * up(y))
        end
      end
      local function embed(ids)
        return tokens:take(ids)
      end
      local sizes = { kv_heads = 2, head_size = 8, context = checkpoint:rope_context() }
      sizes.embed, sizes.layers, sizes.norm, sizes.head = embed, layers, norm("model.norm"), head
      return sizes
    end
    check_like_fixture(folders.load("llama", { architecture = llama }), "llama")
    local yarn = folders.with_settings("llama", { rope_parameters = { rope_type = "yarn", factor = 2 } })
    expect.refused("unsupported", "'yarn' needs more than frequencies", models.load, yarn, { architecture = llama })
  end)

  it("may give the head as a function, along with its sizes", function()
    local function change(network)
      local matrix = network.head
      function network.head(x)
        return x:linear(matrix):cast("float64")
      end
    end
    expect.refused("argument", "needs the fields vocabulary and hidden_size", wrapped, "llama", change)
    local model = wrapped("llama", function(network)
      change(network)
      network.vocabulary, network.hidden_size = 300, 32
    end)
    check_like_fixture(model, "llama")
    assert.same({ 300, 32, "float32" }, { model.vocabulary, model.hidden_size, model:forward({ 1 }).dtype })
    model = wrapped("llama", function(network)
      change(network)
      network.vocabulary, network.hidden_size = 301, 32
    end)
    expect.refused("argument", "the network's head gives {1, 1, 300}, but should give {1, 1, 301}",
      model.forward, model, { 1 })
  end)

  describe("whose layers differ in their cache", function()
    -- Between Mistral's two layers lie one without attention, and one whose attention adds nothing.
    local function uneven(network)
      local function unchanged(x)
        return x
      end
      local function idle(x, pass)
        local heads = x:reshape({ x:dim(0), x:dim(1), 1, 16 })
        return x + pass:attend(heads, heads, heads * 0)
      end
      network.layers = { network.layers[1], unchanged, idle, network.layers[2] }
      network.kv_heads, network.head_size = { 2, 0, 1, 2 }, { 8, 0, 16, 8 }
    end

    it("gets the room that each needs, and no more", function()
      local model = wrapped("mistral", uneven)
      check_like_fixture(model, "mistral")
      tycho.with(model:new_cache({ batch = 3, capacity = 5 }), function(cache)
        assert.same({ 2 * 3 * 5 * 48 * 4, { 3, 5, 1, 16 } }, { cache.nbytes, select(2, cache:layer(2)).shape })
        assert.is_nil(cache.keys)
        local other = folders.load("mistral")
        expect.refused("argument", "the cache has 1 layers of 2 x 8, then 1 layers of 0 x 0, then",
          other.forward, other, { 1 }, { cache = cache })
      end)
    end)

    it("can grow, fork and reorder it", function()
      local model, expected = wrapped("mistral", uneven), folders.expected("mistral")
      local cache = model:new_cache({ batch = 2 })
      model:forward({ { 1 }, folders.part(expected.ids, 1, 3) }, { cache = cache })
      local fork = cache:reorder({ 1, 0 }):fork({ 0 })
      agree(expected.logits:slice(0, 3), model:forward(folders.part(expected.ids, 4), { cache = fork }))
    end)

    it("is told if it declares them wrongly", function()
      expect.refused("argument", "kv_heads has 1 entries, but there are 2 layers", wrapped, "mistral", function(network)
        network.kv_heads = { 2 }
      end)
      local model = wrapped("mistral", function(network)
        network.kv_heads = { 2, 1 }
      end)
      expect.refused("argument", "layer 1 gives 2 KV heads of size 8, but its network declares 1 of size 8",
        model.generate, model, { 1 })
    end)
  end)

  it("may choose a mask and sinks, which the pattern then shows", function()
    for _, dtype in ipairs({ "bool", "float32" }) do
      local mask, sinks = tycho.array({ 0, 1, 1, 0, 1 }):cast(dtype), tycho.array({ 0.5, -1 })
      local model = wrapped("mistral", function(network)
        network.layers[2] = function(x, pass)
          local heads = x:reshape({ 1, 5, 2, 8 })
          return pass:attend(heads, heads, heads, { mask = mask, sinks = sinks, softcap = 3, window = 4 })
        end
      end)
      local ids, totals = { 1, 2, 3, 4, 5 }, nil
      local hooks = { ["layers.1.pattern"] = function(x) totals = x:sum(-1) end }
      agree(model:forward(ids), model:forward(ids, { hooks = hooks }))
      assert.is_true(totals:max():item() < 1)
    end
  end)

  it("may compute something once for all layers of a pass", function()
    local count = 0
    local function zero(pass)
      count = count + 1
      return tycho.zeros(pass.positions.shape):expand_dims(-1)
    end
    local model = wrapped("llama", function(network)
      for i, layer in ipairs(network.layers) do
        network.layers[i] = function(x, pass)
          return layer(x + pass:once(zero), pass)
        end
      end
    end)
    model:forward({ 1, 2, 3 })
    assert.equal(1, count)
    check_like_fixture(model, "llama")
  end)

  it("may add a layer of tycho.nn", function()
    local name = "model.layers.0.mlp.down_proj"
    local model = wrapped("llama", function(_, checkpoint)
      local x = tycho.randn({ 3, 40 }, { seed = 1 })
      local weight = tycho.load(folders.fixture("llama") .. "/model.safetensors", { name = name .. ".weight" })
      agree(x:matmul(weight:transpose()), nn.linear(checkpoint, name, 40, 32)(x))
    end)
    check_like_fixture(model, "llama")
  end)
end)
