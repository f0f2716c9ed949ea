-- Tycho's half of chat.py. Takes a model's folder and counts of messages, and prints the milliseconds for each.
local tokenizer = require("tycho.tokenizer").load(arg[1])

for i = 2, #arg do
  local messages, best = {}, math.huge
  for turn = 1, tonumber(arg[i]) do
    messages[turn] = { role = turn % 2 == 1 and "user" or "assistant", content = ("word "):rep(40) .. turn }
  end
  for _ = 1, 3 + 1000 / #messages do
    local start = os.clock()
    tokenizer:apply_chat_template(messages)
    best = math.min(best, os.clock() - start)
  end
  print(best * 1e3)
end
