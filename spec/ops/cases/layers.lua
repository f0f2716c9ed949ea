local function norm(name, numpy, torch)
  return {
    name,
    draw = function(d)
      local shape, dtype = d:shape({ least_rank = 1 }), d:pick(d.SINGLE_OR_HALF)
      local function parameter()
        return d:array({ shape[#shape] }, dtype, { low = -2, high = 2 })
      end
      local x = d:array(shape, dtype)
      if name == "rms_norm" then
        return x, parameter(), { eps = 0.25 }
      end
      return x, parameter(), parameter(), { eps = 0.25 }
    end,
    numpy = numpy,
    ulps = 8,
    scale = "4 + np.max(np.abs(x), -1, keepdims=True, initial=0) / np.sqrt(x.var(-1, keepdims=True) + eps)",
    torch = torch,
    time = function(t)
      local variants = {}
      for _, dtype in ipairs({ "float32", "bfloat16" }) do
        local row = t:array({ t.columns }, dtype)
        variants[dtype] = { t:matrix(dtype), row, name == "layer_norm" and row or nil }
      end
      return variants
    end,
  }
end

return {
  norm("layer_norm", "(x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps) * weight + bias",
    "F.layer_norm(x, weight.shape, weight, bias)"),
  norm("rms_norm", "x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight",
    "F.rms_norm(x, weight.shape, weight)"),
  {
    "rope",
    draw = function(d)
      local tokens = { d:integer(0, 3), d:integer(1, 9) }
      local shape = { tokens[1], tokens[2], d:integer(1, 4), 2 * d:integer(1, 40) }
      return d:array(shape, d:pick(d.SINGLE_OR_HALF), { finite = true }), d:indices(tokens, 4), { theta = 100 }
    end,
    numpy = "rope(x, positions, theta)",
    ulps = 8,
    scale = "np.max(np.abs(x), -1, keepdims=True)",
    torch = "rope(x, positions)",
    time = function(t)
      local tokens = math.ceil(t.n / 1024)
      return { [""] = { t:array({ tokens, 8, 128 }, "bfloat16"), t:indices({ tokens }, 4096) } }
    end,
  },
  {
    "penalize",
    -- penalize_spec.lua checks the other settings.
    draw = function(d)
      local shape = d:shape({ least_rank = 1, filled = true })
      local logits, choices = d:array(shape, d:pick(d.SINGLE_OR_HALF), { finite = true }), shape[#shape]
      shape[#shape] = d:integer(0, 9)
      return logits, d:indices(shape, choices), { repetition = 2 }
    end,
    numpy = "np.where((tokens[..., None] == np.arange(logits.shape[-1])).any(-2), "
      .. "np.where(logits < 0, logits * repetition, logits / repetition), logits)",
    torch = "logits.scatter(-1, tokens, torch.where((y := logits.gather(-1, tokens)) < 0, y * 2, y / 2))",
    time = function(t)
      return { [""] = { t:matrix(), t:indices({ t.rows, 64 }, t.columns), { repetition = 2 } } }
    end,
  },
  {
    "sample",
    -- Only the likeliest choice can be foreseen. sample_spec.lua checks the distribution.
    draw = function(d)
      local shape = d:shape({ least_rank = 1, filled = true })
      local best = d:integer(1, shape[#shape])
      return d:array(shape, d:pick(d.SINGLE_OR_HALF), {
        values = function(i)
          return (i - best) % shape[#shape] == 0 and 2 or d:signed()
        end,
      }), { top_k = 1, seed = 1 }
    end,
    numpy = "np.argmax(logits, -1)",
    torch = "torch.multinomial(torch.softmax(logits, -1), 1)",
    time = function(t)
      return { [""] = { t:matrix(), { seed = 1 } } }
    end,
  },
  {
    "matmul",
    operands = "a b",
    out = true,
    draw = function(d)
      local dtype, batch = d:pick(d.FLOATS), d:flag() and d:integer(0, 3)
      local m, n, k = d:integer(0, 40), d:integer(1, 40), d:integer(0, 70)
      return d:array(batch and { batch, m, k } or { m, k }, dtype, { finite = true }),
        d:array({ k, n }, dtype, { finite = true })
    end,
    numpy = "a @ b",
    ulps = 16,
    scale = "np.abs(a) @ np.abs(b)",
    torch = "a @ b",
    time = function(t)
      return { [""] = { t:matrix(), t:array({ t.columns, 64 }) } }
    end,
  },
}
