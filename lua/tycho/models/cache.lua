-- The keys and values that a model has computed, in ordinary arrays: two for each shape that its layers' heads have.
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local pairs = require("tycho.pairs")
local tycho = require("tycho")

--- Where a model's layers have their entries. It is the same for all of that model's caches.
---@class tycho.CacheLayout
---@field groups { layers: integer, kv_heads: integer, head_size: integer }[] the layers whose heads have one shape
---@field places { group: integer, row: integer }[] for each layer
---@field dtype tycho.Dtype
---@field device tycho.Device
---@field context integer

---@class tycho.Cache
---@field keys? tycho.DeviceArray {layers, batch, capacity, kv_heads, head_size}; nil if the layers differ in those
---@field values? tycho.DeviceArray likewise
---@field lengths integer[] how many positions of each sequence count
---@field ids integer[][] the token at each of those positions; -1 for an embedding
---@field batch integer
---@field capacity integer
---@field nbytes integer
---@field freed? boolean
---@field private arrays tycho.DeviceArray[] the keys and then the values of each group
---@field private layout tycho.CacheLayout
---@field private claimant? function what `claim` returned, until something else changes the cache
local Cache = { __name = "Cache" }
Cache.__index = Cache

local BATCH_AXIS, POSITION_AXIS = 1, 2

---@param model tycho.Model
---@return tycho.CacheLayout
local function layout_of(model)
  local network, groups, places, numbers = model.network, {}, {}, {}
  local function own(setting, layer)
    return type(setting) == "table" and setting[layer] or setting
  end
  for layer = 1, math.max(#network.layers, 1) do
    local kv_heads, head_size = own(network.kv_heads, layer), own(network.head_size, layer)
    local shape = kv_heads .. " x " .. head_size
    if not numbers[shape] then
      numbers[shape], groups[#groups + 1] = #groups + 1, { layers = 0, kv_heads = kv_heads, head_size = head_size }
    end
    if network.layers[layer] then
      local group = groups[numbers[shape]]
      places[layer], group.layers = { group = numbers[shape], row = group.layers }, group.layers + 1
    end
  end
  return { groups = groups, places = places, dtype = model.dtype, device = model.device, context = model.context }
end

--- Two layouts fit each other if their descriptions are equal.
---@param layout tycho.CacheLayout
---@return string
local function describe(layout)
  local runs, count = {}, 0
  for layer, place in ipairs(layout.places) do
    local group, following = layout.groups[place.group], layout.places[layer + 1]
    count = count + 1
    if not following or following.group ~= place.group then
      runs[#runs + 1], count = ("%d layers of %d x %d"):format(count, group.kv_heads, group.head_size), 0
    end
  end
  return ("%s %s on %s"):format(table.concat(runs, ", then "), layout.dtype, layout.device)
end

---@param layout tycho.CacheLayout
---@param batch integer
---@param capacity integer
---@return tycho.DeviceArray[]
local function new_arrays(layout, batch, capacity)
  local arrays = {}
  for i = 1, 2 * #layout.groups do
    local group = layout.groups[math.ceil(i / 2)]
    local shape = { group.layers, batch, capacity, group.kv_heads, group.head_size }
    arrays[i] = tycho.DeviceArray(shape, layout.dtype, { device = layout.device })
  end
  for _, array in ipairs(arrays) do
    array:keep()
  end
  return arrays
end

---@param count integer
---@return integer[]
local function zeros(count)
  local list = {}
  for i = 1, count do
    list[i] = 0
  end
  return list
end

---@param layout tycho.CacheLayout
---@param batch integer
---@param capacity integer
---@return tycho.Cache empty
local function allocate(layout, batch, capacity)
  local lengths, ids, nbytes = zeros(batch), {}, 0
  for i = 1, batch do
    ids[i] = {}
  end
  local arrays = tycho.scope(new_arrays, layout, batch, capacity)
  for _, array in ipairs(arrays) do
    nbytes = nbytes + array.nbytes
  end
  return checks.instance({
    keys = #arrays == 2 and arrays[1] or nil,
    values = #arrays == 2 and arrays[2] or nil,
    lengths = lengths,
    ids = ids,
    batch = batch,
    capacity = capacity,
    nbytes = nbytes,
    arrays = arrays,
    layout = layout,
  }, Cache)
end

---@param model tycho.Model
---@param batch integer
---@param capacity integer
---@return tycho.Cache
function Cache.new(model, batch, capacity)
  return allocate(layout_of(model), batch, capacity)
end

--- What one position of one sequence takes in that model's caches.
---@param model tycho.Model
---@return integer bytes
function Cache.position_bytes(model)
  local elements = 0
  for _, group in ipairs(layout_of(model).groups) do
    elements = elements + 2 * group.layers * group.kv_heads * group.head_size
  end
  return elements * tycho.dtype_info(model.dtype).bits / 8
end

--- Views of one layer's entries, {batch, capacity, kv_heads, head_size}.
---@param layer integer from 0
---@return tycho.DeviceArray keys
---@return tycho.DeviceArray values
function Cache:layer(layer, ...)
  checks.method("layer", self, Cache, 1, ...)
  local places = self.layout.places
  local place = places[checks.value("layer", "the layer", layer, checks.integer(0, #places - 1)) + 1]
  return self.arrays[2 * place.group - 1]:select(0, place.row), self.arrays[2 * place.group]:select(0, place.row)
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
  elseif #checks.list(call, "the cache's ids", self.ids, checks.table) ~= self.batch then
    checks.fail("argument", call, "the cache has a batch of %d, but %d lists of ids", self.batch, #self.ids)
  end
end

---@param call string
---@param model tycho.Model
---@param batch integer
function Cache:check_fits(call, model, batch)
  check_usable(call, self)
  local actual, wanted = describe(self.layout), describe(layout_of(model))
  if actual ~= wanted then
    checks.fail("argument", call, "the cache has %s, but the model needs %s", actual, wanted)
  elseif batch ~= self.batch then
    checks.fail("argument", call, "the cache has a batch of %d, but the prompts one of %d", self.batch, batch)
  end
end

--- A new list of a sequence's tokens, with -1 for each that is not known.
---@param sequence integer from 1
---@return integer[]
function Cache:known_ids(sequence)
  local stored, ids = self.ids[sequence], {}
  for position = 1, self.lengths[sequence] do
    local id = rawget(stored, position)
    ids[position] = type(id) == "number" and id >= 0 and id < 2 ^ 31 and id % 1 == 0 and id or -1
  end
  return ids
end

--- Makes the entries that a call has written count, all at once.
---@param starts integer[] how many positions of each sequence came before them
---@param added integer[][] their tokens
function Cache:commit(starts, added)
  local lengths = {}
  for i, start in ipairs(starts) do
    table.move(added[i], 1, #added[i], start + 1, self.ids[i])
    lengths[i] = start + #added[i]
  end
  self.lengths = lengths
end

---@param cache tycho.Cache
---@param rows integer[]
---@return integer[] lengths of those rows
---@return integer[][] ids
---@return integer longest
local function sequences_of(cache, rows)
  local lengths, ids, longest = {}, {}, 0
  for i, row in ipairs(rows) do
    lengths[i], ids[i] = cache.lengths[row + 1], cache:known_ids(row + 1)
    longest = math.max(longest, lengths[i])
  end
  return lengths, ids, longest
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
  local lengths, ids, longest = sequences_of(self, rows)
  local place, empty, steps, spares = { device = self.layout.device }, zeros(self.batch), {}, {}
  local gather = { axis = BATCH_AXIS, src_index = tycho.Index(rows, place) }
  -- The steps allocate no array. If the host has no memory for a launch, they leave the cache empty, not mixed up.
  for i, array in ipairs(self.arrays) do
    local filled = array:slice(POSITION_AXIS, 0, longest)
    spares[i] = i % 2 == 0 and spares[i - 1] or tycho.DeviceArray(filled.shape, filled.dtype, place)
    local spare, back = spares[i], { out = filled }
    steps[#steps + 1] = function()
      spare:copy_indexed(filled, gather)
    end
    steps[#steps + 1] = function()
      spare:clone(back)
      self.lengths = empty
    end
  end
  steps[#steps + 1] = function()
    gather.src_index:free()
    self.lengths, self.ids, self.claimant = lengths, ids, nil
  end
  interrupts.complete(steps)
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
  local copy = allocate(self.layout, #rows, capacity)
  local lengths, ids, longest = sequences_of(self, rows)
  for i, array in ipairs(self.arrays) do
    tycho.scope(copy_rows, copy.arrays[i], array, rows, longest)
  end
  copy.lengths, copy.ids = lengths, ids
  return copy
end

---@param arrays tycho.DeviceArray[]
local function free_all(arrays)
  for _, array in ipairs(arrays) do
    array:free()
  end
end

---@private
---@param other tycho.Cache
function Cache:become(other)
  local arrays = self.arrays
  interrupts.complete({
    function()
      for field, value in pairs(other) do
        self[field] = value
      end
      self.claimant = nil
      free_all(arrays)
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
    self:become(self:copy(nil, math.max(capacity, math.min(2 * self.capacity, self.layout.context))))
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
    free_all(self.arrays)
  end
end

return Cache
