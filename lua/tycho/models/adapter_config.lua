-- The settings in a PEFT folder's adapter_config.json.
local checks = require("tycho.checks")
local json = require("tycho.json")
local layout = require("tycho.hub.layout")
local name_patterns = require("tycho.models.name_patterns")
local next = require("tycho.next")

local adapter_config = {}

---@class tycho.AdapterConfig
---@field scale fun(module: string, rank: integer): number the factor on the product of a module's LoRA matrices
---@field fan_in_fan_out boolean
---@field use_dora boolean

-- Each changes the result unless it is left out, false or empty.
local UNIMPLEMENTED = {
  "alora_invocation_tokens",
  "arrow_config",
  "kasa_config",
  "layer_replication",
  "megatron_config",
  "monteclora_config",
  "target_parameters",
  "trainable_token_indices",
  "use_bdlora",
  "use_qalora",
}

-- The other ways to initialise an adapter also change the weights that it is added to.
local HARMLESS_STARTS = { [true] = true, [false] = true, eva = true, gaussian = true, orthogonal = true }

--- As in PEFT, an expression must match the whole name, or all that follows one of its dots.
---@param expression string
---@return (fun(module: string): boolean)?
local function matcher(expression)
  local anchor, body = expression:match("^(%^?)(.-)%$?$")
  local pattern = name_patterns.of_expression(body)
  return pattern and function(module)
    return module:find("^" .. pattern .. "$") ~= nil or anchor == "" and module:find("%." .. pattern .. "$") ~= nil
  end
end

---@type tycho.Rule
local function is_object(value)
  return type(value) == "table" and value[1] == nil, "an object"
end

---@param folder string
---@return tycho.AdapterConfig
function adapter_config.read(folder)
  local config = json.load(folder .. "/" .. layout.ADAPTER, { object = true })
  local function refuse(what, is_set)
    if is_set then
      checks.fail("unsupported", "load", "%s: %s in %s is not implemented", folder, what, layout.ADAPTER)
    end
  end
  local function checked(what, value, rule, default)
    if value == nil then
      value = default
    end
    local right, expectation = rule(value)
    if not right then
      local message = "%s: %s in %s must be %s, got %s"
      checks.fail("io", "load", message, folder, what, layout.ADAPTER, expectation, value == nil and "none" or value)
    end
    return value
  end
  local function setting(key, rule, default)
    return checked(key, config[key], rule, default)
  end

  refuse(("the peft_type '%s'"):format(config.peft_type), setting("peft_type", checks.string) ~= "LORA")
  for _, key in ipairs(UNIMPLEMENTED) do
    refuse(key, config[key] and (type(config[key]) ~= "table" or next(config[key])))
  end
  local start = config.init_lora_weights
  refuse(("the init_lora_weights '%s'"):format(start), start ~= nil and not HARMLESS_STARTS[start])

  local exceptions, by_module = {}, setting("alpha_pattern", is_object, {})
  for i, expression in ipairs(json.keys(by_module)) do
    local what = ("the alpha_pattern '%s'"):format(expression)
    exceptions[i] = { matches = matcher(expression), alpha = checked(what, by_module[expression], checks.number) }
    refuse(what, not exceptions[i].matches)
  end
  local alpha, is_stabilized = setting("lora_alpha", checks.number, 8), setting("use_rslora", checks.flag, false)
  local function alpha_of(module)
    for _, exception in ipairs(exceptions) do
      if exception.matches(module) then
        return exception.alpha
      end
    end
    return alpha
  end
  return {
    scale = function(module, rank)
      return alpha_of(module) / (is_stabilized and math.sqrt(rank) or rank)
    end,
    fan_in_fan_out = setting("fan_in_fan_out", checks.flag, false),
    use_dora = setting("use_dora", checks.flag, false),
  }
end

return adapter_config
