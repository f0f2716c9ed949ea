-- `require("tycho.json")`: a JSON reader that keeps the order of keys and tells null from a missing key.
local checks = require("tycho.checks")
local core = require("tycho.core")
local layouts = require("tycho.json.layouts")
local pairs = require("tycho.pairs")

require("tycho") -- which teaches the core to blame the script's line, and not this file

local ipairs, rawget, table, type = ipairs, rawget, table, type

local json = {}

--- Stands for null in a list, or alone. In an object a null is nil.
---@type lightuserdata
json.null = core.parse_json("null")

---@class tycho.JsonOptions
---@field object? boolean refuse any value but an object; default: false

--- The value in a file. Blocks until it has been read.
---@param path string
---@param options? tycho.JsonOptions
---@param ... nil
---@return any
function json.load(path, options, ...)
  checks.no_more("load", 2, ...)
  options = checks.options("load", options, { object = checks.flag })
  if core.restricted then
    checks.fail("unsupported", "load", "a restricted state reads no files")
  end
  return (core.read_json(path, layouts.keys, layouts.spellings, not options.object))
end

--- The value in a text.
---@param text string
---@param ... nil
---@return any
function json.decode(text, ...)
  checks.no_more("decode", 1, ...)
  return (core.parse_json(text, layouts.keys, layouts.spellings))
end

--- The keys of an object as they were read, with those that are null. Keys that were not read follow, sorted.
---@param object table<string, any>
---@param ... nil
---@return string[]
function json.keys(object, ...)
  checks.libraries("keys")
  checks.no_more("keys", 1, ...)
  checks.value("keys", "the object", object, checks.table)
  local keys, listed, added, spellings = {}, {}, {}, layouts.spellings[object] or {}
  for _, key in ipairs(layouts.keys[object] or {}) do
    if type(rawget(object, key)) ~= "nil" or spellings[key] == "null" then
      keys[#keys + 1], listed[key] = key, true
    end
  end
  for key in pairs(object) do
    added[#added + 1] = not listed[checks.value("keys", "each key", key, checks.string)] and key or nil
  end
  table.sort(added)
  return table.move(added, 1, #added, #keys + 1, keys)
end

return json
