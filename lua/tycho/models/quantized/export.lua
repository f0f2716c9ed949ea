-- What `model:save` writes for a quantised model: compressed-tensors, and float32 where that cannot hold the values.
local encode = require("tycho.json.encode")
local floats = require("tycho.models.quantized.floats")
local packer = require("tycho.models.quantized.packer")
local pairs = require("tycho.pairs")
local replacement = require("tycho.models.replacement")
local taking = require("tycho.models.taking")

local is_quantized = replacement.is_quantized

--- A weight, as the tensors that are saved for it. They are made only when their file is written.
---@class tycho.SavedWeight
---@field name string
---@field nbytes integer about those of its tensors
---@field make fun(): table<string, tycho.DeviceArray> by name; call it in a scope

---@param name string
---@return boolean
local function is_expert(name)
  return name:find("%.experts%.%d+%.") ~= nil
end

--- Takes the extras out of the weights.
---@param weights table<string, tycho.Weight>
---@return table<string, tycho.WeightExtras> extras of each quantised weight
local function split_extras(weights)
  local all = {}
  for name, weight in pairs(weights) do
    all[name] = is_quantized(weight) and {} or nil
  end
  for name, extras in pairs(all) do
    for _, key in ipairs(taking.EXTRAS) do
      extras[key], weights[name .. "_" .. key] = weights[name .. "_" .. key], nil
    end
  end
  return all
end

--- transformers reads all experts by one symmetric scheme, and packs only Linear and Embedding layers. If most weights
--- must be floats, all are, so that the checkpoint needs no further package.
---@param weights table<string, tycho.Weight>
---@param extras table<string, tycho.WeightExtras>
---@param transposed table<string, true>
---@return table<string, tycho.PackedForm> forms of the weights that are packed
local function choose_forms(weights, extras, transposed)
  local forms, kinds_of_expert, balance = {}, {}, 0
  for name, weight in pairs(weights) do
    local can_pack = extras[name] and not next(extras[name]) and not transposed[name] and name:find("%.weight$")
    forms[name] = can_pack and packer.form_of(weight --[[@as tycho.QuantizedArray]], is_expert(name)) or nil
    if is_expert(name) then
      kinds_of_expert[encode("save", "a scheme", forms[name] or false)] = true
    end
  end
  local do_experts_differ = next(kinds_of_expert, (next(kinds_of_expert))) ~= nil
  for name in pairs(extras) do
    forms[name] = not (do_experts_differ and is_expert(name)) and forms[name] or nil
    balance = balance + (forms[name] and 1 or -1) * weights[name].size
  end
  return balance >= 0 and forms or {}
end

--- What picks a layer in `targets` or `ignore`. transformers renames some as it loads them.
---@param name string of its weight
---@return string
local function target_of(name)
  local layer = name:gsub("%.weight$", "")
  if layer:find("lm_head$") or layer == "embed_out" then
    return "re:.*(lm_head|embed_out)$"
  elseif is_expert(name) then
    return "re:.*experts.*"
  elseif layer:find("^model%.layers%.") and not layer:find("block_sparse_moe") or layer == "model.embed_tokens" then
    return layer
  end
  local part, rest = layer:gsub("^model%.", ""):match("^([^.]*)(.*)")
  rest = rest:gsub("^%.model%.", "."):gsub("^%.vision_model%.", "."):gsub("%.", "\\.")
  return ("re:(.*\\.)?%s(\\.\\w*model)?%s$"):format(part, (rest:gsub("block_sparse_moe", "(%0|mlp)")))
end

---@param set table<string, true>
---@return string[]
local function sorted(set)
  local list = {}
  for key in pairs(set) do
    list[#list + 1] = key
  end
  table.sort(list)
  return list
end

--- The commonest scheme is that of all Linear layers, as is usual, and the others name their layers.
---@param names string[]
---@param forms table<string, tycho.PackedForm>
---@param is_matrix fun(name: string): boolean
---@return table
local function settings_of(names, forms, is_matrix)
  local groups, by_text, ignored, usual = {}, {}, {}, nil
  for _, name in ipairs(names) do
    if forms[name] then
      local text = encode("save", "a scheme", forms[name])
      local group = by_text[text] or { form = forms[name], targets = {}, embeddings = {}, count = 0 }
      groups[#groups + 1] = not by_text[text] and group or nil
      by_text[text], group.targets[target_of(name)], group.count = group, true, group.count + 1
      group.embeddings[target_of(name)] = not name:find("%.%d+%.") and not target_of(name):find("lm_head") or nil
      usual = usual and usual.count >= group.count and usual or group
    elseif name:find("%.weight$") and is_matrix(name) then
      ignored[target_of(name)] = true
    end
  end
  local settings = { quant_method = "compressed-tensors", quantization_status = "compressed", config_groups = {} }
  for i, group in ipairs(groups) do
    local scheme = packer.scheme(group.form)
    if group == usual then
      group.embeddings.Linear, group.embeddings["re:.*experts.*"] = true, group.targets["re:.*experts.*"]
    end
    scheme.targets = sorted(group == usual and group.embeddings or group.targets)
    settings.format = (settings.format or scheme.format) == scheme.format and scheme.format or "mixed-precision"
    settings.config_groups["group_" .. i - 1] = scheme
  end
  settings.ignore = sorted(ignored)
  return settings
end

---@param name string
---@param weight tycho.QuantizedArray
---@param form tycho.PackedForm
---@return tycho.SavedWeight
local function packed(name, weight, form)
  local function make()
    local tensors = {}
    for part, tensor in pairs(packer.pack(weight, form)) do
      tensors[name:sub(1, -#"weight" - 1) .. part] = tensor:to("cpu")
    end
    return tensors
  end
  return { name = name, nbytes = weight.nbytes * form.bits / weight.layout.bits, make = make }
end

--- Call it in a scope.
---@param weights table<string, tycho.Weight> all that are to be saved, which it changes
---@param source tycho.ModelSource
---@return tycho.SavedWeight[]
---@return table? settings the `quantization_config`
local function export(weights, source)
  local extras = split_extras(weights)
  local forms, list, tied = choose_forms(weights, extras, source.transposed), {}, source.tied
  if tied and forms[tied.name] and not weights[tied.other] then -- transformers cannot tie packed weights
    weights[tied.other], forms[tied.other] = weights[tied.name], forms[tied.name]
  end
  local names = sorted(weights)
  for i, name in ipairs(names) do
    local weight = weights[name] --[[@as tycho.QuantizedArray]]
    list[i] = forms[name] and packed(name, weight, forms[name]) or {
      name = name,
      nbytes = extras[name] and 4 * weight.size or weight.nbytes,
      make = function()
        return { [name] = extras[name] and floats(weight, extras[name], "float32", source.transposed[name]):to("cpu")
          or weight }
      end,
    }
  end
  return list, next(forms) and settings_of(names, forms, function(name)
    return weights[name].ndim == 2
  end)
end

return export
