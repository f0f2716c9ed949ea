-- The options of `generate` and `chat`, and how they combine with a checkpoint's generation settings.
local Cache = require("tycho.models.cache")
local checks = require("tycho.checks")
local next = require("tycho.next")
local pairs = require("tycho.pairs")

local generation = {}

---@class tycho.GenerateOptions: tycho.StreamOption
---@field max_tokens? integer default: 128
---@field temperature? number 0 is greedy, which is the default unless `top_k`, `top_p` or `min_p` is given
---@field top_k? integer
---@field top_p? number
---@field min_p? number
---@field seed? integer
---@field repetition_penalty? number
---@field presence_penalty? number
---@field frequency_penalty? number
---@field logit_bias? table<integer, number> by id
---@field stop? string|string[]
---@field schema? table|string a JSON Schema that the reply will fit
---@field ignore_eos? boolean
---@field choices? integer how many replies each prompt gets
---@field logprobs? boolean|integer a number also asks for that many of the likeliest tokens at each step
---@field on_token? fun(text: string?, id: integer, prompt: integer, choice: integer?): any false ends that reply
---@field cache? tycho.Cache
---@field hooks? table<string, tycho.Hook>
---@field graph? boolean default: true without hooks, false with them
---@field await? boolean in a coroutine, it yields in place of each wait for the device

--- All that decides the reply to one prompt.
---@class tycho.GenerationSettings
---@field max_tokens integer
---@field temperature number
---@field top_k integer
---@field top_p number
---@field min_p number
---@field typical_p number
---@field epsilon_cutoff number
---@field eta_cutoff number
---@field repetition_penalty number
---@field presence_penalty number
---@field frequency_penalty number
---@field no_repeat_ngram_size integer
---@field stop string[]
---@field eos table<integer, true> the model's end tokens
---@field ignore_eos? boolean
---@field logit_bias table<integer, number>
---@field logprobs? boolean|integer
---@field has_schema boolean
---@field of_checkpoint fun(key: string): any one of the checkpoint's settings

local LARGEST_FLOAT32, LEAST_FLOAT32 = 3.4e38, 1.2e-38

local NEUTRAL = {
  epsilon_cutoff = 0,
  eta_cutoff = 0,
  frequency_penalty = 0,
  min_p = 0,
  no_repeat_ngram_size = 0,
  presence_penalty = 0,
  repetition_penalty = 1,
  temperature = 1,
  top_k = 0,
  top_p = 1,
  typical_p = 1,
}

local GREEDY = { epsilon_cutoff = 0, eta_cutoff = 0, min_p = 0, temperature = 0, top_k = 0, top_p = 1, typical_p = 1 }

local USUAL_MAX_TOKENS = 128

---@param least number
---@param most number
---@param expectation string
---@return tycho.Rule
local function between(least, most, expectation)
  return function(value)
    return type(value) == "number" and value >= least and value <= most, expectation
  end
end

local share = between(0, 1, "from 0 to 1")
local penalty = between(-LARGEST_FLOAT32, LARGEST_FLOAT32, "a finite number")
local bias = between(-math.huge, LARGEST_FLOAT32, "a finite number or -math.huge")

---@param rule tycho.Rule
---@param expectation string
---@return tycho.Rule
local function list_of(rule, expectation)
  return function(value)
    local count = 0
    for _ in pairs(type(value) == "table" and value or {}) do
      count = count + 1
      if not rule(rawget(value, count)) then
        return false, expectation
      end
    end
    return type(value) == "table", expectation
  end
end

---@param rule tycho.Rule
---@param expectation string
---@return tycho.Rule
local function one_or_list_of(rule, expectation)
  return function(value)
    return rule(value) or list_of(rule, expectation)(value), expectation
  end
end

-- The text is cut where a stop string begins, and that must not be inside a character.
local stop_strings = one_or_list_of(function(value)
  return type(value) == "string" and value:find("^[^\128-\191]") ~= nil, ""
end, "a text that is not empty, or a list of them")

generation.OPTIONS = {
  await = checks.flag,
  cache = Cache.rule,
  choices = checks.integer(1, 2 ^ 20),
  frequency_penalty = penalty,
  graph = checks.flag,
  hooks = checks.table,
  ignore_eos = checks.flag,
  logit_bias = checks.table,
  logprobs = function(value)
    return type(value) == "boolean" or checks.integer(0)(value), "true, false or an integer, 0 or more"
  end,
  max_tokens = function(value)
    return checks.integer(0)(type(value) == "number" and value == math.huge and 0 or value)
  end,
  min_p = share,
  on_token = checks.callback,
  presence_penalty = penalty,
  repetition_penalty = between(LEAST_FLOAT32, LARGEST_FLOAT32, "finite and above 0"),
  schema = function(value)
    return type(value) == "table" or type(value) == "string", "a table or a JSON text"
  end,
  seed = checks.integer(0),
  stop = stop_strings,
  stream = checks.any,
  temperature = checks.amount,
  top_k = checks.integer(0),
  top_p = share,
}

---@param id tycho.Rule
---@return table<string, tycho.Rule> the settings that are applied, by transformers' names
local function checkpoint_rules(id)
  local ids, count = list_of(id, "a list of the model's ids"), checks.integer(0)
  local function word(value)
    return ids(value) and #value > 0, ""
  end
  return {
    bad_words_ids = list_of(word, "a list of lists of the model's ids"),
    begin_suppress_tokens = ids,
    do_sample = checks.flag,
    epsilon_cutoff = share,
    eta_cutoff = share,
    forced_bos_token_id = id,
    forced_eos_token_id = one_or_list_of(id, "one of the model's ids, or a list of them"),
    max_new_tokens = count,
    min_length = count,
    min_new_tokens = count,
    min_p = share,
    no_repeat_ngram_size = count,
    repetition_penalty = generation.OPTIONS.repetition_penalty,
    sequence_bias = list_of(function(pair)
      return type(pair) == "table" and word(pair[1]) and bias(pair[2]), ""
    end, "a list of pairs, each of a list of the model's ids and a number"),
    stop_strings = stop_strings,
    suppress_tokens = ids,
    temperature = checks.amount,
    top_k = count,
    top_p = share,
    typical_p = share,
  }
end

-- These change the logits in transformers, unless they have this value.
local UNIMPLEMENTED = {
  encoder_no_repeat_ngram_size = 0,
  encoder_repetition_penalty = 1,
  exponential_decay_length_penalty = false,
  guidance_scale = 1,
  top_h = false,
  watermarking_config = false,
}

--- The settings of generation_config.json or, as in transformers, those of config.json if there is no such file.
---@param checkpoint tycho.Checkpoint
---@return table
function generation.config_of(checkpoint)
  if checkpoint.files.generation_config then
    return checkpoint.generation_config
  end
  local config = {}
  for _, known in ipairs({ checkpoint_rules(checks.any), UNIMPLEMENTED }) do
    for key in pairs(known) do
      config[key] = checkpoint.whole_config[key]
    end
  end
  return config
end

--- A setting is checked only when it is used, so that an option can take the place of a bad one.
---@param call string
---@param model tycho.Model
---@return fun(key: string): any
local function checkpoint_reader(call, model)
  local config = checks.value(call, "model.generation_config", model.generation_config, checks.table)
  local rules = checkpoint_rules(checks.integer(0, model.vocabulary - 1))
  return function(key)
    return rules[key] and checks.optional(call, "model.generation_config." .. key, config[key], rules[key])
  end
end

---@param call string
---@param model tycho.Model
---@param given table<any, any>
---@return table<integer, number>
local function checked_logit_bias(call, model, given)
  local copy, is_id = {}, checks.integer(0, model.vocabulary - 1)
  for id, amount in pairs(given) do
    checks.value(call, "each key of logit_bias", id, is_id)
    copy[id] = checks.value(call, "each value of logit_bias", amount, bias)
  end
  return copy
end

---@param call string
---@param config table
---@param samples boolean
local function refuse_unimplemented(call, config, samples)
  for key, neutral in pairs(UNIMPLEMENTED) do
    local value = rawget(config, key)
    if value and value ~= neutral and (type(value) ~= "table" or next(value)) and (samples or key ~= "top_h") then
      local message = "the checkpoint's %s is not implemented; to go without it, set model.generation_config.%s = nil"
      checks.fail("unsupported", call, message, key, key)
    end
  end
end

--- `generate` samples only if the options ask for it, and `chat` also if the checkpoint does.
---@param call string
---@param model tycho.Model
---@param options tycho.GenerateOptions
---@param is_chat boolean?
---@return tycho.GenerationSettings
function generation.settings(call, model, options, is_chat)
  if type(options.logprobs) == "number" and options.logprobs > model.vocabulary then
    checks.fail("argument", call, "logprobs must be at most %d, the model's vocabulary", model.vocabulary)
  elseif options.schema and not model.tokenizer then
    checks.fail("argument", call, "the model has no tokenizer, so it cannot follow a schema")
  elseif options.schema and options.stop and #options.stop > 0 then
    checks.fail("argument", call, "a schema cannot go with stop, which could cut its reply short")
  end
  local setting = checkpoint_reader(call, model)
  local samples = options.top_k or options.top_p or options.min_p or is_chat and setting("do_sample")
  samples = (options.temperature or samples and 1 or 0) > 0
  refuse_unimplemented(call, model.generation_config, samples)
  ---@type table<string, any>
  local settings = { stop = {}, eos = {}, of_checkpoint = setting, has_schema = options.schema ~= nil }
  settings.ignore_eos, settings.logprobs = options.ignore_eos and not options.schema, options.logprobs
  for key, neutral in pairs(NEUTRAL) do
    settings[key] = not samples and GREEDY[key] or options[key] or setting(key) or neutral
  end
  settings.max_tokens = options.max_tokens or is_chat and setting("max_new_tokens") or USUAL_MAX_TOKENS
  local stop = options.stop or model.tokenizer and not options.schema and setting("stop_strings") or nil
  for i, text in ipairs(type(stop) == "table" and stop or { stop }) do
    settings.stop[i] = text
  end
  if settings.stop[1] and not model.tokenizer then
    checks.fail("argument", call, "the model has no tokenizer, so it cannot look for stop strings")
  end
  for _, id in ipairs(checks.list(call, "model.eos", model.eos, checks.number)) do
    settings.eos[id] = checks.integer(0, model.vocabulary - 1)(id) or nil
  end
  settings.logit_bias = checked_logit_bias(call, model, options.logit_bias or {})
  return settings
end

return generation
