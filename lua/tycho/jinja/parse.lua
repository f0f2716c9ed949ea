-- The grammar of statements: from a template's source to its syntax tree.
local limits = require("tycho.jinja.limits")
local text = require("tycho.jinja.text")
local tokenize = require("tycho.jinja.lexer")
local values = require("tycho.jinja.values")

---@class tycho.jinja.Parser
local Parser = require("tycho.jinja.parse_expressions")

local setmetatable = setmetatable

local LEFT_OUT = values.set_of("autoescape block call extends from import include")

--- For each tag, what reads the rest of its statement, up to the last `%}`.
---@type table<string, fun(parser: tycho.jinja.Parser): tycho.jinja.Node>
local tags = {}

---@param ends string for the message about a tag that does not belong here
---@return tycho.jinja.Node
function Parser:statement(ends)
  if self.token.type == "data" then
    return { type = "print", value = { type = "constant", value = text.new(self:advance()) } }
  elseif self:accept("{{") then
    local node = { type = "print", value = self:tuple() }
    self:expect("}}")
    return node
  end
  self:advance()
  local tag = self:name()
  if LEFT_OUT[tag] then
    limits.unsupported("the tag '%s'", tag)
  elseif not tags[tag] then
    limits.malformed("unexpected tag '%.40s'%s", tag, ends == "" and "" or "; expected " .. ends:gsub(" ", " or "))
  end
  local node = tags[tag](self)
  self:expect("%}")
  return node
end

--- The statements up to one of the tags in `ends`, or without any to the end of the template.
---@param ends string
---@return tycho.jinja.Node[] body
---@return string? end_tag
function Parser:statements(ends)
  local body, is_end = {}, values.set_of(ends)
  while self.token.type ~= "end" do
    if self:word() == "{%" and is_end[self:word(1)] then
      self:advance()
      return body, self:advance()
    end
    local line = self.token.line
    body[#body + 1] = limits.nested(self.statement, self, ends)
    body[#body].line = line
  end
  return body, ends ~= "" and self:unexpected((ends:gsub(" ", " or "))) or nil
end

--- Closes the current tag, and reads the statements that it encloses.
---@param ends string
---@param in_loop? boolean whether `break` may stand among them; by default as around them
---@return tycho.jinja.Node[] body
---@return string? end_tag
function Parser:body(ends, in_loop)
  self:accept(":")
  self:expect("%}")
  local outer = self.in_loop
  self.in_loop = in_loop or in_loop == nil and outer
  local body, end_tag = self:statements(ends)
  self.in_loop = outer
  return body, end_tag
end

--- What can be assigned to: a variable, an attribute of a namespace, or a tuple of them.
---@return tycho.jinja.Node
function Parser:target()
  return self:tuple(function()
    if self:accept("(") then
      local inner = limits.nested(self.target, self)
      self:expect(")")
      return inner
    end
    local node = self.token.type == "name" and self:primary() or self:unexpected("a name")
    if node.type ~= "variable" then
      limits.malformed("a constant cannot be assigned to")
    end
    return self:accept(".") and { type = "attribute", subject = node, name = self:name() } or node
  end)
end

--- Completes a `set` or `print` whose value is the output of the statements up to `end_tag`, through filters.
---@param result tycho.jinja.Node
---@param end_tag string
---@param has_filter boolean whether one follows at once, without a `|`
---@return tycho.jinja.Node
function Parser:capture(result, end_tag, has_filter)
  local node = { type = "capture", variable = "the block's output", result = result }
  result.value = { type = "variable", name = node.variable }
  while has_filter or self:accept("|") do
    result.value, has_filter = self:filter(result.value), false
  end
  node.body = self:body(end_tag)
  return node
end

tags["if"] = function(parser)
  local node = { type = "if" }
  local end_tag = "elif" ---@type string?
  while end_tag ~= "endif" do
    local branch = { line = parser.token.line }
    branch.condition = end_tag == "elif" and parser:tuple(parser.disjunction) or nil
    node[#node + 1] = branch
    branch.body, end_tag = parser:body(branch.condition and "elif else endif" or "endif")
  end
  return node
end

tags["for"] = function(parser)
  local node = { type = "for", target = parser:target() }
  parser:expect("in")
  node.items = parser:tuple(parser.disjunction)
  node.condition = parser:accept("if") and parser:expression() or nil
  if parser:word() == "recursive" then
    limits.unsupported("a recursive loop")
  end
  local body, end_tag = parser:body("else endfor", true)
  node.body, node.otherwise = body, end_tag == "else" and parser:body("endfor") or nil
  return node
end

for tag in ("break continue"):gmatch("%a+") do
  tags[tag] = function(parser)
    return parser.in_loop and { type = "jump", tag = tag } or limits.malformed("'%s' is outside a loop", tag)
  end
end

function tags.set(parser)
  local node = { type = "set", target = parser:target() }
  node.value = parser:accept("=") and parser:tuple() or nil
  return node.value and node or parser:capture(node, "endset", false)
end

function tags.filter(parser)
  return parser:capture({ type = "print" }, "endfilter", true)
end

function tags.print(parser)
  return { type = "print", value = parser:expression() }
end

function tags.with(parser)
  local node = { type = "with" }
  while parser:word() ~= "%}" do
    local target = (#node == 0 or parser:accept(",")) and parser:target() or parser:unexpected("','")
    parser:expect("=")
    node[#node + 1] = { target = target, value = parser:expression() }
  end
  node.body = parser:body("endwith")
  return node
end

-- transformers marks the assistant's text with this tag. It changes no output.
function tags.generation(parser)
  return { type = "with", body = (parser:body("endgeneration", false)) }
end

function tags.macro(parser)
  local node = { type = "macro", name = parser:name(), parameters = {}, places = {}, defaults = {} }
  parser:expect("(")
  parser:items(")", function()
    local index, name = #node.parameters + 1, parser:name()
    node.parameters[index], node.places[name] = name, index
    node.defaults[index] = parser:accept("=") and parser:expression() or nil
  end)
  local start = parser.index
  node.body = parser:body("endmacro", false)
  node.varargs, node.kwargs = (parser.mentions.varargs or 0) > start, (parser.mentions.kwargs or 0) > start
  return node
end

---@param source string valid UTF-8
---@return tycho.jinja.Node[]
return function(source)
  local tokens = tokenize(source)
  local parser = setmetatable({ tokens = tokens, index = 1, token = tokens[1], mentions = {}, in_loop = false }, Parser)
  return (parser:statements(""))
end
