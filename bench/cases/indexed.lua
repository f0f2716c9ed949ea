-- a[:, ia, :] = b[:, ib, :] on two arrays of 10^10 float16 elements.
local tycho = require("tycho")

local LENGTH = 10000 -- of the indexed axis
local SETS = 64 -- of indices, taken in turn, so that the L2 cache never holds the rows

---@param count integer
---@return integer[] distinct
local function random_positions(count)
  local positions, taken = {}, {}
  while #positions < count do
    local position = math.random(0, LENGTH - 1)
    positions[#positions + 1] = not taken[position] and position or nil
    taken[position] = true
  end
  return positions
end

---@param positions integer[]
---@return tycho.DeviceArray
local function device_index(positions)
  return tycho.array(positions, "int64")
end

---@class bench.Indexed
---@field count integer of indices
---@field row? integer elements; default 10000
---@field on_device? boolean integer arrays in place of tycho.Index
---@field unique? boolean
---@field target? bench.Target

---@param work bench.Indexed
---@return bench.Work
local function prepare(work)
  local row = work.row or 10000
  local shape = { math.floor(1e10 / LENGTH / row), LENGTH, row }
  local a, b = tycho.DeviceArray(shape, "float16"), tycho.randn(shape, "float16")
  local make_index, sets, turn = work.on_device and device_index or tycho.Index, {}, 0
  for i = 1, SETS do
    local ia, ib = make_index(random_positions(work.count)), make_index(random_positions(work.count))
    sets[i] = { axis = 1, dst_index = ia, src_index = ib, unique = work.unique }
  end
  tycho.memory.trim()
  local before = tycho.memory.stats()
  return {
    argument = ("%d,%d,%d,%d"):format(shape[1], row, work.count, SETS),
    moved = 2 * a.nbytes / LENGTH * work.count,
    run = function()
      turn = turn % SETS + 1
      tycho.copy_indexed(a, b, sets[turn])
    end,
    check = function()
      local after = tycho.memory.stats()
      local extra = math.max(after.peak - before.peak, after.in_use + after.cached - before.in_use - before.cached)
      return extra == 0, extra .. " bytes of temporaries"
    end,
    close = function()
      a:free()
      b:free()
    end,
  }
end

---@param title string
---@param work bench.Indexed
---@return bench.Case
local function indexed(title, work)
  local few = work.count < 100
  return {
    title = title,
    name = "indexed",
    alone = true,
    calls = few and 2 * SETS or 4,
    samples = few and 21 or 7,
    targets = { work.target },
    prepare = function()
      return prepare(work)
    end,
  }
end

---@type bench.Case[]
return {
  indexed("10 indices, tycho.Index", { count = 10, target = { against = "torch", faster = 10 } }),
  indexed("10 indices, device arrays", { count = 10, on_device = true }),
  indexed("10 indices, device, unique", { count = 10, on_device = true, unique = true }),
  indexed("1000 indices, tycho.Index", { count = 1000, target = { against = "bare", faster = 0.85 } }),
  indexed("1000 indices, device arrays", { count = 1000, on_device = true }),
  indexed("1000 indices, rows of 256 bytes", { count = 1000, row = 128, target = { against = "bare", faster = 0.7 } }),
}
