-- Profiles a pipeline, in which each batch is uploaded while the one before is being computed.
--   scripts/run examples/timeline.lua [timeline.svg] [trace.json]
local tycho = require("tycho")

local on_gpu = tycho.device().kind == "cuda"
local BATCHES, ROWS, WIDTH = 5, on_gpu and 8192 or 512, on_gpu and 4096 or 512
local DTYPE = on_gpu and "bfloat16" or "float32"

local upload, compute = tycho.Stream({ name = "upload" }), tycho.Stream({ name = "compute" })
local batch = tycho.randn({ ROWS, WIDTH }, DTYPE):host()
local up, down = tycho.randn({ WIDTH, 2 * WIDTH }, DTYPE), tycho.randn({ 2 * WIDTH, WIDTH }, DTYPE)
local hidden, logits = tycho.DeviceArray({ ROWS, 2 * WIDTH }, DTYPE), tycho.DeviceArray({ ROWS, WIDTH }, DTYPE)
local classes = tycho.DeviceArray({ BATCHES, ROWS }, "int64")

-- With two buffers, an upload has to wait only for the batch before the last. Tycho inserts every wait.
local inputs = { tycho.DeviceArray({ ROWS, WIDTH }, DTYPE), tycho.DeviceArray({ ROWS, WIDTH }, DTYPE) }

---@param number integer
local function classify(number)
  local x = inputs[number % 2 + 1]:copy_from(batch, upload)
  x:matmul(up, { out = hidden }):gelu({ out = hidden })
  hidden:matmul(down, { out = logits })
  logits:argmax({ axis = 1, out = classes:select(0, number) })
end

local function pipeline()
  for number = 0, BATCHES - 1 do
    tycho.range("batch " .. number, classify, number)
  end
  compute:synchronize()
end

compute:use(pipeline) -- The first run loads kernels and makes plans.
local profile = compute:use(tycho.profile, pipeline)
print(profile)
for _, path in ipairs(arg) do
  profile:save(path)
end
