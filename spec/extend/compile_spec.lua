-- What `tycho.Kernel` does with no GPU as well: compiling, and checking signatures and arguments.
local expect = require("spec.support.expect")
local kernels = require("spec.extend.kernels")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local make = kernels.make

if not kernels.can_compile then
  it("a build without CUDA refuses to compile a kernel", function()
    expect.refused("unsupported", "no compiler for kernels", make, "__global__ void f() {}", "void()")
  end)
  it("compiling kernels", function()
    pending("needs a build with CUDA")
  end)
  return
end

describe("tycho.Kernel", function()
  it("compiles plain, C, namespaced and templated kernels", function()
    local source = [[
      __global__ void f(int *) {}
      extern "C" __global__ void plain(float *) {}
      namespace my { template <class T, int N> __global__ void tiled(T *, char) {} }
    ]]
    assert.equal("f", make(source, "void(int*)").name)
    assert.equal(tycho.device(), make(source, "__global__ void plain(float *)", { name = "plain" }).device)
    assert.equal("", make(source, "void(double*, char)", { name = "my::tiled<double, 3>" }).log)
  end)

  it("knows the types of its signature, and the C library's usual names, without an #include", function()
    local source = [[
      __global__ void f(half *a, __nv_bfloat16 *b, __nv_fp8_e4m3 *c, int64_t n, uint8_t m) {
        a[n] = __float2half(m ? INFINITY : NAN) + half(float(b[0]) + float(c[0]));
      }
    ]]
    assert.equal("", make(source, "void(half*, nv_bfloat16*, __nv_fp8_e4m3*, int64_t, uint8_t)").log)
  end)

  it("knows the narrow floats that only its source uses", function()
    for _, value in ipairs({ "__float2half(*x)", "*(half *)x", "nv_bfloat16(1)", "__nv_fp8_e5m2(*x)" }) do
      assert.equal("f", make(("__global__ void f(float *x) { *x = float(%s); }"):format(value), "void(float*)").name)
    end
    local first = "#define CUDA_NO_HALF\n#include <cuda_fp16.h>\nint half(); __global__ void f(__half *) {}"
    assert.equal("f", make(first:gsub("int half", "__device__ %0"), "void(half*)").name)
  end)

  it("has the C library's limits and constants", function()
    local source = [[
      #include <float.h>
      #include <limits.h>
      #include <math.h>
      #include <stdint.h>
      static_assert(INT32_MAX == 2147483647 && INT_MIN < 0 && FLT_MAX == 3.40282347e38f && 1 + FLT_EPSILON > 1, "");
      static_assert(M_PI == %.17g && M_E == %.17g && M_LN2 == %.17g && M_SQRT1_2 == %.17g, "");
      __global__ void f(ssize_t, ptrdiff_t, intptr_t) {}
    ]]
    source = source:format(math.pi, math.exp(1), math.log(2), math.sqrt(0.5))
    assert.equal("", make(source, "void(ssize_t, ptrdiff_t, intptr_t)").log)
  end)

  it("leaves the user's macros any ordinary name", function()
    local flags = {}
    for name in ("N code codes dtype number report describe aligned"):gmatch("%a+") do
      flags[#flags + 1] = ("-D%s=128"):format(name)
    end
    assert.equal("", make("__global__ void f(int *x) { *x = N; }", "void(int*)", { flags = flags }).log)
  end)

  it("finds the toolkit's headers with no options", function()
    local source = [[
      #include <cooperative_groups.h>
      #include <cuda/std/cstdint>
      #include <cuda_bf16.h>
      #include <cuda_fp16.h>
      #include <cuda_runtime.h>
      #include <math.h>
      #include <stdint.h>
      #include <stdio.h>
      __global__ void f(float *x) { printf("%f", __half2float(*x) + __bfloat162float(*x)); }
    ]]
    assert.equal("", make(source, "void(float*)").log)
  end)

  it("leaves the name `half` free where the signature does not use it", function()
    assert.equal("half", make("__global__ void half(float *x) { *x /= 2; }", "void(float*)", { name = "half" }).name)
  end)

  it("lists the folders that it searched for a missing header", function()
    local message = expect.refused("argument", 'source(1): catastrophic error', make, "#include <none.h>", "void()")
    assert.matches("nor /.*include nor /.*include:\n.*none%.h", message)
  end)

  it("gives the user's line numbers, however the file was saved", function()
    local lines = { "// caf\195\169", "__global__ void f(half *x) {", "  *x = missing;", "}" }
    local from_windows = "\239\187\191" .. table.concat(lines, "\r\n") .. "\r\n"
    for _, source in ipairs({ table.concat(lines, "\n"), from_windows }) do
      local message = expect.refused("argument", 'source(3): error: identifier "missing"', make, source, "void(half*)")
      assert.not_matches("source%(1%)", message)
      assert.equal("", make(source:gsub("missing", "1"), "void(half*)").log)
    end
    expect.refused("argument", "UTF-16", make, "\255\254/\0/\0", "void()")
  end)

  it("refuses a source that NVRTC reads only a part of", function()
    for _, source in ipairs({ "\255", "\255\254__global__ void f() {}", "__global__ void f() {}\n\255" }) do
      expect.refused("argument", "0xFF; save it as UTF-8", make, source, "void()")
    end
  end)

  it("names a header's byte order mark", function()
    local folder, remove = kernels.folder()
    finally(remove)
    shell.write(folder .. "/a.h", "\239\187\191#pragma once\n")
    local message = expect.refused("argument", "order mark", make, "#include <a.h>", "void()", { include = folder })
    assert.matches("/a.h(1)", message, 1, true)
  end)

  it("puts the first error before any number of warnings, and keeps warnings in `log`", function()
    local unused = "__global__ void f() {\n" .. ("{ int unused; }\n"):rep(50)
    expect.refused("argument", "does not compile:\nsource(52): error", make, unused .. "oops; }", "void()")
    assert.matches('source%(51%): warning.*"unused"', make(unused .. "}", "void()").log)
  end)

  it("reports a syntax error without the errors that follow from it", function()
    local message = expect.refused("argument", "source(1): error", make, "__global__ vod f() {}", "void()")
    assert.not_matches("tycho::", message)
    expect.refused("argument", "bogus", make, '__global__ void f() { asm("bogus;"); }', "void()")
  end)

  it("says when the name is no kernel", function()
    local source = "__device__ void helper() {} __global__ void twice(int) {} __global__ void twice(float) {}"
    for _, name in ipairs({ "absent", "helper", "twice", "", "f)" }) do
      local message = ("no __global__ function named '%s'"):format(name)
      expect.refused("argument", message, make, source, "void()", { name = name })
    end
  end)

  it("passes flags and the arch on", function()
    local source = "static_assert(TILE == 32 && __CUDA_ARCH__ == ARCH, \"\"); __global__ void f() {}"
    local function on_cpu(options)
      options.device = "cpu"
      return make(source, "void()", options)
    end
    assert.equal("", on_cpu({ flags = { "-DTILE=32", "-DARCH=900" } }).log)
    assert.equal("", on_cpu({ flags = { "-DTILE=32", "-DARCH=800" }, arch = "sm_80" }).log)
    expect.refused("argument", "--bogus", on_cpu, { flags = "--bogus" })
    expect.refused("argument", "refuses the arch", on_cpu, { arch = "h100" })
    expect.refused("argument", "no machine code", make, "__global__ void f() {}", "void()", { flags = "-dlto" })
    expect.refused("argument", "a flag must be a string, got 3", on_cpu, { flags = { 3 } })
    expect.refused("argument", "flags must be a string or a list", on_cpu, { flags = { TILE = "32" } })
  end)

  it("compiles to PTX for the driver, as for a GPU that is newer than the toolkit", function()
    local kernel = make("__global__ void f(int *out) { *out = __CUDA_ARCH__; }", "void(int*)", { arch = "compute_80" })
    require("tycho.busted").needs_gpu()
    local out = tycho.zeros(1, "int32")
    kernel:launch({ grid = 1, block = 1 }, out)
    assert.equal(800, out:item())
  end)

  it("refuses a signature that differs from the kernel", function()
    local source = "struct Pair { int a, b; }; __global__ void f(const float *x, int n, Pair p) {}"
    for signature, message in pairs({
      ["void(float*, int)"] = "the signature has 2 parameters, but the kernel has 3",
      ["void(float*, int64_t n, int64_t)"] = "has parameter 2 (int64_t n), but there the kernel takes int32",
      ["void(float*, float n, int64_t)"] = "has parameter 2 (float n), but there the kernel takes int32",
      ["void(float*, int* n, int64_t)"] = "has parameter 2 (int* n), but there the kernel takes int32",
      ["void(double* x, int, int64_t)"] = "(double* x), but there the kernel takes a pointer to float32",
      ["void(int64_t x, int, int64_t)"] = "(int64_t x), but there the kernel takes a pointer to float32",
      ["void(float*, int, int p)"] = "(int p), but there the kernel takes a type of 8 bytes",
      ["void(float*, int, double p)"] = "(double p), but there the kernel takes a type of 8 bytes",
      ["int(float*, int, int64_t)"] = "must return void",
      ["void(float*, int, stream)"] = "a kernel has no stream parameter",
    }) do
      expect.refused("argument", message, make, source, signature)
    end
    assert.equal("f", make(source, "void(void*, int32_t, uint64_t)").name)
    expect.refused("argument", "the kernel's is not const", make, "__global__ void f(int *) {}", "void(const int*)")
  end)

  it("sees the type of every scalar and pointer", function()
    local types = "double,float,half,__nv_bfloat16,__nv_fp8_e4m3,__nv_fp8_e5m2,char,signed char,short,int,long,"
      .. "long long,unsigned char,unsigned short,unsigned,unsigned long,size_t,bool,"
    local list = types .. types:gsub("([^,]+),", "const volatile %1 *__restrict__,") .. "void *"
    assert.equal("f", make(("__global__ void f(%s) {}"):format(list), ("void(%s)"):format(list)).name)
  end)
end)

describe("kernel:launch", function()
  local SOURCE = "__global__ void f(float *out, float scale, int count, long long big) {}"
  local SIGNATURE = "void(float* out, float scale, int count, long long big)"
  local ONE = { grid = 1, block = 1 }

  it("refuses wrong arguments before the launch", function()
    local kernel, x, freed = make(SOURCE, SIGNATURE), tycho.zeros({ 2, 2 }), tycho.zeros(4)
    freed:free()
    local function refused(message, ...)
      expect.refused("argument", message, kernel.launch, kernel, ONE, ...)
    end
    refused("takes 4 arguments, got 3", x, 2, 3)
    refused("takes 4 arguments, got 5", x, 2, 3, 4, 5)
    refused("parameter 3 (int count): int32 cannot hold 1.5", x, 2, 1.5, 4)
    refused("int32 cannot hold 2147483648", x, 2, 2 ^ 31, 4)
    refused("takes float32 elements, got float16", x:cast("float16"), 2, 3, 4)
    refused("argument 1 is a freed DeviceArray", freed, 2, 3, 4)
    refused("takes a row-major array", x:transpose(), 2, 3, 4)
    refused("read-only", x:view(), 2, 3, 4)
    refused("got a bare pointer", require("ffi").new("float[4]"), 2, 3, 4)
    refused("got a string", "text", 2, 3, 4)
  end)

  it("refuses an array that is misaligned for the kernel's vectors", function()
    local kernel = make("struct Far; __global__ void f(float4 *, Far *) {}", "void(float* x, void*)")
    local x = tycho.zeros(8):slice(0, 1)
    expect.refused("argument", "(float* x) needs an address that is a multiple of 16", kernel.launch, kernel, ONE, x, x)
  end)

  it("refuses a wrong grid or block", function()
    local kernel = make("__global__ void f() {}", "void()")
    for message, config in pairs({
      ["grid is missing"] = { block = 1 },
      ["block is missing"] = { grid = 1 },
      ["grid must be an integer, got 1.5"] = { grid = 1.5, block = 1 },
      ["grid must have 1 to 3 sizes, got 4"] = { grid = { 1, 1, 1, 1 }, block = 1 },
      ["block must have 1 to 3 sizes, got 0"] = { grid = 1, block = {} },
      ["grid's size along x must be from 0 to 2147483647, got -1"] = { grid = -1, block = 1 },
      ["grid's size along x must be from 0 to 2147483647, got 4294967297"] = { grid = 2 ^ 32 + 1, block = 1 },
      ["grid's size along y must be from 0 to 65535"] = { grid = { 1, 65536 }, block = 1 },
      ["block's size along x must be from 1 to 1024, got 0"] = { grid = 1, block = 0 },
      ["block's size along z must be from 1 to 64"] = { grid = 1, block = { 1, 1, 65 } },
      ["at most 1024 threads, got 2048"] = { grid = 1, block = { 64, 32 } },
      ["shared must be 0 or more"] = { grid = 1, block = 1, shared = -1 },
      ["unknown option 'threads'"] = { grid = 1, threads = 1 },
    }) do
      expect.refused("argument", message, kernel.launch, kernel, config)
    end
    expect.refused("argument", "a table with grid and block", kernel.launch, kernel)
    expect.refused("argument", "call a method with a colon", kernel.launch, ONE)
    kernel:free()
    expect.refused("argument", "the kernel is a freed Kernel", kernel.launch, kernel, ONE)
    assert.is_nil(kernel.name)
  end)

  it("is unsupported on the CPU", function()
    local kernel, x = make(SOURCE, SIGNATURE, { device = "cpu" }), tycho.zeros(1, { device = "cpu" })
    expect.refused("unsupported", "runs only on a GPU", kernel.launch, kernel, ONE, x, 2, 3, 4)
  end)
end)
