-- Files with many tensors, long headers and many shards.
local ffi = require("ffi")
local gguf = require("gguf.writer")
local scratch = require("limits.scratch")
local tycho = require("tycho")

---@type bench.Growth[]
local cases = {}

---@param title string
---@param usual integer
---@param write fun(size: integer): string gives the path
local function loading(title, usual, write)
  local function prepare(size)
    local path = write(size)
    return function()
      tycho.load(path)
    end
  end
  cases[#cases + 1] = { title = title, usual = usual, prepare = prepare }
end

---@param count integer
---@return table<string, tycho.Array>
local function tensors(count)
  local x, named = tycho.zeros(4), {}
  for i = 1, count do
    named[("model.layers.%d.weight"):format(i)] = x
  end
  return named
end

---@param name string
---@param header string
---@param data string
---@return string path
local function safetensors(name, header, data)
  return scratch.write(name, ffi.string(ffi.new("uint64_t[1]", #header), 8), header, data)
end

for _, format in ipairs({ "safetensors", "npz" }) do
  local function prepare_save(count)
    local named = tensors(count)
    return function()
      tycho.save(scratch.path("x." .. format), named)
    end
  end
  cases[#cases + 1] = { title = format .. ": saving tensors", usual = 1000, prepare = prepare_save }
  loading(format .. ": loading tensors", 1000, function(count)
    prepare_save(count)()
    return scratch.path("x." .. format)
  end)
end

loading("safetensors: keys of metadata", 10000, function(count)
  return safetensors("x.safetensors", ('{"__metadata__":{%s}}'):format(scratch.list(count, function(i)
    return ('"key %d":"value"'):format(i)
  end)), "")
end)

loading("safetensors: bytes of one string", 1000000, function(length)
  return safetensors("x.safetensors", ('{"__metadata__":{"notes":"%s"}}'):format(("x"):rep(length)), "")
end)

loading("gguf: quantised tensors", 1000, function(count)
  local list = {}
  for i = 1, count do
    list[i] = { name = ("blk.%d.weight"):format(i), type = "Q4_0", shape = { 2, 32 }, data = "\1" }
  end
  return gguf.write(scratch.path("x.gguf"), {}, list)
end)

loading("gguf: keys of metadata", 5000, function(count)
  local metadata = {}
  for i = 1, count do
    metadata["key " .. i] = i % 2 == 0 and "value" or { "a", "list" }
  end
  return gguf.write(scratch.path("x.gguf"), metadata, {})
end)

loading("npy: bytes of the header", 100000, function(length)
  local header = ("{'descr': '|u1',%s'fortran_order': False, 'shape': (1,)}"):format((" "):rep(length))
  return scratch.write("x.npy", "\147NUMPY\2\0", ffi.string(ffi.new("uint32_t[1]", #header), 4), header, "\0")
end)

loading("index: shards of 10 tensors", 100, function(count)
  return scratch.write("x.index.json", ('{"weight_map":{%s}}'):format(scratch.list(count, function(shard)
    safetensors(shard .. ".safetensors", ("{%s}"):format(scratch.list(10, function(i)
      return ('"%d.%d":{"dtype":"U8","shape":[1],"data_offsets":[%d,%d]}'):format(shard, i, i - 1, i)
    end)), ("\0"):rep(10))
    return scratch.list(10, function(i)
      return ('"%d.%d":"%d.safetensors"'):format(shard, i, shard)
    end)
  end)))
end)

return cases
