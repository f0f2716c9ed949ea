-- The values of expressions.
local builtin = require("tycho.jinja.builtin")
local filters = require("tycho.jinja.filters")
local globals = require("tycho.jinja.globals")
local limits = require("tycho.jinja.limits")
local members = require("tycho.jinja.members")
local operators = require("tycho.jinja.operators")
local tests = require("tycho.jinja.tests")
local text = require("tycho.jinja.text")
local values = require("tycho.jinja.values")

local ipairs = ipairs
local is_true, nested = values.is_true, limits.nested

--- Variables by name, and at index 1 the enclosing scope.
---@alias tycho.jinja.Scope table

---@type table<string, fun(node: tycho.jinja.Node, scope: tycho.jinja.Scope): tycho.jinja.Value>
local rules = {}

---@param node tycho.jinja.Node
---@param scope tycho.jinja.Scope
---@return tycho.jinja.Value
local function evaluate(node, scope)
  return nested(rules[node.type], node, scope)
end

function rules.constant(node)
  return node.value
end

function rules.variable(node, scope)
  local name = node.name
  while scope[name] == nil do
    limits.spend(0.125)
    scope = scope[1]
    if not scope then
      return globals[name] or values.undefined(name)
    end
  end
  return scope[name]
end

function rules.sequence(node, scope)
  local sequence = { kind = node.kind }
  for i = 1, #node do
    sequence[i] = evaluate(node[i], scope)
  end
  return sequence
end

function rules.dict(node, scope)
  local dict = values.dict()
  for i = 1, #node, 2 do
    values.put(dict, evaluate(node[i], scope), evaluate(node[i + 1], scope))
  end
  return dict
end

function rules.attribute(node, scope)
  return members.attribute(evaluate(node.subject, scope), node.name)
end

function rules.item(node, scope)
  return members.item(evaluate(node.subject, scope), evaluate(node.key, scope))
end

function rules.slice(node, scope)
  local subject = evaluate(node.subject, scope)
  return members.slice(subject, evaluate(node.start, scope), evaluate(node.stop, scope), evaluate(node.step, scope))
end

---@param node tycho.jinja.Node
---@param scope tycho.jinja.Scope
---@return tycho.jinja.Value[] positional
---@return tycho.jinja.Value? named a dict
local function arguments_of(node, scope)
  local positional, named = {}, nil
  for _, argument in ipairs(node.arguments) do
    local value = evaluate(argument.value, scope)
    if argument.name then
      named = named or values.dict()
      values.put(named, text.new(argument.name), value)
    elseif argument.spread == "**" then
      named = named or values.dict()
      for _, pair in ipairs(values.pairs("list", values.expect(value, "dict", "what follows **"))) do
        values.put(named, values.expect(pair[1], "str", "the name of an argument"), pair[2])
      end
    elseif argument.spread then
      for _, item in ipairs(values.collect("list", values.items(value))) do
        positional[#positional + 1] = item
      end
    else
      positional[#positional + 1] = value
    end
  end
  return positional, named
end

function rules.call(node, scope)
  return values.expect(evaluate(node.subject, scope), "function", "what is called").call(arguments_of(node, scope))
end

function rules.filter(node, scope)
  return builtin.call(filters, "filter", node.name, evaluate(node.subject, scope), arguments_of(node, scope))
end

function rules.test(node, scope)
  return builtin.call(tests, "test", node.name, evaluate(node.subject, scope), arguments_of(node, scope))
end

function rules.sign(node, scope)
  local value = evaluate(node.subject, scope)
  if not values.number(values.defined(value)) then
    limits.fail("'%s' does not apply to %s", node.operator, values.kind(value))
  end
  return operators["*"](value, node.operator == "-" and -1 or 1)
end

function rules.binary(node, scope)
  return operators[node.operator](evaluate(node[1], scope), evaluate(node[2], scope))
end

function rules.comparison(node, scope)
  local left = evaluate(node[1], scope)
  for i = 2, #node do
    local right = evaluate(node[i], scope)
    if not operators[node.operators[i - 1]](left, right) then
      return false
    end
    left = right
  end
  return true
end

rules["not"] = function(node, scope)
  return not is_true(evaluate(node.subject, scope))
end

rules["and"] = function(node, scope)
  local left = evaluate(node[1], scope)
  if is_true(left) then
    return evaluate(node[2], scope)
  end
  return left
end

rules["or"] = function(node, scope)
  local left = evaluate(node[1], scope)
  return is_true(left) and left or evaluate(node[2], scope)
end

function rules.conditional(node, scope)
  local branch = is_true(evaluate(node.condition, scope)) and node.chosen or node.otherwise
  return not branch and values.undefined("else", "conditional expression") or evaluate(branch, scope)
end

return evaluate
