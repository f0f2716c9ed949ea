-- The CPU's products on a batch-invariant stream, where few rows and many take different kernels.
local expect = require("spec.support.expect")
local it_on_cpu = require("spec.support.it_on_cpu")
local new_random = require("spec.support.random")
local tycho = require("tycho")

local ROWS, DTYPES = 45, { "float32", "float16", "bfloat16" }

local function sweep(choices, fn)
  tycho.Stream({ batch_invariant = true }):use(expect.sweep, choices, fn)
end

--- `multiply(start, stop)` gives the results of those rows.
local function check(multiply, seed)
  local whole, random = multiply(0, ROWS), new_random(seed)
  for _, rows in ipairs({ 1, 2, 3, 6, random:integer(7, ROWS - 1) }) do
    local start = random:integer(0, ROWS - rows)
    expect.bytes(whole:slice(0, start, start + rows):bytes(), multiply(start, start + rows):bytes())
  end
end

local function check_layer(x, weights, seed)
  check(function(start, stop)
    return x:slice(0, start, stop):matmul(weights, { trans_b = true, out_dtype = "float32", alpha = 0.3 })
  end, seed)
end

describe("a batch-invariant product on the CPU", function()
  it_on_cpu("gives a row the same bits in any batch", function()
    sweep({ n = { 1, 3, 37 }, k = { 2, 29, 256, 1102 }, dtype = DTYPES, by_columns = { false, true } }, function(case)
      local x = tycho.randn({ ROWS, case.k }, case.dtype, { seed = 1 })
      local weights = tycho.randn({ case.n, case.k }, case.dtype, { seed = 2 })
      check_layer(case.by_columns and x.T:contiguous().T or x, weights, case.n + case.k)
    end)
  end)

  it_on_cpu("does so with tiny values, which the BF16 instruction would flush", function()
    sweep({ seed = { 1, 2, 3 } }, function(case)
      local x = tycho.randn({ ROWS, 1102 }, "bfloat16", { seed = 1 })
      local weights = tycho.randn({ 21, 1102 }, "bfloat16", { seed = 2 })
      x:set("::3", "...", 2 ^ -130):set("1::3", 700, 2 ^ -100)
      weights:set(4, "...", 2 ^ -129):set(9, 1101, 2 ^ -70)
      check_layer(x, weights, case.seed)
    end)
  end)

  it_on_cpu("does so in linear_indexed, however many rows share an expert", function()
    sweep({ dtype = DTYPES, scaled = { false, true } }, function(case)
      local x = tycho.randn({ ROWS, 300 }, case.dtype, { seed = 1 })
      local weights = tycho.randn({ 2, 70, 300 }, case.dtype, { seed = 2 })
      local index, scales = tycho.randint(0, 2, { ROWS, 3 }, { seed = 3 }), tycho.rand({ ROWS, 3 }, { seed = 4 })
      check(function(start, stop)
        local options = { scales = case.scaled and scales:slice(0, start, stop) or nil }
        return x:slice(0, start, stop):linear_indexed(weights, index:slice(0, start, stop), options)
      end, 5)
    end)
  end)
end)
