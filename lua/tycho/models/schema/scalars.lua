-- The grammar of JSON's strings, numbers and white space.
local grammar = require("tycho.models.schema.grammar")

local END, either, literal, set, times = grammar.END, grammar.either, grammar.literal, grammar.set, grammar.times

local scalars = {}

-- Every list below is finite, so that a model cannot go on for ever outside a string.
local MOST_INDENT, MOST_DIGITS = 20, 18

--- A bounded number has at most this many digits, so that it still lies within its bounds as a double.
local EXACT_DIGITS = 15
scalars.EXACT_DIGITS = EXACT_DIGITS

local SPACE = either({ END, literal(" ", END), literal("\n", times(set(" \t", END), 0, MOST_INDENT, END)) })

---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function scalars.space(next)
  return grammar.call(SPACE, next)
end

--- A byte of each set in turn.
---@param sets string[]
---@return tycho.GrammarNode
local function sequence(sets)
  local node = END
  for i = #sets, 1, -1 do
    node = set(sets[i], node)
  end
  return node
end

local HEX, TAIL = "0-9a-fA-F", "\128-\191"

-- An escape is never a lone surrogate or a zero byte, which many parsers refuse.
local CODE_POINT = either({
  sequence({ "0", "0", "0", "1-9a-fA-F" }),
  sequence({ "0", "0", "1-9a-fA-F", HEX }),
  sequence({ "0", "1-9a-fA-F", HEX, HEX }),
  sequence({ "1-9a-cefA-CEF", HEX, HEX, HEX }),
  sequence({ "dD", "0-7", HEX, HEX }),
  sequence({ "dD", "89abAB", HEX, HEX, "\\", "u", "dD", "c-fC-F", HEX, HEX }),
})

--- The well-formed sequences of UTF-8 with several bytes.
local MULTIBYTE = {
  { "\194-\223", TAIL },
  { "\224", "\160-\191", TAIL },
  { "\225-\236\238\239", TAIL, TAIL },
  { "\237", "\128-\159", TAIL },
  { "\240", "\144-\191", TAIL, TAIL },
  { "\241-\243", TAIL, TAIL, TAIL },
  { "\244", "\128-\143", TAIL, TAIL },
}

local CHARACTER = either({
  set(" !#-[]-\127", END),
  literal("\\", either({ set('"\\/bfnrt', END), literal("u", CODE_POINT) })),
})
for _, sets in ipairs(MULTIBYTE) do
  table.insert(CHARACTER.options, sequence(sets))
end
scalars.CHARACTER = CHARACTER

---@param least number
---@param most number
---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function scalars.string(least, most, next)
  local characters = times(CHARACTER, least, most, literal('"', next))
  characters.is_text = least <= most
  return literal('"', characters)
end

local DIGIT = set("0-9", END)

---@param is_integer boolean
---@return tycho.GrammarNode
local function any_number(is_integer)
  local power = times(DIGIT, 1, 2, END)
  local exponent = either({ END, set("eE", either({ power, set("+-", power) })) })
  local rest = is_integer and END or either({ exponent, literal(".", times(DIGIT, 1, MOST_DIGITS, exponent)) })
  local magnitude = either({ literal("0", rest), set("1-9", times(DIGIT, 0, MOST_DIGITS - 1, rest)) })
  return either({ magnitude, literal("-", magnitude) })
end

---@class tycho.Bound
---@field value number
---@field is_open boolean the value itself lies outside

--- The numbers between two bounds of 0 or more that have `width` digits before the point. It follows the digits of
--- either bound for as long as a number shares them.
---@param low tycho.Bound
---@param high tycho.Bound
---@param width integer
---@param is_integer boolean
---@return tycho.GrammarNode
local function magnitudes(low, high, width, is_integer)
  local length, free = is_integer and width or EXACT_DIGITS, {}
  local function text_of(digits)
    return digits:sub(1, width) .. "." .. digits:sub(width + 1)
  end
  local function is_within(digits)
    local value = tonumber(text_of(digits))
    return (value > low.value or value == low.value and not low.is_open)
      and (value < high.value or value == high.value and not high.is_open)
  end
  local function any_after(count) -- once no digit can leave the bounds
    local fraction = times(DIGIT, count > width and 0 or 1, length - math.max(count, width), END)
    free[count] = free[count] or count > width and fraction
      or times(DIGIT, width - count, width - count, either({ END, literal(".", fraction) }))
    return free[count]
  end
  local function after(digits)
    local least, most = digits .. ("0"):rep(length - #digits), digits .. ("9"):rep(length - #digits)
    if tonumber(text_of(most)) < low.value or tonumber(text_of(least)) > high.value then
      return nil
    elseif #digits > 0 and is_within(least) and is_within(most) then
      return any_after(#digits)
    elseif width > 1 and digits == "" and is_within("1" .. least:sub(2)) and is_within(most) then
      return grammar.range(("1"):byte(), ("9"):byte(), any_after(1))
    end
    local options = {}
    for digit = digits == "" and width > 1 and 1 or 0, #digits < length and 9 or -1 do
      local rest, last = after(digits .. digit), options[#options]
      if last and last.next == rest then
        last.high = last.high + 1
      else
        options[#options + 1] = rest and literal(tostring(digit), rest)
      end
    end
    local more = #digits == width and literal(".", either(options)) or either(options)
    return #digits >= width and is_within(least) and either({ END, more }) or more
  end
  return after("") or either({})
end

--- A rule for the numbers within the bounds. With any bound they have no exponent.
---@param low tycho.Bound
---@param high tycho.Bound
---@param is_integer boolean
---@return tycho.GrammarNode
function scalars.number(low, high, is_integer)
  if low.value == -math.huge and high.value == math.huge then
    return any_number(is_integer)
  end
  local positive, negative = {}, {}
  local below_zero = high.value < 0 and { value = -high.value, is_open = high.is_open } or { value = 0, is_open = true }
  for width = 1, EXACT_DIGITS do
    positive[width] = magnitudes(low, high, width, is_integer)
    negative[width] = magnitudes(below_zero, { value = -low.value, is_open = low.is_open }, width, is_integer)
  end
  return either({ either(positive), literal("-", either(negative)) })
end

return scalars
