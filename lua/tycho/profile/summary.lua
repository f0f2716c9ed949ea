-- A profile as tables of text, in which like spans are added up.
local captions = require("tycho.profile.captions")
local text = require("tycho.text")

local ipairs, table, unpack = ipairs, table, unpack

local MOST_ROWS = 15

---@class tycho.SummarySection
---@field list string the field of the profile
---@field titles string[] of the count, the sums and the labels
---@field sums string[] fields of the spans; rows are sorted by the first
---@field labels fun(span: any): string[] spans with the same ones share a row

---@type tycho.SummarySection[]
local SECTIONS = {
  {
    list = "operations",
    titles = { ">device", ">count", "operation", "stream", "arrays", "source" },
    sums = { "duration_ms" },
    labels = function(span)
      return { span.name, span.stream.name, text.forms(span.inputs, span.outputs), span.source or "" }
    end,
  },
  {
    list = "waits",
    titles = { ">waited", ">count", "kind", "stream", "for", "source" },
    sums = { "duration_ms" },
    labels = function(span)
      return { captions.wait(span), span.stream.name, captions.awaited(span), span.source or "" }
    end,
  },
  {
    list = "blocks",
    titles = { ">blocked", ">count", "call", "for", "source" },
    sums = { "duration_ms" },
    labels = function(span)
      return { captions.block(span), captions.awaited(span), span.source or "" }
    end,
  },
  {
    list = "ranges",
    titles = { ">device", ">host", ">count", "range" },
    sums = { "device_ms", "duration_ms" },
    labels = function(span)
      return { span.name }
    end,
  },
}

--- The time of a range inside another of its name is already in the sums.
---@param span table
---@return boolean
local function is_recursive(span)
  local outer = span.parent
  while outer and outer.name ~= span.name do
    outer = outer.parent
  end
  return outer ~= nil
end

---@param spans table[]
---@param section tycho.SummarySection
---@return { count: integer, sums: number[], labels: string[] }[]
local function add_up(spans, section)
  local rows, by_labels = {}, {}
  for _, span in ipairs(spans) do
    local labels = section.labels(span)
    local key = table.concat(labels, "\0")
    local row = by_labels[key] or { count = 0, sums = {}, labels = labels, order = #rows + 1 }
    rows[row.order], by_labels[key], row.count = row, row, row.count + 1
    for i, field in ipairs(section.sums) do
      row.sums[i] = (row.sums[i] or 0) + (is_recursive(span) and 0 or span[field])
    end
  end
  table.sort(rows, function(a, b)
    return a.sums[1] > b.sums[1] or a.sums[1] == b.sums[1] and a.order < b.order
  end)
  return rows
end

---@param row { count: integer, sums: number[], labels: string[] }
---@return string[]
local function cells_of(row)
  local cells = { ("%d"):format(row.count), unpack(row.labels) }
  for i, ms in ipairs(row.sums) do
    table.insert(cells, i, text.time(ms))
  end
  return cells
end

---@param profile tycho.Profile
---@return string
local function summary(profile)
  local parts = { captions.headline(profile) }
  for _, section in ipairs(SECTIONS) do
    local rows = add_up(profile[section.list], section)
    parts[#parts + 1] = #rows > 0 and text.table(section.titles, rows, MOST_ROWS, cells_of) or nil
  end
  return table.concat(parts, "\n\n")
end

return summary
