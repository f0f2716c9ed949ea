-- Tycho's half of tokenizer.py. Takes a tokenizer, a text file and a count of runs, and prints the seconds as JSON.
local load = require("tycho.tokenizer").load

local path, text, runs = arg[1], assert(io.open(arg[2], "rb")):read("*a"), tonumber(arg[3])
local lines = {}
for line in text:gmatch("[^\n]+") do
  lines[#lines + 1] = line
end
local first = load(path)
local ids, ids_by_line = first:encode(text), first:encode_batch(lines)

---@param method string
---@param inputs any[]
---@param options? table
---@return fun(tokenizer: tycho.Tokenizer): any[]
local function each(method, inputs, options)
  return function(tokenizer)
    local results = {}
    for i, input in ipairs(inputs) do
      results[i] = tokenizer[method](tokenizer, input, options)
    end
    return results
  end
end

local WORKS = {
  load = function()
    return load(path)
  end,
  ["encode it all"] = each("encode", { text }),
  ["the same with offsets"] = each("encode", { text }, { offsets = true }),
  ["encode each line"] = each("encode", lines),
  ["encode the lines as a batch"] = each("encode_batch", { lines }),
  ["decode it all"] = each("decode", { ids }),
  ["decode each line"] = each("decode", ids_by_line),
  ["stream 20,000 ids"] = function(tokenizer)
    local decoder, pieces = tokenizer:decoder(), {}
    for i = 1, 20000 do
      pieces[i] = decoder:push(ids[i])
    end
    return pieces
  end,
}

local members = {}
for name, work in pairs(WORKS) do
  local least = math.huge
  for _ = 1, runs do
    local tokenizer = load(path)
    collectgarbage()
    local start = os.clock()
    work(tokenizer)
    least = math.min(least, os.clock() - start)
    tokenizer:free()
  end
  members[#members + 1] = ('"%s": %.6f'):format(name, least)
end
print("{" .. table.concat(members, ", ") .. "}")
