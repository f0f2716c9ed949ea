-- Making the steps of an `einsum`: functions that arrange, sum and multiply arrays whose axes have labels.
local axes = require("tycho.array.axes")
local core = require("tycho.core")
local equation = require("tycho.array.equation")
local frame = require("tycho.array.frame")

local ipairs = ipairs
local api, axis_of, can_merge, hold = core.api, equation.axis_of, axes.can_merge, frame.hold

local contraction = {}

-- A product that matmul cannot do is summed in pieces with about this many terms.
local MOST_TERMS = 2 ^ 24

-- No term has this label.
local NO_LABEL = 1

--- Stands for an array with a label for each axis. No label repeats, and no axis has length 1.
---@class tycho.Term
---@field slot integer where the array is in the call's `arrays`
---@field labels integer[]
---@field is_product boolean? nothing else has the array

--- What the steps of one call share.
---@class tycho.EinsumCall
---@field arrays tycho.Array[] at first the operands; each step replaces one
---@field shapes integer[][] of the operands
---@field on_stream table the options of each step

--- Makes an array from another. Whatever it creates is held.
---@alias tycho.EinsumStep fun(array: tycho.Array, call: tycho.EinsumCall): tycho.Array

---@alias tycho.OperandAxis { slot: integer, axis: integer } the axis counts from 1

--- What is known while the steps are made.
---@class tycho.Contraction
---@field lengths table<integer, integer> of each label; steps must not keep them, as they also serve other lengths
---@field sources table<integer, tycho.OperandAxis> where a call finds each length other than 1
---@field uses table<integer, integer> how many terms have each label, the output included
---@field dtype tycho.Dtype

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

--- Makes the function that gives the lengths of those labels in a call.
---@param self tycho.Contraction
---@param labels integer[]
---@return fun(call: tycho.EinsumCall): integer[]
function contraction.shape_of(self, labels)
  local sources = self.sources
  return function(call)
    local shape, shapes = {}, call.shapes
    for i = 1, #labels do
      local source = sources[labels[i]]
      shape[i] = source and shapes[source.slot][source.axis] or 1
    end
    return shape
  end
end

---@param self tycho.Contraction
---@param labels integer[]
---@return integer
local function count_of(self, labels)
  local count = 1
  for _, label in ipairs(labels) do
    count = count * self.lengths[label]
  end
  return count
end

--- The step that views the term with those labels in that order. A label that it lacks gets an axis of length 1.
---@param self tycho.Contraction
---@param term tycho.Term
---@param labels integer[]
---@return tycho.EinsumStep
function contraction.arrange(self, term, labels)
  local order, present, is_sorted = {}, {}, true
  for i = 1, #labels do
    local axis = axis_of(term.labels, labels[i])
    is_sorted = is_sorted and (not axis or axis == #order)
    order[#order + 1], present[i] = axis, axis and labels[i] or NO_LABEL
  end
  local padded = #order < #labels and contraction.shape_of(self, present)
  return function(array, call)
    array = is_sorted and array or hold(array:permute(order))
    return padded and hold(array:reshape(padded(call))) or array
  end
end

--- The step that sums over the labels that nothing else has, if there are any. The term loses them.
---@param self tycho.Contraction
---@param term tycho.Term
---@return tycho.EinsumStep?
function contraction.sum_private_axes(self, term)
  local kept, summed, dtype = {}, {}, self.dtype
  for i, label in ipairs(term.labels) do
    if self.uses[label] > 1 then
      kept[#kept + 1] = label
    else
      summed[#summed + 1] = i - 1
    end
  end
  if #summed == 0 then
    return nil
  end
  term.labels = kept
  return function(array, call)
    local total = hold(array:sum({ axis = summed, stream = call.on_stream.stream }))
    return total.dtype == dtype and total or hold(total:cast(dtype, call.on_stream)) -- `sum` widens integers
  end
end

--- The step that makes the term a batch of matrices. Where its strides need a copy, that keeps the contiguous axis
--- last, which spares it a transposition.
---@param self tycho.Contraction
---@param term tycho.Term
---@param groups integer[][] the labels of the batch, the rows and the columns
---@param keeps_batch boolean the batch keeps its axes, where it would otherwise get one
---@return fun(array: tycho.Array, call: tycho.EinsumCall): any matmul refuses a HostArray
local function matrices(self, term, groups, keeps_batch)
  local labels = joined(groups)
  local arrange, batch, rows, last = contraction.arrange(self, term, labels), #groups[1], #labels - #groups[3], #labels
  local rank = keeps_batch and batch + 2 or 3
  local needs_reshape = rank ~= last or #groups[2] ~= 1 or #groups[3] ~= 1
  if not (needs_reshape or batch > 1) then
    return arrange
  end
  local swap_groups, swap_axes = {}, {}
  for i, label in ipairs(joined({ groups[1], groups[3], groups[2] })) do
    swap_groups[i] = axis_of(labels, label)
  end
  for i = 1, rank do
    swap_axes[i] = i == rank and rank - 2 or i == rank - 1 and rank - 1 or i - 1
  end
  return function(array, call)
    array = arrange(array, call)
    local shape, strides, is_swapped = array.shape, array.strides, false
    if
      not can_merge(shape, strides, 1, batch)
      or not can_merge(shape, strides, batch + 1, rows)
      or not can_merge(shape, strides, rows + 1, last)
    then
      is_swapped = rows > batch and strides[rows] == 1 and strides[last] ~= 1
      array = hold((is_swapped and hold(array:permute(swap_groups)) or array):clone(call.on_stream))
    end
    if needs_reshape and #shape == last then -- an array that was freed meanwhile has no axes
      local m, n = axes.count(shape, batch + 1, rows), axes.count(shape, rows + 1, last)
      shape[1] = keeps_batch and shape[1] or axes.count(shape, 1, batch)
      shape[rank - 1], shape[rank] = is_swapped and n or m, is_swapped and m or n
      for i = last, rank + 1, -1 do
        shape[i] = nil
      end
      array = hold(array:reshape(shape))
    end
    return is_swapped and hold(array:permute(swap_axes)) or array
  end
end

--- `{batch, m, k}` times `{batch, k, n}` where matmul lacks the dtype, or is slow.
---@param a tycho.Array
---@param b tycho.Array
---@param on_stream table
---@return tycho.Array
local function multiply_and_sum(a, b, on_stream)
  local dtype, k, total = a.dtype, a:dim(2), nil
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
  return hold(total:cast(dtype, on_stream))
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

--- The function that multiplies two terms, and sums over the labels that only they have.
---@param self tycho.Contraction
---@param a tycho.Term
---@param b tycho.Term
---@param order? integer[] the order of labels that the last step should give, if that costs nothing
---@return fun(call: tycho.EinsumCall): tycho.Array
---@return integer[] labels of the product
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
    local first, second = contraction.arrange(self, a, labels), contraction.arrange(self, b, labels)
    local function multiply_elements(call)
      return hold(first(call.arrays[a.slot], call):mul(second(call.arrays[b.slot], call), call.on_stream))
    end
    return multiply_elements, labels
  end
  -- The CPU's matmul takes a batch one matrix at a time, which is slow if each is only a dot product.
  local are_wide_dots = #batch > 0 and #left + #right == 0 and (self.dtype == "float32" or self.dtype == "float64")
  local is_float = self.dtype:find("float%d+$") ~= nil
  local keeps_batch = is_float and not are_wide_dots and #batch + 2 <= frame.MAX_RANK
  local rows_of = matrices(self, a, { batch, left, summed }, keeps_batch)
  local columns_of = matrices(self, b, { batch, summed, right }, keeps_batch)
  local unmerged = not (keeps_batch and #left == 1 and #right == 1) and contraction.shape_of(self, labels)
  local function multiply(call)
    local rows, columns = rows_of(call.arrays[a.slot], call), columns_of(call.arrays[b.slot], call)
    local suits_matmul = is_float and not (are_wide_dots and rows.device.kind == "cpu")
    local product = suits_matmul and hold(api.matmul(rows, columns, call.on_stream))
      or multiply_and_sum(rows, columns, call.on_stream)
    return unmerged and product:resize(unmerged(call), call.on_stream) or product
  end
  return multiply, labels
end

return contraction
