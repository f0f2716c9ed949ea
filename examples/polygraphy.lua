-- The buffer loop of a Polygraphy runner: resize, copy_from, run, copy_to, synchronize.
-- The buffers grow to the largest request and then stay where they are.
--   scripts/run examples/polygraphy.lua
local ffi = require("ffi")
local tycho = require("tycho")

local WIDTH = 4

local stream = tycho.Stream()
local weight = tycho.full({ WIDTH, 1 }, 1) -- the network adds up each row
local input, output = tycho.DeviceArray({ 0, WIDTH }), tycho.DeviceArray({ 0, 1 })
local host_output = tycho.HostArray({ 0, 1 }) -- pinned, so that the download is asynchronous too

--- Runs one request. The result is valid until the next.
---@param values ffi.cdata* a float array of `rows` rows
---@param rows integer
---@return tycho.HostArray
local function infer(values, rows)
  input:resize({ rows, WIDTH }):copy_from(values, stream)
  input:matmul(weight, { out = output:resize({ rows, 1 }), stream = stream })
  output:copy_to(host_output:resize(output.shape), stream)
  stream:synchronize()
  return host_output
end

for _, rows in ipairs({ 2, 500, 3, 200 }) do
  local values = ffi.new("float[?]", rows * WIDTH)
  for i = 0, rows * WIDTH - 1 do
    values[i] = i
  end
  local before = input.ptr
  local sums = infer(values, rows):data()
  print(("%d rows: the last sum is %g; the input buffer %s"):format(
    rows, sums[rows - 1], input.ptr == before and "stayed" or "grew"))
end

-- The collector would do this too, but later.
for _, resource in ipairs({ input, output, host_output, stream }) do
  resource:free()
end
