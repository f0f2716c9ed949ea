-- Asking the system about a file descriptor.
local ffi = require("ffi")

ffi.cdef([[
  struct spec_pollfd { int fd; short events, revents; };
  int spec_poll(struct spec_pollfd *, unsigned long, int) __asm__("poll");
  int spec_epoll_create(int) __asm__("epoll_create1");
  int spec_epoll_ctl(int, int, int, uint32_t *) __asm__("epoll_ctl");
  int spec_epoll_wait(int, uint32_t *, int, int) __asm__("epoll_wait");
  int spec_close(int) __asm__("close");
]])

local POLLIN, POLLNVAL, EPOLL_CTL_ADD, EPOLLET = 1, 32, 1, 2 ^ 31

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
  --- Returns a function that waits up to `ms` for it to become readable anew, and one that ends the watch.
  watch_edges = function(fd)
    local epoll, event = ffi.C.spec_epoll_create(0), ffi.new("uint32_t[4]", { POLLIN + EPOLLET, 0 })
    assert(ffi.C.spec_epoll_ctl(epoll, EPOLL_CTL_ADD, fd, event) == 0)
    return function(ms)
      return ffi.C.spec_epoll_wait(epoll, event, 1, ms) == 1
    end, function()
      ffi.C.spec_close(epoll)
    end
  end,
  is_open = function(fd)
    return poll(fd, 0) ~= POLLNVAL
  end,
}
