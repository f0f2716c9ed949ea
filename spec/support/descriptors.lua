-- Asking the system about a file descriptor.
local ffi = require("ffi")

ffi.cdef([[
  struct spec_pollfd { int fd; short events, revents; };
  int spec_poll(struct spec_pollfd *, unsigned long, int) __asm__("poll");
]])

local POLLIN, POLLNVAL = 1, 32

local function poll(fd, ms)
  local entry = ffi.new("struct spec_pollfd", fd, POLLIN)
  assert(ffi.C.spec_poll(entry, 1, ms) >= 0)
  return entry.revents
end

return {
  --- Whether it is readable now, or becomes so within `ms`.
  readable = function(fd, ms)
    return poll(fd, ms or 0) == POLLIN
  end,
  is_open = function(fd)
    return poll(fd, 0) ~= POLLNVAL
  end,
}
