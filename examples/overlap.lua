-- Two streams gain when their work needs different parts of the GPU. A copy from pinned memory runs on a copy
-- engine, so it hides behind a product. Two large products each fill every multiprocessor, so they only take turns.
--   scripts/run examples/overlap.lua
local tycho = require("tycho")

-- On a GPU the copy and the product take about equally long, which is when overlap gains most.
local on_gpu = tycho.device().kind == "cuda"
local N, COPY_BYTES = on_gpu and 4096 or 256, on_gpu and 2 ^ 27 or 2 ^ 22

-- Only pinned memory can be read while the host goes on; a string or an FFI array is first copied by the host.
local pinned, uploaded = tycho.HostArray(COPY_BYTES / 4):fill(7), tycho.DeviceArray(COPY_BYTES / 4)
local x, y, z = tycho.full({ N, N }, 1), tycho.DeviceArray({ N, N }), tycho.DeviceArray({ N, N })
local first, second = tycho.Stream(), tycho.Stream()

---@alias Job fun(stream: tycho.Stream)

---@type Job
local function upload(stream)
  uploaded:copy_from(pinned, stream)
end

--- The products only read `x`, and write different arrays, so Tycho puts no wait between them.
---@param out tycho.Array
---@return Job
local function product_into(out)
  return function(stream)
    x:matmul(x, { out = out, stream = stream })
  end
end

--- The best of a few runs, in milliseconds, with `one` on the first stream and `other` on `stream`.
---@param one Job
---@param other Job
---@param stream tycho.Stream
---@return number
local function time(one, other, stream)
  local start, stop, best = tycho.Event(), tycho.Event(), math.huge
  for _ = 1, 3 do
    stream:wait(start:record(first))
    one(first)
    other(stream)
    best = math.min(best, start:elapsed_ms(stop:record(first:wait(stream))))
  end
  return best
end

---@param name string
---@param one Job
---@param other Job
local function compare(name, one, other)
  local serial, overlapped = time(one, other, first), time(one, other, second)
  print(("%s: one stream %.2f ms, two streams %.2f ms, %.2fx"):format(name, serial, overlapped, serial / overlapped))
end

compare("a copy and a product", upload, product_into(y))
compare("two products", product_into(y), product_into(z))
print(on_gpu and "Each product fills the GPU by itself, so a second stream finds nothing idle to use."
  or "On the CPU device all of this competes for the same cores; the contrast shows on a GPU.")

---@param array tycho.Array
---@return number
local function last(array)
  return array:reshape(-1):select(0, -1):item() --[[@as number]]
end

print(("uploaded %g; the products are %g and %g"):format(last(uploaded), last(y), last(z)))
