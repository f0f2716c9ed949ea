-- What `model:save` writes for a quantised model: compressed-tensors, and float32 where that cannot hold the values.
local encode = require("tycho.json.encode")
local floats = require("tycho.models.quantized.floats")
local next = require("tycho.next")
local packer = require("tycho.models.quantized.packer")
local pairs = require("tycho.pairs")
local replacement = require("tycho.models.replacement")
local taking = require("tycho.models.taking")

local is_quantized = replacement.is_quantized

local EXPERTS = "re:.*experts.*"

-- In a quantised checkpoint, transformers casts a tensor to the model's dtype only if it need not rename it. So these
-- get the names that it has for them.
local HELD_NAMES = {
  { "^embed_out%.", "lm_head." },
  { "^language_model%.lm_head%.", "lm_head." },
  { "^language_model%.model%.", "model.language_model." },
}

--- A weight, as the tensors that are saved for it. They are made only when their file is written.
---@class tycho.SavedWeight
---@field nbytes integer about those of its tensors
---@field make fun(): table<string, tycho.DeviceArray> by name; call it in a scope

---@param name string
---@return boolean
local function is_expert(name)
  return name:find("%.experts%.") ~= nil
end

---@param name string
---@return string
local function held_name(name)
  for _, change in ipairs(HELD_NAMES) do
    name = name:gsub(change[1], change[2])
  end
  return name
end

---@param name string
---@return "linear"|"expert"|"embeddings"
local function kind_of(name)
  local is_linear = name:find("%.%d+%.") or held_name(name) == "lm_head.weight"
  return is_expert(name) and "expert" or is_linear and "linear" or "embeddings"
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

--- None is packed unless all experts can be in one form, which is all that transformers reads. Nor if most weights must
--- be floats, since the checkpoint then needs no further package. GPT-2's layers are of a class that is never packed.
---@param weights table<string, tycho.Weight>
---@param extras table<string, tycho.WeightExtras>
---@param transposed table<string, true>
---@return table<string, tycho.PackedForm> forms of the weights that are packed
local function choose_forms(weights, extras, transposed)
  local forms, balance, of_experts = {}, 0, nil
  for name, weight in pairs(weights) do
    local can_pack = extras[name] and not next(extras[name]) and not transposed[name] and name:find("%.weight$")
    forms[name] = can_pack and packer.form_of(weight --[[@as tycho.QuantizedArray]], kind_of(name)) or nil
    balance = balance + (forms[name] and weight.size or extras[name] and -weight.size or 0)
    if is_expert(name) then
      local text = forms[name] and encode("save", "a form", forms[name])
      if not text or text ~= (of_experts or text) then
        return {}
      end
      of_experts = text
    end
  end
  return balance >= 0 and forms or {}
end

--- What picks a layer in `targets` or `ignore`, also if transformers adds or drops a prefix as it loads.
---@param name string of its weight
---@return string
local function target_of(name)
  local layer = held_name(name):gsub("%.weight$", "")
  if is_expert(name) then
    return EXPERTS
  elseif layer:find("^model%.") or layer:find("^gpt_neox%.") or layer == "lm_head" then
    return layer
  end
  return "re:(.*\\.)?" .. layer:gsub("%.", "\\."):gsub("vision_model\\%.", "(%0)?") .. "$"
end

---@param set table<string, any>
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
---@param weights table<string, tycho.Weight>
---@return table
local function settings_of(names, forms, weights)
  local groups, by_text, ignored, usual = {}, {}, {}, nil
  for _, name in ipairs(names) do
    if forms[name] then
      local text = encode("save", "a scheme", forms[name])
      local group = by_text[text] or { form = forms[name], targets = {}, embeddings = {}, count = 0 }
      groups[#groups + 1] = not by_text[text] and group or nil
      by_text[text], group.targets[target_of(name)], group.count = group, true, group.count + 1
      group.embeddings[target_of(name)] = kind_of(name) == "embeddings" or nil
      usual = usual and usual.count >= group.count and usual or group
    elseif name:find("%.weight$") and weights[name].ndim == 2 then
      ignored[target_of(name)] = true
    end
  end
  for i, group in ipairs(groups) do -- it comes last, or compressed-tensors warns that the others match nothing
    groups[i] = group == usual and groups[#groups] or group
  end
  groups[#groups] = usual
  local settings = { quant_method = "compressed-tensors", quantization_status = "compressed", config_groups = {} }
  for i, group in ipairs(groups) do
    local scheme = packer.scheme(group.form)
    if group == usual then
      group.embeddings.Linear, group.embeddings[EXPERTS] = true, group.targets[EXPERTS]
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
      tensors[name:gsub("weight$", part)] = tensor:to("cpu")
    end
    return tensors
  end
  return { nbytes = weight.nbytes * (form.is_packed and form.bits or 8) / weight.layout.bits, make = make }
end

---@param name string
---@param weight tycho.Weight
---@param extras? tycho.WeightExtras if it is quantised
---@param transposed? boolean
---@return tycho.SavedWeight
local function plain(name, weight, extras, transposed)
  local function make()
    local values = extras and floats(weight --[[@as tycho.QuantizedArray]], extras, "float32", transposed):to("cpu")
    return { [name] = values or weight }
  end
  return { nbytes = extras and 4 * weight.size or weight.nbytes, make = make }
end

--- Call it in a scope.
---@param weights table<string, tycho.Weight> all that are to be saved, which it changes
---@param source tycho.ModelSource
---@return tycho.SavedWeight[]
---@return table? settings the `quantization_config`
---@return boolean? is_untied whether a tied pair is saved as two weights
local function export(weights, source)
  local extras = split_extras(weights)
  local forms, list, tied = choose_forms(weights, extras, source.transposed), {}, source.tied
  local is_untied = tied and (tied.is_stored or forms[tied.name] ~= nil) -- transformers cannot tie packed weights
  if tied and is_untied then
    local name, other = tied.name, tied.other
    weights[other], extras[other] = weights[name], extras[name]
    forms[other] = forms[name] and packer.form_of(weights[name] --[[@as tycho.QuantizedArray]], kind_of(other))
  end
  local names = sorted(weights)
  for i, name in ipairs(names) do
    local weight, saved_name = weights[name], next(forms) and held_name(name) or name
    list[i] = forms[name] and packed(saved_name, weight --[[@as tycho.QuantizedArray]], forms[name])
      or plain(saved_name, weight, extras[name], source.transposed[name])
  end
  return list, next(forms) and settings_of(names, forms, weights), is_untied
end

return export
