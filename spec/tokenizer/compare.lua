-- Tycho's half of compare.py. Each line of stdin is JSON: a tokenizer to load, or a case to check on the last one.
local cases = require("spec.tokenizer.cases")
local json = require("dkjson")
local tokenizer = require("tycho.tokenizer")

local subject, label, shown
local count, differing = 0, 0
for line in io.lines() do
  local case = json.decode(line)
  if case.path then
    subject, label, shown = tokenizer.load(case.path), case.label, 0
  else
    local difference = cases.difference(subject, case)
    count, differing = count + 1, differing + (difference and 1 or 0)
    if difference and shown < 2 then
      print(label .. ": " .. difference)
      shown = shown + 1
    end
  end
end
print(("%d of %d cases differ"):format(differing, count))
os.exit(differing == 0 and count > 0)
