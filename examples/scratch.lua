-- Temporaries in a loop. A scope gives them back to the pool, so a warm loop never asks the driver for memory.
--   scripts/run examples/scratch.lua
local tycho = require("tycho")

local BATCH, WIDTH, CLASSES, ITERATIONS = 64, 256, 10, 100

-- Class c likes the inputs c, c + 10, c + 20, ...
local preferences = {}
for input = 0, WIDTH - 1 do
  local row = {}
  for class = 0, CLASSES - 1 do
    row[class + 1] = input % CLASSES == class and 1 or 0
  end
  preferences[input + 1] = row
end
local weight = tycho.array(preferences, "float16")
local answers = tycho.DeviceArray({ ITERATIONS, BATCH }, "int64")

--- Makes three temporaries, and frees none of them itself.
---@param iteration integer
local function step(iteration)
  local x = tycho.zeros({ BATCH, WIDTH })
  x:select(1, iteration % WIDTH):fill(1)
  local logits = x:cast("float16"):matmul(weight)
  logits:argmax({ axis = -1, out = answers:select(0, iteration) })
end

-- Freeing does not wait for the queued work: the stream runs in order, so its next step can have the same blocks.
tycho.scope(step, 0)
local warm = tycho.memory.stats().driver_allocations
for iteration = 1, ITERATIONS - 1 do
  tycho.scope(step, iteration)
end
local allocations = tycho.memory.stats().driver_allocations - warm

print("last answers: " .. table.concat(answers:select(1, 0):slice(0, -3):table(), " "))
print(("driver allocations in the loop: %d"):format(allocations))
