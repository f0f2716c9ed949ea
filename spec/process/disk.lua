-- A disk that fills up, by the limit on the size of this process's files.
local ffi = require("ffi")

ffi.cdef([[
  int spec_getrlimit(int, uint64_t *) __asm__("getrlimit");
  int spec_setrlimit(int, const uint64_t *) __asm__("setrlimit");
  intptr_t spec_set_handler(int, intptr_t) __asm__("signal");
]])

local C = ffi.C
local RLIMIT_FSIZE, SIGXFSZ, SIG_IGN = 1, 25, 1

local disk = {}

--- `pcall(fn, ...)` while no file can grow past `bytes`. That goes for a stdout that is a file too.
function disk.full_after(bytes, fn, ...)
  local usual = ffi.new("uint64_t[2]")
  assert(C.spec_getrlimit(RLIMIT_FSIZE, usual) == 0)
  local handler = C.spec_set_handler(SIGXFSZ, SIG_IGN)
  assert(C.spec_setrlimit(RLIMIT_FSIZE, ffi.new("uint64_t[2]", bytes, usual[1])) == 0)
  local ok, result = pcall(fn, ...)
  assert(C.spec_setrlimit(RLIMIT_FSIZE, usual) == 0)
  C.spec_set_handler(SIGXFSZ, handler)
  return ok, result
end

return disk
