-- A grammar over bytes, as a graph of nodes. Each builder takes the node that follows, and returns its own first one.
local grammar = {}

--- One of four kinds: a byte from `low` to `high`; one of the `options`; from `least` to `most` times the rule `body`;
--- or the end of a rule, which has none of those.
---@class tycho.GrammarNode
---@field low? integer
---@field high? integer
---@field options? tycho.GrammarNode[]
---@field body? tycho.GrammarNode
---@field least? number
---@field most? number
---@field is_text? boolean the body is a character of a JSON string, and `next` is the closing quote
---@field next? tycho.GrammarNode

grammar.END = {}

---@param low integer
---@param high integer
---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function grammar.range(low, high, next)
  return { low = low, high = high, next = next }
end

---@param text string
---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function grammar.literal(text, next)
  for i = #text, 1, -1 do
    next = grammar.range(text:byte(i), text:byte(i), next)
  end
  return next
end

--- Nothing matches an empty list.
---@param options tycho.GrammarNode[]
---@return tycho.GrammarNode
function grammar.either(options)
  return { options = options }
end

--- One byte of a set that is written as in a pattern, such as "0-9a-f".
---@param set string
---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function grammar.set(set, next)
  local options, at = {}, 1
  while at <= #set do
    local last = set:sub(at + 1, at + 1) == "-" and at + 2 <= #set and at + 2 or at
    options[#options + 1] = grammar.range(set:byte(at), set:byte(last), next)
    at = last + 1
  end
  return grammar.either(options)
end

--- A rule is a graph that leads to END. Unless `most` is 1, it must take at least a byte.
---@param rule tycho.GrammarNode
---@param least number
---@param most number
---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function grammar.times(rule, least, most, next)
  return least <= most and { body = rule, least = least, most = most, next = next } or grammar.either({})
end

---@param rule tycho.GrammarNode
---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function grammar.call(rule, next)
  return grammar.times(rule, 1, 1, next)
end

--- One of the texts. They form a trie, so that a long list is as quick to match as a short one.
---@param texts string[]
---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function grammar.literals(texts, next)
  if #texts == 1 then
    return grammar.literal(texts[1], next)
  end
  local root, branches = grammar.either({}), {}
  for _, text in ipairs(texts) do
    local node = root
    for i = 1, #text do
      local byte, children = text:byte(i), branches[node] or {}
      if not children[byte] then
        branches[node], children[byte] = children, grammar.either({})
        table.insert(node.options, grammar.range(byte, byte, children[byte]))
      end
      node = children[byte]
    end
    table.insert(node.options, next)
  end
  return root
end

return grammar
