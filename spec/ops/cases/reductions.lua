local function along_axes(t)
  return {
    all = { t:matrix(), torch = "torch.NAME(x)" },
    rows = { t:matrix(), { axis = -1 } },
    columns = { t:matrix(), { axis = 0 } },
  }
end

local function reduction(name, fields)
  fields[1] = name
  fields.numpy = fields.numpy or ("np.%s(x, axis, keepdims=keepdims)"):format(name)
  fields.torch = fields.torch or ("torch.%s(x, axis)"):format(name)
  fields.time = function(t)
    local variants = along_axes(t)
    variants.all.torch = variants.all.torch:gsub("NAME", name)
    return variants
  end
  function fields.draw(d)
    local shape = d:shape({ filled = fields.filled })
    local axis = #shape > 0 and d:chance(0.8) and d:axis(shape) or nil
    return d:array(shape, d:pick(d.ALL)), { axis = axis, keepdims = d:flag() }
  end
  return fields
end

local function softmax(name, numpy, scale)
  return {
    name,
    draw = function(d)
      local shape = d:shape({ least_rank = 1 })
      return d:array(shape, d:pick(d.FLOATS)), { axis = (d:axis(shape)) }
    end,
    numpy = numpy,
    -- The difference from the largest is rounded before its exponential, and may reach 32.
    ulps = 48,
    scale = scale,
    torch = ("torch.%s(x, axis)"):format(name),
    time = function(t)
      return { rows = { t:matrix() }, columns = { t:matrix(), { axis = 0 } }, bfloat16 = { t:matrix("bfloat16") } }
    end,
  }
end

return {
  reduction("sum", { ulps = 8, scale = "np.sum(np.abs(x), axis, keepdims=keepdims)" }),
  reduction("mean", { ulps = 8, scale = "np.mean(np.abs(x), axis, keepdims=keepdims)" }),
  reduction("max", { filled = true, torch = "torch.amax(x, axis)" }),
  reduction("min", { filled = true, torch = "torch.amin(x, axis)" }),
  reduction("argmax", { filled = true }),
  reduction("argmin", { filled = true }),
  softmax("softmax", "np.exp(log_softmax(x, axis))"),
  softmax("log_softmax", "log_softmax(x, axis)", "1 / 8"),
}
