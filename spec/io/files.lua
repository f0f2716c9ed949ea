-- What the specs of `load` and `save` share: the fixtures, a scratch folder, and files that are built by hand.
local assert = require("luassert")
local ffi = require("ffi")
local lfs = require("lfs")
local refusal = require("spec.support.expect").refused
local tycho = require("tycho")

local files = {}

files.NUMPY_DTYPES = {
  "float64", "float32", "float16", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "bool",
}
files.DTYPES = { "bfloat16", "float8_e4m3", "float8_e5m2", unpack(files.NUMPY_DTYPES) }

--- The values that fixtures/write.py stores for a dtype.
function files.sample(dtype)
  if dtype == "bool" then
    return { { false, true, true }, { true, false, true } }
  elseif dtype:find("float") then
    return { { -1.5, 0, 0.25 }, { 1, 2, 12 } }
  elseif dtype:find("^int") then
    return { { -128, -1, 0 }, { 1, 2, 127 } }
  end
  return { { 0, 1, 2 }, { 3, 0, 255 } }
end

function files.fixture(name)
  return "spec/io/fixtures/" .. name
end

function files.read(path)
  local file = assert(io.open(path, "rb"))
  local bytes = file:read("*a")
  file:close()
  return bytes
end

function files.list(folder)
  local names = {}
  for name in lfs.dir(folder) do
    if name ~= "." and name ~= ".." then
      names[#names + 1] = name
    end
  end
  table.sort(names)
  return names
end

local function remove(path)
  if lfs.symlinkattributes(path, "mode") == "directory" then
    for _, name in ipairs(files.list(path)) do
      remove(path .. "/" .. name)
    end
  end
  assert(os.remove(path))
end

local folder

--- A path in a folder that lasts until `clean_up`.
function files.scratch(name)
  if not folder then
    folder = os.tmpname()
    assert(os.remove(folder))
    assert(lfs.mkdir(folder))
  end
  return folder .. "/" .. name
end

function files.clean_up()
  if folder then
    remove(folder)
  end
  folder = nil
end

--- Writes a scratch file and returns its path.
function files.write(name, ...)
  local file = assert(io.open(files.scratch(name), "wb"))
  assert(file:write(...))
  assert(file:close())
  return files.scratch(name)
end

function files.little_endian(value, size)
  return ffi.string(ffi.new("uint64_t[1]", value), size)
end

function files.safetensors(header, ...)
  return files.write("made.safetensors", files.little_endian(#header, 8), header, ...)
end

function files.npy(header, ...)
  return files.write("made.npy", "\147NUMPY\1\0", files.little_endian(#header, 2), header, ...)
end

--- One entry of a safetensors header.
function files.tensor(name, code, shape, first, last)
  return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'):format(name, code, shape, first, last)
end

--- The bytes of a C array whose element at position `i` is `value(i)`.
function files.elements(ctype, count, value)
  local buffer = ffi.new(ctype .. "[?]", count)
  for i = 0, count - 1 do
    buffer[i] = value(i)
  end
  return ffi.string(buffer, ffi.sizeof(buffer))
end

-- Only those of the specs' own files count, because a GPU's driver opens others as it pleases.
local function open_descriptors()
  local count = 0
  for _, number in ipairs(files.list("/proc/self/fd")) do
    local target = lfs.symlinkattributes("/proc/self/fd/" .. number, "target") or ""
    if target:find(files.fixture(""), 1, true) or folder and target:find(folder, 1, true) then
      count = count + 1
    end
  end
  return count
end

local function usage()
  local own, pinned = tycho.memory.stats(), tycho.memory.stats({ pinned = true })
  return { own.live_objects, own.in_use, pinned.in_use, open_descriptors() }
end

--- The call fails with that kind and cause, and holds nothing afterwards, even before a collection.
function files.fails(kind, cause, fn, ...)
  jit.flush() -- a trace can hold garbage, and let go of it at any time
  collectgarbage()
  collectgarbage()
  local before = usage()
  local message = refusal(kind, cause, fn, ...)
  assert.same(before, usage())
  return message
end

--- Loading gives an `io` error that names the file and the cause.
function files.refused(path, cause)
  assert.matches(path .. ": ", files.fails("io", cause, tycho.load, path), 1, true)
end

--- Calls `fn` with the device's own or pinned pool capped at `bytes` more than it has in use.
function files.capped(pinned, bytes, fn)
  local pool = { pinned = pinned }
  collectgarbage()
  tycho.memory.trim(pool)
  tycho.memory.set_limit(tycho.memory.stats(pool).in_use + bytes, pool)
  local ok, problem = pcall(fn)
  tycho.memory.set_limit(nil, pool)
  if not ok then
    error(problem, 0)
  end
end

return files
