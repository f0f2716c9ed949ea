-- `tycho` without arguments: reads Lua, runs it, and prints its values.
local pairs = require("tycho.pairs")
local terminal = require("tycho.cli.terminal")
local tycho = require("tycho")

local repl = {}

local MOST_ENTRIES, MOST_DEPTH = 20, 3

--- A plain table shows its entries, and a string within one its quotes.
---@param value any
---@param depth integer
---@return string
local function describe(value, depth)
  local metatable = getmetatable(value)
  if type(value) == "string" and depth > 0 then
    return (("%q"):format(value):gsub("\n", "n"))
  elseif type(value) ~= "table" or type(metatable) == "table" and metatable.__tostring then
    return tostring(value)
  elseif metatable or depth == MOST_DEPTH then
    return type(metatable) == "table" and metatable.__name or "{...}"
  end
  local entries, named = {}, {}
  for i, entry in ipairs(value) do
    entries[i] = i <= MOST_ENTRIES and describe(entry, depth + 1) or ""
  end
  for key in pairs(value) do
    named[#named + 1] = not entries[key] and { key = key, text = tostring(key) } or nil
  end
  table.sort(named, function(a, b)
    return a.text < b.text
  end)
  local count = #entries + #named
  for i = 1, math.min(#named, MOST_ENTRIES - #entries) do
    local label = type(named[i].key) == "string" and named[i].text or ("[%s]"):format(named[i].text)
    entries[#entries + 1] = ("%s = %s"):format(label, describe(value[named[i].key], depth + 1))
  end
  local more = count > MOST_ENTRIES and (", and %d more"):format(count - MOST_ENTRIES) or ""
  return count == 0 and "{}" or ("{ %s%s }"):format(table.concat(entries, ", ", 1, math.min(count, MOST_ENTRIES)), more)
end

---@param ... any
local function show(...)
  local texts = {}
  for i = 1, select("#", ...) do
    texts[i] = describe((select(i, ...)), 0)
  end
  if texts[1] then
    terminal.write(table.concat(texts, "\t"), "\n")
  end
end

---@param problem string
---@return boolean
local function is_unfinished(problem)
  return problem:find("'<eof>'$") ~= nil
end

--- As an expression if it is one. A leading `local` is dropped, so that the next entry can use the variable.
---@param source string
---@return function? chunk nil if more lines must follow
local function compile(source)
  local expression, as_expression = loadstring("return " .. source, "=stdin")
  local statement, problem = loadstring(source, "=stdin")
  if expression then -- `select` prevents a tail call, whose errors would have no line
    return loadstring(("return select(1, %s\n)"):format(source), "=stdin") or expression
  elseif statement then
    return loadstring((source:gsub("^%s*local%s", "")), "=stdin") or statement
  elseif not (is_unfinished(as_expression or "") or is_unfinished(problem or "")) then
    error(problem, 0)
  end
end

---@return boolean going_on
local function turn()
  local source = terminal.read_line("> ")
  local chunk = source and compile(source)
  while source and not chunk do
    source = source .. "\n" .. (terminal.read_line(">> ") or error("stdin: the input ends within a statement", 0))
    chunk = compile(source)
  end
  if chunk then
    show(chunk())
  end
  return chunk ~= nil
end

function repl.run()
  rawset(_G, "tycho", tycho)
  rawset(_G, "models", require("tycho.models"))
  if terminal.is_interactive() then
    io.stderr:write(("Tycho %s, with `tycho` and `models` loaded. Ctrl-D leaves.\n"):format(tycho.version))
  end
  terminal.converse(turn)
end

return repl
