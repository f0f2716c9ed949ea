-- What hooks and `model.weights` share: giving a script one of the model's arrays, and taking another in its place.
local checks = require("tycho.checks")
local core = require("tycho.core")
local text = require("tycho.text")

local replacement = {}

--- Another handle of the same memory. A script and the model each have their own, so neither can free the other's.
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
function replacement.alias(x)
  return #x.shape > 0 and x:slice(0) or x:reshape({})
end

---@param x any
---@return string
local function describe(x)
  return ("%s on %s"):format(text.forms({ x }), x.device)
end

--- Raises unless `new` is an open array with the dtype, shape and device of `old`.
---@param call string
---@param what string
---@param new any
---@param old tycho.DeviceArray
function replacement.check(call, what, new, old)
  core.check_open(call, new, "DeviceArray", what)
  if describe(new) ~= describe(old) then
    checks.fail("argument", call, "%s must be %s, got %s", what, describe(old), describe(new))
  end
end

return replacement
