-- An elementwise function's case follows from its row. It needs an entry here only where NumPy or PyTorch spell it
-- otherwise.
local PEERS = {
  sub = { "np.subtract(a, b)" },
  mul = { "np.multiply(a, b)" },
  div = { "np.divide(a, b)" },
  pow = { "np.power(a, b)", exponent = true },
  neg = { "np.negative(x)" },
  relu = { "np.maximum(x, np.zeros_like(x))" },
  sigmoid = { "sigmoid(x)" },
  gelu = { "np.where(x == -np.inf, 0, x / 2 * erfc(-x / 2**0.5))", "F.gelu(x)", scale = "np.abs(x)" },
  gelu_tanh = {
    "np.where(x == -np.inf, 0, x * sigmoid((8 / np.pi)**0.5 * (x + 0.044715 * x**3)))",
    "F.gelu(x, approximate='tanh')",
    scale = "np.abs(x)",
  },
  silu = { "np.where(x == -np.inf, 0, x * sigmoid(x))", "F.silu(x)" },
  clamp = { "np.minimum(np.maximum(x, low), high)" },
  eq = { "a == b" },
  ne = { "a != b" },
  lt = { "a < b" },
  le = { "a <= b" },
  gt = { "a > b" },
  ge = { "a >= b" },
  erf = { "erf(x)" },
  logaddexp = { scale = "1" },
  rsqrt = { "1 / np.sqrt(x)" },
  square = { "x * x" },
  softplus = { "np.logaddexp(x, 0)", "F.softplus(x)" },
  floor = { "np.floor(x) if dtype_of.x in FLOATS else x" },
  ceil = { "np.ceil(x) if dtype_of.x in FLOATS else x" },
  round = { "np.rint(x) if dtype_of.x in FLOATS else x" },
  trunc = { "np.trunc(x) if dtype_of.x in FLOATS else x" },
  sign = { "np.sign(x * 1)" },
  bitwise_invert = { nil, "torch.bitwise_not(x)" },
}

local DTYPES = { NUMERIC = "NUMBERS", BITWISE = "INTEGERS", SHIFT = "INTEGERS" }
local EXACT = { SELECTION = true, CHOICE = true, COMPARISON = true, LOGICAL = true }
local ULPS = 4

local function is_float(dtype)
  return dtype:find("float") ~= nil
end

-- One dtype for all, or two that promote. uint64 and a signed integer have no common dtype.
local function draw_dtypes(d, row)
  local choices = d[DTYPES[row.rule] or "ARITHMETIC"]
  local first, second = d:pick(choices), d:pick(choices)
  local mixes = d:chance(0.3) and (is_float(first) or is_float(second) or not (first .. second):find("uint64"))
  return first, mixes and second or first
end

local function draw(d, row, peer)
  local shape, list = d:shape(), {}
  local first, second = draw_dtypes(d, row)
  for i, operand in ipairs(row.operands) do
    local is_last = i == row.arity and i > 1
    local dtype = operand.name == "condition" and "bool" or is_last and second or first
    local options = { wide = first == second and row.rule ~= "FLOAT" and row.rule ~= "DIVISION" }
    if is_last and (row.rule == "SHIFT" or peer.exponent and not is_float(first) and not is_float(second)) then
      options = { low = 0, high = row.rule == "SHIFT" and 70 or 9 }
    end
    local is_number = is_last and d:chance(0.2)
    list[i] = is_number and (is_float(first) and d:integer(-8, 8) / 4 or first == "bool" and 1 or d:integer(0, 7))
      or d:array(i == 1 and shape or d:broadcastable(shape), dtype, options)
  end
  return unpack(list)
end

local function time(t, row, dtype)
  local list = {}
  for i, operand in ipairs(row.operands) do
    list[i] = (operand.name == "condition" or row.rule == "LOGICAL") and t:mask()
      or DTYPES[row.rule] == "INTEGERS" and t:matrix("int32", { low = 0, high = 20 + i })
      or t:matrix(dtype, { low = row.name == "acosh" and 1 or 0.01 * i, high = row.name == "acosh" and 9 or 1 })
  end
  return list
end

local cases = {}
for _, row in ipairs(require("scripts.lib.operations")) do
  if row.rule then
    local peer, names = PEERS[row.name] or {}, {}
    for i, operand in ipairs(row.operands) do
      names[i] = operand.name
    end
    names = table.concat(names, ", ")
    local numpy = peer[1] or ("np.%s(%s)"):format(row.name, names)
    local widens = row.rule == "FLOAT" or row.rule == "DIVISION"
    cases[#cases + 1] = {
      row.name,
      draw = function(d)
        return draw(d, row, peer)
      end,
      numpy = widens and ("(lambda %s: %s)(*map(np.float64, [%s]))"):format(names, numpy, names) or numpy,
      ulps = not EXACT[row.rule] and ULPS or nil,
      scale = peer.scale,
      torch = peer[2] or ("torch.%s(%s)"):format(row.name, names),
      time = function(t)
        local variants = { [""] = time(t, row) }
        if DTYPES[row.rule] ~= "INTEGERS" and row.rule ~= "LOGICAL" then
          variants.bfloat16 = time(t, row, "bfloat16")
        end
        if row.name == "mul" then
          variants.row = { t:matrix(), t:array({ t.columns }) }
          variants.column = { t:matrix(), t:array({ t.rows, 1 }) }
          variants.number = { t:matrix(), 1.5 }
          variants.mask = { t:matrix(), t:mask() }
          variants.int64 = { t:matrix("int64", { low = 0, high = 99 }), t:matrix("int64", { low = 1, high = 99 }) }
          variants.uint8 = { t:matrix("uint8", { low = 0, high = 99 }), t:matrix("uint8", { low = 1, high = 99 }) }
          variants["bfloat16 row"] = { t:matrix("bfloat16"), t:array({ t.columns }, "bfloat16") }
          variants["bfloat16 by float32"] = { t:matrix("bfloat16"), t:matrix() }
        elseif row.name == "floor_divide" then
          variants.int32 = { t:matrix("int32", { low = -999, high = 999 }), 7 }
        end
        return variants
      end,
    }
  end
end

return cases
