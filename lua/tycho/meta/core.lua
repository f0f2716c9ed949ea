---@meta tycho.core
-- The C module. Only Tycho's own Lua files use it. A function that takes a `name` reports errors under it.

---@class tycho.core
---@field api tycho.Api
---@field DeviceArray function what calling `tycho.DeviceArray` does
---@field raw function becomes `tycho.DeviceArray.raw`
---@field methods table<string, table<string, function>> each type's methods, by the type's name
---@field restricted boolean whether the host opened the state with that option
---@field allocations? table<number, tycho.DeviceArray> the wrapper's memory, by address
local core = {}

--- Hands over what C needs from Lua. Errors blame no file in the caller's folder. Only the first call counts.
---@param inspect_cdata function?
function core.setup(inspect_cdata) end

--- Raises unless `value` has a `__call` metamethod.
---@param name string
---@param value any
function core.check_callable(name, value) end

--- The running coroutine's innermost `use`, scope and range.
---@return table
function core.context() end

--- Whether the caller runs in a coroutine, with no C function in the way of a yield.
---@return boolean
function core.can_yield() end

--- Records the work that `fn` queues. Returns nil and the error if it raises.
---@param name string
---@param fn function
---@param stream tycho.Stream? where the graph is launched by default
---@return tycho.Graph?, any
function core.capture(name, fn, stream) end

--- Collects garbage if the capture has made arrays that are neither freed nor among these values.
---@param ... any
---@return any ...
function core.collect_results(...) end

---@param fields table as src/bind/compile.h lists them
---@return tycho.CompiledFunction
function core.compiled_function(fields) end

--- Records the work that `fn` queues. Returns nil and the error if it raises.
---@param fn fun(): tycho.Array[]?, userdata? its results, and what `search_reach` has found
---@param roots table<any, true> the function, and the arguments through which it can read variables
---@param placeholders tycho.Array[] gets one for each input
---@param ... tycho.Array the inputs
---@return userdata? program, any problem
function core.record_program(fn, roots, placeholders, ...) end

--- Finds what can be reached through upvalues and tables.
---@param roots table<any, true>
---@return userdata reach
function core.search_reach(roots) end

---@param reach userdata
---@param value any
---@return boolean
function core.is_reached(reach, value) end

--- Whether it is an array, freed or not.
---@param value any
---@return boolean
function core.is_array(value) end

--- Whether it is a number, a boolean or a 64-bit FFI integer.
---@param value any
---@return boolean
function core.is_scalar(value) end

---@param program userdata
---@param ... tycho.Array
---@return boolean
function core.program_accepts(program, ...) end

--- Whether its function kept no array that it made, and would do the same again.
---@param program userdata
---@return boolean
function core.program_is_reusable(program) end

---@param program userdata
---@return integer steps, integer kernels, string listing
function core.program_info(program) end

---@param program userdata
---@param ... tycho.Array
---@return tycho.Array ...
function core.run_program(program, ...) end

---@param program userdata
function core.free_program(program) end

--- Raises "`what` must be `expectation`, got `value`".
---@param name string
---@param what string
---@param expectation string
---@param value any
function core.expected(name, what, expectation, value) end

--- Raises unless `handle` is open and of that type.
---@param name string
---@param handle any
---@param type_name string
---@param what? string default: "self"
function core.check_open(name, handle, type_name, what) end

--- Raises an error of that kind.
---@param name string
---@param kind "argument"|"memory"|"unsupported"|"io"
---@param message string
function core.raise(name, kind, message) end

--- Frees the array unless it is kept.
---@param array tycho.Array
function core.leave_scope(array) end

--- Makes each of two handles stand for the other's array. Restricted states lack it.
---@param a tycho.Weight
---@param b tycho.Weight
function core.exchange(a, b) end

--- As `tycho_array_read_count`.
---@param array tycho.Array|tycho.QuantizedArray
---@return number
function core.read_count(array) end

--- Calls the function that a module returns, on another thread and in another state.
---@param job { [1]: string, [2]: any } the module's name, and the argument
---@return userdata worker
---@return userdata holder of the descriptor
---@return integer fd readable once it is done
function core.start_worker(job) end

---@param worker userdata
---@param ms integer how long it may wait
---@return boolean
function core.worker_is_done(worker, ms) end

---@param handle userdata a worker, or the holder of its descriptor
function core.close_worker(handle) end

---@param worker userdata one that is done
---@return boolean ok
---@return any result or the error
function core.worker_result(worker) end

--- As `tycho_array_write_count`, and 0 for a freed array.
---@param array tycho.Array
---@return number
function core.write_count(array) end

--- A seed from the system, below 2^52.
---@param name string
---@return integer
function core.random_seed(name) end

--- As `tycho_event_set_readable`.
---@param event tycho.Event
---@param readable boolean
function core.set_readable(event, readable) end

--- Blocks until no queued work uses the array.
---@param name string
---@param array tycho.Array
function core.settle(name, array) end

--- Raises "`action` cannot be captured" during a capture.
---@param name string
---@param action string
function core.check_uncaptured(name, action) end

--- From the bytes of int64 counts, those of each position as an int32, repeated that often.
---@param counts string
---@return string? positions nil if a count is negative or the list would be long
function core.list_positions(counts) end

--- The object in a JSON file, as `tycho.json` gives it. Errors read as those of `load`. Restricted states lack it.
---@param path string
---@param keys? table as in json/layouts.lua
---@param spellings? table
---@param any_value? boolean
---@return any
function core.read_json(path, keys, spellings, any_value) end

---@param path string
---@param filters table<string, string|false> false leaves a key out, and a text keeps the strings that start with it
---@return table<string, any>
function core.gguf_metadata(path, filters) end

--- In no order. Empty if the folder cannot be read.
---@param path string
---@return string[] names
function core.list_folder(path) end

--- Whether the file can be read, and starts as a GGUF file does.
---@param path string
---@return boolean
function core.is_gguf(path) end

--- The same for a text, which may hold any value.
---@param text string
---@param keys? table
---@param spellings? table
---@return any
function core.parse_json(text, keys, spellings) end

--- The bytes of a file after any byte order mark. Restricted states lack it.
---@param name string
---@param path string
---@return string
function core.read_text(name, path) end

--- True also for a broken link. Restricted states lack it.
---@param path string
---@return boolean
function core.file_exists(path) end

--- A string, a number, or tables of them a few deep, as JSON. nil for any other value, and for what is not UTF-8.
---@param value any
---@return string?
function core.to_json(value) end

--- Profiles `fn`. The spans have the ids of their ranges. Returns nil and the error if it raises.
---@param fn function
---@return table?, any
function core.record(fn) end

--- As `tycho_range_begin`.
---@param name string
---@return string mark
function core.begin_range(name) end

---@param mark string
function core.end_range(mark) end

--- As `tycho_file_save`. Errors read as those of `save`. Restricted states lack it.
---@param path string
---@param text string
function core.save_text(path, text) end

--- The fields of a report.
---@param options? tycho.PoolOptions
---@return table
function core.census(options) end

--- The host's monotonic clock.
---@return number
function core.clock_ms() end

--- As `tycho_timer_start`.
---@param stream tycho.Stream
---@param head_start_ms number
---@return userdata timer
function core.start_timer(stream, head_start_ms) end

--- As `tycho_timer_stop`. It closes the timer.
---@param timer userdata
---@return number ms, boolean device_only, string? elsewhere
function core.stop_timer(timer) end

--- The libraries, the devices, and what looking for a GPU and for the default device gives.
---@return { name: string, version: string?, problem: string? }[]
---@return tycho.DeviceInfo[]
---@return { id: string?, problem: string? } gpu
---@return { id: string?, problem: string? } default
function core.survey() end

--- A pointer in any of its forms, as a number.
---@param name string
---@param ptr tycho.Pointer
---@return integer
function core.address(name, ptr) end

--- Bytes that belong to no scope. Blocks until earlier work on them has ended.
---@param nbytes integer
---@return tycho.DeviceArray
function core.malloc(nbytes) end

--- Queues a copy on `stream_ptr`. Without one, copies on `current_stream` and blocks.
---@param dst tycho.Pointer
---@param src tycho.Pointer
---@param nbytes integer
---@param kind tycho.MemcpyKind
---@param stream_ptr tycho.Pointer?
---@param current_stream tycho.Stream
function core.memcpy(dst, src, nbytes, kind, stream_ptr, current_stream) end

return core
