---@meta _

---@class tycho.Api
local tycho = {}

--- A queue of work that runs in order.
---@class tycho.Stream
---@field ptr integer the native stream; 0 once freed
---@field device tycho.Device
---@field fd integer a descriptor that is readable while the stream is idle; -1 once freed
---@field inserted_waits integer how often automatic ordering has made it wait for another stream
---@field batch_invariant boolean
---@field name? string
local Stream = {}

--- A point in a stream, with a time.
---@class tycho.Event
---@field device tycho.Device
---@field fd integer a descriptor that is readable while the event is done; -1 once freed
local Event = {}

---@class tycho.StreamOptions: tycho.Place
---@field name? string what profiles call it, of up to 63 bytes
---@field priority? integer a hint: lower runs first, and 0 is the default
---@field batch_invariant? boolean gives each row the same bits whatever other rows are computed with it
---@field ptr? tycho.Pointer a cudaStream_t to borrow, unchecked

---@class tycho.Accesses
---@field reads? tycho.Array|tycho.Array[]
---@field writes? tycho.Array|tycho.Array[]

--- A new stream, or a borrowed one.
---@param options? tycho.StreamOptions
---@return tycho.Stream
function tycho.Stream(options) end

--- The stream of the innermost `use` on the device, else the device's default stream.
---@param options? tycho.DeviceOption
---@return tycho.Stream
function tycho.current_stream(options) end

--- Makes this the coroutine's current stream, and its device the current one, while `fn` runs.
---@param fn function
---@param ... any passed to `fn`
---@return any ... what `fn` returns
function Stream:use(fn, ...) end

--- Blocks until the stream is idle.
function Stream:synchronize() end

--- Whether the stream is idle.
---@return boolean
function Stream:query() end

--- In a coroutine, yields the stream until it is idle. Elsewhere, blocks.
function Stream:await() end

--- Makes later work wait for the event, or for the other stream's work so far. Blocks between a GPU and the CPU.
---@param other tycho.Event|tycho.Stream
---@return tycho.Stream self
function Stream:wait(other) end

--- Declares the arrays of work that you are about to queue on `ptr` yourself, before your next call of Tycho.
---@param accesses tycho.Accesses
---@return tycho.Stream self
function Stream:touch(accesses) end

--- Closes the handle. Queued work still runs.
function Stream:free() end

--- A new event, which counts as done until it is recorded.
---@param options? tycho.Place
---@return tycho.Event
function tycho.Event(options) end

--- Places the event after the stream's work so far.
---@param stream? tycho.Stream|tycho.StreamOption
---@return tycho.Event self
function Event:record(stream) end

--- Blocks until the event is done.
function Event:synchronize() end

--- Whether the event is done.
---@return boolean
function Event:query() end

--- In a coroutine, yields the event until it is done. Elsewhere, blocks.
function Event:await() end

--- The milliseconds from this event to `stop`. Blocks until both are done.
---@param stop tycho.Event
---@return number
function Event:elapsed_ms(stop) end

--- Closes the handle. Waits already made still hold.
function Event:free() end
