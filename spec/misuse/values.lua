-- What the sweep puts in the place of a valid argument. Each value is an object of the world, under its label.
local ffi = require("ffi")
local tycho = require("tycho")
local world = require("spec.misuse.world")

--- A list of `{ label, get(w), is_address, is_cdata, is_large }`. An address is what an unchecked call would take
--- for one, or for the device of one.
local values = {}

local function constant(label, value)
  local kind = type(value)
  values[#values + 1] = {
    label = label,
    get = function()
      return value
    end,
    is_address = kind == "number" and value >= 0 and value <= 2 ^ 53 and value % 1 == 0 or kind == "cdata"
      or value == "cpu",
    is_cdata = kind == "cdata",
    is_large = kind == "number" and value > 1000 and value <= 2 ^ 53,
  }
end

local function existing(name, is_cdata)
  values[#values + 1] = {
    label = name,
    get = function(w)
      return w[name]
    end,
    is_address = is_cdata,
    is_cdata = is_cdata,
  }
end

local function made(label, make, is_cdata)
  world.define(label, make)
  existing(label, is_cdata)
end

for source in ([[
  nil true false 0 1 3 -1 -0.0 1.5 0/0 1/0 -1/0 5e-324 1e308 -1e308 255 65536 2^31-1 2^31 -2^31 -2^31-1 2^32 2^32+1 2^53
  -2^53 2^53+2 2^63 -2^63 2^64 1LL -1LL 0x7FFFFFFFFFFFFFFFLL 0x8000000000000000LL 0xFFFFFFFFFFFFFFFFULL 1i
  "" "12" "%s%n%" "a\0b" "\255\254" ("long"):rep(2000) "int8" "float64" "bool" "float8_e5m2" "cpu" "cuda:4294967296"
  io.stdout newproxy() newproxy(true) coroutine.create(print) function()end
  {} {0} {-1} {0/0} {2^53} {2^31,2^31} {2^53,2^53,0} {0,2^53,2^53} {1,1,1,1,1,1,1,1,1} {1,nil,3} {[0]=1} {[2^31]=1}
  {{}} {{1},{1,2}} {1,{2}} {"a"} {1LL} {[true]=1} {[{}]=1} {["a\0b"]=1} {stream=1} {io.stdout}
]]):gmatch("%S+") do
  constant(source, assert(loadstring("return " .. source))())
end

ffi.cdef([[
  typedef struct { int field; } misuse_struct;
  typedef struct { int field; } misuse_liar;
  int misuse_abs(int value) asm("abs");
]])

local function raise()
  error("a metamethod ran", 0)
end

local function liar(text)
  return ffi.metatype("struct { char " .. text:gsub("%W", "_"):gsub("^", "_") .. "; }", {
    __tostring = function()
      return text
    end,
  })()
end

constant("a null pointer", ffi.new("void *"))
constant("a struct", ffi.new("misuse_struct"))
constant("a C type", ffi.typeof("float[8]"))
constant("a pointer's C type", ffi.typeof("float *"))
constant("an empty FFI array", ffi.new("float[?]", 0))
constant("a const FFI array", ffi.new("const float[8]"))
constant("an FFI float", ffi.new("float", 1))
constant("a C function", ffi.C.misuse_abs)
constant("a struct that prints as an integer", liar("5LL"))
constant("a struct that prints as an array", liar("cdata<float [8]>: 0x10"))
constant("a struct that cannot be printed", ffi.metatype("misuse_liar", { __tostring = raise })())
made("a short FFI array", function()
  return ffi.new("float[1]")
end, true)

local function nest(depth, width)
  local level = 1
  for _ = 1, depth do
    local outer = {}
    for i = 1, width do
      outer[i] = level
    end
    level = outer
  end
  return level
end

local loop = {}
loop[1], loop[2] = loop, loop
constant("a table that holds itself", loop)
constant("a table 1000 deep", nest(1000, 1))
constant("a table of 100^8 entries", nest(8, 100))

local TRAPS = { __index = raise, __newindex = raise, __len = raise, __tostring = raise, __concat = raise, __eq = raise }
constant("a table of traps", setmetatable({}, TRAPS))
constant("a list with traps", setmetatable({ 1, 0 }, TRAPS))
constant("a table with traps as a key", { [setmetatable({}, TRAPS)] = 1 })
local trapped = newproxy(true)
for name, trap in pairs(TRAPS) do
  getmetatable(trapped)[name] = trap
end
constant("a userdata of traps", trapped)
for _, name in ipairs({ "DeviceArray", "Tokenizer" }) do
  constant("a table that calls itself " .. name, setmetatable({}, { __metatable = name }))
end

local HANDLES = {
  "x", "host x", "stream", "event", "plan", "index", "graph", "foreign", "state", "tokenizer", "decoder", "quantized",
  require("spec.extend.kernels").can_compile and "kernel" or nil,
}

for _, name in ipairs(HANDLES) do
  existing(name)
  made("a freed " .. name, function()
    local own = world.new()
    local object = own[name]
    for _, part in ipairs(own.names) do
      own[part]:free()
    end
    return object
  end)
end

-- These cannot change, so one of each serves every world.
local spare = world.new()
for _, name in ipairs({ "x", "stream", "tokenizer", "model", "cache", "profile", "report" }) do
  constant("a table with the metatable of " .. name, setmetatable({}, debug.getmetatable(spare[name])))
end
local disguised = newproxy()
debug.setmetatable(disguised, debug.getmetatable(spare.x))
constant("a userdata with the metatable of x", disguised)
for _, name in ipairs({ "model", "cache" }) do
  spare[name]:free()
  constant("a freed " .. name, spare[name])
end
world.close(spare)
existing("device")
existing("wrapper")

for label, make in pairs({
  ["an empty array"] = function()
    return tycho.zeros({ 0 })
  end,
  ["an array {2^40, 0}"] = function()
    return tycho.zeros({ 2 ^ 40, 0 })
  end,
  ["an array {0, 2^40, 4}"] = function()
    return tycho.zeros({ 0, 2 ^ 40, 4 })
  end,
  ["an array of no axes"] = function()
    return tycho.array(1)
  end,
  ["an array of eight axes"] = function()
    return tycho.zeros({ 1, 1, 1, 1, 1, 1, 2, 4 })
  end,
  ["an array of NaN"] = function()
    return tycho.full({ 2, 4 }, 0 / 0)
  end,
  ["an array of extreme integers"] = function()
    return tycho.array({ 0x7FFFFFFFFFFFFFFFLL, 0x8000000000000000LL }, "int64")
  end,
  ["a reversed array"] = function(w)
    return w.x:slice(0, nil, nil, -1):slice(1, nil, nil, -1)
  end,
  ["a transposed array"] = function()
    return tycho.zeros({ 4, 2 }):transpose()
  end,
  ["an array with a step of 2^53"] = function(w)
    return w.square:slice(0, 0, nil, 2 ^ 53)
  end,
  ["a read-only array"] = function(w)
    return w.out:view()
  end,
  ["a raw array"] = function()
    return tycho.DeviceArray.raw({ 8 }):fill(1)
  end,
}) do
  made(label, make)
  values[#values].is_array = true
end
existing("mask")
existing("float8")

if tycho.device().kind ~= "cpu" then
  for _, name in ipairs({ "x", "host x", "ids", "stream", "event", "plan", "index", "graph" }) do
    made("the CPU's " .. name, function()
      return tycho.device("cpu"):use(function()
        return world.new()[name]
      end)
    end)
    values[#values].is_address = true
  end
end

table.sort(values, function(a, b)
  return a.label < b.label
end)

return values
