local tycho = require("tycho")

local LETTERS = { "a", "b", "c", "D", "e" }

--- An equation with diagonals, ellipses and broadcast axes, and its operands. Their elements are so small that every
--- partial result is exact.
local function draw_einsum(d)
  local lengths, terms, operands, counts = {}, {}, {}, {}
  for _, letter in ipairs(LETTERS) do
    lengths[letter] = d:chance(0.02) and 0 or d:integer(1, 4)
  end
  local batch = d:chance(0.3) and { d:integer(1, 3), d:integer(1, 3) }
  local dtype = d:pick({ "float32", "float32", "float64", "int32", "int8", "bool" })
  for i = 1, d:integer(1, 4) do
    local term, shape, own = "", {}, {}
    local count = d:integer(0, 3)
    local ellipsis = batch and d:integer(0, count)
    for place = 0, count do
      if place > 0 then
        local letter = d:pick(LETTERS)
        own[letter] = own[letter] or d:chance(0.1) and 1 or lengths[letter]
        term, shape[#shape + 1], counts[letter] = term .. letter, own[letter], true
      end
      for _, length in ipairs(place == ellipsis and d:broadcastable(batch) or {}) do
        shape[#shape + 1] = length
      end
      term = term .. (place == ellipsis and "..." or "")
    end
    terms[i], operands[i] = term, d:array(shape, d:chance(0.1) and "int16" or dtype, {
      values = function()
        return d:integer(dtype == "bool" and 0 or -2, 1)
      end,
    })
  end
  local output = { batch and "..." or "" }
  for _, letter in ipairs(LETTERS) do
    output[#output + 1] = counts[letter] and d:flag() and letter or nil
  end
  return table.concat(terms, ",") .. (d:chance(0.2) and "" or " -> " .. table.concat(d:shuffle(output))), operands
end

local LINEAR_INDEXED = "(lambda p: p if scales is None else (p * %s[..., None]).sum(-2))"
  .. "((%s[index] @ (%s if x.ndim > index.ndim else %s[..., None, :])[..., None])[..., 0])"

return {
  {
    "linear",
    operands = "x weight bias",
    out = true,
    draw = function(d)
      local dtype, inputs, outputs = d:pick(d.FLOATS), d:integer(1, 70), d:integer(1, 40)
      local shape = d:pick({ { inputs }, { d:integer(0, 20), inputs }, { 2, d:integer(1, 5), inputs } })
      local function array(of)
        return d:array(of, dtype, { finite = true })
      end
      return array(shape), array({ outputs, inputs }), d:flag() and array({ outputs }) or nil
    end,
    numpy = "x @ weight.T + (0 if bias is None else bias)",
    ulps = 16,
    scale = "np.abs(x) @ np.abs(weight.T) + (0 if bias is None else np.abs(bias))",
    torch = "F.linear(x, weight, bias)",
    time = function(t)
      return { [""] = { t:matrix(), t:array({ 64, t.columns }), t:array({ 64 }) } }
    end,
  },
  {
    "linear_indexed",
    draw = function(d)
      local dtype, experts, n = d:pick(d.SINGLE_OR_HALF), d:integer(1, 5), d:integer(1, 40)
      local k, top = d:flag() and 8 * d:integer(1, 9) or d:integer(1, 70), d:integer(1, 3)
      local rows = d:pick({ {}, { d:integer(0, 20) }, { 2, d:integer(1, 5) } })
      local choices, shape = { unpack(rows) }, { unpack(rows) }
      choices[#choices + 1], shape[#shape + 1] = top, d:flag() and top or nil
      shape[#shape + 1] = k
      local scales = d:flag() and d:array(choices, d:pick(d.SINGLE_OR_HALF), { low = -1, high = 1 }) or nil
      return d:array(shape, dtype, { finite = true }), d:array({ experts, n, k }, dtype, { finite = true }),
        d:indices(choices, experts), { scales = scales }
    end,
    numpy = LINEAR_INDEXED:format("scales", "weights", "x", "x"),
    ulps = 16,
    scale = LINEAR_INDEXED:format("np.abs(scales)", "np.abs(weights)", "np.abs(x)", "np.abs(x)"),
    torch = "torch.einsum('rk,rtnk->rtn', x, weights[index])",
    time = function(t)
      local weights = t:array({ 16, math.ceil(t.rows / 8), t.columns }, "bfloat16")
      return { ["one row"] = { t:array({ 1, t.columns }, "bfloat16"), weights, t:indices({ 1, 4 }, 16) } }
    end,
  },
  {
    "einsum",
    operands = "equation operands",
    out = true,
    call = function(equation, operands, options)
      local arguments = { unpack(operands) }
      arguments[#arguments + 1] = options
      return tycho.einsum(equation, unpack(arguments))
    end,
    draw = draw_einsum,
    numpy = "np.einsum(equation, *operands)",
    dtype = "dtype_of.operands",
    torch = "torch.einsum(equation, *operands)",
    time = function(t)
      local heads = t:array({ math.ceil(t.n / 4096), 16, 4, 64 })
      return {
        scores = { "bqhd,bkhd->bhqk", { heads, heads } },
        chain = { "ij,jk,k->i", { t:matrix(), t:array({ t.columns, 16 }), t:array({ 16 }) } },
        ["dots of rows"] = { "ij,ij->i", { t:matrix(), t:matrix() } },
      }
    end,
  },
}
