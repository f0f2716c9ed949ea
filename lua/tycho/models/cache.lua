-- The keys and values that a model has computed, in two ordinary arrays.
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local tycho = require("tycho")

---@class tycho.Cache
---@field keys tycho.DeviceArray {layers, batch, capacity, kv_heads, head_size}
---@field values tycho.DeviceArray likewise
---@field lengths integer[] how many positions of each sequence count
---@field batch integer
---@field capacity integer
---@field nbytes integer
---@field freed? boolean
---@field private context integer
---@field private claimant? function what `claim` returned, until something else changes the cache
local Cache = { __name = "Cache" }
Cache.__index = Cache

local BATCH_AXIS, POSITION_AXIS = 1, 2

---@param shape integer[]
---@param like { dtype: tycho.Dtype, device: tycho.Device }
---@param context integer
---@return tycho.Cache empty
local function allocate(shape, like, context)
  local lengths = {}
  for i = 1, shape[BATCH_AXIS + 1] do
    lengths[i] = 0
  end
  local keys, values = tycho.scope(function()
    local place = { device = like.device }
    local first, second = tycho.DeviceArray(shape, like.dtype, place), tycho.DeviceArray(shape, like.dtype, place)
    return first:keep(), second:keep()
  end)
  return checks.instance({
    keys = keys,
    values = values,
    lengths = lengths,
    batch = shape[BATCH_AXIS + 1],
    capacity = shape[POSITION_AXIS + 1],
    nbytes = keys.nbytes + values.nbytes,
    context = context,
  }, Cache)
end

---@param model tycho.Model
---@param batch integer
---@param capacity integer
---@return tycho.Cache
function Cache.new(model, batch, capacity)
  local network = model.network
  return allocate({ #network.layers, batch, capacity, network.kv_heads, network.head_size }, model, model.context)
end

---@type tycho.Rule
function Cache.rule(value)
  return checks.class_of(value) == Cache and not value.freed, "a Cache that has not been freed"
end

--- The checks before a cache is read or written. Its lengths are in Lua, so a graph could not keep them in step.
---@param call string
---@param self tycho.Cache
local function check_usable(call, self)
  checks.open(call, self, Cache)
  core.check_uncaptured(call, "work on a cache")
  if #checks.list(call, "the cache's lengths", self.lengths, checks.integer(0, self.capacity)) ~= self.batch then
    checks.fail("argument", call, "the cache has a batch of %d, but %d lengths", self.batch, #self.lengths)
  end
end

---@param call string
---@param model tycho.Model
---@param batch integer
function Cache:check_fits(call, model, batch)
  check_usable(call, self)
  local keys, network = self.keys, model.network
  local form = "%d layers of %d x %d %s on %s"
  local actual = form:format(keys:dim(0), keys:dim(3), keys:dim(4), keys.dtype, keys.device)
  local wanted = form:format(#network.layers, network.kv_heads, network.head_size, model.dtype, model.device)
  if actual ~= wanted then
    checks.fail("argument", call, "the cache has %s, but the model needs %s", actual, wanted)
  elseif batch ~= self.batch then
    checks.fail("argument", call, "the cache has a batch of %d, but the prompts one of %d", self.batch, batch)
  end
end

---@param cache tycho.Cache
---@param rows integer[]
---@return integer[] lengths of those rows
---@return integer longest
local function lengths_of(cache, rows)
  local lengths, longest = {}, 0
  for i, row in ipairs(rows) do
    lengths[i] = cache.lengths[row + 1]
    longest = math.max(longest, lengths[i])
  end
  return lengths, longest
end

--- Copies the first positions of those rows. Call it in a scope.
---@param target tycho.DeviceArray
---@param source tycho.DeviceArray
---@param rows integer[]
---@param positions integer
local function copy_rows(target, source, rows, positions)
  local filled = source:slice(POSITION_AXIS, 0, positions)
  target:slice(POSITION_AXIS, 0, positions):copy_indexed(filled, { axis = BATCH_AXIS, src_index = rows })
end

--- Goes through a spare array, as `copy_indexed` would within one array, so that each step can be repeated. Call it in
--- a scope.
---@private
---@param rows integer[]
function Cache:reorder_in_place(rows)
  local lengths, longest = lengths_of(self, rows)
  local keys, values = self.keys:slice(POSITION_AXIS, 0, longest), self.values:slice(POSITION_AXIS, 0, longest)
  local spare = tycho.DeviceArray(keys.shape, keys.dtype, { device = keys.device })
  -- The steps allocate no array. If the host has no memory for a launch, they leave the cache empty, not mixed up.
  local empty = {}
  for i = 1, self.batch do
    empty[i] = 0
  end
  local gather = { axis = BATCH_AXIS, src_index = tycho.Index(rows, { device = keys.device }) }
  local to_keys, to_values = { out = keys }, { out = values }
  interrupts.complete({
    function()
      spare:copy_indexed(keys, gather)
    end,
    function()
      spare:clone(to_keys)
      self.lengths = empty
    end,
    function()
      spare:copy_indexed(values, gather)
    end,
    function()
      spare:clone(to_values)
      gather.src_index:free()
      self.lengths, self.claimant = lengths, nil
    end,
  })
end

---@private
---@param rows integer[]? default: all
---@param capacity integer
---@return tycho.Cache
function Cache:copy(rows, capacity)
  if not rows then
    rows = {}
    for i = 1, self.batch do
      rows[i] = i - 1
    end
  end
  local shape = self.keys.shape
  shape[BATCH_AXIS + 1], shape[POSITION_AXIS + 1] = #rows, capacity
  local copy = allocate(shape, self.keys, self.context)
  local lengths, longest = lengths_of(self, rows)
  tycho.scope(copy_rows, copy.keys, self.keys, rows, longest)
  tycho.scope(copy_rows, copy.values, self.values, rows, longest)
  copy.lengths = lengths
  return copy
end

---@private
---@param other tycho.Cache
function Cache:become(other)
  local keys, values = self.keys, self.values
  interrupts.complete({
    function()
      for field, value in pairs(other) do
        self[field] = value
      end
      self.claimant = nil
      keys:free()
      values:free()
    end,
  })
end

--- Makes room for a call that will append. The capacity at least doubles, up to the context, so that this stays cheap.
--- Hooks and `on_token` run in the middle of that call, so it must check after each that the cache is still its own.
---@param call string
---@param capacity integer
---@param hooks tycho.Hooks? are given the check, to run it themselves
---@return fun() check
function Cache:claim(call, capacity, hooks)
  if capacity > self.capacity then
    self:become(self:copy(nil, math.max(capacity, math.min(2 * self.capacity, self.context))))
  end
  local function check()
    if self.claimant ~= check then
      checks.fail("argument", call, "the cache was changed while this call was using it")
    end
  end
  self.claimant = check
  if hooks then
    hooks.check_cache = check
  end
  return check
end

---@private
---@param call string
---@param rows any
---@return integer[]
function Cache:check_rows(call, rows)
  if #checks.list(call, "the rows", rows, checks.integer(0, self.batch - 1)) == 0 then
    checks.fail("argument", call, "there must be at least one row")
  end
  return rows
end

--- A new cache with a copy of those rows. They count from 0, and may repeat.
---@param rows? integer[] default: all
---@return tycho.Cache
function Cache:fork(rows, ...)
  check_usable("fork", self)
  checks.no_more("fork", 1, ...)
  return self:copy(rows ~= nil and self:check_rows("fork", rows) or nil, self.capacity)
end

--- The same within this cache, which keeps its arrays if the batch keeps its size.
---@param rows integer[]
---@return tycho.Cache self
function Cache:reorder(rows, ...)
  check_usable("reorder", self)
  checks.no_more("reorder", 1, ...)
  if #self:check_rows("reorder", rows) == self.batch then
    tycho.scope(self.reorder_in_place, self, rows)
  else
    self:become(self:copy(rows, self.capacity))
  end
  return self
end

--- Keeps at most that many positions of every sequence, or of each.
---@param length integer|integer[]
---@return tycho.Cache self
function Cache:truncate(length, ...)
  check_usable("truncate", self)
  checks.no_more("truncate", 1, ...)
  local each = type(length) == "table" and checks.list("truncate", "the lengths", length, checks.integer(0))
  if each and #each ~= self.batch then
    checks.fail("argument", "truncate", "the cache has a batch of %d, but there are %d lengths", self.batch, #each)
  end
  local lengths = {}
  for i, before in ipairs(self.lengths) do
    lengths[i] = math.min(before, each and each[i] or checks.value("truncate", "the length", length, checks.integer(0)))
  end
  self.lengths, self.claimant = lengths, nil
  return self
end

function Cache:free(...)
  if checks.close(self, Cache, ...) then
    self.nbytes, self.claimant = 0, nil
    self.keys:free()
    self.values:free()
  end
end

return Cache
