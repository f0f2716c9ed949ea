-- A JSON Schema validator over dkjson's values, written from the standard. It shares nothing with the matcher.
local json = require("dkjson")

local function type_of(value)
  return value == json.null and "null" or type(value) == "table" and getmetatable(value).__jsontype or type(value)
end

local function equal(a, b)
  if type_of(a) ~= type_of(b) or type(a) ~= "table" then
    return a == b
  end
  for _, side in ipairs({ a, b }) do
    for key in pairs(side) do
      if not equal(a[key], b[key]) then
        return false
      end
    end
  end
  return true
end

local function some(list, holds)
  for _, entry in ipairs(list) do
    if holds(entry) then
      return true
    end
  end
  return false
end

local function fits(value, schema, root)
  if type(schema) ~= "table" then
    return schema ~= false
  elseif schema["$ref"] then
    local target = root
    for part in schema["$ref"]:gmatch("/([^/]*)") do
      target = target[part:gsub("%%20", " "):gsub("~1", "/")]
    end
    return fits(value, target, root)
  end
  local kind, ok = type_of(value), true
  local function require_that(condition)
    ok = ok and condition
  end
  require_that(not schema.type or some(type(schema.type) == "table" and schema.type or { schema.type }, function(name)
    return name == kind or name == "integer" and kind == "number" and value % 1 == 0
  end))
  require_that(schema.const == nil or equal(value, schema.const))
  require_that(not schema.enum or some(schema.enum, function(entry) return equal(value, entry) end))
  require_that(not schema.anyOf or some(schema.anyOf, function(option) return fits(value, option, root) end))
  if kind == "number" then
    require_that(value >= (schema.minimum or -math.huge) and value > (schema.exclusiveMinimum or -math.huge))
    require_that(value <= (schema.maximum or math.huge) and value < (schema.exclusiveMaximum or math.huge))
  elseif kind == "string" then
    local length = select(2, value:gsub("[^\128-\191]", ""))
    require_that(length >= (schema.minLength or 0) and length <= (schema.maxLength or math.huge))
  elseif kind == "array" then
    require_that(#value >= (schema.minItems or 0) and #value <= (schema.maxItems or math.huge))
    for i, item in ipairs(value) do
      require_that(fits(item, (schema.prefixItems or {})[i] or schema.items, root))
    end
  elseif kind == "object" then
    require_that(not some(schema.required or {}, function(name) return value[name] == nil end))
    for name, member in pairs(value) do
      local own = (schema.properties or {})[name]
      require_that(fits(member, own == nil and schema.additionalProperties or own, root))
      require_that(own ~= nil or schema.additionalProperties ~= false)
    end
  end
  return ok
end

--- Whether the text is one JSON value that fits the schema, which is JSON text too.
return function(text, schema_text)
  local value, stop = json.decode(text, 1, json.null)
  local schema = assert(json.decode(schema_text, 1, json.null))
  local is_strict = pcall(require("tycho.json").decode, text) -- dkjson lets stray commas and bad UTF-8 pass
  return is_strict and value ~= nil and stop == #text + 1 and fits(value, schema, schema)
end
