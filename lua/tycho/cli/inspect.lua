-- `tycho inspect`: a table of the arrays in a file.
local files = require("tycho.hub.files")
local gguf = require("tycho.models.gguf")
local hub = require("tycho.hub")
local terminal = require("tycho.cli.terminal")
local text = require("tycho.text")
local tycho = require("tycho")

local inspect = {}

--- A checkpoint's folder stands for its weights.
---@param path string
---@return string
local function file_of(path)
  for _, name in ipairs({ "model.safetensors", "model.safetensors.index.json" }) do
    local file = io.open(path .. "/" .. name)
    if file then
      file:close()
      return path .. "/" .. name
    end
  end
  local is_tagged = not files.kind(path) and files.kind(path:match("^(.+):[^:]+$") or path) == "folder"
  return is_tagged and hub.resolve(path) or files.kind(path) == "folder" and gguf.find_in(path) or path
end

---@param count number
---@return string
local function with_commas(count)
  return (("%.0f"):format(count):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", ""))
end

---@param path string
function inspect.run(path)
  local entries, names, width, elements = tycho.list_arrays(file_of(path)), {}, 0, 0
  for i, entry in ipairs(entries) do
    names[i] = text.printable(entry.name and entry.name ~= "" and entry.name or path:match("[^/]*$"))
    width = math.max(width, text.width(names[i]))
  end
  for i, entry in ipairs(entries) do
    local shape, count = {}, entry.shape and 1 or 0
    for axis, size in ipairs(entry.shape or {}) do
      shape[axis], count = ("%.0f"):format(size), count * size
    end
    local form = entry.problem or ("%-11s {%s}"):format(entry.quantization or entry.dtype, table.concat(shape, ", "))
    local padding = (" "):rep(math.min(width, 80) - text.width(names[i]))
    terminal.write(names[i], padding, "  ", text.printable(form), "\n")
    elements = elements + count
  end
  local arrays = #entries == 1 and "1 array" or with_commas(#entries) .. " arrays"
  terminal.write(arrays, ", ", with_commas(elements), elements == 1 and " element\n" or " elements\n")
end

return inspect
