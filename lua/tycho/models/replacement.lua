-- What hooks and `model.weights` share: giving a script one of the model's arrays, and taking another in its place.
local checks = require("tycho.checks")
local core = require("tycho.core")
local scopes = require("tycho.scopes")
local text = require("tycho.text")
local tycho = require("tycho")

local replacement = {}

---@param x any
---@return boolean
function replacement.is_quantized(x)
  return checks.class_of(x) == "QuantizedArray"
end

--- Another handle of the same memory. A script and the model each have their own, so neither can free the other's.
---@param x tycho.Weight
---@return any
function replacement.alias(x)
  return #x.shape > 0 and x:slice(0) or x:reshape({})
end

--- Calls `fn` on an open DeviceArray, or on the bytes of a QuantizedArray.
---@param x tycho.Weight
---@param fn fun(memory: tycho.DeviceArray): any
---@return any ...
function replacement.with_memory(x, fn)
  if replacement.is_quantized(x) then
    return scopes.with(x:rows(), fn)
  end
  return fn(x --[[@as tycho.DeviceArray]])
end

--- What decides how the bytes of a QuantizedArray are read.
---@param x tycho.QuantizedArray
---@return string
local function layout_text(x)
  local layout = x.layout
  local scales = layout.scale_dtype == "int8" and "nested" or layout.scale_dtype
  local zeros = layout.has_zeros and " and zeros" or (layout.zero or 0) ~= 0 and " and the zero " .. layout.zero or ""
  return ("%s with %s scales%s%s for each %s"):format(x.format, scales, layout.has_offsets and " and offsets" or "",
    zeros, layout.group > 0 and layout.group .. " inputs" or "row")
end

--- Whether both are QuantizedArrays of one shape, with the same layout and bytes. Blocks.
---@param a any
---@param b any
---@return boolean
function replacement.are_same_codes(a, b)
  return replacement.is_quantized(a) and replacement.is_quantized(b) and layout_text(a) == layout_text(b)
    and scopes.scope(function()
      return a:rows():compare(b:rows(), { atol = 0, rtol = 0 }).ok
    end)
end

--- `new` in the layout of `old`, if that can hold its values. Call it in a scope.
---@param new tycho.QuantizedArray
---@param old tycho.QuantizedArray
---@return tycho.QuantizedArray
local function widened(new, old)
  if layout_text(new) == layout_text(old) or (new.format == "float8") ~= (old.format == "float8") then
    return new
  end
  local settings = { dtype = old.dtype, activations = "none" }
  return tycho.concat({ old:slice(0, 0, 0):with(settings), new:with(settings) }) --[[@as tycho.QuantizedArray]]
end

--- Copies the values of `new`, which has passed `check`, into `old`. Call it in a scope.
---@param new any
---@param old any
function replacement.copy(new, old)
  if replacement.is_quantized(old) then
    new, old = widened(new, old):rows(), old:rows()
  end
  new:clone({ out = old })
end

--- Floats are refused, since a weight's precision is lowered only on request. Call it in a scope.
---@param call string
---@param what string
---@param new any
---@param old tycho.QuantizedArray
local function check_quantized(call, what, new, old)
  local advice = "to assign floats, load the model with quantize = { except = that name }"
  if checks.class_of(new) == "DeviceArray" then
    checks.fail("argument", call, "%s must be a QuantizedArray, such as tycho.quantize makes; %s", what, advice)
  end
  core.check_open(call, new, "QuantizedArray", what)
  local function form(x)
    return ("{%s} on %s"):format(table.concat(x.shape, ", "), x.device)
  end
  if form(new) ~= form(old) then
    checks.fail("argument", call, "%s must be %s, got %s", what, form(old), form(new))
  elseif layout_text(widened(new:slice(0, 0, 0), old)) ~= layout_text(old) then
    local message = "%s is %s, which cannot hold %s; %s"
    checks.fail("argument", call, message, what, layout_text(old), layout_text(new), advice)
  end
end

---@param x any
---@return string
local function describe(x)
  return ("%s on %s"):format(text.forms({ x }), x.device)
end

--- Raises unless `new` is an open array with the dtype, shape and device of `old`. A QuantizedArray's layout must
--- hold the new values exactly.
---@param call string
---@param what string
---@param new any
---@param old tycho.Weight
function replacement.check(call, what, new, old)
  if replacement.is_quantized(old) then
    return scopes.scope(check_quantized, call, what, new, old)
  end
  core.check_open(call, new, "DeviceArray", what)
  if describe(new) ~= describe(old) then
    checks.fail("argument", call, "%s must be %s, got %s", what, describe(old), describe(new))
  end
end

return replacement
