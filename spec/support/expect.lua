-- Assertions that the specs of values share.
local assert = require("luassert")
local tycho = require("tycho")

local expect = {}

--- A value as one line of text, for the message of a failure.
function expect.show(value)
  if type(value) ~= "table" then
    return tostring(value)
  end
  local listed, named = {}, {}
  for key, entry in pairs(value) do
    if type(key) == "number" then
      listed[key] = expect.show(entry)
    else
      named[#named + 1] = key .. " = " .. expect.show(entry)
    end
  end
  table.sort(named)
  for _, entry in ipairs(named) do
    listed[#listed + 1] = entry
  end
  return "{" .. table.concat(listed, ", ") .. "}"
end

--- `fn(...)` must raise an error of this kind, whose message contains `text`. Returns the message.
function expect.refused(kind, text, fn, ...)
  local ok, message = pcall(fn, ...)
  assert(not ok, ("expected the error '%s', but the call succeeded"):format(text))
  assert.matches("^[^\n]+%.lua:%d+: tycho: " .. kind .. ": ", message)
  assert.matches(text, message, 1, true)
  return message
end

--- Compares two strings of bytes, and reports only the first difference.
function expect.bytes(expected, actual)
  assert.equal(#expected, #actual, "the number of bytes")
  if expected == actual then
    return
  end
  local at = 1
  while expected:byte(at) == actual:byte(at) do
    at = at + 1
  end
  error(("byte %d of %d is 0x%02x, not 0x%02x"):format(at - 1, #actual, actual:byte(at), expected:byte(at)), 2)
end

local function combinations(choices)
  local names, cases = {}, { {} }
  for name in pairs(choices) do
    names[#names + 1] = name
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local longer = {}
    for _, case in ipairs(cases) do
      for _, value in ipairs(choices[name]) do
        local copy = { [name] = value }
        for key, chosen in pairs(case) do
          copy[key] = chosen
        end
        longer[#longer + 1] = copy
      end
    end
    cases = longer
  end
  return cases
end

--- Calls `fn(case)` for each combination of `{ name = { value, ... }, ... }`, then reports all that failed.
--- The arrays that a call makes are freed when it ends.
function expect.sweep(choices, fn)
  local cases, failures = combinations(choices), {}
  assert(#cases > 0, "the sweep is empty")
  for _, case in ipairs(cases) do
    local label = expect.show(case)
    local ok, failure = pcall(tycho.scope, fn, case)
    if not ok then
      failures[#failures + 1] = label .. ": " .. tostring(type(failure) == "table" and failure.message or failure)
    end
  end
  if #failures > 0 then
    error(("%d of %d combinations failed:\n%s"):format(#failures, #cases, table.concat(failures, "\n")), 2)
  end
end

return expect
