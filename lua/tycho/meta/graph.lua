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

--- Closes the handle. Queued launches still run.
function Graph:free() end
