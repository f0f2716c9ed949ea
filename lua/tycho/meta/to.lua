---@meta _

---@class tycho.Api
local tycho = {}

---@class tycho.Array
local Array = {}

--- A row-major copy in a device's memory. Blocks between a GPU and the CPU device.
---@param x tycho.Array
---@param device tycho.Device|string
---@param options? tycho.OperationOptions
---@return tycho.DeviceArray
function tycho.to(x, device, options) end
Array.to = tycho.to
