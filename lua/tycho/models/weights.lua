-- `model.weights`, and making an assignment to it take effect.
--
-- It is a plain table, so that `pairs` works, and therefore an assignment is noticed only when a call begins. The
-- network has its arrays in closures, often joined or transposed, so each call copies the assigned arrays into those.
-- The handle that the table held before is first moved to a copy of its values. A script can thus keep that handle and
-- assign it back, which moves it into the network's memory again and ends the copying.
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local next = require("tycho.next")
local pairs = require("tycho.pairs")
local replacement = require("tycho.models.replacement")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

---@class tycho.WeightSlot
---@field arrays tycho.Weight[] views of what the architecture was given under this name
---@field is_read? boolean the network holds one of those arrays; known after `survey`
---@field entry tycho.Weight what the table held at the latest call
---@field is_view boolean whether that is a view of the network's array, and so needs no copying

---@class tycho.Weights
---@field entries table<string, tycho.Weight> becomes `model.weights`
---@field private slots table<string, tycho.WeightSlot>
---@field private originals table<tycho.Weight, string> the entries that were made here, each with its name
---@field private views table<tycho.Weight, true> the slots' arrays
---@field private read_early table<string, true> the tensors that the architecture read while it was loading
---@field private is_surveyed? boolean
---@field private scope tycho.Scope the model's
local Weights = {}
Weights.__index = Weights

---@param array any
---@return boolean
local function is_open(array)
  return #array.shape > 0 or array.nbytes > 0
end

---@param memory tycho.DeviceArray
---@return any
local function address_of(memory)
  return memory.ptr
end

--- The addresses at which an array without gaps starts and ends. One that is freed or empty has none.
---@param array tycho.Weight
---@return any start, any stop
local function extent_of(array)
  local nbytes = array.nbytes
  local start = nbytes > 0 and replacement.with_memory(array, address_of) or nil
  return start, start and start + nbytes
end

--- Another handle that the model will free. An array that the architecture has freed stays as it is.
---@private
---@param array tycho.Weight
---@return tycho.Weight
function Weights:alias(array)
  return is_open(array) and scopes.run_in(self.scope, replacement.alias, array) or array
end

--- Makes a slot's entry a new view of the network's array.
---@private
---@param name string
function Weights:reset(name)
  local slot = self.slots[name]
  local entry = self:alias(slot.arrays[1])
  self.originals[entry], slot.entry, slot.is_view = name, entry, true
end

---@package
---@param call string
---@param name any
function Weights:check_name(call, name)
  if not self.slots[name] then
    local hint = name == "lm_head.weight" and "; a head that is tied to the embeddings has their name" or ""
    checks.fail("argument", call, "the model has no weight named '%.99s'%s", tostring(name), hint)
  end
end

---@param arrays table<string, tycho.Weight[]> what the architecture was given under each name, the latest first
---@param read_early table<string, true>
---@param scope tycho.Scope the model's
---@return tycho.Weights
function Weights.new(arrays, read_early, scope)
  local self = setmetatable({ entries = {}, slots = {}, views = {}, read_early = read_early, scope = scope }, Weights)
  self.originals = setmetatable({}, { __mode = "k" })
  for name, list in pairs(arrays) do
    local views = {}
    for i, array in ipairs(list) do
      views[i] = self:alias(array)
      self.views[views[i]] = true
    end
    self.slots[name] = { arrays = views, entry = views[1], is_view = true }
    self:reset(name)
    self.entries[name] = self.slots[name].entry
  end
  setmetatable(self.entries, {
    __newindex = function(entries, name, value)
      self:check_name("weights", name)
      rawset(entries, name, value)
    end,
  })
  return self
end

--- Finds which weights the network holds. The model's scope lists every array that was made while loading, and after a
--- collection only those still in use.
---@private
function Weights:survey()
  collectgarbage()
  local starts, ends = {}, {} -- read once, since a mixture of experts has tens of thousands of slots
  for array in pairs(self.scope) do
    if checks.class_of(array) ~= "HostArray" and not (self.views[array] or self.originals[array]) then
      starts[#starts + 1], ends[#ends + 1] = extent_of(array --[[@as tycho.Weight]])
    end
  end
  for _, slot in pairs(self.slots) do
    for _, view in ipairs(slot.arrays) do
      local start, stop = extent_of(view)
      for i = 1, start and #starts or 0 do
        slot.is_read = slot.is_read or start < ends[i] and starts[i] < stop
      end
    end
  end
  self.is_surveyed = true
end

---@private
---@param call string
---@param name string
---@param entry any
function Weights:check_entry(call, name, entry)
  local slot, what = self.slots[name], ("model.weights['%s']"):format(name)
  if core.restricted then
    checks.fail("unsupported", call, "a restricted state cannot assign %s", what)
  elseif not self.is_surveyed then
    self:survey()
  end
  if not slot.is_read then
    local message = "assigning %s would change nothing: the network does not hold that tensor, at most a copy of it"
    checks.fail("unsupported", call, message, what)
  elseif self.read_early[name] then
    checks.fail("unsupported", call, "assigning %s could leave a stale copy: its architecture read that tensor while "
      .. "loading. Compute from it within the layer", what)
  end
  replacement.check(call, what, entry, slot.arrays[1])
end

--- The checked entries that must be copied into the network. A wrong assignment is undone, and raises.
---@private
---@param call string
---@param entries any
---@return table<string, tycho.Weight>
function Weights:assigned(call, entries)
  for name in pairs(checks.value(call, "model.weights", entries, checks.table)) do
    self:check_name(call, name)
  end
  local assigned = {}
  for name, slot in pairs(self.slots) do
    local entry = entries[name]
    if not (slot.is_view and rawequal(entry, slot.entry)) then
      local is_right, problem = pcall(self.check_entry, self, call, name, entry)
      if not is_right then
        if not interrupts.is_one(problem) then
          if rawequal(entry, slot.entry) then
            self:reset(name)
          end
          entries[name] = slot.entry
        end
        error(problem, 0)
      end
      assigned[name] = entry
    end
  end
  return assigned
end

---@private
---@param name string
---@param source tycho.Weight
function Weights:write(name, source)
  for _, array in ipairs(self.slots[name].arrays) do
    if is_open(array) then
      replacement.copy(source, array)
    end
  end
end

--- Whether the array is a script's view of the network's memory, which a copy could change under it.
---@private
---@param array tycho.Weight
---@return boolean
function Weights:is_inside(array)
  local first = not self.originals[array] and extent_of(array)
  for _, slot in pairs(first and self.slots or {}) do
    local start, stop = extent_of(slot.arrays[1])
    if start and first >= start and first < stop then
      return true
    end
  end
  return false
end

--- Call it in a scope.
---@private
---@param entries table<string, tycho.Weight>
---@param assigned table<string, tycho.Weight>
function Weights:apply(entries, assigned)
  for name, entry in pairs(assigned) do
    local slot = self.slots[name]
    if entry ~= slot.entry and self:is_inside(entry) then
      entries[name] = scopes.run_in(self.scope, entry.clone, entry)
    end
    if slot.is_view and is_open(slot.entry) then
      core.exchange(slot.entry, slot.entry:clone())
    end
    slot.is_view, slot.entry = false, entries[name]
  end
  for name in pairs(assigned) do
    local slot = self.slots[name]
    self:write(name, slot.entry)
    if self.originals[slot.entry] == name then
      core.exchange(slot.entry, replacement.alias(slot.arrays[1]))
      slot.is_view = true
    end
  end
end

--- A graph may be launched after any later assignment, so it puts back what it overwrites. Call it in a scope.
---@private
---@param assigned table<string, tycho.Weight>
---@param fn fun(...: any): any
---@param ... any
---@return any
function Weights:record(assigned, fn, ...)
  local new, old, arguments, result = {}, {}, { ... }, nil
  for name, entry in pairs(assigned) do
    new[name], old[name] = entry:clone(), self.slots[name].arrays[1]:clone()
  end
  local function write_all(sources)
    for name, source in pairs(sources) do
      self:write(name, source)
    end
  end
  interrupts.finally(function()
    write_all(new)
    result = fn(unpack(arguments))
  end, function()
    write_all(old)
  end)
  return result
end

--- The arrays that the network computes with, by their names, except those that its architecture has freed.
---@return table<string, tycho.Weight>
function Weights:current()
  local arrays = {}
  for name, slot in pairs(self.slots) do
    arrays[name] = is_open(slot.arrays[1]) and slot.arrays[1] or nil
  end
  return arrays
end

--- Calls `fn` while the network computes with the entries.
---@param call string
---@param entries any `model.weights`
---@param fn function
---@param ... any passed to `fn`; none is nil
---@return any ...
function Weights:use(call, entries, fn, ...)
  local assigned = self:assigned(call, entries)
  if next(assigned) then
    local is_direct, problem = pcall(core.check_uncaptured, call, "an assignment")
    if interrupts.is_one(problem) then
      error(problem, 0)
    elseif not is_direct then
      return tycho.scope(self.record, self, assigned, fn, ...)
    end
    tycho.scope(self.apply, self, entries, assigned)
  end
  return fn(...)
end

return Weights
