-- The plan of an `einsum`: its steps, worked out once for an equation and operands of one kind, and then cached.
local axes = require("tycho.array.axes")
local contraction = require("tycho.array.contraction")
local core = require("tycho.core")
local equation = require("tycho.array.equation")
local frame = require("tycho.array.frame")

local ipairs, unpack = ipairs, unpack
local api, fail, hold = core.api, frame.fail, frame.hold

-- The search for the next pair looks at this many terms, so that its time grows only with their number.
local CANDIDATES = 12

local MOST_NODES = 2048

---@class tycho.EinsumPlan
---@field steps { slot: integer, run: tycho.EinsumStep }[] they leave the last term in the first slot
---@field matches tycho.OperandAxis[][] pairs of axes whose lengths must agree
---@field is_view boolean the last term is a view of the operand
---@field is_ordered boolean it has the order of the result, and lacks only axes of length 1
---@field is_complete boolean it lacks none
---@field arrange tycho.EinsumStep views it as the result
---@field shape_of fun(call: tycho.EinsumCall): integer[] of the result

---@class tycho.Planner: tycho.Contraction
---@field steps { slot: integer, run: tycho.EinsumStep }[]
---@field matches tycho.OperandAxis[][]

-- A tree of tables, with a level for the equation and for each dtype and length of the operands.
local cache, node_count = {}, 0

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

---@param self tycho.Planner
---@param slot integer
---@param run tycho.EinsumStep
local function add_step(self, slot, run)
  self.steps[#self.steps + 1] = { slot = slot, run = run }
end

--- Takes the diagonal wherever a label repeats.
---@param self tycho.Planner
---@param slot integer
---@param labels integer[]
---@return integer[] distinct the labels that are left
local function take_diagonals(self, slot, labels)
  local distinct = {}
  for i, label in ipairs(labels) do
    local first, second = equation.axis_of(distinct, label), #distinct
    if first then
      local order, last = {}, second + #labels - i - 1
      for axis = 0, last do -- the diagonal comes last, and goes back to where its first axis was
        order[axis + 1] = axis == first and last or axis < first and axis or axis - 1
      end
      add_step(self, slot, function(array)
        return hold(hold(array:diagonal(0, first, second)):permute(order))
      end)
    else
      distinct[second + 1], self.uses[label] = label, (self.uses[label] or 0) + 1
    end
  end
  return distinct
end

--- Labels an operand's axes, and notes their lengths. Drops the axes of length 1, which makes them broadcast.
---@param self tycho.Planner
---@param shape integer[]
---@param written integer[] its labels in the equation
---@param slot integer
---@return tycho.Term, integer unnamed how many axes the ellipsis stands for
local function make_term(self, shape, written, slot)
  local has_ellipsis = equation.axis_of(written, equation.ELLIPSIS) ~= nil
  local unnamed = #shape - #written + (has_ellipsis and 1 or 0)
  if unnamed < 0 or unnamed > 0 and not has_ellipsis then
    fail("the equation names %d axes of operand %d, which has the shape %s", #shape - unnamed, slot, axes.text(shape))
  end
  local labels, own = {}, {}
  for i, label in ipairs(expand(written, unnamed)) do
    local length, known = shape[i], own[label] or self.lengths[label] or 1
    if length ~= known and (own[label] or length ~= 1 and known ~= 1) then
      fail("%s has the lengths %d and %d", name_of(label), known, length)
    end
    if length ~= 1 then
      local source = { slot = slot, axis = i }
      self.matches[#self.matches + 1] = self.sources[label] and { self.sources[label], source }
      labels[#labels + 1], self.lengths[label], self.sources[label] = label, length, source
    end
    own[label] = length
  end
  if #labels < #shape then
    local squeezed = contraction.shape_of(self, labels)
    add_step(self, slot, function(array, call)
      return hold(array:reshape(squeezed(call)))
    end)
  end
  return { slot = slot, labels = take_diagonals(self, slot, labels) }, unnamed
end

--- Replaces the two terms whose product is cheapest by that product: a greedy search, as in opt_einsum.
---@param self tycho.Planner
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
  local multiply, labels = contraction.multiply(self, a, b, count == 2 and order or nil)
  add_step(self, a.slot, function(array, call)
    local mark = frame.mark()
    local product = hold(frame.release(mark, multiply(call)))
    if a.is_product then
      array:free()
    end
    if b.is_product then
      call.arrays[b.slot]:free()
    end
    return product
  end)
  terms[first] = { slot = a.slot, labels = labels, is_product = true }
  for i = second, count do
    terms[i] = terms[i + 1]
  end
end

---@param parsed tycho.Equation
---@param call tycho.EinsumCall
---@return tycho.EinsumPlan
local function make_plan(parsed, call)
  local self, terms, broadcast = { lengths = {}, sources = {}, uses = {}, steps = {}, matches = {} }, {}, 0
  local dtypes, is_listed = {}, {}
  for i, written in ipairs(parsed.inputs) do
    local term, unnamed = make_term(self, call.shapes[i], written, i)
    terms[i], broadcast = term, unnamed > broadcast and unnamed or broadcast
    local dtype = call.arrays[i].dtype
    dtypes[#dtypes + 1], is_listed[dtype] = not is_listed[dtype] and dtype or nil, true
  end
  local dtype = api.result_type(unpack(dtypes))
  self.dtype = dtype
  local output, order = expand(parsed.output, broadcast), {}
  for _, label in ipairs(output) do
    order[#order + 1] = self.uses[label] and label or nil
    self.uses[label] = (self.uses[label] or 0) + 1
  end

  local is_view = #terms == 1
  for i, term in ipairs(terms) do
    if call.arrays[i].dtype ~= dtype then
      add_step(self, i, function(array, running)
        return hold(array:cast(dtype, running.on_stream))
      end)
    end
    local sum = contraction.sum_private_axes(self, term)
    if sum then
      add_step(self, i, sum)
      is_view = false
    end
  end
  while #terms > 1 do
    contract_one_pair(self, terms, order)
  end
  return {
    steps = self.steps,
    matches = self.matches,
    is_view = is_view,
    is_ordered = axes.equal(terms[1].labels, order),
    is_complete = #order == #output,
    arrange = contraction.arrange(self, terms[1], output),
    shape_of = contraction.shape_of(self, output),
  }
end

---@param node table
---@param key any
---@return table
local function add_node(node, key)
  local child = {}
  node[key], node_count = child, node_count + 1
  return child
end

---@param plan tycho.EinsumPlan
---@param shapes integer[][]
---@return boolean
local function lengths_agree(plan, shapes)
  for i = 1, #plan.matches do
    local a, b = plan.matches[i][1], plan.matches[i][2]
    if shapes[a.slot][a.axis] ~= shapes[b.slot][b.axis] then
      return false
    end
  end
  return true
end

--- The plan for a call. Lengths decide only the order of the products, so for one or two operands all that counts is
--- which of them are 1, and a sequence that grows keeps its plan.
---@param parsed tycho.Equation
---@param call tycho.EinsumCall
---@return tycho.EinsumPlan
return function(parsed, call)
  if node_count > MOST_NODES then
    cache, node_count = {}, 0
  end
  local node, shapes = cache[parsed] or add_node(cache, parsed), call.shapes
  for i = 1, #shapes do
    local dtype, shape = call.arrays[i].dtype, shapes[i]
    node = node[dtype] or add_node(node, dtype)
    for axis = 1, #shape do
      local key = #shapes > 2 and shape[axis] or shape[axis] == 1
      node = node[key] or add_node(node, key)
    end
  end
  if not (node.plan and lengths_agree(node.plan, shapes)) then
    node.plan = make_plan(parsed, call) -- raises if they disagree
  end
  return node.plan
end
