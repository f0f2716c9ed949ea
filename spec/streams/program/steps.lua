-- The steps of a random program that run to their end, as `{ weight, function(world) }`.
local Matrix = require("spec.streams.program.matrix")
local operations = require("spec.streams.program.operations")
local probe = require("tycho_probe")
local tycho = require("tycho")

local GRAPHS, MOST_PROMISED = 4, 40

local function must_refuse(text, fn, ...)
  local ok, message = pcall(fn, ...)
  assert(not ok, "a call worked that should fail with: " .. text)
  assert(message:find("tycho: argument: .*" .. text), message)
end

local function choose_operation(world)
  return world.random:pick(operations)(world)
end

-- Some slices are freed while their work is queued, and the others are left to the collector.
local function free_operands(world, operation)
  for _, pair in ipairs({ operation.out, unpack(operation.inputs) }) do
    if not world:one_in(8) then
      pair.array:free()
    end
  end
end

local function operate(world)
  local operation = choose_operation(world)
  operation.queue()
  operation.out.model:assign(operation.value)
  if world:one_in(3) then
    world:promise(operation.out)
  end
  free_operands(world, operation)
  if #world.promised > MOST_PROMISED then
    world:keep_promises()
  end
end

local function allocate(world)
  world:store(world:allocate(world:length(), world:length(), world:one_in(5) and tycho.HostArray))
end

-- Large blocks split and merge, and whatever gets this one next must wait for its fill.
local function allocate_large(world)
  local array = tycho.DeviceArray(world.random:integer(1, 2 ^ 19), "int32", world:somewhere())
  local corner = world:pair(array:slice(0, -1):reshape({ 1, 1 }), Matrix.new(1, 1))
  array:fill(-1, world:somewhere()):free()
  world:store(world:fill(corner))
end

local function clone(world)
  local source = world:any()
  local copy = Matrix.new(source.model.rows, source.model.columns)
  copy:assign(function(row, column)
    return source.model:get(row, column)
  end)
  world:store(world:pair(source.array:clone(world:somewhere()), copy, true))
end

local function keep_slice(world)
  world:store(world:region(world:length(), world:length()))
end

local function free(world)
  local pair = world:any()
  pair.array:free()
  pair.freed = true
  must_refuse("freed", pair.array.fill, pair.array, 0)
end

local function resize(world)
  local pair, rows, columns = world:slot() or world:any(), world:length(), world:length()
  local array, moved = pair.array, true
  if not pair.owner then
    return must_refuse("own.* its storage", array.resize, array, { rows, columns })
  end
  array:resize({ rows, columns }, world:somewhere())
  if pair.freed then
    pair.model, pair.freed = Matrix.new(rows, columns), false
  else
    pair.model, moved = pair.model:resize(rows, columns)
  end
  if moved then
    world:fill(pair)
  end
end

local function read(world)
  local pair = world:any()
  world:compare(pair.array, pair.model:table())
end

local function promise(world)
  world:promise(world:any())
end

-- A graph in the model is the list of its operations, with the storages that had not moved when it was captured.
local function is_stale(graph)
  for _, storage in ipairs(graph.storages) do
    if storage.moved then
      return true
    end
  end
  return false
end

local function launch(world)
  local graph = world.graphs[world.random:integer(1, GRAPHS)]
  if not graph then
    return
  elseif is_stale(graph) then
    return must_refuse("resized", graph.real.launch, graph.real)
  end
  graph.real:launch(world:somewhere())
  for _, operation in ipairs(graph) do
    operation.out.model:assign(operation.value)
  end
  world:promise(world:any())
end

local function capture(world)
  local graph, discarded = { storages = {} }, world:one_in(8)
  for i = 1, world.random:integer(1, 5) do
    graph[i] = choose_operation(world)
    for _, pair in ipairs({ graph[i].out, unpack(graph[i].inputs) }) do
      graph.storages[#graph.storages + 1] = not pair.model.storage.moved and pair.model.storage or nil
    end
  end
  local ok, result = pcall(tycho.capture, function()
    for _, operation in ipairs(graph) do
      operation.queue()
      free_operands(world, operation)
      if world:one_in(20) then
        collectgarbage()
      end
    end
    if discarded then
      error(graph)
    end
  end)
  assert(ok ~= discarded and (ok or result == graph), result)
  if ok then
    local at = world.random:integer(1, GRAPHS)
    if world.graphs[at] and world:one_in(2) then
      world.graphs[at].real:free()
    end
    graph.real, world.graphs[at] = result, graph
  end
end

local function stall(world)
  probe.hold(world:stream(), 1)
end

local function replace_stream(world)
  local at = world.random:integer(1, #world.streams)
  if world:one_in(2) then
    world.streams[at]:free()
  end
  world.streams[at] = tycho.Stream()
end

local function record(world)
  world.random:pick(world.events):record(world:stream())
end

local function request_wait(world)
  local stream, awaited = world:stream(), world.random:pick(world:one_in(2) and world.streams or world.events)
  if not world.is_control then
    stream:wait(awaited)
  end
end

local function observe(world)
  local object = world.random:pick(world:one_in(2) and world.streams or world.events)
  object[world:one_in(4) and "synchronize" or "query"](object)
end

local function collect(world)
  collectgarbage(world:one_in(4) and "collect" or "step")
end

local function trim(world)
  tycho.memory.trim({ pinned = world:one_in(2) })
end

return {
  { 200, operate },
  { 20, allocate },
  { 4, allocate_large },
  { 15, clone },
  { 10, keep_slice },
  { 15, free },
  { 15, resize },
  { 5, read },
  { 30, promise },
  { 8, capture },
  { 25, launch },
  { 15, stall },
  { 4, replace_stream },
  { 10, record },
  { 10, request_wait },
  { 6, observe },
  { 4, collect },
  { 1, trim },
}
