-- fill_spec.lua checks the random values, which NumPy cannot foresee. Their cases here check shapes, dtypes and bounds.
local function timed(...)
  local dtypes = { ... }
  return function(make)
    return function(t)
      local variants = {}
      for _, dtype in ipairs(dtypes) do
        variants[dtype] = make(t, dtype)
      end
      return variants
    end
  end
end

local function of_shape(t, dtype)
  return { { t.rows, t.columns }, dtype }
end

local function constant(name)
  return {
    name,
    operands = "shape dtype",
    draw = function(d)
      return d:shape({ least_rank = 1 }), d:pick(d.ALL)
    end,
    numpy = ("np.%s(shape)"):format(name),
    dtype = "dtype",
    torch = ("torch.%s(shape, dtype=dtype, device=device)"):format(name),
    time = timed("float32")(of_shape),
  }
end

local function like(name, value)
  local arguments = value and "x, value" or "x"
  return {
    name,
    operands = value and "x value" or "x",
    draw = function(d)
      return d:array(d:shape(), d:pick(d.ALL)), value
    end,
    numpy = ("np.%s(%s)"):format(name, arguments),
    torch = ("torch.%s(%s)"):format(name, arguments),
    time = timed("bfloat16")(function(t, dtype)
      return { t:matrix(dtype), value }
    end),
  }
end

local function random_floats(name, middle, reach)
  return {
    name,
    operands = "shape dtype",
    options = "seed",
    draw = function(d)
      return d:shape({ least_rank = 1 }), d:pick({ "float32", "float64" }), { seed = d:integer(0, 99) }
    end,
    numpy = ("np.full(shape, %g)"):format(middle),
    dtype = "dtype",
    ulps = 1,
    scale = ("%g / np.finfo(dtype).eps"):format(reach),
    torch = ("torch.%s(shape, dtype=dtype, device=device)"):format(name),
    time = timed("float32", "bfloat16")(function(t, dtype)
      return { { t.rows, t.columns }, dtype, { seed = 1 } }
    end),
  }
end

return {
  constant("zeros"),
  constant("ones"),
  like("zeros_like"),
  like("ones_like"),
  like("full_like", 1),
  {
    "eye",
    operands = "rows columns dtype",
    options = "k",
    draw = function(d)
      return d:integer(0, 9), d:integer(0, 40), d:pick(d.ALL), { k = d:integer(-10, 10) }
    end,
    numpy = "np.eye(rows, columns, k)",
    dtype = "dtype",
    torch = "torch.eye(rows, columns, dtype=dtype, device=device)",
    time = timed("float32")(function(t, dtype)
      return { t.rows, t.columns, dtype }
    end),
  },
  {
    "arange",
    operands = "start stop step dtype",
    draw = function(d)
      local dtype = d:pick(d.NUMBERS)
      if dtype:find("float") then
        return 100 * d:signed(), 100 * d:signed(), d:pick({ -1, 1 }) * (0.1 + d:unit()), dtype
      end
      local low = dtype:find("^u") and 0 or -127
      return d:integer(low, 127), d:integer(low, 127), d:pick({ -7, -1, 1, 2, 3 }), dtype
    end,
    numpy = "start + step * np.arange(np.arange(start, stop, step).size)",
    dtype = "dtype",
    torch = "torch.arange(start, stop, step, dtype=dtype, device=device)",
    time = timed("int64", "float32")(function(t, dtype)
      return { 0, t.n, 1, dtype }
    end),
  },
  {
    "linspace",
    operands = "start stop n dtype",
    options = "endpoint",
    draw = function(d)
      local dtype = d:pick({ "int8", "int64", "float8_e4m3", unpack(d.FLOATS) })
      return 100 * d:signed(), 100 * d:signed(), d:pick({ 0, 1, 2, 7, 1030 }), dtype, { endpoint = d:flag() }
    end,
    numpy = "np.linspace(start, stop, n, endpoint, dtype=float if 'float' in dtype else dtype)",
    dtype = "dtype",
    torch = "torch.linspace(start, stop, n, dtype=dtype, device=device)",
    time = timed("float32")(function(t, dtype)
      return { 0, 1, t.n, dtype }
    end),
  },
  random_floats("rand", 0.5, 0.5),
  random_floats("randn", 0, 8),
  {
    "randint",
    operands = "low high shape dtype",
    options = "seed",
    draw = function(d)
      local low = d:integer(0, 1)
      return low, low + 1, d:shape({ least_rank = 1 }), d:pick({ "bool", unpack(d.INTEGERS) })
    end,
    numpy = "np.full(shape, low)",
    dtype = "dtype",
    torch = "torch.randint(low, high, shape, dtype=dtype, device=device)",
    time = timed("int64", "int32")(function(t, dtype)
      return { 0, 50000, { t.rows, t.columns }, dtype, { seed = 1 } }
    end),
  },
}
