-- `tycho.wrapper()`: memory and copies by bare address, for code ported from Polygraphy. Unchecked.
local checks = require("tycho.checks")
local core = require("tycho.core")

local rawequal = rawequal

local wrapper = {}

---@enum tycho.MemcpyKind
wrapper.MemcpyKind = { HostToHost = 0, HostToDevice = 1, DeviceToHost = 2, DeviceToDevice = 3, Default = 4 }

---@class tycho.Wrapper
local Wrapper = {}

-- The memory behind each pointer from `malloc`. The C module holds it, so it survives reloading this file.
core.allocations = core.allocations or {}
local allocations = core.allocations --[[@as table<number, tycho.DeviceArray>]]

local instance = newproxy(true)
local metatable = getmetatable(instance)
metatable.__index = Wrapper
metatable.__metatable = "Wrapper"

---@param name string
---@param self any
local function check_self(name, self)
  if not rawequal(self, instance) then
    core.expected(name, "self", "the wrapper", self)
  end
end

--- Memory on the current device, from its pool, until `free`.
---@param nbytes integer
---@return integer ptr 0 for 0 bytes
function Wrapper:malloc(nbytes, ...)
  check_self("malloc", self)
  checks.no_more("malloc", 1, ...)
  local array = core.malloc(nbytes)
  if array.ptr == 0 then
    array:free()
  else
    allocations[array.ptr] = array
  end
  return array.ptr
end

--- Blocks until the device is idle, since Tycho cannot know which work uses the memory.
---@param ptr tycho.Pointer
function Wrapper:free(ptr, ...)
  check_self("free", self)
  checks.no_more("free", 1, ...)
  core.check_uncaptured("free", "waiting")
  local address = core.address("free", ptr)
  local array = allocations[address]
  if array then
    array.device:synchronize()
    allocations[address] = nil
    array:free()
  elseif address ~= 0 then
    core.expected("free", "ptr", "a pointer from `malloc` that is not yet freed", address)
  end
end

--- Blocks without `stream_ptr`. With it, both buffers must stay valid until the stream has done the copy.
---@param dst tycho.Pointer
---@param src tycho.Pointer
---@param nbytes integer
---@param kind tycho.MemcpyKind
---@param stream_ptr? tycho.Pointer
function Wrapper:memcpy(dst, src, nbytes, kind, stream_ptr, ...)
  check_self("memcpy", self)
  checks.no_more("memcpy", 5, ...)
  core.memcpy(dst, src, nbytes, kind, stream_ptr, core.api.current_stream())
end

---@return tycho.Wrapper
function wrapper.get(...)
  checks.no_more("wrapper", 0, ...)
  return instance --[[@as tycho.Wrapper]]
end

return wrapper
