-- Thousands of streams whose work has not been waited for.
local tycho = require("tycho")

local ROUNDS = 5

---@type bench.Growth[]
local cases = {}

---@param title string
---@param use fun(x: tycho.Array, options: table) is called in each round for each stream, with an array that they share
local function add(title, use)
  local function prepare(count)
    local x, options = tycho.zeros(256), {}
    for i = 1, count do
      options[i] = { stream = tycho.Stream() }
    end
    return function()
      for _ = 1, ROUNDS do
        for i = 1, count do
          use(x, options[i])
        end
      end
    end
  end
  cases[#cases + 1] = { title = "streams: " .. title, usual = 300, prepare = prepare }
end

add("reading one array", function(x, options)
  x:add(1, options):free()
end)

add("uploading", function(_, options)
  tycho.array({ 1, 2 }, "int32", options):free()
end)

add("a new one for each operation", function(x)
  local stream = tycho.Stream()
  x:add(1, { stream = stream }):free()
  stream:free()
end)

return cases
