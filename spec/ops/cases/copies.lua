local function any_array(d)
  return d:array(d:shape(), d:pick(d.ALL), { wide = true })
end

return {
  {
    "fill",
    draw = function(d)
      return any_array(d), d:integer(0, 1)
    end,
    numpy = "np.full_like(x, value)",
    torch = "x.fill_(value)",
    time = function(t)
      return { [""] = { t:matrix(), 1.5 } }
    end,
  },
  {
    "cast",
    draw = function(d)
      local from, to = d:pick(d.ALL), d:pick(d.ALL)
      -- NumPy leaves open what becomes of a float that an integer cannot hold.
      local options = from:find("float") and to:find("int") and { low = 0, high = 100 } or {}
      return d:array(d:shape(), from, options), to
    end,
    numpy = "x",
    dtype = "dtype",
    torch = "x.to(dtype)",
    time = function(t)
      return {
        ["to bfloat16"] = { t:matrix(), "bfloat16" },
        ["from float16"] = { t:matrix("float16"), "float32" },
        ["to int32"] = { t:matrix(), "int32" },
        ["int8 to bfloat16"] = { t:matrix("int8", { low = -100, high = 100 }), "bfloat16" },
      }
    end,
  },
  {
    "clone",
    draw = any_array,
    numpy = "x",
    torch = "x.clone()",
    time = function(t)
      return { [""] = { t:matrix() } }
    end,
  },
  {
    "contiguous",
    operands = "x axes",
    out = true,
    call = function(x, axes, options)
      local view = x:permute(axes)
      local result = view:contiguous(options)
      view:free()
      return result
    end,
    draw = function(d)
      local x, axes = any_array(d), {}
      for i = 1, #x.shape do
        axes[i] = i - 1
      end
      return x, d:shuffle(axes)
    end,
    numpy = "x.transpose(axes)",
    torch = "x.permute(axes).contiguous()",
    time = function(t)
      return {
        transposed = { t:matrix(), { 1, 0 } },
        ["channels first"] = { t:array({ 4, math.ceil(t.rows / 12), t.columns, 3 }), { 0, 3, 1, 2 } },
        ["channels first, uint8"] = {
          t:array({ 4, math.ceil(t.rows / 12), t.columns, 3 }, "uint8", { low = 0, high = 256 }),
          { 0, 3, 1, 2 },
        },
        ["channels last"] = { t:array({ 4, 3, math.ceil(t.rows / 12), t.columns }), { 0, 2, 3, 1 } },
        ["transposed bfloat16"] = { t:matrix("bfloat16"), { 1, 0 } },
        heads = { t:array({ math.ceil(t.n / 512), 8, 64 }, "bfloat16"), { 1, 0, 2 } },
      }
    end,
  },
}
