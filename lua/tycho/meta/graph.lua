---@meta _

--- Recorded work, with all the memory that it uses. `graph()` is `graph:launch()`.
---@class tycho.Graph
---@field device tycho.Device
---@overload fun(stream?: tycho.Stream|tycho.StreamOption): tycho.Graph
local Graph = {}

--- Queues the recorded work.
---@param stream? tycho.Stream|tycho.StreamOption default: the stream given to `bind`, else the current one
---@return tycho.Graph self
function Graph:launch(stream) end

--- Printing it lists which steps share a kernel.
---@class tycho.FusionInfo
---@field steps integer that were recorded
---@field kernels integer that they became

--- What fusion made of the recorded work.
---@return tycho.FusionInfo
function Graph:info() end

--- Closes the handle. Queued launches still run.
function Graph:free() end

--- What `tycho.compile` gives. Call it like the function.
---@class tycho.CompiledFunction
---@overload fun(...: any): ...
local CompiledFunction = {}

--- What fusion made of the latest recording.
---@return tycho.FusionInfo
function CompiledFunction:info() end

--- Drops the recordings, and closes the handle. Queued calls still run.
function CompiledFunction:free() end
