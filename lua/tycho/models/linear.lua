-- Linear layers with one input, as a function that gives their outputs side by side.
--
-- They are one product unless their weights are stored too differently. An adapter over quantised weights is not
-- merged, because rounding the sum would lose most of it. It adds two small products.
local joining = require("tycho.models.joining")
local tycho = require("tycho")

--- Cuts the parts into runs of neighbours that can be one product.
---@param parts tycho.TakenPart[]
---@return tycho.TakenPart[][]
local function runs_of(parts)
  local runs = {}
  for i, part in ipairs(parts) do
    if i == 1 or not (joining.fit(parts[i - 1], part) and joining.share_order(parts[i - 1], part)) then
      runs[#runs + 1] = {}
    end
    table.insert(runs[#runs], part)
  end
  return runs
end

---@param checkpoint tycho.Checkpoint
---@param run tycho.TakenPart[]
---@param bias? tycho.DeviceArray
---@return tycho.Transform
local function product(checkpoint, run, bias)
  local order, weight, terms = run[1].extras.order, joining.join(checkpoint, run), { trans_b = true, bias = bias }
  for i = 2, order and #run or 0 do
    joining.rename(checkpoint, run[i], order:slice(0), "order")
  end
  return function(x)
    return (order and x:take(order, { axis = -1 }) or x):matmul(weight, terms)
  end
end

--- The products of all runs, side by side.
---@param checkpoint tycho.Checkpoint
---@param parts tycho.TakenPart[]
---@param bias? tycho.DeviceArray
---@return tycho.Transform
local function products(checkpoint, parts, bias)
  local runs, list, start = runs_of(parts), {}, 0
  if #runs == 1 then
    return product(checkpoint, parts, bias)
  end
  for i, run in ipairs(runs) do
    local stop = start
    for _, part in ipairs(run) do
      stop = stop + part.outputs
    end
    list[i], start = product(checkpoint, run, bias and bias:slice(0, start, stop)), stop
  end
  return function(x)
    local outputs = {}
    for i, apply in ipairs(list) do
      outputs[i] = apply(x)
    end
    return tycho.concat(outputs, { axis = -1 })
  end
end

--- The parts' LoRA matrices as one pair, whose second is block-diagonal.
---@param checkpoint tycho.Checkpoint
---@param parts tycho.TakenPart[]
---@return tycho.DeviceArray? down
---@return tycho.DeviceArray? up
local function join_adapters(checkpoint, parts)
  local downs, outputs = {}, 0
  for _, part in ipairs(parts) do
    downs[#downs + 1], outputs = part.extras.lora_A, outputs + part.outputs
  end
  if #downs == 0 then
    return nil
  end
  local down, row, column = tycho.concat(downs), 0, 0
  local up = tycho.zeros({ outputs, down:dim(0) }, down.dtype)
  for _, part in ipairs(parts) do
    if part.extras.lora_A then
      local stop = column + part.extras.lora_A:dim(0)
      local block = up:slice(0, row, row + part.outputs):slice(1, column, stop)
      part.extras.lora_B:clone({ out = block })
      joining.rename(checkpoint, part, down:slice(0, column, stop), "lora_A")
      joining.rename(checkpoint, part, block, "lora_B")
      column = stop
    end
    row = row + part.outputs
  end
  return down, up
end

---@param checkpoint tycho.Checkpoint
---@param inputs integer
---@param parts tycho.LinearPart[]
---@param options { bias?: boolean, transposed?: boolean }
---@return tycho.Transform
local function linear(checkpoint, inputs, parts, options)
  local weights = joining.take(checkpoint, parts, inputs, options.transposed)
  local bias = options.bias and joining.join(checkpoint, joining.take(checkpoint, parts)) or nil
  local down, up = join_adapters(checkpoint, weights)
  local apply, origins = products(checkpoint, weights, bias --[[@as tycho.DeviceArray?]]), checkpoint.origins
  return function(x)
    origins:see_parts(parts)
    local y = apply(x)
    return down and x:linear(down):linear(up) + y or y
  end
end

return linear
