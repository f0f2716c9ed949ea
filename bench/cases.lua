-- The work that the benchmark times, and its targets.

---@class bench.Target
---@field against? "bare"|"torch"|"transformers"
---@field under? number microseconds, for a target against nobody
---@field at_most? number Tycho's time over the other's
---@field faster? number the other's time over Tycho's, at least

--- What `prepare` returns.
---@class bench.Work
---@field run? function
---@field sample? fun(): number takes the place of timing `run`
---@field bare? fun(bare: table, calls: integer): number
---@field moved? number bytes read and written. The bare time is then that of a plain copy which moves as many
---@field before? function before each sample, untimed
---@field argument? string for peers.py
---@field check? fun(): boolean, string after the samples: a further condition, and what was seen
---@field close? function

---@class bench.Case
---@field title string
---@field name string its name in peers.py
---@field host_time? boolean only the time until the call returns counts
---@field alone? boolean the card holds only one contestant's arrays, so the peers follow when Tycho has finished
---@field calls integer in one sample
---@field samples integer
---@field targets? bench.Target[]
---@field prepare fun(): bench.Work

---@type bench.Case[]
local cases = {}
for _, family in ipairs({ "products", "memory", "operations", "indexed", "extending", "profiling" }) do
  for _, case in ipairs(require("cases." .. family)) do
    cases[#cases + 1] = case
  end
end
return cases
