-- From a JSON Schema to a grammar. Every text of the grammar fits the schema; the reverse need not hold.
local checks = require("tycho.checks")
local encode = require("tycho.json.encode")
local grammar = require("tycho.models.schema.grammar")
local json = require("tycho.json")
local layouts = require("tycho.json.layouts")
local pairs = require("tycho.pairs")
local scalars = require("tycho.models.schema.scalars")
local set_of = require("tycho.set_of")

local END, call, either, literal, space = grammar.END, grammar.call, grammar.either, grammar.literal, scalars.space

local ANNOTATIONS = set_of([[
  $schema $comment $defs definitions title description default examples deprecated readOnly writeOnly
]])

-- The type that each keyword constrains.
local TYPE_OF = {
  properties = "object", required = "object", additionalProperties = "object",
  items = "array", prefixItems = "array", minItems = "array", maxItems = "array",
  minLength = "string", maxLength = "string",
  minimum = "number", maximum = "number", exclusiveMinimum = "number", exclusiveMaximum = "number",
}

-- The keywords that decide a value alone, and those that may stand beside them.
local ALONE = { ["$ref"] = {}, anyOf = {}, const = set_of("type enum"), enum = set_of("type const") }

local MOST_SUBSCHEMAS = 2000

local ALL_TYPES = { "object", "array", "string", "number", "boolean", "null" }

--- A schema, with its place as a JSON pointer.
---@class tycho.Subschema
---@field schema any
---@field path string
---@field rule tycho.GrammarNode
---@field leads tycho.Subschema[] those that it may start with

---@class tycho.SchemaCompiler
---@field call string
---@field root any
---@field queue tycho.Subschema[]
---@field known table<any, tycho.Subschema>
---@field at tycho.Subschema
local Compiler = {}
Compiler.__index = Compiler

---@param kind string
---@param format string
---@param ... any
function Compiler:fail(kind, format, ...)
  checks.fail(kind, self.call, "schema at %s: " .. format, self.at.path, ...)
end

--- The value of a keyword, or nil.
---@param keyword string
---@param rule tycho.Rule
---@return any
function Compiler:read(keyword, rule)
  return checks.optional(self.call, ("schema at %s: %s"):format(self.at.path, keyword), self.at.schema[keyword], rule)
end

---@param keyword string
---@param rule tycho.Rule
---@return any[]
function Compiler:read_list(keyword, rule)
  return checks.list(self.call, ("schema at %s: %s"):format(self.at.path, keyword), self.at.schema[keyword] or {}, rule)
end

--- Each schema is compiled once, later, so references may form circles.
---@param schema any nil allows any value
---@param path string
---@return tycho.Subschema
function Compiler:find(schema, path)
  schema = schema == nil or schema
  if not self.known[schema] then
    if #self.queue == MOST_SUBSCHEMAS then
      self:fail("argument", "it has over %d schemas within it, which is the limit", MOST_SUBSCHEMAS)
    end
    self.known[schema] = { schema = schema, path = path, rule = either({}), leads = {} }
    table.insert(self.queue, self.known[schema])
  end
  return self.known[schema]
end

---@param schema any
---@param name string its place within the current schema
---@param next tycho.GrammarNode
---@return tycho.GrammarNode
function Compiler:value(schema, name, next)
  return call(self:find(schema, self.at.path .. "/" .. name).rule, next)
end

--- JSON has no NaN or infinity, and a larger integer has lost digits on its way into Lua.
---@param value any
function Compiler:check_numbers(value)
  if type(value) == "number" and (value ~= value or math.abs(value) >= 2 ^ 53) then
    self:fail("unsupported", "a number in enum or const must be less than 2^53 in size, got %.17g", value)
  end
  for _, member in pairs(type(value) == "table" and value or {}) do
    self:check_numbers(member)
  end
end

---@param value any
---@return string
function Compiler:text_of(value)
  self:check_numbers(value)
  return (encode(self.call, "schema", value):gsub(",\n *", ", "):gsub("\n *", ""))
end

---@param next tycho.GrammarNode
---@return tycho.GrammarNode
local function comma(next)
  return literal(",", space(next))
end

--- The builders of each type. They read the current schema.
---@type table<string, fun(self: tycho.SchemaCompiler): tycho.GrammarNode>
local TYPES = {}

function TYPES.null()
  return literal("null", END)
end

function TYPES.boolean()
  return grammar.literals({ "true", "false" }, END)
end

local COUNT = checks.integer(0, 2 ^ 53)

---@param self tycho.SchemaCompiler
function TYPES.string(self)
  return scalars.string(self:read("minLength", COUNT) or 0, self:read("maxLength", COUNT) or math.huge, END)
end

---@param is_integer boolean
---@return tycho.GrammarNode
function Compiler:number(is_integer)
  local function bound(closed_name, open_name, sign)
    local closed, open = self:read(closed_name, checks.number), self:read(open_name, checks.number)
    if closed ~= closed or open ~= open then
      self:fail("argument", "%s is NaN", closed ~= closed and closed_name or open_name)
    elseif -sign * (closed or open or 0) >= 10 ^ scalars.EXACT_DIGITS then
      self:fail("unsupported", "%s asks for over %d digits", closed and closed_name or open_name, scalars.EXACT_DIGITS)
    end
    local is_open = open ~= nil and (closed == nil or sign * open <= sign * closed)
    return { value = is_open and open or closed or sign * math.huge, is_open = is_open }
  end
  return scalars.number(bound("minimum", "exclusiveMinimum", -1), bound("maximum", "exclusiveMaximum", 1), is_integer)
end

---@param self tycho.SchemaCompiler
function TYPES.number(self)
  return self:number(false)
end

---@param self tycho.SchemaCompiler
function TYPES.integer(self)
  return self:number(true)
end

---@param self tycho.SchemaCompiler
function TYPES.array(self)
  local least, most = self:read("minItems", COUNT) or 0, self:read("maxItems", COUNT) or math.huge
  local first, items, close = self:read_list("prefixItems", checks.any), self.at.schema.items, space(literal("]", END))
  local count = math.min(math.max(#first, 1), most)
  local rest = grammar.times(comma(self:value(items, "items", END)), math.max(least - count, 0), most - count, close)
  for i = count, 1, -1 do
    local item = first[i] == nil and self:value(items, "items", rest)
      or self:value(first[i], "prefixItems/" .. (i - 1), rest)
    rest = either({ i > 1 and comma(item) or space(item), i > least and close or nil })
  end
  return literal("[", most == 0 and least == 0 and close or most > 0 and rest or either({}))
end

--- The names in the order of the schema's text. A Lua table has none, so there `required` gives it.
---@param properties table<string, any>
---@param required string[]
---@return string[]
local function names_in_order(properties, required)
  local names, listed, declared = {}, {}, json.keys(properties)
  for _, list in ipairs(layouts.keys[properties] and { declared, required } or { required, declared }) do
    for _, name in ipairs(list) do
      names[#names + 1], listed[name] = not listed[name] and name or nil, true
    end
  end
  return names
end

---@param self tycho.SchemaCompiler
function TYPES.object(self)
  local properties, required = self:read("properties", checks.table) or {}, self:read_list("required", checks.string)
  if properties[1] ~= nil then
    self:fail("argument", "properties must be an object, got a list")
  end
  local others, close = self.at.schema.additionalProperties, space(literal("}", END))
  local names, is_required = names_in_order(properties, required), {}
  if #names == 0 then
    local member = scalars.string(0, math.huge, literal(":", space(self:value(others, "additionalProperties", END))))
    local members = call(member, grammar.times(comma(member), 0, math.huge, close))
    return literal("{", either({ close, space(members) }))
  end
  for _, name in ipairs(required) do
    is_required[name] = true
  end
  local members, may_end = either({}), true -- of the names that follow the one in hand
  for i = #names, 1, -1 do
    local name, rest = names[i], either({ comma(members), may_end and close or nil })
    local value = properties[name] == nil and self:value(others, "additionalProperties", rest)
      or self:value(properties[name], "properties/" .. name, rest)
    members = either({ literal(self:text_of(name) .. ":", space(value)), not is_required[name] and members or nil })
    may_end = may_end and not is_required[name]
  end
  return literal("{", either({ space(members), may_end and close or nil }))
end

--- The types that `type` names. Without it, those that the other keywords are about.
---@param keywords string[]
---@return string[]
function Compiler:types(keywords)
  local given, implied = self.at.schema.type, {}
  for _, keyword in ipairs(keywords) do
    local name = TYPE_OF[keyword]
    if name and not implied[name] then
      implied[#implied + 1], implied[name] = name, true
    end
  end
  if given == nil then
    return implied[1] and implied or ALL_TYPES
  end
  local names = type(given) == "table" and self:read_list("type", checks.string) or { self:read("type", checks.string) }
  local is_listed = {}
  for _, name in ipairs(names) do
    if not TYPES[name] then
      self:fail("argument", "unknown type '%s'; the types are %s", name, checks.names(TYPES))
    elseif is_listed[name] then
      self:fail("argument", "type lists '%s' twice", name)
    end
    is_listed[name] = true
  end
  return names
end

local TYPE_OF_START = { ["{"] = "object", ["["] = "array", ['"'] = "string", t = "boolean", f = "boolean", n = "null" }

--- The values of `enum` and `const` that have one of the types.
---@param keywords string[]
---@param has table<string, true>
---@return tycho.GrammarNode
function Compiler:constants(keywords, has)
  local allowed, texts = set_of(table.concat(self:types(keywords), " ")), {}
  local only = has.const and self:text_of(self.at.schema.const)
  for _, value in ipairs(has.enum and self:read_list("enum", checks.any) or { json.null }) do
    local text = has.enum and self:text_of(value) or only --[[@as string]]
    local name = TYPE_OF_START[text:sub(1, 1)] or "number"
    local fits = allowed[name] or name == "number" and allowed.integer and text:find("^-?%d+$")
    texts[#texts + 1] = fits and text == (only or text) and text or nil
  end
  return grammar.literals(texts, END)
end

--- Follows `$ref`.
---@return tycho.Subschema
function Compiler:target()
  local reference, target = self:read("$ref", checks.string) or "", self.root
  if reference ~= "#" and reference:sub(1, 2) ~= "#/" then
    self:fail("unsupported", "$ref must point into this schema, as '#/$defs/name' does, got '%s'", reference)
  end
  local pointer = reference:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end)
  for part in pointer:gmatch("/([^/]*)") do
    local members, key = type(target) == "table" and target or {}, part:gsub("~1", "/"):gsub("~0", "~")
    target = members[members[1] ~= nil and key:find("^%d+$") and tonumber(key) + 1 or key]
    if target == nil then
      self:fail("argument", "$ref '%s' points to nothing", reference)
    end
  end
  return self:find(target, reference)
end

--- The keywords that constrain the current schema, as a list and as a set. It refuses those that are not supported.
---@return string[]
---@return table<string, true>
function Compiler:keywords()
  local schema, keywords, has = self.at.schema, {}, {}
  if type(schema) ~= "table" or schema[1] ~= nil then
    local kind = type(schema) == "table" and "list" or type(schema)
    self:fail("argument", "expected an object, true or false, got a %s", kind)
  end
  for _, keyword in ipairs(json.keys(schema)) do
    if TYPE_OF[keyword] or ALONE[keyword] or keyword == "type" then
      keywords[#keywords + 1], has[keyword] = keyword, true
    elseif not ANNOTATIONS[keyword] and not (keyword == "$id" and schema == self.root) then
      self:fail("unsupported", "the keyword '%s' is not supported", keyword)
    end
  end
  for _, keyword in ipairs(keywords) do
    for _, other in ipairs(ALONE[keyword] and keywords or {}) do
      if other ~= keyword and not ALONE[keyword][other] then
        self:fail("unsupported", "the keyword '%s' is not supported beside '%s'", other, keyword)
      end
    end
  end
  return keywords, has
end

---@param subschema tycho.Subschema
function Compiler:fill(subschema)
  local options, leads = subschema.rule.options, subschema.leads --[[@as table]]
  self.at = subschema.schema == true and { schema = {}, path = subschema.path } or subschema
  if subschema.schema == false then
    return
  end
  local keywords, has = self:keywords()
  if has.enum or has.const then
    options[1] = self:constants(keywords, has)
  elseif has["$ref"] then
    leads[1] = self:target()
  elseif has.anyOf then
    for i, schema in ipairs(self:read_list("anyOf", checks.any)) do
      leads[i] = self:find(schema, ("%s/anyOf/%d"):format(subschema.path, i - 1))
    end
  else
    for i, name in ipairs(self:types(keywords)) do
      options[i] = TYPES[name](self)
    end
  end
  for i, lead in ipairs(leads) do
    options[i] = lead.rule
  end
end

--- A schema that is one of its own alternatives says nothing, and validators loop on it.
function Compiler:refuse_circles()
  local is_open = {}
  local function visit(subschema, depth)
    if is_open[subschema] or depth > 100 then
      self.at = subschema
      self:fail("argument", "$ref and anyOf lead round in a circle, or through over 100 schemas")
    elseif is_open[subschema] == nil then
      is_open[subschema] = true
      for _, lead in ipairs(subschema.leads) do
        visit(lead, depth + 1)
      end
      is_open[subschema] = false
    end
  end
  for _, subschema in ipairs(self.queue) do
    visit(subschema, 1)
  end
end

---@param call_name string
---@param schema table|boolean
---@return tycho.GrammarNode
return function(call_name, schema)
  local self = setmetatable({ call = call_name, root = schema, queue = {}, known = {} }, Compiler)
  local root = self:find(schema, "#")
  for _, subschema in ipairs(self.queue) do
    self:fill(subschema)
  end
  self:refuse_circles()
  return root.rule
end
