-- One recording of a compiled function: its program, and how to make its results from the program's arrays.
local checks = require("tycho.checks")
local core = require("tycho.core")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local scopes = require("tycho.scopes")
local values = require("tycho.compile.values")

local select, type, unpack = select, type, unpack

local recording = {}

--- A program, its key, and a function that builds the results or else false, as src/bind/compile.c reads them.
---@class tycho.Recording
---@field [1] userdata
---@field [2] string
---@field [3] function|false
---@field anchors table<any, true> what its key has the addresses of

---@param ... any
---@return { n: integer }
local function pack(...)
  return { n = select("#", ...), ... }
end

--- Calls `fn` with placeholders for the arrays. The tables that hold those are copies, so it must not change them.
---@param fn function
---@param arguments { n: integer }
---@param parts tycho.CompileArguments
---@param placeholders table<any, tycho.Array> by the array that each stands for
---@return { n: integer } results
local function call_on(fn, arguments, parts, placeholders)
  local given, copies = values.map(arguments, function(value)
    return next(placeholders) and parts.holders[value]
  end, function(value)
    return type(value) == "userdata" and placeholders[value] or value
  end)
  local before = values.snapshot(copies)
  local results = pack(fn(unpack(given, 1, arguments.n)))
  if not values.is_unchanged(before) then
    checks.fail(
      "unsupported",
      "compile",
      "the function changes a table of arrays that it is given, which later calls would not do; %s",
      "return the new values, or write into the arrays with `out`"
    )
  end
  return results
end

--- A function that copies the template, with its arguments in place of the markers.
---@param places table<table, integer> for each marker, which argument it stands for
---@param template { n: integer }
---@param copies table<table, table> has the template's own tables as its values
---@return function
local function builder_of(places, template, copies)
  local in_template = {}
  for _, copy in pairs(copies) do
    in_template[copy] = true
  end
  local function is_copied(value)
    return in_template[value]
  end
  return function(...)
    local given = { ... }
    local built = values.map(template, is_copied, function(value)
      return given[places[value]] or value
    end)
    return unpack(built, 1, template.n)
  end
end

--- Takes the arrays out of the results. Returns them, and a function that puts others in their places, or false
--- where the results are just those arrays.
---@param results { n: integer }
---@param is_own fun(value: table): boolean whether the function has made the table
---@return tycho.Array[] arrays, function|false build
local function take_arrays(results, is_own)
  local arrays, markers, places, is_plain = {}, {}, {}, true
  -- An empty table stands for each array, so that the recording keeps none alive.
  local function mark(value)
    if type(value) ~= "userdata" or not core.is_array(value) then
      return value
    elseif not markers[value] then
      arrays[#arrays + 1], markers[value] = value, {}
      places[markers[value]] = #arrays
    end
    return markers[value]
  end
  for i = 1, results.n do
    is_plain = places[mark(results[i])] == i and is_plain
  end
  if is_plain then
    return arrays, false
  end
  return arrays, builder_of(places, values.map(results, is_own, mark))
end

--- Records `fn`. Without `inputs`, the arrays among the arguments are constants like those that it reaches.
---@param fn function
---@param arguments { n: integer }
---@param parts tycho.CompileArguments
---@param inputs tycho.Array[]
---@param key string
---@return tycho.Recording
function recording.new(fn, arguments, parts, inputs, key)
  local placeholders, arrays, reach = {}, nil, nil
  parts.others[fn], parts.roots[fn] = true, true
  local program, build = scopes.enclose("compile", function(body)
    return core.record_program(function()
      body()
      return arrays, reach
    end, parts.roots, placeholders, unpack(inputs))
  end, function()
    local by_input = {}
    for i, input in pairs(inputs) do
      by_input[input] = placeholders[i]
    end
    local results = call_on(fn, arguments, parts, by_input)
    reach = core.search_reach(parts.others)
    local found, builder = take_arrays(results, function(value)
      return parts.others[value] or not core.is_reached(reach, value)
    end)
    arrays = found
    return builder
  end)
  return { program, key, build, anchors = parts.others }
end

return recording
