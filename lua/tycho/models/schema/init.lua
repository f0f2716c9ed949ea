-- Constrained decoding: a matcher follows one reply through a JSON Schema, and says which tokens may come next.
local Automaton = require("tycho.models.schema.automaton")
local Vocabulary = require("tycho.models.schema.vocabulary")
local checks = require("tycho.checks")
local compile = require("tycho.models.schema.compile")
local distances = require("tycho.models.schema.distances")
local encode = require("tycho.json.encode")
local json = require("tycho.json")
local layouts = require("tycho.json.layouts")
local mask_of = require("tycho.models.schema.masks")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

local MOST_SCHEMA_BYTES, MOST_KEPT_SCHEMAS = 2 ^ 18, 16

-- A token that the schema allows keeps at least this logit, so that one is left even if other options ban them all.
local LOWEST_LOGIT = -60000

local schemas = {}

---@class tycho.Matcher
---@field private call string
---@field private schema tycho.Schema
---@field private state tycho.ParseState
---@field private tokens_left number
local Matcher = {}
Matcher.__index = Matcher

--- The tokens that may come next: bit `id % 8` of byte `id / 8`. None of them makes the reply outgrow its limit.
---@return string
function Matcher:mask()
  return mask_of(self.schema, self.state, self.tokens_left - 1)
end

--- Moves on by a token of the mask.
---@param id integer
---@return boolean is_whole
function Matcher:accept(id)
  local schema, state = self.schema, self.state --[[@as tycho.ParseState|false]]
  if schema.vocabulary.eos[id] and self.state.may_end then
    return true
  end
  local text = schema.vocabulary.texts[id] or ""
  for i = 1, #text do
    state = state and schema.automaton:step(state, text:byte(i))
  end
  if text == "" or not state or state.distance >= self.tokens_left then
    checks.fail("argument", self.call, "token %d does not fit the schema; are the model's logits NaN?", id)
  end
  ---@cast state tycho.ParseState
  self.state, self.tokens_left = state, self.tokens_left - 1
  return state.may_end and (self.tokens_left == 0 or not state.edges[1] or not self:mask():find("[^%z]"))
end

---@class tycho.SchemaCache
---@field tokens string the size and the EOS ids that the vocabulary is for
---@field vocabulary tycho.TokenBytes
---@field schemas table<string, tycho.Schema>
---@field keys string[] of those, the latest first

---@type table<tycho.Tokenizer, tycho.SchemaCache>
local caches = setmetatable({}, { __mode = "k" })

--- Makes that schema the latest, and drops the least recently used ones past the limits. A key holds the schema's text.
---@param cache tycho.SchemaCache
---@param key string
local function touch(cache, key)
  local keys, bytes = { key }, #key
  for _, other in ipairs(cache.keys) do
    if other ~= key and #keys < MOST_KEPT_SCHEMAS and bytes + #other <= 2 * MOST_SCHEMA_BYTES then
      keys[#keys + 1], bytes = other, bytes + #other
    elseif other ~= key then
      cache.schemas[other] = nil
    end
  end
  cache.keys = keys
end

---@class tycho.MatcherOptions
---@field tokenizer tycho.Tokenizer
---@field size integer the number of logits
---@field eos integer[]
---@field max_tokens number

---@param call string
---@param text string
---@return any
local function decode(call, text)
  local ok, value = pcall(json.decode, text)
  local cause = not ok and tostring(value):match("tycho: io: decode: the text (.*)")
  if cause then
    checks.fail("argument", call, "schema %s", cause)
  end
  return scopes.resume(ok, value)
end

---@param call string
---@param schema any
---@param options tycho.MatcherOptions
---@return tycho.Schema
local function prepare(call, schema, options)
  local is_text = type(schema) == "string"
  local text = is_text and schema
    or encode(call, "schema", checks.value(call, "schema", schema, checks.table), MOST_SCHEMA_BYTES)
  if #text > MOST_SCHEMA_BYTES then
    checks.fail("argument", call, "schema has %d bytes as JSON, over the limit of %d", #text, MOST_SCHEMA_BYTES)
  end
  local cache, tokens = caches[options.tokenizer], options.size .. " " .. table.concat(options.eos, " ")
  if not cache or cache.tokens ~= tokens then
    local vocabulary = Vocabulary.new(options.tokenizer, options.size, options.eos)
    cache = { tokens = tokens, vocabulary = vocabulary, schemas = {}, keys = {} }
    caches[options.tokenizer] = cache
  end
  local key = ((is_text or layouts.keys[schema]) and "ordered " or "unordered ") .. text
  if not cache.schemas[key] then
    local root = compile(call, is_text and decode(call, text) or not is_text and schema)
    local automaton = Automaton.new(root, distances(root, cache.vocabulary.trie))
    cache.schemas[key] = { automaton = automaton, vocabulary = cache.vocabulary }
  end
  touch(cache, key)
  return cache.schemas[key]
end

---@param call string
---@param schema table|string a JSON Schema, or its text
---@param options tycho.MatcherOptions
---@return tycho.Matcher
function schemas.matcher(call, schema, options)
  local prepared = prepare(call, schema, options)
  local state = prepared.automaton:start()
  if state.distance == math.huge then
    checks.fail("argument", call, "no reply can fit the schema")
  elseif state.distance > options.max_tokens then
    checks.fail("argument", call, "the schema needs room for %d tokens, but max_tokens and the context leave %d",
      state.distance, options.max_tokens)
  end
  return setmetatable({ call = call, schema = prepared, state = state, tokens_left = options.max_tokens }, Matcher)
end

--- Call it in a scope.
---@param logits tycho.DeviceArray {..., size}
---@param bits tycho.DeviceArray uint8 {..., ceil(size / 8)}: a matcher's mask for each row
---@return tycho.DeviceArray logits with -infinity for the tokens that are not allowed
function schemas.apply(logits, bits)
  local shifts = tycho.arange(8, "uint8", { device = logits.device })
  local allowed = bits:expand_dims(-1):bitwise_right_shift(shifts):bitwise_and(1):eq(1)
  local shape = bits.shape
  shape[#shape] = 8 * shape[#shape]
  allowed = allowed:reshape(shape):slice(-1, 0, logits:dim(-1))
  return tycho.where(allowed, logits:maximum(LOWEST_LOGIT), -math.huge) --[[@as tycho.DeviceArray]]
end

return schemas
