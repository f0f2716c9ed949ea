-- The files that follow from the table of operations, as `{ [path] = text }`.
local operations = require("scripts.lib.operations")

local NOTICE = "Written by scripts/generate from src/ops/table."
local WIDTH = 120

local function map(list, fn)
  local result = {}
  for i, value in ipairs(list) do
    result[#result + 1] = fn(value, i)
  end
  return result
end

local function name_of(entry)
  return entry.name
end

local function wrap(text, prefix)
  local lines = {}
  for word in text:gmatch("%S+") do
    local line = lines[#lines]
    if line and #line + 1 + #word <= WIDTH then
      lines[#lines] = line .. " " .. word
    else
      lines[#lines + 1] = prefix .. word
    end
  end
  return table.concat(lines, "\n")
end

local function default_of(option)
  if option.type == "CHOICE" then
    return ('"%s"'):format(option.choices[1])
  elseif option.type == "FLAG" then
    return option.fallback ~= 0 and "true" or nil
  end
  return (option.type == "INTEGER" or option.type:find("^NUMBER")) and tostring(option.fallback) or nil
end

local function option_text(option)
  local default = default_of(option)
  return option.summary .. (default and (" (default `%s`)"):format(default) or "")
end

-- Annotations

local function annotation_of(parameter)
  return parameter.type == "CHOICE" and '"' .. table.concat(parameter.choices, '"|"') .. '"' or parameter.annotation
end

-- Adds the class of the operation's options if it needs one, and returns their type.
local function add_options(lines, operation)
  local outputs = operation.outputs
  local class = #outputs == 1 and "tycho.OperationOptions" or "tycho.StreamOption"
  if #operation.options == 0 and #outputs < 2 then
    return class
  end
  local own = "tycho." .. ("_" .. operation.name):gsub("_(%w)", string.upper) .. "Options"
  local bare = ""
  lines[#lines + 1] = ("---@class %s: %s"):format(own, class)
  for _, option in ipairs(operation.options) do
    bare = option.name == "axis" and "|" .. annotation_of(option) or bare
    lines[#lines + 1] = wrap(option_text(option), "--- ")
    lines[#lines + 1] = ("---@field %s? %s"):format(option.name, annotation_of(option))
  end
  if #outputs > 1 then
    lines[#lines + 1] = ("---@field out? tycho.Array[] `{ %s }`"):format(table.concat(map(outputs, name_of), ", "))
  end
  lines[#lines + 1] = ""
  return own .. bare
end

local function add_annotation(lines, operation)
  local options = add_options(lines, operation)
  local first = operation.operands[1].annotation
  local is_generic = first:find("^tycho%.Array") ~= nil
  lines[#lines + 1] = wrap(operation.summary, "--- ")
  lines[#lines + 1] = is_generic and "---@generic T: tycho.Array" or nil
  for i, operand in ipairs(operation.operands) do
    local annotation = i == 1 and first:gsub("^tycho%.Array", "T") or annotation_of(operand)
    if operand.optional then
      annotation = annotation .. "|" .. options:match("[^|]+")
    end
    lines[#lines + 1] = ("---@param %s%s %s"):format(operand.name, operand.optional and "?" or "", annotation)
  end
  lines[#lines + 1] = "---@param options? " .. options
  for _, result in ipairs(#operation.outputs > 0 and operation.outputs or { operation.operands[1] }) do
    lines[#lines + 1] = ("---@return %s %s"):format(is_generic and "T" or "tycho.Array", result.name)
  end
  local operands = table.concat(map(operation.operands, name_of), ", ")
  lines[#lines + 1] = ("function tycho.%s(%s, options) end"):format(operation.name, operands)
  lines[#lines + 1] = operation.is_method and ("Array.%s = tycho.%s"):format(operation.name, operation.name) or nil
  lines[#lines + 1] = ""
end

local function annotations()
  local lines = {
    "---@meta _\n-- " .. NOTICE .. "\n",
    "---@class tycho.Api\nlocal tycho = {}\n",
    "---@class tycho.Array\nlocal Array = {}\n",
  }
  for _, operation in ipairs(operations) do
    add_annotation(lines, operation)
  end
  return table.concat(lines, "\n")
end

-- The reference

local INTRODUCTION = [[
# Operations

<!-- %s -->

Each operation is a function of `tycho`, and a method of its first operand if that is an array. It takes the option
`stream`, and `out` unless it writes into its first operand. The `axis` may stand in place of the options, also
where it is a list. `[x]` may be left out. The [rules](../guide/rules.md) hold for every call. The other names are in
the [Lua](lua.md) and [C](c.md) references.

| dtype of a result | is |
|---|---|
| same | that of the first operand |
| sum | the same for floats, but `float32` for float8; `uint64` for unsigned integers, and otherwise `int64` |
| mean | as for a sum of floats, and otherwise `float64` |
| a rule of elementwise functions | see [their page](../guide/elementwise.md) |
]]

-- `{ [function] = { header, call, options } }` for the public `tycho_array_*` functions.
local function read_prototypes()
  local prototypes = {}
  local paths = assert(io.popen("ls include/tycho/*.h"))
  for path in paths:lines() do
    local file = assert(io.open(path))
    for name, list in file:read("*a"):gsub("//[^\n]*", ""):gmatch("TYCHO_API [^(;]-(tycho_array_[%w_]+)(%b())") do
      local parameters = {}
      for stars, parameter in list:gmatch("(%**)([%w_]+)[,)]") do
        parameters[#parameters + 1] = (stars == "**" and "&" or "") .. parameter
      end
      prototypes[name] = {
        header = path:match("[^/]*$"),
        call = ("%s(%s)"):format(name, table.concat(parameters, ", ")),
        options = list:match("(tycho_[%w_]+_options) %*"),
      }
    end
    file:close()
  end
  paths:close()
  return prototypes
end

local function lua_signature(operation)
  local parts = map(operation.operands, function(operand)
    return operand.optional and "[" .. operand.name .. "]" or operand.name
  end)
  if #operation.options > 0 then
    parts[#parts + 1] = ("{ %s }"):format(table.concat(map(operation.options, name_of), ", "))
  end
  return ("tycho.%s(%s)"):format(operation.name, table.concat(parts, ", "))
end

local function meaning_of(operation)
  local parts = { operation.summary }
  for _, operand in ipairs(operation.operands) do
    local facts = { operand.dtypes }
    facts[#facts + 1] = #operand.axes > 0 and ("`{..., %s}`"):format(table.concat(operand.axes, ", ")) or nil
    parts[#parts + 1] = #facts > 0 and ("`%s`: %s"):format(operand.name, table.concat(facts, "; ")) or nil
  end
  for _, option in ipairs(operation.options) do
    parts[#parts + 1] = ("`%s`: %s"):format(option.name, option_text(option))
  end
  return table.concat(parts, "<br>")
end

local function results_of(operation)
  if operation.rule or #operation.outputs == 0 then
    return operation.rule and operation.rule:lower() or ("`%s`"):format(operation.operands[1].name)
  end
  return table.concat(map(operation.outputs, function(output)
    return (#operation.outputs > 1 and output.name .. ": " or "") .. (output.dtype or "as asked")
  end), "<br>")
end

-- A section for each header. An operation without a C function of its own stays with the one before it.
local function reference()
  local prototypes, sections, section = read_prototypes(), {}, nil
  for _, operation in ipairs(operations) do
    local prototype = prototypes["tycho_array_" .. (operation.constant and "elementwise" or operation.name)]
    local header = prototype and prototype.header or section.header
    if not sections[header] then
      sections[header] = { header = header, rows = {}, types = {} }
      sections[#sections + 1] = sections[header]
    end
    section = sections[header]
    local in_c, types = operation.constant or prototype and prototype.call, section.types
    if prototype and prototype.options and not types[prototype.options] then
      types[prototype.options], types[#types + 1] = true, "`" .. prototype.options .. "`"
    end
    table.insert(section.rows, ("| `%s` | %s | %s | %s |"):format(lua_signature(operation), meaning_of(operation),
      results_of(operation), in_c and "`" .. in_c .. "`" or ""))
  end
  return INTRODUCTION:format(NOTICE) .. table.concat(map(sections, function(each)
    return ("\n## [%s](../../include/tycho/%s)\n\n| Lua | meaning | result | C |\n|---|---|---|---|\n%s\n%s"):format(
      each.header, each.header, table.concat(each.rows, "\n"),
      #each.types > 0 and "\n" .. wrap("Types: " .. table.concat(each.types, ", ") .. ".", "") .. "\n" or "")
  end))
end

return { ["lua/tycho/meta/operations.lua"] = annotations(), ["docs/reference/operations.md"] = reference() }
