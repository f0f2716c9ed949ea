-- The prompts of one call: checking them, and running them through a model side by side.
--
-- Short prompts are padded at their end. Attention is causal, so no token sees the padding; what that leaves in the
-- cache lies past its sequence's length, and is overwritten.
local Pass = require("tycho.models.pass")
local checks = require("tycho.checks")
local core = require("tycho.core")
local text = require("tycho.text")
local tycho = require("tycho")

---@alias tycho.Prompt string|integer[]|tycho.Array

---@class tycho.Prompts
---@field call string
---@field model tycho.Model
---@field ids integer[][] -1 stands for an embedding
---@field embeddings? tycho.DeviceArray[] {tokens, hidden} each, if the prompts are those
---@field is_chat? boolean whether they come from a chat template
---@field batched boolean whether the caller gave a list of prompts
---@field longest integer
---@field starts integer[] how many positions of each sequence are in the cache
---@field ends integer[] how many will be, with its prompt
---@field room integer the capacity that a cache needs for them, with their padding
local Prompts = {}
Prompts.__index = Prompts

-- Temporaries grow with the tokens of a pass. The CPU gains nothing beyond a few thousand, but a GPU does, so there the
-- bound is on the size of a hidden state. A pass needs about 16 times that.
local CPU_TOKENS, GPU_HIDDEN_BYTES, FEWEST_TOKENS = 2048, 2 ^ 27, 256

--- Special tokens such as Llama 3's BOS belong only at the very start of a sequence. A text that begins with that BOS,
--- as the output of a chat template does, has its special tokens already.
---@param tokenizer tycho.Tokenizer
---@param prompt string
---@param start integer the positions before it
---@return integer[]
function Prompts.encode(tokenizer, prompt, start)
  local first_special = start == 0 and tokenizer:encode("")[1]
  local spelling = first_special and tokenizer:decode({ first_special }, { skip_special_tokens = false })
  if spelling and not prompt:find(spelling, 1, true) then -- so the usual text is encoded only once
    return (tokenizer:encode(prompt))
  end
  local ids = tokenizer:encode(prompt, { add_special_tokens = false })
  return first_special and ids[1] ~= first_special and tokenizer:encode(prompt) or ids
end

---@param call string
---@param model tycho.Model
---@param prompt any
---@param name string of the prompt, for errors
---@param start integer the positions before it
---@return integer[] ids a new list, since a hook or `on_token` may change the caller's
function Prompts.ids_of(call, model, prompt, name, start)
  if type(prompt) == "string" then
    prompt = model.tokenizer and Prompts.encode(model.tokenizer, prompt, start)
      or checks.fail("argument", call, "the model has no tokenizer, so a prompt must be a list of ids")
  elseif type(prompt) ~= "table" then
    core.expected(call, name, "a string or a list of ids", prompt)
  end
  if #checks.list(call, name, prompt, checks.integer(0, model.vocabulary - 1)) == 0 then
    local hint = "; to go on from the cache, truncate its last token and give that"
    checks.fail("argument", call, "%s must have at least one token%s", name, start > 0 and hint or "")
  end
  return table.move(prompt, 1, #prompt, 1, {})
end

---@param call string
---@param model tycho.Model
---@param array tycho.Array
---@return table
local function read_ids(call, model, array)
  local shape = array.shape
  if #shape < 1 or #shape > 2 or not array.dtype:find("int") then
    local message = "an array of ids must hold integers in one or two axes, got %s"
    checks.fail("argument", call, message, text.forms({ array }))
  elseif shape[#shape] > model.context then
    checks.fail("argument", call, "a prompt has %d tokens, but the model's context is %d", shape[#shape], model.context)
  end
  return tycho.scope(function()
    return tycho.contiguous(array):table()
  end)
end

---@param value any
---@return boolean
local function is_embedded(value)
  return checks.array_class(value) ~= nil and value.dtype:find("float") ~= nil and #value.shape > 1
end

--- Checks a prompt of embeddings, and gives a list that stands in for its ids.
---@param call string
---@param model tycho.Model
---@param prompt any
---@param name string
---@return integer[]
local function unknown_ids(call, model, prompt, name)
  core.check_open(call, prompt, "DeviceArray", name)
  local shape, ids = prompt.shape, {}
  if not is_embedded(prompt) or #shape ~= 2 or shape[1] == 0 or shape[2] ~= model.hidden_size then
    local message = "the embeddings of %s must be floats in the shape {tokens, %d}, with at least one token, got %s"
    checks.fail("argument", call, message, name, model.hidden_size, text.forms({ prompt }))
  elseif prompt.device ~= model.device then
    checks.fail("argument", call, "the model is on %s, but %s is on %s", model.device, name, prompt.device)
  end
  for i = 1, math.min(shape[1], model.context + 1) do
    ids[i] = -1
  end
  return ids
end

---@param call string
---@param model tycho.Model
---@param given any
---@return any[] list
---@return boolean batched
local function list_prompts(call, model, given)
  if is_embedded(given) then
    given = #given.shape == 3 and given:dim(0) > 0 and given:unstack() or given
  elseif checks.array_class(given) then
    given = read_ids(call, model, given)
  end
  local first = type(given) == "table" and rawget(given, 1)
  if type(first) == "table" and rawget(first, "role") then
    checks.fail("argument", call, "a prompt must be a text or ids, got messages; `chat` takes those")
  end
  local batched = type(first) == "table" or type(first) == "string" or is_embedded(first)
  return batched and checks.list(call, "the prompts", given, checks.any) or { given }, batched
end

---@param call string
---@param model tycho.Model
---@param given any a prompt, a list of them, or an array of either's ids or embeddings
---@param cache tycho.Cache?
---@return tycho.Prompts
function Prompts.new(call, model, given, cache)
  local list, batched = list_prompts(call, model, given)
  local count = batched and #list or 1
  if cache then
    cache:check_fits(call, model, count)
  end
  local self = { call = call, model = model, batched = batched, ids = {}, starts = {}, ends = {}, longest = 0 }
  self.embeddings = is_embedded(list[1]) and list or nil
  local latest_start = 0
  for i = 1, count do
    local name, start = batched and ("prompt " .. i) or "the prompt", cache and cache.lengths[i] or 0
    local ids = (self.embeddings and unknown_ids or Prompts.ids_of)(call, model, list[i], name, start)
    if start + #ids > model.context then
      local tokens = self.embeddings and list[i]:dim(0) or #ids
      checks.fail("argument", call, "%s has %d tokens%s, but the model's context is %d",
        name, tokens, start > 0 and (" after %d cached ones"):format(start) or "", model.context)
    end
    self.ids[i], self.starts[i], self.ends[i] = ids, start, start + #ids
    self.longest, latest_start = math.max(self.longest, #ids), math.max(latest_start, start)
  end
  self.room = latest_start + self.longest
  return setmetatable(self, Prompts)
end

--- {batch, count, hidden}: the prompts' embeddings from `first` on, padded with zeros.
---@private
---@param first integer
---@param count integer
---@return tycho.DeviceArray
function Prompts:padded_embeddings(first, count)
  local padded = tycho.zeros({ #self.ids, count, self.model.hidden_size }, self.model.dtype)
  for i, embeddings in ipairs(self.embeddings) do
    local own = math.min(count, #self.ids[i] - first)
    if own > 0 then
      embeddings:slice(0, first, first + own):cast(padded.dtype, { out = padded:select(0, i - 1):slice(0, 0, own) })
    end
  end
  return padded
end

--- Runs `count` tokens of each prompt, from `first` on, as far as the last layer.
---@private
---@param pass tycho.Pass
---@param first integer
---@param count integer
---@return tycho.DeviceArray
function Prompts:hidden(pass, first, count)
  local ids, positions, slots, length = {}, {}, {}, {}
  for i, prompt in ipairs(self.ids) do
    local start, origin = self.starts[i] + first, pass.cache and (i - 1) * pass.cache.capacity or 0
    ids[i], positions[i], length[i] = {}, {}, start + count
    for t = 1, count do
      local id = prompt[first + t]
      ids[i][t], positions[i][t], slots[#slots + 1] = id or 0, id and start + t - 1 or 0, origin + start + t - 1
    end
  end
  pass.positions = tycho.array(positions, "int64")
  if pass.cache then
    pass.slots, pass.length = tycho.array(slots, "int64"), tycho.array(length, "int64")
  end
  return pass:hidden(self.embeddings and self:padded_embeddings(first, count) or tycho.array(ids, "int64"))
end

--- Runs those tokens, and copies the output for each prompt that ends among them into its row of `last`.
---@private
---@param last tycho.DeviceArray
---@param pass tycho.Pass
---@param first integer
---@param count integer
function Prompts:collect_last(last, pass, first, count)
  local x = self:hidden(pass, first, count)
  for i, prompt in ipairs(self.ids) do
    if #prompt > first and #prompt <= first + count then
      x:select(0, i - 1):slice(0, #prompt - first - 1, #prompt - first):clone({ out = last:select(0, i - 1) })
    end
  end
end

--- Does that for whole prompts, in passes of a bounded size. One that runs out of memory has changed only its own part
--- of the cache, and is repeated at half the size.
---@private
---@param last tycho.DeviceArray
---@param pass tycho.Pass
function Prompts:collect_in_chunks(last, pass)
  local batch, first = #self.ids, 0
  local width = math.ceil(last.device.kind == "cpu" and CPU_TOKENS / batch or GPU_HIDDEN_BYTES / last.nbytes)
  while first < self.longest do
    local count = math.min(width, self.longest - first)
    local ran, problem = pcall(tycho.scope, self.collect_last, self, last, pass, first, count)
    if ran then
      first = first + count
    elseif count > 1 and count * batch > FEWEST_TOKENS and tostring(problem):find("tycho: memory: ", 1, true) then
      width = math.ceil(count / 2)
    else
      error(problem, 0)
    end
  end
end

--- {batch, positions, vocabulary}, for every position or for the last of each prompt. The cache gets the entries, but
--- keeps its lengths. Call it in a scope.
---@param cache tycho.Cache? with enough room
---@param hooks tycho.Hooks?
---@param only_last boolean?
---@return tycho.DeviceArray
function Prompts:logits(cache, hooks, only_last)
  local model, totals = self.model, tycho.array(self.ends, "int64"):reshape({ -1, 1 })
  local pass = Pass.new({ network = model.network, cache = cache, hooks = hooks, totals = totals })
  if not only_last then
    return pass:logits(self:hidden(pass, 0, self.longest))
  end
  local last = tycho.DeviceArray({ #self.ids, 1, model.hidden_size }, model.dtype)
  if cache and not hooks then
    self:collect_in_chunks(last, pass)
  else
    tycho.scope(self.collect_last, self, last, pass, 0, self.longest)
  end
  return pass:logits(last)
end

return Prompts
