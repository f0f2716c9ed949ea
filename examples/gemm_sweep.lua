-- What each precision costs and buys: the time of a matrix product, and its error against float64.
package.path = arg[0]:gsub("[^/]*$", "", 1) .. "?.lua;" .. package.path

local argparse = require("argparse")
local command = require("support.command")
local file_writer = require("support.file_writer")
local plot = require("gemm_sweep.plot")
local report = require("gemm_sweep.report")
local tycho = require("tycho")

---@class sweep.Precision
---@field name string
---@field dtype? tycho.Dtype default: the name
---@field b_dtype? tycho.Dtype
---@field compute? "tf32"

---@type sweep.Precision[]
local PRECISIONS = {
  { name = "float64" },
  { name = "float32" },
  { name = "tf32", dtype = "float32", compute = "tf32" },
  { name = "float16" },
  { name = "bfloat16" },
  { name = "float8_e4m3" },
  { name = "float8_e5m2", b_dtype = "float8_e4m3" }, -- no GPU takes it for both operands
  { name = "int8" },
}

-- An operand is scaled to fill the range of these types.
local LARGEST = { float8_e4m3 = 448, float8_e5m2 = 57344, int8 = 127 }

---@class sweep.Shape
---@field name string
---@field m integer
---@field n integer
---@field k integer

---@class sweep.Row
---@field shape sweep.Shape
---@field precision string
---@field ms? number
---@field tflops? number
---@field error? number
---@field reason? string why there are no figures

---@param text string
---@return sweep.Shape?, string?
local function parse_shape(text)
  local m, n, k = text:match("^([1-9]%d*)[xX]([1-9]%d*)[xX]([1-9]%d*)$")
  if not m then
    return nil, ("a shape must be MxNxK, such as 16x4096x1024, got '%s'"):format(text)
  end
  return { name = text:lower(), m = tonumber(m), n = tonumber(n), k = tonumber(k) }
end

---@return table
local function parse_arguments()
  local names, by_name = {}, {}
  for i, precision in ipairs(PRECISIONS) do
    names[i], by_name[precision.name] = precision.name, precision
  end
  local function parse_precision(name)
    return by_name[name], ("unknown precision '%s'; there are %s"):format(name, table.concat(names, ", "))
  end
  local parser = argparse("gemm_sweep.lua", "Times matrix products in each precision, and measures their error.")
  parser:argument("shapes", "Each as MxNxK: M rows of K values times N rows of K values.")
    :args("+"):convert(parse_shape)
  parser:option("-p --precision", "Only this one, of " .. table.concat(names, ", ") .. ". It may be repeated.")
    :count("*"):convert(parse_precision)
  parser:option("--csv", "Also write the table to this file.")
  parser:option("--svg", "Also plot it in this file.")
  return parser:parse()
end

--- The nearest values of that type, and the factor that brings them back.
---@param x tycho.DeviceArray
---@param dtype tycho.Dtype
---@return tycho.DeviceArray, number
local function quantize(x, dtype)
  if not LARGEST[dtype] then
    return x:cast(dtype), 1
  end
  local scale = x:abs():max():item() / LARGEST[dtype]
  local scaled = x / scale
  if dtype == "int8" then -- a cast to an integer cuts the fraction off
    scaled = scaled:lt(0):where(scaled - 0.5, scaled + 0.5)
  end
  return scaled:cast(dtype), scale
end

---@param x tycho.DeviceArray
---@return number
local function norm(x)
  return math.sqrt((x * x):sum():item() --[[@as number]])
end

---@param row sweep.Row
---@param precision sweep.Precision
---@param exact { a: tycho.DeviceArray, b: tycho.DeviceArray, product: tycho.DeviceArray, norm: number }
local function measure(row, precision, exact)
  local m, n, k, dtype = row.shape.m, row.shape.n, row.shape.k, precision.dtype or precision.name
  local config = { m = m, n = n, k = k, trans_b = true, dtype = dtype }
  config.b_dtype, config.compute = precision.b_dtype, precision.compute
  tycho.with(tycho.GemmPlan(config), function(plan)
    local a, scale_a = tycho.scope(quantize, exact.a, dtype)
    local b, scale_b = tycho.scope(quantize, exact.b, precision.b_dtype or dtype)
    local options = { out = plan:run(a, b) }
    local distance = norm(options.out:cast("float64") * (scale_a * scale_b) - exact.product) / exact.norm
    local timing = tycho.bench(function()
      plan:run(a, b, options)
    end)
    row.ms, row.error = timing.device_ms.median, distance
    row.tflops = 2 * m * n * k / row.ms / 1e9
  end)
end

---@param shape sweep.Shape
---@return table
local function exact_product(shape)
  local a = tycho.randn({ shape.m, shape.k }, "float64", { seed = 1 })
  local b = tycho.randn({ shape.n, shape.k }, "float64", { seed = 2 })
  local product = a:matmul(b, { trans_b = true })
  return { a = a, b = b, product = product, norm = tycho.scope(norm, product) }
end

--- Returns the result, or nil and the reason if Tycho refuses the sizes. Any other error ends the sweep.
---@param fn function
---@param ... any
---@return any, string?
local function attempt(fn, ...)
  local ok, result = pcall(tycho.scope, fn, ...)
  if ok then
    return result
  end
  local kind, reason = tostring(result):match("tycho: (%a+): [%w_]+: (.*)")
  return nil, (kind == "unsupported" or kind == "memory" or kind == "argument") and reason or error(result, 0)
end

---@param args table
local function main(args)
  local precisions, rows = args.precision[1] and args.precision or PRECISIONS, {}
  local title = ("%s (%s)"):format(tycho.device().name, tycho.device())
  local write_csv, write_svg = file_writer(args.csv), file_writer(args.svg)
  for _, shape in ipairs(args.shapes) do
    tycho.scope(function()
      report.progress(#rows, #args.shapes * #precisions, shape.name)
      local exact, reason = attempt(exact_product, shape)
      for _, precision in ipairs(precisions) do
        report.progress(#rows, #args.shapes * #precisions, shape.name .. " " .. precision.name)
        local row = { shape = shape, precision = precision.name }
        row.reason = reason or select(2, attempt(measure, row, precision, exact))
        rows[#rows + 1] = row
      end
    end)
  end
  report.end_progress()
  -- A stdout that fails must not cost the files.
  local printed, problem = pcall(command.write, title, "\n", report.table(rows))
  write_csv(report.csv(rows))
  write_svg(plot(title, rows))
  return printed or error(problem, 0)
end

command.run(function()
  local ok, problem = pcall(main, parse_arguments())
  report.end_progress()
  return ok or error(problem, 0)
end)
