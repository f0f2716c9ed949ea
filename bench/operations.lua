-- Times every operation of spec/ops/cases beside PyTorch at three sizes, and exits with 1 if a target is missed.
--
--   scripts/run bench/operations.lua [PATTERNS] [SEED]   only the rows that match one of the Lua patterns, which `|`
--                                                        parts; the seed moves the shapes
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../?.lua;%s"):format(folder, folder, package.path)

local Contest = require("contest")
local cases = require("spec.ops.cases")
local random = require("spec.support.random")
local sizes = require("spec.ops.harness.sizes")
local tycho = require("tycho")

local PATTERNS, SEED = arg[1] or "", tonumber(arg[2]) or 1
local TARGETS = {
  cuda = { sizes = { 2 ^ 12, 2 ^ 20, 2 ^ 26 }, least = 0.9, mean = 1.3 },
  cpu = { sizes = { 2 ^ 12, 2 ^ 18, 2 ^ 22 }, least = 0.5, mean = 1 },
}

local contest = Contest.start(folder)
local target = TARGETS[contest.device.kind]

local rows, ratios, missed = {}, {}, {}
for column, size in ipairs(target.sizes) do
  local t = sizes(size, random(SEED + column))
  for _, case in ipairs(cases) do
    for variant, list in pairs(case.time(t)) do
      local title = variant == "" and case.name or case.name .. ", " .. variant
      if Contest.matches(PATTERNS, title) then
        local ok, own, theirs = pcall(contest.measure, contest, case, list)
        local ratio = ok and theirs / own or 0
        if not rows[title] then
          rows[title], rows[#rows + 1] = {}, title
        end
        rows[title][column] = ok and ("%9.1f %9.1f %5.2f"):format(own, theirs, ratio) or "failed: " .. own
        ratios[#ratios + 1] = ok and ratio or nil
        missed[#missed + 1] = ratio < target.least and ("%s at %d: %.2f"):format(title, t.n, ratio) or nil
      end
    end
    -- Large arrays of every dtype would not fit together.
    if tycho.memory.stats().in_use > 2 ^ 33 then
      contest:release()
    end
  end
  print(("size %d is %d x %d"):format(column, t.rows, t.columns))
  contest:release()
end
contest.peers:stop()
assert(#rows > 0, "no row matches " .. PATTERNS)

print(contest:title() .. ". For each size: Tycho's and PyTorch's microseconds, and the ratio")
table.sort(rows)
for _, title in ipairs(rows) do
  print(("%-30s %s"):format(title, table.concat(rows[title], " | ")))
end
contest.conclude(ratios, missed, target)
