-- The grammar of expressions, by recursive descent, which never backtracks. parse.lua adds the statements.
local limits = require("tycho.jinja.limits")
local text = require("tycho.jinja.text")
local values = require("tycho.jinja.values")

--- A node of the syntax tree. Its `type` names its function in evaluate.lua or render.lua, which reads the rest.
---@alias tycho.jinja.Node table

---@class tycho.jinja.Parser
---@field tokens tycho.jinja.Token[]
---@field index integer
---@field token tycho.jinja.Token the next one
---@field mentions table<string, integer> the index of the latest token at which each variable is read
---@field in_loop boolean
local Parser = {}
Parser.__index = Parser

local set_of = values.set_of

local CONSTANTS = {
  ["true"] = true, True = true, ["false"] = false, False = false, none = values.NONE, None = values.NONE,
}
local COMPARISONS = set_of("== != < <= > >= in")
local ARITHMETIC = { set_of("+ -"), set_of("~"), set_of("* / // %"), (set_of("**")) } -- the loosest first
local TUPLE_ENDS = set_of("}} %} ) ] in")
local TOKEN_NAMES = { string = "a string", int = "a number", float = "a number", ["end"] = "the end of the template" }
local NO_TEST_ARGUMENT = set_of("else or and")

--- The next token, or one further on, if it is a name or a symbol.
---@param ahead? integer
---@return string?
function Parser:word(ahead)
  local token = self.tokens[self.index + (ahead or 0)]
  return token and (token.type == "name" or token.type == "symbol") and token.value or nil
end

---@return any value that of the token that it takes
function Parser:advance()
  local value = self.token.value
  self.index = self.index + 1
  self.token = self.tokens[self.index]
  limits.run.line = self.token.line
  return value
end

---@param word string
---@return boolean
function Parser:accept(word)
  return self:word() == word and self:advance() ~= nil
end

---@param expectation string
---@return any never
function Parser:unexpected(expectation)
  local found = TOKEN_NAMES[self.token.type] or ("'%.40s'"):format(self:word())
  return limits.malformed("expected %s, got %s", expectation, found)
end

---@param word string
function Parser:expect(word)
  if not self:accept(word) then
    self:unexpected("'" .. word .. "'")
  end
end

---@return string
function Parser:name()
  return self.token.type == "name" and self:advance() or self:unexpected("a name")
end

--- Calls `read_item` for each item up to the closing bracket. A last comma is allowed.
---@param closing string
---@param read_item fun()
function Parser:items(closing, read_item)
  while not self:accept(closing) do
    read_item()
    if not self:accept(",") then
      return self:expect(closing)
    end
  end
end

--- One item, or a tuple of several without brackets.
---@param read_item? fun(self: tycho.jinja.Parser): tycho.jinja.Node
---@return tycho.jinja.Node
function Parser:tuple(read_item)
  read_item = read_item or self.expression
  local node = { type = "sequence", kind = "tuple", read_item(self) }
  if self:word() ~= "," then
    return node[1]
  end
  while self:accept(",") and not TUPLE_ENDS[self:word()] do
    node[#node + 1] = read_item(self)
  end
  return node
end

--- The arguments of a call, if a bracket follows. Those with a name come last.
---@return { name?: string, spread?: string, value: tycho.jinja.Node }[]
function Parser:arguments()
  local arguments, named = {}, false
  if self:accept("(") then
    self:items(")", function()
      local argument = { spread = (self:word() == "*" or self:word() == "**") and self:advance() or nil }
      if not argument.spread and self:word(1) == "=" then
        argument.name, named = self:name(), true
        self:advance()
      elseif named and not argument.spread then
        limits.malformed("an argument without a name follows one with a name")
      end
      arguments[#arguments + 1], argument.value = argument, self:expression()
    end)
  end
  return arguments
end

---@return tycho.jinja.Node
function Parser:literal()
  local type = self.token.type
  if type == "int" or type == "float" then
    return { type = "constant", value = values[type](self:advance()) }
  end
  local pieces = {}
  while self.token.type == "string" do
    pieces[#pieces + 1] = text.new(self:advance())
  end
  if #pieces == 0 then
    self:unexpected("an expression")
  end
  return { type = "constant", value = text.new(text.bytes(text.join(pieces))) }
end

---@return tycho.jinja.Node
function Parser:primary()
  local node
  if self.token.type == "name" then
    local name = self:advance()
    self.mentions[name] = self.index
    node = CONSTANTS[name] == nil and { type = "variable", name = name }
      or { type = "constant", value = CONSTANTS[name] }
  elseif self:accept("(") then
    node = self:word() == ")" and { type = "sequence", kind = "tuple" } or self:tuple()
    self:expect(")")
  elseif self:accept("[") then
    node = { type = "sequence", kind = "list" }
    self:items("]", function()
      node[#node + 1] = self:expression()
    end)
  elseif self:accept("{") then
    node = { type = "dict" }
    self:items("}", function()
      node[#node + 1] = self:expression()
      self:expect(":")
      node[#node + 1] = self:expression()
    end)
  end
  return node or self:literal()
end

--- What follows a `[`: an index or a slice.
---@param subject tycho.jinja.Node
---@return tycho.jinja.Node
function Parser:subscript(subject)
  local function bound()
    return self:word() ~= ":" and self:word() ~= "]" and self:tuple() or { type = "constant", value = values.NONE }
  end
  local node = { type = "item", subject = subject, key = self:word() == "]" and self:unexpected("an index") or bound() }
  if self:accept(":") then
    node = { type = "slice", subject = subject, start = node.key, stop = bound() }
    self:accept(":")
    node.step = bound()
  end
  self:expect("]")
  return node
end

--- Attributes, subscripts and calls.
---@param node tycho.jinja.Node
---@return tycho.jinja.Node
function Parser:postfix(node)
  while true do
    if self:accept(".") then
      node = self.token.type == "int" and { type = "item", subject = node, key = self:literal() }
        or { type = "attribute", subject = node, name = self:name() }
    elseif self:accept("[") then
      node = self:subscript(node)
    elseif self:word() == "(" then
      node = { type = "call", subject = node, arguments = self:arguments() }
    else
      return node
    end
  end
end

--- What follows an `is`. One argument needs no brackets, as in `x is divisibleby 3`.
---@param subject tycho.jinja.Node
---@return tycho.jinja.Node
function Parser:test(subject)
  local negated = self:accept("not")
  local node = { type = "test", subject = subject, name = self:name() }
  local word = self:word()
  if self.token.type == "symbol" and word ~= "[" and word ~= "{" or NO_TEST_ARGUMENT[word] then
    node.arguments = self:arguments()
  else
    node.arguments = { { value = self:postfix(self:primary()) } }
  end
  return negated and { type = "not", subject = node } or node
end

--- What follows a `|`.
---@param subject tycho.jinja.Node
---@return tycho.jinja.Node
function Parser:filter(subject)
  return { type = "filter", subject = subject, name = self:name(), arguments = self:arguments() }
end

---@return tycho.jinja.Node
function Parser:signed()
  if self:word() == "-" or self:word() == "+" then
    return { type = "sign", operator = self:advance(), subject = limits.nested(self.signed, self) }
  end
  return self:postfix(self:primary())
end

--- Filters and tests bind tighter than any operator but a sign.
---@return tycho.jinja.Node
function Parser:filtered()
  local node = self:signed()
  while self:word() == "|" or self:word() == "is" do
    node = self:advance() == "|" and self:filter(node) or self:test(node)
  end
  return node
end

--- Operators of this level of ARITHMETIC or a later one, by precedence climbing. All group from the left.
---@param lowest integer
---@return tycho.jinja.Node
function Parser:arithmetic(lowest)
  local node = self:filtered()
  for level = #ARITHMETIC, lowest, -1 do
    while ARITHMETIC[level][self:word()] do
      node = { type = "binary", operator = self:advance(), node, limits.nested(self.arithmetic, self, level + 1) }
    end
  end
  return node
end

--- Comparisons form a chain, as in `a < b <= c`.
---@return tycho.jinja.Node
function Parser:comparison()
  if self:accept("not") then
    return { type = "not", subject = limits.nested(self.comparison, self) }
  end
  local node = { type = "comparison", operators = {}, self:arithmetic(1) }
  while COMPARISONS[self:word()] or self:word() == "not" and self:word(1) == "in" do
    node.operators[#node] = (self:accept("not") and "not " or "") .. self:advance()
    node[#node + 1] = self:arithmetic(1)
  end
  return #node > 1 and node or node[1]
end

---@return tycho.jinja.Node
function Parser:conjunction()
  local node = self:comparison()
  while self:accept("and") do
    node = { type = "and", node, self:comparison() }
  end
  return node
end

--- An expression that an `if` ends.
---@return tycho.jinja.Node
function Parser:disjunction()
  local node = limits.nested(self.conjunction, self)
  while self:accept("or") do
    node = { type = "or", node, limits.nested(self.conjunction, self) }
  end
  return node
end

---@return tycho.jinja.Node
function Parser:conditional()
  local node = self:disjunction()
  while self:accept("if") do
    node = { type = "conditional", chosen = node, condition = self:disjunction() }
    node.otherwise = self:accept("else") and self:expression() or nil
  end
  return node
end

---@return tycho.jinja.Node
function Parser:expression()
  return limits.nested(self.conditional, self)
end

return Parser
