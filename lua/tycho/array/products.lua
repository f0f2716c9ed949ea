-- `linear` and `einsum`.
local axes = require("tycho.array.axes")
local checks = require("tycho.checks")
local contraction = require("tycho.array.contraction")
local core = require("tycho.core")
local equation = require("tycho.array.equation")
local frame = require("tycho.array.frame")

local ipairs, type, unpack = ipairs, type, unpack
local api, fail, hold = core.api, frame.fail, frame.hold

-- The search for the next pair looks at this many terms, so that its time grows only with their number.
local CANDIDATES = 12

local function linear(options, x, weight, bias)
  return api.matmul(x, weight, {
    trans_b = true,
    bias = bias,
    activation = options.activation,
    compute = options.compute,
    out_dtype = options.out_dtype,
    out = options.out,
    stream = options.stream,
  })
end

--- Gives the axes under an ellipsis the labels ..., -2, -1, so that they line up from the end as in broadcasting.
---@param labels integer[]
---@param count integer how many axes the ellipsis stands for
---@return integer[]
local function expand(labels, count)
  local expanded = {}
  for _, label in ipairs(labels) do
    for i = 1, label == equation.ELLIPSIS and count or 1 do
      expanded[#expanded + 1] = label == equation.ELLIPSIS and i - 1 - count or label
    end
  end
  return expanded
end

---@param label integer
---@return string
local function name_of(label)
  return label < 0 and "an axis of '...'" or ("'%c'"):format(label)
end

--- Labels an operand's axes, and notes their lengths. Takes the diagonal where a label repeats, and drops the axes of
--- length 1, which makes them broadcast.
---@param self tycho.Contraction
---@param array any
---@param written integer[] its labels in the equation
---@param number integer
---@return tycho.Term, integer unnamed how many axes the ellipsis stands for
local function make_term(self, array, written, number)
  local shape = frame.shape(array, "each operand")
  local has_ellipsis = equation.axis_of(written, equation.ELLIPSIS) ~= nil
  local unnamed = #shape - #written + (has_ellipsis and 1 or 0)
  if unnamed < 0 or unnamed > 0 and not has_ellipsis then
    fail("the equation names %d axes of operand %d, which has the shape %s", #shape - unnamed, number, axes.text(shape))
  end
  local labels, own = {}, {}
  for i, label in ipairs(expand(written, unnamed)) do
    local length, known = shape[i], own[label] or self.lengths[label] or 1
    if length ~= known and (own[label] or length ~= 1 and known ~= 1) then
      fail("%s has the lengths %d and %d", name_of(label), known, length)
    end
    if length == 1 then
      array = hold(array:squeeze(#labels))
      self.lengths[label] = self.lengths[label] or 1
    elseif own[label] then
      local first, order = equation.axis_of(labels, label), {}
      array = hold(array:diagonal(0, first, #labels))
      for axis = 0, array.ndim - 1 do -- the diagonal comes last, and goes back to where its first axis was
        order[axis + 1] = axis == first and array.ndim - 1 or axis < first and axis or axis - 1
      end
      array = hold(array:permute(order))
    else
      labels[#labels + 1], self.lengths[label], self.uses[label] = label, length, (self.uses[label] or 0) + 1
    end
    own[label] = length
  end
  return { array = array, labels = labels }, unnamed
end

--- Replaces the two terms whose product is cheapest by that product: a greedy search, as in opt_einsum.
---@param self tycho.Contraction
---@param terms tycho.Term[]
---@param order integer[] of the result's labels
local function contract_one_pair(self, terms, order)
  local count = #terms
  local first, second, least = count - 1, count, nil
  for i = count > CANDIDATES and count - CANDIDATES + 1 or 1, count > 2 and count or 0 do
    for j = i + 1, count do
      local cost = contraction.cost(self, terms[i], terms[j])
      if not least or cost < least then
        first, second, least = i, j, cost
      end
    end
  end
  local a, b = terms[first], terms[second]
  local mark = frame.mark()
  local product = contraction.multiply(self, a, b, count == 2 and order or nil)
  frame.release(mark, product.array)
  product.array, product.is_product = hold(product.array), true
  for _, used in ipairs({ a, b }) do
    if used.is_product then
      used.array:free()
    end
  end
  terms[first] = product
  for i = second, count do
    terms[i] = terms[i + 1]
  end
end

--- The result by the equation's own steps, unless the operands need promotion, broadcasting or a copy, or the
--- matrices are so thin that `contraction.multiply` has a quicker way.
---@param steps tycho.MatmulSteps
---@param a any
---@param b any
---@param options table
---@return tycho.Array?
local function multiply_directly(steps, a, b, options)
  local rank = #steps.left_order
  if #frame.shape(a, "each operand") ~= rank or #frame.shape(b, "each operand") ~= rank then
    return nil
  elseif a.dtype ~= b.dtype or not a.dtype:find("float%d+$") then
    return nil
  end
  a, b = hold(a:permute(steps.left_order)), hold(b:permute(steps.right_order))
  local left, right = frame.shape(a), frame.shape(b)
  local m, k, n = left[rank - 1], left[rank], right[rank]
  local suits = k > 1 and right[rank - 1] == k and m * n > 1
  for i = 1, rank - 2 do
    suits = suits and left[i] == right[i]
  end
  suits = suits and axes.can_merge(left, a.strides, 1, rank - 2) and axes.can_merge(right, b.strides, 1, rank - 2)
  return suits and hold(api.matmul(a, b, options)) or nil
end

local function einsum(options, arguments, count)
  local parsed = equation.read(arguments[1])
  if count - 1 ~= #parsed.inputs then
    fail("the equation has %d operands, got %d", #parsed.inputs, count - 1)
  end
  checks.stream("?", options.stream, nil, "")
  local steps = type(options.out) == "nil" and parsed.matmul
  local product = steps and multiply_directly(steps, arguments[steps.left + 1], arguments[steps.right + 1], options)
  if product then
    return product
  end
  local self, terms, broadcast = { lengths = {}, uses = {}, on_stream = { stream = options.stream } }, {}, 0
  local dtypes, is_listed = {}, {}
  for i, written in ipairs(parsed.inputs) do
    local term, unnamed = make_term(self, arguments[i + 1], written, i)
    terms[i], broadcast = term, unnamed > broadcast and unnamed or broadcast
    local dtype = term.array.dtype
    dtypes[#dtypes + 1], is_listed[dtype] = not is_listed[dtype] and dtype or nil, true
  end
  self.dtype = api.result_type(unpack(dtypes))
  local output, order = expand(parsed.output, broadcast), {}
  for _, label in ipairs(output) do
    order[#order + 1] = self.uses[label] and label or nil
    self.uses[label] = (self.uses[label] or 0) + 1
  end

  local view = terms[1].array
  for i, term in ipairs(terms) do
    term.array = term.array.dtype == self.dtype and term.array or hold(term.array:cast(self.dtype, self.on_stream))
    terms[i] = contraction.sum_private_axes(self, term)
  end
  local is_view = #terms == 1 and terms[1].array == view
  while #terms > 1 do
    contract_one_pair(self, terms, order)
  end

  local last, shape = terms[1], contraction.shape_of(self, output)
  if type(options.out) == "nil" and not is_view and axes.equal(last.labels, order) then
    return last.array:resize(shape, self.on_stream)
  end
  local result = contraction.arrange(last, output)
  return is_view and type(options.out) == "nil" and result:reshape(shape) or result:clone(options)
end

---@type tycho.Definition[]
return {
  { name = "linear", body = linear, inputs = 3, required = 2, options = "activation compute out_dtype out stream" },
  { name = "einsum", body = einsum, options = "out stream", function_only = true },
}
