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

--- One product. With an order, its columns take the inputs in that order.
---@alias tycho.LinearRun { weight: tycho.Weight, order?: tycho.DeviceArray, terms: table }

---@param checkpoint tycho.Checkpoint
---@param parts tycho.TakenPart[]
---@param bias? tycho.DeviceArray
---@return tycho.LinearRun[]
local function join_runs(checkpoint, parts, bias)
  local runs, products, start = runs_of(parts), {}, 0
  for i, run in ipairs(runs) do
    local order, weight = run[1].extras.order, joining.join(checkpoint, run)
    for j = 2, order and #run or 0 do
      joining.rename(checkpoint, run[j], assert(order):slice(0), "order")
    end
    local stop = start + weight:dim(0)
    local terms = { trans_b = true, bias = bias and #runs > 1 and bias:slice(0, start, stop) or bias }
    products[i], start = { weight = weight, order = order, terms = terms }, stop
  end
  return products
end

---@param run tycho.LinearRun
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
local function multiply(run, x)
  return (run.order and x:take(run.order, { axis = -1 }) or x):matmul(run.weight, run.terms)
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
---@return tycho.LinearRun[]
---@return { down?: tycho.DeviceArray, up?: tycho.DeviceArray } adapter
local function load(checkpoint, inputs, parts, options)
  local weights = joining.take(checkpoint, parts, inputs, options.transposed)
  local bias = options.bias and joining.join(checkpoint, joining.take(checkpoint, parts)) or nil
  local down, up = join_adapters(checkpoint, weights)
  return join_runs(checkpoint, weights, bias --[[@as tycho.DeviceArray?]]), { down = down, up = up }
end

---@param checkpoint tycho.Checkpoint
---@param inputs integer
---@param parts tycho.LinearPart[]
---@param options { bias?: boolean, transposed?: boolean }
---@return tycho.Transform
local function linear(checkpoint, inputs, parts, options)
  local runs, adapter = checkpoint:logged(load, inputs, parts, options)
  local origins, down, up = checkpoint.origins, adapter.down, adapter.up
  return function(x)
    origins:see_parts(parts)
    local y = multiply(runs[1], x)
    if runs[2] then
      local outputs = { y }
      for i = 2, #runs do
        outputs[i] = multiply(runs[i], x)
      end
      y = tycho.concat(outputs, { axis = -1 })
    end
    return down and x:linear(down):linear(up) + y or y
  end
end

return linear
