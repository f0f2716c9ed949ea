-- Prints the tables of decode.lua, and judges their rows.
local report = {}

local RATE_ROW = "%-31s %8s %8s %9s %10s %8s %6s %6s  %s"
local PRODUCT_ROW = "%-31s %8s %18s %10s %8s %6s %6s  %s"
local EACH_MUST, MEAN_MUST, MEAN_AIM = 1, 1.3, 1.5

--- What is known of a row. Rates are tokens/s.
---@class bench.Figures
---@field tycho? number
---@field eager? number
---@field compiled? number
---@field share? number of the read bandwidth
---@field notes string[] why a figure is missing

--- A whole number with commas, as the chart has them too.
---@param figure number?
---@return string
function report.whole(figure)
  return figure and ("%.0f"):format(figure):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", "") or "-"
end

---@param share number?
---@return string
local function percent(share)
  return share and ("%.1f%%"):format(100 * share) or "-"
end

---@param ratio number?
---@param form? string
---@return string
local function times(ratio, form)
  return ratio and (form or "%gx"):format(ratio) or "-"
end

---@param figure number
---@param must number
---@param aim number?
---@return string
local function verdict(figure, must, aim)
  return figure < must and "MISSED" or aim and figure >= aim and "aim met" or "met"
end

--- Tycho's rate on stderr, for the wait until the row is complete.
---@param row bench.DecodeRow
---@param all table<bench.DecodeRow, bench.Figures>
function report.progress(row, all)
  local figures = all[row]
  io.stderr:write(row.title, ": ", figures.notes[1] or report.whole(figures.tycho) .. " tokens/s", "\n")
end

function report.rates_heading()
  print()
  print(RATE_ROW:format("tokens/s", "Tycho", "eager", "compiled", "bandwidth", "ratio", "must", "aim", "result"))
end

--- A target against transformers is not judged without its figure.
---@param row bench.DecodeRow
---@param all table<bench.DecodeRow, bench.Figures>
---@return boolean met
function report.rate(row, all)
  local figures, against, whole = all[row], row.against, report.whole
  local base = not against and 1 or all[against] and all[against].tycho or figures[against]
  local judged = against == "bandwidth" and figures.share or figures.tycho and base and figures.tycho / base
  local result = not figures.tycho and "FAILED" or judged and verdict(judged, row.must, row.aim) or "not judged"
  local of = against and ("; ratio to %s"):format(type(against) == "string" and against or against.title) or ""
  local target = against and times or whole
  print(RATE_ROW:format(row.title, whole(figures.tycho), whole(figures.eager), whole(figures.compiled),
    percent(figures.share), times(against and judged, "%.3fx"), target(row.must), target(row.aim), result .. of))
  for _, note in ipairs(figures.notes) do
    print("  " .. note)
  end
  return figures.tycho ~= nil and (not judged or judged >= row.must)
end

---@param title string
---@param products bench.Product[]
---@param bandwidth number bytes a second
---@return boolean met
function report.products(title, products, bandwidth)
  print()
  print(PRODUCT_ROW:format(title .. ", us", "Tycho", "cuBLASLt", "bandwidth", "ratio", "must", "aim", "result"))
  local mean, least = 1, math.huge
  for _, product in ipairs(products) do
    local ratio, share = product.bare / product.tycho, product.nbytes * 1e6 / product.tycho / bandwidth
    mean, least = mean * ratio ^ (1 / #products), math.min(least, ratio)
    print(PRODUCT_ROW:format(("N = %d, K = %d"):format(product.n, product.k), ("%.2f"):format(product.tycho),
      ("%.2f"):format(product.bare), percent(share), times(ratio, "%.3fx"), times(EACH_MUST), "-",
      verdict(ratio, EACH_MUST)))
  end
  print(PRODUCT_ROW:format("geometric mean", "", "", "", times(mean, "%.3fx"), times(MEAN_MUST), times(MEAN_AIM),
    verdict(mean, MEAN_MUST, MEAN_AIM) .. (least >= EACH_MUST and "; never slower" or "; slower on a shape")))
  return mean >= MEAN_MUST and least >= EACH_MUST
end

return report
