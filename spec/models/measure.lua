-- How real.lua and full_size.lua hold a model against transformers. reference.py has the same two errors.
local assert = require("luassert")
local models = require("tycho.models")
local tycho = require("tycho")

local measure = {}

measure.FLOAT32_LIMIT = 1e-4
local PROMPTS = 5

-- A comparison of arrays that broadcast would prove too little.
local function difference(actual, expected)
  assert.same(expected.shape, actual.shape)
  return actual:sub(expected)
end

--- The relative error that judges float32. It is NaN if any element is.
function measure.max_error(actual, expected)
  return difference(actual, expected):abs():max():item() / expected:abs():max():item()
end

--- The relative error that judges the half types.
function measure.l2_error(actual, expected)
  local function norm(x)
    return math.sqrt(x:mul(x):cast("float64"):sum():item())
  end
  return norm(difference(actual, expected)) / norm(expected)
end

--- Prints an error, which must be within its limit.
function measure.within(limit, what, value)
  local line = ("%s: error %.2e, limit %.2e"):format(what, value, limit)
  io.stdout:write("\n  ", line, " ")
  assert(value <= limit, line)
end

--- Calls `fn(model)`, then frees the model and the arrays that `fn` made.
function measure.with_model(source, options, fn)
  tycho.with(models.load(source, options), function(model)
    tycho.scope(fn, model)
  end)
end

--- The tensors `name.1` to `name.5`, as a list of lists.
function measure.lists(expected, name)
  local lists = {}
  for n = 1, PROMPTS do
    lists[n] = expected[name .. "." .. n]:table()
  end
  return lists
end

--- The prompts `ids.N` must be followed by `greedy.N`, one at a time and as one batch.
function measure.check_greedy(model, expected)
  local prompts, greedy = measure.lists(expected, "ids"), measure.lists(expected, "greedy")
  local options = { max_tokens = 64, temperature = 0, ignore_eos = true }
  local _, together = model:generate(prompts, options)
  for n, ids in ipairs(prompts) do
    local _, alone = model:generate(ids, options)
    assert.same(greedy[n], { unpack(alone, 1, #greedy[n]) }, "after prompt " .. n)
    assert.same(greedy[n], { unpack(together[n], 1, #greedy[n]) }, "in a batch, after prompt " .. n)
  end
end

--- With a hook the steps are queued one by one, so nothing is fused. Checks the first prompt alone, and then all.
function measure.check_graph(model, prompts)
  for _, batch in ipairs({ { prompts[1] }, prompts }) do
    local function generate(hooks)
      return tycho.with(model:new_cache({ batch = #batch, capacity = #prompts[1] + 12 }), function(cache)
        local _, ids = model:generate(batch, { max_tokens = 12, ignore_eos = true, cache = cache, hooks = hooks })
        local entries = {}
        for i, length in ipairs(cache.lengths) do
          entries[i] = cache.keys:select(1, i - 1):slice(1, 0, length):bytes()
        end
        return ids, table.concat(entries)
      end)
    end
    local ids, keys = generate()
    local single_ids, single_keys = generate({ norm = function() end })
    assert(table.concat(ids[1], " ") == table.concat(single_ids[1], " "), "the ids differ")
    assert(#keys > 0 and keys == single_keys, "the keys differ")
  end
end

return measure
