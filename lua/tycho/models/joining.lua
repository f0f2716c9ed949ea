-- Joining the weights of linear layers that share an input, so that they are one product, and stacking experts.
local checks = require("tycho.checks")
local replacement = require("tycho.models.replacement")
local taking = require("tycho.models.taking")
local tycho = require("tycho")

local is_quantized = replacement.is_quantized

local joining = {}

---@alias tycho.LinearPart { [1]: string, [2]: integer } a layer's name without ".weight", and its outputs

--- A part's tensor.
---@class tycho.TakenPart
---@field name string
---@field outputs integer
---@field tensor any a tycho.Weight
---@field extras tycho.WeightExtras
---@field is_held boolean the architecture has asked for it before, so it is not freed
---@field is_transposed? boolean

---@param given any
---@return tycho.LinearPart[] copy
function joining.checked_parts(given)
  local parts = {}
  for i, part in ipairs(checks.list("linear", "the parts", given, checks.table)) do
    if #checks.list("linear", "a part", part, checks.any) ~= 2 then
      checks.fail("argument", "linear", "a part must be { name, outputs }, got %d entries", #part)
    end
    parts[i] = {
      checks.value("linear", "a part's name", part[1], checks.string),
      checks.value("linear", "a part's outputs", part[2], checks.integer(0)),
    }
  end
  if #parts == 0 then
    checks.fail("argument", "linear", "there must be at least one part")
  end
  return parts
end

--- The parts' weights or, without `inputs`, their biases.
---@param checkpoint tycho.Checkpoint
---@param parts tycho.LinearPart[]
---@param inputs? integer
---@param transposed? boolean
---@return tycho.TakenPart[]
function joining.take(checkpoint, parts, inputs, transposed)
  local taken = {}
  for i, part in ipairs(parts) do
    local name = part[1] .. (inputs and ".weight" or ".bias")
    local each = { name = name, outputs = part[2], is_held = checkpoint.given[name] ~= nil }
    each.tensor, each.extras = taking.take(checkpoint, {
      name = name,
      shape = transposed and { inputs, part[2] } or { part[2], inputs },
      transposed = transposed or false,
      role = inputs and "linear",
    })
    each.is_transposed, taken[i] = transposed and not is_quantized(each.tensor), each
  end
  return taken
end

--- Whether two parts can be one product.
---@param a tycho.TakenPart
---@param b tycho.TakenPart
---@return boolean
function joining.fit(a, b)
  local function kind(tensor)
    local layout = is_quantized(tensor) and tensor.layout
    return layout and ("%s %s %s %s"):format(tensor.format == "float8", layout.activations, layout.activation_group,
      layout.activation_scale ~= nil)
  end
  return kind(a.tensor) == kind(b.tensor)
end

--- Whether two parts take their inputs in the same order. Blocks if both have one.
---@param a tycho.TakenPart
---@param b tycho.TakenPart
---@return boolean
function joining.share_order(a, b)
  local first, second = a.extras.order, b.extras.order
  return first == second or first ~= nil and second ~= nil and tycho.scope(function()
    return first:eq(second):all():item()
  end)
end

--- Makes a name stand for a view of a joined array.
---@param checkpoint tycho.Checkpoint
---@param part tycho.TakenPart
---@param view tycho.Weight
---@param extra? string the key of the extra that it is a view of
function joining.rename(checkpoint, part, view, extra)
  local given, name = checkpoint.given, extra and part.name .. "_" .. extra or part.name
  if not part.is_held then
    (extra and part.extras[extra] or part.tensor):free()
    given[name] = { view }
  elseif is_quantized(given[part.name][1]) then -- its layout may have changed, so no bytes fit both
    checkpoint.origins.read[name] = true
  else
    given[name] = { view, unpack(given[name]) }
  end
end

--- One array of the parts' rows. Their names then stand for slices of it.
---@param checkpoint tycho.Checkpoint
---@param parts tycho.TakenPart[] that fit
---@return tycho.Weight
function joining.join(checkpoint, parts)
  if #parts == 1 and not parts[1].is_transposed then
    return parts[1].tensor
  end
  local origins, rows, was_seen = checkpoint.origins, {}, {}
  for i, part in ipairs(parts) do -- this copy follows an assignment, so its reads do not count
    rows[i], was_seen[i] = part.is_transposed and part.tensor:transpose() or part.tensor, origins:settle(part.name)
  end
  local joined, start = tycho.concat(rows), 0
  for i, part in ipairs(parts) do
    local slice = joined:slice(0, start, start + part.outputs)
    joining.rename(checkpoint, part, part.is_transposed and slice:transpose() or slice)
    start = start + part.outputs
    if part.is_transposed then
      rows[i]:free()
    end
    if was_seen[i] then
      origins:see(part.name)
    end
  end
  return joined
end

--- The experts' matrices as one array. They become floats unless one indexed product can take them as they are.
---@param checkpoint tycho.Checkpoint
---@param parts tycho.LinearPart[] those of each expert in turn
---@param shape integer[] {count, outputs, inputs}
---@return tycho.Weight
---@return tycho.DeviceArray? orders {count, inputs}: the input that each column multiplies
function joining.stack(checkpoint, parts, shape)
  local taken, each, can_stay, has_order = joining.take(checkpoint, parts, shape[3]), #parts / shape[1], true, false
  for i, part in ipairs(taken) do
    local first_of_expert = taken[i - (i - 1) % each]
    can_stay = can_stay and joining.fit(part, taken[1]) and joining.share_order(part, first_of_expert)
      and not part.extras.lora_A
    has_order = has_order or part.extras.order ~= nil
  end
  for _, part in ipairs(can_stay and {} or taken) do
    if is_quantized(part.tensor) then
      local weight = part.tensor --[[@as tycho.QuantizedArray]]
      part.tensor, part.extras = taking.dequantize(checkpoint, part.name, weight, part.extras, part.is_held), {}
    end
  end
  local orders = can_stay and has_order and tycho.scope(function()
    local list = {}
    for expert = 1, shape[1] do
      list[expert] = taken[expert * each].extras.order or tycho.arange(0, shape[3], 1, "int32")
    end
    return tycho.stack(list)
  end) or nil
  for i, part in ipairs(taken) do
    if orders and part.extras.order then
      joining.rename(checkpoint, part, orders:select(0, math.floor((i - 1) / each)), "order")
    end
  end
  return joining.join(checkpoint, taken):reshape(shape), orders
end

return joining
