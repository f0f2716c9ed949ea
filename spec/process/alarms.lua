-- For a child process: signals without end, each of which makes a system call that blocks fail with EINTR.
local ffi = require("ffi")

ffi.cdef([[
  int getpid(void);
  void *signal(int, void *);
  int siginterrupt(int, int);
  unsigned ualarm(unsigned, unsigned);
  int pause(void);
]])

local C = ffi.C
local SIGALRM, EINTR, PERIOD_MICROSECONDS = 14, 4, 300

local alarms = {}

function alarms.start()
  C.signal(SIGALRM, ffi.cast("void *", C.getpid)) -- a handler that does nothing
  C.siginterrupt(SIGALRM, 1)
  C.ualarm(PERIOD_MICROSECONDS, PERIOD_MICROSECONDS)
  assert(C.pause() == -1 and ffi.errno() == EINTR)
end

return alarms
