---@meta _

---@class tycho.Api
local tycho = {}

--- Positions along an axis, checked and uploaded once.
---@class tycho.Index
---@field device tycho.Device
---@field length integer its number of entries; 0 once freed
---@operator len: integer
local Index = {}

--- Positions along an axis, from 0. An array may have any integer dtype.
---@alias tycho.Indices integer|integer[]|integer[][]|tycho.Index|tycho.Array

--- Checks and uploads a list of positions, for reuse.
---@param positions integer[]
---@param options? tycho.Place
---@return tycho.Index
function tycho.Index(positions, options) end

--- Closes the handle. Queued work and graphs are not affected.
function Index:free() end
