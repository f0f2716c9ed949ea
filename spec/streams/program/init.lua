-- Runs a seeded random program on several streams and coroutines, beside a sequential model of it.
--
-- The coroutines take turns in an order that the seed fixes, so the model sees the steps in the order of queuing.
local World = require("spec.streams.program.world")
local new_random = require("spec.support.random")
local steps = require("spec.streams.program.steps")
local tycho = require("tycho")

local TASKS, DEEPEST = 3, 3
local ON_PURPOSE = {}

local STEPS = {}
for _, entry in ipairs(steps) do
  for _ = 1, entry[1] do
    STEPS[#STEPS + 1] = entry[2]
  end
end

local run_some

local function in_scope(world, depth)
  local scopes, made = world.task.scopes, {}
  scopes[#scopes + 1] = made
  local ok, problem = pcall(tycho.scope, function()
    run_some(world, depth)
    if world:one_in(4) then
      error(ON_PURPOSE)
    end
  end)
  if not ok and problem ~= ON_PURPOSE then
    error(problem, 0)
  end
  scopes[#scopes] = nil
  for _, pair in ipairs(made) do
    assert(pair.array.nbytes == 0, "an array outlived its scope")
    pair.freed = true
  end
end

-- The stream is the task's own, since another task may free any of the world's meanwhile.
local function on_own_stream(world, depth)
  tycho.with(tycho.Stream(), function(stream)
    stream:use(function()
      run_some(world, depth)
      assert(tycho.current_stream() == stream, "another coroutine changed the current stream")
    end)
    if world:one_in(2) then
      coroutine.yield()
      stream:await()
    end
  end)
end

function run_some(world, depth)
  for _ = 1, world.random:integer(1, 40) do
    if depth < DEEPEST and world:one_in(30) then
      world.random:pick({ in_scope, on_own_stream })(world, depth + 1)
    elseif world:one_in(8) then
      coroutine.yield()
    else
      world.step = world.step + 1
      world.random:pick(STEPS)(world)
    end
  end
end

local function new_task(world)
  local thread = coroutine.create(function()
    while true do
      run_some(world, 0)
    end
  end)
  return { thread = thread, scopes = {} }
end

-- How often `await` yields depends on timing, so a turn lasts until the task yields of its own accord.
local function take_turn(world)
  repeat
    local ok, awaited = coroutine.resume(world.task.thread)
    if not ok then
      error(debug.traceback(world.task.thread, awaited), 0)
    elseif awaited then
      awaited:synchronize()
    end
  until not awaited
end

local function run(world, count)
  local tasks = {}
  while world.step < count do
    local at = world.random:integer(1, TASKS)
    -- A task that is replaced is left in the middle of its scopes, for the collector.
    tasks[at] = not world:one_in(100) and tasks[at] or new_task(world)
    world.task = tasks[at]
    take_turn(world)
  end
  world:compare_all()
end

--- Raises at the first difference, and otherwise returns how many arrays it compared. It leaves only garbage.
--- A control is for running without the automatic waits, and so asks for none of its own.
return function(seed, count, is_control)
  local world = World.new(new_random(seed))
  world.step, world.is_control = 0, is_control
  local ok, problem = pcall(run, world, count)
  if not ok then
    error(("seed %d, step %d: %s"):format(seed, world.step, problem), 0)
  end
  return world.compared
end
