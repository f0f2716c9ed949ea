-- The families of operations together in one graph, where they share temporaries and workspaces.
local Random = require("spec.support.random")
local expect = require("spec.support.expect")
local tycho = require("tycho")

describe("a graph of many kinds of operation", function()
  it("decodes a step at each launch, with its position on the device", function()
    -- The largest logit of token t is that of (2 t + 1) mod 7.
    local rows = {}
    for token = 0, 6 do
      rows[token + 1] = { 0, 0, 0, 0, 0, 0, 0 }
      rows[token + 1][(2 * token + 1) % 7 + 1] = 4
    end
    local embeddings, token, position = tycho.array(rows), tycho.array({ 2 }, "int64"), tycho.zeros(1, "int32")
    local identity = tycho.arange(7):reshape({ 7, 1 }):eq(tycho.arange(7)):cast("float32")
    local history, streams = tycho.full(6, -1, "int64"), { tycho.Stream(), tycho.Stream() }
    local step = tycho.capture(tycho.scope, function()
      (embeddings:take(token):matmul(identity) / 2):softmax({ axis = -1 }):argmax({ axis = -1, out = token })
      history:copy_indexed(token, { dst_index = position, stream = streams[1] })
      position:add(1, { out = position })
    end)
    for i = 1, 5 do
      step(streams[i % 2 + 1])
    end
    assert.same({ 5, 4, 2, 5, 4, -1 }, history:table())
  end)

  it("gives exact results on random streams, for rows that a GPU splits too", function()
    expect.sweep({ length = { 5, 40000 }, seed = { 1, 2, 3 } }, function(case)
      local random, n = Random(case.seed), case.length
      local streams = { tycho.current_stream(), tycho.Stream(), tycho.Stream() }
      local function anywhere(fn)
        return random:pick(streams):use(tycho.scope, fn)
      end
      local x, shift = tycho.arange(n, "float64"), tycho.zeros(1, "float64")
      local graph, result = tycho.capture(tycho.scope, function()
        local parts = {}
        for _, part in ipairs({
          function(y)
            return y:sum()
          end,
          function(y)
            return y:take(select(2, (-y):topk(3))):mean()
          end,
          function(y)
            return tycho.where(y:gt(shift + 1), 0, y):max()
          end,
          function(y)
            return y:take(y:log_softmax({ axis = 0 }):argmax())
          end,
          function(y)
            return (shift * 0):copy_indexed(y, { dst_index = (y * 0):cast("int32") })
          end,
        }) do
          local y = anywhere(function()
            return x + shift
          end)
          parts[#parts + 1] = anywhere(function()
            return tycho.with(y, part):reshape(1)
          end)
        end
        return tycho.concat(parts)
      end)
      for value = 1, 3 do
        shift:fill(value, { stream = random:pick(streams) })
        graph(random:pick(streams))
        local last = value + n - 1
        assert.same({ n * (value + last) / 2, value + 1, value + 1, last, last }, result:table())
      end
    end)
  end)
end)
