-- Products with quantised weights, against NumPy's float64 products.
local expect = require("spec.support.expect")
local it_on_cpu = require("spec.support.it_on_cpu")
local layouts = require("spec.quantized.layouts")
local tycho = require("tycho")

local IS_CPU = tycho.device().kind == "cpu"
local DTYPES = { "float32", "float16", "bfloat16" }
local HALF_STEPS = { float32 = 2 ^ -24, float16 = 2 ^ -11, bfloat16 = 2 ^ -8 }

--- Sums in float32 err by a step for each term, a GPU may round each weight, and the result is rounded.
local function close(expected, magnitude, actual, k, dtype)
  local relative = (k + 4) * 2 ^ -23 + (IS_CPU and 0 or HALF_STEPS[dtype])
  layouts.same(expected, actual, magnitude * relative + expected:abs() * (HALF_STEPS[actual.dtype] or 0))
end

local function first(array, rows)
  return array:slice(0, 0, rows)
end

describe("a product with quantised weights", function()
  layouts.it("has NumPy's values in every layout", function(get)
    local choices = { name = layouts.NAMES, m = { 1, 2, 7, 100 }, dtype = DTYPES }
    if not IS_CPU then -- each further kernel would have to be compiled
      choices = { name = { "symmetric4", "q6_k", "ragged3" }, m = { 1, 100 }, dtype = { "bfloat16" } }
    end
    expect.sweep(choices, function(case)
      local q, given = get(case.name)
      local result = first(given.x, case.m):cast(case.dtype):linear(q)
      assert.equal(case.dtype, result.dtype)
      close(first(given.product, case.m), first(given.magnitude, case.m), result, q:dim(1), case.dtype)
    end)
  end)

  layouts.it("takes the options of matmul and of a plan", function(get)
    local q, given = get("symmetric4")
    local choices = { activation = { false, "relu", "gelu_tanh" }, out_dtype = { "bfloat16", "float32", "float64" } }
    choices.plan = { false, true }
    expect.sweep(choices, function(case)
      local x, bias = first(given.x, 6):cast("bfloat16"), given.x:at(7, ":37"):cast("bfloat16")
      local c = given.x:at("8:14", ":37"):cast(case.out_dtype)
      local expected = first(given.product, 6) * 0.5 - 2 * c + bias
      expected = case.activation and tycho[case.activation](expected) or expected
      local options = { trans_b = true, activation = case.activation or nil, out_dtype = case.out_dtype }
      local terms = { alpha = 0.5, beta = -2, c = c, bias = bias, out = c }
      if case.plan then
        options.m, options.n, options.k, options.dtype, options.bias = 6, 37, 1280, "bfloat16", true
        tycho.GemmPlan(options):run(x, q, terms)
      else
        for key, value in pairs(terms) do
          options[key] = value
        end
        x:matmul(q, options)
      end
      close(expected, first(given.magnitude, 6), c, 1280, "bfloat16")
    end)
  end)

  layouts.it("takes activations and results in any layout, and weights in any place", function(get)
    local q, given = get("ragged3")
    local x, product, magnitude = first(given.x, 6), first(given.product, 6), first(given.magnitude, 6)
    local function check(result, arrange)
      arrange = arrange or tycho.clone
      close(arrange(product), arrange(magnitude), result, 203, "float32")
    end
    local function as_batch(array)
      return array:reshape({ 2, 3, -1 })
    end
    check(x.T:clone():matmul(q, { trans_a = true, trans_b = true, out = tycho.zeros({ 37, 6 }).T }))
    check(as_batch(x):linear(q), as_batch)
    check(as_batch(x):linear(tycho.stack({ q, q })), as_batch)
    check(x:linear(q:slice(0, nil, nil, -1)):flip(1))
    check(x:matmul(q:select(0, 4)), function(array)
      return array:select(1, 4)
    end)
    local shared = x:clone()
    check(shared:linear(q, { out = shared:slice(1, 0, 37) }))
    layouts.same(given.weights, tycho.eye(37):matmul(q))
    layouts.same(given.weights, tycho.GemmPlan({ m = 37, n = 203, k = 37 }):run(tycho.eye(37), q))
    expect.refused("argument", "cannot multiply {6, 203} by {37, 203}", tycho.matmul, x, q)
    expect.refused("argument", "got float64", tycho.linear, x:cast("float64"), q)
    expect.refused("unsupported", "only b can be quantised", tycho.matmul, q, x.T)
  end)

  layouts.it("picks experts by an index", function(get)
    expect.sweep({ name = { "symmetric4", "ragged3" }, m = { 1, 100 }, sums = { false, true } }, function(case)
      local q, given = get(case.name)
      local index = tycho.randint(0, 3, { case.m, 2 }, "int32", { seed = 1 })
      local scales = case.sums and tycho.full(index.shape, 0.5) or nil
      local function chosen(array)
        local all = first(array, case.m):slice(1, 0, 36):reshape({ case.m, 3, 12 })
        local picked = all:take_along_axis(index:expand_dims(2), 1)
        return case.sums and picked:mean(1) or picked
      end
      local x, experts = first(given.x, case.m):cast("bfloat16"), first(q, 36):reshape({ 3, 12, q:dim(1) })
      local result = x:linear_indexed(experts, index, { scales = scales })
      close(chosen(given.product), chosen(given.magnitude), result, q:dim(1), "bfloat16")
      expect.refused("argument", "out of range", function()
        return x:linear_indexed(experts, index + 3):table()
      end)
      pcall(q.device.synchronize, q.device)
    end)
  end)

  it_on_cpu("gives a row the same bits among any number of rows", function()
    expect.sweep({ format = { "int4", "int8", "float8" }, k = { 72, 2400 } }, function(case)
      local x = tycho.randn({ 110, case.k }, { seed = 1 })
      local q = tycho.quantize(tycho.randn({ 70, case.k }, { seed = 2 }), case.format)
      local all = x:linear(q)
      for rows = 1, 7 do
        expect.bytes(all:slice(0, -rows):bytes(), x:slice(0, -rows):linear(q):bytes())
      end
    end)
  end)
end)
