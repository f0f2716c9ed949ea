-- Times Tycho beside the bare CUDA calls, PyTorch and CuPy, and exits with 1 if a target is missed.
--
--   scripts/run bench/run.lua [TEXT]   only the cases with TEXT in their title
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local Peers = require("peers")
local cases = require("cases")
local cell = require("cell")
local judge = require("judge")
local timing = require("timing")
local tycho = require("tycho")

local COLUMNS = { "tycho", "bare", "torch", "cupy" }
local ORDERS = { COLUMNS, { "bare", "tycho", "cupy", "torch" } }
local ROW = "%-32s %10s %10s %10s %10s  %s"

local device = tycho.device()
if device.kind ~= "cuda" then
  io.stderr:write("The benchmark compares work on a GPU, and the device is ", tostring(device), ".\n")
  os.exit(1, true)
end
local bare = require("tycho_bare")
bare.use_device(device.index)
local peers = Peers.start(folder .. "/peers.py", tostring(device.index))
local copy_src, copy_dst = tycho.randn(2 ^ 28), tycho.DeviceArray(2 ^ 28)
device:synchronize()

--- The time of a plain copy within the card, scaled to the bytes that the work moves.
---@param moved number
---@return fun(): number
local function copy_moving(moved)
  return function()
    return bare.copy(10, copy_dst.ptr, copy_src.ptr, copy_src.nbytes) * moved / (2 * copy_src.nbytes)
  end
end

--- The contestants take turns, so that a drifting clock or temperature meets all alike. Tycho and the bare call
--- swap places in every round, so that neither always follows a peer.
---@param medians table<string, number?> receives one for each sampler that answers
---@param rounds integer
---@param samplers table<string, fun(): number?>
local function measure(medians, rounds, samplers)
  local samples = { tycho = {}, bare = {}, torch = {}, cupy = {} }
  for round = 0, rounds do -- round 0 warms up
    for _, name in ipairs(ORDERS[round % #ORDERS + 1]) do
      local time = samplers[name] and samplers[name]()
      if round > 0 and time then
        table.insert(samples[name], time)
      end
    end
  end
  for name in pairs(samplers) do
    medians[name] = timing.median(samples[name])
  end
end

---@param case bench.Case
---@param work bench.Work
---@param peer string
---@return fun(): number?
local function peer_sampler(case, work, peer)
  local request = table.concat({ case.name, case.calls, work.argument }, " ")
  return function()
    return peers:sample(peer, request)
  end
end

--- Host time is a matter of the processor's caches, which another contestant's turn leaves cold.
---@param case bench.Case
---@param sampler fun(): number?
---@return fun(): number?
local function warmed(case, sampler)
  return function()
    if case.host_time then
      sampler()
    end
    return sampler()
  end
end

---@param case bench.Case
---@param work bench.Work
---@return table<string, fun(): number?>
local function samplers_of(case, work)
  local bare_work = work.moved and copy_moving(work.moved) or work.bare
  return {
    tycho = work.sample or warmed(case, function()
      if work.before then
        work.before()
      end
      local host, total = timing.loop(case.calls, work.run)
      return case.host_time and host or total
    end),
    bare = warmed(case, function()
      return bare_work and bare_work(bare, case.calls)
    end),
    torch = not case.alone and peer_sampler(case, work, "torch") or nil,
    cupy = not case.alone and peer_sampler(case, work, "cupy") or nil,
  }
end

local function release_memory()
  jit.flush()
  collectgarbage()
  collectgarbage()
  tycho.memory.trim()
  peers:release()
end

---@param case bench.Case
---@return boolean met
local function run(case)
  local work, medians, met, verdicts = case.prepare(), {}, true, {}
  local function note(ok, verdict)
    met = met and ok
    verdicts[#verdicts + 1] = (ok and "" or "MISSED: ") .. verdict
  end
  measure(medians, case.samples, samplers_of(case, work))
  if work.check then
    note(work.check())
  end
  if work.close then
    work.close()
  end
  for _, peer in ipairs(case.alone and { "torch", "cupy" } or {}) do
    release_memory()
    measure(medians, case.samples, { [peer] = peer_sampler(case, work, peer) })
  end
  for _, target in ipairs(case.targets or {}) do
    note(judge(target, medians))
  end
  local cells = {}
  for i, name in ipairs(COLUMNS) do
    cells[i] = cell(medians[name])
  end
  print(ROW:format(case.title, cells[1], cells[2], cells[3], cells[4], table.concat(verdicts, "; ")))
  return met
end

print(("Tycho %s on %s; %s"):format(tycho.version, device.name, peers.versions ~= "" and peers.versions or "no peers"))
print(ROW:format("median microseconds a call", "Tycho", "bare CUDA", "PyTorch", "CuPy", "target"))
local all_met, any_ran = true, false
for _, case in ipairs(cases) do
  if case.title:find(arg[1] or "", 1, true) then
    all_met, any_ran = run(case) and all_met, true
    release_memory()
  end
end
peers:stop()
if not any_ran then
  io.stderr:write(("no case has '%s' in its title\n"):format(arg[1]))
end
os.exit(any_ran and all_met and 0 or 1, true)
