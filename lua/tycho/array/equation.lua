-- Parsing the equation of an `einsum`, such as "...ij,jk->...ik", with a cache of the latest ones.
local frame = require("tycho.array.frame")

local ipairs, type = ipairs, type
local fail = frame.fail

local equation = {}

--- Stands for "..." in a list of labels. A letter's label is its byte.
equation.ELLIPSIS = 0

local MOST_CACHED, LONGEST_CACHED = 256, 256
local FIRST_LETTER, LAST_LETTER = ("Az"):byte(1, 2)

---@class tycho.Equation
---@field inputs integer[][] the labels of each operand
---@field output integer[]

---@type table<string, tycho.Equation>
local cache, cached = {}, 0

---@param text string
---@return integer[]
local function read_labels(text)
  local before, after = text:match("^([^.]*)%.%.%.([^.]*)$")
  local labels, letters = {}, before and before .. after or text
  if letters:find("[^A-Za-z]") then
    fail("each term must consist of letters and at most one '...', got '%.40s'", text)
  elseif #letters > frame.MAX_RANK then
    fail("an array has at most %d axes, but '%.40s' names %d", frame.MAX_RANK, text, #letters)
  end
  letters = before and before .. "\0" .. after or text
  for i = 1, #letters do
    labels[i] = letters:byte(i)
  end
  return labels
end

--- Without an arrow: the ellipsis, then the letters that appear once, in ASCII's order.
---@param counts table<integer, integer>
---@return integer[]
local function implicit_output(counts)
  local output = { equation.ELLIPSIS }
  for label = FIRST_LETTER, LAST_LETTER do
    output[#output + 1] = counts[label] == 1 and label or nil
  end
  return output
end

---@param labels integer[]
---@param label integer
---@return integer? axis
function equation.axis_of(labels, label)
  for i = 1, #labels do
    if labels[i] == label then
      return i - 1
    end
  end
end

---@param text string
---@return tycho.Equation
local function parse(text)
  text = text:gsub(" ", "")
  local arrow, inputs, counts = text:find("->", 1, true), {}, {}
  for term in (text:sub(1, (arrow or 0) - 1) .. ","):gmatch("([^,]*),") do
    inputs[#inputs + 1] = read_labels(term)
    for _, label in ipairs(inputs[#inputs]) do
      counts[label] = (counts[label] or 0) + 1
    end
  end
  local output, seen = arrow and read_labels(text:sub(arrow + 2)) or implicit_output(counts), {}
  for _, label in ipairs(output) do
    if seen[label] or not counts[label] and label ~= equation.ELLIPSIS then
      fail("the output's '%c' %s", label, seen[label] and "appears twice" or "is in no operand")
    end
    seen[label] = true
  end
  return { inputs = inputs, output = output }
end

--- The parsed equation, which must not be changed.
---@param text any
---@return tycho.Equation
function equation.read(text)
  if type(text) ~= "string" then
    frame.expected("the equation", "a string", text)
  end
  local parsed = cache[text]
  if not parsed then
    parsed = parse(text)
    if cached == MOST_CACHED then
      cache, cached = {}, 0
    end
    if #text <= LONGEST_CACHED then
      cache[text], cached = parsed, cached + 1
    end
  end
  return parsed
end

return equation
