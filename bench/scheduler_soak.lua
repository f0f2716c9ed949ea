-- A seeded soak of the scheduler: many requests on a tiny model, with cancels, bad requests, failing callbacks and a
-- cache that is too small. It exits with 1 unless each request gets the tokens that it gets alone, with flat memory.
--
--   scripts/run bench/scheduler_soak.lua [REQUESTS] [SEED]      100,000 and 1 by default
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/../?.lua;" .. package.path

local models = require("tycho.models")
local soak = require("bench.scheduler.soak")

local requests, seed = tonumber(arg[1] or 100000), tonumber(arg[2] or 1)
if not (requests and seed and requests >= 1) then
  io.stderr:write("usage: scripts/run bench/scheduler_soak.lua [REQUESTS] [SEED]\n")
  os.exit(2)
end

io.stdout:setvbuf("line")
local model = models.load(folder .. "/../spec/models/fixtures/llama", { dtype = "float32", quiet = true })
local ROW = "%10s %10s %10s %10s %12s %10s %10s %10s"
print(ROW:format("requests", "whole", "cancelled", "failed", "preemptions", "Lua, KiB", "pool, KiB", "RSS, KiB"))
local report = soak(model, requests, seed, function(at)
  print(ROW:format(at.requests, at.whole, at.cancelled, at.failed, at.preemptions, at.lua, at.pool, at.resident))
end)
print(("%d were refused at once, and %d tokens were reused"):format(report.refused, report.reused_tokens))
print(report.problem and "FAILED: " .. report.problem or "Each request got its own tokens, and memory stayed flat")
os.exit(report.problem and 1 or 0, true)
