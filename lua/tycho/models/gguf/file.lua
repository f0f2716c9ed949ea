-- The header of a GGUF model, with checked readers of its metadata.
local checks = require("tycho.checks")
local core = require("tycho.core")
local printable = require("tycho.text").printable
local tycho = require("tycho")

---@class tycho.GgufFile
---@field path string
---@field architecture string
---@field metadata table<string, any>
---@field list tycho.FileEntry[] in the order of their data
---@field was_read table<string, true> the keys that have been asked for
---@field entries table<string, tycho.FileEntry> the same by name
local GgufFile = {}
GgufFile.__index = GgufFile

-- The tokenizer reads these itself. Here only the markers among the tokens matter.
local FILTERS = { ["tokenizer.ggml.merges"] = false, ["tokenizer.ggml.scores"] = false }
FILTERS["tokenizer.ggml.tokens"] = "<"

---@param path string
---@return tycho.GgufFile
function GgufFile.open(path)
  local self = setmetatable({ path = path, list = tycho.list_arrays(path), entries = {}, was_read = {} }, GgufFile)
  self.metadata = core.gguf_metadata(path, FILTERS)
  for _, entry in ipairs(self.list) do
    self.entries[entry.name] = entry
  end
  self.architecture = self:value("general.architecture", checks.string)
    or self:fail("io", "it is no model: its metadata has no general.architecture")
  return self
end

---@param kind "unsupported"|"io"
---@param format string
---@param ... any
---@return any never
function GgufFile:fail(kind, format, ...)
  checks.fail(kind, "load", "%s: %s", self.path, printable(format:format(...)))
end

--- Before any tensor is loaded.
function GgufFile:refuse_problems()
  for _, entry in ipairs(self.list) do
    if entry.problem then
      self:fail("unsupported", "tensor '%.99s': %s", entry.name, entry.problem)
    end
  end
end

--- Nil if the file has none. A key that starts with a dot follows the architecture's name.
---@param key string
---@param rule tycho.Rule
---@param is_needed? boolean
---@return any
function GgufFile:value(key, rule, is_needed)
  key = key:find("^%.") and self.architecture .. key or key
  local value = self.metadata[key]
  self.was_read[key] = true
  local is_right, expectation = rule(value)
  if not is_right and (is_needed or value ~= nil) then
    local got = type(value) == "table" and "a list" or value == nil and "none" or tostring(value):sub(1, 99)
    self:fail("io", "%s in the metadata must be %s, got %s", key, expectation, got)
  end
  return value
end

local SIZE, COUNT = checks.integer(1, 2 ^ 31 - 1), checks.integer(0, 2 ^ 31 - 1)

---@param key string
---@param default? integer without one the key must be there
---@return integer
function GgufFile:size(key, default)
  return self:value(key, SIZE, default == nil) or default
end

--- Nil for 0, which converters write for a setting that is off.
---@param key string
---@return integer?
function GgufFile:nonzero(key)
  local count = self:value(key, COUNT)
  return count ~= 0 and count or nil
end

--- The shortest decimal that gives the stored float32, which is what config.json had.
---@param key string
---@param is_needed? boolean
---@return number?
function GgufFile:number(key, is_needed)
  local value = self:value(key, checks.number, is_needed)
  for digits = 1, value and value % 1 ~= 0 and 9 or 0 do
    local rounded = tonumber(("%%.%dg"):format(digits):format(value))
    if rounded and math.abs(rounded - value) <= math.abs(value) * 2 ^ -24 then
      return rounded
    end
  end
  return value
end

--- The values of a tensor that holds settings, or nil. Blocks.
---@param name string
---@param count integer
---@return number[]?
function GgufFile:divisors(name, count)
  local entry = self.entries[name]
  if not entry then
    return nil
  elseif entry.quantization or #entry.shape ~= 1 or entry.shape[1] ~= count or not entry.dtype:find("float") then
    self:fail("io", "the tensor %s must hold %d floats", name, count)
  end
  local values = tycho.scope(function()
    return tycho.load(self.path, { name = name, device = "cpu" }):table()
  end)
  for _, value in ipairs(values) do
    if not (value > 0 and value < math.huge) then
      self:fail("io", "the tensor %s must hold numbers above 0, got %s", name, value)
    end
  end
  return values
end

return GgufFile
