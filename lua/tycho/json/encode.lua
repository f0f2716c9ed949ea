-- Writes JSON. What was read keeps the order of its keys, its nulls and its floats, since Python tells 1.0 from 1.
local checks = require("tycho.checks")
local core = require("tycho.core")
local json = require("tycho.json")
local layouts = require("tycho.json.layouts")
local next = require("tycho.next")

local MOST_LEVELS = 100

---@param value number
---@param spelling string?
---@return string
local function number_text(value, spelling)
  if value ~= value or math.abs(value) == math.huge then
    return value ~= value and "NaN" or value > 0 and "Infinity" or "-Infinity" -- as Python has them
  elseif value % 1 == 0 and math.abs(value) < 2 ^ 64 then
    return (spelling == "float" and "%.1f" or "%.0f"):format(value)
  end
  local text = ("%.15g"):format(value)
  return tonumber(text) == value and text or ("%.17g"):format(value)
end

--- The text of a value, indented by two spaces a level.
---@param call string
---@param what string names the value in errors
---@param root any
---@param most_bytes number? a table that occurs many times can make the text far longer than its source
---@return string
local function encode(call, what, root, most_bytes)
  local least_bytes = 0
  local function text_of(value, spelling, indent)
    least_bytes = least_bytes + (type(value) == "string" and #value or #indent + 1)
    if most_bytes and least_bytes > most_bytes then
      checks.fail("argument", call, "%s as JSON is over the limit of %d bytes", what, most_bytes)
    end
    if value == nil or value == json.null then
      return "null"
    elseif type(value) == "boolean" then
      return tostring(value)
    elseif type(value) == "number" then
      return number_text(value, spelling)
    elseif type(value) ~= "table" or #indent > 2 * MOST_LEVELS then
      local kind = type(value) == "table" and "tables that are nested too deeply"
        or type(value) == "string" and "a string that is not UTF-8"
        or "a " .. type(value)
      return type(value) == "string" and core.to_json(value)
        or checks.fail("argument", call, "%s holds %s, which JSON cannot", what, kind)
    end
    local lines, spellings, inner = {}, layouts.spellings[value] or {}, indent .. "  "
    local is_object = layouts.keys[value] or type(next(value)) == "string"
    local members = is_object and json.keys(value) or checks.list(call, "a list in " .. what, value, checks.any)
    for i, key in ipairs(members) do
      lines[i] = is_object and text_of(key, nil, inner) .. ": " .. text_of(rawget(value, key), spellings[key], inner)
        or text_of(value[i], spellings[i], inner)
    end
    local body = lines[1] and "\n" .. inner .. table.concat(lines, ",\n" .. inner) .. "\n" .. indent or ""
    return (is_object and "{%s}" or "[%s]"):format(body)
  end
  return text_of(root, nil, "") .. "\n"
end

return encode
