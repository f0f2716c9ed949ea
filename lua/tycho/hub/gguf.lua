-- Choosing a GGUF model by its tag, as in `owner/repo:Q4_K_M`, among the files of a repository or a folder.
local core = require("tycho.core")
local files = require("tycho.hub.files")
local printable = require("tycho.text").printable

local gguf = {}

local MOST_SHOWN, MOST_SHARDS = 40, 65535
local SHARD = "^(.*)%-(%d%d%d%d%d)%-of%-(%d%d%d%d%d)%.gguf$"

---@param path string
---@return boolean
function gguf.has_extension(path)
  return path:lower():find("%.gguf$") ~= nil
end

--- All the files of the model to which that one belongs.
---@param path string
---@return string[]
function gguf.shards(path)
  local stem, _, count = path:match(SHARD)
  local shards = { path }
  for number = 1, stem and math.min(tonumber(count) --[[@as integer]], MOST_SHARDS) or 0 do
    shards[number] = ("%s-%05d-of-%s.gguf"):format(stem, number, count)
  end
  return shards
end

--- The first file of each model. Repositories also hold vision encoders and importance matrices as GGUF.
---@param paths string[]
---@return string[] sorted
function gguf.models_among(paths)
  local models, seen = {}, {}
  for _, path in ipairs(paths) do
    local stem, _, count = path:match(SHARD)
    local first, name = stem and ("%s-00001-of-%s.gguf"):format(stem, count) or path, ("/" .. path):match(".*/(.*)")
    local is_other = name:find("^%.") or name:find("mmproj", 1, true) or name:lower():find("imatrix%.gguf$")
    if gguf.has_extension(name) and not is_other and not seen[first] then
      models[#models + 1], seen[first] = first, true
    end
  end
  table.sort(models)
  for i = #models, 1, -1 do -- some offer one model both whole and split
    if seen[(models[i]:match(SHARD) or "") .. ".gguf"] then
      table.remove(models, i)
    end
  end
  return models
end

--- The models in a folder, and in those within it down to that depth.
---@param folder string
---@param depth integer
---@return string[] paths relative to the folder
function gguf.models_in(folder, depth)
  local paths = {}
  local function add(prefix, levels)
    for _, name in ipairs(core.list_folder(folder .. "/" .. prefix)) do
      if gguf.has_extension(name) then
        paths[#paths + 1] = prefix .. name
      elseif levels > 0 and not name:find("^%.") and files.kind(folder .. "/" .. prefix .. name) == "folder" then
        add(prefix .. name .. "/", levels - 1)
      end
    end
  end
  add("", depth)
  return gguf.models_among(paths)
end

--- Ignores case. `Q4_K` is no tag of "model-Q4_K_M.gguf", nor `F16` of "model-BF16.gguf".
---@param path string
---@param tag string
---@return boolean
function gguf.has_tag(path, tag)
  return ("/" .. path):lower():find("%W" .. tag:lower():gsub("%W", "%%%0") .. "[-./]") ~= nil
end

---@param models string[]
---@return string
function gguf.shown(models)
  local more = #models > MOST_SHOWN and (" and %d more"):format(#models - MOST_SHOWN) or ""
  return printable(table.concat(models, ", ", 1, math.min(#models, MOST_SHOWN))) .. more
end

--- The one model that has the tag, or whose name it is. Else nil, and the reason.
---@param models string[]
---@param tag? string
---@return string?, string?
function gguf.choose(models, tag)
  local matches = {}
  for _, path in ipairs(models) do
    if path == tag then
      return path
    end
    local is_match = not tag or gguf.has_tag(path, tag) or path:sub(-#tag - 1) == "/" .. tag
    matches[#matches + 1] = is_match and path or nil
  end
  if #matches == 1 then
    return matches[1]
  elseif #models == 0 then
    return nil, "it has no GGUF model"
  elseif #matches == 0 then
    return nil, ("it has no GGUF model with the tag '%s', only %s"):format(printable(tag or ""), gguf.shown(models))
  elseif tag then
    return nil, ("several GGUF models have the tag '%s'; give one's name in its place: %s"):format(printable(tag),
      gguf.shown(matches))
  end
  return nil, "it has several GGUF models; choose one by adding its tag, as in ':Q4_K_M': " .. gguf.shown(models)
end

return gguf
