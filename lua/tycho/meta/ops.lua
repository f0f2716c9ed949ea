---@meta _
-- Each operation is a function of the module and a method of its first array.

---@class tycho.Api
local tycho = {}

---@class tycho.Array
local Array = {}

--- Sets every element. An integer dtype refuses a value that it cannot hold.
---@generic T: tycho.Array
---@param x T
---@param value tycho.Scalar
---@param options? tycho.StreamOption
---@return T
function tycho.fill(x, value, options) end
Array.fill = tycho.fill

--- A row-major copy in another dtype.
---@generic T: tycho.Array
---@param x T
---@param dtype tycho.Dtype
---@param options? tycho.OperationOptions
---@return T
function tycho.cast(x, dtype, options) end
Array.cast = tycho.cast

--- A row-major copy.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T
function tycho.clone(x, options) end
Array.clone = tycho.clone

--- The elements in row-major order, sharing storage if they already are.
---@generic T: tycho.Array
---@param x T
---@param options? tycho.OperationOptions
---@return T
function tycho.contiguous(x, options) end
Array.contiguous = tycho.contiguous

--- A row-major copy in a device's memory. Blocks between a GPU and the CPU device.
---@param x tycho.Array
---@param device tycho.Device|string
---@param options? tycho.OperationOptions
---@return tycho.DeviceArray
function tycho.to(x, device, options) end
Array.to = tycho.to
