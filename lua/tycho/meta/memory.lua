---@meta _

---@class tycho.Memory
local memory = {}

---@class tycho.PoolOptions: tycho.DeviceOption
---@field pinned? boolean the device's pool of pinned host memory, instead of its own

---@class tycho.MemoryStats
---@field in_use integer bytes held by arrays
---@field cached integer the pool's other bytes, workspaces included
---@field peak integer the highest `in_use` since the last `trim`
---@field limit? integer the cap on `in_use + cached`
---@field driver_allocations integer how often the pool has taken memory from the driver
---@field live_objects integer the device's arrays, streams and other handles

--- The state of one pool.
---@param options? tycho.PoolOptions
---@return tycho.MemoryStats
function memory.stats(options) end

--- Caps a pool, for the whole process. Blocks to trim a pool that already holds more.
---@param bytes integer? nil: no cap
---@param options? tycho.PoolOptions
function memory.set_limit(bytes, options) end

--- Gives cached memory back to the driver and restarts `peak`. Blocks.
---@param options? tycho.PoolOptions
function memory.trim(options) end

--- Whether Tycho may start garbage collections in this Lua state. It may by default.
---@param enabled boolean
function memory.set_auto_collect(enabled) end

--- The state of one pool, and the arrays that hold its memory. It collects no garbage.
---@param options? tycho.PoolOptions
---@return tycho.MemoryReport
function memory.report(options) end

--- Whether the arrays that this Lua state makes from now on note their lines, for `report`. By default they do not.
---@param enabled boolean
function memory.set_tracking(enabled) end
