-- What the C binding cannot do with FFI values: look into them, and make them.
local checks = require("tycho.checks")
local core = require("tycho.core")
local ffi = require("ffi")

local pcall, tonumber, tostring, type = pcall, tonumber, tostring, type

local cdata = {}

-- As `Form` in src/bind/cdata.c.
local OTHER, POINTER, ARRAY, INT64, UINT64 = 0, 1, 2, 3, 4

local INTEGER_FORMS = { LL = INT64, ULL = UINT64 }

-- The element types as LuaJIT spells them.
local DTYPES = {
  ["double"] = "float64",
  ["float"] = "float32",
  ["char"] = "int8",
  ["signed char"] = "int8",
  ["short"] = "int16",
  ["int"] = "int32",
  ["int64_t"] = "int64",
  ["unsigned char"] = "uint8",
  ["unsigned short"] = "uint16",
  ["unsigned int"] = "uint32",
  ["uint64_t"] = "uint64",
  ["bool"] = "bool",
}

local POINTER_TYPES = {
  float64 = ffi.typeof("double *"),
  float32 = ffi.typeof("float *"),
  float16 = ffi.typeof("uint16_t *"),
  bfloat16 = ffi.typeof("uint16_t *"),
  float8_e4m3 = ffi.typeof("uint8_t *"),
  float8_e5m2 = ffi.typeof("uint8_t *"),
  int8 = ffi.typeof("int8_t *"),
  int16 = ffi.typeof("int16_t *"),
  int32 = ffi.typeof("int32_t *"),
  int64 = ffi.typeof("int64_t *"),
  uint8 = ffi.typeof("uint8_t *"),
  uint16 = ffi.typeof("uint16_t *"),
  uint32 = ffi.typeof("uint32_t *"),
  uint64 = ffi.typeof("uint64_t *"),
  bool = ffi.typeof("bool *"),
}

local uintptr = ffi.typeof("uintptr_t")
local void_pointer = ffi.typeof("const void *")

---@param value ffi.cdata*
---@return number?
local function address_of(value)
  return tonumber(ffi.cast(uintptr, ffi.cast(void_pointer, value)))
end

--- The FFI has no reflection, so this is read from a text such as "cdata<float [?]>: 0x...". A struct, and a pointer
--- to one, can have a `__tostring` of its own. `ffi.typeof` is only for those, since busted's keeps its argument.
---@param value ffi.cdata*
---@return string
local function type_name(value)
  local printed, text = pcall(tostring, value)
  local name = printed and type(text) == "string" and text:match("^cdata<(.*)>: 0x%x+$")
  return ((name or tostring(ffi.typeof(value)):match("<(.*)>")):gsub("%(&%)", ""))
end

---@param value ffi.cdata*
---@return integer form
---@return number? address
---@return integer? nbytes
---@return tycho.Dtype? dtype
---@return boolean? writable
function cdata.inspect(value)
  if tonumber(value) then -- also a type, which has no value
    return INTEGER_FORMS[tostring(value):match("^%-?%d+(U?LL)$")] or OTHER
  end
  local name = type_name(value)
  local element = name:match("^([%w_ ]-) *%[[%d?%[%]]*%]$")
  local nbytes = element and ffi.sizeof(value)
  if nbytes then
    local bare, consts = element:gsub("^const ", "")
    return ARRAY, address_of(value), nbytes, DTYPES[bare], consts == 0
  end
  if element or name:find("*", 1, true) then
    return POINTER, address_of(value)
  end
  return OTHER
end

---@param array tycho.HostArray
---@return ffi.cdata*
function cdata.host_pointer(array, ...)
  core.check_open("data", array, "HostArray")
  checks.no_more("data", 0, ...)
  core.settle("data", array)
  return ffi.cast(POINTER_TYPES[array.dtype], array.ptr)
end

return cdata
