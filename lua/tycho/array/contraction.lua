-- The steps of an `einsum`: arranging, summing and multiplying arrays whose axes have labels.
local axes = require("tycho.array.axes")
local core = require("tycho.core")
local equation = require("tycho.array.equation")
local frame = require("tycho.array.frame")

local ipairs = ipairs
local api, axis_of, hold = core.api, equation.axis_of, frame.hold

local contraction = {}

-- A product that matmul cannot do is summed in pieces with about this many terms.
local MOST_TERMS = 2 ^ 24

-- No term has this label.
local NO_LABEL = 1

--- An array with a label for each axis. No label repeats, and no axis has length 1.
---@class tycho.Term
---@field array tycho.Array
---@field labels integer[]
---@field is_product boolean? nothing else has the array

--- What the steps of one `einsum` share.
---@class tycho.Contraction
---@field lengths table<integer, integer> of each label
---@field uses table<integer, integer> how many terms have each label, the output included
---@field dtype tycho.Dtype
---@field on_stream table the options of each step

---@param groups integer[][]
---@return integer[]
local function joined(groups)
  local labels = {}
  for _, group in ipairs(groups) do
    for i = 1, #group do
      labels[#labels + 1] = group[i]
    end
  end
  return labels
end

---@param self tycho.Contraction
---@param labels integer[]
---@return integer[]
function contraction.shape_of(self, labels)
  local shape = {}
  for i = 1, #labels do
    shape[i] = self.lengths[labels[i]]
  end
  return shape
end

---@param self tycho.Contraction
---@param labels integer[]
---@return integer
local function count_of(self, labels)
  return axes.count(contraction.shape_of(self, labels), 1, #labels)
end

--- A view of the term with those labels in that order. A label that it lacks gets an axis of length 1.
---@param term tycho.Term
---@param labels integer[]
---@return tycho.Array
function contraction.arrange(term, labels)
  local array, order, missing, is_sorted = term.array, {}, {}, true
  for i = 1, #labels do
    local axis = axis_of(term.labels, labels[i])
    is_sorted = is_sorted and (not axis or axis == #order)
    if axis then
      order[#order + 1] = axis
    else
      missing[#missing + 1] = i - 1
    end
  end
  array = is_sorted and array or hold(array:permute(order))
  return #missing == 0 and array or hold(array:expand_dims(missing))
end

--- `sum` widens integers, where `einsum` keeps the dtype.
---@param self tycho.Contraction
---@param array tycho.Array
---@param axis integer|integer[]
---@return tycho.Array
local function sum(self, array, axis)
  local total = hold(array:sum({ axis = axis, stream = self.on_stream.stream }))
  return total.dtype == self.dtype and total or hold(total:cast(self.dtype, self.on_stream))
end

--- Sums over the labels that nothing else has.
---@param self tycho.Contraction
---@param term tycho.Term
---@return tycho.Term
function contraction.sum_private_axes(self, term)
  local kept, summed = {}, {}
  for i, label in ipairs(term.labels) do
    if self.uses[label] > 1 then
      kept[#kept + 1] = label
    else
      summed[#summed + 1] = i - 1
    end
  end
  return #summed == 0 and term or { array = sum(self, term.array, summed), labels = kept }
end

--- The term as a batch of matrices, with an axis for each of three groups of labels. Where its strides need a copy,
--- that keeps the contiguous axis last, which spares it a transposition.
---@param self tycho.Contraction
---@param term tycho.Term
---@param groups integer[][]
---@return any array matmul refuses a HostArray
local function grouped(self, term, groups)
  if not (groups[1][2] or groups[2][2] or groups[3][2]) then
    return contraction.arrange(term, { groups[1][1] or NO_LABEL, groups[2][1] or NO_LABEL, groups[3][1] or NO_LABEL })
  end
  local labels = joined(groups)
  local array, shape = contraction.arrange(term, labels), contraction.shape_of(self, labels)
  local strides, merged, last, can_merge = array.strides, {}, 0, true
  for i, group in ipairs(groups) do
    merged[i] = axes.count(shape, last + 1, last + #group)
    can_merge = can_merge and axes.can_merge(shape, strides, last + 1, last + #group)
    last = last + #group
  end
  if not can_merge and #groups[2] > 0 and strides[#groups[1] + #groups[2]] == 1 and strides[last] ~= 1 then
    return hold(grouped(self, term, { groups[1], groups[3], groups[2] }):permute({ 0, 2, 1 }))
  end
  if axes.equal(shape, merged) then
    return array
  end
  return hold((can_merge and array or hold(array:clone(self.on_stream))):reshape(merged))
end

--- `{batch, m, k}` times `{batch, k, n}` where matmul lacks the dtype, or is slow.
---@param self tycho.Contraction
---@param a tycho.Array
---@param b tycho.Array
---@return tycho.Array
local function multiply_and_sum(self, a, b)
  local on_stream, k, total = self.on_stream, a:dim(2), nil
  local step = MOST_TERMS / (a:dim(0) * a:dim(1) * b:dim(2) + 1)
  step = step - step % 1 + 1
  a, b = hold(a:expand_dims(3)), hold(b:expand_dims(1))
  for first = 0, k > 0 and k - 1 or 0, step do
    local terms = hold(hold(a:slice(2, first, first + step)):mul(hold(b:slice(2, first, first + step)), on_stream))
    local part = hold(terms:sum({ axis = 2, stream = on_stream.stream }))
    terms:free()
    if total then
      total:add(part, { out = total, stream = on_stream.stream })
      part:free()
    else
      total = part
    end
  end
  return hold(total:cast(self.dtype, on_stream))
end

--- Sorts the labels of two terms by their role in the product.
---@param self tycho.Contraction
---@param a tycho.Term
---@param b tycho.Term
---@return integer[] batch, integer[] left, integer[] summed, integer[] right
local function roles(self, a, b)
  local batch, left, summed, right = {}, {}, {}, {}
  for _, label in ipairs(a.labels) do
    local group = not axis_of(b.labels, label) and left or self.uses[label] > 2 and batch or summed
    group[#group + 1] = label
  end
  for _, label in ipairs(b.labels) do
    right[#right + 1] = not axis_of(a.labels, label) and label or nil
  end
  return batch, left, summed, right
end

--- The multiplications in the product of two terms. An outer product is a last resort.
---@param self tycho.Contraction
---@param a tycho.Term
---@param b tycho.Term
---@return number
function contraction.cost(self, a, b)
  local batch, left, summed, right = roles(self, a, b)
  local labels = joined({ batch, left, right })
  local penalty = #labels > frame.MAX_RANK and 2 ^ 120 or #batch + #summed == 0 and 2 ^ 50 or 0
  return count_of(self, labels) * count_of(self, summed) + penalty
end

--- The product of two terms, summed over the labels that only they have.
---@param self tycho.Contraction
---@param a tycho.Term
---@param b tycho.Term
---@param order? integer[] the order of labels that the last step should give, if that costs nothing
---@return tycho.Term
function contraction.multiply(self, a, b, order)
  local batch, left, summed, right = roles(self, a, b)
  if order and right[1] and order[#batch + 1] == right[1] then
    a, b, left, right = b, a, right, left
  end
  for _, label in ipairs(batch) do
    self.uses[label] = self.uses[label] - 1
  end
  local labels = joined({ batch, left, right })
  if #summed == 0 then
    labels = order or labels
    local product = contraction.arrange(a, labels):mul(contraction.arrange(b, labels), self.on_stream)
    return { array = hold(product), labels = labels }
  end
  local rows, columns = grouped(self, a, { batch, left, summed }), grouped(self, b, { batch, summed, right })
  -- The CPU's matmul takes a batch one matrix at a time, which is slow if each is only a dot product.
  local are_dots = #batch > 0 and #left + #right == 0 and rows.device.kind == "cpu"
  local is_wide = self.dtype == "float32" or self.dtype == "float64"
  local suits_matmul = self.dtype:find("float%d+$") and not (are_dots and is_wide)
  local product = suits_matmul and hold(api.matmul(rows, columns, self.on_stream))
    or multiply_and_sum(self, rows, columns)
  return { array = product:resize(contraction.shape_of(self, labels), self.on_stream), labels = labels }
end

return contraction
