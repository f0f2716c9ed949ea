-- Running statements. Each appends its texts to `output`, and returns "break" or "continue" to leave a loop's body.
local evaluate = require("tycho.jinja.evaluate")
local limits = require("tycho.jinja.limits")
local printing = require("tycho.jinja.printing")
local text = require("tycho.jinja.text")
local values = require("tycho.jinja.values")

local ipairs = ipairs

---@alias tycho.jinja.Jump "break"|"continue"|nil

---@type table<string, fun(node: tycho.jinja.Node, scope: tycho.jinja.Scope, output: table): tycho.jinja.Jump>
local rules = {}

---@param body tycho.jinja.Node[]
---@param scope tycho.jinja.Scope
---@param output tycho.jinja.Text[]
---@return tycho.jinja.Jump
local function run(body, scope, output)
  for i = 1, #body do
    local node = body[i]
    limits.run.line = node.line
    local jump = limits.nested(rules[node.type], node, scope, output)
    if jump then
      return jump
    end
  end
  return nil
end

---@param body tycho.jinja.Node[]
---@param scope tycho.jinja.Scope
---@return tycho.jinja.Text
local function render(body, scope)
  local output = {}
  run(body, scope, output)
  return text.join(output)
end

---@param target tycho.jinja.Node
---@param value tycho.jinja.Value
---@param scope tycho.jinja.Scope
local function assign(target, value, scope)
  if target.type == "variable" then
    scope[target.name] = value
  elseif target.type == "attribute" then
    values.expect(evaluate(target.subject, scope), "namespace", "what gets an attribute").map[target.name] = value
  else
    local items = values.items(value)
    if #items ~= #target then
      limits.fail("expected %d values to unpack, got %d", #target, #items)
    end
    for i = 1, #target do
      limits.nested(assign, target[i], items[i], scope)
    end
  end
end

function rules.print(node, scope, output)
  output[#output + 1] = printing.str(evaluate(node.value, scope))
end

function rules.set(node, scope)
  assign(node.target, evaluate(node.value, scope), scope)
end

-- `node.result` is a statement that reads the body's output from a variable which no template can spell.
function rules.capture(node, scope, output)
  local captured = {}
  local jump = run(node.body, { scope }, captured)
  if jump then
    return jump
  end
  scope[node.variable] = text.join(captured)
  return limits.nested(rules[node.result.type], node.result, scope, output)
end

function rules.with(node, scope, output)
  local inner = { scope }
  for _, binding in ipairs(node) do
    assign(binding.target, evaluate(binding.value, scope), inner)
  end
  return run(node.body, inner, output)
end

function rules.jump(node)
  return node.tag
end

rules["if"] = function(node, scope, output)
  for i = 1, #node do
    local branch = node[i]
    limits.run.line = branch.line
    if not branch.condition or values.is_true(evaluate(branch.condition, scope)) then
      return run(branch.body, scope, output)
    end
  end
end

--- The variable `loop`.
---@class tycho.jinja.Loop
---@field kind "loop"
---@field index integer from 1
---@field items tycho.jinja.Value[] those that have passed the loop's condition so far
---@field reach fun(count: number): integer tests items until that many have passed, and gives the number of `items`

--- The condition sees what the body has done to a namespace, so items are tested no earlier than Jinja tests them.
---@param node tycho.jinja.Node
---@param scope tycho.jinja.Scope
---@return tycho.jinja.Loop
local function start_loop(node, scope)
  local candidates = values.items(evaluate(node.items, scope))
  local items, tested = node.condition and {} or candidates, node.condition and 0 or #candidates
  local function reach(count)
    while #items < count and tested < #candidates do
      tested = tested + 1
      local inner, candidate = { scope }, candidates[tested]
      assign(node.target, candidate, inner)
      if values.is_true(evaluate(node.condition, inner)) then
        items[#items + 1] = candidate
      end
    end
    return #items
  end
  return { kind = "loop", index = 0, items = items, reach = reach }
end

-- As in Jinja, `else` runs unless some pass got to the end of the body.
rules["for"] = function(node, scope, output)
  local loop, jump, completed = start_loop(node, scope), nil, false
  while jump ~= "break" and loop.reach(loop.index + 1) > loop.index do
    limits.spend(2)
    loop.index = loop.index + 1
    local inner = { scope, loop = loop }
    assign(node.target, loop.items[loop.index], inner)
    jump = run(node.body, inner, output)
    completed = completed or not jump
  end
  return node.otherwise and not completed and run(node.otherwise, { scope }, output) or nil
end

--- The scope of one call of a macro. Surplus arguments go to `varargs` and `kwargs`, if its body reads them.
---@param macro tycho.jinja.Node
---@param outer tycho.jinja.Scope
---@param arguments tycho.jinja.Value[]
---@param named? tycho.jinja.Value
---@return tycho.jinja.Scope
local function bind_arguments(macro, outer, arguments, named)
  local scope, varargs, kwargs = { outer }, { kind = "tuple" }, values.dict()
  limits.spend(4 + #macro.parameters)
  for i, argument in ipairs(arguments) do
    if macro.parameters[i] then
      scope[macro.parameters[i]] = argument
    else
      varargs[#varargs + 1] = argument
    end
  end
  for _, key in ipairs(named and named.keys or {}) do
    local name = values.hash(key)
    if (macro.places[name] or 0) > #arguments then
      scope[name] = named.map[name]
    elseif macro.kwargs then
      values.put(kwargs, key, named.map[name])
    else
      limits.fail("the macro '%.40s' got an unexpected argument '%.40s'", macro.name, name)
    end
  end
  if #varargs > 0 and not macro.varargs then
    limits.fail("the macro '%.40s' takes at most %d arguments, got %d", macro.name, #macro.parameters, #arguments)
  end
  scope.varargs, scope.kwargs = macro.varargs and varargs or scope.varargs, macro.kwargs and kwargs or scope.kwargs
  for i, name in ipairs(macro.parameters) do
    if scope[name] == nil then
      scope[name] = values.undefined(name)
      if macro.defaults[i] then
        scope[name] = evaluate(macro.defaults[i], scope)
      end
    end
  end
  return scope
end

function rules.macro(node, scope)
  local function call(arguments, named)
    local line = limits.run.line
    local result = render(node.body, bind_arguments(node, scope, arguments, named))
    limits.run.line = line
    return result
  end
  scope[node.name] = { kind = "function", name = node.name, call = call }
end

return render
