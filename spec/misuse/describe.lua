-- What a script can see of a value, as text without addresses.
local ffi = require("ffi")
local tycho = require("tycho")

local describe

local function describe_array(x)
  if tostring(x):find("(freed)", 1, true) then
    return "freed"
  elseif x.format then
    return x.format .. " " .. tycho.with(x:dequantize(), describe_array)
  end
  local bytes = x.nbytes == 0 and "" or tycho.with(x:clone(), x.bytes)
  return ("%s {%s} %q"):format(x.dtype, table.concat(x.shape, ","), bytes)
end

-- What lies past a sequence's length is scratch space.
local function describe_cache(cache)
  local parts = { describe(cache.lengths) }
  for row, length in ipairs(cache.freed and {} or cache.lengths) do
    for _, part in ipairs({ cache.keys, cache.values }) do
      parts[#parts + 1] = describe(part:select(1, row - 1):slice(1, 0, length))
    end
  end
  return table.concat(parts, " ") .. tostring(cache.freed)
end

function describe(value, depth)
  local kind, class = type(value), getmetatable(value)
  if kind == "userdata" and type(class) == "string" then
    if class:find("Array") then
      return describe_array(value)
    end
    local text = tostring(value):gsub("0x%x+", "")
    return class == "GemmPlan" and not text:find("freed") and text .. tostring(value:info().tuned) or text
  elseif kind == "cdata" and tostring(value):find("%]>") then
    return ("%q"):format(ffi.string(value, ffi.sizeof(value)))
  elseif kind ~= "table" then
    return (kind == "string" or kind == "number" or kind == "boolean") and tostring(value) or kind
  elseif type(class) == "table" and rawget(value, "lengths") then
    return describe_cache(value)
  elseif class or (depth or 0) > 3 then
    return "object, freed: " .. tostring(rawget(value, "freed"))
  end
  local entries = {}
  for key, entry in next, value do
    entries[#entries + 1] = describe(key, 4) .. "=" .. describe(entry, (depth or 0) + 1)
  end
  table.sort(entries)
  return "{" .. table.concat(entries, ", ") .. "}"
end

return describe
