-- Products of many rows may round their activations to float8. The reference does so in Lua.
local World = require("spec.support.world")
local expect = require("spec.support.expect")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local ROWS, GROUP, STATIC_SCALE = 300, 128, 0.01

local function device_rounds()
  local device, info = tycho.device(), tycho.info()
  local major, minor = (info.versions.cublaslt or "0.0"):match("(%d+)%.(%d+)")
  return device.kind == "cuda" and info.devices[device.index + 1].capability == 9 and major * 100 + minor >= 1209
end

local ROUNDS = device_rounds()

local function single(value)
  return reference.convert("float32", value)
end

local function matrix(rows, columns, value_at)
  local values = {}
  for row = 1, rows do
    values[row] = {}
    for column = 1, columns do
      values[row][column] = value_at(row, column)
    end
  end
  return values
end

--- What is left of a row's values after rounding.
local function rounded(values, settings)
  local results, width = {}, settings.activation_group or #values
  for first = 1, #values, width do
    local largest = 2 ^ -100
    for i = first, first + width - 1 do
      largest = math.max(largest, math.abs(values[i]))
    end
    local scale = single(settings.activation_scale or largest / 448)
    for i = first, first + width - 1 do
      local scaled = math.max(-448, math.min(448, single(values[i] * single(1 / scale))))
      results[i] = reference.convert("float8_e4m3", scaled) * scale
    end
  end
  return results
end

--- Returns the weights, and their values.
local function draw_weights(n, k, settings)
  local generator, width = random(1), settings.group or k
  local codes = matrix(n, k, function()
    return reference.convert("float8_e4m3", 448 * generator:signed() ^ 3)
  end)
  local scales = matrix(n, k / width, function()
    return single((0.5 + generator:unit()) / 448)
  end)
  local weights = tycho.QuantizedArray({
    shape = { n, k },
    codes = tycho.array(codes, "float8_e4m3"),
    scales = tycho.array(scales, "float32"),
    group = settings.group,
    activations = "float8",
    activation_group = settings.activation_group,
    activation_scale = settings.activation_scale,
  })
  return weights, matrix(n, k, function(row, column)
    return codes[row][column] * scales[row][math.ceil(column / width)]
  end)
end

--- Rows, and groups within a row, differ in size. The largest values pass what the static scale holds.
local function draw_rows(m, k, dtype)
  local sizes = (tycho.arange(m, "float32") % 5):reshape({ m, 1 }) * (tycho.arange(k, "float32") / k + 0.25)
  return (tycho.randn({ m, k }, { seed = 2 }) * sizes):cast(dtype)
end

local function dot(row, weights)
  local sum, squares = 0, 0
  for i, value in ipairs(row) do
    sum, squares = sum + value * weights[i], squares + (value * weights[i]) ^ 2
  end
  return sum, math.sqrt(squares)
end

-- The slack is a share of a typical sum. Rounding the activations changes that by 2.6%, and the tensor cores' short
-- sums, or weights in a half type, by a tenth as much.
local function check_product(case, rounds)
  local m, n, k, dtype = case.m or ROWS, 48, case.k, case.dtype or "bfloat16"
  local weights, values = draw_weights(n, k, case.settings)
  local x, terms = draw_rows(m, k, dtype), { trans_b = true, out_dtype = case.out_dtype }
  if case.has_terms then
    terms.bias, terms.c = tycho.randn({ n }, dtype), tycho.randn({ m, n }, dtype, { seed = 3 })
    terms.alpha, terms.beta, terms.activation = 0.5, 2, "relu"
  end
  local y = x:matmul(weights, terms)
  for _, row in ipairs({ 0, 1, 4, math.floor(m / 2) + 3, m - 2, m - 1 }) do
    local inputs, actual = x:select(0, row):table(), y:select(0, row):table()
    local bias, c = terms.bias and terms.bias:table(), terms.c and terms.c:select(0, row):table()
    inputs = rounds and rounded(inputs, case.settings) or inputs
    for column = 1, n do
      local sum, typical = dot(inputs, values[column])
      sum = c and math.max(0, 0.5 * sum + 2 * c[column] + bias[column]) or sum
      local slack = 0.01 * typical + reference.rounding_error(y.dtype, math.abs(sum) + 0.01 * typical)
      assert.near(sum, actual[column], slack, ("row %d, column %d"):format(row, column - 1))
    end
  end
end

local SETTINGS = {
  {},
  { activation_scale = STATIC_SCALE },
  { group = GROUP, activation_group = GROUP },
  { group = GROUP },
  { activation_group = GROUP },
}

describe("float8 activations", function()
  it("have a scale for each token, for each 128 columns, or a static one", function()
    expect.sweep({ settings = SETTINGS, k = { 384, 2304 } }, function(case)
      check_product(case, ROUNDS)
    end)
  end)

  it("take any number of rows, both half types, and a product's terms", function()
    local cases = { { m = 1103 }, { dtype = "float16" }, { out_dtype = "float32" }, { has_terms = true } }
    cases[#cases + 1] = { m = ROWS + 1, has_terms = true }
    expect.sweep({ case = cases, settings = { SETTINGS[1], SETTINGS[3] } }, function(drawn)
      drawn.case.k, drawn.case.settings = 384, drawn.settings
      check_product(drawn.case, ROUNDS)
    end)
  end)

  it("go in chunks if they would need much memory", function()
    if not ROUNDS then
      return pending("this device does not round activations")
    end
    expect.sweep({ settings = { SETTINGS[1], SETTINGS[3] }, m = { 5001 }, k = { 14336 } }, function(case)
      check_product(case, true)
    end)
    local x, weights = draw_rows(5001, 14336, "bfloat16"), draw_weights(16, 14336, {})
    local function doubled_product()
      return (x + x):linear(weights)
    end
    expect.bytes(doubled_product():bytes(), tycho.compile(doubled_product)():bytes())
  end)

  it("keep their precision in few rows, and on a batch-invariant stream", function()
    tycho.scope(check_product, { m = 9, k = 384, settings = {} }, false)
    tycho.Stream({ batch_invariant = true }):use(function()
      tycho.scope(check_product, { k = 384, settings = {} }, false)
    end)
  end)

  it("spoil only the row that has a NaN", function()
    local x = draw_rows(ROWS, 384, "bfloat16")
    x:set(7, 200, 0 / 0)
    local y = x:linear((draw_weights(48, 384, {})))
    assert.same({ 48, 48 }, { y:isnan():sum():item(), y:select(0, 7):isnan():sum():item() })
  end)
end)

describe("a graph with float8 activations", function()
  local function linear(world, inputs, outputs, settings)
    return tycho.quantize(world:values(outputs, inputs) * inputs ^ -0.5, "float8", { group = settings.group })
      :with({ activations = "float8", activation_group = settings.activation_group })
  end

  --- The end of attention, and a gated MLP.
  local function new_layer(world, case)
    local width, inner = case.width, 768
    local x, attended, norm = world:values(ROWS, width), world:values(ROWS, width), world:norm(width, case.centered)
    local gate_up, down = linear(world, width, 2 * inner, case.settings), linear(world, inner, width, case.settings)
    local y = world:values(ROWS, width)
    return function()
      tycho.scope(function()
        local normed = norm((x:add(attended, { out = x })))
        local both = normed:linear(gate_up)
        local gated = both:slice(1, 0, inner):silu() * both:slice(1, inner)
        gated:linear(down, nil, { out = y })
        if case.reads_norm then
          y:add(normed, { out = y })
        end
      end)
    end
  end

  local function listing_for_gpu(step)
    return tycho.device().kind == "cpu" and require("tycho_gpu_model")(step) or tostring(tycho.capture(step):info())
  end

  it("gives the bits of the calls made one by one", function()
    local cases = { { width = 384, centered = true }, { width = 2304 }, { width = 384, reads_norm = true } }
    expect.sweep({ case = cases, settings = { SETTINGS[1], SETTINGS[3] } }, function(drawn)
      drawn.case.settings = drawn.settings
      World.same_as_eager("bfloat16", function(world)
        return new_layer(world, drawn.case)
      end)
    end)
  end)

  it("rounds them in the kernel that computes them, and stores a norm only for another reader", function()
    if not ROUNDS and tycho.device().kind == "cuda" then
      return pending("this GPU does not round activations")
    end
    local expected = {
      [false] = "1: add, rms_norm, matmul\n2: silu, mul, matmul",
      [true] = "1: add, rms_norm\n2: matmul\n3: silu, mul, matmul\n4: add",
    }
    expect.sweep({ reads_norm = { false, true } }, function(case)
      case.width, case.settings = 384, {}
      local listing = listing_for_gpu(new_layer(World.new("bfloat16"), case))
      assert.equal(expected[case.reads_norm], listing:match("1: .*%w"))
    end)
  end)
end)
