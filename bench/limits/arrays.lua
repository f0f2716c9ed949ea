-- What is done with 10,000 live arrays, and with 100,000.
local tycho = require("tycho")

---@type bench.Growth[]
local cases = {}

---@param title string
---@param prepare fun(count: integer): function
local function add(title, prepare)
  cases[#cases + 1] = { title = "arrays: " .. title, usual = 10000, prepare = prepare }
end

---@param count integer
---@param make fun(i: integer): tycho.Array
---@return tycho.Array[]
local function many(count, make)
  local arrays = {}
  for i = 1, count do
    arrays[i] = make(i)
  end
  return arrays
end

---@return tycho.Array
local function small()
  return tycho.DeviceArray(4)
end

---@param arrays tycho.Array[]
---@param stream tycho.Stream?
local function fill_all(arrays, stream)
  local options = { stream = stream }
  for _, array in ipairs(arrays) do
    array:fill(1, options)
  end
end

---@param arrays tycho.Array[]
---@param step integer
local function free_every(arrays, step)
  for i = 1, #arrays, step do
    arrays[i]:free()
  end
end

---@param count integer
---@return tycho.Array[]
local function slices(count)
  local whole = tycho.DeviceArray(2 * count)
  return many(count, function(i)
    return whole:slice(0, 2 * i - 2, 2 * i - 1)
  end)
end

add("making", function(count)
  return function()
    many(count, small)
  end
end)

add("making pinned ones", function(count)
  return function()
    many(count, function()
      return tycho.HostArray(4)
    end)
  end
end)

-- The larger ones make the pool grow hundreds of times.
for _, kibibytes in ipairs({ 1, 8 }) do
  add(("making, among too small gaps of %d KiB"):format(kibibytes), function(count)
    local arrays = many(count, function()
      return tycho.DeviceArray(1024 * kibibytes, "uint8")
    end)
    free_every(arrays, 2)
    return function()
      for i = 1, count, 2 do
        arrays[i] = tycho.DeviceArray(1536 * kibibytes, "uint8")
      end
    end
  end)
end

add("making, in gaps behind too small ones", function(count)
  local arrays = many(count, function(i)
    return tycho.DeviceArray(i <= count / 2 and 1536 or 1024, "uint8")
  end)
  free_every(arrays, 2)
  return function()
    for i = 1, count / 2, 2 do
      arrays[i] = tycho.DeviceArray(1536, "uint8")
    end
  end
end)

add("making, among another stream's gaps", function(count)
  local arrays, first, second = many(count, small), tycho.Stream(), tycho.Stream()
  fill_all(arrays) -- on the CPU, the first use maps the pages
  return function()
    fill_all(arrays, first)
    free_every(arrays, 2)
    for i = 1, count, 2 do
      arrays[i] = tycho.DeviceArray(4, "float32", { stream = second })
    end
  end
end)

add("using", function(count)
  local arrays = many(count, small)
  return function()
    fill_all(arrays)
  end
end)

add("using on two streams, then freeing", function(count)
  local arrays, first, second = many(count, small), tycho.Stream(), tycho.Stream()
  return function()
    local sum = tycho.zeros(4, "float32", { stream = second })
    for _, array in ipairs(arrays) do
      array:fill(1, { stream = first })
      sum:add(array, { out = sum, stream = second })
    end
    free_every(arrays, 1)
  end
end)

add("slicing one storage", function(count)
  return function()
    slices(count)
  end
end)

add("using slices on two streams", function(count)
  local arrays, streams = slices(count), { tycho.Stream(), tycho.Stream() }
  return function()
    for i, array in ipairs(arrays) do
      array:fill(1, { stream = streams[i % 2 + 1] })
    end
  end
end)

-- The place from which the i-th of `count` is taken, among those that are left.
for _, order in ipairs({
  { "order", function(i, _) return i end },
  { "reverse", function(i, count) return math.max(i, count + 1 - i) end },
  { "random order", math.random },
}) do
  add("freeing in " .. order[1], function(count)
    local arrays = many(count, small)
    math.randomseed(1)
    for i = 1, count do
      local other = order[2](i, count)
      arrays[i], arrays[other] = arrays[other], arrays[i]
    end
    return function()
      free_every(arrays, 1)
    end
  end)
end

add("collecting", function(count)
  local holder = { many(count, small) }
  return function()
    table.remove(holder)
    collectgarbage()
    assert(tycho.memory.stats().live_objects < count, "the arrays were not collected")
  end
end)

add("in a scope that returns half", function(count)
  return function()
    tycho.scope(function()
      local arrays = many(count, small)
      return many(count / 2, function(i)
        return arrays[2 * i]
      end)
    end)
  end
end)

add("in a capture, and its launch", function(count)
  return function()
    local graph = tycho.capture(function()
      fill_all(many(count, small))
    end)
    graph:launch()
  end
end)

add("memory.report", function(count)
  local arrays = many(count, function(i)
    return tycho.DeviceArray({ i % 20 + 1, math.floor(i / 20) % 25 + 1 }, "uint8")
  end)
  return function()
    return tostring(tycho.memory.report()), arrays
  end
end)

return cases
