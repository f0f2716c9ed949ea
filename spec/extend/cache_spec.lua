-- The cache of compiled kernels on disk.
local ffi = require("ffi")
local kernels = require("spec.extend.kernels")
local lfs = require("lfs")
local shell = require("spec.support.shell")
local tycho = require("tycho")

if not kernels.can_compile then
  it("the cache of kernels", function()
    pending("needs a build with CUDA")
  end)
  return
end

ffi.cdef("int setenv(const char *, const char *, int); int unsetenv(const char *);")

local SOURCE = "__global__ void f(int *out) { int unused; *out = 7; }"

local function make(source, options)
  options = options or {}
  options.cache = options.cache ~= false
  return kernels.make(source, "void(int*)", options)
end

-- On the CPU nothing runs, and the specs rely on `cached`.
local function assert_writes(value, kernel)
  if kernel.device.kind == "cuda" then
    local out = tycho.zeros(1, "int32")
    kernel:launch({ grid = 1, block = 1 }, out)
    assert.equal(value, out:item())
  end
end

describe("the cache of kernels", function()
  local VARIABLES = { "TYCHO_CACHE_DIR", "TYCHO_CACHE_LIMIT", "XDG_CACHE_HOME", "HOME" }
  local folder, remove, saved

  local function set(name, value)
    assert.equal(0, value and ffi.C.setenv(name, value, 1) or ffi.C.unsetenv(name))
  end

  local function entries(root)
    local paths, place = {}, (root or folder .. "/cache") .. "/kernels/"
    for name in lfs.dir(place) do
      paths[#paths + 1] = name ~= "." and name ~= ".." and place .. name or nil
    end
    return paths
  end

  before_each(function()
    folder, remove = kernels.folder()
    saved = {}
    for _, name in ipairs(VARIABLES) do
      saved[name] = os.getenv(name)
    end
    set("TYCHO_CACHE_DIR", folder .. "/cache")
  end)

  after_each(function()
    for _, name in ipairs(VARIABLES) do
      set(name, saved[name])
    end
    remove()
  end)

  it("serves a kernel again, with its warnings and its parameters", function()
    local first, second = make(SOURCE), make(SOURCE)
    assert.same({ false, true }, { first.cached, second.cached })
    assert.matches("unused", second.log)
    assert_writes(7, second)
    local _, message = pcall(kernels.make, SOURCE, "void(float*)", { cache = true })
    assert.matches("takes a pointer to int32", message)
    assert.is_false(make(SOURCE, { cache = false }).cached)
  end)

  it("tells sources, names, flags and archs apart", function()
    local source = "__global__ void f(int *out) { *out = A; } __global__ void g(int *) {}"
    local variants = {
      { flags = "-DA=1" },
      { flags = "-DA=2" },
      { flags = { "-DA=1", "--use_fast_math" } },
      { flags = "-DA=1", name = "g" },
      { flags = "-DA=1", arch = "sm_86", device = "cpu" },
      { flags = "-DA=1", source = source .. " " },
    }
    for _, expected in ipairs({ false, true }) do
      for i, options in ipairs(variants) do
        assert.equal(expected, make(source, options).cached, i)
      end
    end
    assert_writes(2, make(source, variants[2]))
  end)

  it("notices a change in a header that another header includes", function()
    local source, options = '#include <outer.h>\n__global__ void f(int *out) { *out = VALUE; }', { include = folder }
    assert(lfs.mkdir(folder .. "/deep"))
    shell.write(folder .. "/outer.h", '#include "deep/middle.h"\r\n')
    shell.write(folder .. "/deep/middle.h", '#pragma once\n  #  include "inner.h"\n#include "../outer.h"\n')
    for value = 1, 2 do
      shell.write(folder .. "/deep/inner.h", "#define VALUE " .. value)
      assert.same({ false, true }, { make(source, options).cached, make(source, options).cached })
      assert_writes(value, make(source, options))
    end
  end)

  it("notices a change in a header that is named by its path", function()
    local source = ('/* #1 */ #include "%s/value.h"\n__global__ void f(int *out) { *out = VALUE; }'):format(folder)
    for value = 1, 2 do
      shell.write(folder .. "/value.h", "#define VALUE " .. value)
      assert.same({ false, true }, { make(source).cached, make(source).cached })
    end
  end)

  it("leaves out a kernel whose headers it cannot follow", function()
    shell.write(folder .. "/a.h", "")
    for _, case in ipairs({
      { '#define NAME "a.h"\n#include NAME\n' .. SOURCE, { include = { folder } } },
      { '#include "a.h"\n' .. SOURCE, { flags = "-I" .. folder } },
      { '#if __has_include("b.h")\n#endif\n' .. SOURCE, { include = folder } },
      { SOURCE, { flags = "--pre-include=" .. folder .. "/a.h" } },
    }) do
      assert.same({ false, false }, { make(unpack(case)).cached, make(unpack(case)).cached })
    end
  end)

  it("compiles again and mends an entry that is damaged", function()
    make(SOURCE .. "// other")
    local other = shell.read(entries()[1])
    os.remove(entries()[1])
    make(SOURCE)
    local path = entries()[1]
    local whole = shell.read(path)
    local function flipped(at)
      return whole:sub(1, at - 1) .. string.char(255 - whole:byte(at)) .. whole:sub(at + 1)
    end
    local damaged = { "", whole:sub(1, 100), whole:sub(1, -2), whole .. "x", ("\0"):rep(#whole), other }
    for _, at in ipairs({ 1, 14, 20, 40, 49, 56, 57, 81, 2000, #whole }) do
      damaged[#damaged + 1] = flipped(at)
    end
    for i, bytes in ipairs(damaged) do
      shell.write(path, bytes)
      assert.same({ false, true }, { make(SOURCE).cached, make(SOURCE).cached }, i)
    end
    assert_writes(7, make(SOURCE))
  end)

  it("stays under TYCHO_CACHE_LIMIT, by deleting the entry that was used longest ago", function()
    local function numbered(i)
      return make(SOURCE .. "// " .. i)
    end
    for i = 1, 3 do
      numbered(i)
    end
    local total = 0
    for _, path in ipairs(entries()) do
      total = total + math.ceil(lfs.attributes(path, "size") / 4096) * 4096
      assert(lfs.touch(path, 1000, 1000))
    end
    set("TYCHO_CACHE_LIMIT", ("%d"):format(total))
    assert.same({ true, true, false }, { numbered(1).cached, numbered(3).cached, numbered(4).cached })
    assert.equal(3, #entries())
    assert.same({ true, true, true }, { numbered(1).cached, numbered(3).cached, numbered(4).cached })
    set("TYCHO_CACHE_LIMIT", "0")
    assert.same({ false, false }, { numbered(2).cached, numbered(2).cached })
  end)

  it("works without a folder that it can write to", function()
    shell.write(folder .. "/cache", "a file in the way")
    assert.same({ false, false }, { make(SOURCE).cached, make(SOURCE).cached })
    assert_writes(7, make(SOURCE))
  end)

  it("lies in TYCHO_CACHE_DIR, else under XDG_CACHE_HOME, else under HOME", function()
    set("TYCHO_CACHE_DIR", "")
    set("XDG_CACHE_HOME", folder .. "/xdg")
    set("HOME", folder)
    make(SOURCE)
    set("XDG_CACHE_HOME", nil)
    make(SOURCE)
    assert.same({ 1, 1 }, { #entries(folder .. "/xdg/tycho"), #entries(folder .. "/.cache/tycho") })
    assert.equal("rwx------", lfs.attributes(folder .. "/xdg/tycho", "permissions"))
    set("HOME", nil)
    assert.is_false(make(SOURCE).cached)
  end)

  it("survives processes that write the same entries at once", function()
    shell.write(
      folder .. "/writer.lua",
      [[
        for i = 1, 5 do
          local source = ("__global__ void f(int *out) { *out = %d; }"):format(i)
          require("tycho").Kernel({ source = source, name = "f", signature = "void(int*)", device = "cpu" })
        end
        io.write("done")
      ]]
    )
    local writers = {}
    for i = 1, 6 do
      writers[i] = assert(io.popen(("luajit '%s/writer.lua' 2>&1"):format(folder)))
    end
    for _, writer in ipairs(writers) do
      assert.equal("done", writer:read("*a"))
      writer:close()
    end
    assert.equal(5, #entries())
    for i = 1, 5 do
      assert.is_true(make(("__global__ void f(int *out) { *out = %d; }"):format(i), { device = "cpu" }).cached)
    end
  end)
end)
