---@meta _

---@class tycho.Api
local tycho = {}

---@class tycho.Array
local Array = {}

--- Positions along an axis, checked and uploaded once.
---@class tycho.Index
---@field device tycho.Device
---@field length integer its number of entries; 0 once freed
---@operator len: integer
local Index = {}

--- Positions along an axis, from 0. An array may have any integer dtype.
---@alias tycho.Indices integer[]|tycho.Index|tycho.Array

---@class tycho.CopyIndexedOptions: tycho.StreamOption
---@field axis? integer default: 0
---@field dst_index? tycho.Indices default: every row of `dst`, in order
---@field src_index? tycho.Indices default: every row of `src`, in order
---@field unique? boolean a promise that `dst_index` has no duplicates

---@class tycho.FirstAxisOptions: tycho.OperationOptions
---@field axis? integer default: 0

--- Checks and uploads a list of positions, for reuse.
---@param positions integer[]
---@param options? tycho.Place
---@return tycho.Index
function tycho.Index(positions, options) end

--- Closes the handle. Queued work and graphs are not affected.
function Index:free() end

--- `dst[:, dst_index, :] = src[:, src_index, :]`. Of several rows with one target, the last wins.
---@generic T: tycho.Array
---@param dst T
---@param src tycho.Array
---@param options tycho.CopyIndexedOptions
---@return T dst
function tycho.copy_indexed(dst, src, options) end
Array.copy_indexed = tycho.copy_indexed

--- `x[:, index, :]`, with the axes of `index` in place of `axis`.
---@generic T: tycho.Array
---@param x T
---@param index tycho.Indices|table|integer
---@param options? tycho.FirstAxisOptions
---@return T
function tycho.take(x, index, options) end
Array.take = tycho.take

--- Joins arrays that differ only in the length of `axis`.
---@generic T: tycho.Array
---@param arrays T[]
---@param options? tycho.FirstAxisOptions
---@return T
function tycho.concat(arrays, options) end
