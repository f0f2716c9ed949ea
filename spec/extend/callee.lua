-- The functions of callee.c.
local tycho = require("tycho")

local callee = { library = os.getenv("TYCHO_BUILD_DIR") .. "/spec/extend/libcallee.so" }

function callee.declare(name, signature, destructor)
  return tycho.foreign({ library = callee.library, name = name, signature = signature, destructor = destructor })
end

for name, signature in pairs({
  call_count = "int(void)",
  is_null = "bool(const void*)",
  scale_add = "void(float* out, const float* x, int64_t n, float scale)",
  copy_floats = "int(float* out, const float* x, int64_t n, stream)",
  copy_product = "int(void* out, double value, stream)",
  copy_through_scratch = "uintptr_t(float* out, const float* x, int64_t n, stream)",
  copy_after_looking = "int(float* out, const float* x, int64_t n, stream)",
  counter_append = "void(void* counter, double digit)",
  counter_total = "double(const void* counter)",
  take_ended = "const char*()",
}) do
  callee[name] = callee.declare(name, signature)
end
callee.counter_create = callee.declare("counter_create", "void*(int id)", "counter_destroy")
callee.counter_create_child = callee.declare("counter_create_child", "void*(const void* parent)", "counter_destroy")

--- The counters that were destroyed since the last call, as "id=total;" for each.
function callee.ended()
  jit.flush()
  collectgarbage()
  collectgarbage()
  tycho.device():synchronize()
  return callee.take_ended()
end

return callee
