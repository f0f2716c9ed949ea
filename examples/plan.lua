-- A GEMM plan is set up once and run on every iteration. Binding it to its arrays makes a repeat cheaper still.
--   scripts/run examples/plan.lua
local tycho = require("tycho")

local ROWS, WIDTH, ITERATIONS = 16, 256, 200

local x = tycho.full({ ROWS, WIDTH }, 1, "float16")
local weight = tycho.full({ WIDTH, WIDTH }, 0.5, "float16")
local bias = tycho.full(WIDTH, -100, "float16")
local y = tycho.DeviceArray({ ROWS, WIDTH }, "float16")

-- The plan keeps the library's descriptors and its choice of algorithm.
local plan = tycho.GemmPlan({
  m = ROWS, n = WIDTH, k = WIDTH, dtype = "float16", trans_b = true, bias = true, activation = "relu",
})
local terms = { bias = bias, out = y }

--- Repeats a step, and prints its time and the first element of its result.
---@param name string
---@param step function|tycho.Graph
local function repeat_step(name, step)
  step() -- The first run may choose an algorithm and load its kernel.
  local queries, start, stop = plan:info().heuristic_queries, tycho.Event(), tycho.Event()
  start:record()
  for _ = 1, ITERATIONS do
    step()
  end
  local us = 1000 * start:elapsed_ms(stop:record()) / ITERATIONS
  print(("%s: y = %g, %d heuristic queries, %.1f us an iteration"):format(
    name, y:select(0, 0):select(0, 0):item(), plan:info().heuristic_queries - queries, us))
end

-- Each run may name other arrays.
repeat_step("plan:run", function()
  plan:run(x, weight, terms)
end)

-- A bound plan is a graph of one run. Its arrays are fixed, so new input goes into them.
local bound = plan:bind(x, weight, terms)
x:fill(2)
repeat_step("plan:bind", bound)
