-- Copies the program's tables into a template's values, and marks their strings as input.
--
-- A Lua table has no order of keys, and an empty one is neither list nor object. What `tycho.json` read keeps its own
-- layout. Any other table is laid out as messages and JSON schemas are usually written.
local checks = require("tycho.checks")
local json = require("tycho.json")
local layouts = require("tycho.json.layouts")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local text = require("tycho.jinja.text")
local unicode = require("tycho.jinja.unicode")
local values = require("tycho.jinja.values")

local ipairs, math, rawequal, rawget = ipairs, math, rawequal, rawget
local setmetatable, table, type = setmetatable, table, type

local MAX_DEPTH = 200
local BYTES_PER_VALUE = 32 -- what each value adds to the size of the input

local USUAL_ORDER = {}
for key in ([[role id type function name title description content text enum items properties required parameters
  arguments]]):gmatch("%S+") do
  USUAL_ORDER[#USUAL_ORDER + 1] = key
end

-- The members of these have names that the program chose, and each is a schema.
local SCHEMA_MAPS = values.set_of("properties patternProperties $defs definitions")
local OBJECTS = values.set_of("function parameters arguments items additionalProperties")

---@class tycho.chat.Inputs
---@field call string
---@field size number of all that has been copied
---@field private path (string|integer)[] of the value in hand
---@field private copies table<table, tycho.jinja.Value> so that a table which is used twice is copied once
local Inputs = {}
Inputs.__index = Inputs

---@param call string
---@return tycho.chat.Inputs
function Inputs.new(call)
  return setmetatable({ call = call, size = 0, path = {}, copies = {} }, Inputs)
end

---@param format string follows the value's path, such as `messages[2].content`
---@param ... any
function Inputs:fail(format, ...)
  local steps = {}
  for i = 1, math.min(#self.path, 8) do
    local key = self.path[i]
    steps[i] = (type(key) == "number" and "[%d]" or i == 1 and "%.40s" or ".%.40s"):format(key)
  end
  checks.fail("argument", self.call, "%s " .. format, table.concat(steps), ...)
end

---@param bytes string
---@return tycho.jinja.Text
function Inputs:string(bytes)
  self.size = self.size + #bytes
  if not unicode.is_valid(bytes) then
    self:fail("holds text that is not valid UTF-8")
  end
  return text.new(bytes, true)
end

--- The keys of an object, with those of `first` in front unless it was read from JSON.
---@param object table
---@param first any
---@return string[]
local function ordered_keys(object, first)
  local keys = json.keys(object)
  if layouts.keys[object] or type(first) ~= "table" then
    return keys
  end
  local ordered, placed = {}, {}
  for _, list in ipairs({ first, keys }) do
    for _, key in ipairs(list) do
      if type(key) == "string" and not placed[key] and type(rawget(object, key)) ~= "nil" then
        ordered[#ordered + 1], placed[key] = key, true
      end
    end
  end
  return ordered
end

--- What the place of a table says about it.
---@class tycho.chat.Place
---@field is_object? boolean if it is empty
---@field first? any the keys that come first
---@field members? tycho.chat.Place the place of every member

local ANYWHERE, SCHEMA = { first = USUAL_ORDER }, { is_object = true, first = USUAL_ORDER }
Inputs.OBJECT = SCHEMA

---@param parent table
---@param key string
---@return tycho.chat.Place
local function place_of(parent, key)
  if SCHEMA_MAPS[key] then
    return { is_object = true, first = rawget(parent, "required"), members = SCHEMA }
  elseif key == "arguments" then
    local data = {}
    data.members = data
    return { is_object = true, members = data }
  end
  return OBJECTS[key] and SCHEMA or ANYWHERE
end

---@param parent table
---@param key string|integer
---@param place tycho.chat.Place
---@return tycho.jinja.Value
function Inputs:member(parent, key, place)
  local value, spellings = rawget(parent, key), layouts.spellings[parent]
  if type(value) == "number" and spellings and spellings[key] == "float" then
    return values.float(value)
  end
  return self:copy(key, value, place)
end

---@param source table
---@param place tycho.chat.Place
---@return tycho.jinja.Value
function Inputs:table(source, place)
  local count, named = 0, 0
  for key in pairs(source) do
    count, named = count + 1, named + (type(key) == "string" and 1 or 0)
  end
  local layout = layouts.keys[source]
  if named == count and (count > 0 or layout or layout == nil and place.is_object) then
    local dict = values.dict()
    for i, key in ipairs(ordered_keys(source, place.first)) do
      dict.keys[i], dict.map[key] = self:string(key), self:member(source, key, place.members or place_of(source, key))
    end
    return dict
  end
  local list = { kind = "list" }
  for i = 1, count do
    if type(rawget(source, i)) == "nil" then
      self:fail("must be a list from 1 without holes, or have only strings as keys")
    end
    list[i] = self:member(source, i, place.members or ANYWHERE)
  end
  return list
end

---@param key string|integer the value's name, or its key in the table in hand
---@param value any
---@param place? tycho.chat.Place
---@return tycho.jinja.Value
function Inputs:copy(key, value, place)
  local depth, lua_type, copy = #self.path + 1, type(value), value
  self.path[depth], self.size = key, self.size + BYTES_PER_VALUE
  if lua_type == "nil" or rawequal(value, json.null) then
    copy = values.NONE
  elseif lua_type == "string" then
    copy = self:string(value)
  elseif lua_type == "number" then
    copy = value % 1 == 0 and math.abs(value) < 2 ^ 63 and (value == 0 and 0 or value) or values.float(value)
  elseif lua_type == "table" then
    if depth > MAX_DEPTH then
      self:fail("holds itself, or nests more than %d levels deep", MAX_DEPTH)
    end
    copy = self.copies[value] or self:table(value, place or ANYWHERE)
    self.copies[value] = next(value) and copy -- an empty one depends on its place
  elseif lua_type ~= "boolean" then
    self:fail("must be a string, a number, a boolean, a table or json.null, got %s", lua_type)
  end
  self.path[depth] = nil
  return copy
end

return Inputs
