-- On a GPU, a capture joins and overlaps the steps around a product of few rows. Other specs check each step against
-- float64, and these that a graph gives the very bits of the same calls made one by one.
local Random = require("spec.support.random")
local World = require("spec.support.world")
local expect = require("spec.support.expect")
local tycho = require("tycho")

local BOTH, HALVES = { false, true }, { "bfloat16", "float16" }
local same_as_eager = World.same_as_eager

-- Steps a cache of `capacity` entries for each of `m` sequences, which start at different places.
local function attention_block(world, case)
  local m, size, heads, kv_heads, capacity = case.m, case.size, 6, 2, case.capacity or 40
  local x, norm = world:values(m, 1, 96), world:norm(96)
  local qkv, project = world:linear(96, (heads + 2 * kv_heads) * size, case.bias), world:linear(heads * size, 96)
  local keys, values = world:values(m, capacity, kv_heads, size), world:values(m, capacity, kv_heads, size)
  local positions = world:keep(tycho.arange(m, "int64") * 3 + (capacity - 30))
  local starts = tycho.arange(m, "int64") * capacity
  return function()
    positions:add(1, { out = positions })
    local slots, length = starts + positions, positions + 1
    local y = world:keep(qkv(world:keep(norm(x)))):reshape({ m, 1, -1, size })
    local qk = y:slice(2, 0, -kv_heads)
    if case.rope then
      local options = { interleaved = case.rope == "interleaved", out = case.rope == "in place" and qk or nil }
      qk = world:keep(qk:rope(positions:reshape({ m, 1 }), options))
    end
    for _, pair in ipairs({ { keys, qk:slice(2, heads) }, { values, y:slice(2, -kv_heads) } }) do
      local flat = { -1, kv_heads, size }
      pair[1]:reshape(flat):copy_indexed(pair[2]:reshape(flat), { dst_index = slots, unique = true })
    end
    local mixed = world:keep(qk:slice(2, 0, heads):attention(keys, values, { length = length }))
    x:add(project(mixed:reshape({ m, 1, -1 })), { out = x })
  end
end

describe("a graph with products of few rows", function()
  it("gives the same bits after a norm", function()
    local choices = { dtype = HALVES, m = { 1, 3, 8 }, k = { 8, 200, 2048, 2312, 7168 }, centered = BOTH }
    expect.sweep(choices, function(case)
      same_as_eager(case.dtype, function(world)
        local x, norm = world:values(case.m, case.k), world:norm(case.k, case.centered)
        local linear = world:linear(case.k, 40)
        return function()
          world:keep(linear(world:keep(norm(x))))
        end
      end)
    end)
  end)

  it("gives the same bits with an activation, a gate and a residual", function()
    local activations = { "relu", "gelu", "gelu_tanh", "silu", "tanh" }
    local choices = { dtype = HALVES, m = { 1, 5 }, activation = activations, gated = BOTH, inner = { 20, 4504 } }
    expect.sweep(choices, function(case)
      same_as_eager(case.dtype, function(world)
        local inner, x, norm = case.inner, world:values(case.m, 64), world:norm(64)
        local up, down = world:linear(64, case.gated and 2 * inner or inner, true), world:linear(inner, 64)
        return function()
          local y = world:keep(up(norm(x)))
          local active = world:keep(tycho[case.activation](y:slice(1, 0, inner)))
          x:add(world:keep(down(case.gated and world:keep(active * y:slice(1, inner)) or active)), { out = x })
        end
      end)
    end)
  end)

  it("gives the same bits with RoPE, a cache and attention", function()
    local ropes = { false, "halves", "interleaved", "in place" }
    local function check(case)
      same_as_eager(case.dtype, function(world)
        return attention_block(world, case)
      end)
    end
    expect.sweep({ dtype = HALVES, m = { 1, 3, 8 }, size = { 16, 24, 64, 128 }, rope = ropes, bias = { true } }, check)
    expect.sweep({ dtype = HALVES, m = { 1, 2 }, size = { 64 }, rope = { "halves" }, capacity = { 1500 } }, check)
  end)

  -- The sweep above has too many graphs for compute-sanitizer's racecheck.
  it("gives the same bits for whole attention blocks #racecheck", function()
    for _, case in ipairs({
      { m = 1, size = 64, rope = "halves" },
      { m = 8, size = 128, rope = "interleaved", bias = true },
      { m = 3, size = 64, rope = "in place", capacity = 1500 },
    }) do
      same_as_eager("bfloat16", function(world)
        return attention_block(world, case)
      end)
    end
  end)

  it("reports an index that is out of range, and copies the other rows", function()
    local x, weight = tycho.full({ 2, 8 }, 1, "float16"), tycho.full({ 16, 8 }, 2, "float16")
    local rows, index = tycho.zeros({ 3, 16 }, "float16"), tycho.array({ 3, 1 }, "int32")
    tycho.capture(function()
      rows:copy_indexed(x:matmul(weight, { trans_b = true }), { dst_index = index, unique = true })
    end)()
    assert.error_matches(function()
      tycho.current_stream():synchronize()
    end, "index 3")
    assert.same({ 0, 16, 0 }, require("spec.support.indexed").unchecked(rows):max({ axis = 1 }):table())
  end)

  it("uses weights that the slow step before it wrote", function()
    expect.sweep({ written = { "norm", "weight", "bias" } }, function(case)
      same_as_eager("bfloat16", function(world)
        local x, slow = world:values(8, 8192), world:linear(8192, 2048)
        local y, weight, written = world:values(1, 2048), world:values(64, 2048), world:values(8, 2048)
        return function()
          slow(x, written)
          local row = written:select(0, 0)
          world:keep((case.written == "norm" and y:rms_norm(row) or y):matmul(
            case.written == "weight" and written or weight,
            { trans_b = true, bias = case.written == "bias" and row:slice(0, 0, 64) or nil }
          ))
          x:mul(-0.5, { out = x })
        end
      end)
    end)
  end)

  it("keeps the order of random steps that share and overlap their arrays", function()
    local seeds = {}
    for seed = 1, 40 do
      seeds[seed] = seed
    end
    expect.sweep({ m = { 1, 4 }, seed = seeds }, function(case)
      same_as_eager("bfloat16", function(world)
        local m, width = case.m, 64
        local arena, linear, norm = world:values(m, 5 * width), world:linear(width, width, true), world:norm(width)
        local streams = { tycho.current_stream(), tycho.Stream() }
        local reversed = tycho.arange(m, "int32"):slice(0, nil, nil, -1):contiguous()
        return function()
          local random = Random(case.seed)
          local function place()
            local start = random:integer(0, 8) * width / 2
            return arena:slice(1, start, start + width)
          end
          local function heads(x)
            return x:reshape({ m, 2, width / 2 })
          end
          local steps = {
            norm,
            linear,
            linear,
            function(x, out)
              linear(x, out, place())
            end,
            function(x, out)
              x:silu({ out = out })
            end,
            function(x, out)
              place():add(x, { out = out })
            end,
            function(x, out)
              heads(x):rope(reversed, { out = heads(out) })
            end,
            function(x, out)
              out:copy_indexed(x, { dst_index = reversed, unique = true })
            end,
          }
          local latest = place()
          for _ = 1, 30 do
            local x = random:unit() < 0.85 and latest or place()
            latest = random:unit() < 0.2 and x or place()
            streams[random:unit() < 0.9 and 1 or 2]:use(random:pick(steps), x, latest)
          end
        end
      end)
    end)
  end)

  it("can be captured again, inside another graph", function()
    same_as_eager("bfloat16", function(world)
      local x, norm, linear = world:values(2, 64), world:norm(64), world:linear(64, 64)
      local function layer()
        x:add(linear(norm(x)), { out = x })
      end
      local inner = tycho.capture(function()
        layer()
        layer()
      end)
      return function()
        layer()
        inner()
        layer()
      end
    end)
  end)

  it("gives the same bits in 1,000 replays", function()
    local world = World.new("bfloat16")
    local attend = attention_block(world, { m = 2, size = 64, rope = "halves", capacity = 700 })
    local state = { unpack(world.arrays) }
    local saved = {}
    for i, array in ipairs(state) do
      saved[i] = array + 0
    end
    local graph = tycho.capture(function()
      for i, array in ipairs(state) do
        array:copy_from(saved[i], tycho.current_stream())
      end
      attend()
      attend()
    end)
    graph()
    local first = state[1]:bytes()
    assert.are_not.equal(saved[1]:bytes(), first)
    for replay = 2, 1000 do
      graph()
      assert(state[1]:bytes() == first, replay)
    end
  end)
end)
