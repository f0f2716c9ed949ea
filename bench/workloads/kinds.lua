-- The kinds of work that bench/workloads.lua draws. Each is a case as in spec/ops/cases.lua, with
--
--   draw   function(d): the arguments of one call. `d:about(n)` is from half to twice `n`, and `d:array` is that of
--          spec/ops/harness/sizes.lua. `d:scaled(n)` is the same as `about`, but smaller on the CPU
--   ways   how PyTorch may run it: "eager", "compiled", or a backend of scaled_dot_product_attention
--
-- A kind with `sizes` is timed at those in place of three drawn ones, and `least` is then the ratio that each needs.
local tycho = require("tycho")

local BOTH = { "eager", "compiled" }

local function attention(name, dtype, causal, draw_sizes)
  return {
    name = "attention, " .. name,
    operands = { "q", "k", "v" },
    draw = function(d)
      local s = draw_sizes(d)
      local function keys()
        return d:array({ s.sequences, s.keys, s.kv_heads or s.heads, s.size }, dtype)
      end
      return d:array({ s.sequences, s.queries or s.keys, s.heads, s.size }, dtype), keys(), keys()
    end,
    call = function(q, k, v)
      return q:attention(k, v, { causal = causal })
    end,
    torch = ("attend(q, k, v, %s)"):format(causal and "True" or "False"),
    ways = { "eager", "cudnn", "flash", "efficient" },
  }
end

local function chain(a, b, c)
  return ((a * b + c):tanh() * 0.5 + 1) * a
end

local function chain_kind(name, fields)
  fields.name, fields.operands, fields.ways = name, { "a", "b", "c" }, fields.ways or BOTH
  fields.call, fields.torch = tycho.compile(chain), "((a * b + c).tanh() * 0.5 + 1) * a"
  function fields.draw(d, size)
    local shape = { size or d:scaled(2 ^ 25) }
    return d:array(shape), d:array(shape), d:array(shape)
  end
  return fields
end

local function rows_of(d, rows, width, dtype)
  return d:array({ d:scaled(rows), width }, dtype)
end

local function norm(name, torch, dtype)
  return {
    name = name .. ", " .. dtype,
    operands = { "x", "weight" },
    draw = function(d)
      local width = 64 * d:about(48)
      return rows_of(d, 8192, width, dtype), d:array({ width }, dtype)
    end,
    call = tycho[name],
    torch = torch,
    ways = BOTH,
  }
end

local function product(name, draw)
  return { name = "product, " .. name, operands = { "a", "b" }, draw = draw, call = tycho.matmul, torch = "a @ b" }
end

local function topk(name, draw)
  return { name = "topk, " .. name, operands = { "x", "k" }, draw = draw, call = tycho.topk, torch = "x.topk(k)" }
end

local function softmax(name, method, axis, draw)
  return {
    name = name,
    operands = { "x" },
    draw = draw,
    call = function(x)
      return x[method](x, axis)
    end,
    torch = ("x.%s(%d)"):format(method, axis),
    ways = BOTH,
  }
end

return {
  chain_kind("chain of six", {}),
  chain_kind("chain of six, fixed", { sizes = { 2 ^ 26, 4096 }, least = { 1, 5 }, ways = { "compiled" } }),
  {
    name = "fused bias and GELU, bfloat16",
    operands = { "x", "bias" },
    draw = function(d)
      local width = 8 * d:about(512)
      return rows_of(d, 8192, width, "bfloat16"), d:array({ width }, "bfloat16")
    end,
    call = tycho.compile(function(x, bias)
      return (x + bias):gelu_tanh()
    end),
    torch = "F.gelu(x + bias, approximate='tanh')",
    ways = BOTH,
  },
  {
    name = "fused residual and rms_norm",
    operands = { "x", "y", "weight" },
    draw = function(d)
      local shape = { d:scaled(8192), 64 * d:about(48) }
      return d:array(shape, "bfloat16"), d:array(shape, "bfloat16"), d:array({ shape[2] }, "bfloat16")
    end,
    call = tycho.compile(function(x, y, weight)
      x = x + y
      return x, x:rms_norm(weight)
    end),
    torch = "((z := x + y), F.rms_norm(z, weight.shape, weight))",
    ways = BOTH,
  },
  {
    name = "fused mask and softmax",
    operands = { "x", "mask" },
    draw = function(d)
      local queries, keys = d:about(512), 4 * d:about(128)
      return d:array({ d:scaled(96), queries, keys }), d:array({ queries, keys })
    end,
    call = tycho.compile(function(x, mask)
      return (x * 0.125 + mask):softmax()
    end),
    torch = "(x * 0.125 + mask).softmax(-1)",
    ways = BOTH,
  },
  {
    name = "fused squared distances",
    operands = { "a", "b" },
    draw = function(d)
      local shape = { d:scaled(16384), d:about(1000) }
      return d:array(shape), d:array(shape)
    end,
    call = tycho.compile(function(a, b)
      return (a - b):square():sum(-1)
    end),
    torch = "(a - b).square().sum(-1)",
    ways = BOTH,
  },
  norm("layer_norm", "F.layer_norm(x, weight.shape, weight)", "float32"),
  norm("rms_norm", "F.rms_norm(x, weight.shape, weight)", "bfloat16"),
  softmax("softmax of short rows", "softmax", -1, function(d)
    return rows_of(d, 200000, d:about(100))
  end),
  softmax("softmax of channels", "softmax", 1, function(d)
    return d:array({ d:scaled(32), d:about(21), d:about(40000) })
  end),
  softmax("log_softmax of a vocabulary", "log_softmax", -1, function(d)
    return rows_of(d, 512, d:about(60000))
  end),
  {
    name = "mean of each channel",
    operands = { "x" },
    draw = function(d)
      return d:array({ d:scaled(64), d:about(128), d:about(56), d:about(56) })
    end,
    call = function(x)
      return x:mean({ axis = { 0, 2, 3 } })
    end,
    torch = "x.mean((0, 2, 3))",
    ways = BOTH,
  },
  {
    name = "images to channels first",
    operands = { "x" },
    draw = function(d)
      return d:array({ d:scaled(64), d:about(224), d:about(224), 3 })
    end,
    call = function(x)
      local view = x:permute({ 0, 3, 1, 2 })
      return view:contiguous(), view
    end,
    torch = "x.permute(0, 3, 1, 2).contiguous()",
    ways = BOTH,
  },
  {
    name = "concat of many",
    operands = { "arrays" },
    draw = function(d)
      local arrays, shape = {}, { d:scaled(256), d:about(1024) }
      for i = 1, d:about(64) do
        arrays[i] = d:array(shape)
      end
      return arrays
    end,
    call = tycho.concat,
    torch = "torch.cat(arrays)",
  },
  {
    name = "sum and item",
    operands = { "x" },
    draw = function(d)
      return d:array({ d:about(1024) })
    end,
    call = function(x)
      local sum = x:sum()
      return sum, sum:item()
    end,
    torch = "x.sum().item()",
  },
  {
    name = "topk, all",
    operands = { "x", "k" },
    draw = function(d)
      local count = d:scaled(1e6)
      return d:array({ count }), count
    end,
    call = tycho.topk,
    torch = "x.sort(descending=True)",
  },
  topk("many of a vector", function(d)
    return d:array({ d:scaled(1e7) }), d:about(1000)
  end),
  topk("few of a vocabulary", function(d)
    return d:array({ d:about(8), d:about(100000) }), d:about(40)
  end),
  topk("few of short rows", function(d)
    return rows_of(d, 16384, d:about(64)), d:about(4)
  end),
  product("odd sizes", function(d)
    local inner = d:about(1000)
    return rows_of(d, 1000, inner), d:array({ inner, d:about(1000) })
  end),
  product("a batch of small ones", function(d)
    local batch, side = d:scaled(2048), d:about(32)
    return d:array({ batch, side, side }), d:array({ batch, side, side })
  end),
  product("few rows, bfloat16", function(d)
    local inner = 64 * d:about(64)
    return d:array({ d:about(12), inner }, "bfloat16"), d:array({ inner, 64 * d:scaled(128) }, "bfloat16")
  end),
  {
    name = "linear, tens of rows, bfloat16",
    operands = { "x", "w" },
    draw = function(d)
      local inner = 64 * d:about(64)
      return d:array({ d:about(64), inner }, "bfloat16"), d:array({ 64 * d:scaled(96), inner }, "bfloat16")
    end,
    call = tycho.linear,
    torch = "F.linear(x, w)",
  },
  attention("few queries", "bfloat16", false, function(d)
    return { sequences = 1, queries = d:about(5), keys = d:scaled(16384), heads = 32, kv_heads = 8, size = 128 }
  end),
  attention("one query each", "bfloat16", false, function(d)
    return { sequences = d:scaled(96), queries = 1, keys = d:about(1500), heads = 32, kv_heads = 8, size = 128 }
  end),
  attention("causal in float32", "float32", true, function(d)
    return { sequences = d:about(8), keys = d:scaled(1024), heads = 12, size = 64 }
  end),
  attention("a long prompt", "bfloat16", true, function(d)
    return { sequences = 1, keys = d:scaled(8192), heads = 32, kv_heads = 8, size = 128 }
  end),
  attention("heads of 256", "bfloat16", true, function(d)
    return { sequences = d:about(2), keys = d:scaled(2048), heads = 8, kv_heads = 4, size = 256 }
  end),
  attention("an encoder's", "bfloat16", false, function(d)
    return { sequences = d:scaled(64), keys = d:about(384), heads = 12, size = 64 }
  end),
}
