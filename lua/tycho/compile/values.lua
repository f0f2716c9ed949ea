-- The arguments and results of a compiled function: lists of values, whose tables may hold arrays.
local checks = require("tycho.checks")
local core = require("tycho.core")
local pairs = require("tycho.pairs")

local getmetatable, rawequal, rawget, setmetatable = getmetatable, rawequal, rawget, setmetatable
local type = type

local values = {}

--- What a list of arguments is made of.
---@class tycho.CompileArguments
---@field arrays tycho.Array[] each once, in the order of src/bind/call_key.c
---@field holders table<table, true> the tables that hold an array, at any depth
---@field plain_tables table[] those that hold none
---@field others table<any, true> the plain tables, and all else that a key has the address of
---@field roots table<any, true> those of the others whose contents a key lacks

---@param parts tycho.CompileArguments
---@param value any
local function keep(parts, value)
  if type(value) == "cdata" and not core.is_scalar(value) then
    checks.fail("unsupported", "compile", "the only FFI value that it takes is an integer; copy others to arrays")
  elseif type(value) ~= "nil" and type(value) ~= "number" then
    parts.others[value], parts.roots[value] = true, true
  end
end

--- Returns whether the value is an array or holds one.
---@param parts tycho.CompileArguments
---@param known table<tycho.Array, true>
---@param value any
---@return boolean
local function visit(parts, known, value)
  if type(value) == "userdata" and core.is_array(value) then
    parts.arrays[#parts.arrays + 1] = not known[value] and value or nil
    known[value] = true
    return true
  elseif type(value) == "table" then
    keep(parts, getmetatable(value))
    for key, entry in pairs(value) do
      keep(parts, key)
      parts.holders[value] = visit(parts, known, entry) or parts.holders[value]
    end
    if parts.holders[value] then
      return true
    end
    parts.others[value], parts.plain_tables[#parts.plain_tables + 1] = true, value
  else
    keep(parts, value)
  end
  return false
end

--- The binding has already refused tables that are too deep.
---@param arguments { n: integer }
---@return tycho.CompileArguments
function values.take_apart(arguments)
  local parts, known = { arrays = {}, holders = {}, others = {}, roots = {}, plain_tables = {} }, {}
  for i = 1, arguments.n do
    visit(parts, known, arguments[i])
  end
  return parts
end

--- A copy of a table, and of the tables within it that `is_copied` picks, in which `replace` has changed the other
--- values. Tables that were shared stay so. It also returns the copy of each table.
---@param root table
---@param is_copied fun(value: table): any
---@param replace fun(value: any): any
---@return table copy, table<table, table> copies
function values.map(root, is_copied, replace)
  local copies, pending, count = { [root] = {} }, { root }, 1
  while count > 0 do
    local source = pending[count]
    local copy, metatable = copies[source], getmetatable(source)
    count = count - 1
    for key, value in pairs(source) do
      if type(value) == "table" and not copies[value] and is_copied(value) then
        count = count + 1
        copies[value], pending[count] = {}, value
      end
      copy[key] = type(value) == "table" and copies[value] or replace(value)
    end
    setmetatable(copy, type(metatable) == "table" and metatable or nil)
  end
  return copies[root], copies
end

--- Whether two tables have the very same entries. NaN counts as itself.
---@param a table
---@param b table
---@return boolean
local function have_same_entries(a, b)
  for key, value in pairs(a) do
    local other = rawget(b, key)
    if not rawequal(value, other) and (rawequal(value, value) or rawequal(other, other)) then
      return false
    end
  end
  for key in pairs(b) do
    if type(rawget(a, key)) == "nil" then
      return false
    end
  end
  return true
end

--- The entries that some tables have now, by table.
---@param tables table<any, table>
---@return table<table, table>
function values.snapshot(tables)
  local snapshot = {}
  for _, source in pairs(tables) do
    snapshot[source] = {}
    for key, value in pairs(source) do
      snapshot[source][key] = value
    end
  end
  return snapshot
end

---@param snapshot table<table, table>
---@return boolean
function values.is_unchanged(snapshot)
  for source, entries in pairs(snapshot) do
    if not have_same_entries(source, entries) then
      return false
    end
  end
  return true
end

return values
