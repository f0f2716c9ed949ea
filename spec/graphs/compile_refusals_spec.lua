-- What tycho.compile refuses, and how it says so.
local refused = require("spec.support.expect").refused
local shell = require("spec.support.shell")
local tycho = require("tycho")

local function affine(x, scale)
  return x * (scale or 2) + 1
end

describe("compile refuses", function()
  it("what cannot be recorded, with the line and the remedy", function()
    local x = tycho.ones(1)
    local line = debug.getinfo(1, "l").currentline + 2
    local f = tycho.compile(function(a)
      return a:sum():item() > 0 and a or -a
    end)
    for _ = 1, 2 do
      local message = refused("unsupported", "do that outside the function", f, x)
      assert.matches("compile_refusals_spec.lua:" .. line .. ":", message)
    end
    for text, fn in pairs({
      ["cannot be captured"] = tycho.nonzero,
      ["no fixed address"] = function(a) return a.ptr + 0 end,
      ["cannot grow"] = function(a) return (-a):resize(2) + 0 end,
    }) do
      refused("unsupported", text, tycho.compile(fn), x)
    end
    local memset = tycho.foreign({ name = "memset", signature = "void(void*, int, size_t)" })
    refused("unsupported", "do that outside the function", tycho.compile(function()
      memset:enqueue(tycho.HostArray(1), 0, 4)
    end))
    refused("argument", "does not yield", coroutine.wrap(function()
      return (tycho.compile(coroutine.yield)())
    end))
    assert.equal(3, tycho.compile(affine)(x):item())
  end)

  it("arguments that it cannot compare, and changes to their tables", function()
    local loop = {}
    loop[1] = loop
    refused("unsupported", "contains itself", tycho.compile(type), loop)
    refused("unsupported", "FFI value", tycho.compile(type), require("ffi").new("int[1]"))
    refused("unsupported", "return the new values", tycho.compile(function(state)
      state.x = state.x + 1
    end), { x = tycho.ones(1) })
  end)

  it("a function that catches a refusal, since it would take another branch by itself", function()
    local function sign(x)
      local ok, value = pcall(x.item, x)
      return x * (ok and value < 0 and -1 or 1)
    end
    refused("unsupported", "went on after an error", tycho.compile(sign), tycho.full(1, -2))
    assert.equal(3, tycho.compile(affine)(tycho.ones(1)):item())
  end)

  it("what is no function, and what has been freed", function()
    refused("argument", "fn must be a function", tycho.compile, 1)
    local f, x = tycho.compile(affine), tycho.ones(1)
    f(x)
    x:free()
    refused("argument", "an argument is a freed DeviceArray", f, x)
    f:free()
    f:free()
    refused("argument", "the function is a freed CompiledFunction", f)
    refused("argument", "a result is a freed DeviceArray", tycho.compile(function()
      return x
    end))
  end)

  it("every use of an array that is left over from a failed recording", function()
    local left, host
    pcall(tycho.compile(function(x)
      left, host = x + 1, tycho.HostArray(1)
      error("stop")
    end), tycho.ones(1))
    local whole, folder = tycho.ones(1), shell.new_folder()
    local path = folder .. "/left.npy"
    finally(function()
      shell.remove_folder(folder)
    end)
    for _, use in ipairs({
      tycho.neg, left.item, left.bytes, left.to_dlpack, tycho.compile(tycho.neg), tycho.compile(tycho.clone),
      function(x) return tycho.capture(tycho.neg, x) end,
      function(x) return x:copy_from("\0\0\0\0") and nil end,
      function(x) return whole:copy_from(x) and nil end,
      function(x) return x:to("cpu") and nil end,
      function(x) return tycho.save(path, x) and nil end,
      function(x) return tycho.compare(x, x) and nil end,
      function(x) return tycho.current_stream():touch({ reads = { x } }) and nil end,
    }) do
      refused("argument", "left over from recording", use, left)
      refused("argument", "left over from recording", use, host)
    end
  end)
end)
