-- The layers of decoders, at the numbers of rows and in the dtypes that have kernels of their own on a GPU. A graph
-- gives the bits of the calls made one by one, and on a GPU has one fused step for each product.
local World = require("spec.support.world")
local expect = require("spec.support.expect")
local tycho = require("tycho")

-- The GEMV with one row and with several, the kernel for small products, and the tiled kernel.
local SHAPES = {
  { dtype = "bfloat16", m = 1, width = 256 },
  { dtype = "bfloat16", m = 5, width = 256 },
  { dtype = "bfloat16", m = 12, width = 256 },
  { dtype = "bfloat16", m = 13, width = 1096 },
  { dtype = "float32", m = 1, width = 256 },
  { dtype = "float32", m = 5, width = 256 },
  { dtype = "float32", m = 13, width = 260 },
}

local function check(dtype, kernels, build)
  local counted = World.same_as_eager(dtype, build)
  if tycho.device().kind == "cuda" then
    assert.equal(kernels, counted)
  end
end

--- Queries, keys and values from one product. The keys and values go into a cache.
local function projection(world, shape, case)
  local m, size, heads, kv_heads = shape.m, case.size, 4, 2
  local x, qkv = world:values(m, shape.width), world:linear(shape.width, (heads + 2 * kv_heads) * size, true)
  local norms = { world:norm(size, case.centered), world:norm(size, case.centered) }
  local caches = { world:values(3 * m, kv_heads, size), world:values(3 * m, kv_heads, size) }
  local slots, angles = tycho.arange(m, "int64") * 3 + 1, { interleaved = case.interleaved }
  angles.frequencies = case.pairs and tycho.linspace(1, 0.01, case.pairs, "float32")
  return function()
    local y = world:keep(qkv(x)):reshape({ m, -1, size })
    local parts = { y:slice(1, 0, heads), y:slice(1, heads, -kv_heads), y:slice(1, -kv_heads) }
    for i = 1, case.normed and 2 or 0 do
      parts[i] = world:keep(norms[i](parts[i]))
    end
    for i = 1, 2 do
      parts[i] = world:keep(parts[i]:rope(slots, angles))
    end
    for i, cache in ipairs(caches) do
      cache:copy_indexed(parts[i + 1], { dst_index = slots, unique = true })
    end
  end
end

describe("a graph of a decoder's layer", function()
  it("fuses norms of heads, RoPE of every form, and the writes to a cache", function()
    local forms = {
      { size = 64 },
      { size = 128, normed = true },
      { size = 96, normed = true, centered = true, pairs = 24 },
      { size = 32, interleaved = true, pairs = 8 },
    }
    expect.sweep({ shape = SHAPES, form = forms }, function(case)
      check(case.shape.dtype, 1, function(world)
        return projection(world, case.shape, case.form)
      end)
    end)
  end)

  it("fuses a gate, the residual and the norms around them", function()
    expect.sweep({ shape = SHAPES, output_norm = { false, true }, centered = { false, true } }, function(case)
      local m, width, inner = case.shape.m, case.shape.width, case.shape.width > 1024 and 1104 or 272
      check(case.shape.dtype, 3, function(world)
        local x, up, down = world:values(m, width), world:linear(width, 2 * inner), world:linear(inner, width, true)
        local after, before = world:norm(width, case.centered), world:norm(width, case.centered)
        local head = world:linear(width, 300)
        return function()
          local both = world:keep(up(x))
          local y = world:keep(down(world:keep(world:keep(both:slice(1, 0, inner):silu()) * both:slice(1, inner))))
          local sum = world:keep(x + (case.output_norm and world:keep(after(y)) or y))
          world:keep(head(world:keep(before(sum))))
        end
      end)
    end)
  end)

  it("fuses a gate that has more tiles than a GPU has multiprocessors", function()
    expect.sweep({ m = { 35, 60 } }, function(case)
      check("bfloat16", 1, function(world)
        local inner = 9000
        local x, up = world:values(case.m, 72), world:linear(72, 2 * inner)
        return function()
          local both = world:keep(up(x))
          world:keep(world:keep(both:slice(1, 0, inner):gelu_tanh()) * both:slice(1, inner))
        end
      end)
    end)
  end)

  it("fuses the norms of wide rows", function()
    expect.sweep({ m = { 2, 13 }, width = { 2056, 5120 } }, function(case)
      check("bfloat16", 1, function(world)
        local x, linear, norm = world:values(case.m, 64), world:linear(64, case.width), world:norm(case.width)
        local residual = world:values(case.m, case.width)
        return function()
          world:keep(norm(world:keep(residual + world:keep(norm(world:keep(linear(x)))))))
        end
      end)
    end)
  end)

  it("fuses the gate and the residual of experts, whose choice changes from layer to layer", function()
    expect.sweep({ m = { 1, 2, 20 } }, function(case)
      local function layers(routes)
        return function(world)
          local x, router = world:values(case.m, 128), world:linear(128, 16)
          local gate_up, down = world:values(16, 96, 128) / 12, world:values(16, 128, 48) / 7
          local largest, chosen = router(x):topk(2)
          local scales = largest:softmax()
          return function()
            for _ = 1, 3 do
              if routes then
                router(x):topk(2, { out = { largest, chosen } })
                largest:softmax({ out = scales })
              end
              local both = world:keep(x:linear_indexed(gate_up, chosen))
              local neurons = world:keep(both:slice(2, 0, 48):silu() * both:slice(2, 48))
              x:add(world:keep(neurons:linear_indexed(down, chosen, { scales = scales })), { out = x })
            end
          end
        end
      end
      check("bfloat16", 6, layers(false))
      check("bfloat16", 15, layers(true))
    end)
  end)
end)
