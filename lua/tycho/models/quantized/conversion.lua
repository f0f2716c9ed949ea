-- The option `quantize` of `models.load`: which tensors it changes, and changing them with little spare memory.
local checks = require("tycho.checks")
local name_patterns = require("tycho.models.name_patterns")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

---@alias tycho.WeightFormat "int4"|"int8"|"float8"

---@class tycho.QuantizeModelOptions
---@field format? tycho.WeightFormat default: each tensor stays as it is stored
---@field group? integer the inputs that share a scale, or 0 for all
---@field head? tycho.WeightFormat default: `format`, but "int8" for "int4"
---@field activations? "float8"|"none" default: as the checkpoint asks
---@field except? string|string[] the weights that are to be floats, where * stands for anything

--- What a matrix is for. A tied matrix counts as the head.
---@alias tycho.MatrixRole "linear"|"embeddings"|"head"

---@alias tycho.RowReader fun(start: integer, stop: integer): tycho.DeviceArray

---@class tycho.Conversion
---@field private options tycho.QuantizeModelOptions
---@field private exceptions { name: string, pattern: string, is_matched?: boolean }[]
---@field private is_off boolean
local Conversion = {}
Conversion.__index = Conversion

local BITS = { float8 = 8, int4 = 4, int8 = 8 }
local ACTIVATION_GROUP = 128 -- the only one that products have
Conversion.ACTIVATION_GROUP = ACTIVATION_GROUP

-- A tensor is quantised in this many panels of rows, unless they would have fewer or more bytes than these.
local PANELS, LEAST_PANEL_BYTES, MOST_PANEL_BYTES = 8, 2 ^ 20, 2 ^ 26

---@type tycho.Rule
local function is_format(value)
  return BITS[value] ~= nil, "int4, int8 or float8"
end

local OPTIONS = {
  activations = function(value)
    return value == "float8" or value == "none", "float8 or none"
  end,
  except = function(value)
    return type(value) == "string" or type(value) == "table", "a name or a list of names"
  end,
  format = is_format,
  group = function(value)
    return checks.integer(0, 2 ^ 28)(value) and value % 32 == 0, "a multiple of 32, or 0"
  end,
  head = is_format,
}

---@type tycho.Rule
function Conversion.rule(value)
  return value == false or is_format(value) or type(value) == "table", "int4, int8, float8, a table or false"
end

---@param given? tycho.WeightFormat|tycho.QuantizeModelOptions|false
---@return tycho.Conversion
function Conversion.new(given)
  local options = checks.options("load", type(given) == "string" and { format = given } or given or nil, OPTIONS)
  if options.group and not options.format then
    checks.fail("argument", "load", "the group of quantize needs a format")
  elseif options.activations == "float8" and (options.format or "float8") ~= "float8" then
    checks.fail("unsupported", "load", "float8 activations need float8 weights, got %s", options.format)
  end
  options.head = options.head or options.format == "int4" and "int8" or options.format
  local exceptions, names = {}, type(options.except) == "table" and options.except or { options.except }
  for i, name in ipairs(checks.list("load", "except", names, checks.string)) do
    exceptions[i] = { name = name, pattern = name_patterns.of_wildcards(name) }
  end
  return setmetatable({ options = options, exceptions = exceptions, is_off = given == false }, Conversion)
end

--- Whether it quantises anything.
---@return boolean
function Conversion:is_active()
  return self.options.head ~= nil
end

--- Whether the tensor may be a QuantizedArray.
---@param name string
---@param role? tycho.MatrixRole
---@return boolean
function Conversion:allows(name, role)
  local is_allowed = role ~= nil and not self.is_off
  for _, exception in ipairs(self.exceptions) do
    if name:find(exception.pattern) then
      exception.is_matched, is_allowed = true, false
    end
  end
  return is_allowed
end

--- The format into which a matrix is to be quantised. One whose codes are no wider stays, since rounding it again would
--- only add to its error.
---@param role tycho.MatrixRole
---@param stored? tycho.QuantizedArray the matrix, if it is quantised already
---@return tycho.WeightFormat?
function Conversion:format_for(role, stored)
  local format = self.options[role == "head" and "head" or "format"]
  return format and not (stored and stored.layout.bits <= BITS[format]) and format or nil
end

--- Quantises a matrix, or a stack of them, without holding more than a panel of its floats.
---@param format tycho.WeightFormat
---@param shape integer[]
---@param read_rows tycho.RowReader
---@return tycho.QuantizedArray
function Conversion:quantize(format, shape, read_rows)
  local bytes, rows, outer, whole = 2, shape[1], scopes.current(), nil
  for _, length in ipairs(shape) do
    bytes = bytes * length
  end
  local panel_bytes = math.min(math.max(bytes / PANELS, LEAST_PANEL_BYTES), MOST_PANEL_BYTES)
  local step = math.ceil(rows * panel_bytes / math.max(bytes, 1))
  local function convert(start, stop)
    local panel = tycho.quantize(read_rows(start, stop), format, { group = self.options.group })
    if not whole then
      local size = panel:rows().shape
      size[1] = rows
      whole = scopes.run_in(outer, panel.with_rows, panel, tycho.DeviceArray(size, "uint8"))
    end
    panel:rows():clone({ out = whole:rows():slice(0, start, stop) })
  end
  for start = 0, math.max(rows - 1, 0), math.max(step, 1) do
    tycho.scope(convert, start, math.min(start + step, rows))
  end
  return whole --[[@as tycho.QuantizedArray]]
end

--- The same weights with the activations that the caller asks for. Those of the head keep their precision.
---@param weight tycho.QuantizedArray is freed
---@param role tycho.MatrixRole
---@return tycho.QuantizedArray
function Conversion:with_activations(weight, role)
  local wanted, layout = self.options.activations, weight.layout
  local can_round = role == "linear" and weight.format == "float8" and layout.activations ~= wanted
  if not wanted or wanted == "float8" and not can_round then
    return weight
  end
  local is_by_group = wanted == "float8" and layout.group == ACTIVATION_GROUP
  local view = weight:with({ activations = wanted, activation_group = is_by_group and ACTIVATION_GROUP or nil })
  weight:free()
  return view
end

--- Raises if a name in `except` has matched nothing.
function Conversion:finish()
  for _, exception in ipairs(self.exceptions) do
    if not exception.is_matched then
      checks.fail("argument", "load", "except has '%s', but the model has no such weight", exception.name)
    end
  end
end

return Conversion
